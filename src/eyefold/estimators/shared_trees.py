"""Gradient boosting in which one tree serves every target.

Neighbouring sectors rise and fall together, so shared splits are found on more evidence, and in one pass.
"""

import numpy as np
from numba import njit

from eyefold.estimators.predictors import Trees

BINS = 64
SAMPLED_SHARE, MOST_SAMPLED = 0.5, 2000
SMALLEST_LEAF = 10


def fit_shared_trees(inputs: np.ndarray, targets: np.ndarray, trees: int, depth: int, rate: float, seed: int) -> Trees:
    """Least squares on (rows, targets), each in its own SDs, with a random part of the rows for each tree."""
    inputs, spreads = inputs.astype(np.float32), np.maximum(targets.std(axis=0), 1e-12)
    edges = np.sort(inputs, axis=0)[np.arange(1, BINS) * len(inputs) // BINS].T
    bins = np.column_stack([np.searchsorted(*each) for each in zip(edges, inputs.T, strict=True)]).astype(np.uint8)
    # The first column counts rows, so that one histogram holds counts and sums.
    left_over, random, parts = (
        np.column_stack([np.ones(len(inputs)), targets / spreads]),
        np.random.default_rng(seed),
        [],
    )
    for _ in range(trees):
        sampled = np.flatnonzero(
            random.random(len(inputs), np.float32) < min(SAMPLED_SHARE, MOST_SAMPLED / len(inputs))
        )
        feature, cut, left, sums = _grow(bins, left_over, sampled, depth, rate)
        values = rate * spreads * sums[:, 1:] / np.maximum(sums[:, :1], 1)
        parts.append((feature, edges[feature, cut], left, np.where(left < 0, -1, left + 1), sums[:, 0], values))
    return Trees.joined(parts, np.zeros(targets.shape[1]), votes=False)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _grow(
    bins: np.ndarray, left_over: np.ndarray, sampled: np.ndarray, depth: int, rate: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """One tree, a level at a time; its steps are taken off `left_over`. A right child follows its left one."""
    (rows, features), width = bins.shape, left_over.shape[1]
    most = min(2 ** (depth + 1), 2 * (rows // SMALLEST_LEAF) + 2)
    feature, cut, left = np.zeros(most, np.int64), np.zeros(most, np.int64), np.full(most, -1)
    sums, below, place = np.zeros((most, width)), np.zeros(width), np.zeros(rows, np.int64)
    for row in sampled:
        for k in range(width):
            sums[0, k] += left_over[row, k]
    first, end, steps = 0, 1, np.zeros((most, width))
    for _ in range(depth):
        histograms, count = np.zeros((end - first, features, BINS, width)), end
        cells = histograms.reshape(-1)
        for row in sampled:
            for column in range(features if place[row] >= first else 0):
                # Unsigned, so that no index is checked for counting from the end.
                cell = np.uint64((((place[row] - first) * features + column) * BINS + bins[row, column]) * width)
                for k in range(np.uint64(width)):
                    cells[cell + k] += left_over[row, k]
        for node in range(first, end):
            best = 1e-12
            for column in range(features):
                below[:] = 0
                for edge in range(BINS - 1):
                    for k in range(width):
                        below[k] += histograms[node - first, column, edge, k]
                    above, gain = sums[node, 0] - below[0], 0.0
                    if min(below[0], above) < SMALLEST_LEAF:
                        continue
                    for k in range(1, width):
                        gain += (below[k] * sums[node, 0] - sums[node, k] * below[0]) ** 2
                    if gain > best * below[0] * above:
                        best, feature[node], cut[node], left[node] = gain / (below[0] * above), column, edge, count
                        for k in range(width):
                            sums[count, k], sums[count + 1, k] = below[k], sums[node, k] - below[k]
            count += 2 * (left[node] >= 0)
        for row in range(rows):
            at = place[row]
            if left[at] >= 0:
                place[row] = left[at] + (bins[row, feature[at]] > cut[at])
        first, end = end, count
    for node in range(end):
        for k in range(1, width):
            steps[node, k] = rate * sums[node, k] / max(sums[node, 0], 1)
    for row in range(rows):
        for k in range(width):
            left_over[row, k] -= steps[place[row], k]
    return feature[:end], cut[:end], left[:end], sums[:end]
