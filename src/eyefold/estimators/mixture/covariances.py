"""The M step of each covariance model (Celeux and Govaert 1995).

A covariance is volume × orientation × shape × orientationᵀ. A model's three letters say whether volume, shape and
orientation are Equal between components, Variable, or the Identity. Orientation decides the axes; along those axes
the same six rules for volume and shape serve every model.
"""

import numpy as np
from numba import njit

MODELS = ("EII", "VII", "EEI", "VEI", "EVI", "VVI", "EEE", "VEE", "EVE", "VVE", "EEV", "VEV", "EVV", "VVV")
INNER_STEPS, INNER_TOLERANCE = 100, 1e-5


def parameter_count(model: str, components: int, features: int) -> int:
    copies = [{"I": 0, "E": 1, "V": components}[letter] for letter in model]
    covariance = copies[0] + copies[1] * (features - 1) + copies[2] * features * (features - 1) // 2
    return components * features + components - 1 + covariance


def estimate(
    model: str, scatter: np.ndarray, counts: np.ndarray, state: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """(components, features, features) covariances from the components' scatter matrices and sizes.

    Models without a closed form go on from the `state` that the last step returned, so the likelihood never falls.
    """
    if model[2] == "I":
        return _variances(model, scatter.diagonal(0, 1, 2), counts)[:, :, None] * np.eye(scatter.shape[1]), None
    if model == "VVV":
        return scatter / counts[:, None, None], None
    if model == "EEE":
        return np.broadcast_to(scatter.sum(axis=0) / counts.sum(), scatter.shape), None
    if model == "VEE":
        return _proportional(scatter, counts, np.ones(len(counts)) if state is None else state)
    if model[2] == "V":
        spreads, axes = np.linalg.eigh(scatter)
    else:
        axes = np.linalg.eigh(scatter.sum(axis=0))[1] if state is None else state.copy()
        spreads = _turn_common_axes(axes, axes.T @ scatter @ axes, counts, model[0] == "E")
    return (axes * _variances(model, spreads, counts)[:, None]) @ axes.swapaxes(-1, -2), axes


def _variances(model: str, spreads: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """(components, features) variances along given axes, from the sums of squares along them."""
    counts = counts[:, None]
    if model[1] == "I":
        spreads = np.broadcast_to(spreads.mean(axis=1, keepdims=True), spreads.shape)
    if model[0] == "V" and model[1] != "E":
        return spreads / counts
    if model[1] == "V":
        volumes = np.exp(np.log(spreads).mean(axis=1, keepdims=True))
        return spreads / volumes * (volumes.sum() / counts.sum())
    if model[0] == "E":
        return np.broadcast_to(spreads.sum(axis=0) / counts.sum(), spreads.shape)
    volumes, means = np.ones_like(counts), spreads / counts / spreads.shape[1]
    for _ in range(INNER_STEPS):
        shape = (spreads / volumes).sum(axis=0) / counts.sum()
        volumes, before = means @ (1 / shape[:, None]), volumes
        if not abs(volumes / before - 1).max() > INNER_TOLERANCE:
            break
    return volumes * shape


def _proportional(scatter: np.ndarray, counts: np.ndarray, volumes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    flat, size = scatter.reshape(len(counts), -1), scatter.shape[1]
    for _ in range(INNER_STEPS):
        common = (1 / (volumes * counts.sum()) @ flat).reshape(size, size)
        volumes, before = flat @ np.linalg.inv(common).ravel() / (counts * size), volumes
        if not abs(volumes / before - 1).max() > 100 * INNER_TOLERANCE:
            break
    return volumes[:, None, None] * common, volumes


@njit(cache=True, nogil=True, error_model="numpy")
def _turn_common_axes(axes: np.ndarray, turned: np.ndarray, counts: np.ndarray, equal_volume: bool) -> np.ndarray:
    """Flury and Gautschi's (1986) rotations of one pair of axes at a time, in place. Returns the sums of squares.

    `turned` is the scatter in the frame of `axes`. Each rotation is the best for the variances as they stand.
    """
    components, size = turned.shape[:2]
    weights, spreads = counts.copy(), np.empty((components, size))
    for _ in range(INNER_STEPS):
        for k in range(components if equal_volume else 0):
            logs = 0.0
            for i in range(size):
                logs += np.log(turned[k, i, i])
            weights[k] = np.exp(logs / size)
        gain = 0.0
        for i in range(size):
            for j in range(i):
                along = across = 0.0
                for k in range(components):
                    contrast = weights[k] * (1 / turned[k, j, j] - 1 / turned[k, i, i])
                    along += contrast * (turned[k, i, i] - turned[k, j, j]) / 2
                    across += contrast * turned[k, i, j]
                gain += np.hypot(along, across) - along
                angle = np.arctan2(across, along) / 2
                cos, sin = np.cos(angle), np.sin(angle)
                for m in range(size):
                    axes[m, i], axes[m, j] = cos * axes[m, i] + sin * axes[m, j], cos * axes[m, j] - sin * axes[m, i]
                for t in turned:
                    for m in range(size):
                        t[i, m], t[j, m] = cos * t[i, m] + sin * t[j, m], cos * t[j, m] - sin * t[i, m]
                    for m in range(size):
                        t[m, i], t[m, j] = cos * t[m, i] + sin * t[m, j], cos * t[m, j] - sin * t[m, i]
        if not gain > INNER_TOLERANCE * weights.sum():
            break
    for k in range(components):
        for i in range(size):
            spreads[k, i] = turned[k, i, i]
    return spreads
