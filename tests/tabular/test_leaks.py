from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sidelong

TABLES = Path(__file__).parents[3] / "shared" / "data" / "tables"
ROWS = 600


@pytest.fixture
def table(rng):
    marker = rng.normal(size=ROWS).round(2)
    ill = marker + rng.normal(0, 0.6, ROWS) > 0.5  # a strong and honest predictor
    return pd.DataFrame({"marker": marker, "age": rng.integers(20, 90, ROWS), "ill": ill * 1})


def leaks(table, **flags):
    return {(leak.column, leak.kind) for leak in sidelong.rules(table, "ill", **flags).leaks}


def test_honest_columns_and_harmless_bookkeeping_raise_nothing(table, rng):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, ROWS), "D")
    lab = np.where(rng.random(ROWS) < 0.4, np.nan, rng.normal(size=ROWS))
    table = table.assign(patient_id=rng.permutation(ROWS), seen=days, lab=lab, part=np.arange(ROWS) % 3)
    assert not leaks(table, split="part")


@pytest.mark.parametrize(
    "make",
    [
        lambda ill, rng: np.where(ill ^ (rng.random(ROWS) < 0.03), "C50", "Z00"),
        lambda ill, rng: [f"K{code}" for code in 2 * rng.integers(0, 40, ROWS) + ill],
        lambda ill, rng: 5 * ill + rng.normal(size=ROWS),
        lambda ill, rng: ill * (rng.random(ROWS) < 0.5),
        lambda ill, rng: ill * (rng.random(ROWS) < 0.5) * rng.uniform(10, 90, ROWS),
    ],
    ids=["a flag", "many codes", "a measurement", "a treatment", "a dose"],
)
def test_a_column_that_gives_the_target_away_is_named_unless_it_is_ignored(table, rng, make):
    table["billing"] = make(table.ill, rng)
    result = sidelong.rules(table, "ill")
    assert (result.leaks[0].column, result.leaks[0].kind) == ("billing", "gives_away")
    assert all(rule.leak == ("billing" in rule.variables) for rule in result.rules + result.undirected)
    assert result._page.index('id="leaks"') < result._page.index('class="tiles"')
    assert not leaks(table, ignore="billing")


@pytest.mark.parametrize("absent", [np.nan, -999])
def test_a_test_ordered_for_the_ill_is_named(table, rng, absent):
    ordered = rng.random(ROWS) < np.where(table.ill, 0.8, 0.3)
    table["troponin"] = np.where(ordered, rng.normal(size=ROWS).round(2), absent)
    assert leaks(table) == {("troponin", "missingness")}


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y %H:%M", "%d-%b-%Y"])
def test_identifiers_dates_and_row_order_are_named(table, rng, spelling):
    order = np.argsort(np.argsort(table.ill.to_numpy() + rng.normal(0, 0.7, ROWS)))
    days = (pd.Timestamp("2020-01-01") + pd.to_timedelta(order // 2, "D")).strftime(spelling)
    kept = table.assign(record_id=[f"R{number}" for number in order], seen=days)
    assert leaks(kept) == {("record_id", "identifier"), ("seen", "date")}
    assert leaks(table.iloc[np.argsort(order)]) == {("(row order)", "row_order")}
    assert "sorted by marker" in sidelong.rules(table.sort_values("marker"), "ill").leaks[0].reason


def test_copies_are_told_from_rows_that_agree_by_chance(table, rng):
    copied = pd.concat([table, table[:30]]).sample(frac=1, random_state=0)
    assert leaks(copied) == {("(repeated rows)", "repeated_rows")}
    assert not leaks(copied.assign(who=copied.index), group="who")
    coarse = table.assign(marker=table.marker.round(), age=table.age // 20, twin=table.marker.round() > 0)
    assert coarse.duplicated().mean() > 0.8 and not leaks(coarse)


def test_patients_on_both_sides_of_a_split_are_counted(table):
    table = table.assign(who=np.arange(ROWS) % 595, part=np.where(np.arange(ROWS) < 400, "Train", "test"))
    (leak,) = sidelong.rules(table, "ill", group="who", split="part").leaks
    assert (leak.column, leak.kind) == ("part", "split") and "5 patients" in leak.reason
    assert ("part", "split") in leaks(table.rename(columns={"who": "patient_id"}), split="part")
    with pytest.raises(sidelong.InputError, match="train and test"):
        sidelong.rules(table, "ill", split="marker")


def test_a_copy_of_the_follow_up_time_is_named(table, rng):
    days = rng.exponential(500, ROWS).round()
    assert ("months", "gives_away") in leaks(table.assign(days=days, months=days // 30), time="days")


@pytest.mark.skipif(not TABLES.exists(), reason="needs the shared tables")
@pytest.mark.parametrize(
    ("name", "target"),
    [("breast_cancer_wisconsin", "class"), ("auto_mpg", "mpg"), ("car_evaluation", "class")],
)
def test_the_strongest_real_predictors_are_not_said_to_give_the_target_away(name, target):
    result = sidelong.rules(TABLES / f"{name}.csv", target, synergy=False)
    assert result.rules and not any(leak.kind == "gives_away" for leak in result.leaks)


def test_gaps_that_age_explains_are_passed_over_and_the_worst_leak_is_first(rng):
    age = rng.integers(0, 80, 4_000)
    ill, adult = rng.random(4_000) < (age / 110) ** 2, age >= 20
    ordered = rng.random(4_000) < np.where(ill, 0.5, 0.2)
    asked = {
        "income": adult,
        "drinks": adult,
        "sodium": ordered,
        "potassium": ordered,
        "onset": ill & (rng.random(4_000) < 0.8),
    }
    table = {name: np.where(rows, rng.normal(size=4_000), np.nan) for name, rows in asked.items()}
    result = sidelong.rules(table | {"age": age, "ill": ill}, "ill", adjust=True, synergy=False)
    assert [(leak.column, leak.alike) for leak in result.leaks] == [("onset", ()), ("sodium", ("potassium",))]
    assert "age" in result.adjusted_for and not {"onset", "sodium", "potassium"} & set(result.adjusted_for)


def test_a_leak_is_held_fixed_only_if_it_is_named(table, rng):
    table["billing"] = table.ill ^ (rng.random(ROWS) < 0.04)
    assert sidelong.rules(table, "ill", adjust=True).adjusted_for == ("marker", "age")
    assert sidelong.rules(table, "ill", adjust="billing").adjusted_for == ("billing",)


def test_an_event_during_follow_up_is_named_with_its_time(table, rng):
    days, relapsed = rng.integers(100, 2_000, ROWS), rng.random(ROWS) < 0.4
    table = table.assign(days=days, relapsed=relapsed, rtime=np.where(relapsed, days // 2, days))
    assert leaks(table, time="days") == {("relapsed", "gives_away"), ("rtime", "gives_away")}
