"""SHAP values: exact for trees, and from random orders of the inputs for any other model."""

from collections.abc import Callable

import numpy as np
from numba import njit

from eyefold.estimators.predictors import Trees

ROW_BLOCK = 128


def permutation_shap(score: Callable[[np.ndarray], np.ndarray], inputs: np.ndarray, orders: int) -> np.ndarray:
    """(rows, inputs), against a row of zeros. Inputs are put in and then taken out in the same order, which is exact
    for a score whose inputs interact in pairs at most."""
    random, rows = np.random.default_rng(0), np.arange(len(inputs))
    values, partial = np.zeros(inputs.shape), np.zeros_like(inputs)
    before = score(partial)
    for _ in range(orders):
        order = random.random(inputs.shape).argsort(axis=1)
        for sign in (1, -1):
            for columns in order.T:
                partial[rows, columns] = inputs[rows, columns] if sign > 0 else 0
                after = score(partial)
                values[rows, columns] += sign * (after - before)
                before = after
    return values / (2 * orders)


def tree_shap(model: Trees, inputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Path-dependent TreeSHAP (Lundberg et al. 2020), (rows, inputs), of the trees' outputs summed with `weights`.

    A Shapley value is the integral, over the chance that each other input is known, of what knowing this one adds
    (Owen 1972). Along a tree's path that is a polynomial, so a few Gauss-Legendre points give it exactly, in one
    pass over the nodes for many rows at once.
    """
    model.require_sound(inputs.shape[1])
    outputs, depth = model.values @ weights, _depth(model.left, model.right)
    chances, shares = np.polynomial.legendre.leggauss(min(depth, inputs.shape[1]) // 2 + 1)
    roots = model.roots[np.logical_or.reduceat(outputs != 0, model.roots)]
    nodes = model.feature, model.threshold, model.left, model.right, model.rows.astype(float), outputs
    blocks = (inputs[at : at + ROW_BLOCK].T.astype(np.float32, "C") for at in range(0, len(inputs), ROW_BLOCK))
    return np.hstack([_credit(block, roots, *nodes, depth, (chances + 1) / 2, shares / 2) for block in blocks]).T


@njit(cache=True, nogil=True)
def _depth(left: np.ndarray, right: np.ndarray) -> int:
    heights = np.zeros(len(left), np.int64)
    for node in range(len(left) - 1, -1, -1):
        if left[node] >= 0:
            heights[node] = 1 + max(heights[left[node]], heights[right[node]])
    return heights.max()


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _credit(
    columns: np.ndarray,
    roots: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    cover: np.ndarray,
    outputs: np.ndarray,
    depth: int,
    chances: np.ndarray,
    shares: np.ndarray,
) -> np.ndarray:
    """(inputs, rows), by a depth-first walk. The arrays hold a place for each step of the current path."""
    rows, points = columns.shape[1], len(chances)
    credit, last_step = np.zeros(columns.shape), np.zeros(len(columns), np.int64)
    path, visits, earlier = np.zeros(depth + 1, np.int64), np.zeros(depth + 1, np.int64), np.zeros(depth + 1, np.int64)
    # Over the path's splits on a step's input: whether a row meets them all, and the share of training rows that do.
    meets, passing = np.ones((depth + 1, rows)), np.ones(depth + 1)
    # At each chance: how likely a row is to reach the node, and what the leaves below it add to the expected output.
    reach, below = np.ones((depth + 1, points, rows)), np.zeros((depth + 1, points, rows))
    for root in roots:
        step, path[0], visits[0] = 0, root, 0
        while step or (left[root] >= 0 and visits[0] < 2):
            node = path[step]
            going_down = left[node] >= 0 and visits[step] < 2
            if going_down:
                column, goes_left, cut = feature[node], visits[step] == 0, threshold[node]
                visits[step] += 1
                step += 1
                path[step], visits[step] = left[node] if goes_left else right[node], 0
                earlier[step], last_step[column] = last_step[column], step
                passing[step] = passing[earlier[step]] * cover[path[step]] / cover[node]
            else:
                column = feature[path[step - 1]]
            now, before, old, new = meets[step], meets[earlier[step]], passing[earlier[step]], passing[step]
            if going_down:
                for row in range(rows):
                    now[row] = before[row] * ((columns[column, row] <= cut) == goes_left)
            for point in range(points):
                known, unknown = chances[point], 1 - chances[point]
                per_old, per_new = 1 / (old * unknown + known), 1 / (new * unknown + known)
                if going_down:
                    # This input's factor replaces the one that its earlier splits gave.
                    base, if_before, if_now = new / old, new * unknown * per_old - new / old, known * per_old
                    output = outputs[path[step]] * (left[path[step]] < 0)
                    above, here, sums = reach[step - 1, point], reach[step, point], below[step, point]
                    for row in range(rows):
                        here[row] = above[row] * (base + if_before * before[row] + if_now * now[row])
                        sums[row] = here[row] * output
                else:
                    if_now, if_before = shares[point] * per_new / unknown, shares[point] * per_old / unknown
                    sums, above, own = below[step, point], below[step - 1, point], credit[column]
                    for row in range(rows):
                        own[row] += sums[row] * (if_now * now[row] - if_before * before[row])
                        above[row] += sums[row]
            if not going_down:
                last_step[column] = earlier[step]
                step -= 1
    return credit
