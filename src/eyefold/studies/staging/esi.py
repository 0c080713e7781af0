"""The Casia's Ectasia Status Index, which names and scores clusters but is never a feature."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from eyefold.core.cohort import Cohort

ESI = r"(?<![A-Za-z])(ESI|esi)(?![A-Za-z])"
# The device's other screening verdicts, as its export names them.
VERDICTS = ESI + r"|(?i:^(Score\W*(Anterior|Posterior)\W*|KPI|KCI|Result(\W*\d+)?)$)"
CLASSES = ("normal", "suspect", "keratoconus")
TITLES = ("ESI 0–4", "ESI 5–29", "ESI 30 and over")


def esi_classes(cohort: Cohort) -> np.ndarray:
    """Each row's place in CLASSES by its highest ESI, or -1."""
    highest = cohort.columns[[name for name in cohort.targets if re.search(ESI, name)]].max(axis=1).to_numpy(float)
    return np.where(np.isnan(highest), -1, np.digitize(highest, [5, 30]))


def with_esi_labels(cohort: Cohort) -> Cohort:
    """ESI classes stand in for diagnoses where the table has none."""
    if (cohort.labels >= 0).any() or (classes := esi_classes(cohort)).max() < 0:
        return cohort
    labels = pd.Series(np.array([*CLASSES, ""])[classes], dtype="str").groupby(cohort.eyes).transform("first")
    return replace(cohort, classes=CLASSES, rows=cohort.rows.assign(label=labels))
