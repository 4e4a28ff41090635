"""The weakest cue that an audit of this size could hardly miss."""

import math

import numpy as np

from sidelong.hiding.case import Case
from sidelong.stats.permutation import residuals
from sidelong.stats.study import Study

BASE_RATE = 0.1  # the share of the other class that has the cue
_NEEDED = 6.8  # standard errors, at which under 5% of the planted cues leave no doubt in the overall test
_STEP, _LEAST = 0.05, 0.2


def information(study: Study) -> float:
    """n₀n₁ / (n₀ + n₁) in patients, less what the covariates already say of the label."""
    _, unit, sizes = np.unique(study.units, return_inverse=True, return_counts=True)
    if not (len(study) and study.y.var()):
        return 0.0
    share = np.average(study.y, weights=1 / sizes[unit])
    left = residuals(study.y.astype(float), study.covariates).var() / study.y.var()
    return float(len(sizes) * share * (1 - share) * left)


def needed_information(share: float) -> float:
    """To show a cue in this share of one class. A share's arcsine has a known standard error."""
    return (_NEEDED / 2 / (math.asin(share**0.5) - math.asin(BASE_RATE**0.5))) ** 2


def weakest_share(study: Study) -> float | None:
    """The least share of one class in which a plain cue would show, were it in `BASE_RATE` of the other."""
    has, shares = information(study), np.arange(_LEAST, 1.001, _STEP).round(2).tolist()
    return next((share for share in shares if has >= needed_information(share)), None)


def cue_in_words(share: float) -> str:
    return (
        f"a plain cue, such as a mark or a blur, in {share:.0%} of one class and {BASE_RATE:.0%} of the other"
    )


def weakest_cue(case: Case) -> str:
    negatives, positives = (case.study.patients(side) for side in (0, 1))
    sizes = f"With {negatives:,} {case.names[0]} and {positives:,} {case.names[1]} patients"
    if (share := weakest_share(case.study)) is None:
        return f"{sizes}, even a cue in every image of one class could be missed."
    return f"{sizes}, the audit would hardly miss {cue_in_words(share)}. It often finds rarer ones too."
