"""Read a picture of a B-scan, and find the scan among a screenshot's borders, captions and fundus image."""

from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from eyefold.core.errors import EyefoldError
from eyefold.core.scans import Panel
from eyefold.readers.colours import as_grey, as_positive, without_band
from eyefold.readers.pixels import opened

SMALLEST = 48  # pixels a side
LEAST_SHARE = 0.2  # of the picture's width or height that a panel fills
EDGE = 9  # pixels within which a border gives way to a panel; a JPEG block is 8


def read_picture(path: Path) -> np.ndarray:
    """uint8, grey or RGB."""
    with opened(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode in ("I", "F") or image.mode.startswith("I;16"):
            return eight_bit(np.asarray(image))
        if image.has_transparency_data:
            return np.asarray(
                Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA")).convert("RGB")
            )
        return np.asarray(image if image.mode in ("L", "RGB") else image.convert("RGB"))


def eight_bit(values: np.ndarray) -> np.ndarray:
    """Stretched over 0 to 255, unless it has 8 bits already."""
    if values.dtype == np.uint8:
        return values
    low, high = np.nanpercentile(values.flat[:: values.size // 100_000 | 1], [0, 99.95])
    stretched = np.empty(values.shape, np.uint8)
    for row, own in zip(stretched, values, strict=True):  # a cube would not fit in memory as floats
        row[:] = np.nan_to_num((own - low) * (255 / max(high - low, 1e-12))).clip(0, 255)
    return stretched


def panels(picture: np.ndarray, path: Path, crop: tuple[int, int, int, int] | None = None) -> list[Panel]:
    """The parts of the picture that may be the B-scan; for a plain scan, just the whole."""
    height, width = picture.shape[:2]
    if crop and (crop[0] + crop[2] > width or crop[1] + crop[3] > height):
        raise EyefoldError(f"{path} is {width}×{height} pixels, so scan.crop lies outside it.\nCorrect scan.crop.")
    if min(crop[2:] if crop else (height, width)) < SMALLEST:
        raise EyefoldError(f"{path} is too small to be a B-scan.\nGive at least {SMALLEST} pixels a side.")
    picture = without_band(picture)
    boxes = [crop] if crop else _boxes(picture if picture.ndim == 2 else cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY))
    return [
        Panel(as_positive(as_grey(np.ascontiguousarray(picture[y : y + tall, x : x + wide]))), (x, y))
        for x, y, wide, tall in boxes
    ]


def _boxes(grey: np.ndarray) -> list[tuple[int, int, int, int]]:
    """Scans and photographs have grain, and what surrounds them is flat."""
    found = []
    for left, right in _grainy_spans(grey.T, upright=False):
        for top, bottom in _grainy_spans(grey[:, left:right], upright=True):
            seams = left + _seams(grey[top:bottom, left:right])
            for start, stop in dict.fromkeys([*pairwise([left, *seams, right]), (left, right)]):
                if stop - start >= max(LEAST_SHARE * grey.shape[1], SMALLEST):
                    found.append((int(start), top, int(stop - start), bottom - top))
    return found or [(0, 0, grey.shape[1], grey.shape[0])]


def _grainy_spans(grey: np.ndarray, *, upright: bool) -> list[tuple[int, int]]:
    """Runs of rows between borders. Only a straight, sudden end of the grain is a border: a clean vitreous is not."""
    sample = np.ascontiguousarray(grey[:, :: grey.shape[1] // 128 + 1])
    grain = (cv2.absdiff(sample[:, 1:], sample[:, :-1]) > 1).mean(axis=1)
    grainy = cv2.medianBlur((grain > 0.25 * np.percentile(grain, 90)).astype(np.uint8)[:, None], 5)[:, 0]
    changes = np.flatnonzero(np.diff(grainy, prepend=0, append=0)).reshape(-1, 2)
    spans = set()
    for start, stop in changes[np.diff(changes)[:, 0] >= max(LEAST_SHARE * len(grey), SMALLEST)].tolist():
        enough = 0.4 * np.median(grain[start:stop])
        above, below = grain[max(start - EDGE, 0) : start + EDGE], grain[max(stop - EDGE, 0) : stop + EDGE]
        sudden = [part.min() < 0.03 and np.ptp(part) > enough for part in (above, below)]
        # A level retina under a black vitreous starts suddenly too.
        is_retina = upright and sample[start : start + EDGE].mean() > max(
            sample[start:stop].mean(), sample[:start].mean() if start else 255
        )
        spans.add((start if sudden[0] and not is_retina else 0, stop if sudden[1] else len(grey)))
    return sorted(spans) or [(0, len(grey))]


def _seams(grey: np.ndarray) -> np.ndarray:
    """The columns at which one picture abuts another: most rows jump there and, unlike at a shadow, the top."""
    bands = cv2.resize(grey[::4], (grey.shape[1], 15), interpolation=cv2.INTER_AREA)
    steps = cv2.absdiff(bands[:, 2:], bands[:, :-2])
    jumps = np.minimum(np.sort(steps, axis=0)[5], steps[:2].max(axis=0))
    sharp = jumps > max(20, 5 * np.median(jumps))
    return np.flatnonzero(sharp[1:] & ~sharp[:-1]) + 3
