"""What the studies that are not diagnoses share."""

from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from eyefold.core.cohort import Cohort
from eyefold.core.errors import EyefoldError, listing
from eyefold.core.findings import Findings, Section
from eyefold.core.protocols import Fitted, Predictions
from eyefold.engine.table_model import TableModel
from eyefold.studies.cohort_section import first_cautions, size_of
from eyefold.studies.profiles import shift_table
from eyefold.studies.protocol import (
    METHODS,
    RESERVED,
    Evidence,
    ExplainSettings,
    HeldOut,
    Opened,
    ReportSettings,
    Synthetic,
)

# Keys that not every study can honour, and their values when not set.
OPTIONAL_KEYS: dict[str, Any] = {
    "search": None,
    "init": None,
    "comparators": {},
    "calibrate": True,
    "threshold": "youden",
    "report.by": [],
    "report.prevalence": None,
}


class TableStudy:
    # The module with its `training_findings`, `validation_findings` and `explanation_findings`. It is imported when
    # asked for, so that `predict` does not wait for it.
    reports: ClassVar[str]
    synthetic: ClassVar[Synthetic | None]
    models: ClassVar[tuple[str, ...]]  # the kinds that it trains, which are also the names of their presets
    honours: ClassVar[tuple[str, ...]] = ()  # of OPTIONAL_KEYS

    def __init__(self, config: dict[str, Any]) -> None:
        if config["model"].get("kind") not in self.models:
            raise EyefoldError(
                f"The {config['study']} study cannot train a model of kind {config['model'].get('kind')}.\n"
                f"Use model={' or model='.join(self.models)}."
            )
        values = config | {f"report.{name}": value for name, value in config["report"].items()}
        for key, unset in OPTIONAL_KEYS.items():
            if key not in self.honours and values.get(key) != unset:
                raise EyefoldError(f"The {config['study']} study has no use for {key}.\nLeave it out.")

    def expected_cost(self, cohort: Cohort, training_sets: int) -> str | None:
        return None

    def final_model(self, fold_models: Sequence[Any]) -> Fitted:
        raise NotImplementedError("every candidate is refitted")

    def findings(self, evidence: Evidence) -> Findings:
        return import_module(self.reports).training_findings(self, evidence)

    @classmethod
    def evaluate(
        cls, run: Opened, scored: HeldOut, predictions: Predictions, report: ReportSettings, external: bool
    ) -> Findings:
        if report.prevalence or (report.by and "report.by" not in cls.honours):
            raise EyefoldError(
                f"This study has no use for report.{'prevalence' if report.prevalence else 'by'}.\nLeave it out."
            )
        return import_module(cls.reports).validation_findings(run, scored, predictions, report, external)

    @classmethod
    def explain(
        cls,
        run: Opened,
        held_out: HeldOut,
        settings: ExplainSettings,
        out: Path,
        progress: Callable[[float, str], None],
    ) -> Findings:
        progress(0, "Explaining")
        return import_module(cls.reports).explanation_findings(run, held_out, settings.target)

    @staticmethod
    def flags(model: TableModel, cohort: Cohort) -> pd.Series | None:
        return model.flags(cohort)

    @staticmethod
    def curves(predictions: Predictions, method: str) -> dict[str, pd.DataFrame]:
        return {}


def design_text(evidence: Evidence) -> str:
    cohort, cv = evidence.cohort, evidence.cv
    reserved = any(each.reason == RESERVED for each in cohort.provenance.exclusions)
    grouping = (
        "with all of a patient's data in one fold"
        if cohort.provenance.patients_known
        else "with neighbouring rows that appeared to come from one person in one fold, as there were no patient ids"
    )
    return (
        f"We analysed {size_of(cohort)}{', after reserving other patients for a later test' * reserved}. "
        f"Held-out results come from {cv.folds}-fold cross-validation"
        f"{f', repeated {cv.repeats} times' * (cv.repeats > 1)} (seed {evidence.seed}), {grouping}; every step was "
        "learnt again in each training part. Their intervals hold the fitted models fixed, so they leave out the "
        "variation from training again."
    )


def software_text() -> str:
    return f"Software: {', '.join(f'{name} {version(name)}' for name in ('eyefold', 'scikit-learn', 'scipy'))}."


def whom_evaluated(cohort: Cohort, external: bool) -> tuple[str, str]:
    """The split's name in the metrics, and the cohort in words."""
    which = "an external cohort" if external else "the reserved patients"
    return "external" if external else "reserved", f"{which} ({size_of(cohort)})"


def shift_section(run: Opened, scored: HeldOut, external: bool) -> tuple[Section, list[str]]:
    """How an evaluated cohort differs from the training data, and the cautions that every evaluation starts with."""
    cohort, summary = scored.cohort, run.record["summary"]
    differences, notable = shift_table(summary["profile"], cohort)
    cautions = [*first_cautions(cohort), *summary.get("cautions_in_use", ())]
    cautions += [f"This cohort differs from the training data in {listing(notable)}."] * bool(notable and external)
    cautions += ["The model was trained on synthetic data."] * (
        summary["synthetic"] and not cohort.provenance.synthetic
    )
    return Section("How the cohorts differ", [differences]), cautions


def evaluation_methods(run: Opened, text: str) -> Section:
    return Section(METHODS, [text, "The model was developed as follows.", *run.record["summary"]["methods"]])
