"""How the AUC changes as more is hidden around the lesion, and what that suggests."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from sidelong.cues.method import Analysis
from sidelong.cues.search.method import held_out_auc
from sidelong.hiding.case import Case
from sidelong.stats.auc import Estimate
from sidelong.stats.study import FEWEST_PATIENTS

_FURTHER = (0.0, 0.05, 0.1, 0.2)  # beyond the audit's own margin, as shares of the image's side
_IMAGES = 1000
_LEAST_USABLE = 0.6  # share of the images; the margin stops growing below it
_FADED, _HELD = 0.4, 0.75  # shares of the AUC's lead over chance that is left at the widest margin


def by_margin(case: Case, analysis: Analysis, margin: float, seed: int) -> list[tuple[float, Estimate]]:
    """The AUC as more is hidden around the lesions. A shadow fades; an acquisition artefact stays."""
    motifs, taught = analysis.insides.motifs, analysis.insides.taught
    if not case.background.hidden.any() or motifs is None or taught is None:
        return []
    rows = taught[case.study.take(taught).sample(_IMAGES, np.random.default_rng(seed))]
    background, study = case.background.take(rows), case.study.take(rows)
    points = []
    for further in _FURTHER:
        wider = background.widened(further)
        usable = np.flatnonzero(wider.usable())
        left = study.take(usable)
        if len(usable) < _LEAST_USABLE * len(rows) or min(map(left.patients, (0, 1))) < FEWEST_PATIENTS:
            break
        if not further:  # the audit itself has measured this one
            points.append((round(margin, 4), analysis.auc))
            continue
        auc = held_out_auc(wider.take(usable), motifs, left, np.random.default_rng(seed))
        points.append((round(margin + further, 4), auc))
    return points


@dataclass(frozen=True)
class Distance:
    kind: Literal["near", "far", "both"]
    sentence: str


def distance(by_margin: list[tuple[float, Estimate]]) -> Distance | None:
    """None where there is no signal to follow, or only one margin."""
    if len(by_margin) < 2 or by_margin[0][1].low <= 0.5:
        return None
    (_, first), (widest, last) = by_margin[0], by_margin[-1]
    left = (last.value - 0.5) / (first.value - 0.5)
    change = f"(AUC {first.value:.2f}, then {last.value:.2f} with a margin of {widest:.0%})"
    if left <= _FADED:
        return Distance(
            "near",
            f"The signal fades away from the lesion {change}. That suggests the disease itself, such as a "
            "shadow or inflammation, or marks placed by the lesion, or masks drawn too tight.",
        )
    if left >= _HELD:
        return Distance(
            "far",
            f"The signal holds far from the lesion {change}. That suggests how the images were acquired or "
            "processed, or who was imaged, more than the lesion's surroundings.",
        )
    return Distance("both", f"Part of the signal lies close to the lesion, and part far from it {change}.")
