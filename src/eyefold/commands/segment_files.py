"""The work on one file: read it, find its lines, and keep them so that a later run need not."""

import hashlib
import json
import threading
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from eyefold.anatomy import cubes, drawn
from eyefold.anatomy.doubts import completed, has_disc
from eyefold.anatomy.finder import sight
from eyefold.anatomy.maps import stored_networks
from eyefold.anatomy.radial import track_angles
from eyefold.commands.segment_settings import SegmentSettings
from eyefold.core.errors import EyefoldError
from eyefold.core.scans import Exam, Lines, Panel, Scan, Spacing
from eyefold.readers.devices import read_exam
from eyefold.readers.screenshots import panels, read_picture
from eyefold.readers.tracings import read_labels, read_tracing
from eyefold.report.review import preview
from eyefold.runs.files import write_bytes, write_text

WORK, PICTURES = ".work", "pictures"
_WRITING = [threading.Lock() for _ in range(64)]  # copies of one file write to the same names


@dataclass(frozen=True)
class Job:
    """A file, and what the manifest and the keys say about it."""

    path: Path
    spacing: Spacing | None
    um_between: float | None
    tracings: dict[str, Path]
    bmo: tuple[float, ...] | None


@dataclass(frozen=True)
class Outcome:
    scans: list[Scan]
    problem: str = ""
    stored: Path | None = None
    resumed: bool = False


def segment_file(job: Job, settings: SegmentSettings, out: Path) -> Outcome:
    """A file that cannot be read is an outcome too. Only a failure to write stops the run."""
    try:
        digest = _digest(job.path)
        tracings = {kind: _digest(path) for kind, path in job.tracings.items()}
        given = replace(job, path=Path(), tracings={}), tracings, settings.scan, settings.radial, settings.tracing
        stored = out / WORK / f"{_short(_method(), digest, job.path.suffix.lower(), given)}.json"
        with suppress(OSError, ValueError, TypeError, KeyError):
            scans = [_restored(fields) for fields in json.loads(stored.read_bytes())]
            if all((out / PICTURES / scan.picture).exists() for scan in scans):
                return Outcome(scans, stored=stored, resumed=True)
        exam = read_exam(job.path)
        found = [_of_picture(job, settings, digest)] if exam is None else _of_exam(exam, job, settings, digest)
    except EyefoldError as error:
        return Outcome([], str(error).replace("\n", " "))
    except Exception as error:  # one odd file must not cost the others; the error's text may quote its header
        return Outcome([], f"{job.path} could not be processed ({type(error).__name__}). Export it again as PNG.")
    with _WRITING[hash(digest) % len(_WRITING)]:
        for scan, pixels in found:
            write_bytes(out / PICTURES / scan.picture, preview(pixels))
        write_text(stored, json.dumps([asdict(scan) for scan, _ in found], default=np.ndarray.tolist))
    return Outcome([scan for scan, _ in found], stored=stored)


def _of_picture(job: Job, settings: SegmentSettings, digest: str) -> tuple[Scan, np.ndarray]:
    picture = read_picture(job.path)
    given = _traced(job, settings, picture.shape[:2])
    if given.ilm is None and len(np.unique(picture[::4, ::4])) <= 2:
        raise EyefoldError(f"{job.path} is blank or a mask, not a B-scan.\nFor a tracing, see the keys tracing.*.")
    candidates = [(panel, sight(panel)) for panel in panels(picture, job.path, settings.scan.crop)]
    discs = [(panel, seen) for panel, seen in candidates if has_disc(seen)]
    panel, seen = min(
        discs, key=lambda pair: pair[0].pixels.size, default=max(candidates, key=lambda pair: pair[1].layered)
    )
    lines = completed(given, seen, job.spacing)
    if any(np.abs(other.bmo - seen.bmo).max() > np.ptp(seen.bmo[:, 0]) / 2 for _, other in discs):
        lines = replace(lines, doubts=(*lines.doubts, "The picture shows several discs; scan.crop chooses one."))
    source = "automatic" if given.ilm is None and given.bmo is None else "traced"
    return Scan(_short(digest), "", seen.box, job.spacing, lines, source), panel.pixels


