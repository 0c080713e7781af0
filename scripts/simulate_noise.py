"""How often each study claims a finding in pure noise: 40 synthetic patients, two correlated eyes each, ten features.

python scripts/simulate_noise.py [--cohorts 60]
"""

import argparse
import contextlib
import io
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import eyefold


def noise(seed, patients=40):
    random, owners = np.random.default_rng(seed), np.repeat(np.arange(patients), 2)
    values = random.normal(size=(patients, 11))[owners] + 0.5 * random.normal(size=(len(owners), 11))
    table = pd.DataFrame(values.round(3), columns=[*(f"x{number}" for number in range(10)), "y"])
    return table.assign(patient=[f"P{each}" for each in owners], eye=["OD", "OS"] * patients, group=owners % 2)


def low(run, metric):
    return run.record["summary"]["performance"][metric]["low"]


def says(run, words):
    return any(words in each for each in run.record["summary"]["cautions"])


# Study → its overrides, and what counts as a finding.
STUDIES = {
    "diagnosis: AUC interval above 0.5": (
        ["data.label=group", "model=random_forest", "model.trees=30"],
        lambda run: low(run, "auc") > 0.5,
    ),
    "clustering: separate groups": (
        ["experiment=oct_clustering"],
        lambda run: not says(run, "no evidence of separate"),
    ),
    "staging: stable clusters": (["experiment=keratoconus"], lambda run: not says(run, "No cluster structure")),
    "regression: R² interval above 0": (["experiment=rim_width", "data.targets=y"], lambda run: low(run, "r2") > 0),
    "treatment: any arm allowed": (
        ["experiment=angle_closure", "data.targets=y", "data.arm=group"],
        lambda run: any(run.model().allowed),
    ),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=60)
    count = parser.parse_args().cohorts
    for title, (overrides, finds) in STUDIES.items():
        found = 0
        for seed in range(count):
            with (
                tempfile.TemporaryDirectory() as folder,
                contextlib.redirect_stdout(io.StringIO()),
                mock.patch("eyefold.report.page.render", return_value={"svg": b""}),
            ):
                noise(seed).to_csv(path := Path(folder) / "noise.csv", index=False)
                found += finds(eyefold.train(*overrides, "data.features=[x*]", data=path, out=Path(folder) / "run"))
        print(f"{title}: {found} of {count}", flush=True)
