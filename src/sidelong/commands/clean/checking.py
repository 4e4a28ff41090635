"""Checking a cleaned copy: with each cue's own detector, and with a fresh audit."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sidelong.commands.audit import steps
from sidelong.commands.audit.options import AuditOptions
from sidelong.commands.clean.options import CleanOptions
from sidelong.commands.saved.opening import Opened
from sidelong.io.dataset import Dataset
from sidelong.methods.protocol import ALPHA, Cue
from sidelong.results.audit import AuditResult
from sidelong.results.clean import MANIFEST, Audited
from sidelong.results.findings import Findings
from sidelong.results.saved import SavedAudit
from sidelong.stats import balance, prevalence
from sidelong.stats.prevalence import Rate
from sidelong.stats.study import FEWEST_PATIENTS, Study


@dataclass(frozen=True)
class Rest:
    """What still goes with the label."""

    sentences: list[str]
    weights: np.ndarray | None  # for each image; 1 for one in neither class


def audited(findings: Findings) -> Audited:
    return Audited(findings.verdict, findings.auc, findings.auc_interval, findings.summary)


def fresh_audit(
    folder: Path,
    out: Path,
    audit: Opened,
    dataset: Dataset,
    study: Study,
    labels: list[str],
    options: CleanOptions,
) -> AuditResult | None:
    """With the first audit's classes and settings, by the fast method. None with too few labels."""
    if min(map(study.patients, (0, 1))) < FEWEST_PATIENTS:
        return None
    saved, tiling = audit.saved, audit.saved.features.tiling
    negative, positive = (
        tuple(sorted({labels[at] for at in np.flatnonzero(study.y == side)})) for side in (0, 1)
    )
    adjusted = audit.contents.findings.adjusted_for if audit.contents else dataset.default_adjust
    own = AuditOptions(
        positive=positive,
        negative=negative,
        adjust=tuple(name for name in adjusted if name in dataset.metadata.column_names),
        margin=saved.margin,
        window=options.window,
        backbone=options.backbone or (saved.network and saved.features.backbone),
        grid=f"{tiling.across}x{tiling.count // tiling.across}" if tiling.across else None,
        seed=options.seed,
        no_images=options.no_images,
    )
    own = replace(own, device=options.device, workers=options.workers, scheduler=options.scheduler)
    return steps.run(folder / MANIFEST, None, own, known_as=out / MANIFEST)


def shares(flags: np.ndarray, study: Study, saved: SavedAudit) -> dict[str, float]:
    found = {
        each.name: float(flags[study.y == side].mean())
        for side, each in enumerate(saved.classes)
        if side in study.y
    }
    return found or {"all images": float(flags.mean())}


def rest(
    saved: SavedAudit, cues: list[Cue], fresh: AuditResult | None, study: Study, names: list[str]
) -> Rest:
    """`cues` are the first audit's, scored on the copies, which have these `names`."""
    rows, sentences, columns = np.flatnonzero(study.y >= 0), [], []
    for old, cue in zip(saved.cues, cues, strict=True):
        rates = [Rate.of(cue.flags[study.y == side], study.units[study.y == side]) for side in (0, 1)]
        change = prevalence.change(rates[0], rates[1], ALPHA / len(cues))
        if change in ("more_common", "less_common") and not old.ruled_out:
            sentences.append(f"{old.id} still goes with the label: {old.description}.")
            columns.append((cue.scores[rows], cue.flags[rows]))
    if fresh and fresh.verdict == "found":
        place = {name: at for at, name in enumerate(fresh.images["image"].to_pylist())}
        order = np.array([place.get(names[row], -1) for row in rows])

        def column(name: str) -> np.ndarray:
            values = fresh.images[name].to_numpy()
            return np.append(values, np.quantile(values, 0.5, method="lower"))[order]

        for new in fresh.attributes:
            sentences.append(f"The audit of the copy finds {new.description}.")
            columns.append((column(new.id), column(f"{new.id}_flag") > 0))
        if not fresh.attributes:
            sentences.append(
                "The background of the copy still tells the label, though no one cue stands out."
            )
            columns.append((column("score"), column("score") > 0.5))
    if not columns:
        return Rest(sentences, None)
    found = balance.weights(balance.Cues(*map(np.column_stack, zip(*columns, strict=True))), study.y[rows])
    if found is None:
        return Rest(sentences, None)
    weights = np.ones(len(study))
    weights[rows] = found
    return Rest(sentences, weights)
