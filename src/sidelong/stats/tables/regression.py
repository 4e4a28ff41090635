"""Odds ratios and hazard ratios by statsmodels, made safe against separation and terms that repeat others."""

import warnings
from dataclasses import dataclass

import numpy as np

from sidelong.stats.tables.quake import firth

_RUNAWAY = 25  # the standard error, over a term's spread, of a coefficient that is heading for infinity
_DRAFT_TIMES, _MANY_TIMES = 20, 100


@dataclass(frozen=True)
class Fit:
    """Logs of ratios. A term that repeats earlier ones has NaN, and one with no finite ratio has inf."""

    logs: np.ndarray
    errors: np.ndarray
    penalised: bool = False


def odds(terms: np.ndarray, events: np.ndarray, patients: np.ndarray | None) -> Fit:
    from statsmodels.discrete.discrete_model import Logit

    scaled, scales = _standardised(terms)
    design = np.column_stack([scaled, np.ones(len(scaled))])
    with warnings.catch_warnings(action="ignore"):  # of separation, which is dealt with here
        try:
            fitted = Logit(events, design, check_rank=False).fit(disp=False, maxiter=25)
            logs, covariance = fitted.params, fitted.cov_params()
            separated = not (fitted.mle_retvals["converged"] and np.all(fitted.bse < _RUNAWAY))
        except np.linalg.LinAlgError:
            separated = True
    if separated:
        logs, covariance = firth(design, events, np.ones(len(events)))
    variances = np.diag(covariance)
    if patients is not None:
        robust = _by_patient(Logit(events, design, check_rank=False).score_obs(logs) @ covariance, patients)
        variances = np.maximum(robust, variances) if separated else robust
    return _in_units(logs[:-1], variances[:-1], scales, separated)


def hazards(terms: np.ndarray, times: np.ndarray, events: np.ndarray, patients: np.ndarray | None) -> Fit:
    """Cox's model, with Efron's treatment of ties."""
    from statsmodels.duration.hazard_regression import PHReg

    scaled, scales = _standardised(terms)
    logs = np.zeros(scaled.shape[1])
    with warnings.catch_warnings(action="ignore"):
        # statsmodels loops over the event times, so most of the way is gone with few of them.
        drafts = [coarsened(times, events, _DRAFT_TIMES)] * (len(np.unique(times[events > 0])) > _MANY_TIMES)
        for ranks in (*drafts, times):
            model = PHReg(ranks + 1, scaled, status=events, ties="efron")
            for _ in range(30):
                covariance = np.linalg.inv(1e-9 * np.eye(len(logs)) - model.hessian(logs))
                step = covariance @ model.score(logs)
                logs = logs + step / max(1, np.abs(step).max())
                if not np.abs(step / np.sqrt(np.diag(covariance))).max() > 1e-2:
                    break
                if ranks is not times and np.abs(step).max() < 0.01:
                    break
    variances = np.diag(covariance)
    runaway = ~((np.abs(step) < 0.02) & (variances < _RUNAWAY**2))
    if patients is not None:
        variances = _by_patient(_score_residuals(scaled, times, events, logs) @ covariance, patients)
    return _in_units(np.where(runaway, np.inf, logs), variances, scales, False)


def coarsened(times: np.ndarray, events: np.ndarray, most: int) -> np.ndarray:
    """Times as the numbers of at most `most` periods, which hold equally many events."""
    edges = np.unique(np.quantile(times[events > 0], np.arange(1, most + 1) / most, method="inverted_cdf"))
    happened = np.sort(times[events > 0])
    middles = happened[np.searchsorted(happened, edges, "right") - 1 - _halves(happened, edges)]
    return np.where(events > 0, np.searchsorted(edges, times) + 1, np.searchsorted(middles, times, "right"))


def _halves(happened: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return np.diff(np.searchsorted(happened, edges, "right"), prepend=0) // 2


def _standardised(terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The terms that add something to those before them, and each term's scale, or NaN."""
    scales = np.where(np.ptp(terms, axis=0) > 0, terms.std(axis=0), np.inf)
    scaled = (terms - terms.mean(axis=0)) / scales
    left = scaled.T @ scaled / len(scaled)
    for at in range(len(scales)):
        if left[at, at] < 1e-9:
            scales[at] = np.nan
        else:
            left = left - np.outer(left[at], left[at]) / left[at, at]
    return scaled[:, ~np.isnan(scales)], scales


def _in_units(logs: np.ndarray, variances: np.ndarray, scales: np.ndarray, penalised: bool) -> Fit:
    both = np.full((2, len(scales)), np.nan)
    both[:, ~np.isnan(scales)] = logs, np.sqrt(np.abs(variances))
    return Fit(both[0] / scales, both[1] / scales, penalised)


def _by_patient(influences: np.ndarray, patients: np.ndarray) -> np.ndarray:
    """The diagonal of the sandwich variance."""
    return np.array([(np.bincount(patients, column) ** 2).sum() for column in influences.T])


def _score_residuals(
    terms: np.ndarray, times: np.ndarray, events: np.ndarray, logs: np.ndarray
) -> np.ndarray:
    """Lin and Wei's. Those of statsmodels take time that grows with the square of the rows."""
    at = np.unique(times, return_inverse=True)[1]
    linear = terms @ logs
    risk = np.exp(np.maximum(linear - linear.max(), -300))

    def among_at_risk(values: np.ndarray) -> np.ndarray:
        return np.cumsum(np.bincount(at, values)[::-1])[::-1]

    total = among_at_risk(risk)
    means = np.column_stack([among_at_risk(risk * term) for term in terms.T]) / total[:, None]
    hazard = (np.bincount(at, events) / total)[:, None]
    expected = terms * np.cumsum(hazard, axis=0)[at] - np.cumsum(hazard * means, axis=0)[at]
    return events[:, None] * (terms - means[at]) - risk[:, None] * expected
