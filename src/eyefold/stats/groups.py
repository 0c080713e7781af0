"""Tests of whether a measurement or a category differs between groups, allowing for fellow eyes where there are any."""

import numpy as np
import pandas as pd
from scipy import stats

SKEW_LIMIT = 1.0
SMALL_EXPECTED = 5


def is_symmetric(values: np.ndarray, groups: np.ndarray) -> bool:
    """Whether mean and SD describe it fairly: a true measurement, not much skewed in any group."""
    parts = [values[groups == group] for group in np.unique(groups)]
    return len(np.unique(values)) > 6 and all(np.ptp(part) > 0 and abs(stats.skew(part)) < SKEW_LIMIT for part in parts)


def compare_measurement(
    values: np.ndarray, groups: np.ndarray, patients: np.ndarray, symmetric: bool
) -> tuple[str, float]:
    """The test's name and its two-sided p."""
    parts = [values[groups == group] for group in np.unique(groups)]
    if (
        len(parts) < 2
        or np.ptp(values) == 0
        or min(len(np.unique(patients[groups == group])) for group in np.unique(groups)) < 2
    ):
        return "none", np.nan
    two = len(parts) == 2
    name = ("Welch t" if two else "Welch ANOVA") if symmetric else ("Mann-Whitney" if two else "Kruskal-Wallis")
    if len(np.unique(patients)) < len(patients):
        return f"{name.removeprefix('Welch ')}, clustered", _clustered_p(
            values if symmetric else stats.rankdata(values), groups, patients
        )
    if symmetric:
        return name, float(stats.f_oneway(*parts, equal_var=False).pvalue)
    return name, float((stats.mannwhitneyu if two else stats.kruskal)(*parts).pvalue)


def _clustered_p(values: np.ndarray, groups: np.ndarray, patients: np.ndarray) -> float:
    """A Wald test of equal means, with the covariance from leaving out one patient at a time.

    The jackknife holds its level with few patients, where the usual sandwich estimate does not.
    """
    groups, patients = (np.unique(each, return_inverse=True)[1] for each in (groups, patients))
    sums, counts = np.zeros((2, patients.max() + 1, groups.max() + 1))
    np.add.at(sums, (patients, groups), values)
    np.add.at(counts, (patients, groups), 1)
    means = sums.sum(axis=0) / counts.sum(axis=0)
    shifts = (sums.sum(axis=0) - sums) / (counts.sum(axis=0) - counts) - means
    differences, shifts = means[1:] - means[0], shifts[:, 1:] - shifts[:, :1]
    covariance = shifts.T @ shifts * (len(sums) - 1) / len(sums)
    if np.linalg.matrix_rank(covariance) < len(differences):
        return np.nan
    statistic = differences @ np.linalg.solve(covariance, differences) / len(differences)
    return float(stats.f.sf(statistic, len(differences), max(len(sums) - len(means), 1)))


def compare_category(values: np.ndarray, groups: np.ndarray, patients: np.ndarray) -> tuple[str, float]:
    table = pd.crosstab(values, groups).to_numpy()
    if min(table.shape) < 2:
        return "none", np.nan
    fellow_eyes = len(np.unique(patients)) < len(patients)
    if stats.contingency.expected_freq(table).min() < SMALL_EXPECTED:
        first = np.unique(patients, return_index=True)[1]
        table = pd.crosstab(values[first], groups[first]).to_numpy()
        sampled = None if table.shape == (2, 2) else stats.MonteCarloMethod(rng=np.random.default_rng(0))
        p = stats.fisher_exact(table, method=sampled).pvalue if min(table.shape) > 1 else np.nan
        return "Fisher" + ", one eye a patient" * fellow_eyes, float(p)
    result = stats.chi2_contingency(table, correction=False)
    if not fellow_eyes:
        return "χ²", float(result.pvalue)
    return "χ², Rao-Scott", float(
        stats.chi2.sf(result.statistic / _design_effect(values, groups, patients), result.dof)
    )


def _design_effect(values: np.ndarray, groups: np.ndarray, patients: np.ndarray) -> float:
    """Rao and Scott's (1981) first-order correction: the mean design effect of the table's interaction terms."""
    patients, values, groups = (pd.factorize(each)[0] for each in (patients, values, groups))
    counts = np.zeros((patients.max() + 1, values.max() + 1, groups.max() + 1))
    np.add.at(counts, (patients, values, groups), 1)
    shares = counts.sum(axis=0) / len(values)
    rows, columns = shares.sum(axis=1), shares.sum(axis=0)
    deviations = counts - counts.sum(axis=(1, 2), keepdims=True) * shares
    interaction = (
        deviations
        - deviations.sum(axis=2, keepdims=True) * columns
        - deviations.sum(axis=1, keepdims=True) * rows[:, None]
    )
    effect = (interaction**2 / np.outer(rows, columns)).sum() / len(values) / ((len(rows) - 1) * (len(columns) - 1))
    return max(float(effect), 1.0)
