"""A generated cohort shaped like the paper's: 741 eyes, 12 features, 7 rim widths. It models no real disease."""

import numpy as np
import pandas as pd

from eyefold.studies.protocol import Synthetic

# Sector → its degrees, and a healthy RNFL and rim width in µm.
SECTORS = {
    "T": (90, 74, 200),
    "TS": (40, 134, 270),
    "TI": (40, 145, 290),
    "N": (110, 75, 280),
    "NS": (40, 112, 300),
    "NI": (40, 105, 315),
}


def synthetic_rims(seed: int, eyes: int = 741) -> pd.DataFrame:
    random, (degrees, rnfl_um, rim_um) = np.random.default_rng(seed), np.array(list(SECTORS.values())).T
    age, refraction, disease = (
        random.normal(54, 13, eyes).clip(18, 90),
        random.normal(-1.7, 3.3, eyes),
        random.beta(1.2, 4, eyes),
    )
    left = (1 - disease[:, None] * [0.4, 1, 1.3, 0.4, 0.7, 0.7] * random.gamma(8, 1 / 8, (eyes, 6))).clip(0.15)
    rnfl = rnfl_um * (0.15 + 0.85 * left) * random.normal(1, 0.06, (eyes, 1)) * random.normal(1, 0.08, (eyes, 6))
    rim = (
        rim_um
        * left**1.3
        * (1 - 0.004 * (age[:, None] - 54))
        * random.normal(1, 0.11, (eyes, 1))
        * random.normal(1, 0.08, (eyes, 6))
    )
    md = random.normal(-0.5, 1.2, eyes) - 45 * (1 - left.mean(axis=1)) ** 1.5
    table = {
        "patient": [f"synthetic{seed}-{number:03}" for number in range(eyes)],
        "eye": random.choice(["OD", "OS"], eyes),
        "Age": age.round(),
        "SE": (4 * refraction).round() / 4,
        "MD": md.round(2),
        "PSD": (1.5 + 25 * left.std(axis=1) * random.gamma(8, 1 / 8, eyes)).clip(0, 20).round(2),
        "VFI": (101 + 2.9 * md + random.normal(0, 2.5, eyes)).clip(0, 100).round(),
    }
    for layer, values in (("RNFL", rnfl), ("BMO-MRW", rim)):
        table[f"{layer} G"] = (values @ degrees / 360).round()
        table |= {f"{layer} {name}": each.round() for name, each in zip(SECTORS, values.T, strict=True)}
    return pd.DataFrame(table)


SYNTHETIC = Synthetic(
    synthetic_rims, {"targets": ["BMO-MRW *"], "features": ["RNFL *", "Age", "SE", "MD", "PSD", "VFI"]}
)
