"""Find the disc in a cube of parallel B-scans, and cut radial sections through its centre."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from eyefold.anatomy.finder import sight
from eyefold.core.scans import Exam, Panel

LEAST_SCANS = 12
MOST_LOOKS = 48  # B-scans in which the disc is sought
SECTION_UM, SECTION_COLUMNS = 4500.0, 768


@dataclass(frozen=True)
class Cube:
    exam: Exam
    steps_um: np.ndarray  # (2, 2): the move on the fundus, x and y (down), from column to column and from scan to scan
    oriented: bool  # whether the file or the user said which way is up


@dataclass(frozen=True)
class Centre:
    place: np.ndarray  # column and scan
    doubts: tuple[str, ...]


def as_cube(exam: Exam, first_scan: str | None) -> Cube | None:
    """The exam as a cube, if its scans are parallel and their distance is known."""
    count, _, width = exam.frames.shape
    if count < LEAST_SCANS or exam.spacing is None:
        return None
    if exam.tracks is None:
        down = -1 if first_scan == "inferior" else 1
        return (
            Cube(exam, np.diag([exam.spacing[0], down * exam.um_between]), bool(first_scan))
            if exam.um_between
            else None
        )
    along, onward = exam.tracks[:, 1] - exam.tracks[:, 0], (exam.tracks[-1, 0] - exam.tracks[0, 0]) / (count - 1)
    length = np.linalg.norm(along[0])
    if not np.abs(along - along[0]).max() < 0.05 * length:
        return None
    steps = np.array([along[0] / width, onward]) * (width * exam.spacing[0] / length)
    return Cube(exam, steps, True) if abs(np.linalg.det(steps)) > exam.spacing[0] else None


def disc_centre(cube: Cube) -> Centre | None:
    """The middle of the opening that the parallel scans show, or None if they show none."""
    frames, (across, between) = cube.exam.frames, np.linalg.norm(cube.steps_um, axis=1)
    looked = np.arange(0, len(frames), -(-len(frames) // MOST_LOOKS))
    seen = [sight(Panel(frames[index])) for index in looked]
    ends = np.array([each.bmo[:, 0] for each in seen])
    is_open = np.array([each.certainty.min() > 0.3 for each in seen]) & (ends[:, 1] > ends[:, 0])
    if is_open.sum() < 3:
        return None
    scans, halves, middles = looked[is_open], np.diff(ends[is_open])[:, 0] * across / 2, ends[is_open].mean(axis=1)
    # For a round opening, half-width² + distance² along the cube is a straight line in that distance.
    places = scans * between
    heights, (first, second) = halves**2 + places**2, np.triu_indices(len(places), 1)
    middle = np.median((heights[second] - heights[first]) / (places[second] - places[first])) / 2
    radii = np.hypot(halves, places - middle)
    place = np.array([np.median(middles), middle / between])
    room = np.minimum(place, [frames.shape[2] - 1 - place[0], len(frames) - 1 - place[1]]) * [across, between]
    doubts = {
        "The cube's scans do not show one round opening, so the sections may miss its centre.": (
            np.median(np.abs(radii - np.median(radii))) > 0.12 * np.median(radii)
        ),
        "The disc lies at the edge of the cube.": room.min() < 1.2 * np.median(radii),
    }
    return Centre(place.round(1), tuple(text for text, holds in doubts.items() if holds))


def radial_sections(cube: Cube, centre: Centre, angles: np.ndarray) -> Exam:
    """Sections at these angles (see `radial`), each interpolated from the four nearest A-scans."""
    exam, step_um = cube.exam, SECTION_UM / SECTION_COLUMNS
    assert exam.spacing
    count, height, width = exam.frames.shape
    drift, rows = _drift(exam.frames), np.arange(height)
    distances = (np.arange(SECTION_COLUMNS) - (SECTION_COLUMNS - 1) / 2) * step_um
    frames, layers = [], []
    for angle in np.radians(angles):
        direction = np.array([np.cos(angle), -np.sin(angle)]) @ np.linalg.inv(cube.steps_um)
        places = np.clip(centre.place + distances[:, None] * direction, 0, [width - 1.001, count - 1.001])
        section, lines = np.zeros((SECTION_COLUMNS, height), np.float32), np.zeros((SECTION_COLUMNS, 2))
        for corner in np.ndindex(2, 2):
            columns, scans = (places.astype(int) + corner).T
            weights = np.abs(places % 1 - 1 + corner).prod(axis=1, keepdims=True)
            depths = (rows + drift[scans, None]).clip(0, height - 1)
            section += weights * exam.frames[scans[:, None], depths, columns[:, None]]
            lines += np.nan if exam.layers is None else weights * (exam.layers[scans, :, columns] - drift[scans, None])
        frames.append(np.ascontiguousarray(section.T.round(), np.uint8))
        layers.append(lines.T)
    return replace(
        exam, frames=np.stack(frames), spacing=(step_um, exam.spacing[1]), tracks=None, layers=np.stack(layers)
    )


def _drift(frames: np.ndarray) -> np.ndarray:
    """The rows by which the eye moved during each scan. A smooth course is the eye's own shape, and stays."""
    count, height, _ = frames.shape
    margins = np.array([cv2.resize(frame, (12, height), interpolation=cv2.INTER_AREA) for frame in frames], np.float32)
    spectra = np.fft.rfft(np.gradient(margins[:, :, [0, 1, -2, -1]], axis=1), axis=1)
    smoothing = np.exp(-((np.fft.rfftfreq(height) * 8) ** 2))
    matches = np.fft.irfft((spectra[1:] * spectra[:-1].conj()).sum(axis=2) * smoothing, 8 * height, axis=1)
    course = np.append(0, ((matches.argmax(axis=1) / 8 + height / 2) % height - height / 2).cumsum())
    scans = np.arange(count)
    return np.round(course - np.polynomial.Polynomial.fit(scans, course, 2)(scans)).astype(int)
