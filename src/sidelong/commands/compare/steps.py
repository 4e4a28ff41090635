"""The steps of a comparison: read both, find what they share, and audit the rest as two classes."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sidelong.commands.audit import records
from sidelong.commands.audit.cases import Surveyed, survey_dataset
from sidelong.commands.audit.comparison import Examined, Given, examine, search
from sidelong.commands.audit.covariates import study_of
from sidelong.commands.audit.options import AuditOptions
from sidelong.commands.compare import pooling, sharing, surviving
from sidelong.commands.compare.options import CompareOptions
from sidelong.commands.provenance import argument, flags, images_digest, provenance
from sidelong.exhibits.album import display_name
from sidelong.exhibits.scores_table import scores_table
from sidelong.exhibits.versions import side_by_side
from sidelong.explain import sentences
from sidelong.features.cluster import open_extractor
from sidelong.features.describer import DEFAULT_BACKBONE, Request
from sidelong.features.tiles import Tiling
from sidelong.hiding.background import whole
from sidelong.hiding.case import Case
from sidelong.io.dataset import Dataset, Skipped
from sidelong.io.load import load_dataset
from sidelong.report.images import compare_page
from sidelong.results.compare import Compared, CompareResult, Overlap
from sidelong.results.documents import as_stored
from sidelong.results.exhibits import SideBySide
from sidelong.stats.study import FEWEST_PATIENTS
from sidelong.wording import count

_PAIRS = 8


def run(source: Any, other: Any, out: Path | None, options: CompareOptions) -> CompareResult:
    first = load_dataset(source, options, labelled=False)
    second = load_dataset(other, options, labelled=False, scale=first.scale)
    names = pooling.names_of(source, other)
    dataset = pooling.pooled(first, second, names)
    sides = dataset.comparisons[0].y
    features = Request(str(options.backbone or DEFAULT_BACKBONE), Tiling(), options.device)
    with open_extractor(features, options.workers, options.scheduler) as extractor:
        files = [(side, sample.name) for side, sample in zip(sides.tolist(), dataset.samples, strict=True)]
        surveyed = survey_dataset(dataset, extractor, files)
        shared = sharing.shared(surveyed, first.groups + second.groups, options.patient_ids)
        surveyed = replace(surveyed, units=shared.units)

        words = [
            "compare",
            argument(source, "FIRST"),
            argument(other, "SECOND"),
            *flags(options, CompareOptions()),
        ]
        digest = images_digest(dataset, surveyed.readable, surveyed.images.seen)
        made = provenance(" and ".join(names), digest, options.seed, words)
        settings = AuditOptions(
            backbone=options.backbone, seed=options.seed, no_images=options.no_images, device=options.device
        )

        case = _case(surveyed, shared.left_out, names)
        testable = min(map(case.study.patients, (0, 1))) >= FEWEST_PATIENTS
        examined = (
            examine(search(case, settings, np.random.default_rng(options.seed)), settings, Given())
            if testable
            else None
        )
        unshared = ~(np.isin(np.arange(len(sides)), shared.left_out) & (sides == 1))
        label_cues, notes = surviving.label_cues(
            surveyed, first.labels + second.labels, unshared, options, settings
        )

        findings = records.findings(examined, made) if examined else None
        found = Compared(
            datasets=names,
            verdict=findings.verdict if findings else "inconclusive",
            summary=_summary(examined, names),
            auc=findings.auc if findings else 0.5,
            auc_interval=findings.auc_interval if findings else (0.0, 1.0),
            p_value=findings.p_value if findings else 1.0,
            attributes=findings.attributes if findings else (),
            checklist=tuple(findings.checklist or ()) if findings else (),
            overlap=Overlap(len(shared.images), len(shared.patients)),
            sharing=_sharing(shared),
            shared_images=tuple(
                (display_name(dataset.samples[a]), display_name(dataset.samples[b])) for a, b in shared.images
            ),
            shared_patients=tuple(shared.patients),
            label_cues=None if label_cues is None else tuple(label_cues),
            skipped=tuple(case.skipped),
            notes=(*shared.notes, *notes, *dataset.notes),
            provenance=made,
            causes=records.cause_records(examined.causes, case.names, "datasets") if examined else (),
        )
        found = as_stored(found)
        pairs = [] if options.no_images else _pairs(dataset, shared.images[:_PAIRS])
        page = compare_page(found, findings, records.exhibits_of(examined) if examined else None, pairs)
        scores, cues = (
            (examined.tested.analysis.scores, examined.cues) if examined else (np.full(len(case), 0.5), [])
        )
        patients = replace(dataset, groups=first.groups + second.groups)
        images = scores_table(case.images, patients, case.rows, scores, cues)
    result = CompareResult(**vars(found), images=images, _page=page.html, _files=page.files)
    if out is not None:
        result.save(out)
    return result


def _case(surveyed: Surveyed, left_out: np.ndarray, names: tuple[str, str]) -> Case:
    """Nothing is hidden, so as in an audit without masks, a difference in the tissue is only a question."""
    dataset, used = surveyed.dataset, np.flatnonzero(~np.isin(surveyed.readable, left_out))
    rows, images = surveyed.readable[used], surveyed.images.take(used)
    y = dataset.comparisons[0].y[rows].astype(int)
    study = study_of(
        dataset.metadata, dataset.default_adjust if len(rows) else (), rows, y, surveyed.units[rows]
    )
    unread = [
        Skipped(dataset.samples[row].name, why, dataset.labels[row])
        for row, why in sorted(surveyed.reasons.items())
    ]
    return Case(
        dataset,
        rows,
        names,
        study,
        images,
        whole(images),
        None,
        [],
        dataset.default_adjust,
        dataset.skipped + unread,
        (0.0, 0.0),
        [],
        masked=False,
    )


def _summary(examined: Examined | None, names: tuple[str, str]) -> str:
    both = f"{names[0]} and {names[1]}"
    if examined is None:
        return (
            f"It is unclear whether {both} can be told apart. A test needs {FEWEST_PATIENTS} patients "
            "in each, "
            "besides the shared images."
        )
    verdict, case = examined.tested.verdict, examined.case
    if verdict.kind == "found":
        cue = next((cause.evidence[0] for cause in examined.causes if cause.evidence), None)
        return f"{both} can be told apart" + (
            f", most of all by {sentences.description(cue, case.names)}." if cue else "."
        )
    if verdict.kind == "not_found":
        return f"{both} cannot be told apart."
    if verdict.doubt == "tissue":
        return (
            f"{both} differ only in the tissue that they show, as other patients or diseases would make them."
        )
    return f"It is unclear whether {both} can be told apart: no test passed. {sentences.weakest_cue(case)}"


def _sharing(shared: sharing.Shared) -> str:
    if not shared.patients:
        return "They share no image and no patient."
    kept_out = " The shared images were kept out of the test." if shared.images else ""
    return (
        f"They share {count(len(shared.images), 'image')} and {count(len(shared.patients), 'patient')}, so "
        f"neither is an external test of the other.{kept_out}"
    )


def _pairs(dataset: Dataset, images: list[tuple[int, int]]) -> list[SideBySide]:
    return [
        side_by_side(
            dataset.samples[pair[1]],
            "",
            {
                f"{dataset.labels[row]}: {display_name(dataset.samples[row])}": dataset.samples[row].read()
                for row in pair
            },
        )
        for pair in images
    ]
