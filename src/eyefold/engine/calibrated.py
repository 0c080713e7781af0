"""The Method that turns scorers into a classifier, learning calibration and threshold inside each training set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from eyefold.core.cohort import Cohort
from eyefold.core.protocols import Context, Method, Scorer, TrainingSet
from eyefold.core.splits import derive_seed, held_out_share, patient_folds, patients_per_class
from eyefold.engine.classifier import Classifier, Member, by_level
from eyefold.estimators.calibration import Calibration, choose_threshold, fit_calibration

HELD_OUT_SHARE = 0.2
INNER_FOLDS = 5

Inner = Literal["hold_out", "folds", "same_rows"]


@dataclass(frozen=True)
class Calibrated:
    """Several methods are fused by their slopes. `inner` says where the scores for calibrating come from.

    hold_out: a share of the patients, which the scorers never train on. For what is too slow to fit six times.
    folds: inner cross-validation; the scorers are then fitted on the whole set.
    same_rows: the training rows themselves, which is fair only for a model of one feature.
    """

    methods: tuple[Method[Scorer], ...]
    inner: Inner
    calibrate: bool
    threshold: float | str

    def needs_scores(self, classes: int) -> bool:
        return self.calibrate or (classes == 2 and isinstance(self.threshold, str))

    def fit(self, cohort: Cohort, training_sets: Sequence[TrainingSet], context: Context) -> Iterator[Classifier]:
        plans = [self._inner_sets(cohort, outer) for outer in training_sets]
        wanted = [inner for plan in plans for inner, _ in plan]
        streams = [
            method.fit(cohort, wanted, context.silent() if index else context)
            for index, method in enumerate(self.methods)
        ]
        for outer, plan in zip(training_sets, plans, strict=True):
            logits = []
            for _, scored in plan:
                scorers = tuple(next(stream) for stream in streams)
                if len(scored):
                    part = cohort.take(scored)
                    logits.append(np.stack([scorer.logits(part) for scorer in scorers], axis=1))
            scored = np.concatenate([scored for _, scored in plan])
            yield Classifier(
                cohort.classes, (self._member(scorers, cohort.take(outer.rows), cohort.take(scored), logits),)
            )

    def _inner_sets(self, cohort: Cohort, outer: TrainingSet) -> list[tuple[TrainingSet, np.ndarray]]:
        """Sets to fit, each with the rows that it scores. The last set's scorers are kept."""
        nothing = outer.rows[:0]
        if not self.needs_scores(len(cohort.classes)):
            return [(outer, nothing)]
        if self.inner == "same_rows":
            return [(outer, outer.rows)]
        part = cohort.take(outer.rows)
        if self.inner == "hold_out":
            held_out = held_out_share(part, HELD_OUT_SHARE, derive_seed(outer.seed, 1))
            return [(replace(outer, rows=outer.rows[~held_out], watched=outer.rows[held_out]), outer.rows[held_out])]
        return [*inner_folds(part, outer, INNER_FOLDS), (outer, nothing)]

    def _member(
        self, scorers: tuple[Scorer, ...], training: Cohort, scored: Cohort, logits: list[np.ndarray]
    ) -> Member:
        classes, calibrations, thresholds = len(training.classes), {}, {}
        levels = by_level(np.concatenate(logits), scored) if logits else {}
        for level in ("eye",) if training.images is None else ("eye", "scan"):
            labels, seen = (
                each.labels[each.first_of_eye] if level == "eye" else each.labels for each in (scored, training)
            )
            calibration = Calibration((1.0,), (0.0,) * classes)
            if self.calibrate:
                calibration = fit_calibration(levels[level], labels, np.bincount(seen, minlength=classes) / len(seen))
            calibrations[level] = calibration
            if classes == 2 and isinstance(self.threshold, str):
                thresholds[level] = choose_threshold(
                    calibration.probabilities(levels[level])[:, 1], labels == 1, self.threshold
                )
            elif classes == 2:
                thresholds[level] = float(self.threshold)
        return Member(scorers, calibrations, thresholds)


def inner_folds(part: Cohort, outer: TrainingSet, most: int) -> list[tuple[TrainingSet, np.ndarray]]:
    """Folds by patient of `part`, which is the rows of `outer`: each a training set and its held-out rows."""
    count = max(min(most, int(patients_per_class(part).min())), 2)
    return [
        (
            TrainingSet(
                f"{outer.name}/inner{split.fold}", outer.rows[split.train], derive_seed(outer.seed, 2, split.fold)
            ),
            outer.rows[split.test],
        )
        for split in patient_folds(part, count, derive_seed(outer.seed, 1))
    ]
