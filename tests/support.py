"""Synthetic inputs and small helpers that the tests share."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import eyefold
from eyefold.core.cohort import Cohort
from eyefold.core.images import Images
from eyefold.readers.cohorts import read_cohort
from eyefold.readers.settings import DataSettings
from eyefold.studies.diagnosis.synthetic import synthetic_cup

ROOT = Path(__file__).parents[1]
TINY_NETWORK = ("model.size=32", "trainer.max_epochs=3", "cv.folds=3", "model.lr=0.001")
COMMAND = (sys.executable, "-m", "eyefold")


def real_data(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the public data set {name} is not beside this checkout")
    return path


def cli(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, check=False, **options)


def read(path, **keys):
    return read_cohort(DataSettings(path=str(path), **keys))


def masks(count, canvas=(50, 90), seed=0):
    random = np.random.default_rng(seed)
    return np.array(
        [synthetic_cup(random, random.uniform(0.2, 0.7), random.uniform(0.4, 0.8), canvas) for _ in range(count)]
    )


def as_images(pixels):
    return Images("mask", *pixels.shape[1:], np.packbits(pixels, axis=-1), np.arange(len(pixels)))


def clinic_table(patients, seed=0, signal=1.5, classes=("normal", "glaucoma")):
    """Two eyes a patient, with a few missing values."""
    random = np.random.default_rng(seed)
    label = np.repeat(np.arange(patients) % len(classes), 2)

    def both_eyes(values):
        return np.repeat(values, 2)

    table = pd.DataFrame(
        {
            "patient": both_eyes([f"S{seed}-{number:04}" for number in range(patients)]),
            "eye": ["OD", "OS"] * patients,
            "diagnosis": np.array(classes)[label],
            "age": both_eyes(random.integers(40, 85, patients)),
            "sex": both_eyes(random.choice(["F", "M"], patients)),
            "rnfl": (
                95 - 10 * signal * label + both_eyes(random.normal(0, 8, patients)) + random.normal(0, 6, len(label))
            ).round(1),
            "iop": (16 + signal * label + random.normal(0, 3, len(label))).round(1),
            "cct": random.normal(550, 30, len(label)).round(2),
        }
    )
    table.loc[random.random(len(table)) < 0.05, "iop"] = np.nan
    return table


def bare_cohort(patients, labels, classes=("normal", "glaucoma")):
    columns = {"item": "", "patient": map(str, patients), "eye": map(str, range(len(labels))), "visit": ""}
    rows = pd.DataFrame({name: values if values == "" else list(values) for name, values in columns.items()})
    return Cohort(rows.assign(label=np.array(classes)[labels]), pd.DataFrame(index=rows.index), classes)


def metric(metrics, name, method="model", level="eye", split="out_of_fold"):
    found = metrics[(metrics[["method", "level", "split", "metric"]] == [method, level, split, name]).all(axis=1)]
    return found.iloc[-1]


def risks(predictions, method="model"):
    own = predictions[predictions["method"] == method] if "method" in predictions else predictions
    return own.sort_values(["patient", "eye"]).filter(like="probability_").to_numpy()


def interrupt_in_epoch(monkeypatch, epoch):
    """Press Ctrl-C once, at a network's first step in this epoch. Returns the list of every step's epoch."""
    epochs, step = [], eyefold.ImageClassifier.training_step

    def counting(self, batch, index):
        epochs.append(self.current_epoch)
        if epochs.count(epoch) == 1:
            raise KeyboardInterrupt
        return step(self, batch, index)

    monkeypatch.setattr(eyefold.ImageClassifier, "training_step", counting)
    return epochs


def exported(run, table):
    """What the run's ONNX bundle gives for a table, by its own example."""
    example = runpy.run_path(str(run.export(out="bundle") / "example.py"))
    inputs = {
        name: table[name].to_numpy(float) if kind == "number" else table[name].fillna("").to_numpy(object)
        for name, kind in example["MODEL"]["columns"].items()
    }
    return pd.DataFrame(example["outputs"](inputs), columns=example["MODEL"]["outputs"])


TRIES = int(os.environ.get("EYEFOLD_FUZZ", "40"))
PIECES = [b"", b"\0", b"\xff", b"\x7f\xff\xff\xff", b"1e999", b"1,234", "µ٣".encode(), *map(str.encode, ',;\t"\n\r-= ')]


def damaged(path, content, edits):
    """Each edit is a place from 0 to 1, a count of bytes to take out there, and what to put in."""
    content = bytearray(content)
    for place, length, piece in edits:
        content[int(place * len(content)) : int(place * len(content)) + length] = piece
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_bytes(content)
    return Path(path)
