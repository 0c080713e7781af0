"""Read what someone has already drawn on a scan: ImageJ ROIs, lists of points, line images and label maps."""

import json
import struct
import zipfile
import zlib
from pathlib import Path

import numpy as np

from eyefold.core.errors import EyefoldError
from eyefold.readers import grids
from eyefold.readers.pixels import IMAGE_SUFFIXES, decode, opened
from eyefold.readers.settings import DataSettings
from eyefold.readers.tables import read_table

TRACING_SUFFIXES = IMAGE_SUFFIXES | {".roi", ".zip", ".json", ".csv", ".tsv", ".xlsx"}
# A RuntimeError is what an archive with a password gives.
UNREADABLE = (
    OSError,
    ValueError,
    LookupError,
    TypeError,
    RuntimeError,
    EOFError,
    struct.error,
    zipfile.error,
    zlib.error,
)
INK = 80  # a line drawn over a grey scan has channels at least this far apart


def read_tracing(path: Path, shape: tuple[int, ...]) -> list[np.ndarray] | np.ndarray:
    """A list of strokes, each (points, 2); or, from an image, which of its pixels are drawn."""
    suffix = path.suffix.lower()
    if suffix in IMAGE_SUFFIXES:
        return _same_size(_drawn_pixels(path), path, shape)
    reader = _roi_strokes if suffix in (".roi", ".zip") else _json_strokes if suffix == ".json" else _table_strokes
    try:
        grids.require_file_size(path)
        strokes = [points for stroke in reader(path) if len(points := np.array(stroke, float))]
        if not strokes or any(points.shape[1:] != (2,) or not np.isfinite(points).all() for points in strokes):
            raise ValueError
    except UNREADABLE:
        raise EyefoldError(
            f"{path} holds no points that eyefold can read.\n"
            "Give an ImageJ ROI, a table with the columns x and y, or JSON from LabelMe or with [x, y] pairs."
        ) from None
    if ((points := np.vstack(strokes)) < -2).any() or (points > np.add(shape[::-1], 2)).any():
        raise EyefoldError(
            f"{path} has points outside its scan of {shape[1]}×{shape[0]} pixels.\nGive them in the scan's own pixels."
        )
    return strokes


def read_labels(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    """A label map's numbers: grey values, or places in its palette."""
    with opened(path) as image:
        labels = np.asarray(image)
    if labels.ndim == 3 and np.ptp(labels[..., :3], axis=2).any():
        raise EyefoldError(f"{path} is in colour, so its labels have no numbers.\nSave it as grey or with a palette.")
    return _same_size(labels[..., 0] if labels.ndim == 3 else labels, path, shape)


def _same_size(pixels: np.ndarray, path: Path, shape: tuple[int, ...]) -> np.ndarray:
    if pixels.shape != shape:
        raise EyefoldError(
            f"{path} is {pixels.shape[1]}×{pixels.shape[0]} pixels, but its scan is {shape[1]}×{shape[0]}.\n"
            "Export the tracing at the scan's size."
        )
    return pixels


def _drawn_pixels(path: Path) -> np.ndarray:
    image = decode(path)
    if image.kind == "mask":
        drawn = image.pixels ^ (image.pixels.mean() > 0.5)
    elif image.kind == "colour":
        drawn = np.ptp(image.pixels, axis=2) > INK
    else:  # a smoothed line on a plain ground
        contrast = np.abs(image.pixels - np.median(image.pixels))
        drawn = contrast > contrast.max() / 2 if (contrast > 8).mean() < 0.1 else contrast < 0
    if not drawn.any() or (image.kind == "colour" and drawn.mean() > 0.25):
        raise EyefoldError(f"{path} shows no tracing.\nDraw it on a plain ground, or in colour over a grey scan.")
    return drawn


def _roi_strokes(path: Path) -> list[np.ndarray]:
    from roifile import ROI_TYPE, roiread

    found = roiread(path)
    # ImageJ counts an area's points from pixel corners, and a line's from pixel centres.
    areas = (ROI_TYPE.POLYGON, ROI_TYPE.RECT, ROI_TYPE.OVAL, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED)
    rois = found if isinstance(found, list) else [found]
    return [part - 0.5 * (roi.roitype in areas) for roi in rois for part in roi.coordinates(multi=True)]


def _json_strokes(path: Path) -> list[np.ndarray]:
    content = json.loads(path.read_bytes())
    return [shape["points"] for shape in content["shapes"]] if isinstance(content, dict) else [content]


def _table_strokes(path: Path) -> list[np.ndarray]:
    table = read_table(path, DataSettings())
    points = np.column_stack([table.numbers(table.column(axis, "a tracing's points")) for axis in "xy"])
    if (blank := np.isnan(points).any(axis=1)).any():
        raise EyefoldError(
            f"{table.at(table.cells.index[blank][0])}: x or y is missing.\nFill it in, or remove the row."
        )
    return [points]
