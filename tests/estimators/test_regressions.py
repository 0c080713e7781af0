import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor
from support import real_data

from eyefold.estimators import shared_trees
from eyefold.estimators.pcr import Arm, Pcr, outliers, procrustes_rmsecv
from eyefold.estimators.simca import Simca
from eyefold.stats.arms import arm_tests


def arm(seed, rows=30, features=12):
    random = np.random.default_rng(seed)
    factors = random.normal(size=(rows, 2))
    inputs = factors @ random.normal(size=(2, features)) + 0.5 * random.normal(size=(rows, features))
    return Arm(inputs, 5 + factors @ [2, -1] + 0.5 * random.normal(size=rows), np.arange(rows))


@pytest.mark.parametrize("seed", range(3))
def test_a_shared_tree_equals_scikit_learns_on_few_values(seed, monkeypatch):
    monkeypatch.setattr(shared_trees, "SAMPLED_SHARE", 1)
    random = np.random.default_rng(seed)
    inputs = random.integers(12, size=(400, 4)).astype(float)
    targets = np.sin(inputs[:, :3]) + random.normal(size=(400, 3))
    targets /= targets.std(axis=0)
    theirs = DecisionTreeRegressor(max_depth=3, min_samples_leaf=shared_trees.SMALLEST_LEAF).fit(inputs, targets)
    np.testing.assert_allclose(
        shared_trees.fit_shared_trees(inputs, targets, 1, 3, 1, 0).sums(inputs), theirs.predict(inputs)
    )


@given(st.integers(0, 1000), st.integers(1, 5))
def test_pcr_equals_scikit_learns(seed, components):
    own, new = arm(seed), arm(seed + 1).inputs
    theirs = make_pipeline(PCA(components), LinearRegression()).fit(own.inputs, own.outcome)
    np.testing.assert_allclose(Pcr.fit(own, 12, components).values(new), theirs.predict(new), atol=1e-8)


def test_the_procrustes_error_is_that_of_cross_validation_about_the_global_mean():
    own, errors = arm(0), []
    inputs, outcome = own.inputs - own.inputs.mean(axis=0), own.outcome - own.outcome.mean()
    for held_out in (own.segments == each for each in range(10)):
        axes = np.linalg.svd(inputs[~held_out])[2][:2].T
        slopes = np.linalg.lstsq(inputs[~held_out] @ axes, outcome[~held_out])[0]
        errors += list(outcome[held_out] - inputs[held_out] @ axes @ slopes)
    assert procrustes_rmsecv(own, Pcr.fit(own, 12, 2)) == pytest.approx(np.sqrt(np.mean(np.square(errors))), rel=1e-5)


def test_a_mistyped_outcome_is_an_outlier_and_ordinary_patients_seldom_are():
    assert np.mean([outliers(arm(seed), 12, 2).any() for seed in range(60)]) <= 0.15
    for own in map(arm, range(10)):
        own.outcome[3] += 15
        assert outliers(own, 12, 2)[3]


def test_dd_simca_matches_its_authors_results_on_wines():
    def read(name, **options):
        return pd.read_csv(real_data("ddsimca_wines") / name, sep=";", decimal=",", **options)

    own, other = (read(name).iloc[:, 2:].to_numpy() for name in ("wines_baro.csv", "wines_grigno.csv"))
    own, other = ((each - own.mean(axis=0)) / own.std(axis=0, ddof=1) for each in (own, other))
    model = Simca.fit(own, 6)
    for rows, name, skipped in ((own, "train", 27), (other, "alt", 32)):
        theirs = read(f"ddsimca-case1-{name}.csv", skiprows=skipped)
        np.testing.assert_allclose(model.relative(rows), theirs[["h/h0", "q/q0"]], rtol=1e-5)
        assert list(model.full(rows) <= model.limit(0.05)) == list(theirs["decision"] == "in")
    assert (*model.freedoms, model.limit(0.05), model.outlier_limit) == pytest.approx((7, 6, 22.362, 39.435), abs=0.002)
    assert model.accepted(other, 0.05) == pytest.approx((3 / 71, 0.06705), abs=0.001)


def test_the_tests_between_arms_hold_their_level_and_an_average_effect_is_no_interaction():
    found = []
    for seed in range(150):
        own, first = arm(seed, 60, 37), np.arange(60) < 30
        found.append([arm_tests(own.inputs, own.outcome + effect * first, first, own.patients) for effect in (0, 2)])
    effects, average, by_patient = np.array(found).T
    assert effects.mean(axis=1) == pytest.approx([0, 2], abs=0.05)
    assert (average[0] < 0.05).mean() < 0.09 < 0.99 < (average[1] < 0.05).mean()
    assert (by_patient < 0.05).mean(axis=1).max() < 0.09
