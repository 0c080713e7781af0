"""The device's colour code as a comparator: an eye with any yellow or red sector is abnormal."""

import re

import numpy as np
import pandas as pd

from eyefold.core.cohort import Cohort
from eyefold.engine.table_model import who
from eyefold.readers.cells import squash

COLOURS = dict.fromkeys(("green", "white", "g"), 0) | dict.fromkeys(("yellow", "red", "y", "r"), 1)
# The visual field's hemifield test has the same words, so they count only in a column that names an OCT layer.
WORDS = dict.fromkeys(("withinnormallimits", "wnl", "normal"), 0)
WORDS |= dict.fromkeys(("borderline", "bl", "outsidenormallimits", "onl", "abnormal"), 1)
LAYERS = {"RNFL": "rnfl", "GCIPL": "gc(ipl|l|c)", "rim": "mrw|bmo|rim"}


def colour_calls(cohort: Cohort) -> tuple[dict[str, pd.DataFrame], dict[str, list[str]]]:
    """By layer: each eye's call, empty where it has no colours, and the columns that were read."""
    codes: dict[str, dict[str, pd.Series]] = {}
    for name, cells in cohort.columns.select_dtypes(exclude="number").items() if len(cohort.classes) == 2 else ():
        if name in cohort.provenance.roles.values() or not 0 < cells.nunique() <= 6:
            continue
        layer = next((layer for layer, pattern in LAYERS.items() if re.search(pattern, squash(str(name)))), "")
        meanings = COLOURS | (WORDS if layer else {})
        found = {value: meanings.get(squash(value)) for value in cells.dropna().unique()}
        if None not in found.values() and (0 in found.values() or layer):
            codes.setdefault(f"{layer or 'device'} colour code", {})[str(name)] = cells.map(found).astype(float)
    calls = {}
    for title, columns in codes.items():
        worst = pd.DataFrame(columns).groupby(cohort.eyes).max().max(axis=1).fillna(2).to_numpy(int)
        calls[title] = who(cohort, "label").assign(prediction=np.array([*cohort.classes, ""])[worst])
    return calls, {title: list(columns) for title, columns in codes.items()}
