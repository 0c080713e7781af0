"""Claim, resume and finish a run folder without ever overwriting another run."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from eyefold.core.errors import EyefoldError, listing
from eyefold.runs.files import read_json, write_json, writing

FORMAT_VERSION = 1
RECORD = "run.json"
PACKAGES = ("eyefold", "torch", "lightning", "timm", "albumentations", "scikit-learn", "numpy", "pandas")


def read_record(folder: Path) -> dict[str, Any]:
    if not (folder / RECORD).is_file():
        raise EyefoldError(f"{folder} is not a run: it has no {RECORD}.\nGive the folder that `eyefold train` wrote.")
    record = dict(read_json(folder / RECORD))
    if record.get("format_version") != FORMAT_VERSION:
        raise EyefoldError(
            f"{folder} has run format {record.get('format_version')}, and this eyefold reads format {FORMAT_VERSION}.\n"
            "Upgrade eyefold to open it."
        )
    return record


def read_finished(folder: Path) -> dict[str, Any]:
    record = read_record(folder)
    if not record["finished"]:
        raise EyefoldError(
            f"The run in {folder} has not finished.\nRun its `eyefold train` command again to resume it."
        )
    return record


def runs_like(parent: Path, identity: dict[str, Any]) -> list[tuple[Path, dict[str, Any]]]:
    """The runs below `parent` with this identity and their records, newest first."""
    found = []
    for path in sorted(parent.glob(f"*/{RECORD}"), reverse=True):
        try:
            record = read_record(path.parent)
        except EyefoldError:
            continue
        if record["identity"] == identity:
            found.append((path.parent, record))
    return found


def new_folder(parent: Path) -> Path:
    """A fresh folder named for the time."""
    stamp = datetime.now().strftime("%Y-%m-%d_%H-%M-%S")
    names = (parent / (stamp if number == 1 else f"{stamp}_{number}") for number in count(1))
    return next(folder for folder in names if not folder.exists())


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold a folder for this process. The system frees the lock if the process dies."""
    lock = FileLock(folder / ".lock", blocking=False)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise EyefoldError(
                f"Another eyefold process is working in {folder}.\nWait for it, or choose another folder with out=."
            ) from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def in_turn(path: Path) -> Iterator[None]:
    """Wait until no other process is writing `path`, which lies in a folder that is not ours to hold."""
    lock = FileLock(path.with_name(f".{path.name}.lock"))
    with writing(path):
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
        with suppress(OSError):
            Path(lock.lock_file).unlink()


def existing_record(folder: Path, identity: dict[str, Any]) -> dict[str, Any] | None:
    """The record of this very run in `folder`, or None if the folder is free. Anything else there is an error."""
    if not (folder / RECORD).exists():
        require_free(folder)
        return None
    record = read_record(folder)
    if record["identity"] != identity:
        keys = sorted(record["identity"].keys() | identity.keys())
        changed = [key for key in keys if record["identity"].get(key) != identity.get(key)]
        raise EyefoldError(
            f"{folder} holds a different run (it differs in: {listing(changed)}), and a run is never overwritten.\n"
            "Choose another folder with out=."
        )
    return record


def require_free(folder: Path) -> None:
    if folder.is_file() or (folder.is_dir() and any(not entry.name.startswith(".") for entry in folder.iterdir())):
        raise EyefoldError(
            f"{folder} already holds other files, which are never overwritten.\nChoose a new folder with out=."
        )


def write_record(folder: Path, fields: dict[str, Any], *, finished: bool) -> None:
    versions = {package: version(package) for package in PACKAGES}
    write_json(
        folder / RECORD, {**fields, "format_version": FORMAT_VERSION, "finished": finished, "versions": versions}
    )
