"""One comparison of two classes, from its hidden images to its diagnosis."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from msgspec import structs

from sidelong.commands.audit.options import AuditOptions
from sidelong.copies import Leaks, leaks
from sidelong.cues.acceptance import accept
from sidelong.cues.checklist import TAGS, Checklist, Entry, check
from sidelong.cues.cue import Cue
from sidelong.cues.descriptions import named
from sidelong.cues.detectors import Embedded, Searched
from sidelong.cues.direction import Direction
from sidelong.cues.method import Analysis, Method
from sidelong.cues.search import twins
from sidelong.cues.search.method import Fast
from sidelong.explain import causes, margins, verdict
from sidelong.explain.causes import Cause
from sidelong.explain.routes import measure_columns, own_view
from sidelong.explain.trace import LABEL, Trace, trace
from sidelong.explain.verdict import Verdict
from sidelong.forecast import of_images
from sidelong.hiding.case import Case
from sidelong.progress import announce
from sidelong.results.cost import Assessment, Model
from sidelong.results.findings import Column, Decision, OwnView
from sidelong.results.forecast import Forecast
from sidelong.review import rulings
from sidelong.review.opinions import Review
from sidelong.review.rulings import Reviewed
from sidelong.stats.auc import Estimate


@dataclass(frozen=True)
class Given:
    """What the user gave beside the images. The arrays have a row for each sample of the dataset."""

    source: str = ""  # the dataset's name
    adjusted: tuple[str, ...] = ()
    predictions: Model | None = None
    embeddings: np.ndarray | None = None
    review: Review | None = None


@dataclass(frozen=True)
class Tested:
    """A comparison with its cues and its verdict, before any review."""

    id: str
    case: Case
    analysis: Analysis
    checklist: Checklist
    cues: list[Cue]
    verdict: Verdict


@dataclass(frozen=True)
class Examined:
    """One comparison, while its images and their features are still at hand."""

    tested: Tested
    options: AuditOptions
    given: Given
    case: Case
    reviewed: Reviewed
    causes: list[Cause]
    pressing: list[Cue]  # the cues that a person must judge before there can be a decision
    decision: Decision
    by_margin: list[tuple[float, Estimate]]
    assessment: Assessment
    forecast: Forecast | None
    trace: Trace
    columns: list[Column]
    own_view: OwnView | None
    leaks: Leaks  # its indices are those of the dataset

    @property
    def cues(self) -> list[Cue]:
        return self.reviewed.cues


def search(case: Case, options: AuditOptions, rng: np.random.Generator, digest: str = "") -> Tested:
    """Let each finder propose its cues, and accept those that are new."""
    testable = not verdict.obstacle(case)
    checklist = _checklist(case, options.seed, testable)
    analysis = _method(options).analyse(case, rng) if testable else Analysis.blank(len(case))
    analysis = replace(analysis, cues=[named(cue, case) for cue in analysis.cues])
    cues = accept([checklist, analysis], case.study, case.masked)
    p_value = verdict.p_value(analysis, checklist, analysis.cues, case.masked)
    decided = verdict.decide(case, analysis, p_value, options.most_auc)
    return Tested(
        rulings.audit_id(digest, case, cues), case, analysis, checklist, _twinned(cues, case), decided
    )


def examine(tested: Tested, options: AuditOptions, given: Given) -> Examined:
    """Apply the review, diagnose, and trace what was found to the metadata and to the user's model."""
    case, analysis, reviewed = tested.case, tested.analysis, Reviewed(tested.cues)
    if given.review and analysis.fitted:
        reviewed = rulings.apply(given.review, tested.id, case, tested.cues, options.seed)
        case = replace(case, notes=[*case.notes, *given.review.notes])
    elif given.review:
        case = replace(case, notes=[*case.notes, "No test could be made, so the review was not applied."])
    cues, dataset, rng = reviewed.cues, case.dataset, np.random.default_rng([options.seed, 3])

    found = causes.causes(cues, case.study, case.owners if case.copies else None, analysis.auc.value)
    pressing = [cue for cue in causes.questions(cues) if case.masked or causes.is_pressing(cue, case.study)]
    is_open = tested.verdict.doubt not in (None, "tissue", "interval") or (
        tested.verdict.kind == "found" and not cues
    )
    decision = causes.decision(found, tested.verdict.is_powered and not (pressing or is_open))

    by_margin = case.recalled(
        list[tuple[float, Estimate]],
        ("margins", analysis.auc, analysis.insides.motifs, options.margin, options.seed),
        lambda: margins.by_margin(case, analysis, options.margin, options.seed),
    )
    assessment = _assessment(case, analysis, cues, options, given)

    announce("Tracing the findings to the metadata")
    traced = trace(case.metadata, case.study, case.names[1], {c.id: c.flags for c in cues}, assessment.errors)
    columns = measure_columns(case, traced.variables, traced.sources(LABEL), rng)
    own = None
    if given.embeddings is not None and analysis.fitted:
        own = own_view(given.embeddings[case.rows], cues, case.study, rng)
    leaking = leaks(dataset.labels, dataset.groups, dataset.splits, case.copies)
    return Examined(
        tested,
        options,
        given,
        case,
        reviewed,
        found,
        pressing,
        decision,
        by_margin,
        assessment,
        _forecast(case, found, given, options.seed) if analysis.fitted else None,
        traced,
        columns,
        own,
        leaking,
    )


