"""Gather image files into `Images` of one kind, size and polarity, or say which file stands in the way."""

import hashlib
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image

from eyefold.core.errors import EyefoldError, counted
from eyefold.core.images import ImageKind, Images
from eyefold.readers.pixels import decode, opened
from eyefold.readers.scales import Scale, scale_words, tagged_scale
from eyefold.readers.settings import DataSettings

MAX_BYTES = 8 * 10**9
KIND_NAMES = {"mask": "a binary mask", "greyscale": "a greyscale scan", "colour": "a colour image"}
# Masks with a smaller cup than this share of the canvas can be identical by chance.
TRIVIAL_SHARE = 0.001
Value = TypeVar("Value", bound=Hashable)


@dataclass(frozen=True)
class Canvas:
    """The input that a model expects."""

    kind: ImageKind
    height: int
    width: int
    um_per_pixel: float | None = None
    scan_pixels_per_pixel: float | None = None

    @property
    def scale(self) -> Scale | None:
        if self.um_per_pixel:
            return self.um_per_pixel, "µm"
        return (self.scan_pixels_per_pixel, "px") if self.scan_pixels_per_pixel else None


@dataclass(frozen=True)
class Stack:
    images: Images
    digests: list[str]  # empty for a trivial image
    notes: list[str]


def read_stack(paths: Sequence[Path], settings: DataSettings, expected: Canvas | None = None) -> Stack:
    scales = {}
    for path in paths:
        # Headers first, so that a missing or oversized file is refused before any decoding.
        with opened(path) as header:
            scales[path] = tagged_scale(header)
    scale = _one_scale(scales, settings.um_per_pixel, expected)
    kinds: list[ImageKind] = []
    sizes, stored, dark_cups, held = [], [], {}, 0
    for path in paths:
        decoded = decode(path)
        pixels = decoded.pixels
        kinds.append(decoded.kind)
        sizes.append(pixels.shape[:2])
        if decoded.kind == "mask":
            blank = pixels.all() or not pixels.any()
            if not blank:
                dark_cups[path] = _is_dark_cup(pixels, settings.cup)
            pixels = np.packbits(pixels ^ (pixels[0, 0] if blank else dark_cups[path]), axis=-1)
        stored.append(pixels)
        held += pixels.nbytes
        _require_room(held * len(paths) / len(stored) if len(stored) >= 20 else held, paths)
    kind = _one_kind(paths, kinds, [image.any() for image in stored], expected)
    notes = _one_polarity(dark_cups, settings.cup)
    height, width = _one_size(paths, sizes, settings.unequal, expected)
    if unequal := sum(size != (height, width) for size in sizes):
        done = "padded" if settings.unequal == "pad" else "stretched"
        notes.append(f"{counted(unequal, 'image')} of another size: {done} to {width}×{height} pixels (data.unequal).")
    shape = (height, -(-width // 8)) if kind == "mask" else (height, width, 3)[: 2 + (kind == "colour")]
    _require_room(len(paths) * float(np.prod(shape)), paths)
    store, digests = np.zeros((len(paths), *shape), np.uint8), []
    for index, size in enumerate(sizes):
        image, stored[index] = stored[index], store[:0]
        if kinds[index] == "mask" and (kind != "mask" or size != (height, width)):
            image = _on_canvas(np.unpackbits(image, axis=-1, count=size[1]), height, width, settings.unequal, kind)
            image = np.packbits(image, axis=-1) if kind == "mask" else image
        elif size != (height, width):
            image = _on_canvas(image, height, width, settings.unequal, kind)
        store[index] = image[..., None] if image.ndim < len(shape) else image
        trivial = np.bitwise_count(image).sum() <= TRIVIAL_SHARE * height * width
        digests.append("" if trivial else hashlib.sha256(store[index].tobytes()).hexdigest()[:32])
    if expected and expected.scale and not scale:
        notes.append(f"The images state no scale, and were taken to have the model's: {scale_words(expected.scale)}.")
    um, pixels_of_scan = (scale[0] if scale and scale[1] == unit else None for unit in ("µm", "px"))
    return Stack(Images(kind, height, width, store, np.arange(len(paths)), um, pixels_of_scan), digests, notes)


def _one_scale(tagged: dict[Path, Scale | None], um_per_pixel: float | None, expected: Canvas | None) -> Scale | None:
    """The scale that the files state, or else the one that the user does."""
    stated = (um_per_pixel, "µm") if um_per_pixel else None
    scales = {path: scale or stated for path, scale in tagged.items()}
    usual, odd, count = _odd_one(scales, stated)
    if odd:
        raise EyefoldError(
            f"{odd} has {scale_words(scales[odd])} ({counted(count, 'such file')} in all), but "
            f"{'data.um_per_pixel gives' if stated else 'most have'} {scale_words(usual)}.\n"
            "Make all the masks at one scale, with `eyefold segment mask.scale=…`."
        )
    if expected and expected.scale and usual not in (None, expected.scale):
        raise EyefoldError(
            f"These images have {scale_words(usual)}, but the model was trained at {scale_words(expected.scale)}.\n"
            "Resample them to the model's scale, or make them with `eyefold segment run=RUN`."
        )
    return usual


def _require_room(size_bytes: float, paths: Sequence[Path]) -> None:
    if size_bytes > MAX_BYTES:
        raise EyefoldError(
            f"The {len(paths):,} images, such as {paths[0]}, need {size_bytes / 1e9:.0f} GB decoded; the limit is 8 "
            "GB.\n"
            "Shrink them first: the networks see only 224×224 pixels by default."
        )


def _is_dark_cup(bright: np.ndarray, cup: str | None) -> bool:
    if cup in ("white", "black"):
        return cup == "black"
    # The background holds most of the left, right and bottom edges, even where a deep cup is cut off.
    return bool(bright[:, 0].mean() + bright[:, -1].mean() + bright[-1].mean() > 1.5)


def _odd_one(values: dict[Path, Value], usual: Value | None = None) -> tuple[Value, Path | None, int]:
    """The commonest value unless one is given, the first file that has another, and how many do."""
    usual = Counter(values.values()).most_common(1)[0][0] if usual is None else usual
    odd = [path for path, value in values.items() if value != usual]
    return usual, next(iter(odd), None), len(odd)


def _one_kind(
    paths: Sequence[Path], kinds: list[ImageKind], inked: list[np.bool_], expected: Canvas | None
) -> ImageKind:
    # A blank image passes for any kind.
    found = {path: kind for path, kind, has_ink in zip(paths, kinds, inked, strict=True) if has_ink}
    if not found:
        return expected.kind if expected else "mask"
    usual, odd, count = _odd_one(found, expected.kind if expected else None)
    if odd:
        against = f"the model was trained on {KIND_NAMES[usual]}" if expected else f"most files are {KIND_NAMES[usual]}"
        raise EyefoldError(
            f"{odd} is {KIND_NAMES[found[odd]]} ({counted(count, 'such file')} in all), but {against} each.\n"
            f"Give only images of that kind, or train a separate model on the others."
        )
    return usual


def _one_polarity(dark_cups: dict[Path, bool], cup: str | None) -> list[str]:
    if not any(dark_cups.values()):
        return []
    usual, odd, count = _odd_one(dark_cups)
    if odd and cup is None:
        colours = ("white on black", "black on white")
        raise EyefoldError(
            f"{odd} looks {colours[not usual]} ({counted(count, 'such mask')} in all), but most are {colours[usual]}.\n"
            "If the masks really differ, use data.cup=either to judge each by its border. "
            "If not, name the cup's colour with data.cup=white or data.cup=black."
        )
    return [f"In {counted(sum(dark_cups.values()), 'mask')} the cup was black on white, and was inverted."]


def _one_size(
    paths: Sequence[Path], sizes: list[tuple[int, int]], unequal: str | None, expected: Canvas | None
) -> tuple[int, int]:
    found = dict(zip(paths, sizes, strict=True))
    (height, width), odd, count = _odd_one(found, (expected.height, expected.width) if expected else None)
    if odd and unequal is None:
        raise EyefoldError(
            f"{odd} is {found[odd][1]}×{found[odd][0]} pixels ({counted(count, 'file')} of another size in all), but "
            f"{'the model expects' if expected else 'most are'} {width}×{height}.\n"
            "If they share one scale, use data.unequal=pad; if they show the same field, use data.unequal=stretch."
        )
    if unequal != "pad":
        return height, width
    if not expected:
        return max(size[0] for size in sizes), max(size[1] for size in sizes)
    for path, size in found.items():
        if size[0] > height or size[1] > width:
            raise EyefoldError(f"{path} is larger than the model's canvas of {width}×{height} pixels.\nCrop it.")
    return height, width


def _on_canvas(image: np.ndarray, height: int, width: int, unequal: str | None, kind: ImageKind) -> np.ndarray:
    if unequal == "stretch":
        resample = Image.Resampling.NEAREST if kind == "mask" else Image.Resampling.BILINEAR
        return np.asarray(Image.fromarray(image).resize((width, height), resample))
    # A cup hangs from its chord, so the image goes at the top, centred.
    spare = width - image.shape[1]
    return np.pad(image, [(0, height - len(image)), (spare // 2, spare - spare // 2), (0, 0)][: image.ndim])
