"""The plain model, and the AUC to expect of a model at another hospital.

The forecast takes two steps down from the internal AUC: for the causes that the audit found, and for the
drift that every model meets elsewhere.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from sidelong.features import texture
from sidelong.features.described import Described
from sidelong.results.cost import Model
from sidelong.results.forecast import Forecast
from sidelong.stats import balance
from sidelong.stats.metrics import METRICS, Resampling
from sidelong.stats.study import FEWEST_PATIENTS, Study, members

# Each one's kind, and each image's log-odds of the positive class from that cause alone.
Causes = Sequence[tuple[str, np.ndarray]]

COVERAGE = 0.8
_FOLDS, _FITTED = 5, 3000
_MOST_KEPT = 0.95  # of a model's lead over chance, after the drift between hospitals
_USUAL_VARIETY = 0.13


@dataclass(frozen=True)
class Measured:
    """What one dataset shows of a model."""

    internal: float  # its AUC
    balanced: float  # its AUC with every cause equally common in the two classes
    error: float  # the standard error of that
    trace: float  # the AUC of the strongest cause that is no mark, and at least 0.5
    variety: float  # of its images


@dataclass(frozen=True)
class Drift:
    """What a move to another hospital does to a model's lead over chance."""

    unseen: float  # the rate at which the lead decays with that of `Measured.trace`
    least: float  # the share of the lead that outlasts that decay
    varied: float  # the variety below which a narrow dataset loses more to drift
    spread: float  # the standard deviation about the forecast, apart from sampling

    def __call__(self, model: str, measured: Measured) -> Forecast:
        # A mark is seen whole, so balancing removes it. Of a source only traces are seen, and images that
        # match in those still differ in the rest.
        share = self.least + (1 - self.least) * math.exp(-self.unseen * (measured.trace - 0.5))
        kept = _MOST_KEPT * min(1.0, measured.variety / self.varied)
        lead, error = share * (measured.balanced - 0.5), share * measured.error
        centre = 0.5 + kept * lead
        reach = float(ndtri(0.5 + COVERAGE / 2)) * math.hypot(self.spread, kept * error)
        interval = max(0.0, centre - reach), min(1.0, centre + reach)
        return Forecast(model, measured.internal, 0.5 + lead, error, centre, interval)


DRIFT = Drift(unseen=10.0, least=0.3, varied=0.17, spread=0.125)  # from `python -m suite.forecasts judge`


def forecast(
    model: str, scores: np.ndarray, study: Study, causes: Causes, variety: float, rng: np.random.Generator
) -> Forecast | None:
    """The forecast for the model of this name. The other arguments are those of `measure`."""
    measured = measure(scores, study, causes, variety, rng)
    return None if measured is None else DRIFT(model, measured)


def measure(
    scores: np.ndarray, study: Study, causes: Causes, variety: float, rng: np.random.Generator
) -> Measured | None:
    """`scores` are held-out probabilities of the positive class, or NaN. None with too few patients."""
    rows = np.flatnonzero(~np.isnan(scores))
    scores, study = scores[rows], study.take(rows)
    if min(study.patients(0), study.patients(1)) < FEWEST_PATIENTS:
        return None
    causes = [(kind, odds[rows]) for kind, odds in causes if np.ptp(odds[rows])]
    internal = float(roc_auc_score(study.y, scores))
    balanced, error = _balanced(scores, study, [odds for _, odds in causes], rng)
    traces = [float(roc_auc_score(study.y, odds)) for kind, odds in causes if kind != "mark"]
    # A cause can take away the whole lead over chance, but no more.
    return Measured(internal, max(balanced, min(internal, 0.5)), error, max([0.5, *traces]), variety)


def _balanced(
    scores: np.ndarray, study: Study, causes: list[np.ndarray], rng: np.random.Generator
) -> tuple[float, float]:
    """The AUC with every cause equally common in the two classes, and its standard error.

    Where the classes do not overlap, nothing shows that the model has learned the disease.
    """
    weights: np.ndarray | None = np.ones(len(study))
    if causes:
        odds = np.column_stack(causes)
        weights = balance.weights(balance.Cues(odds, odds > 0), study.y)
    if weights is None:
        return 0.5, 0.0
    draws = Resampling(study.y, study.units, rng).judge(scores)(weights)[:, METRICS.index("roc_auc")]
    return float(roc_auc_score(study.y, scores, sample_weight=weights)), float(draws.std())


def of_images(
    images: Described, study: Study, causes: Causes, rng: np.random.Generator, own: Model | None = None
) -> Forecast | None:
    """The forecast for the user's `own` model, or else the plain one. Of a large dataset, a sample serves."""
    rows, scores = study.sample(_FITTED, rng), np.full(len(study), np.nan)
    x = whole_images(images.take(rows))
    if own is None:
        scores[rows] = plain_scores(x, study.take(rows), rng)
    model = own or Model("a plain model", scores)
    return forecast(model.name, model.scores, study, causes, variety_of(x, study.y[rows]), rng)


def variety_of(x: np.ndarray, y: np.ndarray) -> float:
    """How much the images of one class differ: a typical feature's standard deviation over its mean.

    A model of images that are all alike learns differences so fine that another machine drowns them.
    Where features can be negative the ratio means nothing, so the usual variety stands in.
    """
    if x.min() < 0:
        return _USUAL_VARIETY
    within = np.vstack([x[rows] - x[rows].mean(axis=0) for rows in members(y)])
    return float(np.median(within.std(axis=0) / (x.mean(axis=0) + 1e-3)))


def whole_images(images: Described) -> np.ndarray:
    """(images, width): the mean of the backbone's features over all tiles, with nothing hidden."""
    width = images.extractor.describer.width - len(texture.NAMES)
    return np.stack([images.features(image)[:, :width].mean(axis=0) for image in range(len(images))])


def plain_model(x: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None) -> Pipeline:
    """A logistic regression on `whole_images`, which stands for the model that a researcher would train."""
    model = make_pipeline(
        StandardScaler(), LogisticRegression(C=0.01, class_weight="balanced", max_iter=1000)
    )
    return model.fit(x, y, logisticregression__sample_weight=weights)


def plain_scores(x: np.ndarray, study: Study, rng: np.random.Generator) -> np.ndarray:
    """Each image's probability of the positive class, from a plain model that has not seen its patient."""
    folds, scores = study.folds(_FOLDS, rng), np.full(len(study), 0.5)
    for fold in np.unique(folds):
        held = folds == fold
        if len(np.unique(study.y[~held])) == 2:
            scores[held] = plain_model(x[~held], study.y[~held]).predict_proba(x[held])[:, 1]
    return scores