def _checklist(case: Case, seed: int, testable: bool) -> Checklist:
    """It is the same under either method."""
    announce("Testing the known shortcuts")
    tags = case.metadata.select([name for name in case.metadata.column_names if name in TAGS])
    rng, measures = np.random.default_rng([seed, 2]), case.images.measures()
    test = partial(check, measures, case.study, rng, case.comparisons, tags, testable)
    entries = case.recalled(Checklist, ("checklist", measures.values, tags.to_pydict(), seed), test).entries
    return Checklist(
        [Entry(named(each.cue, case), "passed") if each.outcome == "passed" else each for each in entries]
    )


def _method(options: AuditOptions) -> Method:
    if options.method == "fast":
        return Fast()
    from sidelong.commands.audit.replication import plan
    from sidelong.paper.klotskinet import KlotskiNet

    return KlotskiNet(plan(options))


def _twinned(cues: list[Cue], case: Case) -> list[Cue]:
    """A cue that was fitted with the lesions hidden gets a twin, for new images that have no masks."""
    own = [
        cue
        for cue in cues
        if isinstance(cue.detector, Searched | Embedded) and case.background.mode != "border"
    ]
    about = ("twins", [(cue.flags, cue.boxes, cue.threshold, cue.name.local) for cue in own])
    fitted = case.recalled(list[Direction], about, partial(twins.fit, case.images, case.study, own))
    twinned = {
        cue.id: structs.replace(cue.detector, twin=twin) for cue, twin in zip(own, fitted, strict=True)
    }
    return [replace(cue, detector=twinned.get(cue.id, cue.detector)) for cue in cues]


def _forecast(case: Case, found: list[Cause], given: Given, seed: int) -> Forecast | None:
    rng, told = np.random.default_rng([seed, 4]), [(cause.kind, cause.scores) for cause in found]
    own = given.predictions and given.predictions.take(case.rows)
    return of_images(case.images, case.study, told, rng, own)


def _assessment(
    case: Case, analysis: Analysis, cues: list[Cue], options: AuditOptions, given: Given
) -> Assessment:
    """The paper's figures, for the user's model or for a network that was trained."""
    if not (options.trains or given.predictions):
        return Assessment()
    from sidelong.paper.assessment import assess

    plan = None
    if options.mil:
        from sidelong.commands.audit import replication

        plan = replication.plan(options)
    return assess(
        case, analysis, cues, given.predictions, plan, not options.no_images, options.seed, given.source
    )
