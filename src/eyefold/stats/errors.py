"""How far predicted numbers lie from measured ones, on the cohort and on resamples of its patients."""

import numpy as np

from eyefold.stats.bootstrap import Draws, mean_draws


def error_draws(
    measured: np.ndarray, predicted: np.ndarray, patients: np.ndarray, **shares: np.ndarray
) -> dict[str, Draws]:
    """From (rows, targets) arrays: `mae`, `mse`, `rmse`, `r2` and the mean of each of `shares`, a column per target."""
    errors, centred = predicted - measured, measured - measured.mean(axis=0)
    parts = [np.abs(errors), errors**2, centred, centred**2, *shares.values()]
    draws = mean_draws(np.hstack(parts), patients)
    mae, mse, first, second, *means = np.split(draws.values, len(parts), axis=1)
    variance = second - first**2
    r2 = 1 - mse / np.where(variance > 1e-12 * second, variance, np.nan)
    found = {"mae": mae, "mse": mse, "rmse": np.sqrt(mse), "r2": r2} | dict(zip(shares, means, strict=True))
    return {name: Draws(values, draws.patients) for name, values in found.items()}
