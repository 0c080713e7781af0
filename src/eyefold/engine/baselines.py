"""The simple baseline that every report shows: logistic regression on one measurement."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from eyefold.core.cohort import Cohort
from eyefold.core.protocols import Context, Scorer, TrainingSet
from eyefold.engine.table_scorer import TableScorer
from eyefold.engine.table_training import encode
from eyefold.estimators.encoding import feature_columns
from eyefold.estimators.predictors import Layers
from eyefold.runs.models import write_model
from eyefold.stats.ranks import auc

PIXEL_SUM = "pixel sum"


def with_pixel_sums(cohort: Cohort) -> Cohort:
    """The cohort with one feature: each mask's area, or each scan's brightness."""
    assert cohort.images is not None
    return replace(cohort, columns=cohort.columns.assign(**{PIXEL_SUM: cohort.images.sums()}), features=(PIXEL_SUM,))


@dataclass(frozen=True)
class PixelSumScorer:
    table: TableScorer

    def logits(self, cohort: Cohort) -> np.ndarray:
        return self.table.logits(with_pixel_sums(cohort))

    def save(self, folder: Path) -> None:
        self.table.save(folder / "table")
        write_model(folder, "pixel_sum", {})

    @classmethod
    def load(cls, folder: Path, accelerator: str, trust: bool) -> "PixelSumScorer":
        return cls(TableScorer.load(folder / "table", accelerator, trust))


@dataclass(frozen=True)
class SingleFeature:
    """Learns which of `columns` separates the classes best, and in which direction. Without columns, the pixel sum."""

    columns: tuple[str, ...] = ()

    def fit(self, cohort: Cohort, training_sets: Sequence[TrainingSet], context: Context) -> Iterator[Scorer]:
        cohort = replace(cohort, features=self.columns) if self.columns else with_pixel_sums(cohort)
        columns = feature_columns(cohort)
        if not self.columns:
            columns = {PIXEL_SUM: cohort.mean_by_eye(np.asarray(columns[PIXEL_SUM]))[cohort.eyes]}
        sides = range(1, 2) if len(cohort.classes) == 2 else range(len(cohort.classes))
        for training in training_sets:
            data = encode(cohort, columns, training, "all")
            best = int(
                np.argmax(
                    [sum(abs(auc(column, data.labels == side) - 0.5) for side in sides) for column in data.inputs.T]
                )
            )
            scorer = TableScorer(
                replace(data.encoder, terms=(data.encoder.terms[best],)),
                _regression(data.inputs[:, [best]], data.labels),
            )
            yield scorer if self.columns else PixelSumScorer(scorer)


def _regression(inputs: np.ndarray, labels: np.ndarray) -> Layers:
    from sklearn.linear_model import LogisticRegression

    fitted = LogisticRegression().fit(inputs, labels)
    weights, biases = fitted.coef_, fitted.intercept_
    if len(biases) > 1:
        weights, biases = weights[1:] - weights[0], biases[1:] - biases[0]
    return Layers([weights.T], [biases], len(fitted.classes_))
