"""The treatment study: its method, and the way to each of its reports."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from eyefold.core.cohort import Cohort
from eyefold.core.errors import EyefoldError, counted
from eyefold.core.findings import Findings
from eyefold.core.validation import validated
from eyefold.engine.arm_choice import NONE, ChoiceSettings, fit_choice
from eyefold.engine.table_model import EachSet
from eyefold.readers.settings import Needs
from eyefold.studies.cohort_section import class_titles
from eyefold.studies.paired_runs import paired_findings
from eyefold.studies.protocol import (
    MAIN,
    Candidate,
    Evidence,
    Opened,
)
from eyefold.studies.summary import summary_of
from eyefold.studies.table_study import TableStudy
from eyefold.studies.treatment.names import better_sign, require_baseline_features
from eyefold.studies.treatment.synthetic import SYNTHETIC

FEWEST_PATIENTS, MOST_EYES, MOST_FEATURES = 10, 20_000, 200


class Treatment(TableStudy):
    needs = Needs("arms", "listed", "required", images=False)
    synthetic, reports = SYNTHETIC, "eyefold.studies.treatment.reports"
    models = ("pcr",)

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__(config)
        self.settings, self.better = validated(ChoiceSettings, config["model"], "model"), config["data"]["better"]

    @staticmethod
    def included(cohort: Cohort) -> Cohort:
        if len(cohort.targets) > 1 or cohort.provenance.roles.get("before") in cohort.targets:
            raise EyefoldError(
                "A treatment is chosen for one outcome.\n"
                "Give one column in data.targets; for before minus after, give the later one there and the earlier "
                "one in data.before."
            )
        if NONE in map(str.casefold, cohort.classes):
            raise EyefoldError(
                f'An arm is called "{NONE}", which is the answer when no arm is recommended.\n'
                "Rename it, to control for example."
            )
        needed = [*cohort.targets, *filter(None, [cohort.provenance.roles.get("before")])]
        for place, title in enumerate(class_titles(cohort)):
            lost = cohort.columns[needed].isna().any(axis=1).to_numpy() & (cohort.labels == place)
            cohort = cohort.without(lost, f"with no outcome (dropouts of {title})")
        return cohort

    def candidates(self, cohort: Cohort, start: None) -> list[Candidate]:
        require_baseline_features(cohort)
        counts = [len(set(cohort.patients[cohort.labels == place])) for place in (0, 1)]
        if min(counts) < FEWEST_PATIENTS:
            raise EyefoldError(
                f"The arm {class_titles(cohort)[int(np.argmin(counts))]} has {counted(min(counts), 'patient')} with "
                f"an outcome.\nA regression needs {FEWEST_PATIENTS} or more."
            )
        if len(cohort) > MOST_EYES or len(cohort.features) > MOST_FEATURES:
            raise EyefoldError(
                f"{len(cohort):,} rows and {len(cohort.features):,} features are above the limits of {MOST_EYES:,} and "
                f"{MOST_FEATURES}.\nUse fewer, with data.where or data.features."
            )
        method = EachSet(partial(fit_choice, self.settings, better_sign(cohort, self.better)), threads=False)
        return [Candidate(MAIN, "principal component regression", method, 1, refit=True)]

    def summary(self, evidence: Evidence, findings: Findings) -> dict[str, Any]:
        from eyefold.studies.treatment.names import outcome_title

        own = findings.metrics.query(f"method == '{MAIN}' and target == 'all'")
        return summary_of(evidence, findings, own, "r2") | {
            "outcome": outcome_title(evidence.cohort),
            "arms": class_titles(evidence.cohort),
        }

    @staticmethod
    def compare(runs: Sequence[Opened]) -> Findings:
        from eyefold.studies.treatment.outcomes import as_treated

        def errors(frame: pd.DataFrame) -> pd.DataFrame:
            return (frame["outcome"] - as_treated(frame)).abs().to_frame("mean absolute error")

        return paired_findings(runs, lambda _: ["arm", "outcome"], errors)
