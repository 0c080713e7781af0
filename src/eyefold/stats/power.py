"""Power and sample size for two independent groups."""

from collections.abc import Callable

import numpy as np
from scipy import optimize, stats


def t_test_power(first: float, second: float, effect: float, alpha: float, sides: int) -> float:
    """For groups of these sizes whose means lie `effect` SDs apart."""
    freedom, shift = first + second - 2, effect / np.sqrt(1 / first + 1 / second)
    limit = stats.t.isf(alpha / sides, freedom)
    return float(
        stats.nct.sf(limit, freedom, shift) + (sides == 2) * np.nan_to_num(stats.nct.sf(limit, freedom, -shift))
    )


def auc_power(healthy: float, diseased: float, auc: float, null_auc: float, alpha: float, sides: int) -> float:
    """To tell `auc` from `null_auc`, with Hanley and McNeil's (1982) variance."""

    def se(area: float) -> float:
        pairs = (diseased - 1) * (area / (2 - area) - area**2) + (healthy - 1) * (2 * area**2 / (1 + area) - area**2)
        return float(np.sqrt((area * (1 - area) + pairs) / (healthy * diseased)))

    return float(stats.norm.cdf((abs(auc - null_auc) - stats.norm.isf(alpha / sides) * se(null_auc)) / se(auc)))


def group_size(power: Callable[[float, float], float], target: float) -> float:
    """The size of two equal groups that reaches the target power, before rounding up."""
    most = 4.0
    while power(most, most) < target:
        if (most := most * 2) > 1e9:
            return np.inf
    return 2.0 if power(2, 2) >= target else float(optimize.brentq(lambda n: power(n, n) - target, 2, most, xtol=1e-9))
