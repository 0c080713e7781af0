"""Which columns say who a row is: patient, eye, visit, image, and the age and sex that go with them."""

import numpy as np
import pandas as pd

from eyefold.core.errors import EyefoldError, listing
from eyefold.readers.cells import eye_names, squash
from eyefold.readers.pixels import IMAGE_SUFFIXES
from eyefold.readers.tables import Table

_PERSONS = ("patient", "subject", "participant", "pat", "pt", "person", "subj")
PLAIN_NAMES = {
    "patient": {who + what for who in _PERSONS for what in ("id", "no", "nr", "num", "number", "code")}
    | {"patient", "subject", "participant", "pid", "mrn", "idpatient", "studyid", "hospitalnumber"},
    "eye": {"eye", "laterality", "side", "odos", "eyeside", "studyeye"},
    "visit": {"visit", "visitid", "visitno", "visitnumber", "visitdate", "examdate", "scandate", "date", "timepoint"},
    "image": {
        "image",
        "imagepath",
        "imagefile",
        "mask",
        "maskpath",
        "maskfile",
        "file",
        "filename",
        "filepath",
        "path",
    },
    "label": {"label", "diagnosis", "class", "dx"},
    "age": {"age", "ageyears", "ageyrs", "agey", "ageatvisit", "ageatexam", "ageinyears"},
    "sex": {"sex", "gender"},
    "row": {"id", "caseid", "case", "recordid", "record"},
}
# A run of one age is one patient's examinations, unless it fills so much of the table that it must be an age band.
LONGEST_RUN_SHARE = 0.05


def find_roles(table: Table) -> dict[str, str]:
    """Role → column, as the settings name them or else by their plain names."""
    given = {
        role: table.column(name, f"data.{role}")
        for role in ("patient", "eye", "visit", "image", "label", "age", "md", "split", "arm", "before")
        if (name := getattr(table.settings, role))
    }
    roles = dict(given)
    for role, names in PLAIN_NAMES.items():
        found = [name for name in table.cells.columns if squash(name) in names and name not in given.values()]
        if role == "image":
            found = [name for name in found if table.cells[name].str.lower().str.endswith(tuple(IMAGE_SUFFIXES)).any()]
        if role == "eye" and not found:
            found = [name for name in table.cells.columns if name not in roles.values() and _holds_eyes(table, name)]
        if role == "age":
            found = [name for name in found if table.is_numeric(name)]
        if role in given or not found:
            continue
        if len(found) > 1 and role in ("patient", "eye", "image", "label"):
            raise EyefoldError(
                f"{table.place}: the {role} could be in any of the columns {listing(found)}.\n"
                f"Choose one with data.{role}=."
            )
        roles[role] = found[0]
    # A bare "ID" numbers patients if it repeats. If it does not, it may just as well number eyes.
    if (
        "patient" not in roles
        and "row" in roles
        and (table.settings.table or table.text(roles["row"]).dropna().duplicated().any())
    ):
        roles["patient"] = roles.pop("row")
    return roles


def _holds_eyes(table: Table, name: str) -> bool:
    if table.cells[name].head(200).nunique() > 12:
        return False
    eyes = eye_names(table.text(name).dropna())
    return bool(eyes.isin(["OD", "OS"]).mean() > 0.9 and {"OD", "OS"} <= set(eyes))


def identities(table: Table, roles: dict[str, str], label_role: str | None = "label") -> pd.DataFrame:
    """The text columns `item, patient, eye, visit, label`; patient is empty throughout if there is no such column."""
    rows = pd.DataFrame({"item": "row " + table.cells.index.astype("str")}, index=table.cells.index, dtype="str")
    for name, role in {"patient": "patient", "eye": "eye", "visit": "visit", "label": label_role}.items():
        rows[name] = table.text(roles[role]).fillna("") if role in roles else ""
    rows["eye"] = eye_names(rows["eye"])
    if "image" in roles:
        rows["item"] = table.cells[roles["image"]].str.replace("\\", "/")
    return rows


def guess_patients(table: Table, roles: dict[str, str], eyes: pd.Series) -> pd.Series:
    """One patient a row, except that neighbours who look like one person's eyes stay together."""
    alike = pd.Series(True, index=eyes.index)
    for cells in (table.cells[roles[role]].str.casefold() for role in ("age", "sex") if role in roles):
        alike &= cells == cells.shift()
    before, leading = eyes.shift(), eyes.iloc[0]
    joins = alike & (before == leading) & (eyes != leading) & eyes.isin(["OD", "OS"])
    if "age" in roles:
        runs = (~alike).cumsum()
        joins = alike & ((runs.map(runs.value_counts()) <= max(LONGEST_RUN_SHARE * len(runs), 6)) | joins)
    return record_names(table, roles).mask(joins).ffill()


def record_names(table: Table, roles: dict[str, str]) -> pd.Series:
    """Each row's id, or else its place among the data rows, which a title or an empty row does not move."""
    names = "record " + pd.Series(np.arange(1, len(table.cells) + 1), table.cells.index).astype("str")
    return table.text(roles["row"]).fillna(names) if "row" in roles else names


def number_repeats(rows: pd.DataFrame) -> pd.Series:
    """Visits for rows that nothing else tells apart, so that each is a result of its own."""
    same = rows.groupby(["patient", "eye", "visit"], sort=False)
    numbered = (rows["visit"] + " #" + (same.cumcount() + 1).astype("str")).str.strip()
    return pd.Series(np.where(same["item"].transform("size") > 1, numbered, rows["visit"]), rows.index, dtype="str")
