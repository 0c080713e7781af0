"""Write a study's generated cohort where a run can find it again."""

from pathlib import Path
from typing import Any

from eyefold.readers.folders import SYNTHETIC_MARK
from eyefold.runs.files import write_table, write_text
from eyefold.runs.folder import in_turn
from eyefold.studies.protocol import Synthetic

NOTICE = "This data is synthetic: eyefold generated it. Reports made from it say so for as long as this file is here.\n"


def write_synthetic_table(study: str, synthetic: Synthetic) -> dict[str, Any]:
    """Write `cohort.csv`, and `new_eyes.csv` for `predict` and `evaluate`; returns the `data.*` keys for the first."""
    folder = Path("checkpoints").absolute() / "synthetic_data" / study
    with in_turn(folder):
        write_text(folder / SYNTHETIC_MARK, NOTICE)
        for seed, name in enumerate(("cohort.csv", "new_eyes.csv")):
            if not (folder / name).exists():
                write_table(folder / name, synthetic.table(seed))
    return {"path": str(folder / "cohort.csv"), **synthetic.keys}
