"""The verdict, the causes and the questions in words. Nothing reads them back."""

import math

import numpy as np

from sidelong.cues.cue import Cue
from sidelong.cues.method import Analysis
from sidelong.cues.sources import SOURCE
from sidelong.explain.causes import Cause
from sidelong.explain.verdict import BASE_RATE, Verdict, weakest_share
from sidelong.hiding.case import Case
from sidelong.results.findings import Checked, Decision
from sidelong.stats.study import FEWEST_PATIENTS
from sidelong.wording import count, quoted, spoken

_MOST_LABELS = 4  # whose shares are given one by one
_NEGLIGIBLE = 0.6  # an AUC whose whole interval lies under this gives a model little to gain
_CAUSES = {
    "source": "The two {} come from different sources, such as cameras, scanners or sites",
    "mark": "The two {} were marked differently",
    "processing": "The two {} were processed or exported differently",
    "framing": "The two {} were framed differently",
    "population": "The two {} differ in who or what was imaged",
}


def description(cue: Cue, names: tuple[str, str]) -> str:
    side, shares = cue.evidence.side, cue.evidence.shares
    often, seldom = (f"{shares[each]:.0%} of {names[each]}" for each in (side, 1 - side))
    return f"{cue.name.what}, in {often} and {seldom} images"


def summary(case: Case, verdict: Verdict, analysis: Analysis, causes: list[Cause]) -> str:
    negative, positive = case.names
    auc = analysis.auc
    question = (
        f"told from {negative} from {'outside the lesion' if case.masked else 'the outer border alone'}"
    )
    question += f", beyond {', '.join(case.adjusted)}" if case.adjusted else ""
    figures = f"(AUC {auc.value:.2f}, 95% interval {auc.low:.2f} to {auc.high:.2f})"
    if verdict.kind == "found":
        if shown := next((cause.evidence[0] for cause in causes if cause.evidence), None):
            return f"Bias found: {shown.name.what}, in {_shares(case, shown)}. No disease makes that."
        weight = "too small to matter for most models" if auc.high < _NEGLIGIBLE else "open to any model"
        return f"Bias found: {positive} can be {question} {figures}. That shortcut is {weight}."
    if verdict.kind == "not_found":
        ruled_out = _plain_cue(weakest_share(case.study) or 1)
        return (
            f"No bias found: {positive} cannot be {question} {figures}. This rules out {ruled_out}. A rarer "
            "or fainter one may remain."
        )
    if verdict.doubt == "tissue":
        return (
            f"Nothing that a disease cannot make was found to go with the label. The tissue in the outer "
            f"border does go with it {figures}, as it would if the disease reached there."
        )
    if not analysis.fitted or verdict.doubt == "lost":
        return f"It is unclear whether {positive} can be {question}. {unsettled(case, verdict)}"
    return f"It is unclear whether {positive} can be {question} {figures}. {unsettled(case, verdict)}"


def unsettled(case: Case, verdict: Verdict) -> str:
    """Why there is no verdict, and what would give one."""
    match verdict.doubt:
        case "patients":
            side = int(case.study.patients(1) < case.study.patients(0))
            return (
                f"Only {case.study.patients(side)} {case.names[side]} {case.units} are left once "
                "skipped files "
                f"are set aside and copies are counted once. A test needs {FEWEST_PATIENTS}; "
                "about 75 in each "
                "class would settle it."
            )
        case "adjusted":
            return (
                f"The label follows almost wholly from {', '.join(case.adjusted)}, which is a "
                "bias in itself. "
                "To settle what lies beyond it, add patients of both classes at the same values."
            )
        case "lost":
            shares = " and ".join(
                f"{share:.0%} of {name}" for share, name in zip(case.lost, case.names, strict=True)
            )
            return (
                f"{shares} images were left out, so those that remain may not stand for the "
                "dataset. To settle "
                "it, repair the skipped "
                f"files{', or leave more background with tighter masks' * case.masked}."
            )
        case "masks":
            return (
                "The masks differ in size between the classes, and what can be seen beside them changes with "
                "how much is hidden, so the masks may be the cause. To settle it, mask both classes "
                "by one rule."
            )
        case "method":
            return "KlotskiNet's tests did not pass, but that of the default method did. Run --method fast."
        case "signs":
            why = "There are signs of a cue, but too weak to pass the test."
        case "interval":
            why = "No test passed, but the AUC's interval is too wide to rule out a weak bias."
        case _:
            why = f"With so few {case.units}, {_plain_cue(verdict.claim)} could be missed."
    counts = (math.ceil(case.study.patients(side) * verdict.wanted / 10) * 10 for side in (0, 1))
    wanted = " and ".join(f"{count:,} {name}" for count, name in zip(counts, case.names, strict=True))
    return f"{why} About {wanted} {case.units} would settle it."


def weakest_cue(case: Case) -> str:
    negatives, positives = (case.study.patients(side) for side in (0, 1))
    sizes = f"With {negatives:,} {case.names[0]} and {positives:,} {case.names[1]} {case.units}"
    if (share := weakest_share(case.study)) is None:
        return f"{sizes}, even a cue in every image of one class could be missed."
    return f"{sizes}, the audit would hardly miss {_plain_cue(share)}. It often finds rarer ones too."


