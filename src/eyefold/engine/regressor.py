"""Several numbers predicted at once, by ridge regression, boosted trees or both, each with a conformal interval."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Literal

import numpy as np
import pandas as pd
from annotated_types import Ge, Gt, Le

from eyefold.core.cohort import Cohort
from eyefold.core.protocols import Predictions
from eyefold.core.splits import derive_seed, patient_folds
from eyefold.engine.table_model import TableModel, fit_encoder, row_inputs, who
from eyefold.estimators.predictors import Trees
from eyefold.estimators.shared_trees import fit_shared_trees

COVERAGE = 0.9
PENALTIES = np.geomspace(0.01, 10_000, 13)
MOST_CORRELATED = 0.8
STAGES = 10
INNER_FOLDS = 3
ENOUGH_ERRORS = 2000  # for the interval; no further inner fold is fitted


@dataclass(frozen=True)
class RegressorSettings:
    kind: Literal["ridge_boosting", "boosting", "ridge"]
    trees: Annotated[int, Ge(1)] = 1
    depth: Annotated[int, Ge(1), Le(12)] = 1
    lr: Annotated[float, Gt(0), Le(1)] = 1
    select: Literal["all"] = "all"


@dataclass(frozen=True)
class Regressor(TableModel):
    kind: ClassVar[str] = "regressor"
    targets: tuple[str, ...]
    weights: np.ndarray  # (terms, targets)
    offsets: np.ndarray
    trees: Trees | None
    half_widths: np.ndarray

    def values(self, inputs: np.ndarray) -> np.ndarray:
        return inputs @ self.weights + self.offsets + (self.trees.sums(inputs) if self.trees else 0)

    def outputs(self, cohort: Cohort) -> pd.DataFrame:
        values = self.values(self.inputs(cohort))
        parts = {"predicted": values, "low": values - self.half_widths, "high": values + self.half_widths}
        return pd.concat(
            [pd.DataFrame(each, columns=self.targets).add_prefix(f"{name}_") for name, each in parts.items()], axis=1
        )

    def predict(self, cohort: Cohort) -> Predictions:
        table = who(cohort).join(pd.DataFrame(measured(cohort), columns=cohort.targets)).join(self.outputs(cohort))
        columns = [prefix + name for name in self.targets for prefix in ("", "predicted_", "low_", "high_")]
        return {"eye": table[[*who(cohort), *(name for name in columns if name in table)]]}


def measured(cohort: Cohort) -> np.ndarray:
    """(eyes, targets)"""
    return cohort.mean_by_eye(cohort.columns[list(cohort.targets)].to_numpy(float))


def uncorrelated(cohort: Cohort) -> tuple[str, ...]:
    """The features, less one of each pair correlated above 0.8: the one that is more like the rest."""
    encoder = fit_encoder(cohort)
    owners = [term.column for term in encoder.terms]
    likeness = (
        pd.DataFrame(row_inputs(encoder, cohort)).corr().abs().fillna(0).set_axis(owners).set_axis(owners, axis=1)
    )
    likeness = likeness.groupby(level=0, sort=False).max().T.groupby(level=0, sort=False).max()
    likeness = likeness.mask(np.eye(len(likeness), dtype=bool), 0)
    while likeness.max(axis=None) > MOST_CORRELATED:
        dropped = likeness[list(likeness.stack().idxmax())].sum().idxmax()
        likeness = likeness.drop(index=dropped, columns=dropped)
    return tuple(likeness.index)


def fit_plain(settings: RegressorSettings, cohort: Cohort, seed: int) -> Regressor:
    """With all its trees, and no interval yet."""
    from sklearn.ensemble import GradientBoostingRegressor
    from sklearn.linear_model import RidgeCV

    encoder, values = fit_encoder(cohort), measured(cohort)
    inputs, zeros = cohort.mean_by_eye(row_inputs(encoder, cohort)), np.zeros(values.shape[1])
    if settings.kind == "boosting":
        options = {"n_estimators": settings.trees, "max_depth": settings.depth, "learning_rate": settings.lr}
        boosters = [GradientBoostingRegressor(**options, random_state=seed).fit(inputs, each) for each in values.T]
        return Regressor(
            encoder, cohort.targets, np.outer(inputs[0], zeros), zeros, Trees.from_regressors(boosters), zeros
        )
    ridge = RidgeCV(PENALTIES, alpha_per_target=True).fit(inputs, values)
    model = Regressor(
        encoder, cohort.targets, ridge.coef_.reshape(len(zeros), -1).T, ridge.intercept_ + zeros, None, zeros
    )
    if settings.kind == "ridge":
        return model
    left_over = values - model.values(inputs)
    return replace(model, trees=fit_shared_trees(inputs, left_over, settings.trees, settings.depth, settings.lr, seed))


def _first_trees(model: Regressor, count: int) -> Regressor:
    if not model.trees or not count:
        return replace(model, trees=None)
    end = np.append(model.trees.roots, len(model.trees.left))[count]
    nodes = {
        name: getattr(model.trees, name)[:end] for name in ("feature", "threshold", "left", "right", "rows", "values")
    }
    return replace(model, trees=replace(model.trees, roots=model.trees.roots[:count], **nodes))


def fit_regressor(settings: RegressorSettings, cohort: Cohort, seed: int) -> Regressor:
    """Inner folds by patient say how many trees to keep on top of ridge, and give the errors for the interval."""
    counts = np.unique(np.linspace(0, settings.trees, STAGES + 1).round().astype(int))
    staged, errors = settings.kind == "ridge_boosting", []
    for split in patient_folds(cohort, min(INNER_FOLDS, cohort.patients.max() + 1), derive_seed(seed, 1)):
        inner, held_out = (
            fit_plain(settings, cohort.take(split.train), derive_seed(seed, 2, split.fold)),
            cohort.take(split.test),
        )
        inputs, stages = inner.inputs(held_out), [_first_trees(inner, count) for count in counts] if staged else [inner]
        errors.append(np.array([each.values(inputs) for each in stages]) - measured(held_out))
        if sum(each.shape[1] for each in errors) >= ENOUGH_ERRORS:
            break
    sizes = np.abs(np.concatenate(errors, axis=1))  # (stages, eyes, targets)
    best = ((sizes**2).mean(axis=1) / np.maximum((sizes[0] ** 2).mean(axis=0), 1e-24)).sum(axis=1).argmin()
    model = fit_plain(settings, cohort, seed)
    rank = min(int(np.ceil((sizes.shape[1] + 1) * COVERAGE)), sizes.shape[1])
    return replace(
        _first_trees(model, counts[best]) if staged else model, half_widths=np.sort(sizes[best], axis=0)[rank - 1]
    )
