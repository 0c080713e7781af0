"""A table as clinics keep them: its columns by name, as text or as numbers, with errors that name the cell."""

from collections import Counter
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from eyefold.core.errors import EyefoldError, listing, suggestion
from eyefold.readers import grids
from eyefold.readers.cells import (
    EITHER_WAY,
    MISSING,
    MISSING_NUMBER,
    column_blocks,
    decimal_marks,
    end_to_end,
    one_spelling,
    parse_numbers,
    plain_numbers,
    squash,
    tidy,
)
from eyefold.readers.headers import with_header
from eyefold.readers.settings import DataSettings


@dataclass(frozen=True)
class Table:
    place: str  # how errors name it
    cells: pd.DataFrame  # text, indexed by the row numbers that the user sees
    settings: DataSettings
    notes: tuple[str, ...] = ()
    # Choosing features asks about each column several times. A changed copy starts afresh.
    _numeric: dict[str, bool] = field(default_factory=dict, init=False, repr=False)
    _parsed: dict[str, tuple[pd.Series, str | None]] = field(default_factory=dict, init=False, repr=False)
    _plain: dict[str, np.ndarray | None] = field(default_factory=dict, init=False, repr=False)

    def rows(self, keep: np.ndarray | pd.Series) -> "Table":
        return replace(self, cells=self.cells[keep])

    def find(self, name: str) -> str | None:
        """The column of this name: exactly, or else apart from case, spaces and punctuation."""
        if name in self.cells.columns:
            return name
        matches = [column for column in self.cells.columns if squash(column) == squash(name)]
        return matches[0] if len(matches) == 1 else None

    def column(self, name: str, key: str) -> str:
        if (found := self.find(name)) is None:
            raise EyefoldError(f'{self.place} has no column "{name}" ({key}).\n{suggestion(name, self.cells.columns)}')
        return found

    def matching(self, patterns: tuple[str, ...], key: str) -> list[str]:
        """The columns that these names and globs stand for."""
        found: list[str] = []
        for pattern in patterns:
            globbed = [name for name in self.cells.columns if fnmatchcase(name.casefold(), pattern.casefold())]
            found += globbed if globbed and pattern not in self.cells.columns else [self.column(pattern, key)]
        return list(dict.fromkeys(found))

    def text(self, name: str) -> pd.Series:
        """A column with one spelling per value, and NaN where missing."""
        return one_spelling(self._present(self.cells[name]))

    def is_numeric(self, name: str) -> bool:
        """Whether most of a column's values are numbers."""
        if self._as_plain(name) is not None:
            return True
        if name not in self._numeric:
            cells = self._present(self.cells[name], MISSING_NUMBER).dropna()
            # "(2.5)" and "2.5-" make it a column of numbers too, so that they get an error instead of passing as text.
            sample = cells.iloc[:: len(cells) // 1000 + 1].str.strip("()").str.removesuffix("-")
            self._numeric[name] = bool(parse_numbers(sample, "point").notna().mean() > 0.5)
        return self._numeric[name]

    def numbers(self, name: str, *, strict: bool = True) -> pd.Series:
        """A column as floats. A cell that is no number is an error, or missing if not `strict`."""
        if (plain := self._as_plain(name)) is not None:
            return pd.Series(plain, self.cells.index)
        if name not in self._parsed:
            self._parsed[name] = self._parse(name)
        values, problem = self._parsed[name]
        if problem and strict:
            raise EyefoldError(problem)
        return values

    def _as_plain(self, name: str) -> np.ndarray | None:
        """The column's numbers, if it has some and no cell needs a closer look."""
        if name not in self._plain:
            names = self._block_of[name]
            cells = self._present(end_to_end(self.cells, names), MISSING_NUMBER)
            marks = {self.settings.decimal} if self.settings.decimal else self._marks
            values = plain_numbers(cells, "comma" if marks == {"comma"} else "point")
            # Where the table has both marks, even 1.234 could be thousands.
            odd = np.isnan(values) & cells.notna() | (len(marks) > 1 and cells.str.fullmatch(EITHER_WAY))
            usable = ~odd.to_numpy().reshape(len(names), -1).any(axis=1)
            usable &= ~np.isnan(values).reshape(len(names), -1).all(axis=1)
            columns = np.where(np.isin(values, self._missing_codes), np.nan, values).reshape(len(names), -1)
            self._plain.update({each: columns[at] if usable[at] else None for at, each in enumerate(names)})
        return self._plain[name]

    def _parse(self, name: str) -> tuple[pd.Series, str | None]:
        cells, decimal, problem = self._present(self.cells[name], MISSING_NUMBER), self.settings.decimal, None
        doubtful = cells[cells.str.fullmatch(EITHER_WAY)]
        marks = {decimal} if decimal or doubtful.empty else decimal_marks(cells) or self._marks
        values = parse_numbers(cells, "comma" if marks == {"comma"} else "point")
        if (wrong := cells[values.isna() & cells.notna()]).size:
            problem = (
                f'{self.at(wrong.index[0])}: {name} is "{wrong.iloc[0]}", not a number.\n'
                f"Correct the cell, or count it as missing with data.missing=[{','.join(wrong.unique()[:6])}]."
            )
        if not decimal and doubtful.size:
            # A point is a decimal point unless other cells use a comma; a comma needs other cells to settle it.
            has_comma = doubtful.str.contains(",")
            if (doubtful := doubtful[(has_comma & (len(marks) != 1)) | (~has_comma & ("comma" in marks))]).size:
                problem = (
                    f'{self.at(doubtful.index[0])}: {name} is "{doubtful.iloc[0]}", which could be a decimal or '
                    "thousands.\nName the decimal mark with data.decimal=comma or data.decimal=point."
                )
        return values.mask(values.isin(self._missing_codes)), problem

    def at(self, row: object) -> str:
        return f"{self.place}, row {row}"

    def _present(self, cells: pd.Series, also_missing: set[str] | None = None) -> pd.Series:
        missing = MISSING | {text.lower() for text in self.settings.missing} | (also_missing or set())
        return cells.mask(cells.str.lower().isin(missing))

    @cached_property
    def _block_of(self) -> dict[str, pd.Index]:
        return {name: names for names in column_blocks(self.cells) for name in names}

    @cached_property
    def _missing_codes(self) -> pd.Series:
        return parse_numbers(pd.Series(self.settings.missing, dtype="str"), "point").dropna()

    @cached_property
    def _marks(self) -> set[str]:
        top = self.cells.head(2000)
        return set().union(*(decimal_marks(end_to_end(top, names)) for names in column_blocks(top)))


def read_table(path: Path, settings: DataSettings) -> Table:
    suffix, place, notes = path.suffix.lower(), str(path), []
    if suffix not in grids.TABLE_SUFFIXES:
        raise EyefoldError(f"{path} is not a table that eyefold reads.\nSave it as CSV, TSV, XLSX, XLS or Parquet.")
    try:
        grids.require_file_size(path)
        if suffix in grids.WORKBOOK_SUFFIXES:
            grid, sheet, others = grids.workbook_grid(path, settings.sheet)
            place += f', sheet "{sheet}"'
            if others and not settings.sheet:
                notes.append(f'Sheet "{sheet}" was read; data.sheet chooses another ({listing(others)}).')
        elif suffix == ".parquet":
            grid = grids.parquet_grid(path)
        else:
            grid, encoding = grids.text_grid(path)
            if encoding.lower() not in grids.SURE_ENCODINGS:
                notes.append(
                    f"{path.name} does not say how its letters are encoded; {encoding} is a guess. "
                    "If any look wrong, save it as CSV UTF-8."
                )
    except OSError as error:
        raise EyefoldError(f"{path} cannot be read: {error.strerror}.\nCheck the path and its permissions.") from error
    grid = _tidied(grid)
    filled = grid != ""
    grid = grid.loc[filled.any(axis=1), filled.any(axis=0) | (suffix == ".parquet")]
    if grid.empty:
        raise EyefoldError(f"{place} is empty.\nCheck that this is the right file.")
    cells = grid if suffix == ".parquet" else with_header(grid, place)
    name, count = Counter(cells.columns).most_common(1)[0]
    if count > 1:
        raise EyefoldError(f'{place} has {count} columns named "{name}".\nGive each its own name.')
    return Table(place, cells, settings, tuple(notes))


def _tidied(grid: pd.DataFrame) -> pd.DataFrame:
    columns: dict[object, object] = {}
    rows = len(grid)
    for names in column_blocks(grid):
        cells = tidy(end_to_end(grid, names)).array
        columns |= {name: cells[place * rows : (place + 1) * rows] for place, name in enumerate(names)}
    return pd.DataFrame(columns, grid.index)
