"""The default model, through `sidelong.rules`."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import sidelong
from sidelong.synthetic import tables
from sidelong.tabular.candidates import MULTIPLIED


def found(result, kind="monotonic"):
    return {rule.variables: rule.direction for rule in result.rules + result.undirected if rule.kind == kind}


def test_a_rule_states_its_risks_and_evidence(exact):
    (rule,) = sidelong.rules(exact({1.5: 0.1, 2.5: 0.3, 3.5: 0.6}), "y").rules
    assert (
        (rule.kind, rule.direction) == ("monotonic", "+")
        and "10%" in rule.sentence
        and "60%" in rule.sentence
    )
    assert (rule.degree, rule.effect) == pytest.approx((1 / 3, 0.5))
    assert [cell.risk for cell in rule.risks] == pytest.approx([0.1, 0.3, 0.6])
    assert rule.effect_interval[0] < 0.5 < rule.effect_interval[1]
    assert (rule.rows, rule.missing, rule.stability) == (600, 0, 1)
    assert rule.p_value <= rule.q_value < 1e-10


@pytest.mark.parametrize(("both", "direction"), [(0.9, "+"), (0.3, "-")])
def test_synergy_in_both_directions(exact, both, direction):
    result = sidelong.rules(exact({(0, 0): 0.2, (0, 1): 0.4, (1, 0): 0.4, (1, 1): both}, "ab"), "y")
    rule = result.rules[-1]
    assert (rule.kind, rule.variables, rule.direction) == ("synergy", ("a", "b"), direction)
    assert (rule.degree, rule.effect) == pytest.approx((0.3 / 4, both - 0.6))
    assert rule.on_both_scales


def test_two_logistic_effects_are_no_synergy(exact):
    risks = {(a, b): expit(-3 + 1.5 * (a + b)) for a in (0, 1) for b in (0, 1)}
    result = sidelong.rules(exact(risks, "ab", 2_000), "y")
    assert not found(result, "synergy") and result.rejected[0].reason == MULTIPLIED


def test_a_synergy_that_changes_direction_is_rejected(exact):
    risks = {(0, b): 0.3 for b in range(3)} | {(1, 0): 0.4, (1, 1): 0.1, (1, 2): 0.9}
    result = sidelong.rules(exact(risks, "ab", 500), "y")
    assert "direction differs" in result.rejected[-1].reason


def test_planted_rules_are_found():
    table = tables.monotonic(20_000, seed=1)
    assert found(sidelong.rules(table.data, "y", synergy=False, q=0.001)) == table.truth
    table = tables.synergies(100_000, seed=1, columns=8)
    assert found(sidelong.rules(table.data, "y", q=0.001), "synergy") == table.truth


def test_noise_seldom_gives_a_rule():
    results = [sidelong.rules(tables.noise(150, seed, columns=8).data, "y") for seed in range(30)]
    assert sum(bool(result.rules or result.undirected) for result in results) <= 3


@pytest.mark.parametrize(("lowest", "rows"), [(0.5, 1_000), (0.35, 6_000), (0.7, 20_000)])
def test_a_u_shape_is_reported_as_such(lowest, rows):
    for seed in range(2):
        result = sidelong.rules(tables.u_shaped(rows, seed, lowest).data.select(["x0", "y"]), "y")
        assert result.rules == ()
        assert result.undirected[0].kind == "non_monotonic"


def test_a_dip_within_chance_keeps_the_rule_and_is_mentioned(exact):
    (rule,) = sidelong.rules(exact({0.5: 0.1, 1.5: 0.36, 2.5: 0.28, 3.5: 0.7}), "y").rules
    assert "other way as x reaches 2.5" in rule.warnings[0]


def test_slack_and_threshold_are_options(exact):
    table = exact({0.5: 0.1, 1.5: 0.4, 2.5: 0.36, 3.5: 0.7}, rows=5_000)
    assert found(sidelong.rules(table, "y"), "non_monotonic")
    assert found(sidelong.rules(table, "y", monotonic_slack=0.05))
    (rejected,) = sidelong.rules(table, "y", monotonic_slack=0.05, monotonic_threshold=0.9).rejected
    assert "threshold" in rejected.reason


def test_an_ordinal_target_in_words(rng):
    x = rng.normal(size=600)
    grade = np.array(["severe", "moderate", "mild", "none"])[
        np.digitize(x + rng.normal(size=600), [-1, 0, 1])
    ]
    assert found(sidelong.rules({"x": x, "grade": grade}, "grade")) == {("x",): "-"}


def test_nominal_columns_and_targets_get_associations_with_no_direction(exact):
    table = exact({"ward": 0.1, "clinic": 0.3, "home": 0.6})
    for target, column in ("yx", "xy"):
        result = sidelong.rules(table, target)
        assert (result.rules, found(result, "association")) == ((), {(column,): None})
    assert found(sidelong.rules(table, "y", order={"x": ["home", "clinic", "ward"]})) == {("x",): "-"}
    assert found(sidelong.rules(table, "x", positive="home")) == {("y",): "+"}


def test_missing_values_are_counted_for_each_rule(rng):
    a, b = rng.normal(size=(2, 800))
    y = a + b + rng.normal(size=800) > 0
    a[:100] = b[:30] = np.nan
    outcome = pd.Series(y, dtype="boolean").mask(np.arange(800) >= 790)
    result = sidelong.rules(pd.DataFrame({"a": a, "b": b, "y": outcome}), "y", synergy=False)
    assert {r.variables[0]: (r.rows, r.missing) for r in result.rules} == {"a": (690, 100), "b": (760, 30)}
    assert "left out: 10" in result.notes[0]


def test_copies_of_a_patients_row_add_no_evidence(exact):
    once = pd.DataFrame(exact({0: 0.3, 1: 0.5})).assign(patient=lambda t: "P" + t.index.astype(str))
    often = once.loc[once.index.repeat(1 + 5 * once.y * once.x)]
    (single,), (grouped,) = (sidelong.rules(t, "y", group="patient").rules for t in (once, often))
    assert (grouped.p_value, grouped.effect) == pytest.approx((single.p_value, single.effect))


def test_grouping_stops_the_false_rules_of_repeated_visits():
    made = [tables.noise(120, seed, columns=6, visits=10).data for seed in range(10)]

    def alarms(**options):
        results = [sidelong.rules(data, "y", synergy=False, **options) for data in made]
        return sum(bool(result.rules or result.undirected) for result in results)

    assert alarms(group="patient") <= 1 < 5 <= alarms(ignore="patient")


def test_ordered_categories_of_a_dataframe_keep_their_order(rng):
    age = rng.uniform(0, 90, 900)
    table = pd.DataFrame({"y": rng.random(900) < age / 100, "band": pd.cut(age, [0, 9, 50, 90])})
    table["named"] = pd.cut(age, 3, labels=["z", "a", "m"])
    result = sidelong.rules(table, "y")
    assert [column.levels for column in result.columns] == [
        ("(0, 9]", "(9, 50]", "(50, 90]"),
        ("z", "a", "m"),
    ]


def test_pima(shared):
    zeros = {"glucose,bmi,blood_pressure,skin_thickness,insulin": 0}
    result = sidelong.rules(shared / "tables" / "pima.csv", "Diabetes", missing=zeros)
    assert {(name,) for name in ("glucose", "bmi", "age", "pedigree", "insulin")} <= found(result).keys()
    assert set(found(result).values()) == {"+"}


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"target": "outcom"}, "Did you mean 'outcome'"),
        ({"outcome": [1] * 40}, {}, "constant"),
        ({"outcome": [0, 1] * 4 + [None] * 32}, {}, "too few rows"),
        ({"x": [1] * 40}, {}, "no usable column"),
        ({}, {"positive": "2"}, "is never '2'"),
        ({}, {"group": "outcome"}, "both the target"),
        ({}, {"group": "x"}, "too few patients"),
        ({}, {"model": "forest"}, "must be one of"),
        ({}, {"q": 5}, "between 0 and 1"),
        ({}, {"synergy_slack": -1}, "0 or more"),
        ({}, {"bins": 1}, "from 2 to 20"),
        ({}, {"bins": {"x": [50]}}, "No cut point"),
        ({}, {"ignore": "z"}, "no column 'z'"),
        ({}, {"adjust": "outcome"}, "cannot be given to --adjust"),
        ({}, {"reference": {"x": 9}}, "no level"),
        ({"w": [-1] * 40}, {"weights": "w"}, "from 0 up"),
        ({"site": ["a"] * 40}, {"by": "site"}, "two sites"),
        ({}, {"codebook": {"name": ["z"], "label": ["Z"]}}, "codebook"),
        ({f"c{i}": [0, 1] * 20 for i in range(201)}, {}, "--no-synergy"),
    ],
)
def test_bad_input_gets_a_clear_error(change, options, message):
    table = {"x": [0.5, 1.5, 2.5, 3.5] * 10, "outcome": [0, 1] * 20} | change
    with pytest.raises(sidelong.InputError, match=message):
        sidelong.rules(table, **{"target": "outcome"} | options)


def test_a_rare_factor_is_set_against_its_absence():
    rare = np.repeat([0, 1], [1_950, 50])
    (rule,) = sidelong.rules({"rare": rare, "y": np.arange(2_000) % 10 < 1 + 4 * rare}, "y").rules
    assert rule.comparable_effect == pytest.approx(0.4) == rule.effect


def test_an_exposure_pays_for_no_other_test(exact, rng):
    table = exact({0: 0.4, 1: 0.505}) | {f"idle{n}": rng.integers(2, size=400) for n in range(10)}
    assert ("x",) not in found(sidelong.rules(table, "y"))
    rule = sidelong.rules(table, "y", exposure="X").ranked[0]
    assert rule.variables == ("x",) and rule.q_value == rule.p_value


def test_a_rule_that_repeats_another_is_ranked_after_the_rest(rng):
    years, dose = rng.uniform(20, 80, 3_000), rng.random(3_000)
    table = {"years": years, "months": 12 * years + rng.normal(size=3_000), "dose": dose}
    ranked = sidelong.rules(
        table | {"y": rng.random(3_000) < years / 100 + dose / 5 - 0.1}, "y", synergy=False
    ).ranked
    assert ranked[1].variables == ("dose",) and ranked[2].like == ranked[0].variables[0]
