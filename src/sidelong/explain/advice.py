"""The findings in order of urgency, each with what to do about it."""

from collections.abc import Iterator

from sidelong.copies import Leaks
from sidelong.cues.cue import Cue
from sidelong.explain import sentences
from sidelong.explain.causes import Cause
from sidelong.explain.trace import ERRORS, LABEL, Trace
from sidelong.explain.verdict import Verdict
from sidelong.hiding.case import Case
from sidelong.results.findings import Column, Step
from sidelong.wording import anchor, count, some

_QUESTIONS = {
    "colour": "Check whether the classes differ in camera, stain or white balance.",
    "border": "Check whether the classes differ in device or field of view.",
    "size": "Check whether the classes were cropped, resized or acquired differently.",
    "source": "Find out which site or device that is, and add it to the manifest as a column.",
    "blockiness": "Check whether the classes were compressed differently.",
    "stripes": "Check whether a detector or a processing step leaves them.",
    "sharpness": "Check whether the classes were resized, filtered or acquired differently.",
    "noise": "Check whether the classes differ in dose, gain or denoising.",
    "brightness": "Check whether the classes were exposed or windowed differently.",
    "contrast": "Check whether the classes were exported with the same window and curve.",
    "shading": "Check whether the classes differ in lighting or lens.",
}


def steps(
    case: Case,
    verdict: Verdict,
    cues: list[Cue],
    causes: list[Cause],
    trace: Trace,
    columns: list[Column],
    leaks: Leaks,
) -> list[Step]:
    """What spoils a test set comes first, then the cues."""
    is_lost = any(cause.fatal for cause in causes)
    found = [*_crossings(leaks), *(_cue(cue, case, trace, is_lost) for cue in cues if cue.counts)]
    if verdict.kind == "found" and not cues:
        found.append(
            Step(
                "background",
                "The background predicts the label, but no single cue stands out.",
                "Sort the images by their background score and compare the two ends. Test any model on "
                "data from another source.",
            )
        )
    return [
        *found,
        *_copies(case, leaks),
        *_routes(columns),
        *_metadata(case, verdict, trace),
        *_skipped(case),
    ]


def _cue(cue: Cue, case: Case, trace: Trace, is_lost: bool) -> Step:
    """`is_lost` says that a cause parts the classes fully."""
    finding = sentences.description(cue, case.names)
    if not cue.is_artefact:
        look = (
            "Look at its examples with someone who knows the images, since it may be anatomy or the disease."
        )
        action = f"{look} {_QUESTIONS.get(cue.name.kind, '')}".strip()
    elif is_lost:
        action = "Removing it would not rescue the study, which needs other data."
    else:
        action = "sidelong fix tries the remedies for it, and says whether any helps."
    column = "".join(f" It goes with {name}." for name in trace.sources(cue.id)[:1])
    return Step(anchor(cue.id), f"{finding[0].upper()}{finding[1:]}.{column}", action)


def _crossings(leaks: Leaks) -> Iterator[Step]:
    crossing = [
        count(len(groups), noun) + of
        for groups, noun, of in (
            (leaks.groups_across_splits, "patient", ""),
            (leaks.copies_across_splits, "set", " of copies"),
        )
        if groups
    ]
    if crossing:
        yield Step(
            "split",
            f"The split leaks, through {' and '.join(crossing)} on more than one side of it.",
            "Scores on this test set will be too high. Use split.csv, which keeps them together.",
        )


def _copies(case: Case, leaks: Leaks) -> Iterator[Step]:
    if conflicts := len(leaks.conflicting_labels):
        yield Step(
            "copies",
            f"The same picture has different labels in {count(conflicts, 'set')} of copies.",
            "Settle each label from the patient's records, or remove those images.",
        )
    if images := sum(map(len, case.copies)):
        yield Step(
            "copies",
            f"{images:,} images are copies of one another, in {count(len(case.copies), 'set')}.",
            "Keep one of each set, or use split.csv so that no set is divided between training and testing.",
        )


def _routes(columns: list[Column]) -> Iterator[Step]:
    if routes := [column.name for column in columns if column.route]:
        yield Step(
            "routes",
            f"The images reveal {some(routes, 4)}, which the label goes with.",
            "If such a column tells who was imaged or how, and not what the disease looks like, "
            "sidelong fix with --balance COLUMN gives weights and a subset that close the route.",
        )


def _metadata(case: Case, verdict: Verdict, trace: Trace) -> Iterator[Step]:
    if wrong := trace.sources(ERRORS):
        yield Step(
            "metadata",
            f"The model's errors go with {some(wrong, 4)}.",
            "Report its performance separately for each of those groups.",
        )
    if linked := [column for column in trace.sources(LABEL) if column not in case.adjusted]:
        action = "Unless a column is a clinical finding, balance the classes on it."
        if verdict.kind == "found":
            action += " An audit with --adjust COLUMN shows whether it accounts for the bias."
        yield Step("metadata", f"The label goes with {some(linked, 4)}.", action)


def _skipped(case: Case) -> Iterator[Step]:
    if case.skipped:
        yield Step(
            "skipped",
            f"The audit left out {count(len(case.skipped), 'image')}.",
            "Read the reasons, and repair what can be repaired.",
        )
