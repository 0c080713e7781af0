"""Every indented `eyefold` command in the manual runs, on small synthetic files at the paths that it names."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scan_support import known_scan, saved
from support import ROOT, clinic_table

import eyefold
from eyefold import cli
from eyefold.studies.clustering.synthetic import synthetic_oct
from eyefold.studies.regression.synthetic import synthetic_rims
from eyefold.studies.staging.synthetic import synthetic_corneas
from eyefold.studies.treatment.synthetic import synthetic_trial

COMMANDS = {
    page.name: [shlex.split(line, comments=True) for line in lines]
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if (lines := re.findall(r"^    eyefold (.*)", page.read_text("utf-8"), re.MULTILINE))
}
QUICK_NETWORK = ["model.size=32", "trainer.max_epochs=1", "model.pretrained=false"]


def write_masks():
    for seed, name in enumerate(("masks", "new", "other_centre", "new_centre")):
        made = eyefold.write_synthetic_cohort(Path(f"made{seed}"), 12, 1, seed, canvas=(50, 90))
        shutil.copytree(made / "masks", f"data/{name}")
    pd.read_csv("made0/clinic.csv").to_excel("data/clinic.xlsx", index=False)
    clinic = clinic_table(30).rename(columns={"diagnosis": "glaucoma"})
    clinic.to_excel("clinic.xlsx", index=False)
    clinic.to_csv("clinic.csv", index=False)


def write_clusters():
    synthetic_oct(0).to_csv("oct.csv", index=False)
    synthetic_corneas(0, 80, 12, 10).replace({"synthetic0-0001": "1042"}).to_csv("casia.csv", index=False)


def write_regressions():
    rims = synthetic_rims(0, 60).rename(columns=lambda name: name.removeprefix("BMO-"))
    rims.to_csv("oct.csv", index=False)
    rims.head(1).to_csv("one_eye.csv", index=False)
    synthetic_trial(0).to_csv("trial.csv", index=False)


def write_scans():
    for seed in range(14):
        saved(f"data/scans/{('normal', 'glaucoma')[seed % 2]}/P{seed}/1.png", known_scan(seed)[0])
    pixels, scan = known_scan(0)
    saved("data/new/P99/1.png", pixels)
    across = np.arange(pixels.shape[1])
    pd.DataFrame({"x": across, "y": (1 - scan.tissue).sum(axis=0)}).to_csv("ilm.csv", index=False)
    pd.DataFrame(scan.bmo, columns=["x", "y"]).to_csv("rpe.csv", index=False)
    Path("scans.csv").write_text("image,patient,ilm,rpe\ndata/new/P99/1.png,P99,ilm.csv,rpe.csv\n")


WRITERS = {"clustering.md": write_clusters, "regression.md": write_regressions, "segment.md": write_scans}


def quickly(arguments):
    """The same command, training for a moment only."""
    if arguments[0] not in ("train", "tune"):
        return arguments
    is_table = any(each.startswith(("experiment=", "data.label=")) for each in arguments)
    shorter = [each.replace("seed=0,1,2", "seed=0").replace("trials=30", "trials=2") for each in arguments]
    return [*shorter, "cv.folds=2", *([] if is_table else QUICK_NETWORK)]


@pytest.mark.parametrize("page", COMMANDS)
def test_the_pages_commands_run(page, no_figures):
    """RUN is the run that the page names so or else its latest; RUN1 and RUN2 are two runs on the same masks."""
    WRITERS.get(page, write_masks)()
    for arguments in COMMANDS[page]:
        for seed, name in enumerate(("RUN1", "RUN2")) if "runs=[RUN1,RUN2]" in arguments else ():
            cli.run(quickly(["train", "data.path=data/masks", f"seed={seed}", f"out={name}"]))
        if "run=RUN" in arguments and not Path("RUN").exists():
            if not Path("checkpoints").exists():
                cli.run(quickly(["train", "data.path=data/masks"]))
            latest = max(Path("checkpoints").glob("*/*/run.json"), key=lambda path: path.stat().st_mtime_ns)
            arguments = [f"run={latest.parent}" if each == "run=RUN" else each for each in arguments]
        cli.run(quickly(arguments))
        assert all(Path(each[4:]).exists() for each in arguments if each.startswith("out="))
