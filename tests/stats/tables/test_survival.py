import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.duration.survfunc import CumIncidenceRight, SurvfuncRight

from sidelong.stats.tables.survival import Life, on_steps

# Weeks of remission in Freireich's trial (1963): 21 on 6-MP, of whom the first 9 relapsed, and 21 on placebo.
WEEKS = np.array(
    [
        *(6, 6, 6, 7, 10, 13, 16, 22, 23, 6, 9, 10, 11, 17, 19, 20, 25, 32, 32, 34, 35),
        *(1, 1, 2, 2, 3, 4, 4, 5, 5, 8, 8, 8, 8, 11, 11, 12, 12, 15, 17, 22, 23),
    ],
    float,
)
RELAPSED = np.repeat([1, 0, 1], [9, 12, 21])


def life(times, ends, horizon, most=5_000):
    edges, places = on_steps(times, ends, horizon, most, np.random.default_rng(0))
    counts = np.bincount(places, minlength=3 * len(edges) + 3).reshape(-1, 3)
    return Life(counts.astype(float)).until(np.searchsorted(edges, horizon, "right"))


def test_the_textbook_trial_gives_the_textbook_figures():
    treated = life(WEEKS[:21], RELAPSED[:21], 23)
    low, high = treated.interval(treated)
    assert 1 - np.array([treated.risks[-1], high, low]) == pytest.approx([0.448, 0.188, 0.680], abs=5e-4)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(2, 3))
def test_risks_equal_those_of_statsmodels(seed, kinds):
    rng = np.random.default_rng(seed)
    times, ends = rng.integers(1, 30, 80).astype(float), rng.integers(0, kinds, 80)
    found = SurvfuncRight(times, ends) if kinds == 2 else CumIncidenceRight(times, ends)
    at, risks = (found.surv_times, 1 - found.surv_prob) if kinds == 2 else (found.times, found.cinc[0])
    own = life(times, ends, 15)
    assert own.risks[-1] == pytest.approx(risks[at <= 15][-1])


def test_without_censoring_a_group_is_worth_its_rows():
    own = life(WEEKS[21:], RELAPSED[21:], 10)
    assert own.as_uncensored(own) == pytest.approx([8, 13])


def test_few_steps_do_not_bias_a_risk_when_many_are_censored_at_once():
    rng = np.random.default_rng(0)
    event, ends = rng.exponential(size=400_000), rng.choice([0.11, 2], 400_000, p=[0.8, 0.2])
    times, seen = np.minimum(event, ends), (event <= ends).astype(int)
    assert life(times, seen, 1, most=24).risks[-1] == pytest.approx(life(times, seen, 1).risks[-1], abs=2e-3)
