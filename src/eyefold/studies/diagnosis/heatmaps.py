"""Grad-CAM for a cohort, each image by a model that never saw it, and the figures made from the maps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from eyefold.core.cohort import Cohort
from eyefold.core.findings import Figure, Picture, Table
from eyefold.engine.classifier import Classifier
from eyefold.engine.devices import enough_memory
from eyefold.engine.network_scorer import NetworkScorer
from eyefold.networks.gradcam import enlarged, grad_cam
from eyefold.studies.cohort_section import class_titles
from eyefold.studies.protocol import HeldOut
from eyefold.studies.wording import number

RANDOMISED_SCANS = 120


@dataclass(frozen=True)
class Heatmaps:
    cohort: Cohort
    targets: np.ndarray  # the class that each map explains
    maps: np.ndarray  # (scans, rows, columns) on the layer's grid

    def pixels(self, row: int) -> np.ndarray:
        images = self.cohort.images
        assert images is not None
        return images.pixels(np.array([row]))[0] / (1 if images.kind == "mask" else 255)

    def picture(self, row: int, title: str = "") -> Picture:
        pixels = self.pixels(row)
        return Picture(title, pixels, enlarged(self.maps[row : row + 1], *pixels.shape[:2])[0])


def restricted(held_out: HeldOut, rows: np.ndarray) -> HeldOut:
    """Only these rows, in this order."""
    parts = [(np.flatnonzero(np.isin(rows, own)), model) for own, model in held_out.parts]
    return HeldOut(held_out.cohort.take(rows), [(own, model) for own, model in parts if len(own)])


def sample_per_class(cohort: Cohort, scans: int) -> np.ndarray:
    """About `scans` rows, the same number from each class."""
    shuffled = pd.Series(cohort.labels).sample(frac=1, random_state=0)
    return np.sort(shuffled.groupby(shuffled).head(-(-scans // shuffled.nunique())).index.to_numpy())


def heatmaps(
    held_out: HeldOut,
    targets: np.ndarray,
    layer: str | None = None,
    *,
    randomised: bool = False,
    progress: Callable[[float], None] | None = None,
) -> Heatmaps:
    """An ensemble's map is the mean of its members' maps."""
    cohort, maps, done = held_out.cohort, [], 0.0
    assert cohort.images is not None
    for rows, model in held_out.parts:
        each = []
        for scorer in network_scorers(model):
            with enough_memory():
                each.append(
                    grad_cam(scorer.network(randomised=randomised), cohort.images.take(rows), targets[rows], layer)
                )
            done += len(rows) / len(model.members)
            if progress:
                progress(done / len(cohort))
        maps.append(np.mean(each, axis=0))
    return Heatmaps(
        cohort, targets, np.concatenate(maps)[np.argsort(np.concatenate([rows for rows, _ in held_out.parts]))]
    )


def network_scorers(model: Classifier) -> list[NetworkScorer]:
    return [member.scorers[0] for member in model.members if isinstance(member.scorers[0], NetworkScorer)]


def mean_maps(found: Heatmaps, groups: np.ndarray) -> dict[int, Picture]:
    """For each class in `groups`, the mean of its scaled maps over the mean of its images."""
    pictures = {}
    for label, title in enumerate(class_titles(found.cohort)):
        if len(rows := np.flatnonzero(groups == label)):
            pixels = reduce(np.add, map(found.pixels, rows.tolist())) / len(rows)
            mean = enlarged(found.maps[rows], *found.maps.shape[1:]).mean(axis=0, keepdims=True)
            pictures[label] = Picture(f"{title} ({len(rows):,} scans)", pixels, enlarged(mean, *pixels.shape[:2])[0])
    return pictures


def mean_figure(found: Heatmaps, groups: np.ndarray, explains: str) -> Figure:
    caption = (
        f"Mean Grad-CAM of each class over its mean image, explaining {explains}. Each map comes from a model that "
        "never saw "
        f"that patient, on a grid of {found.maps.shape[1]}×{found.maps.shape[2]}, so it cannot point to anything finer."
    )
    return Figure("mean_heatmaps", caption, list(mean_maps(found, groups).values()))


def examples_figure(found: Heatmaps, groups: np.ndarray, among: np.ndarray, caption: str) -> Figure:
    shuffled, titles = pd.Series(groups)[among].sample(frac=1, random_state=0), class_titles(found.cohort)
    chosen = shuffled.groupby(shuffled).head(4).sort_values(kind="stable")
    return Figure("heatmaps", caption, [found.picture(row, titles[label]) for row, label in chosen.items()], 4)


def randomisation_table(held_out: HeldOut, found: Heatmaps, layer: str | None = None) -> Table:
    """Adebayo et al.'s (2018) check: maps that survive random weights show the image, not what was learnt."""
    rows = sample_per_class(found.cohort, RANDOMISED_SCANS)
    random = heatmaps(restricted(held_out, rows), found.targets[rows], layer, randomised=True)
    ranks = [rankdata(maps.reshape(len(rows), -1), axis=1) for maps in (found.maps[rows], random.maps)]
    first, second = (each - each.mean(axis=1, keepdims=True) for each in ranks)
    spread = np.sqrt((first**2).sum(axis=1) * (second**2).sum(axis=1))
    # A flat map shares no pattern with any other.
    correlations = np.divide((first * second).sum(axis=1), spread, out=np.zeros(len(rows)), where=spread > 0)
    scaled = [enlarged(maps, *maps.shape[1:]) for maps in (found.maps[rows], random.maps)]
    values = {
        "Rank correlation": correlations,
        "Mean absolute change (0 to 1)": np.abs(scaled[0] - scaled[1]).mean(axis=(1, 2)),
    }
    data = pd.DataFrame(
        [(name, *np.quantile(each, [0.5, 0.25, 0.75])) for name, each in values.items()],
        columns=["measure", "median", "q1", "q3"],
    )
    shown = pd.DataFrame(
        {
            "Trained against random weights": data["measure"],
            "Median (IQR)": [f"{number(m)} ({number(a)} to {number(b)})" for _, m, a, b in data.to_numpy()],
        }
    )
    likeness = abs(data["median"][0])
    verdict = (
        "change greatly, so they depend on what was learnt"
        if likeness < 0.25
        else "keep part of their pattern, so they show both the image and what was learnt"
        if likeness < 0.6
        else "keep much of their pattern, so they may show the image more than what was learnt"
    )
    caption = f"How much the maps of {len(rows)} scans change when every weight is randomised. They {verdict}."
    if empty := int((found.maps.max(axis=(1, 2)) == 0).sum()):
        caption += f" In {empty:,} of the {len(found.maps):,} trained maps, nothing speaks for the class."
    return Table("heatmap_randomisation", caption, data, shown)


def side_by_side(models: Sequence[tuple[str, HeldOut, np.ndarray]], per_class: int = 3) -> list[Figure]:
    """The cup paper's Figures 4 and 5: the same scans under each (title, models, predicted classes)."""
    cohort, figures = models[0][1].cohort, []
    rows = sample_per_class(cohort, per_class * len(cohort.classes))
    found = [heatmaps(restricted(held_out, rows), calls[rows]) for _, held_out, calls in models]
    for label, name in enumerate(titles := class_titles(cohort)):
        panels = [
            each.picture(int(row), f"{title}\ncalled {titles[each.targets[row]]}")
            for row in np.flatnonzero(cohort.labels[rows] == label)
            for (title, _, _), each in zip(models, found, strict=True)
        ]
        caption = (
            f"Grad-CAM of each network for the class that it predicted, on scans drawn at random from {name}: a "
            "scan per row."
        )
        figures.append(Figure(f"heatmaps_class{label + 1}", caption, panels, len(models)))
    return figures
