"""A stored model is a registered kind, JSON and arrays: nothing in it can run."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors.numpy
from pydantic import TypeAdapter, ValidationError
from safetensors import SafetensorError

from eyefold.runs.files import damaged, read_json, write_bytes, write_json

SPECIFICATION = "model.json"
ARRAYS = "arrays.safetensors"
ARRAY_KEY = " array"  # no column's name starts with a space

Model = TypeVar("Model")


def write_model(folder: Path, kind: str, fields: dict[str, Any], arrays: dict[str, np.ndarray] | None = None) -> None:
    if arrays:
        write_arrays(folder / ARRAYS, arrays)
    write_json(folder / SPECIFICATION, {"kind": kind, **fields})


def write_dataclass(folder: Path, kind: str, model: Any) -> None:
    """Store nested dataclasses of plain values and arrays. Their fields' names are part of the run format."""
    arrays: dict[str, np.ndarray] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays[name := str(len(arrays))] = value
            return {ARRAY_KEY: name}
        if isinstance(value, dict):
            return {key: plain(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return list(map(plain, value))
        return value.item() if isinstance(value, np.generic) else value

    write_model(folder, kind, plain(asdict(model)), arrays)


def read_dataclass(folder: Path, kind: type[Model]) -> Model:
    arrays = read_arrays(folder / ARRAYS)

    def whole(value: Any) -> Any:
        if isinstance(value, dict):
            return arrays[value[ARRAY_KEY]] if ARRAY_KEY in value else {key: whole(each) for key, each in value.items()}
        return list(map(whole, value)) if isinstance(value, list) else value

    # In a list, since only a wrapper can carry the permission for arrays.
    adapter: Any = TypeAdapter(list[kind], config={"arbitrary_types_allowed": True})  # type: ignore[valid-type]
    try:
        return adapter.validate_python([whole(read_fields(folder))])[0]
    except ValidationError as error:
        raise damaged(folder / SPECIFICATION) from error


def read_fields(folder: Path) -> dict[str, Any]:
    return dict(read_json(folder / SPECIFICATION))


def write_arrays(path: Path, arrays: dict[str, np.ndarray]) -> None:
    write_bytes(path, safetensors.numpy.save({name: np.asarray(array, order="C") for name, array in arrays.items()}))


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        return safetensors.numpy.load_file(path)
    except (OSError, SafetensorError) as error:
        raise damaged(path) from error
