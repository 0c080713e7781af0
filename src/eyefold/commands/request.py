"""What the user asked for, from the command line or from Python, before it meets the config files."""

import csv
import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from eyefold.core.errors import EyefoldError

# Hydra's grammar would refuse spaces and accents, sweep over `a,b` and read `2024_01` as a number, so these bypass it.
PATH_KEYS = {"out", "corrections", "run", "init", "config_dir", "data.path", "data.table"}
PATH_KEYS |= {f"tracing.{key}" for key in ("ilm", "membrane", "cup", "labels")}
TEXT_KEYS = PATH_KEYS | {"layer", "target", "logger.project", "logger.entity"}
TEXT_KEYS |= {
    f"data.{key}"
    for key in ("sheet", "filename", "image", "patient", "eye", "visit", "age", "md", "split", "label", "positive")
}
TEXT_KEYS |= {"data.arm", "data.before"}
LIST_KEYS = {
    "runs",
    "report.by",
    "data.targets",
    *(f"data.{key}" for key in ("classes", "features", "exclude", "where", "missing")),
}
# Any key may be added below these.
OPEN_KEYS = ("model.options", "search.space")


@dataclass(frozen=True)
class Request:
    command: str
    values: dict[str, Any] = field(default_factory=dict)
    grid: dict[str, list[Any]] = field(default_factory=dict)
    launcher: tuple[str, ...] = ()  # overrides for Hydra itself
    multirun: bool = False

    @classmethod
    def parse(cls, command: str, arguments: Sequence[str], keywords: Mapping[str, Any] | None = None) -> "Request":
        values, grid, launcher, multirun, remaining = {}, {}, [], False, iter(arguments)
        for argument in remaining:
            if argument in ("-m", "--multirun") and command in ("train", "tune"):
                multirun = True
                continue
            if argument in ("-cd", "--config-dir"):
                argument = f"config_dir={next(remaining, '')}"
            key, equals, text = argument.replace("--config-dir=", "config_dir=", 1).partition("=")
            if not equals or key.startswith("-"):
                raise EyefoldError(
                    f'"{argument}" is not of the form key=value.\nQuote a value with spaces: "data.path=my folder".'
                )
            if (key := key.lstrip("+")).startswith(("hydra/launcher", "hydra.launcher.")) and command in (
                "train",
                "tune",
            ):
                launcher.append(argument)
            elif key in TEXT_KEYS | LIST_KEYS:
                values[key] = as_text(key, None if text in ("", "null") else text)
            elif len(choices := _parsed(key, text)) == 1:
                values[key] = choices[0]
            else:
                grid[key] = choices
        if grid and not multirun:
            raise EyefoldError(
                f"{next(iter(grid))} has several values.\n"
                "Add -m to `eyefold train` to run them all, or write a list as [a,b]."
            )
        return cls(command, values | dict(_flattened(keywords or {})), grid, tuple(launcher), multirun)

    def combinations(self) -> list[tuple[dict[str, Any], "Request"]]:
        """Each point of the grid, and the request that runs it."""
        points = [dict(zip(self.grid, values, strict=True)) for values in itertools.product(*self.grid.values())]
        return [
            (point, replace(self, values=self.values | dict(_flattened(point)), grid={}, multirun=False))
            for point in points
        ]


def _parsed(key: str, text: str) -> list[Any]:
    try:
        override = OverridesParser.create().parse_override(f"key={text}")
        if not override.is_sweep_override():
            return [override.value()]
        return [value for each in override.sweep_string_iterator() for value in _parsed(key, each)]
    except HydraException:
        raise EyefoldError(
            f"The value in {key}={text} cannot be read.\nGive a number, a word, [a,b] or {{a:1,b:2}}."
        ) from None


def _flattened(keywords: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in keywords.items():
        key = prefix + name
        if isinstance(value, Mapping) and key not in OPEN_KEYS and not prefix.startswith(OPEN_KEYS):
            yield from _flattened(value, key + ".")
        else:
            plain = value.tolist() if hasattr(value, "tolist") else list(value) if isinstance(value, tuple) else value
            yield key, as_text(key, plain) if key in TEXT_KEYS | LIST_KEYS else plain


def as_text(key: str, value: Any) -> Any:
    """The value of a text or list key as text, however it was given: `positive: 1` means "1"."""
    if key in TEXT_KEYS:
        if isinstance(value, str) and key not in PATH_KEYS and len(value) > 1 and value[0] == value[-1] in "'\"":
            return value[1:-1]
        return None if value is None else os.fspath(value) if isinstance(value, os.PathLike) else str(value)
    if isinstance(value, str):
        inside = value[1:-1] if value.startswith("[") and value.endswith("]") else value
        quote = "'" if inside.startswith("'") or ",'" in inside.replace(", ", ",") else '"'
        return [
            item.strip()
            for item in next(csv.reader([" ".join(inside.splitlines())], quotechar=quote, skipinitialspace=True), [])
            if item.strip()
        ]
    items = [] if value is None else value if isinstance(value, list) else [value]
    return [os.fspath(item) if isinstance(item, os.PathLike) else str(item) for item in items]
