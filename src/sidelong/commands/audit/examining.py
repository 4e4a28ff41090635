"""One comparison, from its hidden images to its explained cues."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from sidelong.commands.audit import training
from sidelong.commands.audit.covariates import to_balance
from sidelong.commands.audit.options import AuditOptions
from sidelong.cost.assess import Asked, Cost, assess
from sidelong.explain import Explanation, explain, headline, margins, verdict
from sidelong.explain.descriptions import Description
from sidelong.explain.verdict import Verdict
from sidelong.explain.vetting import describe_all
from sidelong.hiding.case import Case
from sidelong.known.checklist import Checklist, check
from sidelong.known.merging import merged
from sidelong.methods.protocol import Analysis
from sidelong.results.exhibits import Commands
from sidelong.results.provenance import Provenance
from sidelong.review import applying
from sidelong.review.applying import Reviewed
from sidelong.review.reading import Review
from sidelong.stats.auc import Estimate
from sidelong.stats.permutation import column_p


@dataclass(frozen=True)
class Run:
    """What all the comparisons of one audit share."""

    options: AuditOptions
    priced: Asked
    balanced: list[str]
    provenance: Provenance
    commands: Commands


@dataclass(frozen=True)
class Searched:
    """A comparison with its verdict, before any review."""

    run: Run
    id: str
    case: Case
    analysis: Analysis
    origins: list[int]  # where each of its blind cues stood among the method's own
    checklist: Checklist
    descriptions: list[Description]
    verdict: Verdict


@dataclass(frozen=True)
class Examined:
    """One comparison, while its images and their features are still at hand."""

    searched: Searched
    options: AuditOptions
    case: Case
    analysis: Analysis  # with the cues as a review left them
    reviewed: Reviewed
    checklist: Checklist
    verdict: Verdict
    by_margin: list[tuple[float, Estimate]]
    explanation: Explanation
    cost: Cost


def search(case: Case, run: Run, rng: np.random.Generator) -> Searched:
    options, obstacle = run.options, verdict.obstacle(case)
    blind = Analysis.blank(len(case)) if obstacle else training.method(options).analyse(case, rng)
    rng = np.random.default_rng([options.seed, 2])  # the same checklist under either method

    def test(columns: np.ndarray, *others: Any, **flags: Any) -> np.ndarray:
        about = ("checklist", columns, options.seed)
        return case.recalled(np.ndarray, about, partial(column_p, columns, *others, **flags))

    checklist = check(case.images.measures(), case.study, rng, case.comparisons, not obstacle, test)
    analysis, origins = merged(blind, checklist, case.study, masked=case.background.mode != "border")
    descriptions = describe_all(case, analysis.cues, checklist)
    decided = verdict.decide(case, analysis, options.most_auc, obstacle)
    decided = headline.worded(decided, case, analysis, descriptions)
    own_id = applying.audit_id(run.provenance.digest, case, descriptions)
    return Searched(run, own_id, case, analysis, origins, checklist, descriptions, decided)


def examine(searched: Searched, review: Review | None = None) -> Examined:
    case, run, options, decided = searched.case, searched.run, searched.run.options, searched.verdict
    reviewed = Reviewed(searched.analysis.cues, searched.descriptions)
    if review and searched.analysis.fitted:
        reviewed = applying.apply(review, searched.id, case, reviewed, options.seed)
        case = replace(case, notes=[*case.notes, *review.notes])
    elif review:
        case = replace(case, notes=[*case.notes, "No test could be made, so the review was not applied."])
    analysis = replace(searched.analysis, cues=reviewed.cues)
    by_margin = case.recalled(
        list[tuple[float, Estimate]],
        ("margins", analysis.auc, analysis.insides.motifs, options.margin, options.seed),
        lambda: margins.by_margin(case, analysis, options.margin, options.seed),
    )
    cost = assess(case, analysis, run.priced, to_balance(case.dataset.metadata, run.balanced, case.rows))
    explanation = explain(
        case,
        analysis,
        decided,
        reviewed.descriptions,
        by_margin,
        cost.errors,
        np.random.default_rng([options.seed, 3]),
    )
    return Examined(
        searched, options, case, analysis, reviewed, searched.checklist, decided, by_margin, explanation, cost
    )
