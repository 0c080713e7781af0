"""A stored model is a registered kind, JSON and arrays: nothing in it can run."""

from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from eyefold.runs.files import damaged, read_json, write_bytes, write_json

SPECIFICATION = "model.json"
ARRAYS = "arrays.safetensors"


def write_model(folder: Path, kind: str, fields: dict[str, Any], arrays: dict[str, np.ndarray] | None = None) -> None:
    if arrays:
        write_arrays(folder / ARRAYS, arrays)
    write_json(folder / SPECIFICATION, {"kind": kind, **fields})


def read_fields(folder: Path) -> dict[str, Any]:
    return dict(read_json(folder / SPECIFICATION))


def write_arrays(path: Path, arrays: dict[str, np.ndarray]) -> None:
    write_bytes(path, safetensors.numpy.save({name: np.asarray(array, order="C") for name, array in arrays.items()}))


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        return safetensors.numpy.load_file(path)
    except (OSError, SafetensorError) as error:
        raise damaged(path) from error
