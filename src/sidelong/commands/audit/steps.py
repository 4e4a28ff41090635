"""The steps of an audit: read, describe, hide, search, check, explain, and hand over plain results."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from sidelong.commands.audit import training
from sidelong.commands.audit.columns import adjusted_columns, named_columns
from sidelong.commands.audit.covariates import covariates, to_balance
from sidelong.commands.audit.examining import Run, examine, search
from sidelong.commands.audit.opening import opened
from sidelong.commands.audit.options import AuditOptions
from sidelong.commands.audit.prepare import check_sizes, prepare, survey_dataset
from sidelong.commands.audit.result import result_of
from sidelong.commands.given import name_of
from sidelong.commands.provenance import argument, dataset_name, flags, images_digest, provenance, typed
from sidelong.cost.assess import Asked
from sidelong.cost.predictions import read_predictions
from sidelong.features.cluster import open_extractor
from sidelong.features.describer import Request
from sidelong.io.dataset import Dataset
from sidelong.io.options import ReadOptions
from sidelong.results.audit import AuditResult
from sidelong.results.exhibits import Commands
from sidelong.results.provenance import Provenance
from sidelong.review.applying import check_origin
from sidelong.review.reading import read_review

# The flags that a command on the saved audit needs too. The audit itself remembers the classes.
_CARRIED_ON = {each.name for each in fields(ReadOptions)} - {"positive", "negative", "one_vs_rest", "slices"}


def run(source: Any, out: Path | None, options: AuditOptions, known_as: Path | None = None) -> AuditResult:
    """`known_as` is where the source will be, if it is still being written."""
    return run_on(opened(source, options), source, out, options, known_as)


def run_on(
    dataset: Dataset, source: Any, out: Path | None, options: AuditOptions, known_as: Path | None = None
) -> AuditResult:
    # Whatever can be refused is refused before the long part.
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
    review = None if options.review is None else read_review(dataset, options.review)
    training.check_duration(dataset, options)

    features = Request(training.frozen_backbone(options), options.tiling(), options.device)
    files, margin = [sample.path for sample in dataset.samples], None if options.published else options.margin
    with (
        open_extractor(features, options.workers, options.scheduler, files) as extractor,
        threadpool_limits(1, "blas"),  # its threads wait for one another, which on a busy machine takes long
    ):
        surveyed = survey_dataset(dataset, extractor, margin=margin, pictured=not options.no_images)
        digest = images_digest(dataset, surveyed.readable, surveyed.images.seen)
        asked = Run(options, priced, balanced, *_commands(known_as or source, digest, options))
        searched = []
        for comparison in dataset.comparisons:
            rng = np.random.default_rng(options.seed)
            case = prepare(surveyed, comparison, adjusted, options.margin, rng, match=not options.published)
            searched.append(search(case, asked, rng))
        if review:
            check_origin(review, [each.id for each in searched])
        result = result_of([examine(each, review) for each in searched])
    if out is not None:
        result.save(out)
    return result


def _commands(source: Any, digest: str, options: AuditOptions) -> tuple[Provenance, Commands]:
    given, plain = argument(source, "MANIFEST"), AuditOptions.of({"published": options.published})
    published = ["--published"] * options.published
    words = ["audit", given, *flags(options, plain), *published]
    unreviewed = [given, *flags(replace(options, review=None), plain), *published]
    carried = _CARRIED_ON - ({"label"} if options.label[1:] else set())
    return (
        provenance(dataset_name(source), digest, options.seed, words),
        Commands(typed([given, *flags(options, AuditOptions(), carried)]), typed(unreviewed)),
    )
