"""A finished classifier: scorers, pooling per eye, calibration and threshold, alone or as the folds' ensemble."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from eyefold.core.cohort import EYE_KEYS, Cohort
from eyefold.core.protocols import Predictions, Scorer
from eyefold.estimators.calibration import Calibration
from eyefold.runs.models import write_model


@dataclass(frozen=True)
class Member:
    """What one training set gave. There are two scorers when images and a table are fused."""

    scorers: tuple[Scorer, ...]
    calibrations: dict[str, Calibration]  # by level
    thresholds: dict[str, float]  # by level; empty with more than two classes


def logits_by_level(scorers: Sequence[Scorer], cohort: Cohort) -> dict[str, np.ndarray]:
    return by_level(np.stack([scorer.logits(cohort) for scorer in scorers], axis=1), cohort)


def by_level(logits: np.ndarray, cohort: Cohort) -> dict[str, np.ndarray]:
    """An eye's logits are the mean of its rows' logits."""
    return {"eye": cohort.mean_by_eye(logits)} | ({} if cohort.images is None else {"scan": logits})


@dataclass(frozen=True)
class Classifier:
    classes: tuple[str, ...]
    members: tuple[Member, ...]

    def threshold(self, level: str = "eye") -> float | None:
        return float(np.mean([member.thresholds[level] for member in self.members])) if len(self.classes) == 2 else None

    def predict(self, cohort: Cohort) -> Predictions:
        risks: dict[str, list[np.ndarray]] = {}
        for member in self.members:
            for level, logits in logits_by_level(member.scorers, cohort).items():
                risks.setdefault(level, []).append(member.calibrations[level].probabilities(logits))
        return {level: self._frame(cohort, level, np.mean(each, axis=0)) for level, each in risks.items()}

    def _frame(self, cohort: Cohort, level: str, risks: np.ndarray) -> pd.DataFrame:
        threshold = self.threshold(level)
        calls = risks.argmax(axis=1) if threshold is None else (risks[:, 1] >= threshold).astype(int)
        who = cohort.rows[[*EYE_KEYS, "item", "label"]]
        if level == "eye":
            who = who.drop(columns="item").iloc[cohort.first_of_eye].reset_index(drop=True)
        columns = {f"probability_{name}": risks[:, index] for index, name in enumerate(self.classes)}
        return who.assign(prediction=pd.Series(np.array(self.classes)[calls], dtype="str"), **columns)

    def save(self, folder: Path) -> None:
        members = []
        for number, member in enumerate(self.members, 1):
            for place, scorer in enumerate(member.scorers, 1):
                scorer.save(scorer_folder(folder, number, place))
            calibrations = {level: asdict(calibration) for level, calibration in member.calibrations.items()}
            members.append(
                {"scorers": len(member.scorers), "calibrations": calibrations, "thresholds": member.thresholds}
            )
        write_model(folder, "classifier", {"classes": self.classes, "members": members})


def scorer_folder(folder: Path, member: int, place: int) -> Path:
    return folder / f"member{member}" / f"scorer{place}"


def ensemble(classifiers: Sequence[Classifier]) -> Classifier:
    """Averages the members' calibrated probabilities, and their thresholds."""
    return Classifier(classifiers[0].classes, tuple(member for each in classifiers for member in each.members))
