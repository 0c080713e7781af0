"""The tables of `eyefold segment`: a row per scan, a row per eye, the manifest of the masks, and the outlines."""

import hashlib
import json
import re

import numpy as np
import pandas as pd

from eyefold.anatomy.cup import cup_in_pixels
from eyefold.anatomy.radial import SECTORS
from eyefold.commands.segment_cohort import USABLE, Entry, by_eye, star_of
from eyefold.readers.cells import squash
from eyefold.readers.devices import SCAN_SUFFIXES
from eyefold.readers.roles import PLAIN_NAMES
from eyefold.readers.scan_lists import BMO_COLUMNS, SCAN_COLUMNS, ScanList
from eyefold.readers.tracings import TRACING_SUFFIXES

MASKS = "masks"
PAPER_SCANS = 6
UNITS = {"µm": ("um", "mm2", 1e-6), "px": ("px", "px2", 1.0)}  # the endings of lengths and areas, and an area's factor
RIM_COLUMNS = [name.replace("bmo", "rim") for name in BMO_COLUMNS]
CUP_LENGTHS = ("cup_depth", "cup_width", "bmo_width")


def mask_name(entry: Entry) -> str:
    """Safe on any disk, whatever the item is called."""
    words = re.sub(r"[^A-Za-z0-9]+", "_", re.sub(r"\.\w+(?=#\d+$|$)", "", entry.item))[-60:].strip("_")
    return f"{MASKS}/{words or 'scan'}-{hashlib.sha256(entry.item.encode(errors='replace')).hexdigest()[:8]}.png"


def scan_table(entries: list[Entry], unit: str) -> pd.DataFrame:
    length, area, factor = UNITS[unit]
    lengths = [f"{name}_{length}" for name in ("rim_width_left", "rim_width_right", *CUP_LENGTHS)]
    columns = [*BMO_COLUMNS, *lengths[:2], f"cup_area_{area}", *lengths[2:], *RIM_COLUMNS]
    numbers = np.full((len(entries), len(columns)), np.nan)
    for row, entry in zip(numbers, entries, strict=True):
        if entry.scan and (cup := entry.cup):
            row[:4] = np.nan if entry.scan.lines.bmo is None else entry.scan.lines.bmo.ravel()
            row[4:] = *cup.rim_widths, cup.area * factor, cup.depth, cup.width, cup.opening, *cup.rim_points.ravel()
    first = [(entry.item, entry.owner, entry.eye, entry.status) for entry in entries]
    last = [
        (
            each.visit,
            each.number,
            each.angle,
            each.scan.source if each.scan else "",
            " ".join(each.reasons),
            mask_name(each) * (each.status in USABLE),
        )
        for each in entries
    ]
    parts = (
        pd.DataFrame(first, columns=["item", "patient", "eye", "status"]),
        _rounded(pd.DataFrame(numbers, columns=columns)),
        pd.DataFrame(last, columns=["visit", "scan_number", "angle", "lines", "reason", "mask"]),
    )
    return pd.concat(parts, axis=1).astype({"angle": float}).round({"angle": 2})


def eye_table(entries: list[Entry], scans: ScanList, unit: str) -> pd.DataFrame:
    """Only measures and the input's own facts, so that every column can be a feature."""
    eyes = {key: own for key, own in by_eye(entries).items() if any(entry.status in USABLE for entry in own)}
    # Without patients, the column must not claim to name them.
    who = "patient" if any(entry.patient for entry in entries) else "id"
    keys = pd.DataFrame(
        [(own[0].patient if who == "patient" else owner, *rest) for (owner, *rest), own in eyes.items()],
        columns=[who, "eye", "visit"],
    )
    measures = _rounded(pd.DataFrame([_eye_measures(own, unit) for own in eyes.values()])).dropna(axis=1, how="all")
    others = _carried(scans, [*keys.columns, *measures.columns])
    is_path = others.apply(lambda cells: cells.str.lower().str.endswith((*SCAN_SUFFIXES, *TRACING_SUFFIXES)).any())
    others = others[[name for name in others if not is_path[name] and squash(name) not in map(squash, SCAN_COLUMNS)]]
    pairs = [(number, entry.row) for number, own in enumerate(eyes.values()) for entry in own]
    groups = others.mask(others == "").loc[[row for _, row in pairs]].groupby(np.array([number for number, _ in pairs]))
    agreed = groups.nunique() <= 1
    facts = groups.first().where(agreed).loc[:, agreed.mean() >= 0.5]
    return _without_blank_keys(pd.concat([keys, facts.reset_index(drop=True), measures], axis=1))


def mask_table(entries: list[Entry], scans: ScanList) -> pd.DataFrame:
    usable = [entry for entry in entries if entry.status in USABLE]
    own = pd.DataFrame(
        [(mask_name(each), each.item, each.patient, each.eye, each.visit, each.number) for each in usable],
        columns=["image", "item", "patient", "eye", "visit", "scan_number"],
    )
    others = _carried(scans, list(own.columns)).loc[[entry.row for entry in usable]]
    return _without_blank_keys(pd.concat([own, others.reset_index(drop=True)], axis=1))


def outlines(entries: list[Entry]) -> str:
    """A line of JSON per scan, with its ILM and its cup as points."""
    records = (
        {"item": each.item, "ilm": each.scan.lines.ilm, "cup": cup_in_pixels(each.cup, each.scan.spacing).round(2)}
        for each in entries
        if each.scan and each.cup
    )
    return "".join(json.dumps(record, default=np.ndarray.tolist, separators=(",", ":")) + "\n" for record in records)


def _eye_measures(entries: list[Entry], unit: str) -> dict[str, float]:
    length, area, factor = UNITS[unit]
    usable = [entry for entry in entries if entry.status in USABLE]
    cups = [entry.cup for entry in usable if entry.cup]
    first = [entry.cup.area for entry in usable if entry.cup and entry.number <= PAPER_SCANS]
    means = np.mean([(cup.area, cup.depth, cup.width, cup.opening, cup.rim_widths.mean()) for cup in cups], axis=0)
    measures = {
        f"cup_area_{area}": means[0] * factor,
        f"cup_area_first6_{area}": np.mean(first) * factor if len(first) == PAPER_SCANS else np.nan,
        **{f"{name}_{length}": mean for name, mean in zip((*CUP_LENGTHS, "rim_width"), means[1:], strict=True)},
    }
    if found := star_of(usable):
        star, members = found
        eye = usable[0].eye if all(entry.scan and entry.scan.oriented for entry in members) else ""
        widths = star.rim_widths(np.array([entry.cup.rim_widths for entry in members if entry.cup]), eye)
        measures |= {f"bmo_mrw_{name}_{length}": widths[name] for name in ("g", *SECTORS)}
        measures[f"bmo_area_{area}"] = star.area() * factor
    return measures


def _carried(scans: ScanList, taken: list[str]) -> pd.DataFrame:
    """The input's other columns. One that `train` would mistake for a column of ours is called input_<name>."""
    ours = {*map(squash, taken)}.union(*(PLAIN_NAMES[role] for role in ("patient", "eye", "visit", "image")))
    return scans.other_columns().rename(columns=lambda name: f"input_{name}" if squash(name) in ours else name)


def _without_blank_keys(table: pd.DataFrame) -> pd.DataFrame:
    blank = [name for name in ("patient", "eye", "visit") if name in table and len(table) and (table[name] == "").all()]
    return table.drop(columns=blank)


def _rounded(table: pd.DataFrame) -> pd.DataFrame:
    return table.round({name: 5 if name.endswith("mm2") else 2 for name in table})