def of_cause(cause: Cause, names: tuple[str, str], groups: str = "classes") -> str:
    if cause.kind == "copies":
        counts = [
            f"the {images:,} {names[side]} images amount to only {count(cases, 'separate case')}"
            for side, cases, images in cause.originals
        ]
        return (
            f"Many images are copies of one another: {', and '.join(counts) or 'the classes share pictures'}."
        )
    opening = _CAUSES[cause.kind].format(groups)
    if cause.kind == "source" and not cause.fatal:
        opening = opening.replace("come from", "come partly from")
    return f"{opening}: {'; '.join(description(cue, names) for cue in cause.evidence[:2])}."


def question(cue: Cue, case: Case) -> str:
    settle = (
        "Look at its examples, and record your answer in the report's review."
        if case.masked
        else "Masks of the lesions would settle it, or a look by someone who knows the images."
    )
    return f"Is this the disease or normal anatomy: {description(cue, case.names)}? {settle}"


def first_step(
    decision: Decision, causes: list[Cause], asked: list[Cue], case: Case, verdict: Verdict, leaks: bool
) -> str:
    if decision == "unusable":
        return _rescue(causes[0], case)
    if decision == "fixable" and causes[0].kind == "copies":
        return "Split the data as split.csv does, which keeps each set of copies on one side."
    if decision == "fixable":
        return "Run sidelong fix, which tries the remedies on this data and advises one only if it helps."
    if decision == "undecided":
        if asked:
            return question(asked[0], case)
        if verdict.kind == "found":
            return (
                "No single cue stands out. Sort the images by their score, and ask what tells the "
                "two ends apart."
            )
        return unsettled(case, verdict)
    if case.adjusted:
        return (
            f"This holds only among images that are alike in {', '.join(case.adjusted)}. A model may still "
            "see the difference, so audit without --adjust to learn whether the data can be used as it is."
        )
    if leaks:
        return (
            "Your split leaks, so use the one in split.csv. Then test the model on images from another site."
        )
    if not case.grouped:
        return (
            "If a patient can have several images, name the patients with --group. Then train as "
            "split.csv says."
        )
    return "Train with the split in split.csv, and test the model on images from another site."


def of_sources(sources: list[Checked], cues: list[Cue], names: tuple[str, str]) -> str | None:
    """None unless the hidden sources differ by class. `cues` are those that passed."""
    if not (passed := [cue for cue in cues if cue.name.check == SOURCE]):
        return None
    starkest = max(passed, key=lambda cue: (round(cue.evidence.gap, 2), cue.evidence.side))
    return (
        f"The images fall into {len(sources)} groups, as if from so many sources: "
        f"{description(starkest, names)}."
    )


def of_teaching(cue: Cue, names: tuple[str, str]) -> str:
    own = cue.teaching
    assert own
    if own.errors is None:
        return (
            "Nothing could be learned, since no class has both an example and a counter-example, so the cue "
            "cannot be told from the label. Mark some of each within one class."
        )
    if own.tested is None:
        return "Too few patients are left unmarked to test it against the label."
    side = cue.evidence.side
    shares = " and ".join(f"{own.tested[each].share:.0%} of {names[each]}" for each in (side, 1 - side))
    return (
        f"It {'goes' if own.passed else 'was not shown to go'} with the label: among the patients "
        "who were not "
        f"marked, it is in {shares} images. The fit gets {own.errors:.0%} of the marks wrong when they "
        "are held out."
    )


def _rescue(cause: Cause, case: Case) -> str:
    if cause.kind == "copies":
        return (
            "Collect images of more patients, about 75 for each class, or ask for the data before "
            "augmentation."
        )
    cue = cause.evidence[0]
    has, lacks = case.names[cue.evidence.side], case.names[1 - cue.evidence.side]
    if cause.kind == "source":
        export = " If only the export differed, export both again alike." * (cue.name.cause == "processing")
        return (
            f"Collect {lacks} images from the source that gave the {has} ones, or the other way "
            f"round.{export}"
        )
    return f"Collect {lacks} images that have this too, as the {has} ones do: {quoted(cue.name.text, 200)}."


def _plain_cue(share: float) -> str:
    return (
        f"a plain cue, such as a mark or a blur, in {share:.0%} of one class and {BASE_RATE:.0%} of the other"
    )


def _shares(case: Case, cue: Cue) -> str:
    """By the dataset's own labels where a class pools a few: "not benign" says less than its parts do."""
    labels = np.array([case.dataset.labels[row] for row in case.rows])
    groups = {name: case.study.y == side for side, name in enumerate(case.names)}
    own = {spoken((str(label), ""))[0]: labels == label for label in np.unique(labels)}
    if 2 < len(own) <= _MOST_LABELS and all(
        label and np.ptp(case.study.y[rows]) == 0 for label, rows in own.items()
    ):
        groups = own
    ranked = sorted(((cue.flags[rows].mean(), name) for name, rows in groups.items()), reverse=True)
    first, *middle, last = (f"{share:.0%} of {name}" for share, name in ranked)
    return f"{', '.join([f'{first} images', *middle])} and {last} ones"
