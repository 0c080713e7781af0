"""t-SNE (van der Maaten 2014) with Rtsne's schedule.

Barnes and Hut's walk is made once for each leaf of a k-d tree rather than for each point, which leaves plain loops
over lists of sources that the processor can vectorise.
"""

import numpy as np
from numba import njit
from scipy import sparse

THETA = 0.8  # measured from a leaf's edge, this is as exact as the usual 0.5 from each point
LEAF = 32
EXAGGERATION, EXAGGERATED_STEPS = 12, 250
STEPS_PER_ORDERING = 25


def affinities(points: np.ndarray, perplexity: float) -> sparse.csr_array:
    """Symmetric joint probabilities over each point's 3 × perplexity nearest neighbours."""
    from sklearn.neighbors import NearestNeighbors

    count = min(int(3 * perplexity), len(points) - 1)
    distances, neighbours = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(points).kneighbors()
    weights = _calibrated(distances.astype(np.float64) ** 2, np.log(min(perplexity, count / 3)))
    joint = sparse.csr_array(
        (weights.ravel(), neighbours.ravel(), count * np.arange(len(points) + 1)), (len(points),) * 2
    )
    return ((joint + joint.T) / (2 * len(points))).astype(np.float32)


@njit(cache=True, nogil=True, fastmath=True)
def _calibrated(squares: np.ndarray, entropy: float) -> np.ndarray:
    """Each row's Gaussian weights, with the precision that gives this entropy, by Newton's method on its logarithm."""
    weights = np.empty_like(squares)
    for row in range(len(squares)):
        precision, reach = 4 / max(squares[row, -1] - squares[row, 0], 1e-12), 1.0
        for _ in range(60):
            total = first = second = 0.0
            for k in range(squares.shape[1]):
                energy = precision * (squares[row, k] - squares[row, 0])
                weights[row, k] = weight = np.exp(-energy)
                total, first, second = total + weight, first + weight * energy, second + weight * energy**2
            excess = np.log(total) + first / total - entropy
            if abs(excess) < 1e-5:
                break
            precision *= np.exp(min(max(excess / max(second / total - (first / total) ** 2, 1e-9), -reach), reach))
            reach *= 0.95
        for k in range(squares.shape[1]):
            weights[row, k] /= total
    return weights


def embed(joint: sparse.csr_array, steps: int, seed: int, moments: tuple[int, ...] = ()) -> np.ndarray:
    """(maps, points, 2): the map after each of `moments` steps, then the final one."""
    count = joint.shape[0]
    place = np.random.default_rng(seed).normal(0, 1e-4, (2, count)).astype(np.float32)
    speed, gains, maps = np.zeros_like(place), np.ones_like(place), []
    starts, targets = joint.indptr.astype(np.uint32), joint.indices.astype(np.uint32)
    depth, rate = max(int(np.ceil(np.log2(count / LEAF))), 0), max(200, count / EXAGGERATION)
    for step in range(steps):
        if step in moments:
            maps.append(place.T.copy())
        if step % STEPS_PER_ORDERING == 0:
            order = tree_order(place, depth)
        early = step < EXAGGERATED_STEPS
        gradient = _attraction(place, starts, targets, joint.data, EXAGGERATION if early else 1)
        gradient -= repulsion(place, order, depth, THETA)
        gains = np.where((gradient > 0) != (speed > 0), gains + 0.2, np.maximum(gains * 0.8, 0.01))
        speed = (0.5 if early else 0.8) * speed - rate * gains * gradient
        place += speed
        place -= place.mean(axis=1, keepdims=True)
    return np.array([*maps, place.T])


