"""How often 95% intervals hold the truth, in synthetic cohorts with two correlated eyes a patient.

python scripts/simulate_coverage.py [--cohorts 1000]
"""

import argparse

import numpy as np
import pandas as pd
from scipy.special import expit

from eyefold.stats.agreement import adjusted_rand_draws, exact_proportion
from eyefold.stats.bootstrap import Outcomes, metric_draws
from eyefold.stats.curves import calibration_slope
from eyefold.stats.errors import error_draws

SEPARATION = 1.4  # an AUC of 0.84


def intervals(patients, seed):
    """Measure → value, low, high, for frozen models on one cohort."""
    random, owners = np.random.default_rng(seed), np.repeat(np.arange(patients), 2)

    def noise():
        return np.sqrt(0.7) * random.normal(size=patients)[owners] + np.sqrt(0.3) * random.normal(size=len(owners))

    labels = owners % 2
    score = SEPARATION * (labels - 0.5) + noise()
    strong, weak = (
        metric_draws(
            Outcomes(
                ("0", "1"),
                labels,
                owners,
                expit(SEPARATION * each[None, :, None] * [-1, 1]),
                each[None] > 0,
                0 * labels[None],
            )
        )
        for each in (score, score + noise())
    )
    errors = error_draws((score + noise())[:, None], score[:, None], owners)
    return {
        "AUC": strong["1", "auc"].interval(),
        "Difference in AUC": strong["1", "auc"].minus(weak["1", "auc"]).interval(),
        "Sensitivity": strong["1", "sensitivity"].interval(),
        "Brier score": strong["1", "brier"].interval(),
        "Calibration slope": calibration_slope(expit(SEPARATION * score), labels == 1, owners),
        "Accuracy of clusters": exact_proportion((score > 0) == labels, owners),
        "Adjusted Rand index": adjusted_rand_draws(score > 0, labels, owners).interval(),
        "MAE": errors["mae"].column(0).interval(),
        "R²": errors["r2"].column(0).interval(),
    }


def coverage(patients, cohorts, truth):
    found = [intervals(patients, seed) for seed in range(cohorts)]
    limits = {name: np.array([each[name][1:] for each in found]) for name in truth}
    return {
        name: np.mean([low <= truth[name] <= high for low, high in each if np.isfinite(low)])
        for name, each in limits.items()
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=1000)
    count = parser.parse_args().cohorts
    truth = {name: each[0] for name, each in intervals(60_000, 10**6).items()}
    print(
        (
            100 * pd.DataFrame({f"{patients} patients": coverage(patients, count, truth) for patients in (20, 60, 200)})
        ).round(1)
    )
