"""The clustering study: its methods, and the way to each of its reports."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

from eyefold.core.cohort import Cohort
from eyefold.core.errors import EyefoldError, suggestion
from eyefold.core.findings import Findings
from eyefold.core.validation import validated
from eyefold.engine.clusters import MixtureSettings, fit_hierarchy, fit_k_means, fit_mixture
from eyefold.engine.table_model import EachSet
from eyefold.estimators.mixture.covariances import MODELS
from eyefold.readers.settings import Needs
from eyefold.studies.clustering.synthetic import SYNTHETIC
from eyefold.studies.cut_offs import cut_off_baselines
from eyefold.studies.paired_runs import accuracy, paired_findings
from eyefold.studies.protocol import (
    MAIN,
    OUT_OF_FOLD,
    Candidate,
    Evidence,
    Opened,
)
from eyefold.studies.summary import summary_of
from eyefold.studies.table_study import TableStudy


class Clustering(TableStudy):
    needs = Needs("optional", "measurements", images=False)
    synthetic, reports = SYNTHETIC, "eyefold.studies.clustering.reports"
    models, honours = ("mixture",), ("report.by",)

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__(config)
        lists = {key: config["model"][key] for key in ("components", "covariances")}
        lists = {key: value if isinstance(value, list) else [value] for key, value in lists.items()}
        lists["covariances"] = list(MODELS) if lists["covariances"] == ["all"] else lists["covariances"]
        self.settings = validated(MixtureSettings, config["model"] | lists, "model")
        for name in set(self.settings.covariances) - set(MODELS):
            raise EyefoldError(f"model.covariances: there is no model {name}.\n{suggestion(name, MODELS)}")

    @staticmethod
    def included(cohort: Cohort) -> Cohort:
        """Complete rows: filled-in values would pile up and make a cluster of their own."""
        missing = cohort.columns[list(cohort.features)].isna()
        if (incomplete := missing.any(axis=1)).mean() > 0.5:
            raise EyefoldError(
                f"Most rows lack a feature; {missing.sum().idxmax()} is missing in {missing.sum().max():,} of "
                f"{len(cohort):,}.\nLeave it out with data.exclude, or list the features in data.features."
            )
        return cohort.without(incomplete.to_numpy(), "with a missing feature")

    def candidates(self, cohort: Cohort, start: None) -> list[Candidate]:
        from eyefold.estimators.mixture.estimator import MOST_FEATURES, too_large

        if too_large(len(cohort), len(cohort.features)):
            raise EyefoldError(
                f"{len(cohort):,} rows of {len(cohort.features):,} features are too many for a mixture: it takes "
                f"{MOST_FEATURES} features, and rows × features² up to 500 million.\nList fewer in data.features."
            )

        def candidate(name: str, title: str, fit: Callable[..., Any], cost: float) -> Candidate:
            return Candidate(name, title, EachSet(partial(fit, self.settings)), cost, refit=True, baseline=name != MAIN)

        return [
            candidate(MAIN, "model-based clustering", fit_mixture, sum(self.settings.components)),
            candidate("k_means", "k-means", fit_k_means, 1),
            candidate("hierarchical", "hierarchical clustering", fit_hierarchy, 0.5),
            *(cut_off_baselines(cohort) if len(cohort.classes) == 2 else ()),
        ]

    def summary(self, evidence: Evidence, findings: Findings) -> dict[str, Any]:
        own = findings.metrics.query(f"method == '{MAIN}' and split == '{OUT_OF_FOLD}'")
        ranked_by = "ari" if "ari" in set(own["metric"]) else "stability"
        return summary_of(evidence, findings, own, ranked_by) | {"settings": asdict(self.settings)}

    @staticmethod
    def compare(runs: Sequence[Opened]) -> Findings:
        return paired_findings(runs, lambda _: ["label"], accuracy)
