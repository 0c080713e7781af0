"""Studies name their methods and turn predictions into findings. Each has a package and a line here."""

import pkgutil
from typing import TYPE_CHECKING

from eyefold.core.errors import EyefoldError, suggestion

if TYPE_CHECKING:
    from eyefold.studies.protocol import Study

STUDIES = {
    "diagnosis": "eyefold.studies.diagnosis.study:Diagnosis",
    "clustering": "eyefold.studies.clustering.study:Clustering",
    "staging": "eyefold.studies.staging.study:Staging",
    "regression": "eyefold.studies.regression.study:Regression",
    "treatment": "eyefold.studies.treatment.study:Treatment",
}


def study_type(name: str) -> "type[Study]":
    if name not in STUDIES:
        raise EyefoldError(f'There is no study "{name}".\n{suggestion(name, STUDIES)}')
    return pkgutil.resolve_name(STUDIES[name])
