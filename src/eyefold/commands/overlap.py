"""Catch patients and images that a model was trained on."""

import numpy as np
import pandas as pd

from eyefold.core.cohort import Cohort
from eyefold.core.errors import EyefoldError, counted, listing
from eyefold.readers.cells import plain_ids

CHOICES = ("refuse", "exclude", "different_people")


def seen_rows(cohort: Cohort, role: str) -> pd.DataFrame:
    """What a run remembers of its patients. Ids that only number a table's rows say nothing in another table."""
    rows = cohort.rows[["patient", "digest"]].drop_duplicates()
    return rows.assign(role=role, known=int(cohort.provenance.patients_known))


def without_seen(cohort: Cohort, seen: pd.DataFrame, choice: str, run_name: str) -> Cohort:
    if choice not in CHOICES:
        raise EyefoldError(f"overlap={choice} is not allowed.\nChoose from: {listing(CHOICES)}.")
    seen, patients = seen[seen["role"] != "reserved"], cohort.rows["patient"]
    same_data = cohort.rows["digest"].isin(seen["digest"][seen["digest"] != ""])
    ids = plain_ids(seen["patient"][seen["known"] == 1])
    same_id = plain_ids(patients).isin(ids) & cohort.provenance.patients_known & (choice != "different_people")
    found = patients.isin(patients[same_data | same_id]).to_numpy()
    if not found.any():
        return cohort
    if choice == "exclude" and not found.all():
        return cohort.without(np.asarray(found), "of patients whom the earlier run trained on")
    cause = (
        f"{cohort.rows['item'][same_data].iloc[0]} is identical to training data"
        if same_data.any()
        else "their ids match"
    )
    cure = "Give data of other patients" if found.all() else "Leave them out with overlap=exclude"
    cure += "." if same_data.any() else "; if the ids only coincide, use overlap=different_people."
    raise EyefoldError(
        f"{run_name} was trained on {counted(patients[found].nunique(), 'patient')} in this data "
        f"({listing(patients[found].unique(), 5)}): {cause}.\n{cure}"
    )
