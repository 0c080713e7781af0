"""The mixture as a scikit-learn estimator."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from eyefold.estimators.mixture.agglomeration import merges, partition
from eyefold.estimators.mixture.covariances import MODELS, parameter_count
from eyefold.estimators.mixture.em import Gaussians, fit_em, quadratic_terms

MOST_AGGLOMERATED = 2000
MOST_FEATURES = 100
MOST_TERMS = 250_000_000


class ModelBasedClustering(DensityMixin, BaseEstimator):
    """Fit every covariance model at every number of components by EM, and keep the one with the highest BIC.

    `n_components` is a number or several; `models` are mclust's names, by default all 14. `random_state` draws the
    2,000 rows that give the start when there are more.

    After `fit`: `bic_` (components × models, in mclust's sign; NaN where the fit is singular), and the winner's
    `model_`, `n_components_`, `weights_`, `means_`, `covariances_`, `log_likelihood_` and `labels_`.
    """

    def __init__(
        self,
        n_components: int | Sequence[int] = 2,
        models: Sequence[str] = MODELS,
        tol: float = 1e-5,
        max_iter: int = 1000,
        random_state: Any = 0,
    ) -> None:
        self.n_components, self.models, self.tol = n_components, models, tol
        self.max_iter, self.random_state = max_iter, random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        data = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        counts = sorted(set(np.atleast_1d(self.n_components).tolist()))
        models = [self.models] if isinstance(self.models, str) else list(self.models)
        rows, features = data.shape
        if not models or set(models) - set(MODELS):
            raise ValueError(f"models must be among {', '.join(MODELS)}")
        if not counts or counts[0] < 1 or counts[0] > rows:
            raise ValueError(f"n_components must lie between 1 and n_samples = {rows}")
        if too_large(rows, features):
            raise ValueError(f"{rows:,} rows of {features:,} features are too many; use fewer features")
        centre, variances = data.mean(axis=0), data.var(axis=0)
        terms = quadratic_terms(data - centre)
        started = np.sort(check_random_state(self.random_state).permutation(rows)[:MOST_AGGLOMERATED])
        steps, table, best = merges(data[started]), np.full((len(counts), len(models)), np.nan), None
        with np.errstate(all="ignore"):
            for row, count in enumerate(count for count in counts if count <= len(started)):
                start = np.zeros((count, rows))
                start[partition(steps, count), started] = 1
                for column, model in enumerate(models):
                    if found := fit_em(model, terms, variances, start, self.tol, self.max_iter):
                        table[row, column] = 2 * found[1][-1] - parameter_count(model, count, features) * np.log(rows)
                        if best is None or table[row, column] > best[0] + 1e-6:  # a tie goes to the simpler model
                            best = table[row, column], model, *found
        if best is None:
            raise ValueError("every fit is singular; use fewer components or features")
        _, self.model_, fitted, history = best
        self.bic_ = pd.DataFrame(table, pd.Index(counts, name="components"), models)
        self.weights_, self.means_, self.covariances_ = fitted.weights, fitted.means + centre, fitted.covariances.copy()
        self.n_components_, self.log_likelihood_, self.n_iter_ = len(fitted.weights), history[-1], len(history)
        self.labels_ = fitted.posterior(terms)[0].argmax(axis=0)
        return self

    def _posterior(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self)
        data = validate_data(self, X, dtype=np.float64, reset=False)
        return Gaussians(self.weights_, self.means_, self.covariances_).score(data)

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._posterior(X)[0]

    def predict(self, X: Any) -> np.ndarray:
        return self.predict_proba(X).argmax(axis=1)

    def fit_predict(self, X: Any, y: Any = None) -> np.ndarray:
        return self.fit(X).labels_

    def score_samples(self, X: Any) -> np.ndarray:
        return self._posterior(X)[1]

    def score(self, X: Any, y: Any = None) -> float:
        return float(self.score_samples(X).mean())


def too_large(rows: int, features: int) -> bool:
    return features > MOST_FEATURES or rows * features**2 / 2 > MOST_TERMS
