"""The staging study: its method, and the way to each of its reports."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from eyefold.core.cohort import Cohort
from eyefold.core.errors import EyefoldError
from eyefold.core.findings import Findings
from eyefold.core.validation import validated
from eyefold.engine.cluster_map import MapSettings, first_visits, fit_map
from eyefold.engine.table_model import EachSet
from eyefold.readers.settings import Needs
from eyefold.studies.cut_offs import cut_off_baselines
from eyefold.studies.paired_runs import accuracy, paired_findings
from eyefold.studies.protocol import (
    MAIN,
    Candidate,
    Evidence,
    Opened,
)
from eyefold.studies.staging.esi import CLASSES, ESI, VERDICTS, with_esi_labels
from eyefold.studies.staging.synthetic import SYNTHETIC
from eyefold.studies.summary import summary_of
from eyefold.studies.table_study import TableStudy

FEWEST_EYES, MOST_EYES = 40, 100_000


class Staging(TableStudy):
    needs = Needs("optional", "measurements", "optional", ESI, VERDICTS, images=False)
    synthetic, reports = SYNTHETIC, "eyefold.studies.staging.reports"
    models = ("tsne_map",)

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__(config)
        self.settings = validated(MapSettings, config["model"], "model")

    @staticmethod
    def included(cohort: Cohort) -> Cohort:
        # Eyes filled in with medians would all land on one spot, and look like a stage.
        sparse = cohort.columns[list(cohort.features)].isna().mean(axis=1).to_numpy() > 0.5
        if sparse.all():
            raise EyefoldError("Every row lacks most of the features.\nList those that were measured in data.features.")
        return with_esi_labels(cohort.without(sparse, "lacking most features"))

    def candidates(self, cohort: Cohort, start: None) -> list[Candidate]:
        eyes, fewest = len(first_visits(cohort)), max(FEWEST_EYES, 2 * self.settings.smallest_cluster)
        if not fewest <= eyes <= MOST_EYES or len(cohort.features) < 2:
            raise EyefoldError(
                f"A map takes {fewest} to {MOST_EYES:,} eyes and two or more features, not {eyes:,} eyes and "
                f"{len(cohort.features)}.\nChange the data, data.where or data.features."
            )
        main = Candidate(MAIN, "t-SNE and DBSCAN", EachSet(partial(fit_map, self.settings)), 1, refit=True)
        return [main, *(cut_off_baselines(cohort) if len(cohort.classes) == 2 or cohort.classes == CLASSES else ())]

    def summary(self, evidence: Evidence, findings: Findings) -> dict[str, Any]:
        from eyefold.studies.staging.structure import NO_STRUCTURE

        own = findings.metrics.query(f"method == '{MAIN}' and split == 'training'")
        in_use = [each for each in findings.cautions if each.startswith(NO_STRUCTURE)]
        return summary_of(evidence, findings, own, "stability") | {"cautions_in_use": in_use}

    @staticmethod
    def compare(runs: Sequence[Opened]) -> Findings:
        return paired_findings(runs, lambda _: ["label"], accuracy)
