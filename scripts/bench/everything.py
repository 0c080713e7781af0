"""Every feature through the shell, Python and its export, at the usual size and ten times it, on synthetic data.

python scripts/bench/everything.py [NAME ...]      `masks_40000` is run only if named
"""

import contextlib
import io
import runpy
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import command_seconds, print_machine, seconds
from PIL import Image

import eyefold
from eyefold.studies.clustering.synthetic import synthetic_oct
from eyefold.studies.regression.synthetic import synthetic_rims
from eyefold.studies.staging.synthetic import synthetic_corneas
from eyefold.studies.treatment.synthetic import FEATURES, synthetic_trial

SEED = 41


def masks(patients):
    return eyefold.write_synthetic_cohort(Path("data"), patients, seed=SEED) / "masks"


def saved(table):
    table.to_csv("data.csv", index=False)
    return Path("data.csv")


def oct_table(eyes):
    return saved(synthetic_oct(SEED, eyes // 2, eyes - eyes // 2))


OPENING = ("predict", "evaluate", "explain", "export")
# Name → its usual size, what makes data of a size, its overrides, and the commands to time after `train`.
FEATURES_TO_TIME = {
    "cnn5": (360, lambda size: masks(size // 12), "trainer.max_epochs=1 cv.folds=2", OPENING),
    "cupnet": (
        360,
        lambda size: masks(size // 12),
        "model=cupnet trainer.max_epochs=4 cv.folds=2",
        ("predict", "export"),
    ),
    "logistic": (400, oct_table, "model=logistic", (*OPENING, "describe", "compare", "tune")),
    "mlp": (400, oct_table, "model=mlp", ("explain",)),
    "random_forest": (400, oct_table, "model=random_forest", ("predict", "explain", "export")),
    "clustering": (109, oct_table, "experiment=oct_clustering", OPENING),
    "staging": (316, lambda size: saved(synthetic_corneas(SEED, size)), "experiment=keratoconus", OPENING[:3]),
    "regression": (
        741,
        lambda size: saved(synthetic_rims(SEED, size)),
        "experiment=rim_width data.targets=[BMO*] data.features=[RNFL*,Age,MD]",
        OPENING,
    ),
    "treatment": (
        60,
        lambda size: saved(synthetic_trial(SEED, size // 2)),
        "experiment=angle_closure data.arm=treatment data.before=IOP_pre data.targets=IOP_post "
        f"data.features=[{','.join(FEATURES)}]",
        OPENING,
    ),
}


def exported(bundle, data):
    example = runpy.run_path(f"{bundle}/example.py")
    work = example.get("outputs") or example["probabilities"]
    if data.is_file():
        table, kinds = pd.read_csv(data), example["MODEL"]["columns"]
        return work({name: table[name].to_numpy(float if kind == "number" else object) for name, kind in kinds.items()})
    files = sorted(data.rglob("*.png"))
    for at in range(0, len(files), 36):
        pixels = np.stack([np.asarray(Image.open(file).convert("L")) for file in files[at : at + 36]])
        work({"masks": pixels, "eye_index": np.arange(len(pixels)) // 6})
    return None


def time_feature(data, overrides, commands):
    """Command → cells of the table."""
    training = [f"data.path={data}", "cv.test=0.2", *overrides.split()]
    arguments = {
        "train": training,
        "tune": training,
        "describe": training[:1],
        "compare": ["runs=[train_shell,train_python]"],
    }
    arguments["predict"] = ["run=train_shell", training[0]]
    cells = {}
    for command in ("train", *commands):
        given, ending = arguments.get(command, ["run=train_shell"]), ".csv" * (command == "predict")
        shell, peak = command_seconds(command, *given, f"out={command}_shell{ending}")
        with contextlib.redirect_stdout(io.StringIO()):
            python = seconds(partial(getattr(eyefold, command), *given, f"out={command}_python{ending}"))
        cells[command] = f"{shell:.1f} | {python:.1f} | {peak:.1f}"
    if "export" in commands:
        cells["exported model"] = f" | {seconds(partial(exported, 'export_shell', data)):.2f} | "
    return cells


if __name__ == "__main__":
    print_machine("scikit-learn", "onnxruntime")
    print("| Feature | Command | Shell, s | Python, s | Peak, GB | At 10×: shell | Python | Peak |")
    for name in sys.argv[1:] or FEATURES_TO_TIME:
        if name == "masks_40000":
            with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
                taken, peak = command_seconds("train", f"data.path={masks(3334)}", "trainer.max_epochs=1", "cv.folds=2")
            print(f"cnn5 on 40,008 masks, one epoch and two folds: {taken:.0f} s, {peak:.1f} GB")
            continue
        (usual, make, overrides, commands), found = FEATURES_TO_TIME[name], []
        for size in (usual, 10 * usual):
            with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
                found.append(time_feature(make(size), overrides, commands))
        for command in found[0]:
            print(f"| {name}, {usual} | {command} | {found[0][command]} | {found[1][command]} |", flush=True)
