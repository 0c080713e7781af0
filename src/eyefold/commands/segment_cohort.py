"""From each file's lines to a cohort: who each scan belongs to, its cup, and whether it may be used."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np

from eyefold.anatomy.cup import Cup, measure_cup
from eyefold.anatomy.masks import least_scale, shared_scale
from eyefold.anatomy.radial import Star
from eyefold.commands.segment_corrections import Correction, corrected
from eyefold.commands.segment_files import Outcome
from eyefold.commands.segment_settings import MaskSettings, SegmentSettings
from eyefold.core.errors import counted, listing
from eyefold.core.scans import Scan
from eyefold.readers.scan_lists import ScanList

USABLE = ("ok", "accepted")
STATUSES = ("doubtful", "cut_off", "no_disc", "failed", "ok", "accepted", "rejected")  # as the review page lists them


@dataclass
class Entry:
    """A row of measurements.csv."""

    row: int  # of the manifest
    item: str
    patient: str
    owner: str  # the patient, or else the file or folder that holds this eye's scans
    eye: str
    visit: str
    found: Scan | None  # before any correction
    scan: Scan | None
    correction: Correction | None = None
    cup: Cup | None = None
    status: str = "failed"
    reasons: tuple[str, ...] = ()
    angle: float | None = None
    number: int = 1  # among the eye's scans

    def doubt(self, reason: str) -> None:
        if self.status in ("ok", "doubtful"):
            self.status, self.reasons = "doubtful", (*self.reasons, reason)


def list_entries(
    scans: ScanList, outcomes: list[Outcome], corrections: dict[str, Correction], settings: SegmentSettings
) -> tuple[list[Entry], list[str]]:
    """The entries, and notes for the user."""
    entries = []
    for row, angle, outcome in zip(scans.rows.itertuples(), scans.numbers("angle"), outcomes, strict=True):
        file = PurePosixPath(row.item)
        in_set = len(outcome.scans) <= 1 and (settings.radial.scans or not np.isnan(angle))
        owner = row.patient or (
            (file.parent.name and str(file.parent)) or scans.folder.resolve().name if in_set else row.item
        )
        eye = row.eye or settings.scan.eye or ""
        if outcome.problem:
            entries.append(
                Entry(row.Index, row.item, row.patient, owner, eye, row.visit, None, None, reasons=(outcome.problem,))
            )
        for scan in outcome.scans:
            entry = Entry(row.Index, row.item + scan.part, row.patient, owner, eye or scan.eye, row.visit, scan, scan)
            entry.angle = scan.angle if scan.part or np.isnan(angle) else angle
            _judge(entry, scan, corrections.get(scan.key))
            if scan.eye and eye and scan.eye != eye:
                entry.doubt(f"The file says {scan.eye}, but it is listed as {eye}.")
            entries.append(entry)
    unplaced = []
    for (owner, eye, _), own in by_eye(entries).items():
        for number, entry in enumerate(own, 1):
            entry.number = number
        if settings.radial.scans and all(entry.angle is None for entry in own) and not _place(own, settings):
            unplaced.append(f"{owner} {eye}".strip())
        _compare_neighbours(own)
    note = f"No sectors for {counted(len(unplaced), 'eye')} without {settings.radial.scans} radial scans"
    return entries, [f"{note} ({listing(unplaced, 4)}). A column named angle can place each scan."] * bool(unplaced)


def by_eye(entries: list[Entry]) -> dict[tuple[str, str, str], list[Entry]]:
    eyes = defaultdict(list)
    for entry in entries:
        eyes[entry.owner, entry.eye, entry.visit].append(entry)
    return eyes


def star_of(entries: list[Entry]) -> tuple[Star, list[Entry]] | None:
    """The radial set among an eye's entries, and the entries in it."""
    members, reaches = [], []
    for entry in entries:
        if entry.angle is not None and (scan := entry.scan) and scan.lines.bmo is not None:
            members.append(entry)
            reaches.append((scan.lines.bmo[:, 0] - scan.box[0] - (scan.box[2] - 1) / 2) * (scan.spacing or (1,))[0])
    return (Star(np.array([entry.angle for entry in members]), np.array(reaches)), members) if members else None


def one_unit(entries: list[Entry], wanted: str | None) -> str:
    """µm if any disc has a scale. A scan without one cannot then share the canvas."""
    measured = [(entry, entry.scan) for entry in entries if entry.cup and entry.scan]
    scaled = [scan.spacing for _, scan in measured] or [entry.scan.spacing for entry in entries if entry.scan]
    unit = wanted or ("µm" if any(scaled) else "px")
    for entry, scan in measured:
        if bool(scan.spacing) != (unit == "µm"):
            cure = "no scale. Give it one with um_across and um_down." if unit == "µm" else "a scale."
            entry.status, entry.cup, entry.reasons = (
                "failed",
                None,
                (f"The masks are in {unit}, but this scan has {cure}",),
            )
    return unit


def one_scale(entries: list[Entry], mask: MaskSettings, unit: str) -> float:
    """The length per mask pixel. If it is fixed and a cup does not fit, that scan is set aside."""
    needs = [
        (entry, least_scale(entry.cup.outline, mask.height, mask.width))
        for entry in entries
        if entry.cup and entry.status in USABLE
    ]
    enough = shared_scale((need for _, need in needs), unit)
    for entry, need in needs:
        if mask.scale and need > mask.scale:
            entry.status = "cut_off"
            entry.reasons = (
                f"The cup does not fit the canvas at {mask.scale:g} {unit} a pixel; all fit at {enough:g}.",
            )
    return mask.scale or enough


def tally(entries: list[Entry]) -> str:
    counts = Counter(entry.status for entry in entries)
    return ", ".join(f"{counts[status]:,} {status}" for status in sorted(counts, key=lambda each: each not in USABLE))


def _judge(entry: Entry, scan: Scan, correction: Correction | None) -> None:
    entry.correction, decision = correction, correction.decision if correction else None
    entry.scan = scan = corrected(scan, correction) if correction else scan
    entry.cup, entry.reasons = measure_cup(scan.lines, scan.spacing), scan.lines.doubts
    if decision == "rejected" or (decision and entry.cup):
        entry.status, entry.reasons = decision, ()
    else:
        entry.status = "no_disc" if entry.cup is None else "doubtful" if entry.reasons else "ok"


def _place(entries: list[Entry], settings: SegmentSettings) -> bool:
    """Give the first scans their angles, unless a missing or extra scan would put the others in the wrong place."""
    angles = settings.radial.angles()
    if len(entries) < len(angles) or any(entry.cup for entry in entries[len(angles) :]):
        return False
    if len(entries) > len(angles) and entries[len(angles) - 1].status == "no_disc":
        return False  # a circle scan has moved up
    for entry, angle in zip(entries, angles, strict=False):
        entry.angle = float(angle)
    return True


def _compare_neighbours(entries: list[Entry]) -> None:
    if found := star_of([entry for entry in entries if entry.status != "rejected"]):
        star, members = found
        for entry, is_odd in zip(members, star.outliers(), strict=True):
            if is_odd:
                entry.doubt("A BMO point is out of line with the neighbouring scans.")
