"""One EM loop for every covariance model.

A Gaussian's log-density is linear in (1, x, xxᵀ), and the M step needs only weighted sums of the same terms. With
those worked out once, each step is one matrix product, however many components there are.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from eyefold.estimators.mixture.covariances import estimate

# A component is singular when, given the other features, one has less than this share of its overall variance left.
SINGULAR = 1e-10


@dataclass(frozen=True)
class Gaussians:
    weights: np.ndarray  # (components,)
    means: np.ndarray  # (components, features)
    covariances: np.ndarray  # (components, features, features)

    def score(self, data: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(rows, components) memberships, and each row's log-density."""
        centre = self.weights @ self.means  # far from zero, the terms would cancel
        centred = Gaussians(self.weights, self.means - centre, self.covariances)
        blocks = [centred.posterior(quadratic_terms(data[at : at + 4096] - centre)) for at in range(0, len(data), 4096)]
        return np.concatenate([each[0].T for each in blocks]), np.concatenate([each[1] for each in blocks])

    def posterior(self, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(components, rows) memberships and each row's log-density, from `quadratic_terms`."""
        precisions = np.linalg.inv(self.covariances)
        linear = (precisions @ self.means[:, :, None])[:, :, 0]
        logs = np.linalg.slogdet(2 * np.pi * self.covariances)[1] + (linear * self.means).sum(axis=1)
        first, second = _pairs(self.means.shape[1])
        squares = precisions[:, first, second] * np.where(first == second, -0.5, -1)
        joint = np.concatenate([(np.log(self.weights) - logs / 2)[:, None], linear, squares], axis=1)
        joint = joint[:, : len(terms)] @ terms
        joint -= (highest := joint.max(axis=0))
        # The floor keeps subnormal numbers, which are slow, out of the next product.
        total = np.exp(np.maximum(joint, -300, out=joint), out=joint).sum(axis=0)
        return np.divide(joint, total, out=joint), highest + np.log(total)


@cache
def _pairs(features: int) -> tuple[np.ndarray, np.ndarray]:
    """The squares come first, so that diagonal models can leave the rest out."""
    first, second = np.triu_indices(features, 1)
    return np.append(np.arange(features), first), np.append(np.arange(features), second)


def quadratic_terms(centred: np.ndarray) -> np.ndarray:
    """(terms, rows): 1, each feature, and the product of each pair."""
    columns, (first, second) = np.ascontiguousarray(centred.T), _pairs(centred.shape[1])
    terms = np.ones((1 + len(columns) + len(first), len(centred)))
    terms[1 : 1 + len(columns)] = columns
    for place, (a, b) in enumerate(zip(first, second, strict=True), 1 + len(columns)):
        np.multiply(columns[a], columns[b], out=terms[place])
    return terms


def fit_em(
    model: str, terms: np.ndarray, variances: np.ndarray, memberships: np.ndarray, tolerance: float, most_steps: int
) -> tuple[Gaussians, list[float]] | None:
    """The fit and its log-likelihood after each step, or None if it is singular. `variances` are the features' own."""
    size, state, history = len(variances), None, [-np.inf]
    terms = terms[: 1 + 2 * size] if model[2] == "I" else terms
    first, second = (each[: len(terms) - 1 - size] for each in _pairs(size))
    for _ in range(most_steps):
        sums = memberships @ terms.T
        counts, means = sums[:, 0], sums[:, 1 : 1 + size] / sums[:, :1]
        scatter = np.zeros((len(counts), size, size))
        scatter[:, first, second] = scatter[:, second, first] = sums[:, 1 + size :]
        scatter -= means[:, :, None] * sums[:, None, 1 : 1 + size]
        try:
            covariances, state = estimate(model, scatter, counts, state)
            pivots = np.linalg.cholesky(covariances).diagonal(0, 1, 2)
        except np.linalg.LinAlgError:
            return None
        if not ((pivots**2 > SINGULAR * variances).all() and counts.min() > 1e-6):
            return None
        fitted = Gaussians(counts / counts.sum(), means, covariances)
        memberships, log_densities = fitted.posterior(terms)
        history.append(float(log_densities.sum()))
        if len(counts) == 1 or history[-1] - history[-2] < tolerance * (1 + abs(history[-1])):
            break
    return fitted, history[1:]
