"""The overall test of a background: does anything in its frozen features go with the label?"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from sidelong.cues.search.space import TileSpace, learn_motifs
from sidelong.features.bags import Motifs, measured
from sidelong.hiding.background import Background
from sidelong.stats.overall import RESAMPLES, Hypotheses, Lead, overall_p
from sidelong.stats.permutation import Block, evened
from sidelong.stats.study import Study

FITTED = 3000  # images that anything is fitted to; all are scored
BLOCK = 2000  # images in memory at a time
_MEASURE_ODDS, _MOTIF_ODDS = 60.0, 15.0  # that such a column detects a cue, against any other

Columns = Callable[[np.ndarray], np.ndarray]  # from some images to their pooled features, motifs last


@dataclass(frozen=True)
class Tested:
    p_value: float
    leads: list[Lead]
    motifs: Motifs
    space: TileSpace  # of the images that the motifs were learned from
    taught: np.ndarray  # the images that a model may learn from without learning the study's design
    pooled: Columns


def examine(background: Background, study: Study, rng: np.random.Generator, comparisons: int = 1) -> Tested:
    """What is tested is learned blind to the label, from as many images a patient in each class."""
    fair = evened(study, rng)
    known = np.sort(rng.permutation(np.flatnonzero(fair.between))[:FITTED])
    about, shared = (
        (background.digest, known.tobytes(), rng.integers(2**62)),
        background.images.extractor.shared,
    )
    if shared.get("about") != about:  # without masks, every comparison of an audit has the same
        shared.clear()
        shared.update(about=about, blind=_blind(background, known, np.random.default_rng(about[-1])))
    space, learned, pooled, hypotheses = shared["blind"]
    counted = np.flatnonzero(fair.between | fair.within)
    blocks = [counted[block] for block in study.take(counted).blocks(BLOCK, rng)]

    def read(columns: Columns) -> Iterator[Block]:
        return ((columns(rows), fair.take(rows)) for rows in blocks)

    views: list[Columns] = [pooled, *(partial(c.pooled, motifs=learned) for c in background.checks)]
    p_value, leads = overall_p(
        hypotheses,
        [partial(read, view) for view in views],
        rng,
        max(RESAMPLES, 500 * comparisons),
        piloted=len(blocks) == 1,
    )
    return Tested(p_value, leads, learned, space, counted, pooled)


def _blind(
    background: Background, known: np.ndarray, rng: np.random.Generator
) -> tuple[TileSpace, Motifs, Columns, Hypotheses]:
    space = TileSpace.of(background, known)
    _, learned = learn_motifs(space, rng)
    pooled = _remembering(background, learned, known)
    values = pooled(known)
    plain = measured(len(space.centre), values.shape[1] - len(learned))
    odds = np.append(np.where(plain, _MEASURE_ODDS, 1), np.full(len(learned), _MOTIF_ODDS))
    return space, learned, pooled, Hypotheses.of(values, odds)


def _remembering(background: Background, learned: Motifs, rows: np.ndarray) -> Columns:
    """Pools any images, and reads those in `rows` only once."""
    kept = dict(zip(rows.tolist(), background.pooled(rows, learned), strict=True))

    def pooled(wanted: np.ndarray) -> np.ndarray:
        others = wanted[~np.isin(wanted, rows)]
        fresh = iter(background.pooled(others, learned) if len(others) else ())
        return np.stack([kept[image] if image in kept else next(fresh) for image in wanted.tolist()])

    return pooled
