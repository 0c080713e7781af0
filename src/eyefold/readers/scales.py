"""A mask's scale travels inside its PNG file, so that no copy or edited manifest can part the two."""

import io
import re

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

TAG = "eyefold scale"
Scale = tuple[float, str]  # the length of a mask pixel, in "µm" or, where the scans had no scale, in their "px"


def tagged_png(mask: np.ndarray, scale: Scale) -> bytes:
    text, buffer = PngInfo(), io.BytesIO()
    text.add_text(TAG, f"{float(scale[0])!r} {scale[1]}")
    Image.fromarray(mask).save(buffer, "PNG", pnginfo=text)
    return buffer.getvalue()


def tagged_scale(image: Image.Image) -> Scale | None:
    found = re.fullmatch(r"(\d+\.\d+) (µm|px)", str(image.info.get(TAG)))
    return (float(found[1]), found[2]) if found else None


def scale_words(scale: Scale | None) -> str:
    if scale is None:
        return "no stated scale"
    return f"{scale[0]:g} µm a pixel" if scale[1] == "µm" else f"{scale[0]:g} scan pixels a mask pixel"
