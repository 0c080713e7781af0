"""Read files that hold several B-scans: Heidelberg .vol, DICOM, NumPy arrays and multi-page TIFF.

Only pixels, geometry and the eye are taken. A library's own error is never passed on, as it may quote the header.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ImageSequence

from eyefold.core.errors import EyefoldError
from eyefold.core.scans import Exam, Spacing
from eyefold.readers.cells import EYES
from eyefold.readers.colours import as_grey
from eyefold.readers.pixels import IMAGE_SUFFIXES, opened
from eyefold.readers.screenshots import SMALLEST, eight_bit

SCAN_SUFFIXES = IMAGE_SUFFIXES | {".vol", ".dcm", ".dicom", ".npy"}
MAX_VOXELS = 500_000_000


def read_exam(path: Path) -> Exam | None:
    """None for a single picture. DICOM files often have no ending, so any unknown one is taken for DICOM."""
    suffix = path.suffix.lower()
    if suffix in IMAGE_SUFFIXES:
        exam = _read_pages(path) if suffix in (".tif", ".tiff") else None
    else:
        exam = {".vol": _read_vol, ".npy": _read_array}.get(suffix, _read_dicom)(path)
    if exam and (exam.frames.ndim != 3 or not len(exam.frames) or min(exam.frames.shape[1:]) < SMALLEST):
        raise EyefoldError(
            f"{path} holds an array of shape {exam.frames.shape}, which is no set of B-scans.\n"
            f"Give (scans, depth, width), with at least {SMALLEST} pixels a side."
        )
    return exam


@contextmanager
def _parsing(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except EyefoldError:
        raise
    except ModuleNotFoundError:
        raise EyefoldError(f'{path} needs the extra "scans".\nInstall it with: pip install ".[scans]"') from None
    except Exception:
        raise EyefoldError(f"{path} is damaged or is not {kind}.\nExport it again, or remove it.") from None


def _require_size(path: Path, voxels: int) -> None:
    if voxels > MAX_VOXELS:
        raise EyefoldError(f"{path} is above the limit of 500 megavoxels.\nExport only the part around the disc.")


def _spacing(across_mm: float, down_mm: float) -> Spacing | None:
    if not (across_mm < 10 and down_mm < 10):
        raise ValueError("no scan has such pixels")
    return (1000 * across_mm, 1000 * down_mm) if min(across_mm, down_mm) > 0 else None


def _read_pages(path: Path) -> Exam | None:
    with opened(path) as image:
        if (pages := getattr(image, "n_frames", 1)) == 1:
            return None
        _require_size(path, pages * image.width * image.height)
        frames = [
            as_grey(np.asarray(page.convert("RGB"))) if page.mode in ("P", "RGB", "RGBA") else np.asarray(page)
            for page in ImageSequence.Iterator(image)
        ]
        return Exam(eight_bit(np.stack(frames)))


def _read_array(path: Path) -> Exam:
    with _parsing(path, "a NumPy array of numbers"):
        array = np.load(path, mmap_mode="r")
        _require_size(path, array.size)
        return Exam(np.array(eight_bit(array[None] if array.ndim == 2 else array)))


def _read_vol(path: Path) -> Exam:
    with _parsing(path, "a Heidelberg .vol file"):
        from eyepy.io import HeVolReader

        _require_size(path, path.stat().st_size // 4)
        reader = HeVolReader(path)
        header = reader.parsed_file
        # Reflectance runs from 0 to 1 and is shown as its fourth root; a huge value marks "no data".
        frames = [
            (255 * np.where(each.data <= 1, each.data, 0).clip(0) ** 0.25).astype(np.uint8) for each in header.bscans
        ]
        tracks = np.array([[[each.start_x, each.start_y], [each.end_x, each.end_y]] for each in header.bscans])
        # A circle's "end" is its centre, so its track is far shorter than the scan is long.
        tracks[np.linalg.norm(tracks[:, 1] - tracks[:, 0], axis=1) < 0.5 * header.size_x * header.scale_x] = np.nan
        layers = reader.layers[:2].swapaxes(0, 1)
        return Exam(
            np.stack(frames),
            _spacing(header.scale_x, header.scale_y),
            EYES.get(header.scan_position.strip().lower(), ""),
            tracks,
            layers=layers if layers.shape[1] == 2 else None,
        )


def _read_dicom(path: Path) -> Exam:
    with _parsing(path, "a DICOM file that pydicom can decode"):
        import pydicom

        file = pydicom.dcmread(path, defer_size="1 MB")
        if file.get("Modality") != "OPT" or "PixelData" not in file:
            raise EyefoldError(
                f"{path} is DICOM, but holds no OCT B-scans (modality OPT).\nExport the scans themselves."
            )
        count = int(file.get("NumberOfFrames") or 1)
        _require_size(path, count * file.Rows * file.Columns)
        pixels = file.pixel_array.reshape(count, file.Rows, file.Columns, -1)
        frames = eight_bit(pixels[..., 0]) if pixels.shape[-1] == 1 else np.stack([*map(as_grey, eight_bit(pixels))])

        def group(name: str, frame: int = 0) -> Any:
            """A frame's own functional group, or else the shared one, or else the file's plain attributes."""
            own = file.get("PerFrameFunctionalGroupsSequence", [])[frame : frame + 1]
            holders = [*own, *file.get("SharedFunctionalGroupsSequence", [])]
            return next((holder.get(name)[0] for holder in holders if holder.get(name)), file)

        measures = group("PixelMeasuresSequence")
        down, across = map(float, measures.get("PixelSpacing") or (0, 0))  # between rows, then between columns
        places = [group("PlanePositionSequence", frame).get("ImagePositionPatient") for frame in (0, count - 1)]
        between = float(measures.get("SpacingBetweenSlices") or 0)
        if not between and count > 1 and all(places):
            between = float(np.linalg.norm(np.subtract(*np.array(places, float)))) / (count - 1)
        tracks = [_track(group("OphthalmicFrameLocationSequence", frame)) for frame in range(count)]
        side = (
            file.get("ImageLaterality")
            or group("FrameAnatomySequence").get("FrameLaterality")
            or file.get("Laterality")
        )
        return Exam(
            255 - frames if file.get("PhotometricInterpretation") == "MONOCHROME1" else frames,
            _spacing(across, down),
            EYES.get(str(side).lower(), ""),
            None if any(track is None for track in tracks) else np.array(tracks),
            1000 * abs(between) or None,
        )


def _track(location: Any) -> np.ndarray | None:
    """DICOM lists (row, column) on the fundus image: a line's two ends, or every point of another path."""
    if not (listed := location.get("ReferenceCoordinates")):
        return None
    points = np.array(listed, float).reshape(-1, 2)[:, ::-1]
    is_line = np.linalg.norm(points[-1] - points[0]) >= 0.5 * np.linalg.norm(np.diff(points, axis=0), axis=1).sum()
    return points[[0, -1]] if is_line else np.full((2, 2), np.nan)
