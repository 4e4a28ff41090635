"""Proposing cues on half of the patients, testing them on the others, and refitting those that pass."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sidelong.cues.direction import Direction
from sidelong.cues.search import local, spread
from sidelong.cues.search.space import TileSpace, learn_motifs
from sidelong.cues.search.trial import Trial, distinct, merged
from sidelong.stats.permutation import column_p, residuals
from sidelong.stats.ridge import Standardised
from sidelong.stats.study import Study

_MOST_MARKS = 10  # tested for each class and half
_PROMISING = 2.5  # the z value, on the fitting half, that earns a test
_FOLDS = 5
_AGREES = 0.5  # a correlation
_SWELLS = 4  # a refit that flags over so many times as many images has fitted noise
_MARK_FIRST = 0.15  # by which a mark may agree less with a split than a spread cue does
_LISTED = 0.05  # cues are only shown beside a verdict of found, which has passed a stricter test


@dataclass(frozen=True)
class Passed:
    side: int
    p_value: float
    fitted: Direction  # scores about 0 without the cue and 1 with it
    threshold: float


@dataclass(frozen=True)
class _Images:
    space: TileSpace
    motifs: np.ndarray
    pooled: np.ndarray
    study: Study

    def take(self, rows: np.ndarray) -> "_Images":
        return _Images(self.space.take(rows), self.motifs, self.pooled[rows], self.study.take(rows))

    def target(self, side: int = 1) -> np.ndarray:
        return residuals((self.study.y == side).astype(float), self.study.covariates)

    def scores(self, trial: Trial) -> np.ndarray:
        if trial.is_mark:
            return self.space.project(trial.weights[None])[..., 0].max(axis=1)
        return self.pooled @ trial.weights + trial.offset


def find_cues(
    space: TileSpace,
    pooled: Standardised,
    study: Study,
    rng: np.random.Generator,
    leads: Sequence[tuple[np.ndarray, float]] = (),
    comparisons: int = 1,
) -> list[Passed]:
    """The cues that passed, strongest first. `leads` are the flags and p-values of the best splits."""
    images = _Images(space, learn_motifs(space, rng)[0], pooled.values, study)
    half = study.folds(2, rng)
    tested = [c for h in (0, 1) for c in _tested(images, half == h, rng)]
    tested = [replace(c, p_value=min(1.0, 2 * comparisons * c.p_value)) for c in tested]
    refitted = _refitted([c for c in tested if c.p_value <= _LISTED], images, rng)
    for flags, p_value in leads:
        if p_value <= _LISTED and all(_agreement(cue.flags, flags) < _AGREES for cue in refitted):
            refitted += [replace(cue, p_value=p_value) for cue in _followed(flags, images, rng)]
    return [_passed(c, space, pooled) for c in merged(refitted, images.target())]


def _followed(flags: np.ndarray, images: _Images, rng: np.random.Generator) -> list[Trial]:
    """The cue behind a split, for one too rare or faint to be found in half of the patients.

    It is a mark if a direction among tiles tells the same images nearly as well as a spread cue does.
    """
    flags = flags if flags.mean() <= 0.5 else ~flags
    side = int(images.target() @ flags > 0)
    proposed = local.propose(images.space, images.motifs, flags, flags - flags.mean(), side)
    best = max(proposed, key=lambda mark: mark.z)
    marks = [
        m for m in local.refit(images.space, [best], images.target(side)) if local.is_local(images.space, m)
    ]
    diffuse = spread.following(
        images.pooled, images.study.y, images.target(), images.study.folds(2 * _FOLDS, rng), flags
    )
    fits = [(_agreement(cue.flags, flags) + _MARK_FIRST * cue.is_mark, cue) for cue in marks + diffuse]
    return [cue for fit, cue in sorted(fits, key=lambda pair: -pair[0])[:1] if fit > _AGREES]


def _agreement(one: np.ndarray, other: np.ndarray) -> float:
    return abs(float(np.corrcoef(one, other)[0, 1])) if np.ptp(one * 1.0) and np.ptp(other * 1.0) else 0.0


def _tested(images: _Images, fitted: np.ndarray, rng: np.random.Generator) -> list[Trial]:
    fitting, testing = images.take(fitted), images.take(~fitted)
    y = fitting.study.y
    if min(np.bincount(y, minlength=2)) < 2:
        return []
    trials = spread.propose(fitting.pooled, y, fitting.target(), fitting.study.folds(_FOLDS, rng))
    for side in (0, 1):
        proposed = local.propose(fitting.space, fitting.motifs, y == side, fitting.target(side), side)
        trials += distinct([c for c in proposed if c.z > _PROMISING], _MOST_MARKS)
    if not trials:
        return []
    evidence = np.column_stack([c.presence(testing.scores(c)) * (2 * c.side - 1) for c in trials])
    p_values = column_p(evidence, testing.study, rng)
    tested = np.full((len(trials), len(fitted)), np.nan)
    tested[:, ~fitted] = evidence.T
    return [
        replace(c, p_value=float(p), tested=own) for c, p, own in zip(trials, p_values, tested, strict=True)
    ]


def _refitted(passed: list[Trial], images: _Images, rng: np.random.Generator) -> list[Trial]:
    """On all the images. A direction among tiles that shows in most of them counts as a spread cue.

    Spread cues are fitted afresh, since a fit to half of the images is a poor start. Each must then agree
    with one that passed, and takes its p-value.
    """
    refitted: list[Trial] = []
    diffuse = [replace(c, scores=images.scores(c)) for c in passed if not c.is_mark]
    for side in (0, 1):
        own = [c for c in passed if c.is_mark and c.side == side]
        for mark in local.refit(images.space, own, images.target(side)):
            (refitted if local.is_local(images.space, mark) else diffuse).append(mark)
    if not diffuse:
        return refitted
    study = images.study
    for cue in spread.cues(images.pooled, study.y, images.target(), study.folds(2 * _FOLDS, rng)):
        wide = [c for c in diffuse if _SWELLS * c.flags.sum() >= cue.flags.sum()]
        if same := [c.p_value for c in wide if _agreement(c.scores, cue.scores) > _AGREES]:
            refitted.append(replace(cue, p_value=min(same)))
    return refitted


def _passed(trial: Trial, space: TileSpace, pooled: Standardised) -> Passed:
    without, carrying = trial.levels
    rise = carrying - without
    if trial.is_mark:
        tile = space.basis @ trial.weights / np.float32(rise)
        fitted = Direction(tile, float(-space.centre @ tile - without / rise))
    else:
        means = space.tiles.sum(axis=1) / space.real.sum(axis=1, keepdims=True)
        tile = space.basis @ (means[trial.flags].mean(axis=0) - means[~trial.flags].mean(axis=0))
        model = pooled.model(trial.weights / rise, (trial.offset - without) / rise)
        fitted = Direction(tile.astype(np.float32), pooled=model)
    return Passed(trial.side, trial.p_value, fitted, float((trial.cut - without) / rise))
