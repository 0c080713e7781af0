"""Points in the plane, coloured by group."""

from collections.abc import Sequence

import numpy as np

from eyefold.core.findings import Series

MOST_NAMED = 12


def clouds(points: np.ndarray, groups: np.ndarray, names: Sequence[str], unknown: str) -> list[Series]:
    """`groups` are places in `names`; those of -1 are grey and called `unknown`."""
    return [
        Series(
            points[groups == group, 0],
            points[groups == group, 1],
            label=unknown if group < 0 else names[group] * (len(names) <= MOST_NAMED),
            colour=None if group < 0 else int(group),
            style="cloud",
        )
        for group in np.unique(groups)
    ]
