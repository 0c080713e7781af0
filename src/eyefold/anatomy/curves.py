"""Lines as lists of points, and how to get them from regions of pixels."""

import cv2
import numpy as np


def contours(region: np.ndarray) -> list[np.ndarray]:
    """The outer pixels (points, 2) of each piece, anticlockwise on the screen."""
    found, _ = cv2.findContours(region.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    return [piece[:, 0].astype(float) for piece in found]


def between(ring: np.ndarray, first: int, last: int) -> np.ndarray:
    """The points of a closed line from one to another, going forwards."""
    return np.roll(ring, -first, axis=0)[: (last - first) % len(ring) + 1]


def upper_surface(tissue: np.ndarray) -> np.ndarray:
    """The top of all that stands on the picture's bottom edge, from left to right and around every overhang."""
    height, width = tissue.shape
    # Doubled, so that a boundary pixel's centre lies only a quarter of a pixel from the boundary.
    ground = np.vstack([tissue, np.ones(width, bool)]).repeat(2, axis=0).repeat(2, axis=1)
    ring = max(contours(ground), key=lambda piece: piece[:, 1].max())[::-1]
    tops = [int(np.where(ring[:, 0] == column, ring[:, 1], np.inf).argmin()) for column in (0, 2 * width - 1)]
    line = smoothed(between(ring, *tops), 2)
    return spanning((line - 0.5 * normals(line) - 0.5) / 2, height, width)


def spanning(line: np.ndarray, height: int, width: int) -> np.ndarray:
    """Within the picture, and from its very left edge to its very right."""
    line = np.clip(line, -0.5, [width - 0.5, height - 0.5])
    line[[0, -1], 0] = -0.5, width - 0.5
    return line


def resampled(line: np.ndarray, step: float) -> np.ndarray:
    walked = np.append(0, np.linalg.norm(np.diff(line, axis=0), axis=1).cumsum())
    stops = np.linspace(0, walked[-1], int(walked[-1] / step) + 2)
    return np.column_stack([np.interp(stops, walked, line[:, axis]) for axis in (0, 1)])


def smoothed(values: np.ndarray, points: float) -> np.ndarray:
    """A Gaussian mean down the first axis of a two-dimensional array."""
    return cv2.GaussianBlur(np.ascontiguousarray(values), (1, 0), 0, sigmaY=points, borderType=cv2.BORDER_REPLICATE)


def normals(line: np.ndarray) -> np.ndarray:
    """Unit vectors that point down from a line that runs to the right."""
    x, y = np.gradient(line, axis=0).T
    return np.column_stack([-y, x]) / np.maximum(np.hypot(x, y), 1e-9)[:, None]


def simplified(line: np.ndarray) -> np.ndarray:
    """Without the points that move the line by less than a fifth of a pixel."""
    kept = cv2.approxPolyDP(line.astype(np.float32), 0.2, closed=False)[:, 0]
    return (kept if len(kept) > 1 else line[[0, -1]]).astype(float).round(2)
