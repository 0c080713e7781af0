"""The one fold loop: fit what is missing, publish it, and predict each fold's held-out rows."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from eyefold.core.cohort import Cohort
from eyefold.core.protocols import Context, Fitted, Method, Predictions, TrainingSet
from eyefold.core.splits import Split, derive_seed
from eyefold.engine.loading import load_model
from eyefold.runs.files import publishing

FINAL = "final"


def training_set(split: Split, seed: int, prefix: str = "") -> TrainingSet:
    return TrainingSet(prefix + split.name, split.train, derive_seed(seed, split.repeat, split.fold))


def model_folder(folds: Path, set_name: str, method_name: str) -> Path:
    return folds / set_name / method_name


def fit_missing(
    name: str, method: Method[Fitted], cohort: Cohort, sets: Sequence[TrainingSet], context: Context
) -> list[Any]:
    """A model per set, fitting only those not yet published. All come from disk, so a resumed run cannot differ."""
    folders = {each.name: model_folder(context.folder, each.name, name) for each in sets}
    missing = [each for each in sets if not folders[each.name].exists()]
    done = len(sets) - len(missing)
    shifted = replace(
        context, progress=lambda share, doing: context.progress((done + share * len(missing)) / len(sets), doing)
    )
    for each, fitted in zip(missing, method.fit(cohort, missing, shifted) if missing else (), strict=True):
        with publishing(folders[each.name]) as staging:
            fitted.save(staging)
    return [load_model(folders[each.name], context.hardware.accelerator, context.trust) for each in sets]


def out_of_fold(name: str, models: Sequence[Fitted], cohort: Cohort, splits: Sequence[Split]) -> Predictions:
    frames: dict[str, list[pd.DataFrame]] = {}
    for model, split in zip(models, splits, strict=True):
        for level, frame in model.predict(cohort.take(split.test)).items():
            frames.setdefault(level, []).append(with_origin(frame, name, split.repeat, split.fold))
    return {level: pd.concat(parts, ignore_index=True) for level, parts in frames.items()}


def with_origin(frame: pd.DataFrame, method: str, repeat: int, fold: int) -> pd.DataFrame:
    return frame.assign(method=method, repeat=repeat, fold=fold)[["method", "repeat", "fold", *frame.columns]]
