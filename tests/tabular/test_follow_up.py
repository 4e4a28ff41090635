import json
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from statsmodels.duration.survfunc import SurvfuncRight

import sidelong
from sidelong.synthetic import tables


def follow(event, ends, **columns):
    return pd.DataFrame({**columns, "days": np.ceil(np.minimum(event, ends)), "died": (event <= ends) * 1})


@pytest.fixture
def cohort(rng):
    arm, entry = rng.integers(0, 2, 900), rng.integers(2012, 2020, 900)
    event = rng.exponential(2_000, 900) / (1 + arm)
    return follow(event, 365 * (2020.5 - entry), arm=arm, entry=entry)


def found(result):
    return {rule.variables: rule for rule in result.rules + result.undirected}


def test_the_year_of_entry_gives_a_rule_only_if_censoring_is_ignored(cohort):
    untimed = sidelong.rules(cohort, "died")
    assert ("entry",) in found(untimed) and any('--time "days"' in line for line in untimed.warnings)
    timed = sidelong.rules(cohort, "died", time="days", horizon=1_000)
    assert list(found(timed)) == [("arm",)] and not timed.leaks
    rule = found(timed)["arm",]
    for arm, (risk, curve) in enumerate(zip(rule.risks, rule.curves, strict=True)):
        own = cohort[cohort.arm == arm]
        estimate = SurvfuncRight(own.days, own.died)
        assert risk.risk == pytest.approx(1 - estimate.surv_prob[estimate.surv_times <= 1_000][-1])
        assert curve.times[-1] == own.days.max()
        assert list(curve.at_risk) == [(own.days >= mark).sum() for mark in timed.follow_up.marks]
    adjusted = sidelong.rules(cohort, "died", time="days", horizon=1_000, adjust=True)
    assert rule.stability == 1 and adjusted.rules[0].effect == pytest.approx(rule.effect, abs=0.03)
    low, high = adjusted.ratios.terms[0].adjusted.interval
    assert timed.ratios.kind == "hazard ratio" and 1.4 < low < 2 < high < 2.8


def test_planted_rules_are_found_in_a_censored_cohort():
    table = tables.censored(3_000, 0, columns=10, planted=4)
    result = sidelong.rules(table.data, "y", time="time", synergy=False)
    assert {rule.variables: rule.direction for rule in result.rules} == table.truth
    assert result.follow_up.by_default
    assert np.mean(np.array(table.data["time"]) >= result.follow_up.horizon) == pytest.approx(0.35, abs=0.03)


def test_a_synergy_has_four_curves_and_copies_of_a_patient_add_no_evidence(rng):
    a, b = rng.integers(0, 2, (2, 1_500))
    table = follow(rng.exponential(900, 1_500) / (1 + 3 * a * b), rng.uniform(0, 2_000, 1_500), a=a, b=b)
    once = found(sidelong.rules(table, "died", time="days"))["a", "b"]
    copied = pd.concat([table.assign(who=range(1_500))] * 3)
    thrice = found(sidelong.rules(copied, "died", time="days", group="who"))["a", "b"]
    assert once.direction == "+" and [curve.label for curve in once.curves][::3] == ["neither", "both"]
    assert thrice.effect_interval == pytest.approx(once.effect_interval)
    assert np.log(thrice.p_value) == pytest.approx(np.log(once.p_value), rel=0.1)


