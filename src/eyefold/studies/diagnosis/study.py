"""The diagnosis study: its methods, and the way to each of its reports."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from eyefold.core.cohort import Cohort
from eyefold.core.errors import EyefoldError
from eyefold.core.findings import Findings
from eyefold.core.protocols import Predictions
from eyefold.core.validation import validated
from eyefold.engine.classifier import Classifier, ensemble
from eyefold.engine.tuning import Search
from eyefold.readers.settings import DIAGNOSES
from eyefold.studies.diagnosis.candidates import Plan, candidates
from eyefold.studies.diagnosis.settings import Learner, threshold_rule
from eyefold.studies.protocol import Candidate, Evidence, ExplainSettings, HeldOut, Opened, ReportSettings


class Diagnosis:
    """Each report's module is imported when asked for, so that `predict` waits for none of them."""

    needs, synthetic = DIAGNOSES, None

    def __init__(self, config: dict[str, Any]) -> None:
        self.plan = Plan(
            main=Learner.from_config(config),
            comparators={name: Learner.from_config(other) for name, other in config["comparators"].items()},
            table=Learner.from_config(config["table_model"]),
            calibrate=validated(bool, config["calibrate"], "calibrate"),
            threshold=threshold_rule(config["threshold"]),
            search=validated(Search, config["search"], "search") if config.get("search") else None,
            config=config,
        )
        for params in self.plan.search.extremes() if self.plan.search else ():
            self.plan.tuned_learner(params)
        if self.plan.table.takes_images:
            raise EyefoldError("table_model must be a model for tables.\nUse logistic, mlp, random_forest or boosting.")

    @staticmethod
    def included(cohort: Cohort) -> Cohort:
        return cohort

    def candidates(self, cohort: Cohort, start: Classifier | None) -> list[Candidate]:
        return candidates(self.plan, cohort, start)

    def expected_cost(self, cohort: Cohort, training_sets: int) -> str | None:
        return self.plan.search.cost(training_sets) if self.plan.search else None

    def final_model(self, fold_models: Sequence[Classifier]) -> Classifier:
        return ensemble(fold_models)

    def findings(self, evidence: Evidence) -> Findings:
        from eyefold.studies.diagnosis.training_report import training_findings

        return training_findings(self.plan, evidence)

    def summary(self, evidence: Evidence, findings: Findings) -> dict[str, Any]:
        from eyefold.studies.diagnosis.training_report import summary

        return summary(evidence, findings)

    @staticmethod
    def flags(model: Classifier, cohort: Cohort) -> pd.Series | None:
        from eyefold.studies.diagnosis.table_models import flags

        return flags(model, cohort)

    @staticmethod
    def curves(predictions: Predictions, method: str) -> dict[str, pd.DataFrame]:
        from eyefold.studies.diagnosis.curves import summary_curves
        from eyefold.studies.diagnosis.scores import score_all

        return summary_curves(score_all(predictions, {method: method})["eye"][0])

    @staticmethod
    def evaluate(
        run: Opened, scored: HeldOut, predictions: Predictions, report: ReportSettings, external: bool
    ) -> Findings:
        from eyefold.studies.diagnosis.validation_report import validation_findings

        return validation_findings(run, scored, predictions, report, external)

    @staticmethod
    def explain(
        run: Opened, held_out: HeldOut, settings: ExplainSettings, out: Path, progress: Callable[[float, str], None]
    ) -> Findings:
        from eyefold.studies.diagnosis.explanation_report import explanation_findings

        return explanation_findings(run, held_out, settings, out, progress)

    @staticmethod
    def compare(runs: Sequence[Opened]) -> Findings:
        from eyefold.studies.diagnosis.comparison_report import comparison_findings

        return comparison_findings(runs)
