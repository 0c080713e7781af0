"""Turn tracings, label maps and a device's layers into an ILM, two BMO points, or the floor of a drawn cup."""

from itertools import pairwise

import cv2
import numpy as np

from eyefold.anatomy.curves import between, contours, simplified, smoothed, upper_surface
from eyefold.anatomy.doubts import has_disc
from eyefold.anatomy.finder import Sighting
from eyefold.core.scans import Lines

Tracing = list[np.ndarray] | np.ndarray  # strokes of points, or the drawn pixels
WIDEST_GAP = 0.03  # of the ILM's width that may be bridged without a doubt
LEAST_OPENING = 0.07  # of the membrane's width: a narrower gap is a vessel's shadow
GAP = "The given ILM has a gap over the disc, which was bridged by a straight line."


def traced_ilm(tracing: Tracing) -> Lines:
    strokes = _strokes(tracing)
    ilm = np.vstack(strokes)
    if len(ilm) < 2:
        return Lines()
    gaps = [np.linalg.norm(after[0] - before[-1]) for before, after in pairwise(strokes)]
    return Lines(simplified(ilm), doubts=(GAP,) * bool(max(gaps, default=0) > WIDEST_GAP * np.ptp(ilm[:, 0])))


def traced_ends(tracing: Tracing) -> np.ndarray | None:
    """The two points given, or the points on either side of the widest gap in the membrane."""
    strokes = _strokes(tracing, least_pixels=1)
    if sum(map(len, strokes)) == 2:
        return np.vstack(strokes)
    points = np.vstack(strokes)
    points = points[np.argsort(points[:, 0], kind="stable")]
    # Within one of several strokes, the space between two clicks is no gap.
    open_after = np.ones(len(points) - 1, bool)
    for stroke in strokes if len(strokes) > 1 or isinstance(tracing, np.ndarray) else []:
        open_after &= (points[:-1, 0] < stroke[:, 0].min()) | (points[:-1, 0] >= stroke[:, 0].max())
    gaps = np.diff(points[:, 0]) * open_after
    if not len(gaps) or gaps.max() <= LEAST_OPENING * np.ptp(points[:, 0]):
        return None
    return points[gaps.argmax() :][:2].round(2)


def traced_cup(tracing: Tracing) -> Lines:
    """The cup's chord is the longest edge on top of its convex hull."""
    if isinstance(tracing, np.ndarray):
        ring = (max(contours(tracing.repeat(4, axis=0).repeat(4, axis=1)), key=len) + 0.5) / 4 - 0.5
    else:
        ring = max(tracing, key=len)
    if len(ring) < 3 or not (area := _area(ring)):
        return Lines()
    ring = ring if area > 0 else ring[::-1]  # down the left wall first
    hull = np.sort(cv2.convexHull(ring.astype(np.float32), returnPoints=False).ravel())
    corners = cv2.approxPolyDP(ring[hull].astype(np.float32), 0.01 * np.ptp(ring[:, 0]), closed=True)[:, 0]
    right = int((corners[:, 0] - np.roll(corners[:, 0], -1)).argmax())
    ends = [int(np.abs(ring - corners[place % len(corners)]).sum(axis=1).argmin()) for place in (right + 1, right)]
    floor, top = between(ring, *ends), between(ring, *ends[::-1])
    # A hand's top edge is never straight. The chord moves to its mean level, so that the drawn area is kept.
    chord = floor[-1] - floor[0]
    lift = _area(top) / (chord @ chord) * np.array([chord[1], -chord[0]])
    return Lines(simplified(np.vstack([floor[0] + lift, floor, floor[-1] + lift])), is_cup=True)


def labelled_ilm(vitreous: np.ndarray) -> Lines:
    """The floor of the region that hangs from the top. Its label often serves for what lies under the retina too."""
    pieces = cv2.connectedComponents(vitreous.astype(np.uint8), connectivity=4)[1]
    above = np.isin(pieces, pieces[0][vitreous[0]])
    if above.any() and not above[-1].any():
        return Lines(simplified(upper_surface(~above)))
    rows = np.where(vitreous.all(axis=0) | ~vitreous[0], np.nan, vitreous.argmin(axis=0) - 0.5)
    return traced_ilm(_layer_strokes(rows))


def device_lines(layers: np.ndarray, seen: Sighting) -> Lines:
    """A device's layers. Some scan patterns run the membrane straight across the disc, and so give only the ILM."""
    lines, membrane = traced_ilm(_layer_strokes(layers[0])), _layer_strokes(layers[1])
    ends = traced_ends(membrane) if len(membrane) > 1 else None
    if lines.doubts or np.isfinite(layers[0]).mean() < 0.5:  # the device gave up on part of it
        lines = Lines()
    if ends is None:
        return lines
    agrees = has_disc(seen) and np.linalg.norm(ends - seen.bmo, axis=1).max() < 0.1 * np.ptp(ends[:, 0])
    return Lines(lines.ilm, ends, ("The device's BMO points are not where the picture shows them.",) * (not agrees))


def _area(ring: np.ndarray) -> float:
    """Positive if it runs anticlockwise on the screen."""
    return -cv2.contourArea(ring.astype(np.float32), oriented=True)


def _layer_strokes(rows: np.ndarray) -> list[np.ndarray]:
    """From a row per column, NaN where there is none."""
    columns = np.flatnonzero(np.isfinite(rows))
    points = np.column_stack([columns, rows[columns]]).astype(float)
    return np.split(points, np.flatnonzero(np.diff(columns) > 1) + 1) if len(columns) else []


def _strokes(tracing: Tracing, least_pixels: int = 12) -> list[np.ndarray]:
    """From left to right, and each running to the right."""
    if isinstance(tracing, np.ndarray):
        tracing = [_middle(ring) for ring in contours(tracing) if len(ring) >= least_pixels]
    strokes = [stroke if stroke[0, 0] <= stroke[-1, 0] else stroke[::-1] for stroke in tracing]
    return sorted(strokes, key=lambda stroke: stroke[0, 0] + stroke[-1, 0]) or [np.zeros((0, 2))]


def _middle(ring: np.ndarray) -> np.ndarray:
    """The line halfway between the two sides of a stroke; for a dot, its centre."""
    from scipy.spatial import KDTree

    if np.ptp(ring[:, 0]) <= 1.5 * np.ptp(ring[:, 1]) + 1 and np.ptp(ring, axis=0).max() < 20:
        return ring.mean(axis=0, keepdims=True)
    left, right = int(ring[:, 0].argmin()), int(ring[:, 0].argmax())
    upper, lower = between(ring, right, left)[::-1], between(ring, left, right)
    middle = (upper + lower[KDTree(lower).query(upper)[1]]) / 2
    return np.vstack([middle[0], smoothed(middle, 1.5)[1:-1], middle[-1]])
