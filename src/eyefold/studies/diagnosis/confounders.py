"""Cautions about the data itself: a column that gives the label away, and groups that differ in age."""

import numpy as np
import pandas as pd

from eyefold.core.cohort import Cohort
from eyefold.core.errors import listing
from eyefold.stats.ranks import auc, auc_with_se
from eyefold.studies.cohort_section import class_titles

GIVEAWAY_AUC = 0.99
FEWEST_EYES = 20


def data_cautions(cohort: Cohort) -> list[str]:
    eyes = cohort.take(cohort.first_of_eye)
    return [*_giveaways(eyes), *_age_gap(eyes)] if len(eyes) >= FEWEST_EYES else []


def _giveaways(eyes: Cohort) -> list[str]:
    sides = [eyes.labels == label for label in range(len(eyes.classes) == 2, len(eyes.classes))]

    def separates(name: str, side: np.ndarray) -> bool:
        cells = eyes.columns[name]
        present = cells.notna().to_numpy()
        if abs(auc(present.astype(float), side) - 0.5) > 0.45:
            return True  # recorded for one group only
        if cells.dtype != float or cells.nunique() <= 4:
            shares = pd.Series(side).groupby(pd.factorize(cells)[0]).transform("mean").to_numpy()
            return auc(shares, side) >= GIVEAWAY_AUC - 0.03
        return abs(auc(cells.to_numpy()[present], side[present]) - 0.5) >= GIVEAWAY_AUC - 0.5

    found = [name for name in eyes.features if any(separates(name, side) for side in sides)]
    if not found:
        return []
    return [
        f"On its own, {'each of ' * (len(found) > 1)}{listing(found)} all but gives the diagnosis away. If it was "
        "recorded after the "
        f"diagnosis, or was used to make it, leave it out with data.exclude=[{','.join(found[:8])}]."
    ]


def _age_gap(eyes: Cohort) -> list[str]:
    if not (column := eyes.provenance.roles.get("age")):
        return []
    eyes = eyes.take(eyes.columns[column].notna().to_numpy())
    ages = eyes.columns[column]
    means = ages.groupby(eyes.labels).mean()
    if len(means) < 2 or means.min() == means.max():
        return []
    young, old = int(means.idxmin()), int(means.idxmax())
    both = np.isin(eyes.labels, (young, old))
    area, se = auc_with_se(ages.to_numpy()[both], eyes.labels[both] == old, eyes.patients[both])
    if not (area >= 0.6 and area - 1.96 * se > 0.5):
        return []
    titles = class_titles(eyes)
    return [
        f"The groups differ in age: a mean of {means[old]:.0f} in {titles[old]} against {means[young]:.0f} in "
        f"{titles[young]}. "
        f"Age alone tells them apart with an AUC of {area:.2f}, so a model can score well by learning age."
    ]
