"""The plain model, and the AUC to expect of a model at another hospital."""

from typing import TYPE_CHECKING

import numpy as np

from sidelong.features import texture
from sidelong.features.described import Described
from sidelong.stats.study import Study

if TYPE_CHECKING:
    from sklearn.pipeline import Pipeline

_FOLDS = 5


def whole_images(images: Described) -> np.ndarray:
    """(images, width): the mean of the backbone's features over all tiles, with nothing hidden."""
    width = images.extractor.describer.width - len(texture.NAMES)
    return np.stack([images.features(image)[:, :width].mean(axis=0) for image in range(len(images))])


def plain_model(x: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None) -> "Pipeline":
    """A logistic regression on `whole_images`, which stands for the model that a researcher would train."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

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
