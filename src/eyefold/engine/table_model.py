"""What fitted models that are not classifiers share, and the Method that fits one per training set."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from eyefold.core.cohort import EYE_KEYS, Cohort
from eyefold.core.protocols import Context, Predictions, TrainingSet
from eyefold.estimators.encoding import Encoder, feature_columns
from eyefold.runs.models import read_dataclass, write_dataclass

MOST_THREADS = 6


@dataclass(frozen=True)
class TableModel:
    kind: ClassVar[str]
    encoder: Encoder

    def inputs(self, cohort: Cohort) -> np.ndarray:
        """(eyes, terms); an eye with several rows gets their mean."""
        return cohort.mean_by_eye(row_inputs(self.encoder, cohort))

    def outputs(self, cohort: Cohort) -> pd.DataFrame:
        """The numbers for each eye, which an exported model gives too."""
        raise NotImplementedError

    def codes(self) -> dict[str, tuple[str, ...]]:
        """For outputs that stand for words: the word for 0, for 1, and so on."""
        return {}

    def predict(self, cohort: Cohort) -> Predictions:
        raise NotImplementedError

    def flags(self, cohort: Cohort) -> pd.Series:
        return self.encoder.eye_flags(cohort)

    def save(self, folder: Path) -> None:
        write_dataclass(folder, self.kind, self)

    @classmethod
    def load(cls, folder: Path, accelerator: str, trust: bool) -> Self:
        return read_dataclass(folder, cls)


def fit_encoder(cohort: Cohort, names: Sequence[str] = ()) -> Encoder:
    return Encoder.fit(feature_columns(cohort, names), np.arange(len(cohort)))


def row_inputs(encoder: Encoder, cohort: Cohort) -> np.ndarray:
    return encoder.transform(feature_columns(cohort, encoder.columns))


def who(cohort: Cohort, *more: str) -> pd.DataFrame:
    return cohort.rows[[*EYE_KEYS, *more]].iloc[cohort.first_of_eye].reset_index(drop=True)


def side_by_side(work: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
    """`map` on threads. Each has one core, so the result does not depend on how many there are."""
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS))
    try:
        with threadpool_limits(1):
            yield from pool.map(lambda item: _on_one_core(work, item), items)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _on_one_core(work: Callable[[Any], Any], item: Any) -> Any:
    with threadpool_limits(1, "openmp"):  # OpenMP keeps its limit per thread
        return work(item)


@dataclass(frozen=True)
class EachSet:
    fit_one: Callable[[Cohort, int], TableModel]  # from a set's rows and its seed
    threads: bool = True

    def fit(self, cohort: Cohort, training_sets: Sequence[TrainingSet], context: Context) -> Iterator[TableModel]:
        context.progress(0, "fitting")
        parts = (side_by_side if self.threads else map)(
            lambda each: self.fit_one(cohort.take(each.rows), each.seed), training_sets
        )
        for done, model in enumerate(parts, 1):
            context.progress(done / len(training_sets), f"{done} of {len(training_sets)} fits")
            yield model
