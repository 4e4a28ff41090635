"""The plain model, and the AUC to expect of a model at another hospital.

The forecast takes two steps down from the internal AUC: for the causes that the audit found, and for the
drift that every model meets elsewhere.
"""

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
from sidelong.results.forecast import Forecast
from sidelong.stats import balance
from sidelong.stats.metrics import METRICS, Resampling
from sidelong.stats.study import FEWEST_PATIENTS, Study

COVERAGE = 0.8
_FOLDS, _FITTED = 5, 3000


@dataclass(frozen=True)
class Drift:
    """What a move to another hospital does to an AUC that owes nothing to the causes."""

    kept: float  # the share of its lead over chance that survives
    spread: float  # the standard deviation about that

    def __call__(self, auc: float, error: float) -> tuple[float, tuple[float, float]]:
        """The AUC elsewhere and its interval, from an AUC here and its standard error."""
        centre = 0.5 + self.kept * (auc - 0.5)
        reach = float(ndtri(0.5 + COVERAGE / 2) * np.hypot(self.spread, self.kept * error))
        return centre, (max(0.0, centre - reach), min(1.0, centre + reach))


DRIFT = Drift(kept=0.75, spread=0.09)  # from `python -m suite.forecasts judge`


def forecast(
    model: str,
    scores: np.ndarray,
    study: Study,
    causes: Sequence[tuple[str, np.ndarray]],
    rng: np.random.Generator,
) -> Forecast | None:
    """None if too few patients have a score.

    Args:
        model: The model's name.
        scores: Its held-out probability of the positive class for each image, or NaN.
        causes: Each one's kind, and each image's log-odds of the positive class from that cause alone.
    """
    rows = np.flatnonzero(~np.isnan(scores))
    scores, study = scores[rows], study.take(rows)
    if min(study.patients(0), study.patients(1)) < FEWEST_PATIENTS:
        return None
    causes = [(kind, odds[rows]) for kind, odds in causes if np.ptp(odds[rows])]
    internal = float(roc_auc_score(study.y, scores))
    fair, error = _balanced(scores, study, [odds for _, odds in causes], rng)

    # A mark is seen whole, so balancing removes it. Of a source only traces are seen, and images that match
    # in those still differ in the rest. At the worst, the model's lead over chance holds all of the cause's.
    if traces := [roc_auc_score(study.y, odds) for kind, odds in causes if kind != "mark"]:
        worst = max(0.5, internal - (max(traces) - 0.5))
        fair = (fair + min(fair, float(worst))) / 2
    return Forecast(model, internal, fair, error, *DRIFT(fair, error))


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


def plain_forecast(
    images: Described, study: Study, causes: Sequence[tuple[str, np.ndarray]], rng: np.random.Generator
) -> Forecast | None:
    """The forecast for the plain model. Of a large dataset, a sample is enough."""
    rows, scores = study.sample(_FITTED, rng), np.full(len(study), np.nan)
    scores[rows] = plain_scores(whole_images(images.take(rows)), study.take(rows), rng)
    return forecast("a plain model", scores, study, causes, rng)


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
