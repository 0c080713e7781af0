"""One function per table format, each giving the cells as text, indexed by the row numbers that the user sees."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile, is_zipfile

import chardet
import pandas as pd
import pyarrow
import pyarrow.parquet
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from eyefold.core.errors import EyefoldError, listing, suggestion

MAX_BYTES = 10**9
MAX_COLUMNS = 10_000
MAX_CELLS = 250_000_000
# What spreadsheets save text in. Only the first kind can be told for certain.
SURE_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32")
CODE_PAGES = (*(f"cp{page}" for page in (*range(1250, 1258), 874, 932, 949)), "gb18030", "big5")
TEXT_SUFFIXES = {".csv", ".tsv", ".txt"}
WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xls"}
TABLE_SUFFIXES = TEXT_SUFFIXES | WORKBOOK_SUFFIXES | {".parquet"}


def require_size(path: Path, size_bytes: int = 0, columns: int = 0, rows: int = 0) -> None:
    if size_bytes > MAX_BYTES:
        found = f"holds {size_bytes / 1e9:.1f} GB, above the limit of 1 GB"
    elif columns > MAX_COLUMNS:
        found = f"has {columns:,} columns, above the limit of {MAX_COLUMNS:,}"
    elif columns * rows > MAX_CELLS:
        found = f"has {columns * rows:,} cells, above the limit of {MAX_CELLS:,}"
    else:
        return
    raise EyefoldError(f"{path} {found}.\nSave a copy with only the rows and columns that the study needs.")


def require_file_size(path: Path) -> None:
    """An archive, which a workbook is too, counts as unpacked."""
    require_size(path, path.stat().st_size)
    if is_zipfile(path):
        with suppress(BadZipFile, NotImplementedError, UnicodeDecodeError), ZipFile(path) as archive:
            require_size(path, sum(entry.file_size for entry in archive.infolist()))


def text_grid(path: Path) -> tuple[pd.DataFrame, str]:
    """The cells, and the encoding that they were read in."""
    with path.open(encoding="latin-1") as file:
        first_line = file.readline(1 << 22)
    require_size(path, columns=max(map(first_line.count, ",;\t")) + 1)
    # charset-normalizer would do, but it takes some valid UTF-8 tables for Korean.
    content = path.read_bytes()
    found = chardet.detect(
        content, max_bytes=MAX_BYTES, include_encodings=SURE_ENCODINGS + CODE_PAGES, no_match_encoding=None
    )
    if not found["encoding"] or "\0" in (text := content.decode(found["encoding"], "replace")):
        raise EyefoldError(
            f"{path} is not a text table.\nSave it again as CSV UTF-8, or give a workbook its .xlsx ending."
        )
    del content  # it may be 1 GB
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=_delimiter(text), skipinitialspace=True, strict=True)

    def rows() -> Iterator[list[str]]:
        number = 0
        try:
            for number, row in enumerate(reader, 1):  # noqa: B007 - the error below names the next row
                yield row
        except csv.Error as error:
            raise EyefoldError(
                f'{path}, row {number + 1}: a quotation mark (") is unmatched or misplaced ({error}).\n'
                "Correct the cell, or save the table again from a spreadsheet."
            ) from error

    return _grid(path, rows()), found["encoding"]


def _delimiter(text: str) -> str:
    """The separator that cuts most of the first lines into the same number of cells."""
    lines = [line for line in text[:1_000_000].splitlines()[:200] if line.strip()]

    def agreement(delimiter: str) -> int:
        widths = Counter(map(len, csv.reader((line[:100_000] for line in lines), delimiter=delimiter)))
        return max((count for width, count in widths.items() if width > 1), default=0)

    try:
        return max("\t;|,", key=agreement) if lines and any(map(agreement, "\t;|,")) else ","
    except csv.Error:
        return ","  # reading it properly will name the row


def workbook_grid(path: Path, sheet: str | None) -> tuple[pd.DataFrame, str, list[str]]:
    """The cells of `sheet`, or of the first that holds a table; its name; and the other sheets' names."""
    try:
        with CalamineWorkbook.from_path(path) as workbook:
            names = [entry.name for entry in workbook.sheets_metadata if entry.visible == SheetVisibleEnum.Visible]
            matching = [name for name in workbook.sheet_names if sheet and name.strip().casefold() == sheet.casefold()]
            if sheet and not matching:
                raise EyefoldError(f'{path} has no sheet "{sheet}".\n{suggestion(sheet, workbook.sheet_names)}')
            for name in matching or names:
                cells = workbook.get_sheet_by_index(workbook.sheet_names.index(name), load_merged_cells=False)
                if matching or min(cells.width, cells.height) > 1:
                    require_size(path, columns=cells.width, rows=cells.height)
                    rows = ([_cell_text(cell) for cell in row] for row in cells.to_python(skip_empty_area=False))
                    return _grid(path, rows), name, [other for other in names if other != name]
    except CalamineError as error:
        raise EyefoldError(
            f"{path} cannot be opened as a workbook ({error}).\n"
            "Save it again as .xlsx without a password or, if it is very large, as CSV."
        ) from error
    raise EyefoldError(f"{path} holds no table on its sheets ({listing(names)}).\nCheck that this is the right file.")


def parquet_grid(path: Path) -> pd.DataFrame:
    """Already headed: the columns carry their names."""
    try:
        metadata = pyarrow.parquet.read_metadata(path)
        require_size(path, columns=metadata.num_columns, rows=metadata.num_rows)
        frame = pd.read_parquet(path)
    except pyarrow.ArrowException as error:
        raise EyefoldError(f"{path} cannot be opened as Parquet ({error}).\nExport it again.") from error
    frame = frame.reset_index(drop=frame.index.name is None)
    grid = frame.astype("str").fillna("")
    for name in frame.select_dtypes("floating"):
        grid[name] = grid[name].str.removesuffix(".0")
    return grid.rename(columns=str).set_axis(range(1, len(grid) + 1))


def _cell_text(cell: Any) -> str:
    if isinstance(cell, float):
        return f"{cell:.15g}"  # the digits that a spreadsheet keeps, so that id 7 is not "7.0"
    if isinstance(cell, datetime) and cell.time() == time():
        return cell.date().isoformat()
    return str(cell)


def _grid(path: Path, rows: Iterable[Sequence[str]]) -> pd.DataFrame:
    """Gather rows a block at a time, since cells take far less memory in a frame than as Python strings."""
    blocks: list[pd.DataFrame] = []
    remaining, width, height = iter(rows), 0, 0
    while block := list(islice(remaining, 20_000 if blocks else 100)):
        width, height = max(width, *map(len, block)), height + len(block)
        require_size(path, columns=width, rows=height)
        blocks.append(
            pd.DataFrame(
                [row if len(row) == width else [*row, *[""] * (width - len(row))] for row in block], dtype="str"
            )
        )
    grid = pd.concat(blocks or [pd.DataFrame()], ignore_index=True).astype("str").fillna("")
    return grid.set_axis(range(1, len(grid) + 1))
