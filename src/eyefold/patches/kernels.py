"""Compiled loops over tables of shape (rows, channels), where torch would make several passes or a slow one."""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True)
def weighted_moments(table: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mean and biased variance of each channel, with row `i` taken `counts[i]` times."""
    # Summing differences from the commonest row keeps the one-pass variance accurate.
    origin = table[np.argmax(counts)].astype(np.float64)
    first, second = np.zeros(table.shape[1]), np.zeros(table.shape[1])
    for row in range(len(table)):
        count = np.float64(counts[row])
        for channel in range(table.shape[1]):
            difference = table[row, channel] - origin[channel]
            first[channel] += count * difference
            second[channel] += count * difference * difference
    positions = counts.sum()
    return origin + first / positions, second / positions - (first / positions) ** 2


@njit(cache=True, nogil=True)
def gradient_sums(gradient: np.ndarray, table: np.ndarray, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each channel's sum of `gradient`, and of `gradient * (table - mean)`."""
    plain, centred = np.zeros(table.shape[1]), np.zeros(table.shape[1])
    for row in range(len(table)):
        for channel in range(table.shape[1]):
            plain[channel] += gradient[row, channel]
            centred[channel] += gradient[row, channel] * (table[row, channel] - mean[channel])
    return plain, centred


@njit(cache=True, nogil=True)
def norm_gradient(
    gradient: np.ndarray, table: np.ndarray, counts: np.ndarray, scale: np.ndarray, slope: np.ndarray, shift: np.ndarray
) -> np.ndarray:
    """`scale * gradient - counts * (slope * table + shift)`: the last step of batch norm's gradient."""
    out = np.empty_like(table)
    for row in range(len(table)):
        count = table.dtype.type(counts[row])
        for channel in range(table.shape[1]):
            through_moments = slope[channel] * table[row, channel] + shift[channel]
            out[row, channel] = scale[channel] * gradient[row, channel] - count * through_moments
    return out


@njit(cache=True, nogil=True)
def rectified_max(table: np.ndarray, inputs: np.ndarray, out: np.ndarray, winners: np.ndarray) -> None:
    """ReLU then max-pool. `winners` gets the first tap that gives the maximum, or -1 where ReLU gives zero."""
    for window in range(len(inputs)):
        best, winner = out[window], winners[window]
        best[:] = 0
        winner[:] = -1
        for tap in range(inputs.shape[1]):
            values = table[inputs[window, tap]]
            for channel in range(len(values)):
                # Written so that NaN wins, as in torch: a diverged network must not look healthy.
                keep = (values[channel] <= best[channel]) | (best[channel] != best[channel])
                winner[channel] = winner[channel] if keep else np.int8(tap)
                best[channel] = best[channel] if keep else values[channel]


@njit(cache=True, nogil=True)
def rectified_max_gradient(gradient: np.ndarray, inputs: np.ndarray, winners: np.ndarray, rows: int) -> np.ndarray:
    """Hand each window's gradient to the rows that won."""
    out = np.zeros((rows, gradient.shape[1]), gradient.dtype)
    nothing = gradient.dtype.type(0)
    for window in range(len(inputs)):
        values, winner = gradient[window], winners[window]
        for tap in range(inputs.shape[1]):
            target = out[inputs[window, tap]]
            for channel in range(len(values)):
                value = values[channel]
                target[channel] += value if winner[channel] == tap else nothing
    return out
