"""The short indicator: the features that backward elimination keeps, and the line through them."""

from collections.abc import Sequence

import numpy as np
from scipy.special import fdtri

from eyefold.estimators.pcr import Arm, Pcr

FISHER_P = 0.05


def line_through(inputs: np.ndarray, full: np.ndarray, kept: list[int]) -> tuple[float, np.ndarray, float]:
    """The least-squares stand-in for the full indicator: its intercept, a slope per input, and its standard error."""
    design, slopes = np.pad(inputs[:, kept], ((0, 0), (1, 0)), constant_values=1), np.zeros(inputs.shape[1])
    solution = np.linalg.lstsq(design, full, rcond=None)[0]
    slopes[kept] = solution[1:]
    return (
        solution[0],
        slopes,
        float(np.sqrt(((design @ solution - full) ** 2).sum() / max(len(full) - len(solution), 1))),
    )


def eliminate(
    arms: Sequence[Arm], models: Sequence[Pcr], features: Sequence[list[int]], inputs: np.ndarray, most_error: float
) -> list[int]:
    """The inputs left when no further feature can go. `features` lists each one's inputs.

    A feature goes if Fisher's test finds neither RMSEC nor RMSECV of either arm larger than with all features, and
    the short indicator stays within `most_error` of the full one. The least missed is tried first.
    """
    full, left = models[0].values(inputs) - models[1].values(inputs), list(features)

    def without(feature: list[int] | None) -> list[int]:
        return [place for other in left if other is not feature for place in other]

    def harmless(kept: list[int]) -> bool:
        return all(
            (
                arm.take(slice(None), kept).both_errors(*model.size) ** 2
                <= fdtri(model.rows, model.rows, 1 - FISHER_P) * np.array([model.rmsec, model.rmsep]) ** 2 + 1e-12
            ).all()
            for arm, model in zip(arms, models, strict=True)
        )

    while len(left) > 1:
        # How much each input adds to the line, without fitting one per input.
        kept = without(None)
        centred = inputs[:, kept] - inputs[:, kept].mean(axis=0)
        inverse = np.linalg.inv(centred.T @ centred + 1e-6 * np.eye(len(kept)))
        missed = dict(zip(kept, (inverse @ (full @ centred)) ** 2 / inverse.diagonal(), strict=True))
        for feature in sorted(left, key=lambda own: sum(missed[place] for place in own)):
            if line_through(inputs, full, without(feature))[2] <= most_error and harmless(without(feature)):
                left.remove(feature)
                break
        else:
            break
    return without(None)
