"""Open a stored model by its registered kind. Only this table maps names in a run to code."""

import pkgutil
from pathlib import Path
from typing import Any

from eyefold.core.errors import EyefoldError
from eyefold.engine.classifier import Classifier, Member, scorer_folder
from eyefold.estimators.calibration import Calibration
from eyefold.runs.files import damaged
from eyefold.runs.models import SPECIFICATION, read_fields

# Imported only when met, so that a table model opens without torch.
KINDS = {
    "clusters": "eyefold.engine.clusters:Clusters",
    "map": "eyefold.engine.cluster_map:ClusterMap",
    "regressor": "eyefold.engine.regressor:Regressor",
    "arm_choice": "eyefold.engine.arm_choice:ArmChoice",
    "network": "eyefold.engine.network_scorer:NetworkScorer",
    "table": "eyefold.engine.table_scorer:TableScorer",
    "pixel_sum": "eyefold.engine.baselines:PixelSumScorer",
}


def load_model(folder: Path, accelerator: str = "cpu", trust: bool = False) -> Any:
    try:
        fields = read_fields(folder)
        if fields["kind"] in KINDS:
            return pkgutil.resolve_name(KINDS[fields["kind"]]).load(folder, accelerator, trust)
        if fields["kind"] != "classifier":
            raise EyefoldError(
                f'{folder} holds a model of the unknown kind "{fields["kind"]}".\nUpgrade eyefold to open it.'
            )
        members = [
            Member(
                tuple(
                    load_model(scorer_folder(folder, number, place + 1), accelerator, trust)
                    for place in range(member["scorers"])
                ),
                {level: Calibration(**values) for level, values in member["calibrations"].items()},
                member["thresholds"],
            )
            for number, member in enumerate(fields["members"], 1)
        ]
        return Classifier(tuple(fields["classes"]), tuple(members))
    except (KeyError, TypeError) as error:
        raise damaged(folder / SPECIFICATION) from error
