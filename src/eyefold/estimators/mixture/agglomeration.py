"""The start of EM: model-based agglomeration (Fraley 1998) on scaled principal axes (Scrucca and Raftery 2015)."""

import numpy as np
from numba import njit


def merges(data: np.ndarray) -> np.ndarray:
    """(rows - 1, 2): at each step, the cluster named by the second row joins that named by the first."""
    spread = data.std(axis=0, ddof=1)
    left, singular, _ = np.linalg.svd((data - data.mean(axis=0)) / np.where(spread > 0, spread, 1), full_matrices=False)
    return _merges(np.ascontiguousarray(left * np.sqrt(singular)))


def partition(steps: np.ndarray, clusters: int) -> np.ndarray:
    """Each row's cluster, from 0, once only `clusters` are left."""
    owner = np.arange(len(steps) + 1)
    for kept, joining in steps[: len(owner) - clusters][::-1]:
        owner[joining] = owner[kept]
    return np.unique(owner, return_inverse=True)[1]


@njit(cache=True, nogil=True)
def _merges(means: np.ndarray) -> np.ndarray:
    rows, width = means.shape
    means, counts, traces = means.copy(), np.ones(rows), np.zeros(rows)
    scatter, work = np.zeros((rows, width, width)), np.zeros((width, width))
    floor = max((means * means).sum() / (rows * width), 1e-15)
    terms, costs = np.full(rows, np.log(floor)), np.full((rows, rows), np.inf)
    partner, steps = np.zeros(rows, np.int64), np.zeros((rows - 1, 2), np.int64)
    for a in range(rows):
        for b in range(a):
            costs[a, b] = _joint_term(a, b, counts, means, scatter, traces, floor, work) - terms[a] - terms[b]
        partner[a] = costs[a].argmin()
    for step in range(rows - 1):
        b = 0
        for row in range(rows):
            if counts[row] and costs[row, partner[row]] <= costs[b, partner[b]]:
                b = row
        a = partner[b]
        steps[step, 0], steps[step, 1] = a, b
        terms[a] += terms[b] + costs[b, a]
        total = counts[a] + counts[b]
        weight = counts[a] * counts[b] / total
        traces[a] += traces[b]
        for i in range(width):
            traces[a] += weight * (means[a, i] - means[b, i]) ** 2
            for j in range(i + 1):
                scatter[a, i, j] += scatter[b, i, j] + weight * (means[a, i] - means[b, i]) * (
                    means[a, j] - means[b, j]
                )
        for i in range(width):
            means[a, i] += (means[b, i] - means[a, i]) * counts[b] / total
        counts[a], counts[b] = total, 0
        for row in range(rows):
            if counts[row] and row != a:
                cost = _joint_term(a, row, counts, means, scatter, traces, floor, work) - terms[a] - terms[row]
                costs[row, b] = np.inf
                costs[max(a, row), min(a, row)] = cost
                if row > a and (partner[row] == a or partner[row] == b):
                    partner[row] = costs[row, :row].argmin()
                elif row > a and cost < costs[row, partner[row]]:
                    partner[row] = a
        partner[a] = costs[a].argmin()
    return steps


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _joint_term(
    a: int,
    b: int,
    counts: np.ndarray,
    means: np.ndarray,
    scatter: np.ndarray,
    traces: np.ndarray,
    floor: float,
    work: np.ndarray,
) -> float:
    """n log(|W / n| + (tr W + floor) / n) of two clusters together. The trace stands in while W is singular."""
    width, total = means.shape[1], counts[a] + counts[b]
    weight, trace = counts[a] * counts[b] / total, traces[a] + traces[b]
    for i in range(width):
        trace += weight * (means[a, i] - means[b, i]) ** 2
    determinant = 1.0 if total > width else 0.0
    for i in range(width if total > width else 0):  # Cholesky, a row at a time
        for j in range(i + 1):
            value = scatter[a, i, j] + scatter[b, i, j]
            value += weight * (means[a, i] - means[b, i]) * (means[a, j] - means[b, j])
            for k in range(j):
                value -= work[i, k] * work[j, k]
            work[i, j] = value * work[j, j] if j < i else 1 / np.sqrt(max(value, 1e-100))
        if value <= 1e-100:
            determinant = 0.0
            break
        determinant *= value / total
    return total * np.log(determinant + (trace + floor) / total)
