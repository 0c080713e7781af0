"""List the scan files of a folder or manifest, with whose they are and what else is known of each."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from eyefold.core.errors import EyefoldError, counted, listing
from eyefold.readers.cells import squash
from eyefold.readers.criteria import meets, split_criteria
from eyefold.readers.devices import SCAN_SUFFIXES
from eyefold.readers.folders import list_folder, on_disk
from eyefold.readers.labels import DISEASED, HEALTHY
from eyefold.readers.roles import PLAIN_NAMES, find_roles, identities
from eyefold.readers.settings import DataSettings
from eyefold.readers.tables import Table, read_table
from eyefold.readers.tracings import TRACING_SUFFIXES

FILE_COLUMNS = PLAIN_NAMES["image"] | {"scan", "bscan", "volume"}
BMO_COLUMNS = ["bmo_left_x", "bmo_left_y", "bmo_right_x", "bmo_right_y"]
SCAN_COLUMNS = ["um_across", "um_down", "um_between", "angle", *BMO_COLUMNS]  # they describe a scan, and not an eye


@dataclass(frozen=True)
class ScanList:
    table: Table
    roles: dict[str, str]
    rows: pd.DataFrame  # item, patient, eye, visit; empty where unknown
    folder: Path  # where the items' paths start

    def path(self, item: str) -> Path:
        return on_disk(self.folder / item)

    def numbers(self, name: str, *, positive: bool = False) -> pd.Series:
        """The column of this name, or NaN if there is none."""
        if (column := self.table.find(name)) is None:
            return pd.Series(float("nan"), self.rows.index)
        values = self.table.numbers(column)
        if positive and (values <= 0).any():
            raise EyefoldError(f"{self.table.at((values <= 0).idxmax())}: {column} is not above 0.\nCorrect the cell.")
        return values

    def tracings(self, source: str, key: str) -> list[Path | None]:
        """Each scan's tracing, from a column of paths or from a folder that mirrors the scans' names."""
        if self.table.find(source) or not (folder := Path(source).expanduser()).is_dir():
            cells = self.table.text(column := self.table.column(source, f"{key}, a column or a folder"))
            names = self.table.cells[column].str.replace("\\", "/").where(cells.notna(), "")
            return [self.path(name) if name else None for name in names]
        files = {
            path.relative_to(folder).with_suffix("").as_posix(): path
            for path in sorted(folder.rglob("*"))
            if path.suffix.lower() in TRACING_SUFFIXES
        }
        items = [Path(item).with_suffix("") for item in self.rows["item"]]
        # A bare name will do only if no other scan has it.
        shared = pd.Series([item.name for item in items]).duplicated(keep=False)
        found = [
            files.get(item.as_posix()) or (None if is_shared else files.get(item.name))
            for item, is_shared in zip(items, shared, strict=True)
        ]
        if not any(found):
            raise EyefoldError(f"{folder} ({key}) holds no tracing named like a scan.\nName one {items[0]}.roi, say.")
        return found

    def other_columns(self) -> pd.DataFrame:
        return self.table.cells.drop(
            columns=[self.roles.get(role) for role in ("image", "patient", "eye", "visit")], errors="ignore"
        )


def list_scans(path: Path, settings: DataSettings) -> ScanList:
    is_manifest = path.is_file() and path.suffix.lower() not in SCAN_SUFFIXES
    table = _manifest(path, settings) if is_manifest else _folder(path, settings)
    roles = find_roles(table) if is_manifest else {name: name for name in table.cells.columns}
    for criterion in split_criteria(settings.where):
        if not len((table := table.rows(meets(table, criterion))).cells):
            raise EyefoldError(f"{table.place}: no scan is left that meets {criterion}.\nCheck data.where.")
    rows = identities(table, roles).drop(columns="label")
    if (rows["item"] == "").any():
        raise EyefoldError(
            f"{table.at((rows['item'] == '').idxmax())}: {roles['image']} is empty.\nFill it in, or remove the row."
        )
    if (again := rows["item"].duplicated()).any():
        raise EyefoldError(
            f"{table.at(again.idxmax())}: {rows['item'][again].iloc[0]} is listed twice.\nRemove one row."
        )
    return ScanList(table, roles, rows, path if path.is_dir() else path.parent)


def _manifest(path: Path, settings: DataSettings) -> Table:
    table = read_table(path, settings)
    if settings.image:
        return table
    found = [
        name
        for name, cells in table.cells.items()
        if squash(name) in FILE_COLUMNS and cells.str.lower().str.endswith(tuple(SCAN_SUFFIXES)).any()
    ]
    if len(found) != 1:
        raise EyefoldError(
            f"{table.place}: nothing says which column lists the scans.\n"
            f"Name it with data.image=. Columns: {listing(found or table.cells.columns, 12)}."
        )
    return replace(table, settings=replace(settings, image=found[0]))


def _folder(path: Path, settings: DataSettings) -> Table:
    table = list_folder(path, settings, (*settings.classes, *HEALTHY, *DISEASED), set(), SCAN_SUFFIXES)
    cells, notes = table.cells, list(table.notes)
    if not settings.filename:  # the listing makes each loose file a patient, which would let one leak across folds
        cells = cells.assign(
            patient=cells["patient"].mask(
                cells["patient"] == cells["image"].str.replace(r"\.[^.]*$", "", regex=True), ""
            )
        )
    if "label" not in cells and (patients := cells["patient"][cells["patient"] != ""].unique()).size:
        notes.append(
            f"The folders name {counted(len(patients), 'patient')} ({listing(patients, 4)}) and no diagnosis. "
            "If they are diagnoses, list them in data.classes."
        )
    # Scan 10 comes after scan 9.
    order = cells["image"].map(lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold()))
    return replace(table, cells=cells.loc[order.sort_values(kind="stable").index], notes=tuple(notes))
