"""The tables, figures and sentences that say how well numbers were predicted."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from eyefold.core.cohort import EYE_KEYS, Cohort
from eyefold.core.findings import Figure, Plot, Section, Series, Table
from eyefold.engine.regressor import COVERAGE
from eyefold.engine.table_model import who
from eyefold.stats.bootstrap import Draws
from eyefold.stats.curves import Z95
from eyefold.stats.errors import error_draws
from eyefold.studies.protocol import MAIN, RECORD, ReportSettings
from eyefold.studies.regression.explanations import sectors_of
from eyefold.studies.subgroups import subgroups
from eyefold.studies.wording import capitalised, figures, number, with_figures, with_interval

ALL = "all"
METRICS = {"mae": "MAE", "mse": "MSE", "r2": "R²", "coverage": "Coverage, %"}
MOST_PANELS = 12


@dataclass(frozen=True)
class Assessment:
    headline: str
    cautions: list[str]
    sections: list[Section]
    metrics: pd.DataFrame


def _draws(frame: pd.DataFrame, targets: tuple[str, ...]) -> dict[tuple[str, str], Draws]:
    """(target, metric) → draws; ALL is the mean over targets."""
    measured, predicted, low, high = (
        frame[[prefix + name for name in targets]].to_numpy() for prefix in ("", "predicted_", "low_", "high_")
    )
    found = error_draws(
        measured, predicted, frame["patient"].to_numpy(), coverage=(low <= measured) & (measured <= high)
    )
    each = {(name, metric): found[metric].column(place) for place, name in enumerate(targets) for metric in METRICS}
    return each | {(ALL, metric): found[metric].mean() for metric in METRICS}


def _cell(metric: str, draws: Draws) -> str:
    if metric == "coverage":
        return with_interval(*(100 * np.array(draws.interval())), digits=1)
    return with_interval(*draws.interval(), digits=3) if metric == "r2" else with_figures(*draws.interval())


def assess(
    predictions: pd.DataFrame, titles: Mapping[str, str], cohort: Cohort, report: ReportSettings, split: str, whom: str
) -> Assessment:
    targets = cohort.targets
    frames = {str(name): own for name, own in predictions.groupby("method", sort=False)}
    draws = {name: _draws(frame, targets) for name, frame in frames.items()}
    records = [(name, "eye", split, *key, *each.interval()) for name, own in draws.items() for key, each in own.items()]
    rows = {name: name for name in targets} | ({ALL: "Mean"} if len(targets) > 1 else {})
    own = pd.DataFrame(
        {title: [_cell(metric, draws[MAIN][name, metric]) for name in rows] for metric, title in METRICS.items()}
    )
    first = frames[MAIN][frames[MAIN]["repeat"] == 1]
    widths = [(first[f"high_{name}"] - first[f"low_{name}"]).mean() / 2 for name in targets]
    own["Interval"] = [f"± {figures(width)}" for width in [*widths, np.mean(widths)]][: len(rows)]
    beside = pd.DataFrame(
        {
            METRICS[metric]: [_cell(metric, draws["ridge"][name, metric]) for name in rows]
            for metric in ("mae", "mse", "r2")
        }
    )
    gains = {name: draws[MAIN][name, "r2"].minus(draws["ridge"][name, "r2"]) for name in (*targets, ALL)}
    beside["Gain in R² over ridge"] = [_cell("r2", gains[name]) for name in rows]
    methods = pd.DataFrame(
        {title: [_cell(metric, draws[name][ALL, metric]) for name in draws] for metric, title in METRICS.items()}
    )
    data = pd.DataFrame(records, columns=RECORD)
    caption = (
        f"{capitalised(titles[MAIN])}, in each target's units, with 95% intervals from resampling patients. Coverage "
        f"is the share of eyes inside their {COVERAGE:.0%} conformal interval."
    )
    targets_column = pd.DataFrame({"Target": list(rows.values())})
    blocks: list[Table] = [
        Table("performance", caption, data[data["method"] == MAIN], targets_column.join(own)),
        Table(
            "ridge",
            "Ridge regression on the same eyes, and what the model gains over it.",
            data[data["method"] == "ridge"],
            targets_column.join(beside),
        ),
        Table(
            "methods",
            "Each method's mean over the targets.",
            data[data["target"] == ALL],
            pd.DataFrame({"Method": [capitalised(titles[name]) for name in draws]}).join(methods),
        ),
    ]
    blocks += [_subgroup_table(frames[MAIN], cohort, name, place) for place, name in enumerate(report.by, 1)]
    r2, gain, covered = (
        draws[MAIN][ALL, "r2"].interval(),
        gains[ALL].interval(),
        draws[MAIN][ALL, "coverage"].interval(),
    )
    verdict = "beat" if gain[1] > 0 else "did worse than" if gain[2] < 0 else "did not clearly beat"
    what = f"{len(targets)} targets with a mean R²" if len(targets) > 1 else f"{targets[0]} with an R²"
    headline = (
        f"In {whom}, {titles[MAIN]} predicted {what} of {with_interval(*r2, digits=3, lead='95% interval ')} and a "
        f"mean absolute error of {figures(draws[MAIN][ALL, 'mae'].values[0])}. It {verdict} ridge regression, which "
        f"gave {number(draws['ridge'][ALL, 'r2'].values[0], 3)}. Its {COVERAGE:.0%} intervals held {covered[0]:.1%} "
        "of the measured values."
    )
    cautions = ["The predictions are not clearly better than always answering the mean."] * (not r2[1] > 0)
    cautions += ["The intervals are too narrow for these eyes."] * (covered[2] < COVERAGE - 0.01)
    if perfect := [name for name in targets if draws[MAIN][name, "r2"].values[0] > 0.98]:
        cautions.append(
            f"{perfect[0]} is predicted almost perfectly. Check that no feature is that target in another form."
        )
    metrics = pd.concat([data, *(table.data for table in blocks[3:])])
    return Assessment(
        headline, cautions, [Section("Performance", blocks), Section("Agreement", _agreement(first, targets))], metrics
    )


def _subgroup_table(frame: pd.DataFrame, cohort: Cohort, name: str, place: int) -> Table:
    groups = subgroups(cohort.take(cohort.first_of_eye), name)
    grouped = frame.merge(who(cohort).assign(**{" group": groups}), on=EYE_KEYS).groupby(" group", observed=True)
    records, shown = [], []
    for group, own in grouped:
        draws = _draws(own, cohort.targets)
        records += [
            (MAIN, "eye", f"{groups.name}={group}", ALL, metric, *draws[ALL, metric].interval()) for metric in METRICS
        ]
        shown.append(
            {groups.name: group, "Eyes": (groups == group).sum()}
            | {title: _cell(metric, draws[ALL, metric]) for metric, title in METRICS.items()}
        )
    return Table(
        f"subgroups{place}",
        f"The mean over the targets by {groups.name}.",
        pd.DataFrame(records, columns=RECORD),
        pd.DataFrame(shown),
    )


def _agreement(frame: pd.DataFrame, targets: tuple[str, ...]) -> list[Figure]:
    scatter, altman, rows = [], [], []
    # A table does not say its units, but every device gives these sectors in µm.
    unit = " (µm)" * bool(sectors_of(targets) and all(re.search("(?i)bmo|mrw|rim|rnfl", name) for name in targets))
    for name in targets:
        measured, predicted = frame[name].to_numpy(), frame[f"predicted_{name}"].to_numpy()
        mean, difference = (predicted + measured) / 2, predicted - measured
        limits = difference.mean() + Z95 * difference.std(ddof=1) * np.array([0, -1, 1])
        ends = np.array([measured.min(), measured.max()])
        scatter.append(
            Plot(
                name,
                f"Measured{unit}",
                f"Predicted{unit}",
                [Series(measured, predicted, style="cloud"), Series(ends, ends, colour=6, style="dashed")],
            )
        )
        lines = [
            Series(np.array([mean.min(), mean.max()]), np.array([each] * 2), "", 1, style)
            for each, style in zip(limits, ("line", "dashed", "dashed"), strict=True)
        ]
        altman.append(
            Plot(
                f"{name}\n{with_figures(*limits)}",
                f"Mean of the two{unit}",
                f"Predicted − measured{unit}",
                [Series(mean, difference, style="cloud"), *lines],
            )
        )
        rows.append((name, *limits))
    caption = (
        "Bland-Altman plots, with the bias and 95% limits of agreement. A downward slope is expected: predictions vary "
        "less than what they predict."
    )
    return [
        Figure(
            "predicted",
            "Predicted against measured, in each target's units, with the line of equality.",
            scatter[:MOST_PANELS],
            3,
        ),
        Figure(
            "bland_altman",
            caption,
            altman[:MOST_PANELS],
            3,
            pd.DataFrame(rows, columns=["target", "bias", "low", "high"]),
        ),
    ]
