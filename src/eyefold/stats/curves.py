"""ROC, precision-recall, calibration and decision curves of risks against a true/false outcome."""

import numpy as np
from scipy.special import expit, logit, ndtri, stdtrit

MOST_POINTS = 1500
Z95 = float(ndtri(0.975))


def _counts(risks: np.ndarray, positive: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """True and false positives as the threshold falls, thinned to what a figure can show."""
    order = np.argsort(-risks, kind="stable")
    ends = np.flatnonzero(np.append(np.diff(risks[order]) != 0, True))
    ends = ends[np.unique(np.linspace(0, len(ends) - 1, MOST_POINTS).round().astype(int))]
    true = np.cumsum(positive[order])[ends]
    return true, ends + 1 - true


def roc_curve(risks: np.ndarray, positive: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """1 − specificity, and sensitivity."""
    true, false = _counts(risks, positive)
    return np.append(0, false / max(false[-1], 1)), np.append(0, true / max(true[-1], 1))


def precision_recall_curve(risks: np.ndarray, positive: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    true, false = _counts(risks, positive)
    return true / max(true[-1], 1), true / (true + false)


def calibration_curve(risks: np.ndarray, positive: np.ndarray, patients: np.ndarray) -> np.ndarray:
    """Rows of mean risk, observed share, and its Wilson limits, in groups of like risk.

    The limits count a group's patients, not its rows, which errs on the wide side for fellow eyes.
    """
    groups = np.array_split(np.argsort(risks, kind="stable"), int(np.clip(len(np.unique(patients)) // 15, 2, 10)))
    risk, share, n = np.array(
        [(risks[g].mean(), positive[g].mean(), len(np.unique(patients[g]))) for g in groups if len(g)]
    ).T
    centre, half = share + Z95**2 / (2 * n), Z95 * np.sqrt(share * (1 - share) / n + Z95**2 / (4 * n**2))
    return np.array([risk, share, (centre - half) / (1 + Z95**2 / n), (centre + half) / (1 + Z95**2 / n)])


def calibration_slope(risks: np.ndarray, positive: np.ndarray, patients: np.ndarray) -> tuple[float, float, float]:
    """The slope of the outcome on the risks' log-odds, with its 95% interval. Below 1 means over-confident."""
    if positive.all() or not positive.any() or risks[positive].min() >= risks[~positive].max() or np.ptp(risks) == 0:
        return np.nan, np.nan, np.nan
    from scipy.optimize import minimize

    design = np.column_stack([logit(risks.clip(1e-12, 1 - 1e-12)), np.ones(len(risks))])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds = design @ weights
        return (np.logaddexp(0, odds) - positive * odds).mean(), design.T @ (expit(odds) - positive) / len(risks)

    weights = minimize(loss, np.zeros(2), jac=True, tol=1e-9).x
    se = logistic_standard_errors(design, positive, weights, patients)[0]
    freedom = max(len(np.unique(patients)) - 2, 1)  # a sandwich error runs low with few patients
    margin = stdtrit(freedom, 0.975) * np.sqrt(1 + 2 / freedom) * se
    return float(weights[0]), float(weights[0] - margin), float(weights[0] + margin)


def logistic_standard_errors(
    design: np.ndarray, positive: np.ndarray, weights: np.ndarray, patients: np.ndarray, penalty: float = 0.0
) -> np.ndarray:
    """Sandwich errors clustered by patient. An L2 `penalty` counts as a prior, so shrinkage does not narrow them."""
    risks, ridge = expit(design @ weights), penalty * np.eye(len(weights))
    bread = np.linalg.pinv(design.T @ (design * (risks * (1 - risks))[:, None]) + ridge, hermitian=True)
    scores = np.zeros((patients.max() + 1, len(weights)))
    np.add.at(scores, patients, design * (positive - risks)[:, None])
    return np.sqrt(np.abs(np.diag(bread @ (scores.T @ scores + ridge) @ bread)))


def net_benefit(risks: np.ndarray, positive: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Vickers and Elkin's decision curve: true positives per eye, less false ones weighted by the threshold's odds."""
    true, false = (side.sum() - np.searchsorted(np.sort(risks[side]), thresholds) for side in (positive, ~positive))
    return (true - false * thresholds / (1 - thresholds)) / len(risks)
