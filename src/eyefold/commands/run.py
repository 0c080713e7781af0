"""A finished run, as Python sees it and as the other commands open it."""

import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from eyefold.core.cohort import EYE_KEYS, Cohort
from eyefold.core.errors import EyefoldError
from eyefold.core.protocols import Predictions
from eyefold.core.splits import fold_name
from eyefold.core.validation import validated
from eyefold.engine.folds import model_folder
from eyefold.engine.loading import load_model
from eyefold.readers.cohorts import ModelInput, read_cohort
from eyefold.readers.settings import DataSettings
from eyefold.runs.files import read_json, read_table
from eyefold.runs.folder import read_finished
from eyefold.studies import study_type
from eyefold.studies.protocol import HeldOut, Opened, Study

MODEL, BASELINES, FOLDS, SEEN = "model", "baselines", "folds", "seen.csv"
PREDICTION_FILES = {"eye": "predictions.csv", "scan": "scan_predictions.csv"}
TEXT_COLUMNS = ["method", *EYE_KEYS, "item", "label", "prediction", "arm", "recommendation", "reason"]
# How the training files were saved probably holds for new ones. Which rows were chosen does not.
INHERITED_KEYS = ("cup", "unequal", "missing")


class Run:
    """Its `folder`, `report`, `metrics` and `predictions`, and the commands that take a run."""

    def __init__(self, folder: str | os.PathLike[str], *, trust: bool = False) -> None:
        self.folder, self.trust = Path(folder).expanduser().absolute(), trust
        self.record = read_finished(self.folder)

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    def __fspath__(self) -> str:
        return str(self.folder)

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    @property
    def metrics(self) -> pd.DataFrame:
        return pd.DataFrame(read_json(self.folder / "metrics.json"))

    @property
    def predictions(self) -> pd.DataFrame:
        return read_table(self.folder / PREDICTION_FILES["eye"], TEXT_COLUMNS)

    def predict(self, data: Any = None, *overrides: str, **keys: Any) -> pd.DataFrame:
        return self._command("predict", data, overrides, keys)

    def evaluate(self, data: Any = None, *overrides: str, **keys: Any) -> pd.DataFrame:
        return self._command("evaluate", data, overrides, keys)

    def explain(self, data: Any = None, *overrides: str, **keys: Any) -> Path:
        return self._command("explain", data, overrides, keys)

    def export(self, *overrides: str, **keys: Any) -> Path:
        return self._command("export", None, overrides, keys)

    def _command(self, name: str, data: Any, overrides: tuple[str, ...], keys: dict[str, Any]) -> Any:
        from eyefold.commands import api

        if isinstance(data, str) and data.startswith("data.path="):
            data = data.removeprefix("data.path=")
        return getattr(api, name)(
            *overrides, **{"run": self.folder, "trust": self.trust} | keys | ({} if data is None else {"data": data})
        )

    # The rest is for the commands.

    @property
    def study(self) -> type[Study]:
        return study_type(self.record["study"])

    @cached_property
    def expects(self) -> ModelInput:
        return validated(ModelInput, self.record["input"], "input")

    @cached_property
    def seen(self) -> pd.DataFrame:
        return read_table(self.folder / SEEN, ["patient", "digest", "role"])

    def model(self, accelerator: str = "cpu") -> Any:
        return load_model(self.folder / MODEL, accelerator, self.trust)

    def opened(self, name: str = "") -> Opened:
        files = {level: self.folder / file for level, file in PREDICTION_FILES.items()}
        predictions: Predictions = {
            level: read_table(path, TEXT_COLUMNS) for level, path in files.items() if level == "eye" or path.exists()
        }
        return Opened(name or self.folder.name, self.record, predictions, self._held_out_if_at_hand, self.model)

    def new_data(self, keys: dict[str, Any], *, labelled: bool) -> Cohort:
        settings, trained = validated(DataSettings, keys, "data"), self.record["data"]
        inherited = {key: trained[key] for key in INHERITED_KEYS if not getattr(settings, key)}
        settings = validated(DataSettings, keys | inherited, "data")
        if trained["filename"] and not settings.filename:
            settings = replace(settings, usual_filename=trained["filename"])
        return read_cohort(settings, self.expects, labelled=labelled, needs=self.study.needs)

    def own_data(self) -> Cohort:
        """The data that it was trained on, reserved patients included."""
        settings = validated(DataSettings, self.record["data"], "data")
        if not all(Path(path).exists() for path in filter(None, (settings.path, settings.table))):
            raise EyefoldError(f"The run's data is no longer at {settings.path}.\nSay where it is with data.path=.")
        cohort = read_cohort(settings, needs=self.study.needs)
        if cohort.fingerprint() != self.record["fingerprint"]:
            raise EyefoldError(
                f"{settings.path} has changed since the run was trained.\nGive the data to use with data.path=."
            )
        return cohort

    def held_out(self, cohort: Cohort, accelerator: str = "cpu") -> HeldOut:
        """Pair each row with a model that never saw it: its fold's if the run trained on it, or else the final one."""
        method = self.record["summary"]["method"]
        own = self.predictions.query("method == @method and repeat == 1")
        fold_of = own.drop_duplicates("patient").set_index("patient")["fold"]
        trained = self.seen[(self.seen["role"] == "trained") & (self.seen["digest"] != "")].drop_duplicates("digest")
        # The same image or row is the same patient, whatever it is called now.
        owners = (
            cohort.rows["digest"]
            .map(trained.set_index("digest")["patient"])
            .groupby(cohort.patients)
            .transform("first")
        )
        if cohort.provenance.patients_known or cohort.fingerprint() == self.record["fingerprint"]:
            owners = owners.astype("str").fillna(cohort.rows["patient"])
        folds = owners.map(fold_of).fillna(0).to_numpy(int)
        parts = []
        for fold in np.unique(folds):
            folder = model_folder(self.folder / FOLDS, fold_name(1, fold), method) if fold else self.folder / MODEL
            parts.append((np.flatnonzero(folds == fold), load_model(folder, accelerator, self.trust)))
        return HeldOut(cohort, parts)

    def _held_out_if_at_hand(self) -> HeldOut | None:
        try:
            cohort = self.own_data()
            return self.held_out(
                cohort.take(cohort.rows["patient"].isin(self.seen.query("role == 'trained'")["patient"]).to_numpy()),
                "auto",
            )
        except EyefoldError:
            return None


def open_run(folder: str | os.PathLike[str], *, trust: bool = False) -> Run:
    """Open a finished run. Nothing is downloaded, and no code that it names is run unless `trust`."""
    return Run(folder, trust=trust)
