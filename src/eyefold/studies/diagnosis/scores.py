"""From prediction tables to metrics with their patient resamples."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from eyefold.core.cohort import EYE_KEYS
from eyefold.core.protocols import Predictions
from eyefold.stats.bootstrap import Draws, Outcomes, metric_draws
from eyefold.stats.curves import calibration_slope


@dataclass(frozen=True)
class Scored:
    """One method at one level."""

    name: str
    title: str
    level: str
    who: pd.DataFrame  # patient, eye, visit and, for scans, item; sorted, so that methods line up
    outcomes: Outcomes

    @cached_property
    def draws(self) -> dict[tuple[str, str], Draws]:
        return metric_draws(self.outcomes)

    def overall(self, metric: str) -> Draws:
        return self.draws[self.outcomes.overall, metric]

    def pooled(self, target: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Risks, truth and patients for one class, with the repeats end to end."""
        outcomes, repeats = self.outcomes, len(self.outcomes.risks)
        return (
            outcomes.risks[:, :, target].ravel(),
            np.tile(outcomes.labels == target, repeats),
            np.tile(outcomes.patients, repeats),
        )

    @cached_property
    def slopes(self) -> dict[str, tuple[float, float, float]]:
        return {
            self.outcomes.classes[target]: calibration_slope(*self.pooled(target)) for target in self.outcomes.targets
        }

    @cached_property
    def by_fold(self) -> pd.DataFrame:
        """A row per fold of each repeat: `split, target, metric, value`. Empty if there were no folds."""
        rows = []
        for repeat, folds in enumerate(self.outcomes.folds):
            for fold in np.unique(folds[folds > 0]):
                draws = metric_draws(self.outcomes.take(folds == fold, slice(repeat, repeat + 1)), resample=False)
                rows += [(f"repeat{repeat + 1}_fold{fold}", *key, each.values[0]) for key, each in draws.items()]
        return pd.DataFrame(rows, columns=["split", "target", "metric", "value"])

    def records(self, split: str) -> Iterator[tuple[object, ...]]:
        own = self.name, self.level
        yield from ((*own, split, *key, *draws.interval()) for key, draws in self.draws.items())
        yield from ((*own, split, target, "calibration_slope", *slope) for target, slope in self.slopes.items())
        for key, values in self.by_fold.groupby(["target", "metric"], sort=False)["value"]:
            yield *own, "fold_mean", *key, values.mean(), np.nan, np.nan
            yield *own, "fold_sd", *key, values.std(), np.nan, np.nan
        yield from ((*own, *row, np.nan, np.nan) for row in self.by_fold.itertuples(index=False))


def scored(name: str, title: str, level: str, frame: pd.DataFrame) -> Scored:
    """`frame` is one method's rows of a predictions table."""
    classes = tuple(
        column.removeprefix("probability_") for column in frame.columns if column.startswith("probability_")
    )
    keys = [*EYE_KEYS, "item"] if level == "scan" else EYE_KEYS
    frame = frame.sort_values(["repeat", *keys], kind="stable")
    repeats = frame["repeat"].nunique()
    first, index = frame.iloc[: len(frame) // repeats], pd.Index(classes)
    outcomes = Outcomes(
        classes,
        index.get_indexer(first["label"]),
        pd.factorize(first["patient"])[0],
        frame[[f"probability_{name}" for name in classes]].to_numpy().reshape(repeats, len(first), -1),
        index.get_indexer(frame["prediction"]).reshape(repeats, -1),
        frame["fold"].to_numpy().reshape(repeats, -1),
    )
    return Scored(name, title, level, first[keys].reset_index(drop=True), outcomes)


def score_all(predictions: Predictions, titles: dict[str, str]) -> dict[str, list[Scored]]:
    """Level → each method, in the order of `titles`. Scans are left out where each eye has only one."""
    levels = {"eye": predictions["eye"]} if len(predictions.get("scan", ())) == len(predictions["eye"]) else predictions
    return {
        level: [scored(name, title, level, frame[frame["method"] == name]) for name, title in titles.items()]
        for level, frame in levels.items()
    }


def places_in(cohort_rows: pd.DataFrame, who: pd.DataFrame) -> np.ndarray:
    """For each row of `who`, the first row of the cohort with the same keys."""
    keys = pd.MultiIndex.from_frame(cohort_rows[who.columns])
    return np.flatnonzero(~keys.duplicated())[keys.unique().get_indexer(pd.MultiIndex.from_frame(who))]
