"""From held-out scores to risks, and from risks to a decision."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax, softmax


@dataclass(frozen=True)
class Calibration:
    """Probabilities are `softmax(Σ slope · logits + offsets)`, with a slope for each source of logits."""

    slopes: tuple[float, ...]
    offsets: tuple[float, ...]

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """(rows, sources, classes) to (rows, classes)."""
        return softmax(np.einsum("rsc,s->rc", logits, self.slopes) + self.offsets, axis=1)


def fit_calibration(logits: np.ndarray, labels: np.ndarray, prevalence: np.ndarray) -> Calibration:
    """Platt scaling of (rows, sources, classes) logits, to risks in a population with this `prevalence`.

    A dozen held-out eyes can be separated perfectly, or backwards, by chance. So each slope, per standard
    deviation of its logits, has the weak prior `s / (1 + s²)^1.5`, which keeps it positive and finite.
    """
    from scipy.optimize import minimize

    rows, sources, classes = logits.shape
    logits = logits - logits.mean(axis=2, keepdims=True)
    centre = logits.mean(axis=0)
    sd = np.sqrt(2 * ((logits - centre) ** 2).sum(axis=2).mean(axis=0))
    per_sd = np.divide(1, sd, out=np.zeros(sources), where=sd > 1e-9)
    standard, truth = (logits - centre) * per_sd[:, None], np.eye(classes)[labels]
    weights = (prevalence / np.maximum(truth.mean(axis=0), 1e-12))[labels]

    def objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        slopes, offsets = np.exp(parameters[:sources]), parameters[sources:]
        log_risks = log_softmax(np.einsum("rsc,s->rc", standard, slopes) + offsets, axis=1)
        errors = (np.exp(log_risks) - truth) * weights[:, None]
        loss = -weights @ log_risks[np.arange(rows), labels] - (np.log(slopes) - 1.5 * np.log1p(slopes**2)).sum()
        by_slope = slopes * np.einsum("rsc,rc->s", standard, errors) - 1 + 3 * slopes**2 / (1 + slopes**2)
        return loss, np.concatenate([by_slope, errors.sum(axis=0)])

    start = np.concatenate([np.zeros(sources), np.log(prevalence)])
    bounds = [(-12, 6)] * sources + [(None, None)] * classes
    best = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-13}).x
    slopes = np.exp(best[:sources]) * per_sd
    return Calibration(tuple(slopes.tolist()), tuple((best[sources:] - slopes @ centre).tolist()))


def choose_threshold(risks: np.ndarray, diseased: np.ndarray, rule: str) -> float:
    """The risk at or above which to call disease, by `youden` or `specificity:0.95`; halfway between two risks seen."""
    distinct = np.unique(risks)
    cuts = np.append((distinct[:-1] + distinct[1:]) / 2, (distinct[-1] + 1) / 2)
    specificity = np.searchsorted(np.sort(risks[~diseased]), cuts) / max((~diseased).sum(), 1)
    if rule != "youden":
        return float(cuts[np.argmax(specificity >= float(rule.partition(":")[2]) - 1e-12)])
    youden = specificity - np.searchsorted(np.sort(risks[diseased]), cuts) / max(diseased.sum(), 1)
    # For calibrated risks the best cut is the prevalence, so that settles ties.
    tied = cuts[youden >= youden.max() - 1e-12]
    return float(tied[np.abs(tied - diseased.mean()).argmin()])
