"""Kill each long command at random, starve it of disk, and run it twice at once, on synthetic data.

After each, the same command must end with the tables of an undisturbed run. python scripts/break_it.py [--kills 2]
"""

import argparse
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import eyefold
from eyefold.anatomy.synthetic import synthetic_scan
from eyefold.studies.staging.synthetic import synthetic_corneas

MASKS = "data.path=synthetic/masks cv.folds=2 trainer.max_epochs=4"
TABLE = "data.path=synthetic/clinic.csv cv.folds=2"
COMMANDS = {
    "cupnet": f"train model=cupnet {MASKS} cv.test=0.3",
    "cnn5": f"train model.size=64 {MASKS} cv.test=0.3",
    "tune": f"tune model=boosting search.trials=4 {TABLE}",
    "grid": f"train -m model=random_forest,boosting {TABLE}",
    "clustering": "train experiment=oct_clustering",
    "staging": "train experiment=keratoconus data.path=corneas.csv",
    "regression": "train experiment=rim_width",
    "treatment": "train experiment=angle_closure",
    "evaluate": "evaluate run=cnn5",
    "explain": "explain run=cupnet",
    "compare": "compare runs=[cnn5,cupnet]",
    "export": "export run=regression",
    "describe": "describe data.path=synthetic/clinic.csv",
    "predict": "predict run=cnn5 data.path=synthetic/masks",
    "segment": "segment data.path=scans",
}


def start(name, out, most_bytes=resource.RLIM_INFINITY):
    return subprocess.Popen(
        [
            sys.executable,
            "-B",
            "-m",
            "eyefold",
            *COMMANDS[name].split(),
            f"out={out}" + "/eyes.csv" * (name == "predict"),
        ],
        cwd=work,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes)),
    )


def finish(process):
    errors = process.communicate()[1]
    assert "Traceback" not in errors, errors
    return process.returncode


def tables(out):
    files = (
        path for path in (work / out).rglob("[!.]*") if path.suffix in (".csv", ".onnx") and "folds" not in path.parts
    )
    return {path.relative_to(work / out): path.read_bytes() for path in files}


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--kills", type=int, default=2)
parser.add_argument("names", nargs="*", default=list(COMMANDS))
options, chance = parser.parse_args(), random.Random(0)
with tempfile.TemporaryDirectory() as scratch:
    work = Path(scratch)
    eyefold.write_synthetic_cohort(work / "synthetic", scans=2, canvas=(50, 90))
    synthetic_corneas(0, 300, 30).to_csv(work / "corneas.csv", index=False)
    (work / "scans").mkdir()
    for seed in range(150):
        pixels = synthetic_scan(np.random.default_rng(seed), (248, 384)).as_saved()
        Image.fromarray(pixels).save(work / "scans" / f"{seed}.png")
    for name in options.names:
        began = time.monotonic()
        assert finish(start(name, name)) == 0
        taken, out = time.monotonic() - began, f"{name}_troubled"
        assert finish(start(name, out, 1500)) == 1, "it should have run out of disk"
        for _ in range(options.kills):
            process = start(name, out)
            time.sleep(chance.uniform(0.4, 0.9) * taken)
            process.kill()
            finish(process)
        codes = [finish(process) for process in [start(name, out), start(name, out)]]
        ours, undisturbed = tables(out), tables(name)
        assert ours == undisturbed != {}, [
            path for path in ours | undisturbed if ours.get(path) != undisturbed.get(path)
        ]
        print(f"{name}: the same {len(undisturbed)} files; two at once ended with {codes}", flush=True)
