"""Turn a table's columns into a matrix. Everything here is learnt from training rows alone."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from eyefold.core.cohort import Cohort
from eyefold.stats.ranks import auc

# How far beyond the training range, as a share of that range, a value is flagged.
FAR_OUTSIDE = 0.25
PAPER_P, PAPER_AUC = 0.05, 0.7

Columns = dict[str, np.ndarray | pd.Categorical]


def feature_columns(cohort: Cohort, names: Sequence[str] = ()) -> Columns:
    """The features, or the named columns, as arrays, which are far quicker to take rows from than a frame.

    They are sorted, so that the order of a file's columns changes no result.
    """
    columns = {name: cohort.columns[name] for name in sorted(names or cohort.features, key=str.casefold)}
    return {
        name: cells.to_numpy() if cells.dtype == float else pd.Categorical(cells.str.lower())
        for name, cells in columns.items()
    }


@dataclass(frozen=True)
class Term:
    """One input of a model: a standardised number, or whether a category has one value."""

    column: str
    value: str | None = None
    fill: float = 0.0
    mean: float = 0.0
    sd: float = 1.0

    def raw(self, cells: Any) -> np.ndarray:
        return (
            np.where(np.isnan(cells), self.fill, cells)
            if self.value is None
            else np.asarray(cells == self.value, float)
        )

    @property
    def name(self) -> str:
        return self.column if self.value is None else f"{self.column} = {self.value}"


@dataclass(frozen=True)
class Encoder:
    """Numbers are filled with the median and standardised. A category's commonest value is its reference."""

    terms: tuple[Term, ...]
    ranges: dict[str, tuple[float, float]]
    levels: dict[str, list[str]]  # the reference first

    @classmethod
    def fit(cls, columns: Columns, rows: np.ndarray) -> "Encoder":
        terms, ranges, levels = [], {}, {}
        for name, cells in columns.items():
            if isinstance(cells, pd.Categorical):
                counts = np.bincount(cells.codes[rows] + 1, minlength=len(cells.categories) + 1)[1:]
                levels[name] = [cells.categories[code] for code in np.argsort(-counts, kind="stable") if counts[code]]
                terms += [Term(name, value) for value in levels[name][1:]]
            elif len(known := (values := cells[rows])[~np.isnan(values)]):
                term = Term(name, fill=float(np.median(known)))
                ranges[name], filled = (float(known.min()), float(known.max())), term.raw(values)
                if known.min() < known.max():
                    terms.append(replace(term, mean=float(filled.mean()), sd=float(filled.std())))
        # With nothing that varies, one constant input lets a model still learn the prevalence.
        first = next(iter(columns))
        constant = Term(first, "(nothing)") if first in levels else Term(first, sd=1e30)
        return cls(tuple(terms) or (constant,), ranges, levels)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(term.column for term in self.terms))

    def transform(self, columns: Columns, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return np.stack([(term.raw(columns[term.column][rows]) - term.mean) / term.sd for term in self.terms], axis=1)

    def selected(self, inputs: np.ndarray, labels: np.ndarray) -> "Encoder":
        """The cup paper's rule: t test p < 0.05 and AUC above 0.7 in either direction; failing that, the best AUC."""
        from scipy.stats import ttest_ind

        sides = [labels == label for label in np.unique(labels)]
        areas = np.array([[abs(auc(column, side) - 0.5) + 0.5 for column in inputs.T] for side in sides])
        p_values = np.array([ttest_ind(inputs[side], inputs[~side]).pvalue for side in sides])
        keep = ((areas > PAPER_AUC) & (p_values < PAPER_P)).sum(axis=0) > 0
        keep[areas.max(axis=0).argmax()] |= not keep.any()
        return replace(self, terms=tuple(term for term, kept in zip(self.terms, keep, strict=True) if kept))

    def unscaled(self) -> "Encoder":
        return replace(self, terms=tuple(replace(term, mean=0.0, sd=1.0) for term in self.terms))

    def eye_flags(self, cohort: Cohort) -> pd.Series:
        """For each eye, what is missing or unlike the values trained on."""
        by_row = pd.concat(self._flags(feature_columns(cohort)))
        messages = pd.DataFrame({"eye": cohort.eyes[by_row.index], "text": by_row.to_numpy()}).drop_duplicates()
        joined = messages.groupby("eye")["text"].agg("; ".join)
        return joined.reindex(range(len(cohort.first_of_eye)), fill_value="").astype("str").reset_index(drop=True)

    def limits(self, name: str) -> tuple[float, float]:
        """Beyond these, a value is far outside the training range."""
        low, high = self.ranges[name]
        return low - FAR_OUTSIDE * (high - low), high + FAR_OUTSIDE * (high - low)

    def _flags(self, columns: Columns) -> list[pd.Series]:
        """For each used column, a message by row wherever a value is missing or unlike those trained on."""
        found = [pd.Series([], pd.RangeIndex(0), dtype="str")]
        for name in self.columns:
            if name in self.ranges and np.array_equal(np.clip(columns[name], *self.limits(name)), columns[name]):
                continue
            cells = pd.Series(columns[name])
            found.append(pd.Series(f"{name} is missing", cells.index[cells.isna()], dtype="str"))
            if name in self.levels:
                unseen = cells[cells.notna() & ~cells.isin(self.levels[name])].astype("str")
                found.append(f'{name} is "' + unseen + '", which training never saw')
            elif name in self.ranges:
                low, high = self.ranges[name]
                far = cells[cells.notna() & ~cells.between(*self.limits(name))]
                found.append(
                    f"{name} is " + far.map("{:g}".format).astype("str") + f", far outside {low:g} to {high:g}"
                )
        return found

    def as_fields(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> "Encoder":
        return cls(tuple(Term(**term) for term in fields["terms"]), fields["ranges"], fields["levels"])
