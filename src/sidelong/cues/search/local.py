"""Local cues: directions among tiles, along which an image scores as its highest tile."""

from dataclasses import replace

import numpy as np

from sidelong.cues.search.space import TileSpace, unit
from sidelong.cues.search.trial import Trial
from sidelong.stats import bd2a
from sidelong.stats.cuts import best_cuts

_SEEDS = 24  # BD²A directions for each class
_MOTIFS = 8  # tried beside them
_TOP = 6  # a direction is first sharpened on this many key tiles, which are likely to show one mark alone
_SHARP, _WIDE = 3, 3  # rounds on those few, then on every carrier
_GAP = 0.6
_STRONG = 4.0  # the z value of a mark worth parting others from
_SAME = 0.9  # the correlation of two fits of one mark
_MOST_PARTED = 5
_TYPICAL_TILE = 0.35  # a cue is spread if a carrier's median tile shows this share of its key tile's rise


def propose(
    space: TileSpace, motifs: np.ndarray, member: np.ndarray, target: np.ndarray, side: int
) -> list[Trial]:
    """Marks that the images in `member` may carry. `target` is higher in those images."""
    reference, carriers = (space.tiles[space.real & images[:, None]] for images in (~member, member))
    scatter = bd2a.Scatter.of(reference)
    seeds, _ = bd2a.directions(scatter, bd2a.Scatter.of(carriers), _SEEDS)
    projected = space.project(bd2a.orient(seeds, carriers, scatter.mean).astype(np.float32))
    for _ in range(_SHARP):
        scores = np.where(member[:, None], projected.max(axis=1), -np.inf)
        _, projected = _turn(space, projected, scores >= np.sort(scores, axis=0)[-min(_TOP, member.sum())])
    shown = space.project(motifs)
    likely = np.argsort(-best_cuts(shown.max(axis=1), target, 0)[1])[:_MOTIFS]
    return _widen(space, np.dstack([projected, shown[..., likely]]), target, side)


def refit(space: TileSpace, marks: list[Trial], target: np.ndarray) -> list[Trial]:
    """The same marks, all of one class, fitted to other images and parted from one another.

    A direction often answers to two marks at once. So the cleanest is settled first, and the others are
    fitted again at right angles to it; each keeps whichever fit is cleaner.
    """
    settled: list[Trial] = []
    marks = _again(space, marks, target)
    while (strong := [mark for mark in marks if mark.z > _STRONG]) and len(settled) < _MOST_PARTED:
        best = max(strong, key=lambda mark: mark.clean)
        settled.append(best)
        marks = [mark for mark in marks if np.corrcoef(mark.scores, best.scores)[0, 1] < _SAME]
        space = space.without(best.weights)
        marks = [
            new if new.z > _STRONG and new.clean > old.clean else old
            for old, new in zip(marks, _again(space, marks, target), strict=True)
        ]
    return [mark for mark in settled + marks if mark.z > 0]


def _again(space: TileSpace, marks: list[Trial], target: np.ndarray) -> list[Trial]:
    if not marks:
        return []
    projected = space.project(np.stack([mark.weights for mark in marks]))
    fitted = _widen(space, projected, target, marks[0].side)
    return [
        replace(new, p_value=old.p_value, tested=old.tested) for old, new in zip(marks, fitted, strict=True)
    ]


def is_local(space: TileSpace, mark: Trial) -> bool:
    tiles = space.project(mark.weights[None])[..., 0]
    typical = np.nanmedian(np.where(space.real, tiles, np.nan), axis=1)
    without, carrying = mark.levels
    return bool(
        np.median(typical[mark.flags]) - np.median(typical[~mark.flags])
        < _TYPICAL_TILE * (carrying - without)
    )


def _widen(space: TileSpace, projected: np.ndarray, target: np.ndarray, side: int) -> list[Trial]:
    """The other class's flagged tiles count against a direction, which turns it away from look-alikes."""
    weights = target.astype(np.float32)[:, None]
    for _ in range(_WIDE):
        scores = projected.max(axis=1)
        directions, projected = _turn(
            space, projected, weights * (scores > best_cuts(scores, target, _GAP)[0])
        )
    scores = projected.max(axis=1)
    cuts, z, clean = best_cuts(scores, target, _GAP)
    return [
        Trial(side, directions[k], 0.0, True, scores[:, k], cuts[k], z[k], clean[k]) for k in range(len(z))
    ]


def _turn(space: TileSpace, projected: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Point each direction at the key tiles, weighted by `chosen`. An image is projected without its own."""
    keys = projected.argmax(axis=1)
    key_tiles = space.tiles[np.arange(len(keys))[:, None], keys] * chosen[..., None]
    total = key_tiles.sum(axis=0)
    return unit(total), space.project(unit(total - key_tiles))
