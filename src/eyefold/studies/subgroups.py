"""The groups that `report.by` names, and the stages of field loss."""

import math

import pandas as pd

from eyefold.core.cohort import Cohort
from eyefold.core.errors import EyefoldError, suggestion
from eyefold.readers.cells import squash

MOST_GROUPS = 20
MILLS_STAGES = {  # by their upper limits of mean deviation
    "Severe (below −20 dB)": -20,
    "Advanced (−12.01 to −20)": -12,
    "Moderate (−6.01 to −12)": -6,
    "Early (−0.01 to −6)": 0,
    "No loss (0 dB or above)": math.inf,
}


def field_stages(md_db: pd.Series) -> pd.Series:
    """A category ordered from no loss to severe, then unknown."""
    stages = pd.cut(md_db, [-math.inf, *MILLS_STAGES.values()], right=False, labels=list(MILLS_STAGES))
    return stages.cat.set_categories([*reversed(MILLS_STAGES), "Unknown"]).fillna("Unknown")


def subgroups(cohort: Cohort, name: str) -> pd.Series:
    """Each row's group, as an ordered category. A measurement is cut into thirds."""
    columns = {"eye": cohort.rows["eye"], "visit": cohort.rows["visit"]}
    roles = cohort.provenance.roles
    columns |= {
        str(key): cells for key, cells in cohort.columns.items() if key not in (roles.get("eye"), "eye", "visit")
    }
    columns |= {roles["eye"]: columns["eye"]} if "eye" in roles else {}
    found = [key for key in columns if key == name] or [key for key in columns if squash(key) == squash(name)]
    if not found:
        raise EyefoldError(f'report.by: there is no column "{name}".\n{suggestion(name, columns)}')
    cells = columns[found[0]].rename(found[0])
    if found[0] in (roles.get("patient"), roles.get("image"), roles.get("row")) or (
        cells.dtype != float and cells.nunique() > MOST_GROUPS
    ):
        raise EyefoldError(
            f'report.by: "{found[0]}" has {cells.nunique():,} values or names patients.\n'
            f"Choose a column of {MOST_GROUPS} groups at most."
        )
    if cells.dtype != float:
        groups = cells.mask(cells == "").astype("category")
    elif cells.nunique() <= 6:
        groups = cells.astype("category").cat.rename_categories("{:g}".format)
    else:
        groups = pd.qcut(cells, 3, duplicates="drop")
        groups = groups.cat.rename_categories(
            [
                f"{part.min():g} to {part.max():g}" if len(part) else str(key)
                for key, part in cells.groupby(groups, observed=False)
            ]
        )
    return groups.cat.add_categories("(missing)").fillna("(missing)").cat.remove_unused_categories()
