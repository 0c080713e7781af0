"""The first table of a paper: each measurement by group, with the test that fits it."""

import numpy as np
import pandas as pd

from eyefold.core.cohort import Cohort
from eyefold.core.findings import Table
from eyefold.stats.groups import compare_category, compare_measurement, is_symmetric
from eyefold.studies.cohort_section import class_titles
from eyefold.studies.subgroups import field_stages
from eyefold.studies.wording import figures, p_value

# A column of numbers with so few values is a code, and is counted rather than averaged.
MOST_CODES = 4


def baseline_table(eyes: Cohort, measured: pd.DataFrame) -> Table:
    """`eyes` has one row per eye, and `measured` its values."""
    groups = [
        f"{title} (n = {count:,})" for title, count in zip(class_titles(eyes), np.bincount(eyes.labels), strict=True)
    ]
    rows: list[list[object]] = []
    for name, cells in measured.items():
        known = cells.notna().to_numpy()
        values, labels, patients = cells.to_numpy()[known], eyes.labels[known], eyes.patients[known]
        parts, missing = [values[labels == label] for label in range(len(groups))], int((~known).sum())
        if not known.any():
            continue
        if cells.dtype == float and cells.nunique() > MOST_CODES:
            symmetric = is_symmetric(values, labels)
            summary = [_summary(part, symmetric) for part in parts]
            rows.append(
                [
                    f"{name}, {'mean ± SD' if symmetric else 'median (IQR)'}",
                    *summary,
                    missing,
                    *compare_measurement(values, labels, patients, symmetric),
                ]
            )
            continue
        rows.append([f"{name}, n (%)", *[""] * len(groups), missing, *compare_category(values, labels, patients)])
        for level in sorted(set(values)):
            counts = [
                f"{(part == level).sum():,} ({(part == level).mean():.0%})" if len(part) else "–" for part in parts
            ]
            rows.append([f"· {level:g}" if cells.dtype == float else f"· {level}", *counts, None, "", np.nan])
    data = pd.DataFrame(rows, columns=["Per eye", *groups, "Missing", "Test", "p"]).astype({"Missing": "Int64"})
    shown = data.assign(p=[p_value(p) if np.isfinite(p) else "" for p in data["p"]])
    caption = "Characteristics by group; p values are two-sided and not corrected for multiple comparisons."
    if eyes.patients.max() + 1 < len(eyes):
        caption += (
            " Tests allow for fellow eyes: a clustered test compares means (or mean ranks) with errors from "
            "leaving out one patient at a time."
        )
    return Table("baseline", caption, data, shown if data["Missing"].any() else shown.drop(columns="Missing"))


def _summary(values: np.ndarray, symmetric: bool) -> str:
    if not len(values):
        return "–"
    if symmetric:
        return f"{figures(values.mean())} ± {figures(values.std(ddof=1))}"
    return "{} ({} to {})".format(*map(figures, np.quantile(values, [0.5, 0.25, 0.75])))


def stage_table(eyes: Cohort, column: str) -> Table:
    stages = field_stages(eyes.columns[column])
    counts = pd.crosstab(stages.astype("str"), eyes.labels).reindex(list(stages.cat.categories), fill_value=0)
    data = (
        counts.set_axis(class_titles(eyes), axis=1)
        .iloc[:, int(len(eyes.classes) == 2) :]
        .rename_axis("Stage")
        .reset_index()
    )
    caption = (
        f"Diseased eyes by stage, from {column} alone with the mean-deviation limits of Mills et al. Their full "
        "system also reads the field's points."
    )
    return Table("stages", caption, data[(data["Stage"] != "Unknown") | (data.iloc[:, 1:].sum(axis=1) > 0)])
