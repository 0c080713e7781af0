"""The staging report's figures."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from eyefold.core.cohort import Cohort
from eyefold.core.findings import Figure, Pairs, Plot, Series, Table
from eyefold.engine.cluster_map import MOMENTS, ClusterMap, visit_order
from eyefold.studies.cohort_section import class_titles
from eyefold.studies.map_panels import clouds

MOST_COMPONENTS, MOST_PATHS, MOST_SCATTERED = 40, 6, 4000


def _plot(title: str, series: Sequence[Series], legend: bool = True) -> Plot:
    return Plot(title, "", "", series, is_map=True, legend_below=legend)


def cluster_plot(title: str, points: np.ndarray, clusters: np.ndarray, *under: Series) -> Plot:
    sizes = np.bincount(clusters)
    names = [f"{number} (n = {size:,})" for number, size in enumerate(sizes[1:], 1)]
    return _plot(title, [*under, *clouds(points, clusters - 1, names, f"None (n = {sizes[0]:,})")])


def backdrop(model: ClusterMap) -> Series:
    return Series(model.maps[-1, :, 0], model.maps[-1, :, 1], colour=None, style="cloud")


def map_figure(points: np.ndarray, clusters: np.ndarray, eyes: Cohort, caption: str, *under: Series) -> Figure:
    panels = [cluster_plot("Cluster", points, clusters, *under)]
    if (eyes.labels >= 0).any():
        title = eyes.provenance.roles.get("label", "ESI class")
        panels.append(_plot(title, [*under, *clouds(points, eyes.labels, class_titles(eyes), "Unknown")]))
    for name in eyes.targets[:4]:
        values = eyes.columns[name].to_numpy()
        order = np.argsort(values)[: np.isfinite(values).sum()]  # the highest on top
        panels.append(
            _plot(
                name, [*under, Series(points[order, 0], points[order, 1], style="cloud", shades=values[order])], False
            )
        )
    return Figure("map", f"{caption} Distances between clusters and their areas mean little in t-SNE.", panels)


def component_figures(model: ClusterMap, chosen: bool) -> list[Figure]:
    shares, used = 100 * model.variances / model.variances.sum(), model.axes.shape[1]
    significant = int((model.variances > model.chance).sum())
    x = np.arange(1, min(len(shares), max(MOST_COMPONENTS, significant + 5)) + 1)
    chance = 100 * model.chance / model.variances.sum()
    series = [
        Series(x, shares[: len(x)], "Left out", None, "joined"),
        Series(x[:used], shares[: len(x)][:used], "Used", 0, "joined"),
        Series(x[[0, -1]], np.array([chance, chance]), "Limit of chance", 1, "dashed"),
    ]
    caption = (
        f"Scree plot. {significant} of {len(shares)} components pass the limit that column-permuted copies give (p < "
        f"0.01, Bonferroni). The map uses {used}{'' if chosen else ', as set'}, with {shares[:used].sum():.0f}% of "
        "the variance."
    )
    data = pd.DataFrame(
        {"component": np.arange(1, len(shares) + 1), "variance_percent": shares, "chance_limit": chance}
    )
    figures = [Figure("scree", caption, [Plot("", "Component", "Variance explained (%)", series)], 1, data)]
    if used > 1 and 0 < model.members.max() <= 8:
        rows = np.random.default_rng(0).permutation(len(model.scores))[:MOST_SCATTERED]
        values = pd.DataFrame(model.scores[rows, :6]).rename(columns=lambda place: f"Component {place + 1}")
        names = [f"Cluster {number}" for number in range(1, len(model.limits))]
        pairs = Pairs("", values, model.members[rows] - 1, names)
        figures.append(Figure("components", "The clusters on the first components, before t-SNE.", [pairs], 1))
    return figures


def evolution_figure(model: ClusterMap, iterations: int) -> Figure:
    steps = [*MOMENTS[: len(model.maps) - 1], iterations]
    panels = [
        _plot(f"Iteration {step:,}", clouds(points, model.members - 1, [""] * len(model.limits), ""), False)
        for step, points in zip(steps, model.maps, strict=True)
    ]
    return Figure(
        "evolution", "The map as t-SNE forms it, coloured by the final clusters, each at its own scale.", panels, 3
    )


def radius_figure(model: ClusterMap, chosen: bool) -> Figure:
    scan = model.scan

    def panel(label: str, values: np.ndarray) -> Plot:
        used = Series(np.array([model.radius] * 2), np.array([0, max(values.max(), 1)]), "Used", 1, "dashed")
        return Plot("", "Radius (map units)", label, [Series(scan.radii, values, style="joined"), used])

    how = (
        "is the middle of the longest run with one number of clusters and at most 5% of eyes left out"
        if chosen
        else "was set"
    )
    panels = [panel("Clusters", scan.clusters), panel("Eyes in no cluster (%)", 100 * scan.unclustered)]
    return Figure(
        "radius",
        f"DBSCAN at each radius. The radius used, {model.radius:.3g}, {how}.",
        panels,
        2,
        pd.DataFrame(vars(scan)),
    )


def path_blocks(model: ClusterMap, cohort: Cohort, calls: pd.DataFrame) -> list[str | Figure | Table]:
    """`calls` has every visit. The page numbers eyes instead of naming them."""
    visits = calls.iloc[visit_order(cohort)]
    visits = visits[visits.duplicated(["patient", "eye"], keep=False)]
    if visits.empty or "visit" not in cohort.provenance.roles or not cohort.provenance.patients_known:
        return []
    eyes = visits.groupby(["patient", "eye"], sort=False)
    first, last = (each[["cluster", "map_x", "map_y"]] for each in (eyes.first(), eyes.last()))
    change = (last - first)["cluster"].where((first["cluster"] > 0) & (last["cluster"] > 0), 0)
    moves = pd.DataFrame({"change": change, "distance": np.hypot(*(last - first)[["map_x", "map_y"]].to_numpy().T)})
    drawn = moves.sort_values(["change", "distance"], ascending=False).index[:MOST_PATHS]
    panels = []
    for case, key in enumerate(drawn, 1):
        own = eyes.get_group(key)
        path = Series(own["map_x"].to_numpy(), own["map_y"].to_numpy(), colour=1, style="arrows")
        clusters = " → ".join(str(each or "none") for each in own["cluster"][own["cluster"].diff() != 0])
        panels.append(_plot(f"Case {case}: {len(own)} visits\nCluster {clusters}", [backdrop(model), path], False))
    cases = pd.Series(range(1, len(drawn) + 1), drawn, "Int64", "case")
    return [
        f"Of {len(moves):,} eyes with several visits, {(change > 0).sum():,} ended in a later cluster than they began "
        f"in, and {(change < 0).sum():,} in an earlier one.",
        Figure("paths", "Paths over visits, from the dot on: the eyes that moved furthest.", panels, 3),
        Table("paths", "Every path was saved.", visits.join(cases, ["patient", "eye"]), private=True),
    ]
