"""How far predicted numbers lie from measured ones, on the cohort and on resamples of its patients."""

import numpy as np

from eyefold.stats.bootstrap import mean_draws


def error_draws(
    measured: np.ndarray, predicted: np.ndarray, patients: np.ndarray, **shares: np.ndarray
) -> dict[str, np.ndarray]:
    """From (rows, targets) arrays: `mae`, `mse`, `rmse`, `r2` and the mean of each of `shares`, as (draws, targets)."""
    errors, centred = predicted - measured, measured - measured.mean(axis=0)
    parts = [np.abs(errors), errors**2, centred, centred**2, *shares.values()]
    mae, mse, first, second, *means = np.split(mean_draws(np.hstack(parts), patients), len(parts), axis=1)
    variance = second - first**2
    r2 = 1 - mse / np.where(variance > 1e-12 * second, variance, np.nan)
    return {"mae": mae, "mse": mse, "rmse": np.sqrt(mse), "r2": r2} | dict(zip(shares, means, strict=True))
