"""Values that deserve a second look before anyone trusts a result. Nothing here changes the data."""

import re

import numpy as np
import pandas as pd

from eyefold.core.errors import counted, listing

SENTINELS = (-99999, -9999, -999, -99, 99, 888, 999, 9999, 99999)
# A word in the column's name → the values that a living eye can have, generously.
POSSIBLE = {
    "age": (0, 120),
    "iop": (0, 90),
    "ocular_pressure": (0, 90),
    "md": (-40, 10),
    "psd": (0, 25),
    "vfi": (0, 100),
    "cdr": (0, 1),
    "cct": (250, 900),
    "cornea_thickness": (250, 900),
    "corneal_thickness": (250, 900),
    "rnfl": (1, 300),
}
_DERIVED = r"change|diff|delta|slope|ratio|percent|score|z|log|std|norm|progression|asymmetry"


def doubtful_values(columns: pd.DataFrame, items: pd.Series) -> list[str]:
    """A sentence per column with sentinels or impossible values; `items` names the rows."""
    notes = []
    for name, cells in columns.select_dtypes("number").items():
        values = cells.to_numpy()
        sentinel, present = np.isin(values, SENTINELS), ~np.isnan(values)
        if not len(ordinary := values[present & ~sentinel]):
            continue
        low, high = np.quantile(ordinary, [0.01, 0.99])
        sentinel &= (values < low - (high - low) / 2) | (values > high + (high - low) / 2)
        if sentinel.any():
            codes = ",".join(f"{value:g}" for value in pd.unique(values[sentinel]))
            notes.append(
                f"{name} is {codes} in {_where(sentinel, items)}, which looks like a code for missing. "
                f"It was used as a number; data.missing=[{codes}] would leave it out."
            )
        words = "_".join(re.findall(r"[a-z]+", str(name).lower()))
        known = [limits for word, limits in POSSIBLE.items() if re.search(rf"(^|_){word}(_|$)", words)]
        if known and not re.search(rf"(^|_)({_DERIVED})(_|$)", words):
            impossible = ((values < known[0][0]) | (values > known[0][1])) & ~sentinel
            # If most values are outside, the column is in other units or is something else.
            if 0 < impossible.sum() < present.sum() / 3:
                shown = listing((f"{value:g}" for value in np.unique(values[impossible])), 4)
                notes.append(
                    f"{name} is outside the possible range of {known[0][0]} to {known[0][1]} in "
                    f"{_where(impossible, items)}: {shown}. These values were used as they are."
                )
    return notes


def _where(found: np.ndarray, items: pd.Series) -> str:
    return f"{counted(int(found.sum()), 'row')} ({listing(items[found].str.removeprefix('row '), 5)})"
