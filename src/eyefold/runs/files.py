"""Writes that either finish or leave the old file, and tables that are safe to open in a spreadsheet."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from eyefold.core.errors import EyefoldError

# A spreadsheet runs a cell that starts like a formula; a leading apostrophe keeps it text.
_FORMULA = r"'*[=+\-@\t\r]"
_NUMBER = r"[+-]?\d+(?:\.\d+)?"


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a full disk or a read-only folder into an error with a cure."""
    try:
        yield
    except OSError as error:
        raise EyefoldError(
            f"Could not write {path}: {error.strerror or error}.\n"
            "Free some space or make the folder writable, then run the same command again; finished work is kept."
        ) from error


def write_bytes(path: Path, content: bytes | memoryview) -> None:
    """Write beside the target, sync, then rename."""
    partial = path.with_name(f".{path.name}.partial")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=1, ensure_ascii=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise damaged(path) from error


def damaged(path: Path) -> EyefoldError:
    return EyefoldError(f"{path} is missing or damaged.\nRestore it from a copy, or train again into a new folder.")


def link_or_copy(source: Path, target: Path) -> None:
    """Give a file a second name, at no cost in space where the disk allows it."""
    with writing(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            target.hardlink_to(source)
        except OSError:
            write_bytes(target, source.read_bytes())


@contextmanager
def publishing(folder: Path, *, merge: bool = False) -> Iterator[Path]:
    """Yield a staging folder that takes the name `folder` once the block has filled it.

    What was there is replaced, unless `merge`, which is for a folder that the user chose.
    """
    staging = folder.with_name(f".{folder.name}.partial")
    with writing(folder):
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir(parents=True)
        try:
            yield staging
            if merge and folder.exists():
                for entry in staging.iterdir():
                    entry.rename(folder / entry.name)
            else:
                shutil.rmtree(folder, ignore_errors=True)
                staging.rename(folder)
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def write_table(path: Path, table: pd.DataFrame) -> None:
    safe = table.copy(deep=False)
    for place in range(safe.shape[1]):
        if not pd.api.types.is_numeric_dtype(safe.iloc[:, place]):
            safe.isetitem(place, _as_text(safe.iloc[:, place].astype("str")))
    safe.columns = pd.Index(_as_text(pd.Series(table.columns, dtype="str")))
    text = safe.to_csv(index=False, lineterminator="\n")
    # Excel reads UTF-8 only behind a byte-order mark, which plain ASCII can do without.
    write_bytes(path, text.encode("utf-8" if text.isascii() else "utf-8-sig"))


def read_table(path: Path, text_columns: list[str]) -> pd.DataFrame:
    """Read back what `write_table` wrote."""
    try:
        table = pd.read_csv(path, dtype="str", keep_default_na=False, encoding="utf-8-sig")
        table.columns = table.columns.str.replace(f"^'(?={_FORMULA})", "", regex=True)
        for name in table.columns:
            if name in text_columns:
                table[name] = table[name].mask(table[name].str.match("'" + _FORMULA), table[name].str[1:])
            else:
                numbers = table[name].mask(table[name] == "")
                table[name] = numbers.astype("int64" if numbers.str.isdecimal().all() else "float64")
    except (OSError, ValueError) as error:
        raise damaged(path) from error
    return table


def _as_text(cells: pd.Series) -> pd.Series:
    return cells.mask(cells.str.match(_FORMULA) & ~cells.str.fullmatch(_NUMBER), "'" + cells)
