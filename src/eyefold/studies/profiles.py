"""A cohort's measurements per eye, and their summary, which a run keeps for comparing later cohorts."""

from typing import Any

import numpy as np
import pandas as pd

from eyefold.core.cohort import Cohort
from eyefold.core.findings import Table
from eyefold.studies.wording import figures, number

NOTABLE_DIFFERENCE = 0.25


def cup_shapes(cohort: Cohort) -> pd.DataFrame:
    """Each eye's mean over its masks, in physical units if the scale is known."""
    images = cohort.images
    assert images is not None
    if images.kind != "mask":
        brightness = images.sums() / images.store[0].size
        return pd.DataFrame({"Mean brightness (0–255)": cohort.mean_by_eye(brightness)})
    shapes = np.zeros((len(images), 3))
    for start in range(0, len(images), 64):
        depths = images.pixels(slice(start, start + 64)).sum(axis=1, dtype=np.int32)
        shapes[start : start + 64] = np.column_stack([depths.sum(axis=1), depths.max(axis=1), (depths > 0).sum(axis=1)])
    area, depth, width = cohort.mean_by_eye(shapes).T
    scale = images.um_per_pixel
    length, surface = ("µm", "mm²") if scale else ("pixels", "pixels")
    return pd.DataFrame(
        {
            f"Cup area ({surface})": area * ((scale / 1000) ** 2 if scale else 1),
            f"Cup depth ({length})": depth * (scale or 1),
            f"Cup width ({length})": width * (scale or 1),
            "Cup depth / width": np.divide(depth, width, out=np.full(len(area), np.nan), where=width > 0),
            "Cup fill (area / depth × width)": np.divide(
                area, depth * width, out=np.full(len(area), np.nan), where=width > 0
            ),
        }
    )


def measurements(cohort: Cohort) -> pd.DataFrame:
    """A row per eye: age and sex where known, the features, and what the images show."""
    known = [cohort.provenance.roles[role] for role in ("age", "sex") if role in cohort.provenance.roles]
    table = cohort.columns[list(dict.fromkeys([*known, *cohort.features, *cohort.targets]))]
    if len(cohort.first_of_eye) < len(cohort) and len(table.columns):
        table = table.groupby(cohort.eyes).agg(
            {name: "mean" if cells.dtype == float else "first" for name, cells in table.items()}
        )
    parts = [table.iloc[: len(cohort.first_of_eye)].reset_index(drop=True)]
    return pd.concat(parts + ([] if cohort.images is None else [cup_shapes(cohort)]), axis=1)


def cohort_profile(cohort: Cohort) -> dict[str, Any]:
    """Name → mean, SD and share missing. A category or a class gives one entry per value: its share."""
    profile = {}
    table, labels = measurements(cohort), cohort.rows["label"].iloc[cohort.first_of_eye].reset_index(drop=True)
    if cohort.classes:
        table["Arm" if "arm" in cohort.provenance.roles else "Diagnosis"] = labels.mask(labels == "")
    for name, cells in table.items():
        if cells.dtype == float:
            parts = {str(name): cells}
        else:
            lower = cells.dropna().str.lower()
            parts = {f"{name} = {value}": (lower == value).astype(float) for value in lower.value_counts().index[:20]}
        for key, values in parts.items():
            if values.count() > 1:
                profile[key] = {
                    "mean": values.mean(),
                    "sd": values.std(),
                    "missing": cells.isna().mean(),
                    "share": bool(cells.dtype != float),
                }
    return profile


def shift_table(training: dict[str, Any], cohort: Cohort) -> tuple[Table, list[str]]:
    """How a cohort differs from the training data, and the names of what differs most."""
    here, rows, shown = cohort_profile(cohort), [], []
    for name, before in training.items():
        absent = {"mean": 0.0, "sd": 0.0, "missing": np.nan, "share": True}
        known_column = any(key.startswith(name.rpartition(" = ")[0] + " = ") for key in here)
        if (after := here.get(name, absent if before["share"] and known_column else None)) is None:
            continue
        spread = np.sqrt((before["sd"] ** 2 + after["sd"] ** 2) / 2)
        difference = (after["mean"] - before["mean"]) / spread if spread else 0.0
        rows.append(
            (
                name,
                before["mean"],
                before["sd"],
                before["missing"],
                after["mean"],
                after["sd"],
                after["missing"],
                difference,
            )
        )
        cells = [
            f"{each['mean']:.0%}" if each["share"] else f"{figures(each['mean'])} ± {figures(each['sd'])}"
            for each in (before, after)
        ]
        cells = [
            cell + f" ({each['missing']:.0%} missing)" * bool(each["missing"] >= 0.005)
            for cell, each in zip(cells, (before, after), strict=True)
        ]
        shown.append(
            {
                "Per eye": name,
                "Training": cells[0],
                "This cohort": cells[1],
                "Standardised difference": number(difference),
            }
        )
    columns = [
        "measure",
        "training_mean",
        "training_sd",
        "training_missing",
        "mean",
        "sd",
        "missing",
        "standardised_difference",
    ]
    data = pd.DataFrame(rows, columns=columns)
    notable = (
        data["standardised_difference"].abs().loc[lambda size: size > NOTABLE_DIFFERENCE].sort_values(ascending=False)
    )
    caption = "The training data and this cohort, as mean ± SD or share. The standardised difference is in pooled SDs."
    return Table("cohort_differences", caption, data, pd.DataFrame(shown)), data["measure"][notable.index].tolist()
