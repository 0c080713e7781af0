"""How well outcomes were predicted, and how those who were recommended an arm fared in each."""

from typing import Any

import numpy as np
import pandas as pd

from eyefold.core.cohort import Cohort
from eyefold.core.findings import Figure, Plot, Series, Table
from eyefold.engine.arm_choice import NONE, ArmChoice, by_arm
from eyefold.estimators.pcr import procrustes_rmsecv
from eyefold.stats.bootstrap import Draws, patient_totals
from eyefold.stats.errors import error_draws
from eyefold.studies.cohort_section import class_titles
from eyefold.studies.protocol import MAIN, RECORD
from eyefold.studies.treatment.names import outcome_title
from eyefold.studies.wording import figures, with_figures, with_interval

MOST_BARS = 150
FEWEST_PATIENTS = 5  # in each arm; resampling fewer gives far too narrow an interval


def as_treated(frame: pd.DataFrame) -> pd.Series:
    """The predicted outcome under the arm that each eye was in."""
    arms = frame["arm"].unique()
    return pd.Series(
        np.select([frame["arm"] == arm for arm in arms], [frame[f"predicted_{arm}"] for arm in arms]), frame.index
    )


def error_table(frame: pd.DataFrame, baseline: np.ndarray, cohort: Cohort, split: str, caption: str) -> Table:
    """`baseline` is each row's outcome as predicted by its arm's mean in training."""
    records, shown = [], []
    parts = [(arm, title, frame["arm"] == arm) for arm, title in zip(cohort.classes, class_titles(cohort), strict=True)]
    for target, title, rows in [*parts, ("all", "Both", frame["arm"] != "")]:
        predicted = np.column_stack([as_treated(frame), baseline])[rows]
        draws = error_draws(frame.loc[rows, ["outcome"] * 2].to_numpy(), predicted, frame["patient"][rows].to_numpy())
        found = {
            (method, metric): draws[metric].column(place).interval()
            for place, method in enumerate((MAIN, "arm_mean"))
            for metric in ("rmse", "r2")
        }
        records += [(method, "eye", split, target, metric, *each) for (method, metric), each in found.items()]
        shown.append(
            (
                title,
                with_figures(*found[MAIN, "rmse"]),
                with_interval(*found[MAIN, "r2"]),
                with_figures(*found["arm_mean", "rmse"]),
            )
        )
    columns = ["Arm", "RMSE", "R²", "RMSE of the arm's mean"]
    return Table(
        "errors",
        f"{caption} Intervals (95%) resample patients.",
        pd.DataFrame(records, columns=RECORD),
        pd.DataFrame(shown, columns=columns),
    )


def model_table(model: ArmChoice, cohort: Cohort, held_out: Table) -> Table:
    received, rows = cohort.labels[cohort.first_of_eye], []
    errors = held_out.data.query(f"method == '{MAIN}' and metric == 'rmse'")["value"].to_numpy()
    for place, (arm, own) in enumerate(
        zip(by_arm(model.inputs(cohort), cohort, ~model.outliers), model.models, strict=True)
    ):
        sizes = class_titles(cohort)[place], own.rows, model.outliers[received == place].sum(), *own.size
        rows.append((*sizes, own.rmsec, procrustes_rmsecv(arm, own), own.rmsep, errors[place]))
    data = pd.DataFrame(
        rows,
        columns=["Arm", "Eyes", "Outliers", "Features", "Components", "RMSEC", "RMSECV", "RMSEP", "Out-of-fold RMSE"],
    )
    caption = (
        f"The regressions of {outcome_title(cohort)}. RMSEC is on the eyes fitted, RMSECV by Procrustes "
        "cross-validation, and RMSEP by plain cross-validation. All three leave outliers out and take the model's "
        "size as given; only the out-of-fold error, which repeats every step without the patient, is free of that "
        "optimism."
    )
    return Table("models", caption, data, data.map(lambda value: figures(value) if isinstance(value, float) else value))


def other_arm_figure(model: ArmChoice, calls: pd.DataFrame, cohort: Cohort) -> Figure:
    """The paper's Figures 1 and 2."""
    titles, panels = class_titles(cohort), []
    for place in (0, 1):
        own = calls[calls["arm"] == model.arms[place]].sort_values("outcome", kind="stable")
        own = own.iloc[np.unique(np.linspace(0, len(own) - 1, MOST_BARS).round().astype(int))]
        x, other, bar = (
            np.arange(1, len(own) + 1),
            own[f"predicted_{model.arms[1 - place]}"].to_numpy(),
            3 * model.models[1 - place].rmsep,
        )
        series = [
            Series(x, other, f"Predicted under {titles[1 - place]}", 1 - place, "points", other - bar, other + bar),
            Series(x, own["outcome"].to_numpy(), "Measured", place, "points"),
        ]
        panels.append(
            Plot(
                f"Treated with {titles[place]}",
                "Eyes, in order of outcome",
                outcome_title(cohort),
                series,
                legend_below=True,
            )
        )
    return Figure(
        "other_arm", "Each eye's outcome, and its predicted outcome under the other treatment, ± 3 RMSEP.", panels
    )


def recommendation_table(frame: pd.DataFrame, cohort: Cohort, caption: str) -> Table:
    """Patients were not treated by the rule, so each recommendation's eyes are a small trial of it."""
    titles = class_titles(cohort)
    rows: list[tuple[Any, ...]] = []
    for call, title in zip((*cohort.classes, NONE), (*titles, "None"), strict=True):
        own = frame[frame["recommendation"] == call]
        inside = np.column_stack([own["arm"] == arm for arm in cohort.classes])
        means, difference = [np.nan] * 2, (np.nan,) * 3
        if (fewest := min(own["patient"][each].nunique() for each in inside.T)) >= FEWEST_PATIENTS:
            totals = patient_totals(
                np.hstack([inside * own[["outcome"]].to_numpy(), inside]), own["patient"].to_numpy()
            )
            draws = totals[:, :2] / np.where(totals[:, 2:] > 0, totals[:, 2:], np.nan)
            means, difference = draws[0], Draws(draws[:, 0] - draws[:, 1], fewest).interval()
        rows.append((title, round(len(own) / frame["repeat"].nunique()), *means, *difference))
    data = pd.DataFrame(
        rows, columns=["recommended", "eyes", "mean_first_arm", "mean_second_arm", "difference", "low", "high"]
    )
    shown = pd.DataFrame(
        [(title, eyes, figures(a), figures(b), with_figures(*each)) for title, eyes, a, b, *each in rows],
        columns=[
            "Recommended",
            "Eyes",
            *(f"Mean outcome with {title}" for title in titles),
            "Difference (95% interval)",
        ],
    )
    return Table(
        "recommendations",
        f"{caption} The outcomes are those measured under the arm that each eye really had, "
        f"where both arms have {FEWEST_PATIENTS} patients.",
        data,
        shown,
    )
