"""Turn a B-scan as it was displayed (false colour, tinted, drawn on, or negative) back into reflectivity."""

from functools import cache

import cv2
import numpy as np

# The usual OCT rainbow, from black through blue, green, yellow and red to white: a level, then its colour.
RAINBOW = np.array(
    [
        [0, 0, 0, 0],
        [25, 0, 10, 70],
        [50, 0, 50, 150],
        [75, 0, 130, 150],
        [100, 10, 200, 30],
        [140, 120, 235, 0],
        [175, 215, 235, 0],
        [200, 255, 130, 0],
        [230, 255, 15, 10],
        [255, 255, 255, 255],
    ]
)
RAMPS = ("JET", "TURBO", "HOT", "VIRIDIS", "INFERNO")  # other false colours, as OpenCV names them
LEVELS = np.arange(0, 256, 3, dtype=np.uint8)
# From RGB to brightness and two colour differences. Those count for less, as JPEG smears them over the speckle.
TRUSTED = np.array([[0.3, 0.59, 0.11], [-0.04, -0.085, 0.125], [0.125, -0.105, -0.02]], np.float32).T
TINT = 24  # channels further apart than this are a colour, and not JPEG noise


def as_grey(pixels: np.ndarray) -> np.ndarray:
    """uint8 (height, width) from (height, width) or RGB."""
    if pixels.ndim == 2:
        return pixels
    sample = _sample(pixels)
    tinted, lit = np.ptp(sample, axis=1) > TINT, (sample.max(axis=1) > 2 * TINT) & (sample.min(axis=1) < 255 - TINT)
    if tinted.sum() < 0.3 * lit.sum() or not tinted.any():
        return _without_drawing(pixels) if tinted.any() else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    # Sepia and the like keep one channel on top, and grow brighter with the signal; a rainbow does neither.
    if np.bincount(sample[tinted].argmax(axis=1)).max() > 0.98 * tinted.sum():
        return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    misfits = {name: _distances(sample[::3], _ramp(name)).min(axis=1).mean() for name in ("rainbow", *RAMPS)}
    if min(misfits.values()) > 60**2:
        return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    packed = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR565).view(np.uint16)[..., 0]
    return _levels(min(misfits, key=misfits.__getitem__)).take(packed)


def as_positive(grey: np.ndarray) -> np.ndarray:
    """A B-scan's top and bottom are background, so one that is bright there was shown black on white."""
    small = cv2.resize(grey[::2, ::2], (48, 32), interpolation=cv2.INTER_AREA)
    (low, high), background = np.percentile(small, [2, 98]), np.median([small[:6], small[-6:]])
    return 255 - grey if background - low > 1.5 * (high - background) else grey


def _sample(pixels: np.ndarray) -> np.ndarray:
    return pixels[:: len(pixels) // 32 + 1, :: pixels.shape[1] // 48 + 1].reshape(-1, 3).astype(np.float32)


def _without_drawing(pixels: np.ndarray) -> np.ndarray:
    """A grey scan in which coloured lines take the grey around them."""
    red, green, blue = cv2.split(pixels)
    least = cv2.min(cv2.min(red, green), blue)
    drawn = cv2.max(cv2.max(red, green), blue) - least > TINT
    return np.where(drawn, cv2.morphologyEx(least, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8)), least)


def without_band(pixels: np.ndarray) -> np.ndarray:
    """Lift the translucent red band that some viewers lay over the disc. A rainbow's background has no red."""
    if pixels.ndim == 2:
        return pixels
    rows = pixels[:: len(pixels) // 40 + 1]
    floor, green, blue = np.sort(rows, axis=0, kind="stable")[len(rows) // 5].T.astype(int)
    band = np.flatnonzero(floor - np.maximum(green, blue) > 1.5 * TINT)
    if not len(band) or np.ptp(band) >= min(1.2 * len(band), 0.9 * len(floor)):
        return pixels
    opacity, columns, lifted = min(np.median(floor[band]) / 255, 0.8), np.s_[:, band[0] : band[-1] + 1], pixels.copy()
    unmixing = np.column_stack([np.eye(3), [-255 * opacity, 0, 0]]) / (1 - opacity)
    lifted[columns] = cv2.transform(pixels[columns], unmixing)
    return lifted


@cache
def _ramp(name: str) -> np.ndarray:
    if name == "rainbow":
        return np.column_stack([np.interp(LEVELS, RAINBOW[:, 0], part) for part in RAINBOW.T[1:]]).astype(np.float32)
    return cv2.applyColorMap(LEVELS[:, None], getattr(cv2, f"COLORMAP_{name}"))[:, 0, ::-1].astype(np.float32)


def _distances(colours: np.ndarray, ramp: np.ndarray) -> np.ndarray:
    """(colours, levels), squared."""
    return (colours**2).sum(axis=1)[:, None] - 2 * colours @ ramp.T + (ramp**2).sum(axis=1)


@cache
def _levels(name: str) -> np.ndarray:
    """The nearest level of a ramp to each 16-bit colour."""
    packed = np.arange(2**16, dtype=np.uint16).view(np.uint8).reshape(1, -1, 2)
    colours = cv2.cvtColor(packed, cv2.COLOR_BGR5652RGB)[0] + np.array([4, 2, 4], np.float32)
    return LEVELS[_distances(colours @ TRUSTED, _ramp(name) @ TRUSTED).argmin(axis=1)]
