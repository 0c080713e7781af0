"""Minimum rim widths, and the cup between the two rim points, as the cup paper drew it."""

from dataclasses import dataclass

import numpy as np

from eyefold.core.scans import Lines, Spacing


@dataclass(frozen=True)
class Cup:
    """Lengths are in µm, or in pixels where the scan has no scale."""

    rim_points: np.ndarray  # (2, 2) in pixels
    rim_widths: np.ndarray  # left and right; NaN without BMO points
    opening: float  # from one BMO point to the other
    outline: np.ndarray  # (points, 2): along the chord from its middle, and below it
    area: float
    depth: float
    width: float


def measure_cup(lines: Lines, spacing: Spacing | None) -> Cup | None:
    """The cup is what lies below the chord and above the ILM, so tissue that rises over the chord adds nothing."""
    if lines.ilm is None or (lines.bmo is None and not lines.is_cup):
        return None
    size = np.array(spacing or (1.0, 1.0))
    ilm, bmo = lines.ilm * size, np.full((2, 2), np.nan) if lines.bmo is None else lines.bmo * size
    places = [0.0, len(ilm) - 1.0] if lines.is_cup else [_nearest_place(ilm, end) for end in bmo]
    rims = np.array([_point_at(ilm, place) for place in places])
    first, last = sorted(places)
    floor = np.vstack([_point_at(ilm, first), ilm[int(first) + 1 : int(np.ceil(last))], _point_at(ilm, last)])
    outline = _below_chord(floor)
    along, below = outline.T
    sunk = (below[:-1] > 0) | (below[1:] > 0)
    lips = along[(below == 0) & (np.append(sunk, False) | np.append(False, sunk))]
    return Cup(
        rim_points=rims / size,
        rim_widths=np.linalg.norm(rims - bmo, axis=1),
        opening=float(np.linalg.norm(bmo[1] - bmo[0])),
        outline=outline,
        area=abs(float(np.trapezoid(below, along))),
        depth=float(below.max()),
        width=float(np.ptp(lips)) if len(lips) else 0.0,
    )


def cup_in_pixels(cup: Cup, spacing: Spacing | None) -> np.ndarray:
    """The cup's outline where it lies in the scan."""
    size = np.array(spacing or (1.0, 1.0))
    left, right = cup.rim_points * size
    x, y = (right - left) / max(np.linalg.norm(right - left), 1e-9)
    return (cup.outline @ np.array([[x, y], [-y, x]]) + (left + right) / 2) / size


def _nearest_place(line: np.ndarray, point: np.ndarray) -> float:
    """The nearest place on the line, counted in vertices: 2.5 is halfway from the third to the fourth."""
    steps = np.diff(line, axis=0)
    shares = np.clip(((point - line[:-1]) * steps).sum(axis=1) / np.maximum((steps**2).sum(axis=1), 1e-12), 0, 1)
    nearest = int(((line[:-1] + shares[:, None] * steps - point) ** 2).sum(axis=1).argmin())
    return nearest + float(shares[nearest])


def _point_at(line: np.ndarray, place: float) -> np.ndarray:
    index = min(int(place), len(line) - 2)
    return line[index] + (place - index) * (line[index + 1] - line[index])


def _below_chord(floor: np.ndarray) -> np.ndarray:
    """The floor in the frame of the chord between its ends, pressed onto the chord wherever it rises above it."""
    chord = floor[-1] - floor[0]
    if (length := np.linalg.norm(chord)) < 1e-9:
        return np.zeros((2, 2))
    x, y = chord / length
    turned = (floor - (floor[0] + floor[-1]) / 2) @ np.array([[x, -y], [y, x]])
    turned[np.abs(turned[:, 1]) < 1e-9 * length, 1] = 0
    crossing = np.flatnonzero(turned[:-1, 1] * turned[1:, 1] < 0)
    before, after = turned[crossing], turned[crossing + 1]
    along = before[:, 0] + (after[:, 0] - before[:, 0]) * before[:, 1] / (before[:, 1] - after[:, 1])
    turned = np.insert(turned, crossing + 1, np.column_stack([along, np.zeros_like(along)]), axis=0)
    return turned[turned[:, 1] >= 0]
