"""What a cell's text means: missing, a number, a date, an eye."""

import re
import unicodedata

import numpy as np
import pandas as pd
import pyarrow

MISSING = {
    "",
    "na",
    "n/a",
    "n.a.",
    "n.a",
    "#n/a",
    "nan",
    "null",
    "missing",
    "/",
    "?",
    ".",
    "--",
    "---",
    "–",
    "—",
    "<na>",
}
MISSING |= {"#div/0!", "#value!", "#ref!", "#num!", "#null!", "#name?", "\\n"}
# These can be values of a category, but never of a measurement.
MISSING_NUMBER = {"-", "none", "nd", "n.d.", "unknown", "not done"}

EYES = dict.fromkeys(["od", "r", "re", "right", "righteye", "rt", "dexter"], "OD")
EYES |= dict.fromkeys(["os", "l", "le", "left", "lefteye", "lt", "sinister"], "OS")

DATE = r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}(?:[ T].*)?|\d{1,2}[- ][A-Za-z]{3,9}[- ,]+\d{2,4}|[A-Za-z]{3,9} \d{1,2},? \d{4}"
_PLAIN = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_GROUPED = r"[+-]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?"  # 1,234.5
EITHER_WAY = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"  # 1,234: one and a bit, or over a thousand
_SWAP_MARKS = str.maketrans(".,", ",.")
BLOCK_CELLS = 100_000


def column_blocks(frame: pd.DataFrame) -> list[pd.Index]:
    """The columns in groups to be worked on at once, since each call to pandas costs as much as a thousand cells."""
    step = max(BLOCK_CELLS // max(len(frame), 1), 1)
    return [frame.columns[at : at + step] for at in range(0, frame.shape[1], step)]


def end_to_end(frame: pd.DataFrame, names: pd.Index) -> pd.Series:
    return pd.concat([frame[name] for name in names], ignore_index=True)


def squash(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def tidy(cells: pd.Series) -> pd.Series:
    """Without surrounding spaces, invisible characters, or the apostrophe that keeps a spreadsheet cell text."""
    cells = cells.str.replace("[\u00a0\u202f\u2009]", " ", regex=True).str.replace("[\u200b\ufeff]", "", regex=True)
    return cells.str.strip().str.replace(r"^'('*[=+\-@])", r"\1", regex=True)


def one_spelling(cells: pd.Series) -> pd.Series:
    """Give values that differ only in letter case, or in how an accent is encoded, their commonest spelling."""
    spellings = cells.value_counts().sort_index().sort_values(ascending=False, kind="stable").index
    chosen: dict[str, str] = {}
    for spelling in spellings:
        chosen.setdefault(unicodedata.normalize("NFC", spelling).casefold(), unicodedata.normalize("NFC", spelling))
    return cells.map({s: chosen[unicodedata.normalize("NFC", s).casefold()] for s in spellings}).astype("str")


def plain_ids(ids: pd.Series) -> pd.Series:
    """Ids without their case and leading zeros, since a spreadsheet turns 007 into 7."""
    return ids.str.lower().str.replace(r"^0+(\d)", r"\1", regex=True)


def eye_names(cells: pd.Series) -> pd.Series:
    """OD or OS where the text names an eye; other text unchanged."""
    return cells.map({text: EYES.get(squash(text), text) for text in cells.dropna().unique()}).astype("str")


def decimal_marks(cells: pd.Series) -> set[str]:
    """The decimal marks that these cells show beyond doubt."""
    sure = cells[~cells.str.fullmatch(EITHER_WAY)]
    patterns = {"point": r"[+\-−]?\d*(?:,\d{3})*\.\d+", "comma": r"[+\-−]?\d*(?:\.\d{3})*,\d+"}
    return {mark for mark, pattern in patterns.items() if sure.str.fullmatch(pattern).any()}


def plain_numbers(cells: pd.Series, decimal: str) -> np.ndarray:
    """The quick way, for cells with only digits, a minus sign and this decimal mark. The others give NaN."""
    cells = cells.where(cells.str.fullmatch(f"-?[0-9]{{1,99}}(?:[{',' if decimal == 'comma' else '.'}][0-9]+)?"))
    return pyarrow.array(cells.str.replace(",", ".")).cast("float64").to_numpy(zero_copy_only=False)


def parse_numbers(cells: pd.Series, decimal: str) -> pd.Series:
    """Floats, with NaN for what is no number. `decimal` decides only cells that could be read either way."""
    codes, distinct = pd.factorize(cells)
    text = (
        pd.Series(distinct, dtype="str").str.replace("−", "-").str.replace(r"(\d)[ '’](\d{3})\b", r"\1\2", regex=True)
    )
    text = text.str.replace(r" ?%$", "", regex=True)
    values = np.full(len(text) + 1, np.nan)  # the last is for missing cells, whose code is -1
    for mark in sorted(("point", "comma"), key=lambda mark: mark != decimal):
        open_cells = text[np.isnan(values[:-1])]
        spelled = open_cells.str.translate(_SWAP_MARKS) if mark == "comma" else open_cells
        found = spelled[spelled.str.fullmatch(f"{_PLAIN}|{_GROUPED}")]
        values[found.index] = found.str.replace(",", "").astype("float64")
    values[np.isinf(values)] = np.nan
    return pd.Series(values[codes], index=cells.index)
