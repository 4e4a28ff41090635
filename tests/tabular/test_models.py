"""Rules from networks and classifiers."""

import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import sidelong

# The states are listed out of order, and one has a name that pyAgrum refuses.
BIF = """network test {}
variable dose { type discrete [ 3 ] { 10+, <5, 5-9 }; }
variable sick { type discrete [ 2 ] { yes, no }; }
probability ( dose ) { table 0.2, 0.5, 0.3; }
probability ( sick | dose ) { (10+) 0.6, 0.4; (<5) 0.1, 0.9; (5-9) 0.3, 0.7; }
"""


def by_name(result):
    return {" ".join(sorted(rule.variables)): rule for rule in result.rules}


def test_the_order_of_states_in_a_file_means_nothing(tmp_path):
    (path := tmp_path / "net.bif").write_text(BIF)
    (rule,) = sidelong.rules(path, "sick").rules
    assert (rule.direction, rule.levels, rule.q_value) == ("+", (("<5", "5-9", "10+"),), None)
    assert rule.degree == pytest.approx(1 / 3)


def test_a_turn_in_a_model_is_reported(tmp_path):
    (path := tmp_path / "net.bif").write_text(BIF.replace("(5-9) 0.3, 0.7", "(5-9) 0.9, 0.1"))
    result = sidelong.rules(path, "sick")
    assert result.rules == ()
    assert [cell.risk for cell in result.undirected[0].risks] == pytest.approx([0.1, 0.9, 0.6])


@pytest.mark.parametrize("text", ["", "a,b\n1,2\n", BIF[:-30], BIF.replace("0.6, 0.4", "0.6, 0.9")])
def test_a_broken_network_is_refused(tmp_path, text):
    (path := tmp_path / "net.bif").write_text(text)
    with pytest.raises(sidelong.InputError, match=r"net\.bif"):
        sidelong.rules(path, "sick")


def test_exact_answers_from_asia(shared):
    path = shared / "networks" / "asia.bif"
    rules = by_name(sidelong.rules(path, "lung"))
    assert rules["smoke"].degree == pytest.approx((0.1 - 0.01) / 2)
    assert not {"asia", "tub"} & rules.keys()  # independent of lung cancer
    rules = by_name(sidelong.rules(path, "dysp"))
    assert [cell.risk for cell in rules["bronc either"].risks] == pytest.approx([0.1, 0.7, 0.8, 0.9])
    assert (rules["bronc either"].direction, rules["bronc either"].degree) == ("-", pytest.approx(0.5 / 4))


def test_exact_answers_from_child(shared):
    rules = by_name(sidelong.rules(shared / "networks" / "child.bif", "CO2Report", synergy=False))
    assert rules["CO2"].levels == (("Low", "Normal", "High"),)
    assert [cell.risk for cell in rules["CO2"].risks] == pytest.approx([0.1, 0.1, 0.9])
    assert not {"Disease", "ChestXray"} & rules.keys()


@pytest.mark.parametrize(
    ("name", "target", "cause", "direction"),
    [
        ("alarm", "BP", "TPR", "+"),
        ("hepar2", "carcinoma", "PBC", "+"),
        ("insurance", "Accident", "DrivQuality", "-"),
        ("sachs", "Akt", "Mek", "+"),
    ],
)
def test_the_larger_networks(shared, name, target, cause, direction):
    result = sidelong.rules(shared / "networks" / f"{name}.bif", target, synergy=False)
    assert by_name(result)[cause].direction == direction


@pytest.mark.parametrize("model", ["pc", "score", "raw"])
def test_a_learned_model_finds_a_planted_synergy_despite_missing_values(exact, model):
    table = pd.DataFrame(exact({(0, 0): 0.1, (0, 1): 0.2, (1, 0): 0.2, (1, 1): 0.6}, "ab", 1_000))
    result = sidelong.rules(table.assign(a=table.a.mask(table.index % 10 == 0)), "y", model=model)
    degrees = {name: rule.degree for name, rule in by_name(result).items()}
    assert degrees == pytest.approx({"a": 0.125, "b": 0.125, "a b": 0.075}, abs=0.005)
    assert model == "raw" or {frozenset("ay"), frozenset("by")} <= set(map(frozenset, result.network))


