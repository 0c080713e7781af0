"""Choose a table's features, and give every column its type."""

import re

import numpy as np
import pandas as pd

from eyefold.core.errors import EyefoldError, counted, listing, suggestion
from eyefold.readers.cells import DATE
from eyefold.readers.settings import Needs
from eyefold.readers.tables import Table

MAX_CATEGORIES = 20
NEVER_FEATURES = ("patient", "eye", "visit", "image", "label", "split", "row", "arm")
_ID_WORDS = {
    "id",
    "mrn",
    "name",
    "surname",
    "initials",
    "index",
    "uid",
    "uuid",
    "phone",
    "zip",
    "postcode",
    "row",
    "unnamed",
}
_DATE_WORDS = {"date", "dob", "birth", "birthdate", "birthday", "timestamp", "datetime"}
_TEXT_WORDS = {"note", "notes", "comment", "comments", "remark", "remarks"}


def choose_targets(table: Table, needs: Needs) -> list[str]:
    if table.settings.targets:
        return table.matching(table.settings.targets, "data.targets")
    if needs.targets == "required":
        raise EyefoldError(
            f"{table.place}: nothing says what to predict.\n"
            f"Name the columns, as in data.targets=[NAME]. It has: {listing(table.cells.columns, 40)}."
        )
    usual = [name for name in table.cells.columns if needs.usual_targets and re.search(needs.usual_targets, name)]
    return list(filter(table.is_numeric, usual))


def choose_features(
    table: Table, roles: dict[str, str], targets: list[str], needs: Needs, *, unasked: bool
) -> tuple[list[str], list[str]]:
    """The feature columns and notes on the choice. Without `data.features`, every measurement if `unasked`."""
    settings, notes = table.settings, []
    reserved = {roles[role] for role in NEVER_FEATURES if role in roles} | set(targets)
    if needs.features == "listed" and not settings.features:
        raise EyefoldError(
            f"{table.place}: data.features is not set, and a column that holds the answer in another form, or was "
            "measured after treatment, would leak it.\nList the features, as in data.features=[Age,RNFL*]."
        )
    excluded = table.matching(settings.exclude, "data.exclude")
    if excluded:
        notes.append(f"data.exclude matches: {listing(excluded, 60)}.")
    if not settings.features and not unasked:
        return [], notes
    candidates = table.matching(settings.features, "data.features") if settings.features else list(table.cells.columns)
    by_name = {table.find(name) for name in settings.features if "*" not in name and "?" not in name}
    if clash := sorted(reserved & by_name):
        raise EyefoldError(
            f'{table.place}: "{clash[0]}" says who a row is, what it has or what to predict, '
            "so it cannot be a feature.\nTake it out of data.features."
        )
    features = []
    left_out: dict[str, list[str]] = {}
    for name in candidates:
        if name in reserved or name in excluded:
            continue
        if needs.features == "measurements" and name in by_name and not table.is_numeric(name):
            raise EyefoldError(
                f'{table.place}: "{name}" is not a number, and this study clusters numbers.\n'
                "Take it out of data.features."
            )
        if name not in by_name and (reason := _no_measurement(table, name) or _unwanted(table, name, roles, needs)):
            left_out.setdefault(reason, []).append(name)
        else:
            features.append(name)
    if left_out:
        reasons = (f"{listing(names, 30)} ({reason})" for reason, names in left_out.items())
        notes.append(f"Not used as features: {'; '.join(reasons)}.")
    if not features:
        raise EyefoldError(
            f"{table.place} has no column to use as a feature. {' '.join(notes)}\nList them with data.features."
        )
    return features, [*notes, f"{counted(len(features), 'feature')}: {listing(features, 60)}."]


def _unwanted(table: Table, name: str, roles: dict[str, str], needs: Needs) -> str | None:
    if needs.verdicts and re.search(needs.verdicts, name):
        return "the device's verdict"
    if needs.features != "measurements":
        return None
    if name in (roles.get("age"), roles.get("md"), roles.get("sex")):
        return "a feature only if named"
    if not table.is_numeric(name):
        return "not a number"
    # An unnamed 0/1 diagnosis would otherwise be clustered on.
    return "two values" if table.numbers(name, strict=False).nunique() <= 2 else None


def _no_measurement(table: Table, name: str) -> str | None:
    words = set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
    cells = table.text(name).dropna() if not table.is_numeric(name) else table.numbers(name, strict=False).dropna()
    distinct = cells.nunique()
    if distinct < 2:
        return "one value" if distinct else "empty"
    if cells.dtype == float:
        whole = bool((cells % 1 == 0).all())
        counts_rows = (
            whole
            and len(cells) >= 10
            and distinct > len(cells) / 4
            and bool((np.abs(np.diff(cells)) <= 1).mean() > 0.9)
        )
        counts_rows = (
            counts_rows and not words & {"age"} and (cells.is_monotonic_increasing or cells.is_monotonic_decreasing)
        )
        is_serial = whole and distinct == len(cells) >= 10 and cells.max() - cells.min() == len(cells) - 1
        # "Visual field index" is a measurement; "Index" alone is not.
        named = words & _ID_WORDS - {"index"} or words in ({"index"}, {"no"}, {"nr"}, {"number"})
        if whole and (named or counts_rows or is_serial or (cells.min() >= 100_000 and distinct > len(cells) / 4)):
            return "a date" if cells.between(19000101, 21001231).all() else "an id"
        return "a date" if words & _DATE_WORDS and cells.min() >= 1900 else None
    if words & _DATE_WORDS or cells.str.fullmatch(DATE).mean() > 0.5:
        return "a date"
    if words & _ID_WORDS:
        return "an id"
    return "free text" if words & _TEXT_WORDS or distinct > min(MAX_CATEGORIES, max(len(cells) / 2, 2)) else None


def typed_columns(table: Table, strict: list[str], numeric: dict[str, bool]) -> pd.DataFrame:
    """Every column, as floats or text. Only `strict` ones may raise; `numeric` fixes the type of some."""
    columns = {}
    for name in table.cells.columns:
        is_numeric = numeric[name] if name in numeric else table.is_numeric(name)
        columns[name] = table.numbers(name, strict=name in strict) if is_numeric else table.text(name)
    return pd.DataFrame(columns, index=table.cells.index)


def model_columns(table: Table, features: list[str]) -> dict[str, str]:
    """The table's name for each feature that a trained model needs."""
    found = {name: table.find(name) for name in features}
    if missing := [name for name, column in found.items() if column is None]:
        spare = [column for column in table.cells.columns if column not in found.values()]
        raise EyefoldError(
            f"{table.place} lacks {counted(len(missing), 'column')} that the model needs: {listing(missing)}.\n"
            f"Add or rename {'it' if len(missing) == 1 else 'them'}. "
            f"{suggestion(missing[0], spare) if spare else ''}".strip()
        )
    return {name: column for name, column in found.items() if column}


def row_digests(features: pd.DataFrame) -> pd.Series:
    """A hash of each row that holds so much detail that a twin would be a copy, not chance; otherwise empty."""
    bits = [-np.log2((cells.value_counts(normalize=True) ** 2).sum() or 1) for _, cells in features.items()]
    detail = features.notna().to_numpy() @ np.array(bits, float)
    hashes = pd.util.hash_pandas_object(features.sort_index(axis=1), index=False).map("{:016x}".format).astype("str")
    return hashes.where(detail > 2 * np.log2(len(features)) + 14, "")
