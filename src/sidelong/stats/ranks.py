"""Ranks and plain AUCs. SciPy's and scikit-learn's take over a second to import, which a rerun would feel."""

import numpy as np


def ranks(values: np.ndarray, highest: bool = False) -> np.ndarray:
    """From 1, down each column. Equal values share the mean of their ranks, or else the `highest`."""
    rows = np.ascontiguousarray(values.T).reshape(-1, len(values))
    order = np.argsort(rows, axis=1)
    rising = np.take_along_axis(rows, order, axis=1)
    opens = np.ones(rows.shape, bool)
    opens[:, 1:] = rising[:, 1:] != rising[:, :-1]
    starts = np.flatnonzero(opens)
    sizes = np.diff(starts, append=opens.size)
    shared = starts % len(values) + (sizes if highest else (sizes + 1) / 2)
    found = np.empty(rows.shape)
    np.put_along_axis(found, order, np.repeat(shared, sizes).reshape(rows.shape), axis=1)
    return found.reshape(values.T.shape).T


def plain_auc(y: np.ndarray, scores: np.ndarray) -> float:
    positive = y > 0
    return float((ranks(scores)[positive].mean() - (positive.sum() + 1) / 2) / (~positive).sum())


def roc_points(y: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The shares of negatives and of positives that reach each score, falling: (2, scores + 1)."""
    level = np.unique(-scores, return_inverse=True)[1]
    return np.array(
        [np.append(0, np.bincount(level, y == side).cumsum() / np.sum(y == side)) for side in (0, 1)]
    )
