import json
import shutil
import socket
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from sklearn.metrics import roc_auc_score
from support import TINY_NETWORK, metric, read, risks

import eyefold
from eyefold import EyefoldError

pytestmark = pytest.mark.usefixtures("no_figures")


def test_the_run_folder_keeps_its_contract(image_run):
    folder, predictions = image_run.folder, image_run.predictions
    columns = [
        "method",
        "repeat",
        "fold",
        "patient",
        "eye",
        "visit",
        "label",
        "prediction",
        "probability_normal",
        "probability_glaucoma",
    ]
    assert list(predictions.columns) == columns
    assert predictions["method"].value_counts().to_dict() == {"model": 36, "cup_area": 36}
    assert len(pd.read_csv(folder / "scan_predictions.csv")) == 2 * 72
    splits = pd.read_csv(folder / "splits.csv")
    assert not splits.duplicated(["fold", "patient"]).any()
    assert len(predictions.merge(splits.query("role == 'test'"))) == len(predictions)
    assert pd.read_csv(folder / "folds/repeat1_fold1/log.csv")["epoch"].tolist() == [1, 2, 3]
    assert list(json.loads((folder / "metrics.json").read_text())[0]) == [
        "method",
        "level",
        "split",
        "target",
        "metric",
        "value",
        "low",
        "high",
    ]
    own = predictions.query("method == 'model'")
    assert metric(image_run.metrics, "auc")["value"] == pytest.approx(
        roc_auc_score(own["label"] == "glaucoma", own["probability_glaucoma"])
    )
    assert metric(image_run.metrics, "auc")["value"] > 0.8


def test_a_moved_run_predicts_the_mean_of_its_folds_offline(image_run, other_cups, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("the network was touched"))
    moved = shutil.copytree(image_run.folder, "moved run é", ignore=shutil.ignore_patterns("folds"))
    found = eyefold.open_run(moved).predict(other_cups / "masks", out="new.csv")
    assert list(pd.read_csv("new.csv").columns) == list(image_run.predictions.columns[3:])
    cohort, held_out = read(other_cups / "masks"), image_run.held_out(image_run.own_data())
    np.testing.assert_allclose(
        risks(found), np.mean([risks(model.predict(cohort)["eye"]) for _, model in held_out.parts], axis=0)
    )
    patient = next((other_cups / "masks" / "normal").iterdir())
    for path, eyes in ((patient.parent, 12), (patient, 2), (patient / "OD", 1)):
        part = image_run.predict(path)
        assert len(part) == eyes
        np.testing.assert_allclose(risks(part), risks(found.merge(part[["patient", "eye"]])), atol=1e-5)
    assert len(image_run.predict(patient / "OD" / "1.png")) == 1


def test_predict_refuses_another_kind_of_input_and_spares_other_files(image_run, cups, clinic):
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (50, 90), np.uint8)).save("scan.png")
    Image.open(next(cups.rglob("1.png"))).resize((180, 100)).save("large.png")
    for path, message in (
        ("scan.png", "greyscale scan.*trained on a binary mask"),
        ("large.png", "expects 90×50"),
        (clinic, "trained on images"),
    ):
        with pytest.raises(EyefoldError, match=message):
            image_run.predict(path)
    with pytest.raises(EyefoldError, match="not overwritten"):
        image_run.predict(cups / "masks", out=image_run.folder / "predictions.csv")


def test_explain_draws_each_scan_with_the_fold_that_held_it_out(image_run):
    from eyefold.networks.gradcam import grad_cam

    image_run.explain(out="maps", layer="features.7", target="glaucoma")
    index, maps = pd.read_csv("maps/heatmaps.csv"), np.load("maps/heatmaps.npz")["heatmaps"]
    assert (maps.shape, len(list(Path("maps/sheets").iterdir()))) == ((72, 8, 8), 36)
    assert Image.open(Path("maps", index["overlay"][0])).size == (90, 50)
    row, own = 41, image_run.predictions.query("method == 'model'")
    assert index.merge(own, on=["patient", "eye"]).eval("prediction_x == prediction_y").all()
    network = (
        image_run.model()
        .members[own.set_index("patient")["fold"][index["patient"][row]].iloc[0] - 1]
        .scorers[0]
        .network()
    )
    expected = grad_cam(network, image_run.own_data().images.take(np.array([row])), np.array([1]), "features.7")
    np.testing.assert_allclose(maps[row], expected[0], atol=1e-6)
    assert Path("maps/tables/heatmap_randomisation.csv").exists()


def test_the_baseline_learns_its_direction(image_run, cups):
    run = eyefold.train(*TINY_NETWORK, "trainer.max_epochs=1", "data.positive=normal", data=cups / "masks")
    assert metric(run.metrics, "auc", "cup_area")["value"] == pytest.approx(
        metric(image_run.metrics, "auc", "cup_area")["value"]
    )
    assert "lower cup area points to normal" in run.report.read_text("utf-8")


