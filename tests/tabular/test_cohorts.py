"""Cohorts of R's survival package, with the figures that its coxph gives. They are skipped without R."""

import shutil
import subprocess

import pytest

import sidelong

pytestmark = pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R, for its cohorts")


@pytest.fixture
def cohort(tmp_path):
    def saved(name):
        code = f"write.csv(survival::{name}, '{name}.csv', row.names=FALSE)"
        subprocess.run(["Rscript", "-e", code], cwd=tmp_path, check=True)
        return tmp_path / f"{name}.csv"

    return saved


def crude(result):
    return {term.column: term.crude.ratio for term in result.ratios.terms}


def test_the_transplant_has_no_merit_of_waiting(cohort):
    assert crude(sidelong.rules(cohort("heart"), "event", time="stop"))["transplant"] == pytest.approx(
        1.136, abs=1e-3
    )


def test_each_death_in_a_table_of_visits_counts_once(cohort):
    result = sidelong.rules(cohort("pbcseq"), "status", time="futime", positive=2, competing=1, synergy=False)
    assert (result.rows, result.follow_up.events) == (312, 140)


def test_skewed_light_chains_have_finite_ratios_and_the_cause_of_death_is_not_held_fixed(cohort):
    result = sidelong.rules(cohort("flchain"), "death", time="futime", adjust=True, synergy=False)
    assert [crude(result)[name] for name in ("kappa", "lambda", "creatinine")] == pytest.approx(
        [1.29, 1.26, 1.44], abs=0.01
    )
    assert result.leaks[0].column == "chapter" and "chapter" not in result.adjusted_for


def test_age_hides_the_u_of_body_mass(cohort):
    result = sidelong.rules(cohort("nafld1"), "status", time="futime", adjust="age,male", synergy=False)
    assert {rule.variables: rule.crude_direction for rule in result.undirected}["bmi",] == "none"