def _of_exam(exam: Exam, job: Job, settings: SegmentSettings, digest: str) -> list[tuple[Scan, np.ndarray]]:
    exam = replace(exam, spacing=exam.spacing or job.spacing, um_between=exam.um_between or job.um_between)
    if (job.tracings or job.bmo) and len(exam.frames) > 1:
        raise EyefoldError(f"{job.path} holds several scans, but has one tracing.\nExport the traced scan alone.")
    traced, place = _traced(job, settings, exam.frames.shape[1:]), ""
    angles = np.full(len(exam.frames), np.nan) if exam.tracks is None else track_angles(exam.tracks)
    doubts: tuple[str, ...] = ()
    oriented, refusal = True, ""
    if cube := cubes.as_cube(exam, settings.scan.first_scan):
        if centre := cubes.disc_centre(cube):
            angles, oriented, doubts = settings.radial.angles(), cube.oriented, centre.doubts
            exam, place = cubes.radial_sections(cube, centre, angles), f"{centre.place.tolist()} {angles.tolist()}"
        else:
            exam = replace(exam, frames=exam.frames[len(exam.frames) // 2][None], tracks=None, layers=None)
            refusal = "No disc was found in the cube."
    found = []
    for index, frame in enumerate(exam.frames):
        seen, given, source = sight(Panel(frame)), traced, "traced"
        if traced.ilm is None and traced.bmo is None:
            given = Lines() if exam.layers is None else drawn.device_lines(exam.layers[index], seen)
            source = "automatic" if given.ilm is None and given.bmo is None else "device"
        lines = completed(replace(given, doubts=(*doubts, *given.doubts)), seen, exam.spacing)
        is_circle = exam.tracks is not None and np.isnan(exam.tracks[index]).any()
        if refusal or is_circle:
            lines = Lines(lines.ilm, None, (refusal or "This is a circle scan.",))
        part = f"#{index + 1}" if len(exam.frames) > 1 else ""
        angle = None if np.isnan(angles[index]) else float(angles[index])
        key = _short(digest, part, place)
        found.append((Scan(key, part, seen.box, exam.spacing, lines, source, exam.eye, angle, oriented), frame))
    return found


def _traced(job: Job, settings: SegmentSettings, shape: tuple[int, ...]) -> Lines:
    """What the tracings give. One that gives nothing is an error, since the user means it to be used."""
    lines, ends = Lines(), None
    for kind, path in job.tracings.items():
        if kind == "labels":
            labels, wanted = read_labels(path, shape), settings.tracing.membrane_labels
            lines = drawn.labelled_ilm(labels == settings.tracing.vitreous_label)
            ends = drawn.traced_ends(np.isin(labels, wanted)) if wanted else None
        elif kind == "membrane":
            if (ends := drawn.traced_ends(read_tracing(path, shape))) is None:
                raise EyefoldError(f"{path} shows no opening.\nDraw the membrane on each side, or mark its two ends.")
        else:
            lines = (drawn.traced_ilm if kind == "ilm" else drawn.traced_cup)(read_tracing(path, shape))
        if kind != "membrane" and lines.ilm is None:
            cure = "Check tracing.vitreous_label." if kind == "labels" else "Draw it again."
            raise EyefoldError(f"{path} gives no {'cup' if kind == 'cup' else 'ILM'}.\n{cure}")
    ends = ends if job.bmo is None else np.reshape(job.bmo, (2, 2))
    if job.bmo and not (0 <= job.bmo[0] < job.bmo[2] < shape[1] and all(0 <= y < shape[0] for y in job.bmo[1::2])):
        raise EyefoldError(f"{job.path}: its BMO points lie outside it, or are swapped.\nCorrect the manifest's row.")
    return replace(lines, bmo=ends)


def _restored(fields: dict[str, Any]) -> Scan:
    lines = fields["lines"]
    points = {name: None if lines[name] is None else np.array(lines[name], float) for name in ("ilm", "bmo")}
    plain: dict[str, Any] = {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}
    plain["lines"] = Lines(**lines | points | {"doubts": tuple(lines["doubts"])})
    return Scan(**plain)


def _digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise EyefoldError(f"{path} cannot be read: {error.strerror}.\nCheck the path and its permissions.") from error


def _short(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


@cache
def _method() -> str:
    """Changes when stored lines may be out of date."""
    return _short(version("eyefold"), hashlib.sha256(b"".join(stored_networks())).hexdigest())
