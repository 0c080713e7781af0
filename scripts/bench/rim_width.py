"""Five-fold cross-validation of seven rim widths beside scikit-learn's gradient boosting and ridge, on the same folds.

python scripts/bench/rim_width.py spectralis.csv      also on 20,000 synthetic eyes
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from common import print_machine, print_row, seconds
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import cross_val_predict
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from eyefold.commands.config import resolve
from eyefold.commands.preparation import prepare
from eyefold.commands.request import Request
from eyefold.core.protocols import Context
from eyefold.studies.regression.synthetic import SYNTHETIC, synthetic_rims


def compare(title, keys, folder, others):
    task = prepare(resolve(Request.parse("train", ["experiment=rim_width"], {"data": keys}))).tasks[0]
    cohort, folds = task.cohort, [(split.train, split.test) for split in task.splits]
    inputs, measured = (cohort.columns[list(names)].to_numpy() for names in (cohort.features, cohort.targets))
    predicted = np.zeros_like(measured)

    def ours():
        for model, (_, rows) in zip(task.candidate.method.fit(cohort, task.sets, Context(folder)), folds, strict=True):
            predicted[rows] = model.values(model.inputs(part := cohort.take(rows)))[part.eyes]

    def theirs(model, jobs):
        pipeline = make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), model)
        predicted[:] = cross_val_predict(pipeline, inputs, measured, cv=folds, n_jobs=jobs)

    print(f"{title}, {len(cohort):,} rows")
    taken = seconds(ours, 3)
    print_row("eyefold, with its inner folds for intervals", taken, taken, f"R² {r2_score(measured, predicted):.3f}")
    for name in others:
        print_row(name, seconds(partial(theirs, *OTHERS[name])), taken, f"R² {r2_score(measured, predicted):.3f}")


OTHERS = {
    "GradientBoostingRegressor": (MultiOutputRegressor(GradientBoostingRegressor(random_state=0)), 1),
    "the same on all cores": (MultiOutputRegressor(GradientBoostingRegressor(random_state=0)), -1),
    "HistGradientBoostingRegressor": (
        MultiOutputRegressor(HistGradientBoostingRegressor(max_depth=3, early_stopping=False)),
        1,
    ),
    "RidgeCV": (RidgeCV(np.geomspace(0.01, 1e4, 13)), 1),
}
if __name__ == "__main__":
    print_machine("numba", "scikit-learn")
    targets = [f"BMO.{name}" for name in ("G", "T", "TS", "TI", "N", "NS", "NI")]
    with tempfile.TemporaryDirectory() as name:
        compare(
            "Spectralis",
            {"path": sys.argv[1], "targets": targets, "features": ["Rim3.5.*", "Age", "Scan.Focus"]},
            Path(name),
            OTHERS,
        )
        synthetic_rims(7, 20_000).to_csv(path := Path(name) / "rims.csv", index=False)
        compare("Synthetic", {"path": path, **SYNTHETIC.keys}, Path(name), list(OTHERS)[1:])
