"""Exact intervals for proportions, paired tests between them, and the adjusted Rand index, allowing for fellow eyes."""

import numpy as np
import pandas as pd
from scipy.special import betaincinv, chdtrc

from eyefold.stats.bootstrap import Draws, patient_totals


def exact_proportion(hits: np.ndarray, patients: np.ndarray, repeats: int = 1) -> tuple[float, float, float]:
    """The share of hits and Clopper and Pearson's 95% interval.

    Where patients have several rows, their number is Korn and Graubard's (1998) effective one.
    """
    if not len(hits):
        return np.nan, np.nan, np.nan
    share, patients = float(hits.mean()), pd.factorize(patients)[0]
    variance = (np.bincount(patients, hits - share) ** 2).sum() / len(hits) ** 2
    count = min(share * (1 - share) / variance, len(hits) / repeats) if variance else patients.max() + 1
    low = betaincinv(count * share, count * (1 - share) + 1, 0.025) if share else 0
    high = betaincinv(count * share + 1, count * (1 - share), 0.975) if share < 1 else 1
    return share, float(low), float(high)


def paired_p(hits: np.ndarray, patients: np.ndarray) -> float:
    """Whether the columns of (rows, methods) hits have one rate: a score test on the patients' differences.

    For two methods and a row per patient it is McNemar's test.
    """
    differences = pd.DataFrame(hits[:, 1:].astype(float) - hits[:, :1]).groupby(patients).sum().to_numpy()
    spread, total = differences.T @ differences, differences.sum(axis=0)
    rank = np.linalg.matrix_rank(spread)
    return float(chdtrc(rank, total @ np.linalg.pinv(spread) @ total)) if rank else 1.0


def _rand(tables: np.ndarray) -> np.ndarray:
    both, first, second, everything = (
        (counts * (counts - 1) / 2).reshape(len(tables), -1).sum(axis=1)
        for counts in (tables, tables.sum(axis=1), tables.sum(axis=2), tables.sum(axis=(1, 2)))
    )
    chance = first * second / np.maximum(everything, 1)
    most = (first + second) / 2 - chance
    return np.divide(both - chance, most, out=np.ones(len(tables)), where=most > 0)


def adjusted_rand(first: np.ndarray, second: np.ndarray) -> float:
    return float(_rand(pd.crosstab(first, second).to_numpy(float)[None])[0])


def adjusted_rand_draws(first: np.ndarray, second: np.ndarray, patients: np.ndarray) -> Draws:
    first, second = pd.factorize(first)[0], pd.factorize(second)[0]
    cells = first * (second.max() + 1) + second
    totals = patient_totals(cells[:, None] == np.arange((first.max() + 1) * (second.max() + 1)), patients)
    return Draws(_rand(totals.reshape(len(totals), first.max() + 1, -1)), len(np.unique(patients)))
