"""`pytest -m gpu` compares a GPU with the CPU. EYEFOLD_DEVICE=cpu rehearses those tests without one."""

import os
from pathlib import Path

import numpy as np
import pytest
import torch
from support import TINY_NETWORK, interrupt_in_epoch, metric, risks

import eyefold
from eyefold import EyefoldError
from eyefold.engine.devices import choose_device

pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture
def device():
    if not (name := os.environ.get("EYEFOLD_DEVICE")) and (name := choose_device("auto")) == "cpu":
        pytest.skip("torch finds no GPU")
    return f"trainer.accelerator={name}"


@pytest.mark.parametrize(("cuda", "mps", "chosen"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")])
def test_auto_takes_the_best_device_present(monkeypatch, cuda, mps, chosen):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert choose_device("auto") == chosen


def test_running_out_of_memory_names_the_cure(cups, monkeypatch):
    def exhausted(*_):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    monkeypatch.setattr(eyefold.ImageClassifier, "training_step", exhausted)
    with pytest.raises(EyefoldError, match=r"data\.batch_size"):
        eyefold.train(*TINY_NETWORK, data=cups / "masks")


@pytest.mark.gpu
@pytest.mark.parametrize("model", ["model=cnn5", "model=cupnet", "model=resnet18 model.pretrained=false"])
def test_predictions_and_heatmaps_agree_with_the_cpu(device, cups, model):
    run = eyefold.train(
        device,
        *model.split(),
        "model.size=64",
        "trainer.max_epochs=2",
        "cv.folds=2",
        "calibrate=false",
        "threshold=0.5",
        data=cups / "masks",
        out="run",
    )
    choices = (device, "trainer.accelerator=cpu")
    np.testing.assert_allclose(*(risks(run.predict(cups / "masks", each)) for each in choices), atol=5e-3)
    ours, theirs = (
        np.concatenate(
            [maps.ravel() for maps in np.load(run.explain(None, each, out=str(place)).parent / "heatmaps.npz").values()]
        )
        for place, each in enumerate(choices)
    )
    assert np.linalg.norm(ours - theirs) <= 0.03 * np.linalg.norm(theirs)  # CUDA convolves in TF32


@pytest.mark.gpu
@pytest.mark.parametrize("order", [1, -1])
def test_a_run_resumes_and_exports_on_the_other_device(device, cups, image_run, monkeypatch, order):
    first, second = (device, "trainer.accelerator=cpu")[::order]
    epochs = interrupt_in_epoch(monkeypatch, 1)
    with pytest.raises(KeyboardInterrupt):
        eyefold.train(first, *TINY_NETWORK, data=cups / "masks", out="run")
    done, run = len(epochs), eyefold.train(second, *TINY_NETWORK, data=cups / "masks", out="run")
    assert epochs[done] == 1
    assert metric(run.metrics, "auc")["value"] > metric(image_run.metrics, "auc")["value"] - 0.2
    assert Path(run.export(format="torch", out="bundle"), "MODEL_CARD.md").exists()


@pytest.mark.gpu
def test_mixed_precision_stays_finite_and_as_accurate(device, cups, other_cups):
    found = []
    for precision in ("float32", "bfloat16"):
        run = eyefold.train(
            device,
            *TINY_NETWORK,
            "trainer.max_epochs=10",
            f"trainer.precision={precision}",
            data=cups / "masks",
            out=precision,
        )
        assert np.isfinite(risks(run.predictions)).all()
        found.append(
            metric(run.evaluate(other_cups / "masks", out=f"{precision}_new"), "auc", split="external")["value"]
        )
    assert found[1] > max(found[0] - 0.1, 0.75)
