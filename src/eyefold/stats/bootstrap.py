"""Classification metrics on the cohort and on resamples of its patients.

Fellow eyes are correlated, so resampling eyes would make an interval too narrow.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numba import njit
from scipy.special import ndtr, ndtri, stdtr, stdtrit

SPECIFICITIES = (0.90, 0.95)
RANK_METRICS = ("auc", "average_precision", "sensitivity_at_90_specificity", "sensitivity_at_95_specificity")
ALL_CLASSES = "all"


@dataclass(frozen=True)
class Outcomes:
    """One method's predictions for n eyes or scans, in each repeat of a cross-validation."""

    classes: tuple[str, ...]
    labels: np.ndarray  # (n,)
    patients: np.ndarray  # (n,) numbered from 0 without gaps
    risks: np.ndarray  # (repeats, n, classes)
    calls: np.ndarray  # (repeats, n)
    folds: np.ndarray  # (repeats, n)

    @property
    def targets(self) -> range:
        """The classes that are scored against the rest: only the disease if there are two."""
        return range(len(self.classes) == 2, len(self.classes))

    @property
    def overall(self) -> str:
        """The target under which AUC, accuracy and Brier score of the whole task are filed."""
        return self.classes[1] if len(self.classes) == 2 else ALL_CLASSES

    def take(self, rows: np.ndarray, repeats: slice = slice(None)) -> "Outcomes":
        patients = np.unique(self.patients[rows], return_inverse=True)[1]
        arrays = (array[repeats][:, rows] for array in (self.risks, self.calls, self.folds))
        return Outcomes(self.classes, self.labels[rows], patients, *arrays)


@dataclass(frozen=True)
class Draws:
    """A metric on the cohort (first) and on each resample, or a column of those for each of several."""

    values: np.ndarray
    patients: int  # those that it rests on
    is_share: bool = False

    def column(self, place: int) -> "Draws":
        return replace(self, values=self.values[:, place])

    def mean(self) -> "Draws":
        return replace(self, values=self.values.mean(axis=1))

    def interval(self) -> tuple[float, float, float]:
        """The value and its 95% interval: Hesterberg's (2015) percentiles, which widen as t does for few patients."""
        value, resampled = float(self.values[0]), self.values[1:][np.isfinite(self.values[1:])]
        if not np.isfinite(value) or not len(resampled):
            return value, np.nan, np.nan
        tail = ndtr(stdtrit(self._freedom, 0.025) * np.sqrt(1 + 1 / self._freedom))
        low, high = np.quantile(resampled, [tail, 1 - tail])
        # Resampling cannot vary a perfect score; Clopper and Pearson's exact limit stands in.
        if self.is_share and min(value, 1 - value) < 1e-12:
            limit = 0.025 ** (1 / max(self.patients, 1))
            low, high = (limit, value) if value > 0.5 else (value, 1 - limit)
        return value, float(low), float(high)

    @property
    def _freedom(self) -> int:
        return max(self.patients - 1, 1)

    def minus(self, other: "Draws") -> "Draws":
        """The paired difference: the same patients give the same resamples."""
        return Draws(self.values - other.values, self.patients)

    def p_value(self) -> float:
        """Two-sided, for a difference from zero, and widened like the interval."""
        resampled = self.values[1:][np.isfinite(self.values[1:])]
        tail = min((min((resampled <= 0).sum(), (resampled >= 0).sum()) + 1) / (len(resampled) + 1), 0.5)
        return float(2 * stdtr(self._freedom, ndtri(tail) / np.sqrt(1 + 1 / self._freedom)))


def resample_count(patients: int) -> int:
    return 2000 if patients <= 10_000 else 500


