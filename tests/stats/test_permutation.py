import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from sidelong.stats import permutation
from sidelong.stats.auc import auc
from sidelong.stats.overall import Hypotheses, overall_p
from sidelong.stats.permutation import column_p, evened
from sidelong.stats.study import Study


def overall(blocks, rng, resamples=2000):
    fair = [(x.astype(np.float32), evened(study, rng)) for x, study in blocks]
    known = np.vstack([x[even.between] for x, even in fair])
    return overall_p(Hypotheses.of(known, np.ones(known.shape[1])), [lambda: fair], rng, resamples)[0]


def simulate(rng, design, patients=60):
    """Features that tell patients apart, and labels unrelated to them beyond any covariate."""
    label = rng.random(patients) < (0.2 if design == "rare" else 0.5)
    sizes = {"several": rng.integers(1, 6, patients), "mixed": 4, "more for positives": 1 + 4 * label}
    units = np.repeat(np.arange(patients), sizes.get(design, 1))
    y = rng.random(len(units)) < 0.5 if design == "mixed" else label[units]
    x = rng.normal(size=(patients, 20))[units] + rng.normal(size=(len(units), 20))
    covariates = None
    if design == "confounded":
        site = np.where(rng.random(len(y)) < 0.8, y, ~y).astype(float)[:, None]
        x, covariates = x + 3 * site, site
    return x, Study(y.astype(int), units, covariates)


DESIGNS = ["plain", "rare", "several", "mixed", "more for positives", "confounded"]


@pytest.mark.parametrize("design", DESIGNS)
def test_p_values_are_valid_without_a_cue(design, monkeypatch):
    monkeypatch.setattr(permutation, "_RESAMPLES", (100, 100))
    rng = np.random.default_rng(0)
    trials = [simulate(rng, design) for _ in range(150)]
    together = np.array([overall([trial], rng, 100) for trial in trials])
    columns = np.array([column_p(*trial, rng).min() for trial in trials])
    for p in (together, columns):
        assert 0.03 < (p <= 0.1).mean() < 0.18


@pytest.mark.parametrize("design", DESIGNS)
def test_a_cue_in_one_column_is_found_in_that_column(design):
    rng = np.random.default_rng(1)
    x, study = simulate(rng, design, 120)
    x[:, 3] += 2.5 * study.y
    assert overall([(x, study)], rng) <= 0.005
    assert np.flatnonzero(column_p(x, study, rng) <= 0.002).tolist() == [3]


def test_evidence_adds_up_over_blocks():
    rng = np.random.default_rng(2)
    blocks = [simulate(rng, "plain") for _ in range(20)]
    for x, study in blocks:
        x[:, 0] += 0.5 * study.y
    assert overall(blocks, rng) <= 0.002 < np.median([overall([block], rng) for block in blocks])


def test_constant_features_predict_nothing():
    rng = np.random.default_rng(0)
    assert overall([(np.ones((40, 5)), Study(np.arange(40) % 2, np.arange(40)))], rng) == 1


def test_auc_matches_scikit_learn_and_repeats_of_a_patient_do_not_narrow_its_interval():
    rng = np.random.default_rng(0)
    y = np.arange(80) % 2
    scores = (y + rng.normal(size=80)).round(1)
    once = auc(scores, Study(y, np.arange(80)), np.random.default_rng(1))
    repeated = auc(scores.repeat(9), Study(y.repeat(9), np.arange(80).repeat(9)), np.random.default_rng(1))
    assert once.value == pytest.approx(roc_auc_score(y, scores))
    assert once.low < once.value < once.high
    assert (repeated.low, repeated.high) == pytest.approx((once.low, once.high))
