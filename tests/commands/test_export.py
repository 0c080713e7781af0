import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import ROOT, clinic_table, risks

import eyefold
from eyefold import EyefoldError

onnxruntime = pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.usefixtures("no_figures")


def example(bundle, *files, without=("eyefold", "torch")):
    code = (
        f"import runpy, sys; sys.modules.update(dict.fromkeys({without})); sys.argv.pop(0); "
        "runpy.run_path(sys.argv[0], run_name='__main__')"
    )
    result = subprocess.run(
        [sys.executable, "-c", code, bundle / "example.py", *files], capture_output=True, text=True, check=True
    )
    return np.array([list(json.loads(line)["probabilities"].values()) for line in result.stdout.splitlines()])


def assert_nothing_private(bundle, *words):
    content = b"".join(path.read_bytes() for path in bundle.iterdir())
    assert not [
        word
        for word in (*words, str(ROOT), sys.prefix, str(Path.cwd().parent), "site-packages")
        if word.encode() in content
    ]


def test_onnx_takes_masks_as_read_from_disk(image_run, other_cups):
    bundle, expected = image_run.export(out="bundle"), image_run.predict(other_cups / "masks")
    files = [
        sorted((other_cups / "masks" / row.label / row.patient / row.eye).iterdir()) for row in expected.itertuples()
    ]
    masks, order = (
        np.array([np.asarray(Image.open(file).convert("L")) for eye in files for file in eye]),
        np.random.default_rng(0).permutation(48),
    )
    session = onnxruntime.InferenceSession(bundle / "model.onnx")
    for pixels in (masks, masks // 255, 255 - masks):
        (found,) = session.run(["probabilities"], {"masks": pixels[order], "eye_index": np.arange(48)[order] // 2})
        np.testing.assert_allclose(found, risks(expected), atol=1e-4)
    np.testing.assert_allclose(example(bundle, *files[0]), risks(expected)[:1], atol=1e-4)
    assert_nothing_private(bundle, "synthetic0-")
    card = (bundle / "MODEL_CARD.md").read_text("utf-8")
    assert all(
        words in card for words in ("For research use only", "synthetic data", f"{image_run.model().threshold():.4f}")
    )
    plain = image_run.export(format="torch", out="plain")
    np.testing.assert_allclose(example(plain, *files[0], without=("eyefold",)), risks(expected)[:1], atol=1e-4)
    assert_nothing_private(plain, "synthetic0-")


@pytest.mark.parametrize(
    ("keys", "classes", "kind"),
    [
        ("logistic", 2, "onnx"),
        ("logistic", 3, "onnx"),
        ("mlp", 3, "onnx"),
        ("mlp", 2, "torch"),
        ("random_forest model.trees=9", 2, "onnx"),
        ("boosting model.trees=9", 3, "onnx"),
    ],
)
def test_table_models_take_raw_columns(keys, classes, kind):
    names = ("normal", "glaucoma", "suspect")[:classes]
    clinic_table(45, classes=names).to_csv("t.csv", index=False)
    run = eyefold.train(*f"model={keys}".split(), "cv.folds=2", data={"path": "t.csv", "classes": names})
    bundle = run.export(format=kind, out="bundle")
    found = example(bundle, "t.csv", without=("eyefold", "torch")[: 1 + (kind == "onnx")])
    np.testing.assert_allclose(found, risks(run.predict("t.csv")), atol=1e-4)
    assert_nothing_private(bundle, "S0-00")


def test_an_export_that_disagrees_with_predict_is_not_written(table_run, monkeypatch):
    monkeypatch.setattr("eyefold.engine.export.onnx_tables._term", lambda graph, term: graph.op("Mul", "age", 0.01))
    with pytest.raises(EyefoldError, match="differs from `predict`"):
        table_run.export(out="bundle")
    assert not list(Path().iterdir())


def test_large_weights_go_in_a_file_beside_the_model(clinic, monkeypatch):
    monkeypatch.setattr("eyefold.engine.export.graph.LARGEST_INLINE_BYTES", 0)
    bundle = eyefold.train("model=mlp", "cv.folds=2", data=clinic).export(out="bundle")
    assert (bundle / "model.onnx.data").stat().st_size > (bundle / "model.onnx").stat().st_size
