"""Corrections saved by the review page. The newest for each scan counts, and none is ever dropped."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge, Le, MinLen
from pydantic import TypeAdapter, ValidationError

from eyefold.core.errors import EyefoldError
from eyefold.core.scans import Scan
from eyefold.readers.grids import require_file_size
from eyefold.runs.files import write_bytes

LEDGER = "corrections_applied.json"
Coordinate = Annotated[float, Ge(-1), Le(1e6)]
Point = tuple[Coordinate, Coordinate]


@dataclass(frozen=True)
class Correction:
    """A decision holds for the lines that were on the screen, so it carries them. An empty correction is an undoing."""

    item: str  # only for people who read the file
    edited: int  # ms since 1970
    decision: Literal["accepted", "rejected"] | None = None
    redrawn: bool = False
    ilm: Annotated[list[Point], MinLen(2)] | None = None
    bmo: tuple[Point, Point] | None = None


@dataclass(frozen=True)
class CorrectionsFile:
    eyefold_corrections: Literal[1]
    scans: dict[str, Correction]  # by the scan's key


_FORMAT = TypeAdapter(CorrectionsFile)


def gather_corrections(out: Path, given: str | None) -> dict[str, Correction]:
    """From `corrections=` and from every corrections*.json in the folder, since browsers number their downloads."""
    return _newest(map(_read, [*sorted(out.glob("corrections*.json")), *([Path(given).expanduser()] if given else [])]))


def keep_corrections(out: Path, corrections: dict[str, Correction]) -> None:
    if corrections:
        write_bytes(out / LEDGER, _FORMAT.dump_json(CorrectionsFile(1, corrections)))


def corrected(scan: Scan, correction: Correction) -> Scan:
    points = {name: np.array(given) for name in ("ilm", "bmo") if (given := getattr(correction, name)) is not None}
    if "bmo" in points:
        points["bmo"] = points["bmo"][points["bmo"][:, 0].argsort()]
    lines = replace(scan.lines, **points)  # type: ignore[arg-type]
    if correction.redrawn:
        lines = replace(lines, doubts=("The lines were edited, but not yet accepted.",))
    return replace(scan, lines=lines, source="corrected" if correction.redrawn else scan.source)


def _newest(files: Iterable[dict[str, Correction]]) -> dict[str, Correction]:
    return dict(sorted((pair for scans in files for pair in scans.items()), key=lambda pair: pair[1].edited))


def _read(path: Path) -> dict[str, Correction]:
    try:
        require_file_size(path)
        return _FORMAT.validate_json(path.read_text("utf-8-sig", "replace")).scans
    except OSError as error:
        raise EyefoldError(f"{path} cannot be read: {error.strerror}.\nCheck corrections=.") from error
    except ValidationError as error:
        problem = error.errors()[0]
        raise EyefoldError(
            f"{path} is not a corrections file ({' '.join(map(str, (*problem['loc'], problem['msg'])))}).\n"
            "Save it again from the review page, or move it away."
        ) from None
