"""DD-SIMCA (Pomerantsev and Rodionova 2014): whether a row is like one class, by its distances from their PCA."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri, chndtr

from eyefold.estimators.components import principal_axes

OUTLIER_LEVEL = 0.01
FREEDOMS = np.arange(1, 251)


def chi_square_fit(distances: np.ndarray, *, robust: bool = False) -> tuple[float, int]:
    """The mean and degrees of freedom of a scaled χ², by moments or by quartiles. Distances of zero get none."""
    if (np.median(distances) if robust else distances.mean()) < 1e-10:
        return 1.0, 0
    if not robust:
        return distances.mean(), int(
            np.clip(round(2 * distances.mean() ** 2 / max(distances.var(ddof=1), 1e-20)), 1, FREEDOMS[-1])
        )
    (low, middle, high), theory = np.quantile(distances, [0.25, 0.5, 0.75]), chdtri(FREEDOMS, [[0.75], [0.5], [0.25]])
    best = np.abs((theory[2] - theory[0]) / theory[1] - (high - low) / middle).argmin()
    return FREEDOMS[best] * (middle / theory[1, best] + (high - low) / (theory[2, best] - theory[0, best])) / 2, int(
        FREEDOMS[best]
    )


def outlier_limit(freedom: int, rows: int) -> float:
    """The total distance that any of so many ordinary rows passes only once in a hundred data sets."""
    return float(chdtri(freedom, 1 - (1 - OUTLIER_LEVEL) ** (1 / rows)))


@dataclass(frozen=True)
class Subspace:
    mean: np.ndarray
    axes: np.ndarray  # (features, components)
    variances: np.ndarray

    @classmethod
    def fit(cls, inputs: np.ndarray, components: int) -> "Subspace":
        variances, axes = principal_axes(inputs - inputs.mean(axis=0))
        kept = max(min(components, int((variances > 1e-10).sum())), 1)
        return cls(inputs.mean(axis=0), axes[:, :kept], variances[:kept].clip(1e-10))

    def distances(self, inputs: np.ndarray) -> np.ndarray:
        """(rows, 2): the score distance h inside the subspace, and the orthogonal distance q from it."""
        scores = (inputs - self.mean) @ self.axes
        off = inputs - self.mean - scores @ self.axes.T
        return np.column_stack([(scores**2 / self.variances).sum(axis=1), (off**2).sum(axis=1)])


@dataclass(frozen=True)
class Simca:
    subspace: Subspace
    scales: np.ndarray  # h₀, q₀
    freedoms: np.ndarray  # N_h, N_q
    rows: int

    @classmethod
    def fit(cls, inputs: np.ndarray, components: int) -> "Simca":
        subspace = Subspace.fit(inputs, components)
        scales, freedoms = zip(*map(chi_square_fit, subspace.distances(inputs).T), strict=True)
        return cls(subspace, np.array(scales), np.array(freedoms), len(inputs))

    def relative(self, inputs: np.ndarray) -> np.ndarray:
        return self.subspace.distances(inputs) / self.scales

    def full(self, inputs: np.ndarray) -> np.ndarray:
        return self.relative(inputs) @ self.freedoms

    def limit(self, alpha: float) -> float:
        return float(chdtri(self.freedoms.sum(), alpha))

    @property
    def outlier_limit(self) -> float:
        return outlier_limit(max(self.freedoms.sum(), 1), self.rows)

    def accepted(self, others: np.ndarray, alpha: float) -> tuple[float, float]:
        """The share of another class that passes: as counted, and from a non-central χ² fitted to its distances."""
        distances, freedom = np.sort(self.full(others)), self.freedoms.sum()
        counted = float((distances <= self.limit(alpha)).mean())
        # The furthest rows are set aside until the moments are those of some non-central χ².
        for kept in (distances[:end] for end in range(len(distances), 1, -1)):
            if 0 < freedom * (spread := kept.var(ddof=1) / kept.mean() ** 2) <= 2:
                mean = (2 + np.sqrt(4 - 2 * freedom * spread)) / spread
                return counted, float(chndtr(self.limit(alpha) * mean / kept.mean(), freedom, mean - freedom))
        return counted, np.nan
