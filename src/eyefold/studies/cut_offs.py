"""The baselines of the unsupervised studies: one column and a cut-off, fitted to the labels."""

from functools import partial

from eyefold.core.cohort import Cohort
from eyefold.engine.clusters import fit_cut_off
from eyefold.engine.table_model import EachSet
from eyefold.studies.protocol import Candidate

# Only a training part with both classes can give a cut-off.
FEWEST_PATIENTS = 5


def cut_off_baselines(cohort: Cohort) -> list[Candidate]:
    """For the first class against the last."""
    if min(len(set(cohort.patients[cohort.labels == each])) for each in (0, len(cohort.classes) - 1)) < FEWEST_PATIENTS:
        return []
    columns = {("best_feature", "best single feature"): cohort.features}
    if (age := cohort.provenance.roles.get("age")) and cohort.columns[age].nunique() > 1:
        columns["age", "age alone"] = (age,)
    return [
        Candidate(*names, EachSet(partial(fit_cut_off, own)), 0.02, refit=True, baseline=True)
        for names, own in columns.items()
    ]
