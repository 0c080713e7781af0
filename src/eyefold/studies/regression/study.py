"""The regression study: its methods, and the way to each of its reports."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from eyefold.core.cohort import Cohort
from eyefold.core.errors import EyefoldError, suggestion
from eyefold.core.findings import Findings
from eyefold.core.validation import validated
from eyefold.engine.regressor import Regressor, RegressorSettings, fit_plain, fit_regressor, measured, uncorrelated
from eyefold.engine.table_model import EachSet
from eyefold.engine.tuning import Search, Tuned
from eyefold.readers.settings import Needs
from eyefold.studies.paired_runs import paired_findings
from eyefold.studies.protocol import (
    MAIN,
    OUT_OF_FOLD,
    Candidate,
    Evidence,
    Opened,
)
from eyefold.studies.regression.synthetic import SYNTHETIC
from eyefold.studies.summary import summary_of
from eyefold.studies.table_study import TableStudy

TITLES = {"ridge_boosting": "ridge with boosting", "boosting": "gradient boosting", "ridge": "ridge regression"}
REDUCED = "uncorrelated"
TUNABLE = ("model.trees", "model.depth", "model.lr")
FEWEST_EYES = 20


class Regression(TableStudy):
    needs = Needs("none", "listed", "required", images=False)
    synthetic, reports = SYNTHETIC, "eyefold.studies.regression.reports"
    models, honours = ("ridge_boosting", "boosting"), ("search", "report.by")

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__(config)
        self.model, self.search = (
            config["model"],
            validated(Search, config["search"], "search") if config.get("search") else None,
        )
        self.settings = self._tuned({})
        for params in self.search.extremes() if self.search else ():
            self._tuned(params)

    def _tuned(self, params: dict[str, Any]) -> RegressorSettings:
        for key in set(params) - set(TUNABLE):
            raise EyefoldError(f"search.space: there is no setting {key} to tune.\n{suggestion(key, TUNABLE)}")
        return validated(
            RegressorSettings, self.model | {key.removeprefix("model."): params[key] for key in params}, "model"
        )

    @staticmethod
    def included(cohort: Cohort) -> Cohort:
        missing = cohort.columns[list(cohort.targets)].isna()
        if missing.any(axis=1).all():
            raise EyefoldError(
                f"No row has every target; {missing.sum().idxmax()} is missing most.\nCheck data.targets."
            )
        return cohort.without(missing.any(axis=1).to_numpy(), "with a missing target")

    def candidates(self, cohort: Cohort, start: None) -> list[Candidate]:
        if len(cohort.first_of_eye) < FEWEST_EYES:
            raise EyefoldError(
                f"{len(cohort.first_of_eye)} eyes are too few for a 90% interval.\nGive {FEWEST_EYES} or more."
            )
        for name in (name for name in cohort.targets if cohort.columns[name].nunique() < 2):
            raise EyefoldError(
                f"The target {name} has one value, so there is nothing to predict.\nTake it out of data.targets."
            )
        title, ridge = TITLES[self.settings.kind], RegressorSettings("ridge")
        found = [Candidate(MAIN, title, self._main(), self.search.trials if self.search else 1, refit=True)]
        if len(uncorrelated(cohort)) < len(cohort.features):
            found.append(
                Candidate(
                    REDUCED, "without correlated features", EachSet(partial(_fit_on, uncorrelated, self.settings)), 1
                )
            )
        found.append(
            Candidate("ridge", TITLES["ridge"], EachSet(partial(fit_regressor, ridge)), 0.1, refit=True, baseline=True)
        )
        if (
            (age := cohort.provenance.roles.get("age"))
            and age not in cohort.targets
            and cohort.columns[age].nunique() > 1
        ):
            alone = EachSet(partial(_fit_on, lambda _: (age,), ridge))
            found.append(Candidate("age", "age alone", alone, 0.1, refit=True, baseline=True))
        return found

    def _main(self) -> EachSet | Tuned:
        def method(fit: Callable[..., Regressor], params: dict[str, Any], threads: bool = True) -> EachSet:
            return EachSet(partial(fit, self._tuned(params)), threads)

        if not self.search:
            return method(fit_regressor, {})
        start = {key: self.model[key.removeprefix("model.")] for key in self.search.space}
        return Tuned(
            self.search, start, partial(method, fit_plain, threads=False), _mean_r2, partial(method, fit_regressor)
        )

    def expected_cost(self, cohort: Cohort, training_sets: int) -> str | None:
        return self.search.cost(training_sets) if self.search else None

    def summary(self, evidence: Evidence, findings: Findings) -> dict[str, Any]:
        own = findings.metrics.query(f"method == '{MAIN}' and split == '{OUT_OF_FOLD}' and target == 'all'")
        return summary_of(evidence, findings, own, "r2")

    @staticmethod
    def compare(runs: Sequence[Opened]) -> Findings:
        def absolute_errors(frame: pd.DataFrame) -> pd.DataFrame:
            errors = pd.DataFrame(
                {f"MAE of {name}": (frame[f"predicted_{name}"] - frame[name]).abs() for name in targets(runs[0])}
            )
            return pd.concat([errors.mean(axis=1).rename("mean absolute error"), errors], axis=1)

        def targets(run: Opened) -> list[str]:
            return sorted(run.record["input"]["targets"])

        return paired_findings(runs, targets, absolute_errors)


def _fit_on(
    choose: Callable[[Cohort], tuple[str, ...]], settings: RegressorSettings, cohort: Cohort, seed: int
) -> Regressor:
    return fit_regressor(settings, replace(cohort, features=choose(cohort)), seed)


def _mean_r2(model: Regressor, cohort: Cohort) -> float:
    values = measured(cohort)
    errors = ((model.values(model.inputs(cohort)) - values) ** 2).mean(axis=0)
    return float(np.mean(1 - errors / np.maximum(values.var(axis=0), 1e-24)))
