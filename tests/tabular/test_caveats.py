import numpy as np
import pytest

import sidelong
from sidelong.stats.tables.contingency import shown_span


def along(risk, rows=1_200):
    """A table in which y follows the risk along x as closely as whole rows can."""
    x = np.arange(rows) / rows
    return {"x": 100 * x + 0.01, "y": np.diff(np.floor(np.cumsum(risk(x))), prepend=0)}


def test_many_levels_do_not_outrank_a_stronger_column(exact):
    risks = dict.fromkeys(range(10), 0.3) | {0: 0.1, 9: 0.5}
    rule = sidelong.rules(exact(risks), "y", bins=10).rules[0]
    assert (rule.effect, rule.comparable_effect) == pytest.approx((0.4, 0.16))


@pytest.mark.parametrize("turned", [False, True])
def test_a_lopsided_u_gets_a_range_or_a_turn_and_no_constraint(turned):
    def risk(x):
        return np.interp(1 - x if turned else x, [0, 0.2, 1], [0.3, 0.2, 0.7])

    (rule,) = sidelong.rules(along(risk), "y").rules
    assert rule.throughout is False and sidelong.rules(along(risk), "y", adjust=True).constraints() == {
        "x": 0
    }
    assert list(map(float, rule.holds_over)) == pytest.approx([0, 80] if turned else [20, 100], abs=6)


def test_a_clear_trend_keeps_its_constraint_and_a_small_table_does_not():
    large, small = (
        sidelong.rules(along(lambda x: 0.3 + 0.35 * x, n), "y", adjust=True) for n in (1_200, 170)
    )
    assert large.rules[0].throughout and not large.rules[0].caveat and large.constraints() == {"x": 1}
    assert small.rules[0].throughout is False and small.constraints() == {"x": 0}


def test_a_rare_outcome_is_held_to_a_smaller_fall():
    rows = np.full(12, 300)
    assert (
        shown_span(np.column_stack([[12, 6, 2, 2, 4, 6, 8, 10, 12, 14, 16, 18], rows]), 1, (True, True))[0]
        > 0
    )


def test_a_turn_that_comes_of_zeros_says_so():
    table = along(lambda x: np.where(x < 0.25, 0.45, x - 0.2))
    real = sidelong.rules(table, "y").undirected[0]
    table["x"] = np.where(table["x"] < 25, 0, table["x"])
    result = sidelong.rules(table, "y")
    assert (
        not real.caveat
        and '--missing "x=0"' in result.undirected[0].caveat
        and "only because" in repr(result)
    )


def test_a_rule_that_is_seldom_found_again_is_not_firm(exact):
    weak, strong = (sidelong.rules(exact({0: 0.4, 1: risk}), "y") for risk in (0.505, 0.8))
    assert (weak.rules[0].firm, strong.rules[0].firm) == (False, True)


def test_a_steep_trend_that_levels_off_at_both_ends_holds_throughout():
    assert sidelong.rules(along(lambda x: 1 / (1 + np.exp(10 - 20 * x))), "y").rules[0].throughout
