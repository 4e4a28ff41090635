"""Rules from regression models: adjusted, in a target's own units, in a survey and at each site."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier

import sidelong


@pytest.fixture(scope="module")
def confounded():
    rng, rows = np.random.default_rng(0), 8_000
    age = rng.random(rows)
    table = pd.DataFrame(
        {"age": age, "grey": age + rng.normal(0, 0.2, rows), "fit": rng.integers(2, size=rows)}
    )
    table["treated"] = (rng.random(rows) < age) * 1
    table["ward"] = np.array(list("cab"))[np.digitize(age + rng.normal(0, 0.2, rows), [0.3, 0.6])]
    table["y"] = rng.random(rows) < 0.22 + 0.75 * age - 0.1 * table.treated - 0.1 * table.fit
    return table


@pytest.fixture(scope="module")
def result(confounded):
    return sidelong.rules(confounded, "y", adjust=True, synergy=False)


def test_adjustment_tells_causes_from_their_companions(result):
    rules = {rule.variables[0]: rule for rule in result.ranked}
    directions = {name: (rule.direction, rule.crude_direction) for name, rule in rules.items()}
    assert directions == {"age": ("+", "+"), "fit": ("-", "-"), "treated": ("-", "+")}
    assert {each.variables for each in result.rejected if each.crude} == {("grey",), ("ward",)}
    low, high = rules["treated"].effect_interval
    assert low < -0.1 < high < 0 < rules["treated"].adjusted.unadjusted


def test_a_rule_and_its_ratio_tell_one_story(result):
    ratios = {term.column: term.adjusted for term in result.ratios.terms}
    for rule in (rule for rule in result.rules if len(rule.risks) == 2):
        own = ratios[rule.variables[0]]
        assert (own.p_value, own.ratio > 1) == (pytest.approx(rule.p_value), rule.direction == "+")


def test_only_the_named_columns_are_held_fixed(confounded):
    result = sidelong.rules(confounded, "y", adjust="fit", synergy=False)
    assert len(result.ranked) == 5 and all(
        rule.crude_direction == (rule.direction or "other") for rule in result.ranked
    )


def test_a_u_that_age_hides_is_found_and_drawn(rng):
    age, own = rng.normal(size=(2, 6_000))
    bmi = own + age
    y = rng.random(6_000) < expit(-1.5 + 2 * age + 0.12 * bmi**2)
    result = sidelong.rules({"age": age, "bmi": bmi, "y": y}, "y", adjust="age", synergy=False)
    (rule,) = result.undirected
    assert (rule.kind, rule.crude_direction) == ("non_monotonic", "+")
    assert abs(rule.profile.values[np.argmin(rule.profile.outcomes)]) < 1


def test_a_step_is_not_taken_for_a_turn(rng):
    x, other = rng.random((2, 30_000))
    table = {"x": x, "other": other, "y": rng.random(30_000) < 0.2 + 0.4 * (x > 0.5)}
    assert [rule.kind for rule in sidelong.rules(table, "y", adjust=True).ranked] == ["monotonic"]


def test_a_copy_of_a_column_is_not_held_fixed_and_gets_no_rule(confounded):
    result = sidelong.rules(confounded[["fit", "y"]].assign(copy=confounded.fit), "y", adjust=True)
    assert result.adjusted_for == ("fit",) and [rule.variables for rule in result.rules] == [("fit",)]


def test_a_synergy_is_found_beyond_its_own_columns(exact):
    table = exact({(0, 0): 0.1, (0, 1): 0.2, (1, 0): 0.2, (1, 1): 0.6}, "ab", 600)
    rule = sidelong.rules(table, "y", adjust=True).rules[-1]
    assert (rule.effect, rule.odds_ratio) == pytest.approx((0.3, 6 / 2.25), rel=1e-4)


def test_a_target_with_no_order_is_adjusted_value_by_value(confounded):
    result = sidelong.rules(confounded[["age", "grey", "ward"]], "ward", adjust="age")
    assert [(rule.kind, rule.variables) for rule in result.ranked] == [("association", ("age",))]


def test_a_numeric_target_gets_a_difference_in_its_own_units_and_the_test_of_that(rng):
    arm = rng.integers(2, size=500)
    days = rng.lognormal(1.5 + 0.3 * arm, 0.6)
    (rule,) = sidelong.rules({"arm": arm, "days": days}, "days").rules
    welch = stats.ttest_ind(days[arm == 1], days[arm == 0], equal_var=False)
    assert rule.mean_difference == pytest.approx(days[arm == 1].mean() - days[arm == 0].mean())
    assert rule.effect_interval == pytest.approx(tuple(welch.confidence_interval()), rel=0.01)
    assert np.log(rule.p_value) == pytest.approx(np.log(welch.pvalue), rel=0.1)


def test_a_surveys_weights_undo_its_oversampling(exact):
    table = pd.DataFrame(exact({0: 0.1, 1: 0.3}, rows=1_000))
    sample = pd.concat([table[table.y == 1].assign(w=1), table[table.y == 0][::5].assign(w=5)])
    sample = sample.assign(layer=sample.y, unit=np.arange(len(sample)) % 15)
    result = sidelong.rules(sample, "y", weights="w", strata="layer", group="unit")
    assert [cell.risk for cell in result.rules[0].risks] == pytest.approx([0.1, 0.3])
    assert result.survey.freedom == 28 and result.table_one.columns[0].shares["1"][0] == pytest.approx(0.5)


@pytest.mark.parametrize(("odd", "replicates"), [(0.5, True), (0.2, False), (0.05, False)])
@pytest.mark.parametrize(
    "sites", [("north", "south", "west"), (2019, 2020, 2021), ("2019-12-31", "2020-01-01", "2021-06-01")]
)
def test_the_site_that_contradicts_a_rule_is_named(exact, odd, replicates, sites):
    risks = {(x, site): [0.2, odd if site == 1 else 0.5][x] for x in (0, 1) for site in range(3)}
    table = exact(risks, ("x", "where"))
    result = sidelong.rules(table | {"where": np.array(sites)[table["where"]]}, "y", by="where")
    (rule,) = result.rules
    assert rule.replicates is replicates and (rule.sites.heterogeneity > 0.05) == replicates
    assert rule.sites.contradicted_by == (() if replicates else (str(sites[1]).split("-")[0],))
    assert [each.effect for each in rule.sites.effects] == pytest.approx(
        [4, 4 * odd / (1 - odd), 4], rel=1e-4
    )


def test_a_site_that_gives_the_outcome_away_is_a_leak_and_its_companion_does_not_replicate(rng):
    site = rng.integers(2, size=1_500)
    table = {
        "site": site,
        "scanner_age": site + rng.normal(size=1_500),
        "y": rng.random(1_500) < 0.15 + 0.6 * site,
    }
    result = sidelong.rules(table, "y", by="site")
    assert [leak.kind for leak in result.leaks] == ["site"] and not result.rules[0].replicates


def test_scikit_learn_obeys_the_constraints(confounded, result):
    features = confounded[["treated", "fit", "grey", "age"]]
    constraints = result.constraints(features)
    assert list(constraints.items()) == [("treated", -1), ("fit", -1), ("grey", 0), ("age", 1)]
    model = HistGradientBoostingClassifier(max_iter=5, monotonic_cst=constraints).fit(features, confounded.y)
    risks = model.predict_proba(features.iloc[[0] * 50].assign(age=np.linspace(0, 1, 50)))[:, 1]
    assert (np.diff(risks) >= 0).all()


def test_constraints_need_adjustment(exact):
    with pytest.raises(sidelong.InputError, match="adjust=True"):
        sidelong.rules(exact({0: 0.1, 1: 0.5}), "y").constraints()


def test_height_weight_and_body_mass_are_not_all_held_fixed(rng):
    height, bmi = rng.normal(1.7, 0.09, 4_000), rng.normal(27, 4, 4_000)
    table = {
        "weight": bmi * height**2,
        "height": height,
        "bmi": bmi,
        "y": rng.random(4_000) < expit((bmi - 30) / 5),
    }
    result = sidelong.rules(table, "y", adjust=True, synergy=False)
    assert result.adjusted_for == ("weight", "bmi")
    assert [(rule.variables, rule.direction) for rule in result.ranked] == [(("bmi",), "+")]
