"""A generated cohort shaped like the paper's: 109 eyes, 5 RNFL and 8 GCIPL values. It models no real disease."""

import numpy as np
import pandas as pd

from eyefold.studies.protocol import Synthetic

RNFL_UM = {"S": 115, "I": 120, "T": 64, "N": 71}
GCIPL_UM = {"ST": 79, "S": 81, "SN": 82, "IN": 80, "I": 78, "IT": 80}


def synthetic_oct(seed: int, healthy: int = 48, diseased: int = 61) -> pd.DataFrame:
    random, count = np.random.default_rng(seed), healthy + diseased
    ill = random.permutation(count) < diseased
    loss = ill * random.gamma(4, 0.055, count)
    upper = loss * random.uniform(0.3, 1.7, count)  # damage favours one half of the field
    build = random.normal(1, 0.045, count)
    table = {
        "patient": [f"synthetic{seed}-{number:03}" for number in range(count)],
        "diagnosis": np.where(ill, "glaucoma", "healthy"),
        "age": random.normal(61 + 12 * ill, 10).round(),
        "MD": (random.normal(-0.3, 1, count) - 22 * loss).round(2),
    }
    for layer, sectors, noise, reach in (("RNFL", RNFL_UM, 0.08, 1.3), ("GCIPL", GCIPL_UM, 0.025, 0.8)):
        values = {}
        for name, usual in sectors.items():
            own = upper if "S" in name else 2 * loss - upper if "I" in name else loss / 2
            share = build * (1 - reach * own).clip(0.4) * random.normal(1, noise * (1 + ill), count)
            values[f"{layer} {name}"] = usual * share
            limits = 1 - np.array([1.64, 2.33]) * np.hypot(0.045, noise)
            table[f"{layer} {name} colour"] = np.array(["green", "yellow", "red"])[
                (share[:, None] < limits).sum(axis=1)
            ]
        every = np.array(list(values.values()))
        values[f"{layer} average"] = every.mean(axis=0) + random.normal(0, 0.7, count)
        if layer == "GCIPL":
            values["GCIPL minimum"] = every.min(axis=0) - random.gamma(2, 0.7 + 8 * loss)
        table |= {name: each.round() for name, each in values.items()}
    return pd.DataFrame(table)


SYNTHETIC = Synthetic(synthetic_oct, {"md": "MD"})