def resamples(patients: int, count: int) -> Iterator[np.ndarray]:
    """Blocks of (resamples, patients) multiplicities, after one row of ones for the cohort itself."""
    yield np.ones((1, patients))
    random, block = np.random.default_rng(0), max(2_000_000 // patients, 1)
    for start in range(0, count, block):
        drawn = random.integers(patients, size=(min(block, count - start), patients))
        drawn += np.arange(len(drawn))[:, None] * patients
        yield np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(np.float64)


def patient_totals(values: np.ndarray, patients: np.ndarray) -> np.ndarray:
    """The sums of (rows, columns) values on the cohort and on each resample: (1 + resamples, columns)."""
    patients = np.unique(patients, return_inverse=True)[1]
    sums = np.zeros((patients.max() + 1, values.shape[1]))
    np.add.at(sums, patients, values)
    return np.concatenate([weights @ sums for weights in resamples(len(sums), resample_count(len(sums)))])


def mean_draws(values: np.ndarray, patients: np.ndarray) -> Draws:
    """Like `patient_totals`, for the means."""
    totals = patient_totals(np.column_stack([np.ones(len(values)), values]), patients)
    return Draws(totals[:, 1:] / totals[:, :1], len(np.unique(patients)))


def metric_draws(outcomes: Outcomes, *, resample: bool = True) -> dict[tuple[str, str], Draws]:
    """(target, metric) → draws. With repeats, each draw is the mean over repeats on one resample."""
    patients = int(outcomes.patients.max()) + 1
    ratios = [_ratios(outcomes, repeat) for repeat in range(len(outcomes.risks))]
    keys = list(ratios[0])
    totals = np.array(
        [[[np.bincount(outcomes.patients, part, patients) for part in each[key]] for key in keys] for each in ratios]
    )
    ranked = {
        target: [_ranked(outcomes, risks[:, target], target) for risks in outcomes.risks] for target in outcomes.targets
    }
    blocks = []
    for weights in resamples(patients, resample_count(patients) if resample else 0):
        sums = (totals.reshape(-1, patients) @ weights.T).reshape(*totals.shape[:3], -1)
        with np.errstate(invalid="ignore"):
            shares = (sums[:, :, 0] / sums[:, :, 1]).mean(axis=0)
        ranks = [np.mean([_rank_metrics(weights, *each) for each in repeats], axis=0) for repeats in ranked.values()]
        blocks.append(np.concatenate([*ranks, shares]))
    values = iter(np.concatenate(blocks, axis=1))
    draws: dict[tuple[str, str], Draws] = {}
    for target in outcomes.targets:
        fewest = min(len(np.unique(outcomes.patients[(outcomes.labels == target) == side])) for side in (True, False))
        draws |= {(outcomes.classes[target], metric): Draws(next(values), fewest, True) for metric in RANK_METRICS}
    for key, (_, denominators) in zip(keys, totals[0], strict=True):
        draws[key] = Draws(next(values), int(np.count_nonzero(denominators)), key[1] != "brier")
    if len(outcomes.classes) > 2:
        each = [draws[name, "auc"] for name in outcomes.classes]
        draws[ALL_CLASSES, "auc"] = Draws(
            np.mean([one.values for one in each], axis=0), min(one.patients for one in each), True
        )
    return draws


def _ratios(outcomes: Outcomes, repeat: int) -> dict[tuple[str, str], tuple[np.ndarray, np.ndarray]]:
    """Each row's part in the numerator and denominator of the metrics that are ratios of sums."""
    labels, calls, everyone = outcomes.labels, outcomes.calls[repeat], np.ones(len(outcomes.labels))
    # Half the sum over classes, which for two is the usual squared error of the disease's risk.
    errors = ((outcomes.risks[repeat] - np.eye(len(outcomes.classes))[labels]) ** 2).sum(axis=1) / 2
    ratios = {
        (outcomes.overall, "accuracy"): (calls == labels, everyone),
        (outcomes.overall, "brier"): (errors, everyone),
    }
    for target in outcomes.targets:
        name, has, called = outcomes.classes[target], labels == target, calls == target
        ratios[name, "sensitivity"] = has & called, has
        ratios[name, "specificity"] = ~has & ~called, ~has
        ratios[name, "precision"] = has & called, called
        ratios[name, "npv"] = ~has & ~called, ~called
    return ratios


def _ranked(outcomes: Outcomes, risks: np.ndarray, target: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    order = np.argsort(-risks, kind="stable")
    return outcomes.patients[order], outcomes.labels[order] == target, np.append(np.diff(risks[order]) != 0, True)


@njit(cache=True, nogil=True, error_model="numpy")
def _rank_metrics(weights: np.ndarray, patients: np.ndarray, positive: np.ndarray, ends_tie: np.ndarray) -> np.ndarray:
    """(RANK_METRICS, resamples), in one walk down the rows from the highest risk."""
    out = np.zeros((len(RANK_METRICS), len(weights)))
    for draw in range(len(weights)):
        weight, negatives = weights[draw], 0.0
        for row in range(len(patients)):
            negatives += weight[patients[row]] * (not positive[row])
        true = false = true_before = false_before = area = precision = 0.0
        for row in range(len(patients)):
            true += weight[patients[row]] * positive[row]
            false += weight[patients[row]] * (not positive[row])
            if ends_tie[row]:
                area += (false - false_before) * (true + true_before) / 2
                precision += (true - true_before) * true / max(true + false, 1.0)
                true_before, false_before = true, false
                for index in range(len(SPECIFICITIES)):
                    if false <= (1 - SPECIFICITIES[index]) * negatives + 1e-9:
                        out[2 + index, draw] = true
        out[0, draw], out[1, draw] = area / negatives, precision
        out[:, draw] /= true if negatives else np.nan
    return out


def predictive_values(sensitivity: Draws, specificity: Draws, prevalence: float) -> tuple[Draws, Draws]:
    """PPV and NPV at another prevalence, by Bayes' rule."""
    true, false = sensitivity.values * prevalence, (1 - specificity.values) * (1 - prevalence)
    with np.errstate(invalid="ignore"):
        fewest = min(sensitivity.patients, specificity.patients)
        return Draws(true / (true + false), fewest), Draws((1 - prevalence - false) / (1 - true - false), fewest)
