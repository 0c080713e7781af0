import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.metrics import mean_absolute_error, r2_score
from support import exported, metric, real_data

import eyefold
from eyefold import EyefoldError
from eyefold.studies.regression.explanations import sectors_of, shap_values
from eyefold.studies.regression.synthetic import synthetic_rims

STUDY, NEW = "experiment=rim_width", "checkpoints/synthetic_data/regression/new_eyes.csv"
KEYS = {"path": "rims.csv", "targets": ["BMO-MRW G", "BMO-MRW TI"], "features": ["RNFL G", "RNFL TI", "Age"]}
pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture
def rims():
    synthetic_rims(0, 150).to_csv("rims.csv", index=False)
    return pd.read_csv("rims.csv")


def test_every_command_works_on_the_generated_cohort():
    run = eyefold.train(STUDY, "report.by=[eye]", out="run")
    own, scores = run.predictions.query("method == 'model'"), run.metrics.query("target == 'BMO-MRW T'")
    for name, theirs in (("r2", r2_score), ("mae", mean_absolute_error)):
        assert metric(scores, name)["value"] == pytest.approx(theirs(own["BMO-MRW T"], own["predicted_BMO-MRW T"]))
    assert 0.87 < metric(run.metrics, "coverage")["value"] < 0.93
    assert 0.87 < metric(run.evaluate(NEW, out="external"), "coverage", split="external")["value"] < 0.93
    used = set(pd.read_csv(run.folder / "tables/shap.csv")["feature"])
    assert len(used & {"MD", "VFI"}) <= 1 and "Age" in used
    pd.read_csv(NEW).drop(columns=list(run.expects.targets)).to_csv("unmeasured.csv", index=False)
    found, bundle = run.predict("unmeasured.csv", out="new.csv"), exported(run, pd.read_csv(NEW))
    np.testing.assert_allclose(bundle, found[bundle.columns], atol=1e-6)
    assert found.equals(run.predict("unmeasured.csv", out="new.csv"))
    page = run.explain(None, "data.where=patient=synthetic0-007", out="one_eye").read_text()
    assert "Case 1" in page and "Case 2" not in page
    with pytest.raises(EyefoldError, match="lacks 7 columns"):
        run.evaluate("unmeasured.csv", out="nothing")
    model, eyes = run.model(), run.own_data()
    left_over = model.outputs(eyes)["predicted_BMO-MRW G"] - shap_values(model, eyes, "BMO-MRW G").sum(axis=1)
    assert model.trees and np.ptp(left_over) < 1e-3


def test_the_papers_preset_is_scikit_learns_model_on_four_fifths(rims):
    run = eyefold.train("experiment=paper_rim_width", "cv.folds=2", "model.trees=20", data=KEYS, out="run")
    trained = rims["patient"].isin(run.seen.query("role == 'trained'")["patient"])
    inputs = rims.loc[trained, KEYS["features"]]
    theirs = GradientBoostingRegressor(n_estimators=20, random_state=0).fit(inputs, rims["BMO-MRW G"][trained])
    assert trained.sum() == 120
    np.testing.assert_allclose(
        run.predict("rims.csv")["predicted_BMO-MRW G"][trained], theirs.predict(inputs), atol=1e-6
    )


def test_tuning_and_comparing_work_and_noise_gives_nothing(rims):
    rims[KEYS["targets"]] = rims[KEYS["targets"]].sample(frac=1, random_state=0).to_numpy()
    rims.to_csv("rims.csv", index=False)
    tuned = eyefold.tune(STUDY, "cv.folds=2", "search.trials=3", data=KEYS, out="tuned")
    assert metric(tuned.metrics, "r2")["value"] < 0.02
    assert {"model.trees", "model.depth", "model.lr"} < set(pd.read_csv(tuned.folder / "tables/tuning.csv"))
    plain = eyefold.train(STUDY, "cv.folds=2", data=KEYS, out="plain")
    difference = eyefold.compare(runs=[tuned, plain], out="compared")["difference"][0]
    assert difference == pytest.approx(metric(tuned.metrics, "mae")["value"] - metric(plain.metrics, "mae")["value"])


def test_a_target_is_never_a_feature(rims):
    run = eyefold.train(STUDY, "cv.folds=2", data=KEYS | {"features": ["* G", "* TI"]}, out="run")
    assert set(run.expects.features) == {"RNFL G", "RNFL TI"}
    for keys, message in (
        ({"features": ["BMO-MRW G"]}, "cannot be a feature"),
        ({"features": []}, "List the features"),
        ({"targets": []}, "data.targets"),
    ):
        with pytest.raises(EyefoldError, match=message):
            eyefold.train(STUDY, data=KEYS | keys, out="other")


def test_sectors_are_known_by_their_names():
    names = ("Global", "Tmp", "Superotemporal", "TI", "Nas", "nasal superior", "NI")
    assert list(sectors_of(tuple(f"BMO-MRW {name} (µm)" for name in names))) == ["G", "T", "TS", "TI", "N", "NS", "NI"]
    assert not sectors_of(("MD", "PSD"))


def test_on_spectralis_it_is_as_good_as_the_papers_model_and_ridge():
    targets = [f"BMO.{name}" for name in ("G", "T", "TS", "TI", "N", "NS", "NI")]
    keys = {
        "path": real_data("tables/spectralis.csv"),
        "targets": targets,
        "features": ["Rim3.5.*", "Age", "Scan.Focus"],
    }
    metrics = eyefold.train(STUDY, data=keys, out="run").metrics
    assert metric(metrics, "r2")["value"] >= max(0.488, metric(metrics, "r2", "ridge")["value"])
    assert 0.87 < metric(metrics, "coverage")["value"] < 0.93
