"""The steps of an audit: read, describe, hide, search, check, explain, and hand over plain results."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from sidelong.commands.audit import training
from sidelong.commands.audit.covariates import adjusted_columns, covariates, named_columns, to_balance
from sidelong.commands.audit.options import AuditOptions
from sidelong.commands.audit.prepare import check_sizes, prepare, survey_dataset
from sidelong.commands.audit.recording import Examined
from sidelong.commands.audit.result import result_of
from sidelong.commands.given import name_of, paths_among
from sidelong.commands.provenance import argument, dataset_name, flags, images_digest, provenance, typed
from sidelong.cost.assess import Asked, assess
from sidelong.cost.predictions import read_predictions
from sidelong.explain import explain, headline, margins, verdict
from sidelong.explain.vetting import describe_all
from sidelong.features.cluster import open_extractor
from sidelong.features.describer import Request
from sidelong.hiding.case import Case
from sidelong.io.load import load_dataset
from sidelong.io.options import ReadOptions
from sidelong.known.checklist import check
from sidelong.known.merging import merged
from sidelong.methods.protocol import Analysis
from sidelong.outputs import check_folder
from sidelong.results.audit import AuditResult
from sidelong.results.provenance import Provenance

# The flags that a command on the saved audit needs too. The audit itself remembers the classes.
_CARRIED_ON = {each.name for each in fields(ReadOptions)} - {"positive", "negative", "one_vs_rest", "slices"}


def run(source: Any, out: Path | None, options: AuditOptions, known_as: Path | None = None) -> AuditResult:
    """`known_as` is where the source will be, if it is still being written."""
    # Whatever can be refused is refused before the long part.
    if out is not None:
        check_folder(out, paths_among(source, options.predictions))
    dataset = load_dataset(source, options, scored=options.predictions is not None)
    check_sizes(dataset)
    adjusted = adjusted_columns(dataset, options.adjust)
    covariates(dataset.metadata, adjusted, np.arange(len(dataset.samples)))
    balanced = named_columns(dataset, options.balance, "balance") or []
    to_balance(dataset.metadata, balanced, np.arange(len(dataset.samples)))
    priced = Asked(
        None
        if options.predictions is None
        else read_predictions(dataset, options.predictions, options.image),
        training.plan(options) if options.mil else None,
        pictured=not options.no_images,
        seed=options.seed,
        source=name_of(source),
    )
    training.check_duration(dataset, options)

    features = Request(training.frozen_backbone(options), options.tiling(), options.device)
    with open_extractor(features, options.workers, options.scheduler) as extractor:
        surveyed = survey_dataset(dataset, extractor)
        given = argument(known_as or source, "MANIFEST")
        words = ["audit", given, *flags(options, AuditOptions.of({"published": options.published}))]
        digest = images_digest(dataset, surveyed.readable, surveyed.images.seen)
        made = provenance(
            dataset_name(known_as or source),
            digest,
            options.seed,
            words + ["--published"] * options.published,
        )
        again = typed(
            [
                given,
                *flags(options, AuditOptions(), _CARRIED_ON - ({"label"} if options.label[1:] else set())),
            ]
        )
        examined = []
        for comparison in dataset.comparisons:
            rng = np.random.default_rng(options.seed)
            case = prepare(surveyed, comparison, adjusted, options.margin, rng, match=not options.published)
            examined.append(examine(case, options, priced, balanced, rng, made, again))
        result = result_of(examined)
    if out is not None:
        result.save(out)
    return result


def examine(
    case: Case,
    options: AuditOptions,
    priced: Asked,
    balanced: list[str],
    rng: np.random.Generator,
    made: Provenance,
    again: str,
) -> Examined:
    obstacle = verdict.obstacle(case)
    blind = Analysis.blank(len(case)) if obstacle else training.method(options).analyse(case, rng)
    rng = np.random.default_rng([options.seed, 2])  # the same checklist under either method
    checklist = check(case.images.measures(), case.study, rng, case.comparisons, testable=not obstacle)
    analysis, origins = merged(blind, checklist, case.study, masked=case.background.mode != "border")
    descriptions = describe_all(case, analysis.cues, checklist)
    decided = verdict.decide(case, analysis, options.most_auc, obstacle)
    decided = headline.worded(decided, case, analysis, descriptions)
    by_margin = [] if obstacle else margins.by_margin(case, analysis, options.margin, options.seed)
    cost = assess(case, analysis, priced, to_balance(case.dataset.metadata, balanced, case.rows))
    explanation = explain(case, analysis, decided, descriptions, by_margin, cost.errors, rng)
    return Examined(
        options,
        priced.source,
        case,
        analysis,
        origins,
        checklist,
        decided,
        by_margin,
        explanation,
        cost,
        made,
        again,
    )
