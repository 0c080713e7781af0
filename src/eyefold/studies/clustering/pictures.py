"""The clustering report's figures."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import dendrogram

from eyefold.core.cohort import Cohort
from eyefold.core.findings import Estimates, Figure, Pairs, Plot, Series, Table, Venn
from eyefold.engine.clusters import Clusters, MixtureSettings, average_linkage
from eyefold.engine.table_model import row_inputs
from eyefold.studies.agreement_tables import Calls
from eyefold.studies.cohort_section import class_titles
from eyefold.studies.map_panels import clouds
from eyefold.studies.wording import capitalised

MOST_LEAVES, MOST_PAIRED, MOST_SCATTERED = 150, 14, 2500


def bic_blocks(settings: MixtureSettings, model: Clusters) -> list[Table | Figure]:
    bic = pd.DataFrame(model.bic, pd.Index(sorted(set(settings.components)), name="components"), settings.covariances)
    singular = int(bic.isna().sum().sum())
    caption = (
        "BIC of every mixture, with mclust's sign: higher is better. The letters are volume, shape and orientation:"
    )
    caption += " Equal, Variable or the Identity." + f" {singular} fits were singular, and cannot win." * bool(singular)
    shown = bic.T.map(lambda value: "singular" if np.isnan(value) else f"{value:,.1f}".replace("-", "−"))
    shown = shown.rename(columns="{} components".format).rename(columns={"1 components": "1 component"})
    lines = [
        Series(bic.index.to_numpy(), bic[name].to_numpy(), name, place, "joined") for place, name in enumerate(bic)
    ]
    plot: Plot | Estimates = Plot("", "Components", "BIC", lines, x_ticks=list(bic.index), legend_below=True)
    if len(bic) == 1:
        plot = Estimates("", f"BIC with {shown.columns[0]}", list(bic), *[bic.to_numpy()[0]] * 3)
    return [
        Figure("bic", f"BIC by covariance model; {model.covariance_model} is the highest.", [plot], 1),
        Table("bic", caption, bic.round(3).reset_index(), shown.reset_index(names="Model")),
    ]


def pca_figure(model: Clusters, cohort: Cohort, calls: Calls, titles: Mapping[str, str]) -> Figure:
    inputs = model.inputs(cohort)
    left, singular, _ = np.linalg.svd(inputs - inputs.mean(axis=0), full_matrices=False)
    points, shares = np.pad(left * singular, ((0, 0), (0, 1))), np.append(singular**2 / (singular**2).sum(), 0)
    x_label, y_label = (f"Component {place + 1} ({shares[place]:.0%} of variance)" for place in (0, 1))
    labelled = {"Diagnosis": (cohort.labels[cohort.first_of_eye], class_titles(cohort))} if cohort.classes else {}
    for name, frame in calls.items():
        names = (
            frame.groupby("cluster")["prediction"]
            .first()
            .map(dict(zip(cohort.classes, class_titles(cohort), strict=True)))
        )
        names = [
            f"{number}: {names[number]}" if pd.notna(names.get(number)) else f"Cluster {number}"
            for number in range(1, names.index.max() + 1)
        ]
        labelled[capitalised(titles[name])] = frame["cluster"].to_numpy() - 1, names
    panels = [Plot(title, x_label, y_label, clouds(points, *groups, "Unknown")) for title, groups in labelled.items()]
    return Figure("pca", "The eyes on the first two principal components of the features.", panels)


def scatter_matrix(cohort: Cohort, clusters: np.ndarray, ranked: Sequence[str]) -> Figure:
    rows = np.random.default_rng(0).permutation(cohort.first_of_eye)[:MOST_SCATTERED]
    values = cohort.columns.loc[rows, [name for name in cohort.features if name in ranked[:MOST_PAIRED]]]
    if cohort.classes:
        groups, names, by = cohort.labels[rows], class_titles(cohort), "diagnosis"
    else:
        groups, names, by = (
            clusters[cohort.eyes[rows]] - 1,
            [f"Cluster {n + 1}" for n in range(clusters.max())],
            "cluster",
        )
    caption = (
        f"Each pair of {values.shape[1]} features in {len(rows):,} eyes, by {by}. The diagonal gives each axis's range."
    )
    return Figure("scatter_matrix", caption, [Pairs("", values, groups, names)], 1)


def dendrogram_figure(model: Clusters, cohort: Cohort) -> Figure:
    rows, tree = average_linkage(row_inputs(model.encoder, cohort))
    drawn = dendrogram(tree, MOST_LEAVES, "lastp", no_plot=True)
    x, y = (np.pad(drawn[key], ((0, 0), (0, 1)), constant_values=np.nan).ravel() for key in ("icoord", "dcoord"))
    series = [Series(x, y, colour=None)]
    if model.members.max():
        cut = tree[len(tree) - model.members.max() - 1 :][:2, 2].mean()
        series.append(Series(np.array([0, np.nanmax(x)]), np.array([cut, cut]), "Cut", 1, "dashed"))
    if whole := len(rows) <= MOST_LEAVES:
        feet = np.column_stack([5 + 10 * np.arange(len(rows)), np.zeros(len(rows))])
        series += clouds(feet, cohort.labels[rows[drawn["leaves"]]], class_titles(cohort), "") if cohort.classes else []
    caption = "Average-linkage dendrogram" + (
        "." if whole else f" of {len(rows):,} rows: its last {MOST_LEAVES} branches."
    )
    return Figure("dendrogram", caption, [Plot("", "", "Mean distance", series, x_ticks=[], legend_below=True)], 1)


def uncertainty_blocks(calls: pd.DataFrame) -> list[Figure | Table]:
    ordered = calls.sort_values("uncertainty", kind="stable")

    scored = (ordered["label"] != "") & (ordered["prediction"] != "")
    groups = np.where(scored, ordered["label"] != ordered["prediction"], -1)
    points = np.column_stack(
        [100 * ordered["uncertainty"].groupby(groups).rank("first", pct=True), ordered["uncertainty"]]
    )
    series = clouds(points, groups, ["Agrees with the diagnosis", "Does not"], "Not scored" * bool(scored.any()))
    caption = (
        "Each eye's uncertainty: one minus its probability of being in its cluster. It is above 0.2 in "
        f"{(calls['uncertainty'] > 0.2).sum():,} of {len(calls):,} eyes. It is not a risk of disease."
    )
    return [
        Figure("uncertainty", caption, [Plot("", "Percentile among the group's eyes", "Uncertainty", series)], 1),
        Table("eyes", "Every eye's cluster and uncertainty were saved.", calls, private=True),
    ]


def venn_figure(main: pd.DataFrame, colours: Calls, cohort: Cohort) -> Figure:
    sets = {"Model-based clustering": main} | {capitalised(name): frame for name, frame in list(colours.items())[:2]}
    calls = pd.DataFrame({name: frame["prediction"].to_numpy() for name, frame in sets.items()})
    whole, panels = (calls != "").all(axis=1), []
    for name, title in reversed(list(zip(cohort.classes, class_titles(cohort), strict=True))):
        own = calls[whole & (main["label"] == name).to_numpy()]
        panels.append(Venn(f"{capitalised(title)} (n = {len(own):,})", own == cohort.classes[1]))
    return Figure("venn", "The eyes that each method called abnormal, by diagnosis.", panels)
