"""The fast method: a frozen network's features, a permutation test, a held-out model and cues."""

from functools import partial

import numpy as np
from scipy.special import expit

from sidelong.cues.cue import ALPHA, METHOD_SHARE, Cue, Evidence, Name
from sidelong.cues.detectors import Searched
from sidelong.cues.direction import score_directions
from sidelong.cues.method import Analysis, Insides
from sidelong.cues.search.overall import BLOCK, FITTED, Tested, examine
from sidelong.cues.search.proposals import Passed, find_cues
from sidelong.cues.search.space import TileSpace
from sidelong.features.bags import Motifs, pool_all
from sidelong.hiding.background import Background
from sidelong.hiding.case import Case
from sidelong.progress import announce
from sidelong.stats import auc, ridge
from sidelong.stats.permutation import residuals
from sidelong.stats.ridge import Linear, Standardised
from sidelong.stats.study import Study

FOLDS = 10


class Fast:
    """Implements `Method`."""

    def analyse(self, case: Case, rng: np.random.Generator) -> Analysis:
        run = partial(analyse, case.background, case.study, rng, case.held_out, case.comparisons)
        return case.recalled(Analysis, ("fast", str(rng.bit_generator.state)), run)

    def score(self, fitted: dict[str, np.ndarray], background: Background) -> tuple[np.ndarray, None]:
        model, motifs = Linear.load(fitted, "score"), Motifs.load(fitted)
        blocks = np.array_split(np.arange(len(background)), len(background) // BLOCK + 1)
        return expit(
            [model(row) for rows in blocks if len(rows) for row in background.pooled(rows, motifs)]
        ), None


def analyse(
    background: Background,
    study: Study,
    rng: np.random.Generator,
    held_out: np.ndarray | None = None,
    comparisons: int = 1,
) -> Analysis:
    """`held_out` and `comparisons` are as in `Case`."""
    announce("Testing the background")
    tested = examine(background, study, rng, comparisons)
    p_value = min(1.0, tested.p_value * comparisons / METHOD_SHARE)

    taught = tested.taught
    rows = taught[study.take(taught).sample(FITTED, rng)]
    sample, folds = study.take(rows), study.folds(FOLDS, rng)
    pooled = Standardised.of(tested.pooled(rows), sample.covariates)
    models = [_model(pooled, sample, folds[rows] != fold) for fold in range(FOLDS)]
    scores = np.zeros(len(study))
    for model, held in zip(models, (np.flatnonzero(folds == fold) for fold in range(FOLDS)), strict=True):
        for block in np.array_split(held, -(-len(held) // BLOCK)) if len(held) else ():
            scores[block] = model(tested.pooled(block))

    passed: list[Passed] = []
    if p_value <= ALPHA:
        announce("Looking for cues")
        passed = _search(tested, background, study, rng, comparisons)
    motifs = tested.motifs
    fitted = _model(pooled, sample, np.ones(len(rows), bool)).arrays("score") | motifs.arrays()
    split_auc = None if held_out is None else _split_auc(tested, study, held_out, rng)
    estimate = auc.auc(residuals(scores, study.covariates), study, rng, cross_fitted=True)
    cues, insides = _cues(passed, background, study), Insides(motifs, tested.taught)
    return Analysis(p_value, estimate, expit(scores), folds, cues, fitted, split_auc, insides, tested.p_value)


def _search(
    tested: Tested, background: Background, study: Study, rng: np.random.Generator, comparisons: int
) -> list[Passed]:
    rows = study.sample(FITTED, rng)
    sample, values = study.take(rows), tested.pooled(rows)
    space = (
        tested.space if len(tested.space.tiles) == len(rows) == len(study) else TileSpace.of(background, rows)
    )
    pooled = Standardised.of(values[:, : -len(tested.motifs)], sample.covariates)
    leads = [(values[:, lead.column] > lead.cut, comparisons * lead.p_value) for lead in tested.leads]
    return find_cues(space, pooled, sample, rng, leads, comparisons)


def held_out_auc(
    background: Background, motifs: Motifs, study: Study, rng: np.random.Generator
) -> auc.Estimate:
    """The AUC alone, of images few enough to fit in memory."""
    values = Standardised.of(pool_all(background, np.arange(len(study)), motifs), study.covariates).values
    target = residuals(study.y.astype(float), study.covariates)
    return auc.auc(ridge.cross_fitted(values, target, study.folds(FOLDS, rng)), study, rng, cross_fitted=True)


def _model(pooled: Standardised, study: Study, training: np.ndarray) -> Linear:
    """About the log odds of the positive label, were the classes equally common."""
    target = residuals(study.y.astype(float), study.covariates)
    weights, offset = ridge.fit(pooled.values[training], target[training])
    return pooled.model(weights / study.y.var(), offset / study.y.var())


def _split_auc(
    tested: Tested, study: Study, held_out: np.ndarray, rng: np.random.Generator
) -> auc.Estimate | None:
    train, test = (np.flatnonzero(held_out == side) for side in (0, 1))
    train = np.intersect1d(train, tested.taught)
    if any(len(np.unique(study.y[rows])) < 2 for rows in (train, test)):
        return None
    train = train[study.take(train).sample(FITTED, rng)]
    fitting, testing = study.take(train), study.take(test)
    model = _model(
        Standardised.of(tested.pooled(train), fitting.covariates), fitting, np.ones(len(train), bool)
    )
    blocks = np.array_split(test, -(-len(test) // BLOCK))
    scores = np.concatenate([model(tested.pooled(block)) for block in blocks])
    return auc.auc(residuals(scores, testing.covariates), testing, rng)


def _cues(passed: list[Passed], background: Background, study: Study) -> list[Cue]:
    scores, boxes = score_directions([each.fitted for each in passed], background)
    return [
        Cue(
            "",
            Searched(each.fitted),
            Name(local=each.fitted.pooled is None),
            Evidence.of(own > each.threshold, study, each.side, each.p_value),
            each.threshold,
            own,
            where,
        )
        for each, own, where in zip(passed, scores.T, boxes.swapaxes(0, 1), strict=True)
    ]
