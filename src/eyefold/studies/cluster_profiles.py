"""What sets clusters apart, which is all that there is to explain about them."""

import numpy as np
import pandas as pd

from eyefold.core.cohort import Cohort
from eyefold.core.findings import Estimates, Figure, Table
from eyefold.studies.wording import figures

MOST_FEATURES, MOST_PANELS = 14, 6


def profile_blocks(cohort: Cohort, clusters: np.ndarray) -> tuple[list[Table | Figure], list[str]]:
    """For each eye's cluster, counted from 1; also the features in order of how much the clusters explain."""
    values = pd.DataFrame(cohort.mean_by_eye(cohort.columns[list(cohort.features)].to_numpy()), columns=cohort.features)
    groups = values[clusters > 0].groupby(clusters[clusters > 0])
    means, spreads = groups.mean(), groups.std()
    shifts = ((means - values.mean()) / values.std()).fillna(0)
    ranked = list((shifts**2).mul(groups.size(), axis=0).sum().sort_values(ascending=False, kind="stable").index)
    top = ranked[:MOST_FEATURES]
    shown = pd.DataFrame({"Feature": top})
    for cluster, size in groups.size().items():
        shown[f"Cluster {cluster} (n = {size:,})"] = [
            f"{figures(means.loc[cluster, name])} ± {figures(spreads.loc[cluster, name])}" for name in top
        ]
    data = pd.concat({"mean": means[ranked].stack(), "sd": spreads[ranked].stack()}, axis=1)
    caption = f"Mean ± SD of the {len(top)} features that differ most between clusters."
    blocks: list[Table | Figure] = [Table("clusters", caption, data.reset_index(names=["cluster", "feature"]), shown)]
    panels = [
        Estimates(
            f"Cluster {cluster}",
            "Mean less the cohort's, in SDs",
            top,
            row[top].to_numpy(),
            reference=0,
            reach=1.05 * shifts.abs().max(axis=None),
        )
        for cluster, row in shifts.head(MOST_PANELS).iterrows()
    ]
    return blocks + [Figure("clusters", "How each cluster differs from the whole cohort.", panels)] * (
        len(means) > 1
    ), ranked
