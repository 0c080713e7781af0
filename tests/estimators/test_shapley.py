import warnings
from itertools import permutations

import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingClassifier, RandomForestClassifier

from eyefold.estimators.predictors import Trees
from eyefold.estimators.shapley import ROW_BLOCK, permutation_shap, tree_shap

with warnings.catch_warnings(action="ignore"):
    shap = pytest.importorskip("shap")


def table(features, rows=ROW_BLOCK + 50):
    random = np.random.default_rng(features)
    inputs = random.normal(size=(rows, features)).astype(np.float32)
    return inputs, np.digitize(inputs[:, 0] * inputs[:, -1] + random.normal(size=rows), [-0.5, 0.5])


@pytest.mark.parametrize("features", [1, 2, 5, 40])
def test_a_deep_forest_s_values_equal_the_shap_library_s(features):
    inputs, labels = table(features)
    forest = RandomForestClassifier(8, random_state=0).fit(inputs, labels)
    ours = tree_shap(Trees.from_forest(forest), inputs, np.array([0, -1, 2]))
    np.testing.assert_allclose(ours, shap.TreeExplainer(forest).shap_values(inputs) @ [0, -1, 2], atol=1e-9)


def test_boosted_trees_values_equal_the_shap_library_s():
    inputs, labels = table(6)
    classifier = HistGradientBoostingClassifier(max_iter=10).fit(inputs, labels == 2)
    ours = tree_shap(Trees.from_boosting(classifier), inputs, np.array([0, 1]))
    np.testing.assert_allclose(ours, shap.TreeExplainer(classifier).shap_values(inputs), atol=1e-9)
    boosters = [GradientBoostingRegressor(n_estimators=10).fit(inputs, each) for each in (labels, 0 * labels)]
    ours = [tree_shap(Trees.from_regressors(boosters), inputs, weights) for weights in np.eye(2)]
    np.testing.assert_allclose(ours[0], shap.TreeExplainer(boosters[0]).shap_values(inputs), atol=1e-9)
    assert not ours[1].any()


@pytest.mark.parametrize(("threefold", "orders", "tolerance"), [(0, 1, 1e-12), (1, 400, 0.05)])
def test_random_orders_approach_the_mean_over_every_order(threefold, orders, tolerance):
    def score(x):
        return np.sin(x[:, 0]) + x[:, 1] * x[:, 2] ** 2 + threefold * np.tanh(x.sum(axis=1))

    inputs = table(4, 20)[0].astype(float)
    exact = np.zeros(inputs.shape)
    for order in permutations(range(4)):
        scores = [score(inputs * np.isin(range(4), order[:known])) for known in range(5)]
        exact[:, order] += np.diff(scores, axis=0).T / 24
    np.testing.assert_allclose(permutation_shap(score, inputs, orders), exact, atol=tolerance)
