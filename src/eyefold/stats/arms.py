"""Whether two arms' outcomes differ at all: on average, or in a way that depends on the patient."""

import numpy as np

FLIPS, MOST_COMPONENTS = 4000, 5


def arm_tests(
    inputs: np.ndarray, outcome: np.ndarray, first: np.ndarray, patients: np.ndarray
) -> tuple[float, float, float]:
    """The first arm's adjusted advantage, its p, and the p of the strongest interaction with any feature or component.

    Each patient's part in a score statistic has its sign flipped at random, which allows for fellow eyes, unequal
    spreads, and for trying every feature. The outcome is adjusted by a ridge fit that knows nothing of the arms.
    """
    rows, centred = len(outcome), inputs - inputs.mean(axis=0)
    left, singular, _ = np.linalg.svd(centred, full_matrices=False)
    shrinkage = singular**2 / (singular**2 + np.geomspace(0.1, 1e4, 16)[:, None])
    outcome, arm = outcome - outcome.mean(), first - first.mean()
    residuals = outcome - (shrinkage * (outcome @ left)) @ left.T
    best = ((residuals**2).sum(axis=1) / np.maximum(rows - 1 - shrinkage.sum(axis=1), 1e-9) ** 2).argmin()  # GCV
    residual, adjusted_arm = residuals[best], arm - (shrinkage[best] * (arm @ left)) @ left.T
    effect = arm @ residual / (arm @ adjusted_arm)
    directions = np.column_stack([left[:, : min(MOST_COMPONENTS, (singular > 1e-8).sum())], centred])
    # Centred in each arm, so that an average effect cannot pass for an interaction.
    for side in (first, ~first):
        directions[side] -= directions[side].mean(axis=0)
    parts = np.column_stack([arm * residual, directions * (arm * (residual - effect * adjusted_arm))[:, None]])
    patients = np.unique(patients, return_inverse=True)[1]
    sums = np.zeros((patients.max() + 1, parts.shape[1]))
    np.add.at(sums, patients, parts)
    sums /= np.maximum(np.linalg.norm(sums, axis=0), 1e-12)
    random = np.random.default_rng(0)
    flipped = np.abs(
        np.concatenate([(2.0 * random.integers(2, size=(FLIPS // 20, len(sums))) - 1) @ sums for _ in range(20)])
    )
    found = np.abs(sums.sum(axis=0)) - 1e-9
    beaten = (flipped[:, 0] >= found[0]).sum(), (flipped[:, 1:].max(axis=1) >= found[1:].max()).sum()
    return float(effect), float(beaten[0] + 1) / (FLIPS + 1), float(beaten[1] + 1) / (FLIPS + 1)
