"""Number the distinct windows of an id map. Needs the masks only, never the weights."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numba import njit


@dataclass(frozen=True)
class Windows:
    """The distinct windows that a convolution or pooling sees."""

    ids: np.ndarray  # (batch, height, width): the window at each output position
    inputs: np.ndarray  # (windows, taps): the input ids in each window, row by row
    counts: np.ndarray  # (windows,): how often each occurs


def distinct_windows(ids: np.ndarray, kernel: int, stride: int, padding: int, padding_id: int) -> Windows:
    """Slide a square window over `ids` (batch, height, width), padded with `padding_id`."""
    batch, height, width = ids.shape
    padded = ids
    if padding:
        padded = np.full((batch, height + 2 * padding, width + 2 * padding), padding_id, np.int32)
        padded[:, padding:-padding, padding:-padding] = ids
    capacity = 1 << 14
    while True:
        numbered, inputs, counts, found = _number(padded, kernel, stride, capacity)
        if found >= 0:
            return Windows(numbered, inputs[:found], counts[:found])
        capacity *= 4


def distinct_pairs(first: np.ndarray, second: np.ndarray) -> Windows:
    """Like windows of two taps, one in each id map."""
    base = int(second.max()) + 1
    ids, keys = pd.factorize(first.ravel().astype(np.int64) * base + second.ravel())
    inputs = np.column_stack(np.divmod(keys, base)).astype(np.int32)
    return Windows(ids.astype(np.int32).reshape(first.shape), inputs, np.bincount(ids).astype(np.int32))


@njit(cache=True, nogil=True)
def _number(ids: np.ndarray, kernel: int, stride: int, capacity: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Number windows in order of appearance; the count is -1 if more than `capacity` are distinct."""
    batch, height, width = ids.shape
    out_height, out_width = (height - kernel) // stride + 1, (width - kernel) // stride + 1
    numbered = np.empty((batch, out_height, out_width), np.int32)
    inputs = np.empty((capacity + 1, kernel * kernel), np.int32)
    counts = np.zeros(capacity, np.int32)
    slots = np.full(2 * capacity, -1, np.int32)
    changes = np.empty(max(width - stride, 0), np.int32)
    found = 0
    for image in range(batch):
        for y in range(out_height):
            # Masks are mostly flat: a window equal to its left neighbour needs no look-up.
            changes[:] = 0
            for dy in range(kernel):
                line = ids[image, y * stride + dy]
                ahead = line[stride:]
                for x in range(len(changes)):
                    changes[x] |= line[x] ^ ahead[x]
            for dx in range(1, kernel):
                ahead = changes[1:]
                for x in range(len(changes) - dx):
                    changes[x] |= ahead[x]
            x = 0
            while x < out_width:
                key = 0
                for dy in range(kernel):
                    for dx in range(kernel):
                        value = ids[image, y * stride + dy, x * stride + dx]
                        inputs[found, dy * kernel + dx] = value
                        key = (key + value + 1) * 0x2545F4914F6CDD1D
                slot = (key >> 32) & (len(slots) - 1)
                # The hash only says where to look: windows are compared id by id.
                while slots[slot] >= 0 and not _same(inputs, slots[slot], found):
                    slot = (slot + 1) & (len(slots) - 1)
                if slots[slot] < 0:
                    if found == capacity:
                        return numbered, inputs, counts, -1
                    slots[slot] = found
                    found += 1
                end = x + 1
                while end < out_width and changes[(end - 1) * stride] == 0:
                    end += 1
                numbered[image, y, x:end] = slots[slot]
                counts[slots[slot]] += end - x
                x = end
    return numbered, inputs, counts, found


@njit(cache=True, nogil=True, inline="always")
def _same(inputs: np.ndarray, first: int, second: int) -> bool:
    difference = 0
    for tap in range(inputs.shape[1]):
        difference |= inputs[first, tap] ^ inputs[second, tap]
    return difference == 0


@njit(cache=True, nogil=True)
def transpose_bags(bags: np.ndarray, members: int) -> tuple[np.ndarray, np.ndarray]:
    """For each member in `range(members)`, the rows of `bags` that hold it, as `embedding_bag` indices and offsets."""
    offsets = np.zeros(members + 2, np.int32)
    for member in bags.ravel():
        offsets[member + 2] += 1
    for member in range(2, members + 2):
        offsets[member] += offsets[member - 1]
    holders = np.empty(bags.size, np.int32)
    for row in range(len(bags)):
        for member in bags[row]:
            holders[offsets[member + 1]] = row
            offsets[member + 1] += 1
    return holders, offsets[:members]
