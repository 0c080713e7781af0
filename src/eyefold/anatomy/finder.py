"""Find the ILM and the two ends of Bruch's membrane in a B-scan, and say what is doubtful about them."""

from dataclasses import dataclass

import cv2
import numpy as np

from eyefold.anatomy.curves import normals, resampled, simplified, smoothed, spanning, upper_surface
from eyefold.anatomy.maps import MAP_SHAPE, two_looks
from eyefold.core.scans import Panel

# The ILM is sharpened on a picture of this many pixels a map cell, whatever the scan's own size.
FINE = 6
SEARCH = 7  # fine pixels to either side of the network's line
ONSET = 0.8  # fine pixels: the surface is where the brightness starts to rise, just before it rises fastest
NEAR = 2  # cells: an end's certainty is the probability that it lies this close to the chosen point


@dataclass(frozen=True)
class Sighting:
    """The best guess at each line, in pixels of the input, and the evidence for it."""

    ilm: np.ndarray
    bmo: np.ndarray
    presence: np.ndarray  # for each end, the probability that the picture shows it at all
    certainty: np.ndarray  # for each end, the probability that it lies near the chosen point
    layered: float  # the share of columns in which Bruch's membrane is seen
    unsure: np.ndarray  # (80, 128): how likely each cell is to lie on the other side of the ILM
    box: tuple[int, int, int, int]  # the panel's x, y, width and height


def sight(panel: Panel) -> Sighting:
    height, width = panel.pixels.shape
    looks = two_looks(panel.pixels)
    tissue, ends = (looks[0].tissue + looks[1].tissue) / 2, (looks[0].ends + looks[1].ends) / 2
    chance = np.mean([1 / (1 + np.exp(-look.tissue.clip(-30, 30))) for look in looks], axis=0)
    points, certainty = zip(*map(_peak, ends), strict=True)

    def placed(cells: np.ndarray) -> np.ndarray:
        return (cells + 0.5) * [width / MAP_SHAPE[1], height / MAP_SHAPE[0]] - 0.5 + panel.origin

    return Sighting(
        ilm=simplified(placed(_sharpened(panel.pixels, tissue))),
        bmo=placed(np.array(points)).round(2),
        presence=ends.sum(axis=(1, 2)),
        certainty=np.array(certainty),
        layered=float(((looks[0].membrane + looks[1].membrane).max(axis=0) > -1).mean()),
        unsure=np.minimum(chance, 1 - chance),
        box=(*panel.origin, width, height),
    )


def _peak(chances: np.ndarray) -> tuple[np.ndarray, float]:
    """The centre of the likeliest neighbourhood, and its probability."""
    nearby = cv2.blur(chances, (3, 3), borderType=cv2.BORDER_CONSTANT)
    row, column = np.unravel_index(nearby.argmax(), nearby.shape)
    window = np.s_[max(row - NEAR, 0) : row + NEAR + 1, max(column - NEAR, 0) : column + NEAR + 1]
    weights = chances[window].astype(float) + 1e-30
    centre = (np.indices(chances.shape)[:, *window] * weights).sum(axis=(1, 2)) / weights.sum()
    return centre[::-1], float(weights.sum())


def _sharpened(pixels: np.ndarray, tissue: np.ndarray) -> np.ndarray:
    """The outline of the tissue, in cells, moved onto the picture's own edge wherever that stands out of the noise."""
    doubled = cv2.resize(tissue, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    line = smoothed(resampled((upper_surface(doubled > 0) + 0.5) * FINE / 2 - 0.5, 2), 1.5)
    size = (MAP_SHAPE[1] * FINE, MAP_SHAPE[0] * FINE)
    fine = cv2.resize(
        pixels, size, interpolation=cv2.INTER_AREA if pixels.size > 2 * size[0] * size[1] else cv2.INTER_LINEAR
    )
    inward, offsets = normals(smoothed(line, 2)), np.arange(-SEARCH - 6, SEARCH + 7)
    places = line[:, None] + offsets[:, None] * inward[:, None]
    rise = np.gradient(cv2.GaussianBlur(_sampled(fine, places), (0, 0), 1.2, sigmaY=1.5), axis=1)
    noise = 1.5 * np.median(np.abs(rise[:, :6])) + 0.02 * np.percentile(rise.max(axis=1), 80) + 1e-3
    odds = _sampled(tissue, (places + 0.5) / FINE - 0.5)
    score = np.minimum(rise / noise, 8 + rise / noise / 4) * 0.7 - np.abs(odds)
    score = score[:, 6:-6] - 0.03 * offsets[6:-6] ** 2
    weights = np.exp(score - score.max(axis=1, keepdims=True))
    moves = (weights @ offsets[6:-6] / weights.sum(axis=1)).astype(np.float32)[:, None]
    moves = smoothed(cv2.medianBlur(moves, 5), 1)
    return spanning((line + (moves - ONSET) * inward + 0.5) / FINE - 0.5, *MAP_SHAPE)


def _sampled(picture: np.ndarray, places: np.ndarray) -> np.ndarray:
    x, y = cv2.split(places.astype(np.float32))
    return cv2.remap(picture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE).astype(np.float32)
