"""Principal components, and how many of them are more than chance."""

import numpy as np
from numba import njit
from scipy import linalg, special

SIGNIFICANCE = 0.01


def principal_axes(centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Variances from the largest down, and (features, components) axes whose largest loading is positive."""
    if centred.shape[0] >= centred.shape[1]:
        squares, axes = (each[..., ::-1] for each in np.linalg.eigh(centred.T @ centred))
    else:
        _, singular, axes = np.linalg.svd(centred, full_matrices=False)
        squares, axes = singular**2, axes.T
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
    return squares.clip(0) / (len(centred) - 1), axes * signs


def chance_variance(centred: np.ndarray, copies: int, seed: int) -> float:
    """The variance that a component must pass to beat the first of column-permuted copies at p < 0.01, Bonferroni.

    A hundred copies cannot show so small a p by counting, so this is the t prediction limit of their first variances.
    """
    random, columns = np.random.default_rng(seed), np.ascontiguousarray(centred.T, np.float32)
    largest = []
    for _ in range(copies):
        _shuffle_each(columns, random.bit_generator.random_raw(columns.size // 2 + 1).view(np.uint32))
        # SciPy's product, since numpy's own threads would compete with those of SciPy's eigenvalues.
        product = linalg.blas.ssyrk(1, columns.T, trans=len(columns) <= len(centred), lower=True)
        largest.append(linalg.eigvalsh(product, subset_by_index=[len(product) - 1] * 2, check_finite=False)[0])
    margin = -special.stdtrit(copies - 1, SIGNIFICANCE / min(centred.shape)) * np.sqrt(1 + 1 / copies)
    return float(np.mean(largest) + margin * np.std(largest, ddof=1)) / (len(centred) - 1)


@njit(cache=True, nogil=True)
def _shuffle_each(columns: np.ndarray, draws: np.ndarray) -> None:
    """Fisher and Yates's shuffle, several times quicker than numpy's for having its 32-bit draws ready."""
    for index, column in enumerate(columns):
        for i in range(1, len(column)):
            j = np.int64(draws[index * len(column) + i]) * (i + 1) >> 32
            column[i], column[j] = column[j], column[i]
