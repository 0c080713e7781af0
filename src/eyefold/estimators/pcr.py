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

    def splits(self) -> list[tuple["Arm", "Arm"]]:
        segments = self.segments
        return [(self.take(segments != each), self.take(segments == each)) for each in np.unique(segments)]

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
        errors = [fitted.errors(features, components, held_out) for fitted, held_out in self.splits()]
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

    Robust limits name suspects. A model without them then confirms each by the classical limit. Rows lie further from
    a model that they are not in, so that limit is taken from the other rows' cross-validated distances.
    """

    def distances(fitted: Arm, others: Arm) -> np.ndarray:
        columns, subspace, _ = fitted.path(features, components)
        residuals = fitted.errors(features, components, others)[:, -1]
        return np.column_stack([subspace.distances(others.inputs[:, columns]), residuals**2])

    def excess(own: np.ndarray, usual: np.ndarray, robust: bool) -> np.ndarray:
        scales, freedoms = np.array([chi_square_fit(each, robust=robust) for each in usual.T]).T
        return own / scales @ freedoms / outlier_limit(max(freedoms.sum(), 1), len(own))

    first = excess(everyone := distances(arm, arm), everyone, True)
    suspects = (first > 1) & (np.argsort(np.argsort(-first)) < int(MOST_OUTLIERS * len(first)))
    if not suspects.any():
        return suspects
    usual = np.concatenate([distances(*parts) for parts in arm.take(~suspects).splits()])
    return suspects & (excess(distances(arm.take(~suspects), arm), usual, False) > 1)


def procrustes_rmsecv(arm: Arm, model: Pcr) -> float:
    """The model's error on Kucheryavskiy et al.'s (2023) pseudo-validation set."""
    from prcv.methods import pcvpcr

    inputs, state = arm.inputs[:, model.columns], np.random.get_state()  # noqa: NPY002 - prcv draws from numpy's own
    np.random.seed(0)  # noqa: NPY002
    with np.errstate(all="ignore"):
        pseudo = pcvpcr(inputs, arm.outcome[:, None], model.size[1], cv=arm.segments + 1)[0]
    np.random.set_state(state)  # noqa: NPY002
    return float(np.sqrt(np.mean((arm.outcome - model.intercept - pseudo @ model.slopes[model.columns]) ** 2)))
