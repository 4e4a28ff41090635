import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from sidelong.paper.baselines import contradicting, label_blind
from sidelong.stats.metrics import Resampling, estimates


def judge(y, scores, units=None, seed=0):
    units = np.arange(len(y)) if units is None else units
    return Resampling(y, units, np.random.default_rng(seed)).judge(scores)


def planted(rng, size=300):
    y = (np.arange(size) % 3 == 0).astype(int)
    carries = rng.random(size) < np.where(y, 0.6, 0.1)
    return y, carries, (carries + rng.normal(0, 0.1, size))[:, None]


@given(st.integers(0, 999), st.sampled_from([40, 1500]), st.sampled_from([1, 9]))
def test_the_six_metrics_are_scikit_learns(seed, size, decimals):
    rng = np.random.default_rng(seed)
    y, weights = np.arange(size) % 2, rng.random(size)
    scores = (0.3 * y + 0.7 * rng.random(size)).round(decimals)
    said, how = scores >= 0.5, {"sample_weight": weights}
    expected = [metrics.accuracy_score(y, said, **how), metrics.roc_auc_score(y, scores, **how)]
    for side in (1, 0):
        expected += [
            f(y, said, pos_label=side, **how) for f in (metrics.precision_score, metrics.recall_score)
        ]
    assert judge(y, scores)(weights)[0] == pytest.approx(expected, abs=5e-4)


def test_precision_is_undefined_where_a_class_is_never_predicted():
    y = np.arange(20) % 2
    figures = estimates(judge(y, np.full(20, 0.1))(np.ones(20)))
    assert np.isnan(figures["precision_positive"].value) and figures["recall_negative"].value == 1


def test_copies_of_a_patient_do_not_narrow_the_interval():
    rng, y = np.random.default_rng(0), np.arange(100) % 2
    scores, rows = 0.3 * y + 0.7 * rng.random(100), np.repeat(np.arange(100), 10)
    once = estimates(judge(y, scores)(np.ones(100)))["accuracy"]
    often = estimates(judge(y[rows], scores[rows], rows)(np.ones(1000)))["accuracy"]
    assert often.high - often.low == pytest.approx(once.high - once.low, rel=0.2)


def test_a_shortcut_model_drops_under_our_rule_and_not_under_the_label_blind_one():
    y, carries, cues = planted(np.random.default_rng(0), 900)
    shortcut = judge(y, 0.2 + 0.6 * carries)
    assert estimates(shortcut.drop(contradicting(cues, y)))["accuracy"].low > 0.5
    assert estimates(shortcut.drop(label_blind(cues)))["accuracy"].value < 0.15


@pytest.mark.parametrize("size", [60, 300])
def test_the_interval_covers_zero_for_a_model_that_ignores_the_cue(size):
    rng, covered = np.random.default_rng(0), []
    for seed in range(80):
        y, _, cues = planted(rng, size)
        scores = 1 / (1 + np.exp(rng.normal(size=size) + 2 - 3 * y))  # better on negatives than on positives
        drop = estimates(judge(y, scores, seed=seed).drop(contradicting(cues, y)))
        covered.append([drop[name].low <= 0 <= drop[name].high for name in ("accuracy", "roc_auc")])
    assert (np.mean(covered, axis=0) >= 0.88).all()


def test_the_biased_set_has_its_share_of_each_class_whichever_way_the_cue_points():
    y, carries, cues = planted(np.random.default_rng(0))
    biased = contradicting(cues, y, 0.06)
    assert np.bincount(y[biased]).tolist() == [12, 6]
    assert (carries != y)[biased].all()
    assert np.array_equal(biased, contradicting(-cues, y, 0.06))
