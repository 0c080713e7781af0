"""Find the header in a grid of cells: below titles, and over one row or two."""

import pandas as pd

from eyefold.core.errors import EyefoldError
from eyefold.readers.cells import MISSING, MISSING_NUMBER, parse_numbers

SEARCHED_ROWS = 60


def with_header(grid: pd.DataFrame, place: str) -> pd.DataFrame:
    """The rows below the header, under its names. `grid` has no empty row or column."""
    top = grid.head(SEARCHED_ROWS)
    filled = (top != "").sum(axis=1).to_numpy()
    first = int((filled > filled.max() / 2).argmax())
    # "Exported: | 2024-01-01" above a narrow table is a title too.
    while (
        first + 2 < len(top)
        and filled[first] < filled[first + 1]
        and _all_names(top.iloc[first + 1], top.iloc[first + 2 :])
    ):
        first += 1
    names, last = top.iloc[first].tolist(), first
    if first and _needs_groups(top.iloc[first - 1].tolist(), names):
        names = _joined(top.iloc[first - 1].tolist(), names)
    elif first + 2 < len(top) and _continues(names, top.iloc[first + 1], top.iloc[first + 2 :]):
        last += 1
        if "" in names[1:] or len(set(names)) < len(names):
            names = _joined(names, top.iloc[last].tolist())
    body = grid.iloc[last + 1 :]
    # Tables pasted together repeat their header.
    for row in range(first, last + 1):
        body = body[(body != top.iloc[row]).any(axis=1)]
    _require_names(names, body, place, int(top.index[first]))
    return body.set_axis([" ".join(name.split()) or "(row)" for name in names], axis=1)


def _is_number(cells: pd.DataFrame) -> pd.DataFrame:
    values = parse_numbers(pd.Series(cells.to_numpy().ravel(), dtype="str"), "point")
    return pd.DataFrame(values.notna().to_numpy().reshape(cells.shape), columns=cells.columns)


def _all_names(row: pd.Series, below: pd.DataFrame) -> bool:
    """Whether `row` is a full row of distinct words above columns of numbers."""
    return bool((row != "").all() and row.is_unique and _continues([], row, below))


def _continues(names: list[str], row: pd.Series, below: pd.DataFrame) -> bool:
    """Whether `row` holds more names, or units, rather than data."""
    numeric = _is_number(below).mean() > 0.5
    number = _is_number(row.to_frame().T).iloc[0]
    word = ~number & ~row.str.casefold().isin(MISSING | MISSING_NUMBER)
    named = pd.Series([name != "" for name in names] or True, index=row.index)
    if not numeric.any():
        return "" in names[1:] and bool((row[~named] != "").all() and (row[named] == "").any())
    return bool((word & numeric).any() and not (number & numeric & named).any())


def _needs_groups(above: list[str], names: list[str]) -> bool:
    """Whether the row above completes the names, as merged cells over them do."""
    fills_a_gap = any(group and not name for group, name in zip(above, names, strict=True))
    return (fills_a_gap or len(set(names)) < len(names)) and any(above[1:])


def _joined(groups: list[str], names: list[str]) -> list[str]:
    """A merged cell is stored in its first column only, and covers the named columns that follow."""
    joined, group = [], ""
    for above, name in zip(groups, names, strict=True):
        group = above or (group if name else "")
        joined.append(name if group == name else f"{group} {name}".strip())
        group = group if name else ""
    return joined


def _require_names(names: list[str], body: pd.DataFrame, place: str, row: int) -> None:
    if body.empty:
        raise EyefoldError(f"{place} has no rows below its header (row {row}).\nCheck that this is the right file.")
    if _is_number(pd.DataFrame([names[:3]])).sum(axis=None) >= 2:
        raise EyefoldError(
            f"{place}, row {row}: this looks like data, not a header.\nAdd a row of column names above it."
        )
    # Only the first column may go unnamed: R and pandas write row numbers there.
    for column, name in enumerate(names[1:], 1):
        if not name and (used := body.iloc[:, column][body.iloc[:, column] != ""]).size:
            raise EyefoldError(
                f'{place}, row {used.index[0]}: "{used.iloc[0]}" lies in a column without a name in the header (row '
                f"{row}).\n"
                "Name the column, or remove the stray cell or separator."
            )
