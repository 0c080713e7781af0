"""A generated trial shaped like the paper's: 30 patients an arm and 37 features. It models no real treatment."""

import numpy as np
import pandas as pd

from eyefold.studies.protocol import Synthetic

# Name → mean, SD, and its loadings on the depth of the anterior chamber and on the choroid.
MEASUREMENTS = {
    "Age": (64, 8, -0.3, -0.3),
    "SE": (1.3, 1.6, -0.5, 0.2),
    "UCVA": (0.45, 0.15, 0.3, 0),
    "BCVA": (0.8, 0.1, 0.1, 0),
    "IOP_pre": (25, 2, -0.5, 0),
    "AL": (22.2, 0.7, 0.7, -0.3),
    "ACD_pre": (2.35, 0.2, 0.9, 0),
    "LV": (0.86, 0.12, -0.85, 0),
    **{f"ICurv_{side}": (0.31, 0.06, -0.6, 0) for side in "NT"},
    **{f"IT750_{side}": (0.4, 0.05, -0.3, 0.1) for side in "NT"},
    **{
        f"{name}_{side}": (mean, mean / 3.5, 0.8, 0)
        for name, mean in (("AOD500", 0.07), ("AOD750", 0.12), ("TISA500", 0.025), ("TISA750", 0.05))
        for side in "SI"
    },
    **{f"Shaffer_{side}": (1, 0.3, 0.7, 0) for side in "SI"},
    **{f"Choroid_{point}": (320, 60, -0.1, 0.85) for point in range(1, 14)},
}
FEATURES = ["Sex", "Cataract", *MEASUREMENTS]


def synthetic_trial(
    seed: int, per_arm: int = 30, average: float = 0.5, crossover: float = 2.0, dropouts: int = 4
) -> pd.DataFrame:
    """LE lowers IOP more than LPI by `true_advantage`: `average`, plus `crossover` per SD of shallowness."""
    random, count = np.random.default_rng(seed), 2 * per_arm + dropouts
    factors, lens = random.normal(size=(count, 2)), np.arange(count) % 2 == 0
    table = {
        "patient": [f"synthetic{seed}-{number:03}" for number in range(count)],
        "treatment": np.where(lens, "LE", "LPI"),
        "Sex": random.choice(["F", "M"], count),
        "Cataract": random.choice(["no", "yes"], count),
    }
    for name, (mean, sd, *loadings) in MEASUREMENTS.items():
        own = factors @ loadings + np.sqrt(1 - np.square(loadings).sum()) * random.normal(size=count)
        table[name] = (mean + sd * own).round(2 - int(np.floor(np.log10(sd))))
    advantage = average - crossover * factors[:, 0]
    fall = 6 - 0.5 * factors[:, 0] + (lens - 0.5) * advantage + random.normal(0, 0.8, count)
    after = {"IOP_post": table["IOP_pre"] - fall, "ACD_post": table["ACD_pre"] + random.normal(0.03 + 1.2 * lens, 0.05)}
    table |= {name: np.where(np.arange(count) < 2 * per_arm, values.round(2), np.nan) for name, values in after.items()}
    return pd.DataFrame(table | {"true_advantage": advantage.round(2)})


SYNTHETIC = Synthetic(
    synthetic_trial, {"arm": "treatment", "before": "IOP_pre", "targets": ["IOP_post"], "features": FEATURES}
)
