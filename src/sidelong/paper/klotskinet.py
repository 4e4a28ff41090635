"""The KlotskiNet method: a network for each fold, and tests on the patients that it has not seen.

The folds' networks are trained on each other's test patients, so their results are dependent and one pooled
test would raise too many false alarms. Each fold is tested alone, and the p-values are multiplied by the
number of folds.

The fast method's test is run too. A network cannot tell a cue from masks that differ in size between the
classes, so there that test must agree; and `not_found` rests on that test's known power.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, stats
from scipy.special import expit

from sidelong.cues.cue import ALPHA, METHOD_SHARE, Cue, Evidence, Name
from sidelong.cues.detectors import Embedded, Scores
from sidelong.cues.method import Analysis, Insides, Viewer
from sidelong.cues.search.overall import examine
from sidelong.hiding.background import Background
from sidelong.hiding.case import Case
from sidelong.paper.checkpoint import prefixed, under
from sidelong.paper.network import Keys, Rule, TileNet, find_keys, look_at
from sidelong.paper.schedule import DIRECTIONS, FOLDS, Plan, folds_of
from sidelong.paper.tiles import Cutter, Tiles, stored
from sidelong.paper.trainer import Trained, Trainer
from sidelong.progress import announce
from sidelong.stats import auc, bd2a
from sidelong.stats.cuts import best_cuts
from sidelong.stats.permutation import column_p, residuals
from sidelong.stats.study import FEWEST_PATIENTS, Study

_RULE = Rule.MOST_CONFIDENT
_TESTED = 4  # directions in each fold
_FITTED = 5000  # images that BD²A is fitted to
_CARRIERS = 12  # looked at to tell a mark from a spread cue
_MARK_SHARE = 0.25  # of a carrier's tiles; a cue that shows in more is spread


_IMAGES_PER_AXIS = 8
_ALIKE = 0.6  # the correlation above which two directions show the same cue


@dataclass(frozen=True)
class Directions:
    """Those that point to class 0 come first, then those that point to class 1, each by falling L."""

    weights: np.ndarray  # (directions, width)
    offsets: np.ndarray  # so that the reference class has its mean at 0
    sides: np.ndarray  # the class that carries the cue
    ratios: np.ndarray  # L

    @classmethod
    def fit(cls, embeddings: np.ndarray, y: np.ndarray, k: int, published: bool) -> "Directions":
        """As published, S_p is used as it is. Otherwise it is shrunk, among the leading principal axes."""
        centre = embeddings.mean(axis=0, dtype=float)
        x = embeddings - centre
        axes = np.eye(x.shape[1])
        if not published:
            axes = linalg.svd(x, full_matrices=False)[2][: max(2, len(x) // _IMAGES_PER_AXIS)]
            x = x @ axes.T
        scatters = [bd2a.Scatter.of(x[y == side]) for side in (0, 1)]
        parts = []
        for side, reference in enumerate(reversed(scatters)):
            rows, ratios = bd2a.directions(reference, scatters[side], k, shrink=not published)
            rows = bd2a.orient(rows, x[y == side], reference.mean)
            weights = rows @ axes
            parts.append(
                (weights, -weights @ centre - rows @ reference.mean, np.full(len(rows), side), ratios)
            )
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def __call__(self, embeddings: np.ndarray) -> np.ndarray:
        """(images, directions), higher where the cue is more present."""
        return embeddings @ self.weights.T + self.offsets

    def take(self, chosen: np.ndarray) -> "Directions":
        return Directions(*(values[chosen] for values in vars(self).values()))

    def towards_positive(self, embeddings: np.ndarray) -> np.ndarray:
        return self(embeddings) * (2 * self.sides - 1)

    def promising(self, embeddings: np.ndarray, study: Study, count: int) -> "Directions":
        """Up to `count` unlike directions, by how well they go with the label in these images, and by L.

        "Lacks the mark" goes with the label as well as "has the mark" does, but has the lower L.
        """
        ranks = residuals(stats.rankdata(self.towards_positive(embeddings), axis=0), study.covariates)
        ranks /= np.linalg.norm(ranks, axis=0) + 1e-12
        chosen: list[int] = []
        for at in np.argsort(-(study.y @ ranks) * np.log1p(self.ratios.clip(0)), kind="stable").tolist():
            if len(chosen) < count and (np.abs(ranks[:, at] @ ranks[:, chosen]) < _ALIKE).all():
                chosen.append(at)
        return self.take(np.array(chosen))


@dataclass(frozen=True)
class _Fold:
    number: int
    network: TileNet
    keys: Keys  # of every image
    directions: Directions
    tested: Directions
    p_values: np.ndarray  # of the network's score, then of each tested direction; corrected for all tests

    def merit(self) -> tuple[int, float]:
        return int((self.p_values[1:] <= ALPHA).sum()), -self.p_values.min()


@dataclass(frozen=True)
class KlotskiNet:
    """Implements `Method`."""

    plan: Plan

    def analyse(self, case: Case, rng: np.random.Generator) -> Analysis:
        return _analyse(case, self.plan, rng)

    def score(self, fitted: dict[str, np.ndarray], background: Background) -> tuple[np.ndarray, Scores]:
        announce("Scoring each image")
        network, cutter = TileNet(self.plan.design), Cutter(background.images, background.kept)
        network.restore(under("network", fitted))
        keys = find_keys(network, cutter, np.arange(len(background)), _RULE)
        return keys.scores, (keys.embeddings, keys.boxes(cutter))


def viewer(network: TileNet, cutter: Cutter) -> Viewer:
    return lambda image: (cutter.boxes(image), network.activation(cutter[image]))


def _analyse(case: Case, plan: Plan, rng: np.random.Generator) -> Analysis:
    """The cues, and the network that is kept to score new images, are those of the clearest fold."""
    study, cutter = case.study, Cutter(case.background.images, case.background.kept)
    folds, log_odds = folds_of(study, plan.seed), np.zeros(len(study))
    p_value, curves = 1.0, {}
    frozen = examine(case.background, study, rng, case.comparisons)
    clearest: list[_Fold] = []  # one at most, so that two networks are in memory at a time
    with stored(cutter) as tiles:
        trainer = plan.trainer(_RULE, tiles, study, case.images.extractor.cache)
        for number in range(FOLDS):
            held = folds == number
            trained = trainer.on(np.flatnonzero(~held), f"KlotskiNet {number + 1} of {FOLDS}")
            fold = _examine(number, trained, trainer, held, case.comparisons, rng)
            log_odds[held], curves[str(number)] = fold.keys.log_odds[held], np.array(trained.losses)
            p_value = min(p_value, float(fold.p_values.min()))
            clearest = [max([*clearest, fold], key=_Fold.merit)]
        [fold] = clearest
        if case.background.checks:
            p_value = min(1.0, max(p_value, frozen.p_value * case.comparisons / METHOD_SHARE))
        fold = replace(fold, p_values=np.maximum(fold.p_values, p_value))
        cues = _passed(fold, study, cutter, tiles)
        split_auc = None if case.held_out is None else _split_auc(trainer, case.held_out, rng)
    fitted = {
        "fold": np.array([fold.number]),
        **prefixed("network", fold.network.arrays()),
        **prefixed("directions", vars(fold.directions)),
        **prefixed("losses", curves),
    }
    estimate = auc.auc(residuals(log_odds, study.covariates), study, rng, cross_fitted=True)
    insides = Insides(
        motifs=frozen.motifs,
        taught=frozen.taught,
        embeddings=fold.keys.embeddings,
        projections={"all directions": fold.directions(fold.keys.embeddings)},
        ratios=[fold.directions.ratios[fold.directions.sides == side] for side in (0, 1)],
        losses=list(curves.values()),
        viewers={"KlotskiNet": viewer(fold.network, cutter)},
        unseen=fold.number,
    )
    return Analysis(
        p_value, estimate, expit(log_odds), folds, cues, fitted, split_auc, insides, frozen.p_value
    )


def held_out_p(values: np.ndarray, study: Study, tests: int, rng: np.random.Generator) -> np.ndarray:
    """For each column, the p-value of its being higher in positives, allowing for `tests` such tests."""
    return np.minimum(1.0, tests * column_p(values, study, rng, resamples=1000 * tests) / METHOD_SHARE)


def _examine(
    number: int,
    trained: Trained,
    trainer: Trainer,
    held: np.ndarray,
    comparisons: int,
    rng: np.random.Generator,
) -> _Fold:
    announce(f"Testing KlotskiNet {number + 1} of {FOLDS}")
    study, known = trainer.study, np.flatnonzero(~held)
    keys = find_keys(trained.network, trainer.tiles, np.arange(len(study)), _RULE)
    known = known[study.take(known).sample(_FITTED, rng)]
    directions = Directions.fit(
        keys.embeddings[known], study.y[known], DIRECTIONS, trainer.schedule.published
    )
    tested = directions.promising(keys.embeddings[known], study.take(known), _TESTED)
    values = np.column_stack([keys.log_odds[held], tested.towards_positive(keys.embeddings[held])])
    p_values = held_out_p(values, study.take(np.flatnonzero(held)), FOLDS * comparisons, rng)
    return _Fold(number, trained.network, keys, directions, tested, p_values)


def _passed(fold: _Fold, study: Study, cutter: Cutter, tiles: Tiles) -> list[Cue]:
    """The directions that passed, scaled to be about 0 without their cue and 1 with it."""
    p_values = fold.p_values[1:]
    passed = np.argsort(p_values, kind="stable")[: (p_values <= ALPHA).sum()]
    accepted, cues = fold.tested.take(passed), []
    for at, raw in enumerate(accepted(fold.keys.embeddings).T):
        side = int(accepted.sides[at])
        cut = _cut(raw, study.y == side)
        low, high = np.median(raw[raw <= cut]), np.median(raw[raw >= cut])
        span = max(high - low, 1e-12)
        accepted.weights[at] /= span
        accepted.offsets[at] = (accepted.offsets[at] - low) / span
        threshold = float((cut - low) / span)
        shares = [
            (accepted(embeddings)[:, at] > threshold).mean()
            for embeddings, _ in look_at(fold.network, tiles, np.argsort(-raw)[:_CARRIERS])
        ]
        local = bool(np.median(shares) <= _MARK_SHARE)
        detector, scores = Embedded(accepted.weights[at], float(accepted.offsets[at])), (raw - low) / span
        evidence = Evidence.of(scores > threshold, study, side, float(p_values[passed[at]]))
        cues.append(
            Cue("", detector, Name(local=local), evidence, threshold, scores, fold.keys.boxes(cutter))
        )
    return cues


def _cut(scores: np.ndarray, member: np.ndarray) -> float:
    """In a gap of the scores, unless that parts the classes much worse than another cut does."""
    (in_gap, z, _), (sharpest, most, _) = (
        best_cuts(scores[:, None], member.astype(float), gap) for gap in (0.3, 0.0)
    )
    return float(in_gap[0] if z[0] >= 0.85 * most[0] else sharpest[0])


def _split_auc(trainer: Trainer, held_out: np.ndarray, rng: np.random.Generator) -> auc.Estimate | None:
    train, test = (np.flatnonzero(held_out == side) for side in (0, 1))
    fitting, testing = trainer.study.take(train), trainer.study.take(test)
    if min(map(fitting.patients, (0, 1))) < FEWEST_PATIENTS or len(np.unique(testing.y)) < 2:
        return None
    network = trainer.on(train, "KlotskiNet on your split").network
    log_odds = find_keys(network, trainer.tiles, test, _RULE).log_odds
    return auc.auc(residuals(log_odds, testing.covariates), testing, rng)
