import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, ndtr
from sklearn import metrics

from eyefold.stats.bootstrap import Draws, Outcomes, metric_draws, predictive_values, resamples
from eyefold.stats.curves import calibration_slope, net_benefit, roc_curve
from eyefold.stats.groups import compare_category, compare_measurement
from eyefold.stats.power import group_size, t_test_power
from eyefold.stats.ranks import auc_with_se


def outcomes(labels, risks, patients):
    calls = (risks >= 0.5).astype(int)[None]
    return Outcomes(("no", "yes"), labels, patients, np.column_stack([1 - risks, risks])[None], calls, calls * 0)


@given(st.integers(0, 999), st.integers(0, 2))
def test_every_draw_equals_scikit_learn_on_that_resample(seed, draw):
    random = np.random.default_rng(seed)
    labels, patients = np.arange(60) % 2, np.arange(60) // 3
    risks = expit(random.normal(labels - 0.5)).round(1)  # with ties
    weights = {"sample_weight": np.concatenate(list(resamples(20, 2000)))[draw][patients]}
    false, true, _ = metrics.roc_curve(labels, risks, drop_intermediate=False, **weights)
    expected = {
        "auc": metrics.roc_auc_score(labels, risks, **weights),
        "average_precision": metrics.average_precision_score(labels, risks, **weights),
        "brier": metrics.brier_score_loss(labels, risks, **weights),
        "accuracy": metrics.accuracy_score(labels, risks >= 0.5, **weights),
        "sensitivity": metrics.recall_score(labels, risks >= 0.5, **weights),
        "specificity": metrics.recall_score(labels, risks >= 0.5, pos_label=0, **weights),
        "precision": metrics.precision_score(labels, risks >= 0.5, **weights),
        "npv": metrics.precision_score(labels, risks >= 0.5, pos_label=0, **weights),
        "sensitivity_at_90_specificity": true[false <= 0.1 + 1e-9].max(),
        "sensitivity_at_95_specificity": true[false <= 0.05 + 1e-9].max(),
    }
    found = metric_draws(outcomes(labels, risks, patients))
    assert {name: found["yes", name].values[draw] for name in expected} == pytest.approx(expected)
    assert np.trapezoid(*roc_curve(risks, labels == 1)[::-1]) == pytest.approx(metrics.roc_auc_score(labels, risks))


def test_intervals_cover_the_true_auc_with_fellow_eyes():
    random, patients, covered = np.random.default_rng(0), np.arange(120) // 2, []
    for _ in range(500):
        scores = patients % 2 + 0.95 * random.normal(size=60)[patients] + np.sqrt(1 - 0.95**2) * random.normal(size=120)
        _, low, high = metric_draws(outcomes(patients % 2, expit(scores), patients))["yes", "auc"].interval()
        area, se = auc_with_se(scores, patients % 2 == 1, patients)
        covered.append((low < ndtr(0.5**0.5) < high, abs(area - ndtr(0.5**0.5)) < 1.96 * se))
    assert (np.mean(covered, axis=0) > 0.9).all()


def test_a_perfect_score_still_has_an_interval():
    labels = np.arange(20) % 2
    assert metric_draws(outcomes(labels, labels * 1.0, np.arange(20)))[
        "yes", "sensitivity"
    ].interval() == pytest.approx((1, 0.6915, 1), abs=1e-4)


def test_calibration_slope_finds_overconfidence():
    random = np.random.default_rng(0)
    odds = random.normal(0, 2, 5000)
    slope, low, high = calibration_slope(expit(3 * odds), random.random(5000) < expit(odds), np.arange(5000))
    assert low < 1 / 3 < high < slope + 0.03


def test_predictive_values_and_net_benefit_by_hand():
    ppv, npv = predictive_values(Draws(np.array([0.9]), 10), Draws(np.array([0.8]), 10), 0.1)
    assert (ppv.values[0], npv.values[0]) == pytest.approx((9 / 27, 72 / 73))
    assert net_benefit(
        np.array([0.9, 0.6, 0.3, 0.1]), np.array([True, False, True, False]), np.array([0.2])
    ) == pytest.approx((2 - 0.25) / 4)


def test_sample_sizes_equal_r_pwr_and_the_papers_88():
    sizes = [group_size(lambda a, b, sides=sides: t_test_power(a, b, 0.5, 0.05, sides), 0.95) for sides in (1, 2)]
    assert sizes == pytest.approx([87.262607, 104.92794], abs=1e-4)


def test_group_tests_hold_their_level_with_fellow_eyes():
    random, patients, p_values = np.random.default_rng(1), np.arange(80) // 2, []
    for _ in range(400):
        values, groups = random.normal(size=40)[patients] + 0.3 * random.normal(size=80), patients % 2
        tests = [compare_measurement(values, groups, patients, symmetric) for symmetric in (True, False)]
        p_values.append([p for _, p in (*tests, compare_category(values > 0, groups, patients))])
    rates = (np.array(p_values) < 0.05).mean(axis=0)
    assert ((rates > 0.02) & (rates < 0.08)).all()
