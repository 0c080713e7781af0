"""Every feature through the shell, Python and its export, at the usual size and ten times it, on synthetic data.

python scripts/bench/everything.py [NAME ...]      `masks_40000` is run only if named
"""

import contextlib
import io
import pkgutil
import sys
import tempfile
from functools import partial
from importlib import import_module
from pathlib import Path

import exported
import numpy as np
from common import command_seconds, print_machine, seconds
from PIL import Image

import eyefold
from eyefold.anatomy.synthetic import synthetic_scan
from eyefold.studies.clustering.synthetic import synthetic_oct
from eyefold.studies.regression.synthetic import synthetic_rims
from eyefold.studies.staging.synthetic import synthetic_corneas
from eyefold.studies.treatment.synthetic import FEATURES, synthetic_trial

SEED = 97


def masks(count):
    return eyefold.write_synthetic_cohort("data", count // 12, seed=SEED) / "masks"


def scans(count):
    Path("data").mkdir()
    for number in range(count):
        pixels = synthetic_scan(np.random.default_rng([SEED, number]), (496, 768)).as_saved()
        Image.fromarray(pixels).save(f"data/{number}.png", compress_level=1)
    return Path("data")


def saved(table):
    table.to_csv("data.csv", index=False)
    return Path("data.csv")


def oct_table(eyes):
    return saved(synthetic_oct(SEED, eyes // 2, eyes - eyes // 2))


USUAL, BRIEF = "train predict evaluate explain export", "trainer.max_epochs=1 cv.folds=2"
# Name → its usual size, what makes data of a size, its overrides, and the commands to time.
FEATURES_TO_TIME = {
    "cnn5": (360, masks, BRIEF, USUAL),
    "cupnet": (360, masks, "model=cupnet trainer.max_epochs=4 cv.folds=2", USUAL),
    "resnet18": (180, masks, f"model=resnet18 model.pretrained=false {BRIEF}", "train predict export"),
    "fusion": (360, masks, f"data.table=data/clinic.csv {BRIEF}", "train"),
    "logistic": (400, oct_table, "model=logistic", f"{USUAL} describe compare tune sweep"),
    "mlp": (400, oct_table, "model=mlp", "train explain export"),
    "random_forest": (400, oct_table, "model=random_forest", "train predict explain export"),
    "boosting": (400, oct_table, "model=boosting", "train explain"),
    "clustering": (109, oct_table, "experiment=oct_clustering", USUAL),
    "staging": (
        316,
        lambda size: saved(synthetic_corneas(SEED, size)),
        "experiment=keratoconus",
        "train predict evaluate explain",
    ),
    "regression": (
        741,
        lambda size: saved(synthetic_rims(SEED, size)),
        "experiment=rim_width data.targets=[BMO*] data.features=[RNFL*,Age,MD]",
        USUAL,
    ),
    "treatment": (
        60,
        lambda size: saved(synthetic_trial(SEED, size // 2)),
        "experiment=angle_closure data.arm=treatment data.before=IOP_pre data.targets=IOP_post "
        f"data.features=[{','.join(FEATURES)}]",
        USUAL,
    ),
    "B-scans": (100, scans, "", "segment"),
}


def time_feature(data, overrides, commands):
    """Command → cells of the table."""
    source = f"data.path={data}"
    training = [source, "cv.test=0.2", *overrides.split()]
    arguments = {
        "train": training,
        "tune": training,
        "sweep": [*training, "seed=0,1,2"],
        "describe": [source],
        "segment": [source],
        "predict": ["run=train_shell", source],
        "compare": ["runs=[train_shell,train_python]"],
    }
    cells = {}
    for command in commands.split():
        given, ending = arguments.get(command, ["run=train_shell"]), ".csv" * (command == "predict")
        words = ["train", "-m"] if command == "sweep" else [command]
        shell, peak = command_seconds(*words, *given, f"out={command}_shell{ending}")
        with contextlib.redirect_stdout(io.StringIO()):
            python = seconds(partial(getattr(eyefold, command), *given, f"out={command}_python{ending}"))
        cells[command] = f"{shell:.1f} | {python:.1f} | {peak:.1f}"
    if "export" in cells:
        shell, peak = command_seconds("export_shell", data, program=[exported.__file__])
        python = seconds(partial(exported.score, "export_shell", data))
        cells["exported model"] = f"{shell:.1f} | {python:.2f} | {peak:.1f}"
    return cells


if __name__ == "__main__":
    print_machine("scikit-learn", "onnxruntime")
    for module in pkgutil.walk_packages(eyefold.__path__, "eyefold."):  # imports count in the shell's column only
        if module.name != "eyefold.__main__":
            import_module(module.name)
    print("| Feature | Command | Shell | Python | GB | At 10×: shell | Python | GB |")
    for name in sys.argv[1:] or FEATURES_TO_TIME:
        if name == "masks_40000":
            with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
                taken, peak = command_seconds("train", f"data.path={masks(40_008)}", *BRIEF.split())
            print(f"cnn5 on 40,008 masks, one epoch and two folds: {taken:.0f} s, {peak:.1f} GB")
            continue
        (usual, make, overrides, commands), found = FEATURES_TO_TIME[name], []
        for size in (usual, 10 * usual):
            with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
                found.append(time_feature(make(size), overrides, commands))
        for place, command in enumerate(found[0]):
            title = "" if place else f"{name}, {usual}"
            print(f"| {title} | {command} | {found[0][command]} | {found[1][command]} |", flush=True)
