"""Each measurement on its own: its ROC curve, distribution, correlations and missingness."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from eyefold.core.cohort import Cohort
from eyefold.core.findings import Estimates, Figure, Matrix, Plot, Series, Table
from eyefold.stats.curves import roc_curve
from eyefold.stats.ranks import auc_with_se, delong_test
from eyefold.studies.cohort_section import class_titles
from eyefold.studies.diagnosis.curves import DIAGONAL
from eyefold.studies.wording import number

MOST_CURVES, MOST_HISTOGRAMS, MOST_CORRELATED, MOST_PAIRED = 8, 12, 40, 12


def as_numbers(measured: pd.DataFrame) -> pd.DataFrame:
    """The measurements, and each category of two values as 0 or 1."""
    columns = {}
    for name, cells in measured.items():
        if cells.dtype == float and cells.nunique() > 1:
            columns[name] = cells
        elif cells.nunique() == 2:
            columns[f"{name} = {cells.max()}"] = (cells == cells.max()).astype(float).mask(cells.isna())
    return pd.DataFrame(columns, index=measured.index)


def feature_statistics(eyes: Cohort, numbers: pd.DataFrame) -> pd.DataFrame:
    """A row per class and feature, strongest first. `auc` takes a higher value to mean the class."""
    rows = []
    for label in range(len(eyes.classes) == 2, len(eyes.classes)):
        for name, cells in numbers.items():
            known = cells.notna().to_numpy()
            values, positive = cells.to_numpy()[known], eyes.labels[known] == label
            if min(positive.sum(), (~positive).sum()) < 2:
                continue
            sides = values[positive], values[~positive]
            moments = [moment for side in sides for moment in (side.mean(), side.std(ddof=1), len(side))]
            area, se = auc_with_se(values, positive, np.arange(len(values)))
            tests = [stats.ttest_ind_from_stats(*moments, equal_var=equal).pvalue for equal in (True, False)]
            rows.append(
                (
                    name,
                    eyes.classes[label],
                    len(values),
                    area,
                    auc_with_se(values, positive, eyes.patients[known])[1],
                    se,
                    *tests,
                    stats.mannwhitneyu(*sides).pvalue,
                )
            )
    columns = ["feature", "class", "eyes", "auc", "clustered_se", "delong_se", "student_p", "welch_p", "mann_whitney_p"]
    return pd.DataFrame(rows, columns=columns).sort_values(
        "auc", key=lambda area: -(area - 0.5).abs(), kind="stable", ignore_index=True
    )


def roc_blocks(eyes: Cohort, numbers: pd.DataFrame, statistics: pd.DataFrame) -> list[Table | Figure]:
    titles, panels, pairs = dict(zip(eyes.classes, class_titles(eyes), strict=True)), [], []
    for name, own in statistics.groupby("class", sort=False):
        oriented = {
            row.feature: numbers[row.feature] * (1 if row.auc >= 0.5 else -1)
            for row in own.head(MOST_PAIRED).itertuples()
        }
        positive, lines = eyes.labels == eyes.classes.index(str(name)), [DIAGONAL]
        for colour, row in enumerate(own.head(MOST_CURVES).itertuples()):
            known = oriented[row.feature].notna().to_numpy()
            curve = roc_curve(oriented[row.feature].to_numpy()[known], positive[known])
            lines.append(Series(*curve, f"{row.feature} ({number(max(row.auc, 1 - row.auc))})", colour))
        panels.append(Plot(titles[str(name)], "1 − specificity", "Sensitivity", lines, unit_square=True))
        for first, second in combinations(oriented, 2):
            known = (oriented[first].notna() & oriented[second].notna()).to_numpy()
            if len(set(positive[known])) == 2:
                compared = oriented[first].to_numpy()[known], oriented[second].to_numpy()[known], positive[known]
                pairs.append(
                    (name, first, second, *delong_test(*compared), delong_test(*compared, eyes.patients[known])[2])
                )
    shown = pd.DataFrame(
        {
            "Feature": statistics["feature"],
            "Points to the class when": np.where(statistics["auc"] >= 0.5, "higher", "lower")
            + (": " + statistics["class"].map(titles) if len(titles) > 2 else ""),
            "AUC ± SE": [
                f"{number(max(area, 1 - area), 3)} ± {number(se, 3)}"
                for area, se in statistics[["auc", "clustered_se"]].to_numpy()
            ],
            "Eyes": statistics["eyes"],
        }
    )
    caption = (
        "Each feature's AUC in the direction that favours it, with DeLong's standard error clustered by patient. "
        "The CSV gives the "
        "AUC of higher values, and also the standard error and tests that take every eye as independent, as most "
        "software does."
    )
    blocks: list[Table | Figure] = [Table("features", caption, statistics, shown)]
    paired = pd.DataFrame(pairs, columns=["class", "first", "second", "difference", "se", "delong_p", "clustered_p"])
    caption = (
        "ROC curves of the strongest features, with their AUCs. Paired tests between them are in "
        "tables/feature_roc.csv."
    )
    return blocks + [Figure("feature_roc", caption, panels, 2, paired)] * bool(panels)


def distribution_figure(eyes: Cohort, numbers: pd.DataFrame, ranked: list[str]) -> Figure:
    panels: list[Plot] = []
    for name in ranked[:MOST_HISTOGRAMS]:
        cells = numbers[name].to_numpy()
        known = ~np.isnan(cells)
        edges = np.histogram_bin_edges(cells[known], int(np.clip(np.sqrt(known.sum()), 6, 30)))
        if (cells[known] % 1 == 0).all():  # whole numbers in bins of uneven content would look like a comb
            step = np.ceil(edges[1] - edges[0])
            edges = np.arange(edges[0] - 0.5, edges[-1] + step, step)
        series = []
        for label, title in enumerate(class_titles(eyes)):
            counts = np.histogram(cells[known & (eyes.labels == label)], edges)[0]
            series.append(Series(edges, 100 * counts / max(counts.sum(), 1), title * (not panels), label, "steps"))
        top = max(each.y.max() for each in series) * (
            1.05 if panels else 1.1 + 0.15 * len(series)
        )  # room for the legend
        panels.append(Plot("", name, "% of the group's eyes", series, y_limits=(0, top)))
    return Figure("distributions", f"Distributions by group of the {len(panels)} strongest features.", panels, 3)


def correlation_figure(numbers: pd.DataFrame, ranked: list[str]) -> Figure:
    kept = numbers[[name for name in numbers.columns if name in ranked[:MOST_CORRELATED]]]
    # Ranking once is far quicker than ranking each pair's shared rows, and the same where nothing is missing.
    matrix = kept.rank().corr()
    which = f" of the {kept.shape[1]} strongest features" * (kept.shape[1] < numbers.shape[1])
    data = matrix.reset_index(names="(feature)")
    return Figure(
        "correlations",
        f"Rank correlations{which}, over all eyes.",
        [Matrix("", "", "", matrix, "correlations")],
        1,
        data,
    )


def missingness_block(eyes: Cohort, measured: pd.DataFrame) -> Figure | str:
    missing = 100 * measured.isna()
    if not missing.any(axis=None):
        return "No value is missing."
    worst = missing.mean().loc[lambda share: share > 0].nlargest(25)
    by_group = (
        missing.groupby(eyes.labels)
        .mean()
        .T.set_axis([f"percent missing, {title}" for title in class_titles(eyes)], axis=1)
    )
    caption = (
        f"Missing values; {missing.any(axis=1).sum():,} of {len(missing):,} eyes lack one or more. "
        "tables/missingness.csv gives them by group."
    )
    return Figure(
        "missingness",
        caption,
        [Estimates("", "% of eyes missing", list(worst.index), worst.to_numpy())],
        1,
        by_group.reset_index(names="feature"),
    )
