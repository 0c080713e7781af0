"""One epoch of a small ReLU network with Adam, compiled. At these sizes, calling torch costs more than the arithmetic.

A network's parameters are one flat float32 vector: each layer's (inputs, outputs) weights, then its biases.
The last layer gives the log-odds of every class against the first, so two classes need one sigmoid unit.
"""

import numpy as np
import scipy.linalg  # noqa: F401 - loads the BLAS behind numba's np.dot now, so that its threads can be limited
from numba import njit

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8
# Moments of dead units decay into subnormal floats, which are a hundred times slower.
NEGLIGIBLE = np.float32(1e-30)


@njit(cache=True, nogil=True)
def layer(vector: np.ndarray, widths: np.ndarray, index: int) -> tuple[np.ndarray, np.ndarray]:
    """Views of one layer's weights and biases."""
    start = 0
    for earlier in range(index):
        start += (widths[earlier] + 1) * widths[earlier + 1]
    end = start + widths[index] * widths[index + 1]
    return vector[start:end].reshape(widths[index], widths[index + 1]), vector[end : end + widths[index + 1]]


@njit(cache=True, nogil=True)
def _forward(parameters: np.ndarray, widths: np.ndarray, inputs: np.ndarray) -> list[np.ndarray]:
    activations = [inputs]
    for index in range(len(widths) - 1):
        weights, biases = layer(parameters, widths, index)
        out = np.dot(activations[index], weights)
        floor = np.float32(0 if index < len(widths) - 2 else -np.inf)
        for row in range(len(out)):
            for unit in range(len(biases)):
                out[row, unit] = max(out[row, unit] + biases[unit], floor)
        activations.append(out)
    return activations


@njit(cache=True, nogil=True)
def _cross_entropy(log_odds: np.ndarray, labels: np.ndarray) -> float:
    """The summed loss. Overwrites `log_odds` with the gradient of the mean loss."""
    loss = 0.0
    for row in range(len(log_odds)):
        highest, total = 0.0, 0.0
        for value in log_odds[row]:
            highest = max(highest, value)
        for value in log_odds[row]:
            total += np.exp(value - highest)
        log_total = highest + np.log(total + np.exp(-highest))
        loss += log_total - (log_odds[row, labels[row] - 1] if labels[row] else 0.0)
        for unit in range(log_odds.shape[1]):
            error = np.exp(log_odds[row, unit] - log_total) - (labels[row] == unit + 1)
            log_odds[row, unit] = error / len(log_odds) if abs(error) > 1e-12 else 0.0
    return loss


@njit(cache=True, nogil=True)
def mean_loss(parameters: np.ndarray, widths: np.ndarray, inputs: np.ndarray, labels: np.ndarray) -> float:
    total = 0.0
    for start in range(0, len(inputs), 256):
        total += _cross_entropy(
            _forward(parameters, widths, inputs[start : start + 256])[-1], labels[start : start + 256]
        )
    return total / len(inputs)


@njit(cache=True, nogil=True, error_model="numpy")
def _adam(state: np.ndarray, gradient: np.ndarray, step: int, lr: float, weight_decay: float) -> None:
    parameters, mean, square = state[0], state[1], state[2]
    size, correction = np.float32(lr / (1 - BETA1**step)), np.float32((1 - BETA2**step) ** -0.5)
    decay, zero = np.float32(weight_decay), np.float32(0)
    for index in range(len(parameters)):
        value = gradient[index] + decay * parameters[index]
        value = zero if abs(value) < np.float32(1e-15) else value
        first = np.float32(BETA1) * mean[index] + np.float32(1 - BETA1) * value
        second = np.float32(BETA2) * square[index] + np.float32(1 - BETA2) * value * value
        mean[index] = zero if abs(first) < NEGLIGIBLE else first
        square[index] = zero if second < NEGLIGIBLE else second
        moved = parameters[index] - size * first / (np.sqrt(second) * correction + np.float32(EPSILON))
        parameters[index] = zero if abs(moved) < np.float32(1e-12) else moved


@njit(cache=True, nogil=True)
def train_epoch(
    state: np.ndarray,
    widths: np.ndarray,
    inputs: np.ndarray,
    labels: np.ndarray,
    order: np.ndarray,
    batch_size: int,
    steps_done: int,
    lr: float,
    weight_decay: float,
) -> float:
    """Update `state` (parameters and Adam's two moments) over the rows in `order`; returns the mean loss."""
    gradient, loss = np.empty(state.shape[1], np.float32), 0.0
    for start in range(0, len(order), batch_size):
        rows = order[start : start + batch_size]
        activations = _forward(state[0], widths, inputs[rows])
        error = activations[-1]
        loss += _cross_entropy(error, labels[rows])
        for index in range(len(widths) - 2, -1, -1):
            below = activations[index]
            weight_gradient, bias_gradient = layer(gradient, widths, index)
            np.dot(below.T, error, weight_gradient)
            bias_gradient[:] = 0
            for row in range(len(error)):
                for unit in range(len(bias_gradient)):
                    bias_gradient[unit] += error[row, unit]
            if index:
                error = np.dot(error, layer(state[0], widths, index)[0].T)
                for row in range(len(error)):
                    for unit in range(error.shape[1]):
                        error[row, unit] *= below[row, unit] > 0
        _adam(state, gradient, steps_done + start // batch_size + 1, lr, weight_decay)
    return loss / len(order)
