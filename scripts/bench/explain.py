"""SHAP values of a forest and an MLP, beside the shap library, on synthetic OCT tables. One core each."""

import warnings
from functools import partial

import numpy as np
import shap
from common import print_machine, print_row, seconds
from sklearn.ensemble import RandomForestClassifier
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from eyefold.estimators.predictors import Layers, Trees
from eyefold.estimators.shapley import permutation_shap, tree_shap
from eyefold.studies.clustering.synthetic import synthetic_oct
from eyefold.studies.diagnosis.shap_values import PERMUTATIONS


def contestants(inputs, labels):
    forest = RandomForestClassifier(200, random_state=0).fit(inputs, labels)
    mlp = MLPClassifier((64, 64, 64), max_iter=20, random_state=0).fit(inputs, labels)
    layers, width = Layers(mlp.coefs_, mlp.intercepts_, 2), inputs.shape[1]

    def score(rows):
        return layers.logits(rows)[:, 1]

    explainer = shap.PermutationExplainer(score, np.zeros((1, width)))
    return {
        "Forest": (
            partial(tree_shap, Trees.from_forest(forest), weights=np.array([0, 1])),
            partial(shap.TreeExplainer(forest).shap_values, check_additivity=False),
        ),
        "MLP": (
            partial(permutation_shap, score, orders=PERMUTATIONS),
            partial(explainer, max_evals=PERMUTATIONS * (2 * width + 1), silent=True),
        ),
    }


print_machine("shap", "numba")
with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
    for eyes in (400, 4000):
        table = synthetic_oct(53, eyes // 2, eyes // 2).sample(frac=1, random_state=0)
        numbers = table.select_dtypes("float")
        inputs, held_out = ((numbers - numbers.mean()) / numbers.std()).to_numpy(), eyes // 5
        labels = (table["diagnosis"] == "glaucoma").to_numpy()
        for name, (ours, theirs) in contestants(inputs[held_out:], labels[held_out:]).items():
            print(f"{name}: a fold of {eyes:,} eyes with {inputs.shape[1]} features")
            ours(inputs[:2]), theirs(inputs[:2])  # compiling is not timed
            taken = [seconds(partial(each, inputs[:held_out]), 3) for each in (ours, theirs)]
            print_row("eyefold", taken[0], taken[0])
            print_row("shap", taken[1], taken[0])
