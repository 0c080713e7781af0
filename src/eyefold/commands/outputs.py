"""Where commands other than `train` may write."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from eyefold.core.errors import EyefoldError
from eyefold.runs.files import write_text
from eyefold.runs.folder import locked, require_free


def required_path(config: dict[str, Any], key: str, example: str) -> Path:
    if not config[key]:
        raise EyefoldError(f"{key} is not set.\nGive it, as in {key}={example}.")
    return Path(config[key]).expanduser()


def output_folder(config: dict[str, Any], command: str) -> Path:
    """`out`, if it is new or holds an earlier result of the same command, which the new one replaces."""
    folder = required_path(config, "out", f"results/{command}")
    if not (folder / f".eyefold-{command}").exists():
        require_free(folder)
    return folder


@contextmanager
def claimed_output(folder: Path, command: str) -> Iterator[Path]:
    """Marked as this command's, and held against a second process."""
    with locked(folder):
        write_text(folder / f".eyefold-{command}", "")
        yield folder
