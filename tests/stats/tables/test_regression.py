"""The fits beside statsmodels', and beside figures from R's survival 3.8 and survey 4.5 on the same rows."""

import numpy as np
import pytest
import statsmodels.api as sm
from statsmodels.miscmodels.ordinal_model import OrderedModel

from sidelong.stats.tables import regression
from sidelong.stats.tables.likelihoods import Cox, Linear, Logistic, Ordinal
from sidelong.stats.tables.regression import Sampling, fit

ROW = np.arange(120)
DESIGN = np.column_stack([ROW * 7 % 3 == 0, (ROW * 11 % 13 - 6) / 4]).astype(np.float32)
GRADE = (ROW * 5 % 7 + 2 * DESIGN[:, 0] + DESIGN[:, 1]).clip(0, 7) // 2
EVENT, ONES = (GRADE >= 2) * 1.0, np.ones(120)
STOP = 1.0 + ROW * 17 % 9  # many ties
START = np.where(ROW % 4 == 0, STOP // 2, 0)
WEIGHT, UNIT, STRATUM = (1 + ROW % 5) / 3, ROW // 10, np.arange(12) // 4


def figures(likelihood, sampling=None, design=DESIGN):
    found = fit(design, likelihood, sampling or Sampling())
    return [*found.coefficients[:2], *np.sqrt(np.diag(found.covariance))[:2]]


def test_the_plain_models_equal_those_of_statsmodels():
    design = sm.add_constant(DESIGN.astype(float), prepend=False)
    for likelihood, theirs in (
        (Logistic(EVENT, ONES), sm.Logit(EVENT, design).fit(disp=False)),
        (Linear(GRADE, ONES), sm.OLS(GRADE, design).fit(cov_type="HC1")),
        (
            Ordinal(GRADE, ONES),
            OrderedModel(GRADE, design[:, :2], distr="logit").fit(method="newton", disp=False),
        ),
        (Cox(EVENT, ONES, STOP, None, 5), sm.PHReg(STOP, design[:, :2], status=EVENT, ties="efron").fit()),
    ):
        assert figures(likelihood) == pytest.approx([*theirs.params[:2], *theirs.bse[:2]], rel=1e-4)


def test_robust_errors_for_intervals_with_ties_equal_those_of_coxph():
    assert figures(Cox(EVENT, ONES, STOP, START, 5), Sampling(units=UNIT)) == pytest.approx(
        [1.279715, 0.2372538, 0.2733807, 0.1451215], rel=1e-5
    )


def test_a_surveys_errors_equal_those_of_svyglm_and_svycoxph():
    design = Sampling(WEIGHT, UNIT, STRATUM)
    assert design.freedom == 9
    assert figures(Logistic(EVENT, WEIGHT), design) == pytest.approx(
        [1.30131, 0.4642271, 0.7132199, 0.1702795], rel=1e-5
    )
    assert figures(Cox(EVENT, WEIGHT, STOP, None, 5), design) == pytest.approx(
        [1.441596, 0.3046247, 0.3585514, 0.1758935], rel=1e-5
    )


def test_a_cox_models_risk_and_its_error_equal_those_of_survfit():
    found = fit(DESIGN, Cox(EVENT, ONES, STOP, None, 5), Sampling())
    at = np.array([1, 0.5, 1])
    hazard = np.exp(at @ found.coefficients)
    assert [hazard, hazard * found.error(at)] == pytest.approx([0.8520853, 0.1968852], rel=1e-5)


def test_a_skewed_term_does_not_throw_the_fit():
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 1, (3_000, 1))
    times, design = rng.exponential(size=3_000) / x[:, 0], (x / x.std()).astype(np.float32)
    theirs = sm.PHReg(times, design.astype(float)).fit(method="bfgs").params[0]
    found = fit(design, Cox(np.ones(3_000), np.ones(3_000), times, None, 1), Sampling())
    assert found.coefficients[0] == pytest.approx(theirs, rel=1e-3) and not found.penalised.any()


def test_a_copy_is_not_estimable_and_a_level_with_no_events_alone_is_penalised():
    spared = (EVENT == 0) & (ROW < 20)
    design = np.column_stack([DESIGN, DESIGN[:, 1], spared]).astype(np.float32)
    found = fit(design, Cox(EVENT, ONES, STOP, None, 5), Sampling())
    assert found.estimable(np.eye(5)[:4]).tolist() == [True, False, False, True]
    assert found.penalised[:4].tolist() == [False, False, False, True] and -5 < found.coefficients[3] < -1


def test_a_large_table_that_starts_from_a_draft_gets_the_same_fit(monkeypatch):
    rng = np.random.default_rng(0)
    design = rng.normal(size=(4_000, 2)).astype(np.float32)
    events = (rng.logistic(size=4_000) < design[:, 0]) * 1.0
    exact = figures(Logistic(events, np.ones(4_000)), design=design)
    monkeypatch.setattr(regression, "_MANY_ROWS", 1_000)
    assert figures(Logistic(events, np.ones(4_000)), design=design) == pytest.approx(exact, rel=2e-3)
