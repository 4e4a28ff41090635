"""The words of a `found` verdict, once it is known what was found."""

from dataclasses import replace

import numpy as np

from sidelong.explain import places
from sidelong.explain.descriptions import Description
from sidelong.explain.verdict import Verdict
from sidelong.hiding.case import Case
from sidelong.known.items import ITEMS
from sidelong.known.naming import CLEAR
from sidelong.methods.protocol import Analysis, Cue
from sidelong.wording import spoken

_MOST_LABELS = 4  # whose shares are given one by one
_LESION_IN_VIEW = "There were no masks, so the lesion may be what was seen."


def worded(verdict: Verdict, case: Case, analysis: Analysis, descriptions: list[Description]) -> Verdict:
    """Lead with the strongest cue if it has a measured name, and say so if it may be the lesion."""
    if verdict.kind != "found":
        return verdict
    named = [pair for pair in zip(analysis.cues, descriptions, strict=True) if pair[1].check]
    unmasked = case.background.mode == "border"
    if named:
        cue, told = named[0]
        fact = f"{told.name} are in {_shares(case, cue)}"
        if cue is analysis.cues[0]:
            verdict = replace(
                verdict,
                sentence=f"Bias found: {fact}.",
                detail=" ".join(filter(None, [_place(told), verdict.detail])),
                evidence=_background(case, analysis),
            )
        else:
            verdict = replace(verdict, detail=f"Besides that, {fact}. {verdict.detail}")
    if unmasked and all(told.nature == "unclear" for told in descriptions):
        return replace(verdict, sentence=f"{verdict.sentence} {_LESION_IN_VIEW}")
    return verdict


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


def _place(told: Description) -> str:
    if not (told.check in ITEMS and ITEMS[told.check].drawn):
        return ""
    if told.name.endswith(CLEAR):
        return "Most of the other images have fainter ones, so the classes differ in how these marks look."
    if told.by_lesion == "on":
        return "These marks lie on the lesion, not in the background, but no body makes them."
    if told.place == "anywhere":
        where = told.where.removesuffix(places.ANYWHERE).rstrip(", ")
        return f"These marks lie {where}." if where else ""
    return f"These marks lie {told.where}."


def _background(case: Case, analysis: Analysis) -> str:
    auc, part = analysis.auc, "outer border" if case.background.mode == "border" else "background"
    return (
        f"From the {part} alone, {case.names[1]} is told from {case.names[0]} at an AUC of "
        f"{auc.value:.2f} (95% interval {auc.low:.2f} to {auc.high:.2f}), where 0.5 is chance."
    )
