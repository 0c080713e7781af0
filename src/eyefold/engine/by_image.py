"""`cv=by_image`: treat each scan as a patient of its own, then put the predictions back under their real owners."""

from dataclasses import replace

import numpy as np
import pandas as pd

from eyefold.core.cohort import EYE_KEYS, Cohort
from eyefold.core.protocols import Predictions

PREFIX = "by_image/"


def scans_as_patients(cohort: Cohort) -> Cohort:
    return replace(
        cohort, rows=cohort.rows.assign(patient=pd.Series(np.arange(len(cohort))).astype("str").str.zfill(9))
    )


def with_real_patients(predictions: Predictions, cohort: Cohort) -> Predictions:
    """An eye's scans lie in several folds, so its fold is 0, its numbers are means and its call is their majority."""
    scans = predictions["scan"]
    scans = scans.assign(patient=cohort.rows["patient"].to_numpy()[scans["patient"].astype(int)])
    keys, numbers = ["method", "repeat", *EYE_KEYS], list(scans.select_dtypes("floating"))
    # Ties go to the call of the scan that was most confident.
    ordered = scans.iloc[np.argsort(-scans[numbers].max(axis=1).to_numpy(), kind="stable")].drop(columns="item")
    words = [name for name in ordered.columns if name not in (*keys, *numbers, "fold")]
    how = dict.fromkeys(numbers, "mean") | dict.fromkeys(words, lambda cells: cells.value_counts(sort=False).idxmax())
    eyes = ordered.groupby(keys).agg(how).reset_index().assign(fold=0)
    return {"eye": eyes[predictions["eye"].columns], "scan": scans}
