"""Adjusted effects, and the constraints that follow from them."""

import numpy as np
import pandas as pd
import pytest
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
    rules = {rule.variables[0]: rule for rule in result.rules + result.undirected}
    verdicts = {name: rule.adjusted.verdict for name, rule in rules.items()}
    assert verdicts == {
        "age": "holds",
        "fit": "holds",
        "grey": "vanishes",
        "ward": "vanishes",
        "treated": "reverses",
    }
    assert "reverses" in rules["treated"].warnings[0]
    assert rules["treated"].adjusted.interval[0] < -0.1 < rules["treated"].adjusted.interval[1]


def test_only_the_named_columns_are_held_fixed(confounded):
    result = sidelong.rules(confounded, "y", adjust="fit", synergy=False)
    assert {rule.adjusted.verdict for rule in result.rules} == {"holds"}


def test_a_copy_of_a_column_leaves_its_rule_uncertain(confounded):
    result = sidelong.rules(confounded[["fit", "y"]].assign(copy=confounded.fit), "y", adjust=True)
    assert [rule.adjusted.verdict for rule in result.rules] == ["uncertain"] * 2


def test_a_synergy_is_adjusted_beyond_its_own_columns(exact):
    table = exact({(0, 0): 0.1, (0, 1): 0.2, (1, 0): 0.2, (1, 1): 0.6}, "ab")
    assert sidelong.rules(table, "y", adjust=True).rules[-1].adjusted.effect == pytest.approx(0.3)


def test_scikit_learn_obeys_the_constraints(confounded, result):
    features = confounded[["treated", "fit", "grey", "age"]]
    constraints = result.constraints(features)
    assert list(constraints.items()) == [("treated", 0), ("fit", -1), ("grey", 0), ("age", 1)]
    model = HistGradientBoostingClassifier(max_iter=5, monotonic_cst=constraints).fit(features, confounded.y)
    risks = model.predict_proba(features.iloc[[0] * 50].assign(age=np.linspace(0, 1, 50)))[:, 1]
    assert (np.diff(risks) >= 0).all()


def test_constraints_need_adjustment(exact):
    with pytest.raises(sidelong.InputError, match="adjust=True"):
        sidelong.rules(exact({0: 0.1, 1: 0.5}), "y").constraints()
