"""An audit from top to bottom: read, describe, hide, find the cues, diagnose, and hand over plain results."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from sidelong.commands.audit.cases import check_sizes, prepare, survey_dataset
from sidelong.commands.audit.comparison import Given, examine, search
from sidelong.commands.audit.covariates import adjusted_columns, covariates
from sidelong.commands.audit.embeddings import read_embeddings
from sidelong.commands.audit.first_look import first_look
from sidelong.commands.audit.opening import opened
from sidelong.commands.audit.options import AuditOptions
from sidelong.commands.audit.predictions import read_predictions
from sidelong.commands.audit.records import Origin, result_of
from sidelong.commands.given import name_of
from sidelong.commands.provenance import argument, dataset_name, flags, images_digest, provenance, typed
from sidelong.features.cluster import open_extractor
from sidelong.features.describer import DEFAULT_BACKBONE, Request
from sidelong.io.dataset import Dataset
from sidelong.io.options import ReadOptions
from sidelong.results.audit import AuditResult
from sidelong.results.exhibits import Commands
from sidelong.review.opinions import read_review
from sidelong.review.rulings import check_origin

# The flags that a command on the saved audit needs too. The audit itself remembers the classes.
_CARRIED_ON = {each.name for each in fields(ReadOptions)} - {"positive", "negative", "one_vs_rest", "slices"}


def run(source: Any, out: Path | None, options: AuditOptions, known_as: Path | None = None) -> AuditResult:
    """`known_as` is where the source will be, if it is still being written."""
    return run_on(opened(source, options), source, out, options, known_as)


def run_on(
    dataset: Dataset, source: Any, out: Path | None, options: AuditOptions, known_as: Path | None = None
) -> AuditResult:
    given, backbone = _given(dataset, source, options), options.backbone
    if options.trains:
        from sidelong.commands.audit import replication

        replication.check_duration(dataset, options)
        backbone = replication.frozen_backbone(options)

    if known_as is None:  # a command that audits what it has just written has had its own say
        first_look(dataset, given.adjusted)
    features = Request(backbone or DEFAULT_BACKBONE, options.tiling(), options.device)
    margin = None if options.published else options.margin
    with (
        open_extractor(features, options.workers, options.scheduler) as extractor,
        threadpool_limits(1, "blas"),  # its threads wait for one another, which on a busy machine takes long
    ):
        surveyed = survey_dataset(dataset, extractor, margin=margin, pictured=not options.no_images)
        digest = images_digest(dataset, surveyed.readable, surveyed.images.seen)
        searched = []
        for comparison in dataset.comparisons:
            rng = np.random.default_rng(options.seed)
            case = prepare(surveyed, comparison, given.adjusted, options.margin, rng, not options.published)
            searched.append(search(case, options, rng, digest))
        if given.review:
            check_origin(given.review, [each.id for each in searched])
        examined = [examine(each, options, given) for each in searched]
        result = result_of(examined, _origin(known_as or source, digest, options))
    if out is not None:
        result.save(out)
    return result


def _given(dataset: Dataset, source: Any, options: AuditOptions) -> Given:
    """Whatever can be refused is refused here, before the long part."""
    check_sizes(dataset)
    every = np.arange(len(dataset.samples))
    adjusted = adjusted_columns(dataset, options.adjust)
    covariates(dataset.metadata, adjusted, every)
    return Given(
        name_of(source),
        adjusted,
        None
        if options.predictions is None
        else read_predictions(dataset, options.predictions, options.image),
        None if options.embeddings is None else read_embeddings(dataset, options.embeddings, options.image),
        None if options.review is None else read_review(dataset, options.review),
    )


def _origin(source: Any, digest: str, options: AuditOptions) -> Origin:
    given, plain = argument(source, "MANIFEST"), AuditOptions.of({"published": options.published})
    published = ["--published"] * options.published
    words = ["audit", given, *flags(options, plain), *published]
    unreviewed = [given, *flags(replace(options, review=None), plain), *published]
    carried = _CARRIED_ON - ({"label"} if options.label[1:] else set())
    return Origin(
        provenance(dataset_name(source), digest, options.seed, words),
        Commands(typed([given, *flags(options, AuditOptions(), carried)]), typed(unreviewed)),
    )
