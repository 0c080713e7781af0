"""B-scans and the lines on them. A point is (x, y) in pixels of the input, and (0, 0) is the first pixel's centre."""

from dataclasses import dataclass

import numpy as np

Spacing = tuple[float, float]  # µm a pixel, across and in depth


@dataclass(frozen=True)
class Lines:
    ilm: np.ndarray | None = None  # (points, 2) from left to right; it may double back under an overhang
    bmo: np.ndarray | None = None  # (2, 2) the left and the right end of Bruch's membrane
    doubts: tuple[str, ...] = ()
    is_cup: bool = False  # someone drew the cup itself: `ilm` runs from rim point to rim point


@dataclass(frozen=True)
class Panel:
    """The part of a picture that may be a B-scan."""

    pixels: np.ndarray  # uint8 (height, width), brighter where the eye reflects more
    origin: tuple[int, int] = (0, 0)  # its first pixel's x and y in the picture


@dataclass(frozen=True)
class Exam:
    """The B-scans of one device file. Nothing that identifies a person has a place here."""

    frames: np.ndarray  # uint8 (scans, height, width)
    spacing: Spacing | None = None
    eye: str = ""
    # (scans, 2, 2): where each scan starts and ends on the fundus as the examiner sees it, y down; NaN for a circle
    tracks: np.ndarray | None = None
    um_between: float | None = None  # from one scan of a cube to the next
    layers: np.ndarray | None = None  # (scans, 2, width): the device's rows of the ILM and Bruch's membrane, or NaN


@dataclass(frozen=True)
class Scan:
    """One B-scan's lines, without its pixels."""

    key: str  # from the file's content, so that a correction survives a move and never meets another scan
    part: str  # "#3" for a file's third scan; empty if it has only one
    box: tuple[int, int, int, int]  # x, y, width and height of the scan within its picture
    spacing: Spacing | None
    lines: Lines
    source: str  # who drew the lines: automatic, device, traced or corrected
    eye: str = ""
    angle: float | None = None  # in a radial set; see anatomy/radial.py
    oriented: bool = True  # false if the angles may be mirrored

    @property
    def picture(self) -> str:
        return f"{self.key}-{'-'.join(map(str, self.box))}.jpg"
