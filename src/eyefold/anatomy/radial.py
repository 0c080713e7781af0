"""What a star of scans through the disc gives: BMO-MRW by sector, and the area of the opening.

An angle is the direction of a scan's right end on the fundus as the examiner sees it: 0° right, 90° up.
"""

from dataclasses import dataclass

import numpy as np

# From temporal, through superior. These widths give the Spectralis's global value from its six sectors.
SECTORS = {"t": (315, 405), "ts": (45, 85), "ns": (85, 125), "n": (125, 235), "ni": (235, 275), "ti": (275, 315)}
WIDEST_GAP = 40  # degrees that may be bridged between two measurements
DEGREES = np.arange(360) + 0.5


@dataclass(frozen=True)
class Star:
    angles: np.ndarray  # (scans,)
    reaches: np.ndarray  # (scans, 2) from each scan's middle to its left and right BMO point; negative to the left

    def polar(self) -> tuple[np.ndarray, np.ndarray]:
        """The angle and distance (scans, 2) of each BMO point from the centre of the opening."""
        points = self.reaches * np.exp(1j * np.radians(self.angles))[:, None]
        # The chords' midpoints lie on a circle from where the scans cross to the centre, so they average half of it.
        around = points - (2 * points.mean() if _widest_gap(np.r_[self.angles, self.angles + 180]) <= WIDEST_GAP else 0)
        return np.degrees(np.angle(around)) % 360, np.abs(around)

    def area(self) -> float:
        """Seen from the front."""
        return float(np.pi * np.mean(_around(*self.polar()) ** 2))

    def rim_widths(self, widths: np.ndarray, eye: str) -> dict[str, float]:
        """The mean all round, as "g", and by sector. A mean that would span a wide gap, or an unknown eye, is NaN."""
        angles = self.polar()[0]
        # A right eye's fovea lies to the examiner's left of its disc.
        profile = _around((180 - angles) % 360 if eye == "OD" else angles, widths)
        return {"g": float(profile.mean())} | {
            name: float(profile[np.arange(*span) % 360].mean()) if eye in ("OD", "OS") else np.nan
            for name, span in SECTORS.items()
        }

    def outliers(self) -> np.ndarray:
        """Which scans have a BMO point well off the smooth ring that their neighbours form."""
        angles, distances = (values.ravel() for values in self.polar())
        if len(self.angles) < 10 or _widest_gap(angles) > WIDEST_GAP:
            return np.zeros(len(self.angles), bool)
        order = np.argsort(angles)
        ring = np.empty_like(distances)
        ring[order] = np.median([np.roll(distances[order], step) for step in range(-2, 3)], axis=0)
        return (np.abs(distances - ring) > 0.1 * np.median(distances)).reshape(-1, 2).any(axis=1)


def track_angles(tracks: np.ndarray) -> np.ndarray:
    """The angle of each straight scan if their middles meet, and otherwise NaN."""
    steps, middles = tracks[:, 1] - tracks[:, 0], tracks.mean(axis=1)
    angles, straight = np.degrees(np.arctan2(-steps[:, 1], steps[:, 0])), np.isfinite(steps).all(axis=1)
    if straight.sum() < 2 or np.ptp(middles[straight], axis=0).max() > 0.02 * np.hypot(*steps[straight].T).min():
        return np.full(len(tracks), np.nan)
    return angles


def _widest_gap(angles: np.ndarray) -> float:
    ordered = np.sort(angles % 360)
    return float(np.diff(ordered, append=ordered[0] + 360).max())


def _around(angles: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The value at each degree, or NaN inside a wide gap. Repeated scans at one angle are averaged."""
    known, which = np.unique(angles.ravel().round(1) % 360, return_inverse=True)
    means = np.bincount(which, values.ravel()) / np.bincount(which)
    gaps = np.diff(known, append=known[0] + 360)[np.searchsorted(known, DEGREES) - 1]
    return np.where(gaps <= WIDEST_GAP, np.interp(DEGREES, known, means, period=360), np.nan)
