from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression
from support import clinic_table, read

from eyefold.core.protocols import Context, TrainingSet
from eyefold.core.splits import patient_folds
from eyefold.engine import batched_training
from eyefold.engine.batched_training import LogisticTraining, MlpTraining
from eyefold.engine.calibrated import Calibrated
from eyefold.engine.folds import training_set
from eyefold.engine.table_training import EstimatorTraining, encode
from eyefold.estimators.calibration import choose_threshold, fit_calibration
from eyefold.estimators.encoding import feature_columns
from eyefold.estimators.predictors import Trees
from eyefold.estimators.settings import BoostingSettings, ForestSettings
from eyefold.networks.mlp import Mlp, MlpData
from eyefold.networks.settings import LogisticSettings, MlpSettings
from eyefold.studies.diagnosis.shap_values import shap_values

MLP = MlpSettings("mlp", 3, 16, 1e-3, 1e-3, 5, "all")
METHODS = {
    "logistic": LogisticTraining(LogisticSettings("logistic", 1.0, "paper"), 100),
    "mlp": MlpTraining(MLP, 30, 20),
    "forest": EstimatorTraining(ForestSettings("random_forest", 10, 1, "all")),
    "boosting": EstimatorTraining(BoostingSettings("boosting", 10, 3, 0.1, "all")),
}
CONTEXT = Context(Path("folds"))


def cohort_of(classes=2, patients=61):
    names = ("normal", "glaucoma", "suspect")[:classes]
    clinic_table(patients, classes=names).to_csv("t.csv", index=False)
    return read("t.csv", classes=names)


def everything(cohort):
    return TrainingSet("all", np.arange(len(cohort)), 0)


