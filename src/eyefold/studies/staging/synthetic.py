"""Generated corneas shaped like the paper's table: 3,156 eyes, 420 parameters, two ESIs. They model no real disease."""

import numpy as np
import pandas as pd

from eyefold.studies.protocol import Synthetic

# The paper's clusters had 256, 2,587, 264 and 81 eyes.
SHARES = np.array([256, 2587, 264, 81]) / 3188
SEVERITIES = np.array([0, 0.5, 5, 10])
FACTORS = 12


def synthetic_corneas(seed: int, eyes: int = 3156, parameters: int = 420, followed: int = 40) -> pd.DataFrame:
    """`true_stage` runs from I to IV. The first `followed` eyes have three visits, and some of them get worse."""
    device, random = np.random.default_rng(2018), np.random.default_rng(seed)
    loadings = device.normal(size=(FACTORS, parameters)) * np.geomspace(1, 0.35, FACTORS)[:, None]
    centres = np.outer(SEVERITIES, np.eye(FACTORS)[0]) * 1.6 + 7 * np.eye(FACTORS)[[1, 2, 3, 4]] * [
        [1.4],
        [0],
        [1],
        [1],
    ]
    eye = np.concatenate([np.arange(eyes), *[np.arange(followed)] * 2])
    visit = np.repeat([1, 2, 3], [eyes, followed, followed])
    first = random.choice(4, eyes, p=SHARES)[eye]
    stage = np.minimum(first + (visit - 1) * ((eye % 5 == 0) & (first > 0)), 3)
    factors = centres[stage] + random.normal(size=(eyes, FACTORS))[eye] + 0.2 * random.normal(size=(len(eye), FACTORS))
    values = factors @ loadings + 1.5 * random.normal(size=(len(eye), parameters))
    values = device.uniform(0, 500, parameters) + values * np.exp(device.normal(0, 1, parameters))
    table = pd.DataFrame(values.round(3), columns=[f"parameter_{number + 1}" for number in range(parameters)])
    esi = {
        f"ESI.{side}.": (5.5 * factors[:, 0] - 6 + 4 * random.standard_t(2.5, len(eye))).clip(0, 95).round()
        for side in ("Anterior", "Posterior")
    }
    patients = [f"synthetic{seed}-{number // 2:04}" for number in eye]
    who = {"patient": patients, "eye": np.array(["OD", "OS"])[eye % 2], "visit": visit}
    return pd.concat(
        [pd.DataFrame(who | {"true_stage": np.array(["I", "II", "III", "IV"])[stage]} | esi), table], axis=1
    )


SYNTHETIC = Synthetic(synthetic_corneas, {})