def test_a_competing_event_is_not_taken_for_censoring():
    ends = np.tile(["transplant", "dead", "alive", "alive", "transplant", "dead", "dead", "dead"], 50)
    days = pd.Series(ends).map({"transplant": 1, "dead": 2, "alive": 3})
    table = {"x": np.arange(400) // 4 % 2, "end": ends, "days": days}
    result = sidelong.rules(table, "end", time="days", horizon=2, competing="Transplant")
    assert [risk.risk for risk in result.rules[0].risks] == pytest.approx([0.25, 0.75])
    assert (result.follow_up.estimator, result.ratios.kind) == (
        "Aalen–Johansen",
        "cause-specific hazard ratio",
    )
    censored = sidelong.rules(table, "end", time="days", horizon=2, positive="dead")
    assert censored.rules[0].risks[0].risk == pytest.approx(1 / 3)
    with pytest.raises(sidelong.InputError, match=r"--positive.*--competing"):
        sidelong.rules(table, "end", time="days")


def test_crossing_hazards_are_told_of_with_or_without_a_rule(rng, cohort):
    arm = rng.integers(0, 2, 1_000)
    table = follow(1_000 * rng.weibull(np.where(arm, 0.6, 2)), np.full(1_000, 2_500), arm=arm)
    early, late = (sidelong.rules(table, "died", time="days", horizon=days) for days in (300, 1_000))
    first, second = early.ratios.terms[0].periods
    assert first.ratio > 1 > second.ratio and first.events + second.events == early.follow_up.events
    assert early.rules[0].caveat and not late.rules and list(late.follow_up.crossings) == ["arm"]
    assert 'id="drift"' in late._page
    assert not any(term.periods for term in sidelong.rules(cohort, "died", time="days").ratios.terms)


def test_no_risk_is_given_past_a_levels_last_patient(rng):
    grade = np.repeat([1, 2, 3], 300)
    event, ends = rng.exponential(np.repeat([3_000, 1_000, 200], 300)), np.where(grade == 3, 500, 2_000)
    rule = sidelong.rules(follow(event, ends, grade=grade), "died", time="days", horizon=1_000).rules[0]
    assert rule.risks[2].risk is None and rule.risks[2].at_least == pytest.approx(np.mean(event[600:] <= 500))
    assert "at least" in rule.sentence and rule.curves[2].times[-1] == 500
    brief = follow(rng.exponential(2_000, 900), ends, late=grade == 3)
    assert "followed to the horizon" in sidelong.rules(brief, "died", time="days").rejected[0].reason


@pytest.mark.parametrize(
    "words", [("censored", "death"), ("1", "2"), ("No", "Yes"), ("Lost to follow-up", "Dead"), (False, True)]
)
def test_any_spelling_of_the_status_gives_the_same_risk(cohort, words):
    spelled = cohort.assign(died=np.array(words)[cohort.died], days=cohort.days.map("{:.1f}".format))
    usual, other = (sidelong.rules(table, "died", time="Days").follow_up for table in (cohort, spelled))
    assert usual == other


def test_bad_times_are_counted_out(cohort):
    table = cohort.astype({"days": object})
    table.loc[:4, "days"] = [-3, -1, None, "n/a", "soon"]
    result = sidelong.rules(table, "died", time="days")
    assert result.rows == 895 and len(result.warnings) == 1
    assert sidelong.rules(cohort.assign(died=1), "died", time="days").follow_up.censored == 0


@pytest.mark.parametrize(
    ("changes", "flags", "message"),
    [
        ({}, {"horizon": 99_999}, "beyond the follow-up"),
        ({}, {"horizon": 0.5}, "no event by"),
        ({}, {"horizon": -1}, "above 0"),
        ({}, {"time": None, "horizon": 5}, "need --time"),
        ({}, {"time": "died"}, "cannot be both"),
        ({}, {"model": "pc"}, "default model"),
        ({}, {"competing": 7}, "never '7'.*--competing"),
        ({"died": 0}, {}, "No row has the event"),
        ({"died": "alive"}, {}, "No row has the event"),
        ({"days": "2020-01-05"}, {}, "holds dates"),
        ({"days": -5}, {}, "from 0 up"),
        ({"days": 0}, {}, "0 throughout"),
        ({"days": lambda rows: rows.days.where(rows.died == 1, 99_999)}, {}, "would bias"),
        ({"days": lambda rows: rows.days.where(rows.died == 1)}, {}, "follow"),
        ({"died": lambda rows: rows.days}, {}, "swapped"),
    ],
)
def test_what_cannot_be_estimated_is_refused(cohort, changes, flags, message):
    with pytest.raises(sidelong.InputError, match=message):
        sidelong.rules(cohort.assign(**changes), "died", **{"time": "days", **flags})


def test_the_folder_holds_what_a_paper_needs_and_its_command_repeats_the_run(cohort, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cohort.rename(columns={"arm": "=<b>arm"}).to_csv("my cohort.csv", index=False)
    flags = {"time": "days", "horizon": 730, "adjust": True, "bins": {"entry": 3}, "missing": [-1]}
    result = sidelong.rules("my cohort.csv", "died", "out", **flags)
    figures = {f"{name}.{kind}" for name in ("forest", "curves-1-b-arm") for kind in ("svg", "pdf")}
    assert {p.name for p in tmp_path.glob("out/publish/*")} == figures | {
        "table1.csv",
        "ratios.csv",
        "methods.txt",
    }
    assert pd.read_csv("out/publish/ratios.csv").column[0] == "'=<b>arm"
    assert "<b>arm" not in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "Kaplan–Meier" in (tmp_path / "out/publish/methods.txt").read_text(encoding="utf-8")
    assert sidelong.load("out") == result
    script = (
        "import sys, sidelong.cli; assert not sidelong.cli.run(sys.argv[1:]) and 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, *shlex.split(result.provenance.command)[1:]], check=True)
    first, again = (json.loads((tmp_path / name / "result.json").read_bytes()) for name in ("out", "repeat"))
    assert first["rules"] == again["rules"] and first["columns"] == again["columns"]


@pytest.mark.parametrize("name", ["CNSR", "is_censored", "censor", "alive"])
def test_a_flag_of_censoring_is_turned_round(cohort, name):
    flagged = cohort.assign(**{name: 1 - cohort.died}).drop(columns="died")
    assert sidelong.rules(flagged, name, time="days").follow_up.events == cohort.died.sum()


def test_a_bare_cens_is_settled_by_the_times_or_refused(cohort, rng):
    table = cohort.rename(columns={"died": "cens"})
    assert sidelong.rules(table, "cens", time="days").follow_up.events == cohort.died.sum()
    with pytest.raises(sidelong.InputError, match="--positive 0"):
        sidelong.rules(table.assign(cens=rng.permutation(table.cens)), "cens", time="days")


@pytest.mark.parametrize("time", ["last_contact", "days_to_death", "days_to_death,last_contact"])
def test_follow_up_in_two_columns_is_joined(cohort, rng, time):
    contact = cohort.days.where((cohort.died == 0) | (rng.random(900) < 0.25)) - 1 * cohort.died
    table = cohort.assign(last_contact=contact, days_to_death=cohort.days.where(cohort.died == 1)).drop(
        columns="days"
    )
    result, tidy = sidelong.rules(table, "died", time=time), sidelong.rules(cohort, "died", time="days")
    assert result.ratios.terms == tidy.ratios.terms and not result.leaks


@pytest.fixture
def waiting(rng):
    """A treatment that does nothing, given to whoever lives long enough."""
    death, wait = np.ceil(rng.exponential(300, 600)), np.ceil(rng.uniform(0, 400, 600))
    stop, died = np.minimum(death, 700), death <= 700
    before = {
        "id": range(600),
        "t0": 0,
        "t1": np.minimum(stop, wait),
        "treated": 0,
        "died": died & (stop <= wait),
    }
    after = pd.DataFrame({"id": range(600), "t0": wait, "t1": stop, "treated": 1, "died": died})
    return pd.concat([pd.DataFrame(before), after[wait < stop]]).sort_values(["id", "t0"])


@pytest.mark.parametrize(
    ("names", "flags"), [(("t0", "t1"), {}), (("a", "b"), {}), (("a", "b"), {"start": "a", "group": "id"})]
)
def test_time_spent_waiting_is_not_a_treatments_merit(waiting, names, flags):
    table = waiting.rename(columns=dict(zip(("t0", "t1"), names, strict=True)))
    result = sidelong.rules(table, "died", time=names[1], **flags)
    low, high = result.ratios.terms[0].crude.interval
    assert low < 1 < high and not result.rules and result.table_one.rows[0] == result.patients == 600
    assert result.follow_up.events + result.follow_up.censored == 600
    assert result.follow_up.risk == pytest.approx(1 - np.exp(-result.follow_up.horizon / 300), abs=0.05)


def test_a_landmark_takes_the_values_then_and_the_fate_after(waiting):
    result = sidelong.rules(waiting, "died", time="t1", landmark=200, horizon=500)
    last = waiting.groupby("id").last().query("t1 > 200")
    assert (result.rows, result.follow_up.events) == (len(last), last.died.sum())
    assert result.table_one.columns[0].counts["1"][0] == last.eval("treated == 1 and t0 <= 200").sum()


def test_visits_that_repeat_one_follow_up_count_each_patient_once(cohort):
    first = cohort.assign(patient_id=range(900), visit_day=0)
    later = first[first.days > 400].assign(visit_day=400, arm=0)
    visits, once = pd.concat([later, first]), sidelong.rules(cohort, "died", time="days")
    baseline = sidelong.rules(visits, "died", time="days")
    assert baseline.follow_up.events == cohort.died.sum()
    assert baseline.ratios.terms[0].crude.ratio == pytest.approx(once.ratios.terms[0].crude.ratio)
    changing = sidelong.rules(visits, "died", time="days", start="visit_day")
    assert (changing.rows, changing.follow_up.events) == (len(visits), cohort.died.sum())


def test_a_site_is_not_taken_for_the_patient_where_rows_only_enter_late(cohort, rng):
    late = cohort.assign(
        start=(cohort.days * rng.random(900) / 2).round(), site_id=rng.integers(30, size=900)
    )
    for flags in ({}, {"group": "site_id"}):
        result = sidelong.rules(late, "died", time="days", start="start", **flags)
        assert result.table_one.rows[0] == result.follow_up.events + result.follow_up.censored == 900