@pytest.mark.parametrize(("classes", "strength", "extra"), [(2, 1.0, 0), (2, 100.0, 0), (3, 0.1, 0), (2, 1.0, 200)])
def test_logistic_coefficients_equal_liblinear(classes, strength, extra):
    cohort = cohort_of(classes)
    noise = {f"n{i}": column for i, column in enumerate(np.random.default_rng(0).normal(size=(extra, len(cohort))))}
    cohort = replace(
        cohort, columns=cohort.columns.join(cohort.columns.from_dict(noise)), features=(*cohort.features, *noise)
    )
    (scorer,) = LogisticTraining(LogisticSettings("logistic", strength, "all"), 100).fit(
        cohort, [everything(cohort)], CONTEXT
    )
    inputs = scorer.encoder.transform(feature_columns(cohort))
    for output, label in enumerate(range(classes == 2, classes)):
        theirs = LogisticRegression(C=strength, solver="liblinear", tol=1e-10).fit(inputs, cohort.labels == label)
        np.testing.assert_allclose(scorer.predictor.weights[0][:, output], theirs.coef_[0], atol=1e-5)
        np.testing.assert_allclose(scorer.predictor.biases[0][output], theirs.intercept_[0], atol=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_compiled_mlp_follows_torch_autograd_and_adam(classes):
    random = np.random.default_rng(0)
    data = MlpData(random.normal(size=(50, 4)).astype(np.float32), random.integers(classes, size=50), seed=7)
    ours = Mlp(data, classes, MLP, epochs=4, batch_size=20)
    layers = [[torch.tensor(array, requires_grad=True) for array in layer] for layer in ours.layers(ours.state[0])]
    optimizer = torch.optim.Adam([each for layer in layers for each in layer], MLP.lr, weight_decay=MLP.weight_decay)
    for epoch in range(4):
        for rows in np.split(np.random.default_rng([7, epoch, 1]).permutation(50), [20, 40]):
            values = torch.from_numpy(data.inputs[rows])
            for index, (weights, biases) in enumerate(layers):
                values = (values.relu() if index else values) @ weights + biases
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(
                torch.nn.functional.pad(values, (1, 0)), torch.from_numpy(data.labels[rows])
            ).backward()
            optimizer.step()
    ours.advance(4)
    np.testing.assert_allclose(
        ours.best, np.concatenate([each.detach().ravel() for layer in layers for each in layer]), atol=2e-6
    )


@pytest.mark.parametrize("name", ["logistic", "mlp"])
def test_training_folds_together_equals_training_them_in_turn(name):
    cohort = cohort_of()
    sets = [training_set(split, 0) for split in patient_folds(cohort, 3, 0, repeats=2)]
    for together, each in zip(METHODS[name].fit(cohort, sets, CONTEXT), sets, strict=True):
        (alone,) = METHODS[name].fit(cohort, [each], CONTEXT)
        np.testing.assert_array_equal(together.logits(cohort), alone.logits(cohort))


def test_an_interrupted_mlp_resumes_to_the_same_weights(monkeypatch):
    monkeypatch.setattr(batched_training, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr("eyefold.networks.mlp.ROWS_PER_STEP", 1)
    cohort, shares = cohort_of(), []
    (whole,) = METHODS["mlp"].fit(cohort, [everything(cohort)], CONTEXT)

    def stop(share, _):
        if share > 0.15:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(METHODS["mlp"].fit(cohort, [everything(cohort)], replace(CONTEXT, progress=stop)))
    (resumed,) = METHODS["mlp"].fit(
        cohort, [everything(cohort)], replace(CONTEXT, progress=lambda share, _: shares.append(share))
    )
    assert shares[0] > 0.15
    np.testing.assert_array_equal(whole.logits(cohort), resumed.logits(cohort))


@pytest.mark.parametrize("name", METHODS)
def test_nothing_is_learnt_from_test_rows(name):
    cohort = cohort_of()
    split = patient_folds(cohort, 3, 0)[0]
    columns, rows = cohort.columns.copy(), cohort.rows.copy()
    columns.loc[split.test, ["rnfl", "iop", "sex"]], rows.loc[split.test, "label"] = [1e4, -5.0, "X"], "normal"
    method = Calibrated((METHODS[name],), "folds", True, "youden")
    first, second = (
        next(method.fit(each, [training_set(split, 0)], CONTEXT))
        for each in (cohort, replace(cohort, columns=columns, rows=rows))
    )
    assert first.predict(cohort)["eye"].equals(second.predict(cohort)["eye"])


@pytest.mark.parametrize("name", ["forest", "boosting"])
@pytest.mark.parametrize("classes", [2, 3])
def test_trees_as_arrays_equal_scikit_learn(name, classes):
    cohort = cohort_of(classes)
    data = encode(cohort, feature_columns(cohort), everything(cohort), "all")
    inputs = data.inputs.astype(np.float32)
    theirs = METHODS[name].estimator(0, 80).fit(inputs[:80], data.labels[:80])
    ours = (
        Trees.from_forest(theirs).sums(inputs)
        if name == "forest"
        else softmax(Trees.from_boosting(theirs).sums(inputs), axis=1)
    )
    np.testing.assert_allclose(ours, theirs.predict_proba(inputs), atol=1e-9)


def test_trees_with_wild_indices_are_refused():
    cohort = cohort_of()
    (scorer,) = METHODS["forest"].fit(cohort, [everything(cohort)], CONTEXT)
    scorer.predictor.right[0] = 10**6
    with pytest.raises(ValueError, match="do not fit"):
        scorer.logits(cohort)


@pytest.mark.parametrize("name", METHODS)
def test_shap_values_add_up_from_one_base_and_find_the_signal(name):
    cohort = cohort_of()
    (scorer,) = METHODS[name].fit(cohort, [everything(cohort)], CONTEXT)
    values = shap_values(scorer, cohort, 1)
    assert np.ptp(values.pop("(base value)")) < 1e-5
    assert values.abs().mean().idxmax() == "rnfl"
    assert values["rnfl"].corr(cohort.columns["rnfl"]) < -0.7


def test_the_papers_rule_keeps_strong_features_only():
    cohort = cohort_of(patients=200)
    assert encode(cohort, feature_columns(cohort), everything(cohort), "paper").encoder.columns == ["rnfl"]


def test_calibration_recovers_true_risks_from_overconfident_scores():
    random = np.random.default_rng(0)
    odds = random.normal(1, 1.5, 4000)
    labels, logits = (random.random(4000) < expit(odds)).astype(int), np.column_stack([odds * 0, 4 * odds - 3])[:, None]
    risks = fit_calibration(logits, labels, np.bincount(labels) / 4000).probabilities(logits)[:, 1]
    assert np.abs(risks - expit(odds)).max() < 0.03


@given(st.integers(0, 999), st.integers(2, 12), st.floats(-30, 30))
def test_calibration_on_a_few_eyes_is_never_backwards_or_certain(seed, eyes, separation):
    labels = np.arange(eyes) % 2
    logits = np.column_stack([labels * 0, np.random.default_rng(seed).normal(labels * separation)])[:, None]
    calibration = fit_calibration(logits, labels, np.array([0.5, 0.5]))
    assert calibration.slopes[0] > 0
    assert calibration.probabilities(logits).min() > 1e-4


def test_thresholds_by_hand():
    risks, diseased = np.array([0.1, 0.2, 0.3, 0.7, 0.4, 0.6, 0.8, 0.9]), np.arange(8) >= 4
    assert choose_threshold(risks, diseased, "youden") == pytest.approx(0.35)
    assert choose_threshold(risks, diseased, "specificity:0.95") == pytest.approx(0.75)
