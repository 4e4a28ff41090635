import numpy as np
import pandas as pd
import pyreadstat
import pytest
import statsmodels.formula.api as formula

import sidelong


@pytest.fixture
def table(rng):
    age, site = (
        rng.normal(60, 10, 500).round(),
        rng.choice(["north", "south", "west"], 500, p=[0.2, 0.5, 0.3]),
    )
    bmi = np.where(np.arange(500) < 40, np.nan, (age / 5 + rng.normal(15, 3, 500)).round(1))
    ill = rng.random(500) < (age - 30) / 80
    return pd.DataFrame(
        {"age": age, "bmi": bmi, "site": site, "smokes": rng.random(500) < 0.3, "ill": ill * 1}
    )


def test_table_one_describes_each_outcome(table):
    described = sidelong.rules(table, "ill").table_one
    age, bmi, site, smokes = described.columns
    groups = table.groupby("ill")
    assert described.rows == (500, *groups.size())
    assert [spread.quartiles[1] for spread in age.spreads[1:]] == list(groups.age.median())
    assert bmi.missing == (40, *(groups.size() - groups.bmi.count()))
    assert site.counts["west"][0] == (table.site == "west").sum()
    assert age.standardised_difference == pytest.approx(
        np.ptp(groups.age.mean()) / groups.age.var().mean() ** 0.5
    )
    shares = groups.smokes.mean()
    assert smokes.standardised_difference == pytest.approx(
        np.ptp(shares) / (shares * (1 - shares)).mean() ** 0.5
    )


def test_each_ratio_rests_on_its_own_complete_rows(table):
    ratios = sidelong.rules(table, "ill", adjust="age,bmi").ratios
    age, bmi, north, _, smokes = ratios.terms
    splines = (
        f"cr({name}.values, knots={own[1:-1]}, lower_bound={own[0]}, upper_bound={own[-1]})[:, 1:]"
        for name, own in ratios.knots.items()
    )
    expected = formula.logit(f"ill ~ C(site, Treatment('south')) + {' + '.join(splines)}", table).fit(
        disp=False
    )
    assert (north.level, north.reference) == ("north", "south")
    assert north.adjusted.interval == pytest.approx(tuple(np.exp(expected.conf_int().iloc[1])), rel=1e-4)
    assert (age.crude.rows, age.adjusted.rows, bmi.crude.rows) == (500, 460, 460)
    assert smokes.adjusted.missing == "complete cases; 40 left out"
    assert sidelong.rules(table, "ill").ratios.terms[0].adjusted is None


def test_separation_and_a_copy_are_said_and_stop_nothing(table):
    odd = table.assign(rare=(table.ill == 1) & (table.index < 30), months=table.age * 12)
    terms = {term.column: term for term in sidelong.rules(odd, "ill", adjust="age").ratios.terms}
    assert terms["rare"].crude.penalised and 1 < terms["rare"].crude.interval[0] < 1e3
    assert terms["months"].adjusted.ratio is None and terms["months"].crude.ratio > 1


def test_the_user_chooses_the_reference(table):
    usual, chosen = (
        sidelong.rules(table, "ill", reference=each).ratios.terms[2] for each in (None, {"Site": "NORTH"})
    )
    assert (chosen.level, chosen.reference) == ("south", "north")
    assert chosen.crude.ratio == pytest.approx(1 / usual.crude.ratio)


@pytest.mark.parametrize("source", ["codebook", "spss", "units"])
def test_labels_and_units_come_from_a_codebook_or_the_file(table, tmp_path, source):
    path, flags, table = tmp_path / "t", {}, table[["age", "bmi", "ill"]]
    table.to_csv(path, index=False)
    if source == "codebook":
        flags = {
            "codebook": {
                "Variable": ["AGE", "other"],
                "Label": ["Age at entry", "x"],
                "Unit": ["years", None],
            }
        }
    elif source == "spss":
        pyreadstat.write_sav(table, path, column_labels={"age": "Age at entry"})
    else:
        path.write_text(path.read_text().replace("\n", "\nyears,kg/m2,\n", 1))
    result = sidelong.rules(path, "ill", **flags)
    age, rule = result.column("age"), result.ranked[0]
    assert (age.label, age.unit) == ("Age at entry" * (source != "units"), "years" * (source != "spss"))
    assert rule.variables == ("age",) and age.title in rule.sentence and age.unit in rule.sentence
