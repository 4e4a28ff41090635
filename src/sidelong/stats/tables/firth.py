"""Logistic regression with Firth's penalty, which stays finite where a cell has no events.

Neither SciPy nor statsmodels has that penalty.
"""

import numpy as np
from scipy import special


def firth(design: np.ndarray, events: np.ndarray, n: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients and their covariance."""
    coefficients = np.zeros(design.shape[1])
    for _ in range(100):
        risk = special.expit(design @ coefficients)
        weight = n * risk * (1 - risk)
        covariance = np.linalg.inv(design.T * weight @ design + 1e-8 * np.eye(design.shape[1]))
        leverage = weight * (design @ covariance * design).sum(axis=1)
        step = covariance @ (design.T @ (events - n * risk + leverage * (0.5 - risk)))
        coefficients += step / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-6:
            break
    return coefficients, covariance