def test_splitting_by_image_shows_the_patient_score_beside_it(image_run, cups):
    run = eyefold.train("cv=by_image", *TINY_NETWORK, data=cups / "masks")
    assert pd.read_csv(run.folder / "splits.csv").duplicated(["fold", "patient"]).any()
    np.testing.assert_array_equal(risks(run.predictions, "by_patient"), risks(image_run.predictions))
    assert risks(run.predictions).shape == (36, 2)
    assert all(words in run.record["summary"]["headline"] for words in ("split by image", "split by patient"))


def test_three_unbalanced_classes_of_greyscale_scans(cups):
    random = np.random.default_rng(0)
    for path in (cups / "masks").rglob("*.png"):
        label, patient, eye, name = path.parts[-4:]
        if name == "1.png" or eye == "OD":
            target = Path(
                "scans", "suspect" if patient[-1] in "59" or patient.endswith("13") else label, patient, eye, name
            )
            target.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(
                (np.asarray(Image.open(path)) * 120 + random.integers(0, 120, (50, 90))).astype(np.uint8)
            ).save(target)
    run = eyefold.train(*TINY_NETWORK, "data.classes=[normal,suspect,glaucoma]", "cv.repeats=2", data="scans")
    assert run.record["input"]["canvas"]["kind"] == "greyscale"
    assert risks(run.predictions, "brightness").shape == (72, 3)
    np.testing.assert_allclose(risks(run.predictions).sum(axis=1), 1)
    aucs = run.metrics.query(
        "method == 'model' and level == 'eye' and split == 'out_of_fold' and metric == 'auc'"
    ).set_index("target")["value"]
    assert aucs.pop("all") == pytest.approx(aucs.mean())
    assert (run.export(format="torch", out="bundle") / "network6.safetensors").exists()


def test_weights_that_cannot_be_had_are_an_error_before_training(cups, monkeypatch):
    def offline(*_, **__):
        raise OSError("no connection")

    monkeypatch.setattr("timm.models._builder.load_state_dict_from_hf", offline)
    with pytest.raises(EyefoldError, match=r"(?s)resnet18.tv_in1k could not be loaded.*model.pretrained=false"):
        eyefold.train("model=resnet18", data=cups / "masks")
    with pytest.raises(EyefoldError, match="Did you mean resnet34"):
        eyefold.train("model=resnet18", "model.name=resnet_34", data=cups / "masks")
    assert not Path("checkpoints").exists()


def test_a_timm_comparator_runs_on_the_same_folds(cups):
    Path("conf/model").mkdir(parents=True)
    Path("conf/model/small.yaml").write_text("defaults: [resnet18, _self_]\nname: test_resnet\npretrained: false\n")
    run = eyefold.train(
        *TINY_NETWORK, "experiment=paper", "comparators=[small]", config_dir="conf", data=cups / "masks"
    )
    assert run.predictions.groupby(["patient", "fold"])["method"].nunique().eq(3).all()
    assert set(pd.read_csv(run.folder / "tables/confusion.csv")["method"]) == {"model", "small"}
    assert (run.folder / "figures/heatmaps_class2.svg").exists()
    assert "Probabilities were not calibrated. The threshold was fixed at 0.5." in run.report.read_text("utf-8")


def test_fine_tuning_starts_from_the_earlier_weights_and_notices_its_patients(image_run, cups, other_cups):
    with pytest.raises(EyefoldError, match="was trained on 18 patients in this data"):
        eyefold.train(*TINY_NETWORK, data=cups / "masks", init=image_run)
    run = eyefold.train(*TINY_NETWORK, "model.lr=1e-9", data=other_cups / "masks", init=image_run)
    before, after = (
        each.model().members[0].scorers[0].network().backbone.features[4].weight for each in (image_run, run)
    )
    torch.testing.assert_close(before, after)
    with pytest.raises(EyefoldError, match="was trained on 18 patients"):
        run.evaluate(cups / "masks", out="checked")


def test_fusion_beats_each_part_and_lists_eyes_that_fail_to_join():
    folder = eyefold.write_synthetic_cohort(Path("cohort"), patients=200, scans=1, separation=1.2, canvas=(40, 64))
    table = pd.read_csv(folder / "clinic.csv")
    table.drop(index=[4]).replace({"OD": "R"}).to_csv(folder / "clinic.csv", index=False)
    run = eyefold.train(
        *TINY_NETWORK,
        "data.batch_size=32",
        "model.lr=1e-4",
        data={"path": folder / "masks", "table": folder / "clinic.csv"},
    )
    auc = {name: metric(run.metrics, "auc", name)["value"] for name in ("model", "image_only", "table_only")}
    assert auc["model"] > max(auc["image_only"], auc["table_only"]) + 0.02
    assert min(auc.values()) > 0.7
    left_out = pd.read_csv(run.folder / "tables/exclusions.csv")
    assert left_out[["patient", "eye", "reason"]].to_numpy().tolist() == [
        [table["patient"][4], "OD", "not in the clinic table"]
    ]
    assert len(run.predict({"path": folder / "masks", "table": folder / "clinic.csv"})) == 399
    assert (run.export(out="bundle") / "model.onnx").exists()
