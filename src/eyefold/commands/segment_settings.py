"""The keys of `eyefold segment`. docs/segment.md explains each."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge, Gt, Le

from eyefold.core.errors import EyefoldError

Length = Annotated[float, Gt(0), Le(10_000)] | None
Pixel = Annotated[int, Ge(0)]
Side = Annotated[int, Ge(16), Le(4096)]


@dataclass(frozen=True)
class ScanSettings:
    um_across: Length = None
    um_down: Length = None
    um_between: Length = None
    first_scan: Literal["superior", "inferior"] | None = None
    eye: Literal["OD", "OS"] | None = None
    crop: tuple[Pixel, Pixel, Pixel, Pixel] | None = None

    def __post_init__(self) -> None:
        if (self.um_across is None) != (self.um_down is None):
            raise EyefoldError(
                "Only one of scan.um_across and scan.um_down is set.\nGive both, since an OCT pixel is not square."
            )


@dataclass(frozen=True)
class RadialSettings:
    scans: Annotated[int, Ge(1), Le(180)] | None = None
    first_degrees: float = 90
    clockwise: bool = True

    def angles(self) -> np.ndarray:
        """Evenly over half a turn; 24 for a cube, unless `scans` says otherwise."""
        count = self.scans or 24
        return self.first_degrees + np.arange(count) * (-180 if self.clockwise else 180) / count


@dataclass(frozen=True)
class TracingSettings:
    ilm: str | None = None
    membrane: str | None = None
    cup: str | None = None
    labels: str | None = None
    bmo_columns: bool = False
    vitreous_label: int = 0
    membrane_labels: tuple[int, ...] = ()


@dataclass(frozen=True)
class MaskSettings:
    width: Side = 383
    height: Side = 197
    scale: Length = None


@dataclass(frozen=True)
class SegmentSettings:
    scan: ScanSettings
    radial: RadialSettings
    tracing: TracingSettings
    mask: MaskSettings
    workers: Annotated[int, Ge(1), Le(256)] | None = None
