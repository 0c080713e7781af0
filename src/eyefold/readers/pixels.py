"""Decode one image file, and tell a mask, however it was saved, from a scan."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from eyefold.core.errors import EyefoldError, listing
from eyefold.core.images import ImageKind

IMAGE_SUFFIXES = {".png", ".tif", ".tiff", ".bmp", ".jpg", ".jpeg", ".gif"}
MAX_PIXELS = 64_000_000
JPEG_BLOCK = 8


@dataclass(frozen=True)
class Decoded:
    kind: ImageKind
    pixels: np.ndarray  # a mask is true where the file is bright, whichever side the cup is on


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """The image with only its header read. Any failure inside the block is blamed on the file."""
    too_large = EyefoldError(f"{path} is above the limit of 64 megapixels.\nCrop or shrink it.")
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(path, formats=["PNG", "TIFF", "BMP", "JPEG", "GIF"]) as image,
        ):
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            yield image
    except Image.DecompressionBombError:
        raise too_large from None
    except FileNotFoundError:
        raise EyefoldError(f"{path} does not exist.\nRestore the file, or correct its path.") from None
    except (OSError, SyntaxError, ValueError, EOFError, TypeError) as error:
        raise EyefoldError(
            f"{path} is damaged or is not an image ({error}).\nExport it again, or remove it."
        ) from error


def decode(path: Path) -> Decoded:
    with opened(path) as image:
        if image.format != "MPO" and getattr(image, "n_frames", 1) > 1:
            raise EyefoldError(f"{path} is a stack of several images.\nSave each as a file of its own.")
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode == "1" and not image.has_transparency_data:
            return Decoded("mask", np.asarray(image) != 0)
        pixels, lossy = _flattened(image), image.format in ("JPEG", "MPO")
    grey = pixels if pixels.ndim == 2 else pixels.sum(axis=2, dtype=np.int32)
    low, high = float(grey.min()), float(grey.max())
    bright = grey == high
    if low == high or (bright | (grey == low)).all():
        return Decoded("mask", bright & (high > 0))
    sample = np.unique(grey[::4, ::4])
    if not lossy and len(sample) <= 5 and len(values := np.unique(grey)) <= 5:
        raise EyefoldError(
            f"{path} is a label map with {len(values)} values ({listing(values)}), not a mask with two.\n"
            "Export the cup's label alone."
        )
    if (cleaned := _noisy_mask(grey.astype(np.float32), low, high)) is not None:
        return Decoded("mask", cleaned)
    return Decoded("greyscale" if pixels.ndim == 2 else "colour", _eight_bit(pixels, high))


def _flattened(image: Image.Image) -> np.ndarray:
    """(height, width) if grey and (height, width, 3) if not, with palette and transparency resolved."""
    if image.mode in ("L", "I", "F") or image.mode.startswith("I;16"):
        return np.nan_to_num(np.asarray(image))
    rgba = np.asarray(image.convert("RGBA"))
    colours, alpha = rgba[..., :3], rgba[..., 3]
    if alpha.min() < alpha.max():
        visible = colours[alpha > 0]
        if (visible == visible[0]).all():
            return alpha  # one colour painted on a transparent layer
        colours = (colours * (alpha[..., None] / 255)).round().astype(np.uint8)
    tint = np.maximum(
        np.abs(colours[..., 0].astype(np.int16) - colours[..., 1]),
        np.abs(colours[..., 2].astype(np.int16) - colours[..., 1]),
    )
    return colours.max(axis=2) if tint.max() <= 3 else colours


def _noisy_mask(grey: np.ndarray, low: float, high: float) -> np.ndarray | None:
    """The mask in an image that is flat on two levels but for JPEG noise or smoothing along its outline."""
    bright = grey > (low + high) / 2
    dark_level, bright_level = np.median(grey[~bright]), np.median(grey[bright])
    scaled = (grey - dark_level) / (bright_level - dark_level)
    bright = scaled > 0.5
    error = np.abs(scaled - bright)
    outline = np.zeros_like(bright)
    outline[1:] |= bright[1:] != bright[:-1]
    outline[:, 1:] |= bright[:, 1:] != bright[:, :-1]
    minority = min(bright.sum(), bright.size - bright.sum())
    if (error > 0.25).sum() > min(2 * outline.sum(), minority / 2):
        return None
    # A dark scan with a bright caption passes that test, but it is not flat away from the outline.
    from scipy.ndimage import maximum_filter

    far = ~maximum_filter(outline, 4 * JPEG_BLOCK + 1)
    return bright if far.any() and (error[far] > 0.03).mean() < 0.002 else None


def _eight_bit(pixels: np.ndarray, high: float) -> np.ndarray:
    if pixels.dtype == np.uint8:
        return pixels
    # Devices put 12 bits in a 16-bit file, so the depth comes from the values.
    full_scale = 1 if high <= 1 else 2 ** max(8, int(np.ceil(np.log2(high + 1)))) - 1
    return (pixels.clip(0) * (255 / full_scale)).round().astype(np.uint8)
