"""The diagnosis study's own keys."""

import re
from dataclasses import dataclass
from typing import Annotated, Any

from annotated_types import Ge

from eyefold.core.errors import EyefoldError, suggestion
from eyefold.core.validation import validated
from eyefold.estimators.settings import BoostingSettings, EstimatorSettings, ForestSettings
from eyefold.networks.settings import AugmentSettings, LogisticSettings, MlpSettings, NetworkSettings

ModelSettings = NetworkSettings | LogisticSettings | MlpSettings | ForestSettings | BoostingSettings | EstimatorSettings
KINDS: dict[str, Any] = {
    "network": NetworkSettings,
    "logistic": LogisticSettings,
    "mlp": MlpSettings,
    "random_forest": ForestSettings,
    "boosting": BoostingSettings,
    "sklearn": EstimatorSettings,
}
Count: Any = Annotated[int, Ge(1)]


@dataclass(frozen=True)
class Learner:
    """A model and how long and on what it trains."""

    model: ModelSettings
    augment: AugmentSettings
    epochs: int
    batch_size: int

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Learner":
        if (kind := str(config["model"].get("kind"))) not in KINDS:
            raise EyefoldError(f"model.kind={kind} is not a kind of model.\n{suggestion(kind, KINDS)}")
        return cls(
            validated(KINDS[kind], config["model"], "model"),
            validated(AugmentSettings, config["augment"], "augment"),
            validated(Count, config["trainer"]["max_epochs"], "trainer.max_epochs"),
            validated(Count, config["data"]["batch_size"], "data.batch_size"),
        )

    @property
    def takes_images(self) -> bool:
        return isinstance(self.model, NetworkSettings)

    @property
    def title(self) -> str:
        if target := getattr(self.model, "target", None):
            return re.split("[.:]", target)[-1]
        if isinstance(self.model, NetworkSettings):
            return self.model.name.partition(".")[0]
        return {"logistic": "logistic regression", "mlp": "MLP", "boosting": "gradient boosting"}.get(
            self.model.kind, "random forest"
        )


def threshold_rule(value: Any) -> float | str:
    found = re.fullmatch(r"youden|(specificity:)?(0?\.\d+)", str(value).strip().lower())
    if not found or (found[2] and float(found[2]) == 0):
        raise EyefoldError(
            f"threshold={value} is not allowed.\nUse youden, a number between 0 and 1, or specificity:0.95."
        )
    return float(found[2]) if found[2] and not found[1] else found[0]