@pytest.fixture
def patients(rng):
    used, other = rng.normal(size=(2, 500))
    table = pd.DataFrame({"used": used, "companion": used + other / 3, "ward": rng.choice(list("abc"), 500)})
    return table.assign(y=np.where(rng.normal(size=500) > used, "yes", "no"))


def test_a_classifier_is_credited_only_with_what_it_uses(patients):
    columns = make_column_transformer(("passthrough", ["used"]), (OneHotEncoder(), ["ward"]))
    model = make_pipeline(columns, LogisticRegression()).fit(patients.drop(columns="y"), patients.y)
    rules = by_name(sidelong.rules(patients, "y", model=model))
    assert {name: rule.direction for name, rule in rules.items()} == {"used": "-"}


def test_a_classifier_fitted_on_an_array_takes_the_columns_in_order(patients, tmp_path):
    model = LogisticRegression().fit(patients[["used"]].to_numpy(), patients.y)
    patients.to_csv(path := tmp_path / "table.csv", index=False)
    assert sidelong.rules(path, "y", model=model, ignore=["companion", "ward"]).rules[0].direction == "-"
    with pytest.raises(sidelong.InputError, match="takes 1 columns"):
        sidelong.rules(path, "y", model=model)


def test_an_unfitted_classifier_is_refused(patients):
    with pytest.raises(sidelong.InputError, match="Fit it first"):
        sidelong.rules(patients, "y", model=LogisticRegression())


class Collapsing:
    """Risk rises with age, but for smokers it collapses past 78."""

    def predict(self, rows):
        return np.where((rows[:, 0] > 78) & (rows[:, 1] > 0), 0.02, rows[:, 0] / 120)


class CollapsingClassifier(Collapsing):
    classes_ = (0, 1)

    def predict_proba(self, rows):
        return np.column_stack([1 - self.predict(rows), self.predict(rows)])


@pytest.mark.parametrize("model", [Collapsing(), CollapsingClassifier()])
@pytest.mark.parametrize(("smokers", "kind"), [(1.1, "non_monotonic"), (0.05, "monotonic")])
def test_a_risk_that_collapses_in_the_oldest_is_caught_row_by_row(rng, model, smokers, kind):
    table = {
        "age": rng.uniform(20, 82.4, 800).round(1),
        "smokes": 1 * (rng.random(800) < smokers),
        "y": np.arange(800) % 2,
    }
    (rule,) = (rule for rule in sidelong.rules(table, "y", model=model).ranked if rule.variables == ("age",))
    assert (rule.kind, rule.breaks.share) == (kind, table["smokes"].mean()) and not rule.throughout
    assert 75 < float(rule.breaks.where[0]) <= 78 < float(rule.breaks.where[1]) < 81
    worst = rule.breaks.worst[0]
    assert table["smokes"][worst.row - 1] == 1 and worst.predictions == pytest.approx((0.65, 0.02), abs=0.02)


def test_a_regressors_rule_is_in_its_own_units_and_a_line_never_breaks(patients):
    table = patients[["used"]].assign(y=100 - 7 * patients.used)
    (rule,) = sidelong.rules(table, "y", model=LinearRegression().fit(table[["used"]], table.y)).rules
    assert rule.mean_difference == pytest.approx(-7 * np.ptp(table.used.quantile([0.125, 0.875])), rel=0.02)
    assert rule.throughout and (rule.breaks.share, rule.breaks.rows) == (0, 500)


def test_a_network_names_its_extra_and_the_default_does_not_need_it(exact, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyagrum", None)
    monkeypatch.delitem(sys.modules, "sidelong.tabular.network", raising=False)
    assert sidelong.rules(exact({0: 0.1, 1: 0.5}), "y").rules
    with pytest.raises(sidelong.InputError, match=r"sidelong\[networks\]"):
        sidelong.rules(exact({0: 0.1, 1: 0.5}), "y", model="pc")
