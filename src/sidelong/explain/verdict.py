"""The verdict: can the label be told by something that cannot be the disease?"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sidelong.cues.checklist import Checklist
from sidelong.cues.cue import ALPHA, METHOD_SHARE, Cue
from sidelong.cues.method import Analysis
from sidelong.hiding.case import Case
from sidelong.results.findings import Kind
from sidelong.stats.permutation import residuals
from sidelong.stats.study import FEWEST_PATIENTS, Study

BASE_RATE = 0.1  # the share of the other class that has the weakest cue
DOUBT = 0.05  # an overall p-value this low is too weak for `found`, and too strong for `not_found`
_NEEDED = 6.8  # standard errors, at which under 5% of the planted cues leave no doubt in the overall test
_BEYOND = 0.1  # by which the AUC of the cue that is ruled out may pass `most_auc`
_HEAVY_LOSS, _ONE_SIDED_LOSS = 0.3, 0.15  # of either class; between the classes
_LEAST_OVERLAP = 2.0  # squared label residuals; what four images of each class in one stratum give
_PLAINLY = 0.55  # an AUC whose whole interval lies over this needs explaining if no test passed

# No test could be made; images were lost; or none passed, and the rest says why that is no comfort.
Doubt = Literal["patients", "adjusted", "lost", "tissue", "masks", "method", "signs", "power", "interval"]


@dataclass(frozen=True)
class Verdict:
    kind: Kind
    p_value: float
    doubt: Doubt | None = None  # why it is inconclusive
    claim: float = 0.6  # the share of one class in which a cue must have been ruled out
    is_powered: bool = False  # it could have been
    wanted: float = 1.0  # how many times as many patients would settle it


def obstacle(case: Case) -> Doubt | None:
    """Why no test could answer the question, if that is so."""
    if min(map(case.study.patients, (0, 1))) < FEWEST_PATIENTS:
        return "lost" if _is_lost(case) else "patients"
    left = residuals(case.study.y.astype(float), case.study.covariates)
    return "adjusted" if left @ left < _LEAST_OVERLAP else None


def p_value(analysis: Analysis, checklist: Checklist, cues: list[Cue], masked: bool) -> float:
    """Without masks the search may have seen the disease, so it counts only where it found an artefact."""
    known = [cue.evidence.p_value for cue in checklist.propose() if masked or cue.is_artefact]
    searched = masked or any(cue.is_artefact for cue in cues)
    return min([*known, analysis.p_value if searched else 1.0])


def kind_of(p_value: float, analysis: Analysis, study: Study, most_auc: float) -> Kind:
    if p_value <= ALPHA:
        return "found"
    is_clear = analysis.doubt > DOUBT and analysis.auc.high < most_auc
    return "not_found" if is_clear and _shortfall(study, _claim(most_auc)) <= 1 else "inconclusive"


def decide(case: Case, analysis: Analysis, p_value: float, most_auc: float) -> Verdict:
    if doubt := obstacle(case) or ("lost" if _is_lost(case) else None):
        return Verdict("inconclusive", p_value, doubt)
    auc, claim = analysis.auc, _claim(most_auc)
    short = _shortfall(case.study, claim)
    if (kind := kind_of(p_value, analysis, case.study, most_auc)) != "inconclusive":
        return Verdict(kind, p_value, None, claim, short <= 1)
    if not case.masked and (analysis.doubt <= DOUBT or auc.low > _PLAINLY):
        return Verdict(kind, p_value, "tissue", claim, short <= 1, short)
    if case.background.checks and auc.low > _PLAINLY and analysis.doubt > DOUBT:
        doubt = "masks"
    elif analysis.doubt * case.comparisons <= ALPHA * METHOD_SHARE:
        doubt = "method"
    else:
        doubt = "signs" if analysis.doubt <= DOUBT else "power" if short > 1 else "interval"
    # An interval narrows with the root of the sample size, until it clears either chance or `most_auc`.
    room = max(most_auc - max(auc.value, 0.5), auc.value - 0.5)
    wanted = max(1.5, short, (1.3 * (auc.high - auc.low) / 2 / room) ** 2)
    return Verdict(kind, p_value, doubt, claim, short <= 1, wanted)


def weakest_share(study: Study) -> float | None:
    """The least share of one class in which a plain cue would show, were it in `BASE_RATE` of the other."""
    shares = np.arange(0.2, 1.001, 0.05).round(2).tolist()
    return next((share for share in shares if _shortfall(study, share) <= 1), None)


def _shortfall(study: Study, share: float) -> float:
    """How many times as many patients a cue in this share needs. A share's arcsine has a known error."""
    if not (len(study) and study.y.var()):
        return math.inf
    _, unit, sizes = np.unique(study.units, return_inverse=True, return_counts=True)
    positives = np.average(study.y, weights=1 / sizes[unit])
    left = residuals(study.y.astype(float), study.covariates).var() / study.y.var()
    needed = (_NEEDED / 2 / (math.asin(share**0.5) - math.asin(BASE_RATE**0.5))) ** 2
    return float(needed / max(len(sizes) * positives * (1 - positives) * left, 1e-9))


def _claim(most_auc: float) -> float:
    """Ruling out only cues in more of a class than this is no comfort. It is 60% at the default."""
    return min(1.0, round(BASE_RATE + 2 * (most_auc + _BEYOND - 0.5), 2))


def _is_lost(case: Case) -> bool:
    return max(case.lost) > _HEAVY_LOSS or abs(case.lost[0] - case.lost[1]) > _ONE_SIDED_LOSS
