"""What the cues cost a model. Arrays in, figures out; every image here has a prediction."""

from dataclasses import dataclass

import numpy as np

from sidelong.paper.baselines import THETA, THETAS, Rivals, contradicting, label_blind
from sidelong.results.cost import AtTheta, Drop, Figure, Group, Metrics, Model, Price
from sidelong.stats import balance
from sidelong.stats.balance import Cues
from sidelong.stats.metrics import CUT, Judge, Resampling, estimates
from sidelong.stats.study import Study

_CURVE = (*THETAS, 0.2, 0.3, 0.4)
_SMALLEST_GROUP = 3


@dataclass(frozen=True)
class Selectors:
    """All that can choose a biased set."""

    names: list[str]
    cues: Cues
    projections: dict[str, np.ndarray]  # for the label-blind rule, about their reference class's mean
    colours: np.ndarray
    rivals: Rivals


def price(
    model: Model, study: Study, selectors: Selectors, classes: tuple[str, str], rng: np.random.Generator
) -> Price:
    y, cues, rivals = study.y, selectors.cues, selectors.rivals
    resampling = Resampling(y, study.units, rng)
    judge, everything = resampling.judge(model.scores), np.ones(len(y))
    whole = judge(everything)

    def drop(biased: np.ndarray) -> Drop:
        return _drop(int(biased.sum()), judge.drop(biased))

    biased = contradicting(cues.scores, y)
    ours, size = judge.drop(biased), int(biased.sum())
    random = _mean([judge.drop(contradicting(values, y)) for values in rivals.random])
    corrupted = {
        name: _drop(len(y), whole - resampling.judge(scores)(everything))
        for name, scores in model.corrupted.items()
    }
    weights = balance.weights(cues, y)
    balanced = None if weights is None else judge(weights)
    overall = _drop(size, ours)
    return Price(
        model=model.name,
        images=len(y),
        metrics=_metrics(whole),
        balanced_auc=None if balanced is None else _metrics(balanced).roc_auc,
        auc_owed_to_cues=None if balanced is None else _metrics(whole - balanced).roc_auc,
        worst_group=_worst_group(judge, y, selectors, classes),
        theta=THETA,
        overall=overall,
        by_attribute={
            name: drop(contradicting(cues.scores[:, [at]], y)) if len(selectors.names) > 1 else overall
            for at, name in enumerate(selectors.names)
        },
        random_directions=_drop(size, random),
        excess_over_random=_metrics(ours - random),
        label_blind={name: drop(label_blind(values)) for name, values in selectors.projections.items()},
        baselines={
            "Color": drop(contradicting(selectors.colours, y)),
            **corrupted,
            "K": drop(contradicting(rivals.components, y)),
            "K+P": drop(contradicting(rivals.principal, y)),
        },
        by_theta=[_at_theta(theta, judge, model, y, selectors, overall) for theta in _CURVE],
        notes=model.notes,
    )


def _metrics(draws: np.ndarray) -> Metrics:
    return Metrics(**{name: Figure.of(each) for name, each in estimates(draws).items()})


def _drop(images: int, draws: np.ndarray) -> Drop:
    return Drop(**vars(_metrics(draws)), images=images)


def _mean(draws: list[np.ndarray]) -> np.ndarray:
    """Over the sets in which a metric is defined."""
    defined = ~np.isnan(draws)
    with np.errstate(invalid="ignore"):
        return np.nansum(draws, axis=0) / defined.sum(axis=0)


def _at_theta(
    theta: float, judge: Judge, model: Model, y: np.ndarray, selectors: Selectors, overall: Drop
) -> AtTheta:
    biased, right = contradicting(selectors.cues.scores, y, theta), (model.scores >= CUT) == y
    others = (contradicting(values, y, theta) for values in selectors.rivals.random)
    random = np.mean([right[~chosen].mean() - right[chosen].mean() for chosen in others])
    figures = overall if theta == THETA else _metrics(judge.drop(biased))
    return AtTheta(theta, figures.accuracy, float(random), _metrics(judge(~biased)).roc_auc.value)


def _worst_group(judge: Judge, y: np.ndarray, selectors: Selectors, classes: tuple[str, str]) -> Group | None:
    groups = [
        Group(classes[side], name, present, int(rows.sum()), _metrics(judge(rows)).accuracy)
        for name, flags in zip(selectors.names, selectors.cues.flags.T, strict=True)
        for side in (0, 1)
        for present in (True, False)
        if (rows := (y == side) & (flags == present)).sum() >= _SMALLEST_GROUP
    ]
    return min(groups, key=lambda group: group.accuracy.value or 0, default=None)
