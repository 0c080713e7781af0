"""Principal component regression for one arm of a trial: its size, its outliers and its errors."""

from dataclasses import dataclass

import numpy as np

from eyefold.estimators.simca import Subspace, chi_square_fit, outlier_limit

SEGMENTS, MOST_COMPONENTS = 10, 10
# Bair et al.'s (2006) supervised components: PCR on only so many features, those closest to the outcome.
SCREENS = (8, 4, 2, 1)
# What a further component, or screening, must gain in cross-validated error.
COMPONENT_GAIN, SCREEN_GAIN = 1.02, 1.1
MOST_OUTLIERS = 0.1


@dataclass(frozen=True)
class Arm:
    inputs: np.ndarray
    outcome: np.ndarray
    patients: np.ndarray

    def take(self, rows: np.ndarray | slice, columns: list[int] | np.ndarray | slice = slice(None)) -> "Arm":
        return Arm(self.inputs[rows][:, columns], self.outcome[rows], self.patients[rows])

    @property
    def segments(self) -> np.ndarray:
        """Venetian blinds over patients, from 0."""
        return np.unique(self.patients, return_inverse=True)[1] % SEGMENTS

    def closest(self, count: int) -> np.ndarray:
        centred = self.inputs - self.inputs.mean(axis=0)
        likeness = np.abs(self.outcome @ centred) / np.maximum(np.linalg.norm(centred, axis=0), 1e-9)
        return np.sort(np.argsort(-likeness, kind="stable")[:count])

    def path(self, features: int, components: int) -> tuple[np.ndarray, Subspace, np.ndarray]:
        """The screened columns, their subspace, and (inputs, components) slopes for one component, two, and so on."""
        columns = self.closest(features)
        subspace = Subspace.fit(self.inputs[:, columns], components)
        steps = (
            self.outcome
            @ (self.inputs[:, columns] - subspace.mean)
            @ subspace.axes
            / subspace.variances
            / (len(self.outcome) - 1)
        )
        slopes = np.zeros((self.inputs.shape[1], components))
        slopes[columns] = np.cumsum(subspace.axes * steps, axis=1)[:, np.minimum(np.arange(components), len(steps) - 1)]
        return columns, subspace, slopes

    def errors(self, features: int, components: int, others: "Arm | None" = None) -> np.ndarray:
        """(rows, components) residuals, of its own rows or of `others`."""
        others = others or self
        fitted = (others.inputs - self.inputs.mean(axis=0)) @ self.path(features, components)[2] + self.outcome.mean()
        return others.outcome[:, None] - fitted

    def rmsecv(self, features: int, components: int) -> np.ndarray:
        """For each number of components, with screening and centring done again without each segment."""
        segments = self.segments
        errors = [
            self.take(segments != each).errors(features, components, self.take(segments == each))
            for each in np.unique(segments)
        ]
        return np.sqrt((np.concatenate(errors) ** 2).mean(axis=0))

    def both_errors(self, features: int, components: int) -> np.ndarray:
        """RMSEC and RMSECV."""
        return np.array(
            [np.sqrt((self.errors(features, components)[:, -1] ** 2).mean()), self.rmsecv(features, components)[-1]]
        )


@dataclass(frozen=True)
class Pcr:
    intercept: float
    slopes: np.ndarray
    columns: np.ndarray
    subspace: Subspace
    rows: int
    rmsec: float
    rmsep: float  # by plain cross-validation

    @classmethod
    def fit(cls, arm: Arm, features: int, components: int) -> "Pcr":
        columns, subspace, slopes = arm.path(features, components)
        intercept = arm.outcome.mean() - arm.inputs.mean(axis=0) @ slopes[:, -1]
        return cls(
            intercept, slopes[:, -1], columns, subspace, len(arm.outcome), *arm.both_errors(features, components)
        )

    @property
    def size(self) -> tuple[int, int]:
        return self.subspace.axes.shape

    def values(self, inputs: np.ndarray) -> np.ndarray:
        return inputs @ self.slopes + self.intercept

    def variance(self, inputs: np.ndarray) -> np.ndarray:
        """Of the expected outcome, not of one patient's."""
        return self.rmsep**2 * (
            1 / self.rows + self.subspace.distances(inputs[:, self.columns])[:, 0] / (self.rows - 1)
        )


def choose_size(arm: Arm, components: int | None, screen: bool) -> tuple[int, int]:
    """How many features and components: the smallest model that cross-validates nearly as well as the best."""
    (rows, width), found = arm.inputs.shape, []
    for features in [width, *(count for count in SCREENS if screen and count < width)]:
        errors = arm.rmsecv(features, min(components or MOST_COMPONENTS, features, max(rows // 3, 1)))
        count = len(errors) if components else int(np.argmax(errors <= COMPONENT_GAIN * errors.min())) + 1
        found.append((errors[count - 1] * (1 if features == width else SCREEN_GAIN), features, count))
    return min(found)[1:]


def outliers(arm: Arm, features: int, components: int) -> np.ndarray:
    """Rodionova and Pomerantsev's (2020) total distance, of score, orthogonal and residual parts.

    Robust limits name suspects. Those that are still beyond the classical limit of a model without them are outliers.
    """

    def excess(kept: np.ndarray, robust: bool) -> np.ndarray:
        columns, subspace, _ = (own := arm.take(kept)).path(features, components)
        parts = np.column_stack(
            [subspace.distances(arm.inputs[:, columns]), own.errors(features, components, arm)[:, -1] ** 2]
        )
        scales, freedoms = np.array([chi_square_fit(each, robust=robust) for each in parts[kept].T]).T
        return parts / scales @ freedoms / outlier_limit(max(freedoms.sum(), 1), len(kept))

    first = excess(np.ones(len(arm.outcome), bool), True)
    suspects = (first > 1) & (np.argsort(np.argsort(-first)) < int(MOST_OUTLIERS * len(first)))
    return suspects & (excess(~suspects, False) > 1) if suspects.any() else suspects


def procrustes_rmsecv(arm: Arm, model: Pcr) -> float:
    """The model's error on Kucheryavskiy et al.'s (2023) pseudo-validation set."""
    from prcv.methods import pcvpcr

    inputs, state = arm.inputs[:, model.columns], np.random.get_state()  # noqa: NPY002 - prcv draws from numpy's own
    with np.errstate(all="ignore"):
        pseudo = pcvpcr(inputs, arm.outcome[:, None], model.size[1], cv=arm.segments + 1)[0]
    np.random.set_state(state)  # noqa: NPY002
    return float(np.sqrt(np.mean((arm.outcome - model.intercept - pseudo @ model.slopes[model.columns]) ** 2)))
