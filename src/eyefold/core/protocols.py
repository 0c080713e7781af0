"""What the engine asks of methods and of the models that they fit."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np
import pandas as pd

from eyefold.core.cohort import Cohort

# Level ("eye", and "scan" for images) → a row per eye or scan: who it is, then the study's columns.
Predictions = dict[str, pd.DataFrame]


@dataclass(frozen=True)
class TrainingSet:
    """Rows to fit one model on."""

    name: str  # its folder below the context's
    rows: np.ndarray
    seed: int
    watched: np.ndarray | None = None  # inner held-out rows, for the learning curve only


@dataclass(frozen=True)
class Hardware:
    accelerator: str = "cpu"
    devices: int = 1
    precision: str = "float32"


def _ignore(*_: Any) -> None:
    pass


@dataclass(frozen=True)
class Context:
    """Where a method keeps its work, and whom it tells."""

    folder: Path
    hardware: Hardware = field(default_factory=Hardware)
    trust: bool = False  # whether stored models may need the user's own code
    progress: Callable[[float, str], None] = _ignore  # the share done, and what is going on
    # A training set's name and its learning curve so far, after each epoch or at the end.
    log: Callable[[str, list[dict[str, float]]], None] = _ignore

    def silent(self) -> "Context":
        """For work on the side, which has no learning curve and does not move the progress bar."""
        return Context(self.folder, self.hardware, self.trust)


class Stored(Protocol):
    def save(self, folder: Path) -> None:
        """Write `model.json`, which names a registered kind, and any arrays beside it."""


class Scorer(Stored, Protocol):
    """A classifier before pooling, calibration and threshold."""

    def logits(self, cohort: Cohort) -> np.ndarray:
        """(rows, classes) log-probabilities, up to a constant in each row."""


class Fitted(Stored, Protocol):
    def predict(self, cohort: Cohort) -> Predictions: ...


Model = TypeVar("Model", bound=Stored, covariant=True)


class Method(Protocol[Model]):
    def fit(self, cohort: Cohort, training_sets: Sequence[TrainingSet], context: Context) -> Iterator[Model]:
        """Yield a model per set, in order. Plural, so that a method may train them all at once."""
