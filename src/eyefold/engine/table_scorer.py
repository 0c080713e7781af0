"""A fitted table model: its encoder, and arrays or a third party's estimator."""

from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from eyefold.core.cohort import Cohort
from eyefold.core.errors import EyefoldError
from eyefold.core.plugins import import_target, require_trust
from eyefold.estimators.encoding import Encoder, feature_columns
from eyefold.estimators.predictors import VOTE_FLOOR, Layers, Trees
from eyefold.runs.files import damaged, write_bytes
from eyefold.runs.models import ARRAYS, read_arrays, read_fields, write_model

SKOPS = "estimator.skops"


@dataclass(frozen=True)
class Foreign:
    """The user's own scikit-learn classifier. Unlike the rest of a run, it is tied to its library's version."""

    kind: ClassVar[str] = "foreign"
    target: str
    estimator: Any

    def logits(self, inputs: np.ndarray) -> np.ndarray:
        return np.log(self.estimator.predict_proba(inputs) + VOTE_FLOOR)


@dataclass(frozen=True)
class TableScorer:
    encoder: Encoder
    predictor: Layers | Trees | Foreign

    def logits(self, cohort: Cohort) -> np.ndarray:
        return self.predictor.logits(self.encoder.transform(feature_columns(cohort, self.encoder.columns)))

    def save(self, folder: Path) -> None:
        fields = {"encoder": self.encoder.as_fields(), "predictor": self.predictor.kind}
        if not isinstance(self.predictor, Foreign):
            return write_model(folder, "table", fields, self.predictor.as_arrays())
        import skops.io

        write_bytes(folder / SKOPS, skops.io.dumps(self.predictor.estimator))
        return write_model(
            folder, "table", fields | {"target": self.predictor.target, "scikit-learn": version("scikit-learn")}
        )

    @classmethod
    def load(cls, folder: Path, accelerator: str, trust: bool) -> "TableScorer":
        fields = read_fields(folder)
        encoder = Encoder.from_fields(fields["encoder"])
        if fields["predictor"] == Foreign.kind:
            return cls(encoder, _load_foreign(folder, fields, trust))
        kinds: dict[str, type[Layers] | type[Trees]] = {Layers.kind: Layers, Trees.kind: Trees}
        try:
            predictor = kinds[fields["predictor"]].from_arrays(read_arrays(folder / ARRAYS))
            predictor.logits(np.zeros((1, len(encoder.terms))))
        except ValueError as error:
            raise damaged(folder / ARRAYS) from error
        return cls(encoder, predictor)


def _load_foreign(folder: Path, fields: dict[str, Any], trust: bool) -> Foreign:
    require_trust(fields["target"], folder, trust)
    if fields["scikit-learn"].split(".")[:2] != version("scikit-learn").split(".")[:2]:
        raise EyefoldError(
            f"The estimator in {folder} needs scikit-learn {fields['scikit-learn']}.\n"
            "Install that version, or train again."
        )
    import skops.io

    import_target(fields["target"], "model.target")
    return Foreign(
        fields["target"], skops.io.load(folder / SKOPS, trusted=skops.io.get_untrusted_types(file=folder / SKOPS))
    )
