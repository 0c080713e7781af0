"""The area under the ROC curve, with DeLong's variance and its extension to fellow eyes."""

import numpy as np
from scipy.special import ndtr


def placements(scores: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """For each row, the share of the other class against which it is ranked the right way; ties count half."""
    out = np.empty(len(scores))
    for side in (True, False):
        others, own = np.sort(scores[positive != side]), scores[positive == side]
        below = (np.searchsorted(others, own, "left") + np.searchsorted(others, own, "right")) / (2 * len(others))
        out[positive == side] = below if side else 1 - below
    return out


def auc(scores: np.ndarray, positive: np.ndarray) -> float:
    if positive.all() or not positive.any():
        return np.nan
    return float(placements(scores, positive)[positive].mean())


def auc_with_se(scores: np.ndarray, positive: np.ndarray, patients: np.ndarray) -> tuple[float, float]:
    """DeLong's standard error; with several rows a patient, Obuchowski's (1997) clustered form of it."""
    return _mean_with_se(placements(scores, positive), positive, patients)


def delong_test(
    first: np.ndarray, second: np.ndarray, positive: np.ndarray, patients: np.ndarray | None = None
) -> tuple[float, float, float]:
    """The difference between two AUCs on the same rows, its standard error and two-sided p."""
    paired = placements(first, positive) - placements(second, positive)
    difference, se = _mean_with_se(paired, positive, np.arange(len(positive)) if patients is None else patients)
    return difference, se, float(2 * ndtr(-abs(difference) / se)) if se else float(difference == 0)


def _mean_with_se(values: np.ndarray, positive: np.ndarray, patients: np.ndarray) -> tuple[float, float]:
    mean, parts, variance = values[positive].mean(), [], 0.0
    for side in (positive, ~positive):
        parts.append(np.bincount(patients[side], values[side] - mean, patients.max() + 1) / side.sum())
        count = len(np.unique(patients[side]))
        variance += (parts[-1] ** 2).sum() * count / (count - 1) if count > 1 else np.nan
    count = len(np.unique(patients))
    return float(mean), float(np.sqrt(np.maximum(variance + 2 * (parts[0] @ parts[1]) * count / (count - 1), 0)))
