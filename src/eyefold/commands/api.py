"""The commands as Python functions.

Each takes overrides as the command line does ("model=resnet18"), or as keywords, with dicts for dotted
keys (`cv={"folds": 10}`). `data` may be just a path.
"""

import os
import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from eyefold.commands.config import resolve
from eyefold.commands.request import Request
from eyefold.commands.run import Run
from eyefold.core.errors import EyefoldError


def _request(command: str, overrides: Sequence[str], keys: dict[str, Any]) -> Request:
    if isinstance(keys.get("data"), str | os.PathLike):
        keys = keys | {"data": {"path": keys["data"]}}
    if isinstance(keys.get("data"), pd.DataFrame):
        raise EyefoldError(
            "data must be a path, so that a run can find it again.\nSave the DataFrame with to_csv or to_parquet."
        )
    return Request.parse(command, overrides, keys)


def _call(module: str, command: str, overrides: Sequence[str], keys: dict[str, Any], function: str = "main") -> Any:
    return pkgutil.resolve_name(f"eyefold.commands.{module}:{function}")(resolve(_request(command, overrides, keys)))


def train(*overrides: str, **keys: Any) -> Run:
    """Cross-validate a model, and return the finished run."""
    return _call("train", "train", overrides, keys)


def tune(*overrides: str, **keys: Any) -> Run:
    """Like `train`, with a search inside each fold."""
    return _call("train", "tune", overrides, keys)


def sweep(*overrides: str, grid: Mapping[str, Sequence[Any]] | None = None, **keys: Any) -> pd.DataFrame:
    """Train every combination of "seed=0,1,2" or `grid={"seed": [0, 1, 2]}`, and return the leaderboard."""
    from eyefold.commands.sweep import main

    request = _request("train", ["-m", *overrides], keys)
    return main(replace(request, grid=request.grid | {key: list(values) for key, values in (grid or {}).items()}))


def predict(*overrides: str, **keys: Any) -> pd.DataFrame:
    """Score new eyes. The table is also written to `out`, if given."""
    return _call("predict", "predict", overrides, keys, "predictions")


def evaluate(*overrides: str, **keys: Any) -> pd.DataFrame:
    """Validate a run on external data or its reserved patients, and return the metrics."""
    return _call("evaluate", "evaluate", overrides, keys)


def explain(*overrides: str, **keys: Any) -> Path:
    """Write heatmaps or SHAP values, and return the path of their report."""
    return _call("explain", "explain", overrides, keys)


def export(*overrides: str, **keys: Any) -> Path:
    """Write a bundle that runs without eyefold, and return its folder."""
    return _call("export", "export", overrides, keys)


def compare(*overrides: str, **keys: Any) -> pd.DataFrame:
    """Compare runs on the same eyes, and return the paired differences."""
    return _call("compare", "compare", overrides, keys)


def describe(*overrides: str, **keys: Any) -> Path:
    """Describe a cohort, and return the path of the report."""
    return _call("describe", "describe", overrides, keys)


def segment(*overrides: str, **keys: Any) -> pd.DataFrame:
    """Turn B-scans into cup masks and measurements, and return the table with a row per scan."""
    return _call("segment", "segment", overrides, keys)
