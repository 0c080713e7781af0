"""What all table Methods share, and the adapter that makes one of a scikit-learn classifier."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from eyefold.core.cohort import Cohort
from eyefold.core.errors import EyefoldError
from eyefold.core.plugins import import_target
from eyefold.core.protocols import Context, TrainingSet
from eyefold.engine.table_scorer import Foreign, TableScorer
from eyefold.estimators.encoding import Columns, Encoder, feature_columns
from eyefold.estimators.predictors import Trees
from eyefold.estimators.settings import BoostingSettings, EstimatorSettings, ForestSettings


@dataclass(frozen=True)
class Encoded:
    training: TrainingSet
    rows: np.ndarray
    encoder: Encoder
    inputs: np.ndarray
    labels: np.ndarray


def table_rows(cohort: Cohort, rows: np.ndarray) -> np.ndarray:
    """Beside images, an eye's clinic values are repeated on each scan; they count once."""
    return rows if cohort.images is None else rows[np.isin(rows, cohort.first_of_eye)]


def encode(cohort: Cohort, columns: Columns, training: TrainingSet, select: str) -> Encoded:
    rows = table_rows(cohort, training.rows)
    encoder, labels = Encoder.fit(columns, rows), cohort.labels[rows]
    if select == "paper":
        encoder = encoder.selected(encoder.transform(columns, rows), labels)
    return Encoded(training, rows, encoder, encoder.transform(columns, rows), labels)


@dataclass(frozen=True)
class EstimatorTraining:
    settings: ForestSettings | BoostingSettings | EstimatorSettings

    def estimator(self, seed: int, rows: int) -> Any:
        from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

        settings = self.settings
        if isinstance(settings, ForestSettings):
            # Threads cost more than they save on small tables; they do not change the trees.
            return RandomForestClassifier(
                settings.trees, min_samples_leaf=settings.min_leaf, random_state=seed, n_jobs=-1 if rows > 1000 else 1
            )
        if isinstance(settings, BoostingSettings):
            # Its early stopping would split rows, not patients; and its leaves of 20 cannot split a small table at all.
            return HistGradientBoostingClassifier(
                max_iter=settings.trees,
                max_depth=settings.depth,
                learning_rate=settings.lr,
                min_samples_leaf=min(20, max(rows // 10, 1)),
                early_stopping=False,
                random_state=seed,
            )
        try:
            estimator = import_target(settings.target, "model.target")(**settings.options)
        except TypeError as error:
            raise EyefoldError(
                f"{settings.target} does not take these model.options ({error}).\nCorrect them."
            ) from error
        if not hasattr(estimator, "predict_proba"):
            raise EyefoldError(
                f"{settings.target} has no predict_proba.\nChoose a classifier that gives probabilities."
            )
        unseeded = [
            name for name, value in estimator.get_params().items() if name.endswith("random_state") and value is None
        ]
        return estimator.set_params(**dict.fromkeys(unseeded, seed))

    def fit(self, cohort: Cohort, training_sets: Sequence[TrainingSet], context: Context) -> Iterator[TableScorer]:
        columns = feature_columns(cohort)
        for index, training in enumerate(training_sets):
            context.progress(index / len(training_sets), training.name.replace("_", " "))
            data = encode(cohort, columns, training, self.settings.select)
            estimator = self.estimator(training.seed, len(data.rows))
            if isinstance(self.settings, EstimatorSettings):
                yield TableScorer(data.encoder, Foreign(self.settings.target, estimator.fit(data.inputs, data.labels)))
                continue
            estimator.fit(data.inputs.astype(np.float32), data.labels)
            as_arrays = Trees.from_forest if isinstance(self.settings, ForestSettings) else Trees.from_boosting
            yield TableScorer(data.encoder, as_arrays(estimator))