def tree_order(place: np.ndarray, depth: int) -> np.ndarray:
    """An order in which node k of 2^level holds the points from k × count // 2^level on, halved along its long side."""
    order = np.arange(count := place.shape[1])
    for level in range(depth):
        starts = np.arange(2**level) * count >> level
        nodes, points = np.repeat(np.arange(2**level), np.diff(starts, append=count)), place[:, order]
        low = np.minimum.reduceat(points, starts, axis=1)
        sizes = np.maximum.reduceat(points, starts, axis=1) - low
        along = (points - low[:, nodes])[sizes.argmax(axis=0)[nodes], np.arange(count)]
        order = order[np.argsort(nodes + along / (2 * sizes.max(axis=0)[nodes] + 1e-30))]
    return order


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _attraction(
    place: np.ndarray, starts: np.ndarray, targets: np.ndarray, joint: np.ndarray, factor: int
) -> np.ndarray:
    # Gathering each neighbour's (x, y) as one word first lets the arithmetic be vectorised.
    forces, words = np.empty_like(place), np.ascontiguousarray(place.T).reshape(-1).view(np.uint64)
    gathered = np.empty_like(words)
    near = gathered.view(np.float32)
    for i in range(len(words)):
        neighbours, weights = targets[starts[i] : starts[i + 1]], joint[starts[i] : starts[i + 1]]
        for k in range(len(neighbours)):
            gathered[k] = words[neighbours[k]]
        x, y, across, up = place[0, i], place[1, i], np.float32(0), np.float32(0)
        for k in range(len(neighbours)):
            dx, dy = x - near[2 * k], y - near[2 * k + 1]
            pull = weights[k] / (np.float32(1) + dx * dx + dy * dy)
            across, up = across + pull * dx, up + pull * dy
        forces[0, i], forces[1, i] = factor * across, factor * up
    return forces


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def repulsion(place: np.ndarray, order: np.ndarray, depth: int, theta: float) -> np.ndarray:
    """Node 1 is the root, and node k has the children 2k and 2k + 1. Any order is right; a good one is quick."""
    count, leaves = len(order), 1 << depth
    x, y, forces = np.empty(count, np.float32), np.empty(count, np.float32), np.empty_like(place)
    for i in range(count):
        x[i], y[i] = place[0, order[i]], place[1, order[i]]
    box = np.empty((2 * leaves, 8), np.float32)  # left, right, bottom, top, mean x, mean y, points, opening distance²
    for node in range(2 * leaves - 1, 0, -1):
        own = box[node]
        if node >= leaves:
            first, end = (node - leaves) * count >> depth, (node - leaves + 1) * count >> depth
            left, right, bottom, top, across, up = x[first], x[first], y[first], y[first], 0.0, 0.0
            for i in range(first, end):
                left, right, bottom, top = min(left, x[i]), max(right, x[i]), min(bottom, y[i]), max(top, y[i])
                across, up = across + x[i], up + y[i]
            own[0], own[1], own[2], own[3], own[6] = left, right, bottom, top, end - first
        else:
            a, b = box[2 * node], box[2 * node + 1]
            own[0], own[1], own[2], own[3] = min(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), max(a[3], b[3])
            across, up, own[6] = a[4] * a[6] + b[4] * b[6], a[5] * a[6] + b[5] * b[6], a[6] + b[6]
        own[4], own[5] = across / own[6], up / own[6]
        own[7] = (max(own[1] - own[0], own[3] - own[2]) / theta) ** 2
    sources, stack, total = np.zeros((3, count + 32), np.float32), np.empty(64, np.int64), 0.0
    source_x, source_y, mass = sources[0], sources[1], sources[2]
    for leaf in range(leaves):
        left, right, bottom, top = (
            box[leaves + leaf, 0],
            box[leaves + leaf, 1],
            box[leaves + leaf, 2],
            box[leaves + leaf, 3],
        )
        stack[0], waiting, listed = 1, 1, 0
        while waiting:
            waiting -= 1
            node = stack[waiting]
            dx = max(left - box[node, 4], box[node, 4] - right, np.float32(0))
            dy = max(bottom - box[node, 5], box[node, 5] - top, np.float32(0))
            # The kernel is smooth below a distance of 1, so a small cell is far enough even from inside.
            if dx * dx + dy * dy + np.float32(0.1) >= box[node, 7]:
                source_x[listed], source_y[listed], mass[listed] = box[node, 4], box[node, 5], box[node, 6]
                listed += 1
            elif node < leaves:
                stack[waiting], stack[waiting + 1], waiting = 2 * node, 2 * node + 1, waiting + 2
            else:
                for i in range((node - leaves) * count >> depth, (node - leaves + 1) * count >> depth):
                    source_x[listed], source_y[listed], mass[listed] = x[i], y[i], 1
                    listed += 1
        while listed % 32:  # whole vectors, so that no slow remainder is left
            mass[listed] = 0
            listed += 1
        for i in range(leaf * count >> depth, (leaf + 1) * count >> depth):
            near = push_x = push_y = np.float32(0)
            for k in range(listed):
                dx, dy = x[i] - source_x[k], y[i] - source_y[k]
                kernel = np.float32(1) / (np.float32(1) + dx * dx + dy * dy)
                weight = mass[k] * kernel
                near, push_x, push_y = near + weight, push_x + weight * kernel * dx, push_y + weight * kernel * dy
            forces[0, order[i]], forces[1, order[i]] = push_x, push_y
            total += float(near) - 1  # less the point itself
    for i in range(count):
        forces[0, i], forces[1, i] = forces[0, i] / total, forces[1, i] / total
    return forces
