"""What the commands ask of a study, and what they hand it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Protocol

import numpy as np
import pandas as pd
from annotated_types import Ge, Gt, Lt

from eyefold.core.cohort import Cohort
from eyefold.core.findings import Findings
from eyefold.core.protocols import Fitted, Method, Predictions
from eyefold.core.splits import Split
from eyefold.readers.settings import Needs

MAIN = "model"
METHODS = "Methods"  # the title of that section
OUT_OF_FOLD = "out_of_fold"
RECORD = ["method", "level", "split", "target", "metric", "value", "low", "high"]  # of metrics.json
RESERVED = "reserved for a later test"  # the reason under which those rows are left out
BY_PATIENT = "by_patient"  # the main method on folds by patient, when `cv=by_image` makes MAIN leak


@dataclass(frozen=True)
class CvSettings:
    by: Literal["patient", "image"]
    folds: Annotated[int, Ge(2)]
    repeats: Annotated[int, Ge(1)]
    test: Annotated[float, Ge(0), Lt(1)]


@dataclass(frozen=True)
class ReportSettings:
    by: tuple[str, ...] = ()
    prevalence: Annotated[float, Gt(0), Lt(1)] | None = None


@dataclass(frozen=True)
class Candidate:
    """A method that a run cross-validates. The first of a study's candidates is the main one."""

    name: str  # in predictions.csv
    title: str  # in the report
    method: Method[Fitted]
    cost: float = 0.0  # its rough share of the time, for the progress bar
    refit: bool = False  # whether the final model is fitted on all the data, rather than made from the folds
    baseline: bool = False  # its final model is kept too, for `evaluate`


@dataclass(frozen=True)
class Trained:
    """A cross-validated candidate."""

    title: str
    splits: Sequence[Split]
    models: Sequence[Any]
    curves: Sequence[pd.DataFrame] = ()
    refitted: Any = None  # on all the rows, if that model is kept


@dataclass(frozen=True)
class Evidence:
    """All that a training run's findings are made from."""

    cohort: Cohort
    predictions: Predictions
    trained: dict[str, Trained]
    final: Any
    cv: CvSettings
    report: ReportSettings
    seed: int
    folder: Path

    def held_out(self, name: str) -> "HeldOut":
        """A candidate's models of the first repeat."""
        folds = zip(self.trained[name].splits, self.trained[name].models, strict=True)
        return HeldOut(self.cohort, [(split.test, model) for split, model in folds if split.repeat == 1])


@dataclass(frozen=True)
class Opened:
    """A finished run, as far as a study needs it."""

    name: str
    record: dict[str, Any]
    predictions: Predictions
    # The training data, and for each of its rows the fold model that held it out; None if the data is not at hand.
    held_out: Callable[[], "HeldOut | None"] = field(default=lambda: None)
    final: Callable[[], Any] = field(default=lambda: None)


@dataclass(frozen=True)
class HeldOut:
    """Rows, and for each part of them a model that never saw it."""

    cohort: Cohort
    parts: Sequence[tuple[np.ndarray, Any]]  # (rows, model)

    def sampled_parts(self, most_eyes: int) -> list[tuple[np.ndarray, Any]]:
        """A row for each eye of a random sample, which is the same every time. Parts left empty are dropped."""
        chosen = np.random.default_rng(0).permutation(self.cohort.first_of_eye)[:most_eyes]
        return [(own, model) for rows, model in self.parts if len(own := np.intersect1d(rows, chosen))]


@dataclass(frozen=True)
class ExplainSettings:
    layer: str | None
    target: str | None


@dataclass(frozen=True)
class Synthetic:
    table: Callable[[int], pd.DataFrame]  # from a seed
    keys: dict[str, Any]  # the `data.*` keys that read it


class Study(Protocol):
    """An instance holds one run's settings. What works on finished runs is static, and needs no config."""

    needs: ClassVar[Needs]
    synthetic: ClassVar[Synthetic | None]  # the cohort that it runs on when given no data

    def __init__(self, config: dict[str, Any]) -> None:
        """Check the study's own keys, without importing torch."""

    @staticmethod
    def included(cohort: Cohort) -> Cohort:
        """Less the rows that it cannot learn from or score."""

    def candidates(self, cohort: Cohort, start: Any | None) -> list[Candidate]:
        """The methods to cross-validate; `start` is the final model of `init=`. Raises if they cannot train here."""

    def expected_cost(self, cohort: Cohort, training_sets: int) -> str | None:
        """A sentence to print before a run that will take unusually long."""

    def final_model(self, fold_models: Sequence[Any]) -> Fitted:
        """The final model of a candidate that is not refitted."""

    def findings(self, evidence: Evidence) -> Findings: ...

    def summary(self, evidence: Evidence, findings: Findings) -> dict[str, Any]:
        """Plain facts for `run.json`, free of patient ids. Later commands read these instead of the config."""

    @staticmethod
    def flags(model: Any, cohort: Cohort) -> pd.Series | None:
        """For each eye, what makes it unlike the training data."""

    @staticmethod
    def curves(predictions: Predictions, method: str) -> dict[str, pd.DataFrame]:
        """Named two-column curves for a tracker's summary, free of anything about one patient."""

    @staticmethod
    def evaluate(
        run: Opened, scored: HeldOut, predictions: Predictions, report: ReportSettings, external: bool
    ) -> Findings: ...

    @staticmethod
    def explain(
        run: Opened, held_out: HeldOut, settings: ExplainSettings, out: Path, progress: Callable[[float, str], None]
    ) -> Findings: ...

    @staticmethod
    def compare(runs: Sequence[Opened]) -> Findings: ...
