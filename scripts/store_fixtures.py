"""Store a small synthetic run of each study in tests/stored, with its export and what both must go on predicting.

A fixture that exists is never replaced: it stands for runs that users already have.
"""

import contextlib
import json
import shutil
import tempfile
from pathlib import Path

import numpy as np

import eyefold
from eyefold.readers.folders import SYNTHETIC_MARK
from eyefold.runs.folder import FORMAT_VERSION
from eyefold.runs.models import read_arrays, write_arrays
from eyefold.studies.clustering.synthetic import synthetic_oct
from eyefold.studies.regression.synthetic import synthetic_rims
from eyefold.studies.staging.synthetic import synthetic_corneas
from eyefold.studies.treatment.synthetic import synthetic_trial

STORED = Path(__file__).resolve().parents[1] / "tests" / "stored" / f"format{FORMAT_VERSION}"
RUNS = {
    "cnn5": (None, "model.size=32 trainer.max_epochs=1 data.path=data/masks data.table=data/clinic.csv"),
    "cupnet": (None, "model=cupnet trainer.max_epochs=10 data.path=data/masks"),
    "mlp": (None, "model=mlp model.units=8 data.path=data/clinic.csv"),
    "forest": (None, "model=random_forest model.trees=5 data.path=data/clinic.csv"),
    "clustering": (lambda: synthetic_oct(0), "experiment=oct_clustering"),
    "staging": (lambda: synthetic_corneas(0, 150, 15, 5), "experiment=keratoconus model.perplexity=8"),
    "regression": (
        lambda: synthetic_rims(0, 120),
        "experiment=rim_width model.trees=10 data.targets=[BMO*G] data.features=[RNFL*,Age]",
    ),
    "treatment": (
        lambda: synthetic_trial(0),
        "experiment=angle_closure data.arm=treatment data.before=IOP_pre data.targets=IOP_post "
        "data.features=[Sex,ACD_pre,LV,AL]",
    ),
}


def thin_out(run):
    """Keep four channels of cnn5's large kernels, so that its weights compress to almost nothing."""
    for path in run.folder.rglob("*.safetensors"):
        arrays = read_arrays(path)
        for kernel in (array for array in arrays.values() if array.ndim == 4 and array.size > 10_000):
            kernel[4:], kernel[:, 4:] = 0, 0
        write_arrays(path, {name: np.asarray(array) for name, array in arrays.items()})


for name, (table, overrides) in RUNS.items():
    if (STORED / f"{name}.zip").exists():
        continue
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        if table:
            Path("data").mkdir()
            table().to_csv("data/cohort.csv", index=False)
            Path("data", SYNTHETIC_MARK).touch()
        else:
            eyefold.write_synthetic_cohort(Path("data"), 16, 1, separation=2.5, canvas=(50, 90))
        run = eyefold.train("data.path=data/cohort.csv", "cv.folds=2", "cv.test=0.2", *overrides.split(), out="run")
        thin_out(run)
        record = run.record | {
            "data": run.record["data"]
            | {key: f"data/{Path(path).name}" for key in ("path", "table") if (path := run.record["data"][key])}
        }
        (run.folder / "run.json").write_text(json.dumps(record, indent=1))
        run.predict({key: record["data"][key] for key in ("path", "table")}, out="expected.csv")
        if name not in ("staging", "cnn5"):
            run.export(out="bundle")
        for path in [*Path("run").glob("folds/*/network"), *Path("run").glob("folds/*/inner*"), Path("run/figures")]:
            shutil.rmtree(path)
        run.report.unlink()
        shutil.make_archive(str(STORED / name), "zip")
