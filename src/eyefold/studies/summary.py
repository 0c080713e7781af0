"""The plain facts about a run that `run.json` keeps for later commands."""

from typing import Any

import pandas as pd

from eyefold.core.findings import Findings
from eyefold.studies.cohort_section import size_of
from eyefold.studies.profiles import cohort_profile
from eyefold.studies.protocol import MAIN, METHODS, Evidence


def summary_of(evidence: Evidence, findings: Findings, metrics: pd.DataFrame, ranked_by: str) -> dict[str, Any]:
    """`metrics` are the main method's own, one record each."""
    own = metrics.set_index("metric")[["value", "low", "high"]].astype(object)
    return {
        "method": MAIN,
        "titles": {name: trained.title for name, trained in evidence.trained.items()},
        "headline": findings.headline,
        "cautions": list(findings.cautions),
        "data": size_of(evidence.cohort),
        "synthetic": findings.synthetic,
        "ranked_by": ranked_by,
        "performance": own.where(own.notna(), None).T.to_dict(),
        "methods": next(list(section.blocks) for section in findings.sections if section.title == METHODS),
        "profile": cohort_profile(evidence.cohort),
    }
