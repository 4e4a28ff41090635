"""Describing all the cues of a comparison, so that no name goes against a measured fact or stands twice."""

from dataclasses import replace

import numpy as np

from sidelong.explain.descriptions import UNNAMED, Description, describe, relative_boxes, spaced
from sidelong.explain.edges import smallness
from sidelong.explain.known_cues import describe_known
from sidelong.explain.traits import BRIGHT_MARK, DARK_MARK, FINE_LINES
from sidelong.features.marks import KINDS
from sidelong.hiding.case import Case
from sidelong.known.checklist import Checklist
from sidelong.known.items import ITEMS
from sidelong.known.merging import ALIKE, SAME, likeness
from sidelong.methods.protocol import Cue, cue_id

_ON_MARKS, _ELSEWHERE = 0.75, 0.3  # shares of the carriers, and of the others, with a mark in the cue's box
_LOOKED_AT = 15  # carriers
_DRAWN, _SMALL, _STARK = 0.5, 0.8, 0.45


def describe_all(case: Case, cues: list[Cue], checklist: Checklist) -> list[Description]:
    described: list[Description] = []
    for at, cue in enumerate(cues):
        if cue.known:
            told = describe_known(cue, cue.known, case)
        else:
            told = vetted(describe(cue, case.background, case.study.y, case.names), cue, checklist)
            told = _if_a_mark(_by_its_marks(told, cue, case), cue, case)
        described.append(distinct(told, cue_id(at), described))
    return described


def vetted(told: Description, cue: Cue, checklist: Checklist) -> Description:
    """A measured fact that marks the same images is the cue's name; the trait may be its side effect."""
    items = [entry for entry in checklist.entries if entry.item.name != "source"]
    local = told.place != "spread"
    for entry in items:
        same = likeness(cue.flags, entry.cue.flags)
        if same < ALIKE:
            continue
        if entry.item.name == "dark_corners":
            name, kind = entry.known.what, entry.item.kind
            return replace(told, kind=kind, name=name, where="", check=entry.item.name)
        if local and entry.item.drawn:
            return replace(told, nature=entry.known.nature) if told.kind == "mark" else told
        if not local and (same >= SAME or told.kind == "pattern"):
            name = f"a trace that comes with {entry.known.what}"
            return replace(told, kind=entry.item.kind, name=name, where="", nature=entry.known.nature)
    if told.kind == "blockiness":
        entry = next(entry for entry in items if entry.item.name == "compression")
        carriers, others = (np.median(entry.cue.scores[rows]) for rows in (cue.flags, ~cue.flags))
        if abs(carriers - others) < entry.item.step:
            return _unnamed(told)
        if carriers > others and entry.outcome == "passed":
            return replace(told, nature=entry.known.nature, check=entry.item.name)
    return told


def _by_its_marks(told: Description, cue: Cue, case: Case) -> Description:
    """A cue whose boxes hold one kind of drawn mark is that mark, though other images have it elsewhere."""
    carriers, others = (spaced(np.flatnonzero(rows)) for rows in (cue.flags, ~cue.flags))
    if told.place == "spread" or told.check or not (len(carriers) and len(others)):
        return told
    boxes = relative_boxes(cue, case.images, carriers)
    held, elsewhere = (_held(case, rows, np.resize(boxes, (len(rows), 4))) for rows in (carriers, others))
    at = int(np.argmax(held - elsewhere))
    if KINDS[at] == "other" or held[at] < _ON_MARKS or elsewhere[at] > _ELSEWHERE:
        return told
    return replace(
        told, kind="mark", name=f"certain {ITEMS[KINDS[at]].noun}", nature="artefact", check=KINDS[at]
    )


def _if_a_mark(told: Description, cue: Cue, case: Case) -> Description:
    """A bone or an edge makes a tile's brightest spot stand out too. A mark is drawn, or small and stark."""
    if told.name not in (BRIGHT_MARK, DARK_MARK, FINE_LINES):
        return told
    strongest = np.argsort(-cue.scores, kind="stable")[: min(_LOOKED_AT, cue.flags.sum())]
    if _held(case, strongest, relative_boxes(cue, case.images, strongest)).sum() >= _DRAWN:
        return told
    spots = [
        smallness(case.images.sample(image).read(), cue.boxes[image], told.name != DARK_MARK)
        for image in strongest
    ]
    share, height = np.median(spots, axis=0)
    if share < _SMALL and told.name != FINE_LINES:
        return replace(_unnamed(told), name="an edge of dark and bright")
    return told if height >= _STARK else _unnamed(told)


def _held(case: Case, rows: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """For each kind, the share of these images that have it in their box."""
    counts = np.zeros(len(KINDS))
    for image, box in zip(rows, boxes, strict=True):
        cells = case.images.marks(image).cells
        x0, y0, x1, y1 = np.round(box * np.tile(cells.shape[::-1], 2)).astype(int)
        counts += np.isin(1 + np.arange(len(KINDS)), cells[y0:y1, x0:x1])
    return counts / len(rows)


def distinct(told: Description, own_id: str, earlier: list[Description]) -> Description:
    """Two cues with one description would pass for one, so the later loses its name."""
    taken = {each.what for each in earlier}
    told = _unnamed(told) if told.what in taken else told
    return replace(told, name=f"{UNNAMED} peculiar to {own_id}") if told.what in taken else told


def _unnamed(told: Description) -> Description:
    return replace(told, kind="pattern", name=UNNAMED, nature="unclear", check=None)
