import numpy as np
import pytest
from scipy.special import expit, ndtr
from sklearn.metrics import roc_auc_score

from sidelong import forecast
from sidelong.stats.study import Study


def test_the_plain_model_learns_a_real_difference():
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    x = rng.standard_normal((400, 20)) + 0.3 * y[:, None]
    scores = forecast.plain_scores(x, Study(y, np.arange(400)), rng)
    assert roc_auc_score(y, scores) == pytest.approx(0.83, abs=0.05)  # Φ(0.3 √20 / √2)


def test_the_plain_model_gains_nothing_by_recognising_a_patient():
    rng, patients = np.random.default_rng(0), np.arange(600) // 6
    x, y = rng.standard_normal((100, 200))[patients], patients % 2
    assert roc_auc_score(y, forecast.plain_scores(x, Study(y, patients), rng)) < 0.65
    assert roc_auc_score(y, forecast.plain_scores(x, Study(y, np.arange(600)), rng)) > 0.95


def patients(count):
    return Study(np.arange(count) % 2, np.arange(count))


def made(scores, study, *causes, variety=0.15):
    return forecast.forecast("a model", expit(scores), study, causes, variety, np.random.default_rng(0))


def test_variety_is_the_spread_within_a_class_over_the_mean():
    rng, y = np.random.default_rng(0), np.arange(2000) % 2
    x = (rng.normal(9, 1, (2000, 30)) + 2 * y[:, None]) * np.arange(1, 31)
    assert forecast.variety_of(x, y) == pytest.approx(0.1, abs=0.005)


def test_a_model_of_narrow_images_is_forecast_lower_and_none_higher_than_it_scores():
    study = patients(400)
    scores = np.random.default_rng(0).standard_normal(400) + 2 * study.y
    narrow, varied, wild = (made(scores, study, variety=each) for each in (0.08, 0.16, 5))
    assert narrow.elsewhere + 0.1 < varied.elsewhere <= wild.elsewhere < wild.internal


def test_without_a_cause_only_the_drift_is_taken_off():
    study = patients(2000)
    found = made(np.random.default_rng(0).standard_normal(2000) + 2 * study.y, study)
    assert found.without_causes == found.internal == pytest.approx(ndtr(2 / 2**0.5), abs=0.02)
    low, high = found.elsewhere_interval
    assert 0.5 < low < found.elsewhere < min(high, found.internal)


@pytest.mark.parametrize("reliance", [0, 3])
def test_a_mark_costs_what_the_model_loses_where_it_falls_at_random(reliance):
    rng, study = np.random.default_rng(0), patients(4000)
    disease = rng.standard_normal(4000) + study.y
    mark, unlinked = rng.random(4000) < 0.1 + 0.5 * study.y, rng.random(4000) < 0.35
    found = made(disease + reliance * mark, study, ("mark", np.where(mark, 1.8, -0.8)))
    truth = roc_auc_score(study.y, disease + reliance * unlinked)
    assert found.without_causes == pytest.approx(truth, abs=0.03)


def test_a_class_that_is_a_source_is_forecast_at_chance():
    rng, study = np.random.default_rng(0), patients(300)
    camera = rng.standard_normal(300) + 12 * (study.y - 0.5)
    found = made(rng.standard_normal(300) + 6 * study.y, study, ("source", camera))
    assert found.internal > 0.99
    assert found.elsewhere == 0.5


def test_the_traces_of_a_source_cost_more_than_balancing_them_shows():
    rng, study = np.random.default_rng(0), patients(2000)
    scores, trace = rng.standard_normal((2, 2000)) + np.outer([3, 1], study.y - 0.5)
    as_mark, as_source = (made(scores, study, (kind, trace)) for kind in ("mark", "source"))
    assert as_source.without_causes < as_mark.without_causes - 0.1


def test_the_interval_counts_patients_and_not_images():
    scores, few = np.random.default_rng(0).standard_normal(20) + np.arange(20) % 2, patients(20)
    again = np.arange(400) % 20
    repeated, many = made(scores[again], few.take(again)), made(scores[again], patients(400))
    assert repeated.standard_error > 3 * many.standard_error
    assert np.ptp(repeated.elsewhere_interval) > np.ptp(many.elsewhere_interval)


def test_only_images_with_a_score_count():
    study = patients(100)
    scores = np.where(np.arange(100) < 40, study.y, np.nan)
    assert made(scores, study, ("copies", np.zeros(100))).without_causes == 1
    assert made(np.where(np.arange(100) < 8, scores, np.nan), study) is None


def test_a_cause_takes_no_model_below_chance():
    rng, study = np.random.default_rng(0), patients(2000)
    mark = rng.random(2000) < 0.1 + 0.8 * study.y
    found = made(rng.standard_normal(2000) + 4 * mark - study.y, study, ("mark", np.where(mark, 2.2, -2.2)))
    assert found.internal > 0.7
    assert found.without_causes == 0.5
