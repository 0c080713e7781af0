"""Put cups on one canvas at one scale, each hanging from its chord."""

from collections.abc import Iterable

import numpy as np

CHORD_SHARE = 0.075  # of the height lies above the chord: 15 of the paper's 197 rows
MARGIN = 1  # a cup that touched the edge would look cut off
# The scale that holds all but the largest cups, so that most cohorts share it, and the step by which it grows.
USUAL_SCALES = {"µm": (6.0, 0.5), "px": (1.0, 0.25)}


def least_scale(outline: np.ndarray, height: int, width: int) -> float:
    """The length per mask pixel from which this cup fits the canvas."""
    sunk = outline[:, 1] > 0
    lined = outline[sunk | np.roll(sunk, 1) | np.roll(sunk, -1)]
    reach, depth = np.abs(lined).max(axis=0, initial=0)
    return float(max(reach / (width / 2 - MARGIN), depth / (height - round(CHORD_SHARE * height) - MARGIN)))


def shared_scale(least_scales: Iterable[float], unit: str) -> float:
    usual, step = USUAL_SCALES[unit]
    return max(usual, float(np.ceil(max(least_scales, default=0) / step)) * step)


def draw_mask(outline: np.ndarray, height: int, width: int, scale: float) -> np.ndarray:
    """The cup with its chord level and centred."""
    return fill(outline / scale + [(width - 1) / 2, round(CHORD_SHARE * height) - 0.5], height, width)


def fill(polygon: np.ndarray, height: int, width: int) -> np.ndarray:
    """The pixels whose centres the polygon holds. OpenCV and Pillow would add its outline, and so inflate the area."""
    start, end, rows = polygon, np.roll(polygon, -1, axis=0), np.arange(height)[:, None]
    row, edge = np.nonzero((start[:, 1] <= rows) != (end[:, 1] <= rows))
    step = (end - start)[edge]
    crossings = start[edge, 0] + (row - start[edge, 1]) * step[:, 0] / step[:, 1]
    flips = np.zeros((height, width + 1), bool)
    np.logical_xor.at(flips, (row, np.ceil(crossings).clip(0, width).astype(int)), True)
    return np.logical_xor.accumulate(flips, axis=1)[:, :width]
