"""The `model.*` and `augment.*` keys of the networks. No torch, so a bad value is refused at once."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from annotated_types import Ge, Gt, Le, Lt

Share = Annotated[float, Ge(0), Lt(1)]
PRIOR_ROWS, MOST_DECAY = 20, 0.05


class NamedNetwork:
    name: str  # ours, or one of timm's
    target: str | None  # the user's own network, in place of `name`

    @property
    def from_timm(self) -> bool:
        return not self.target and self.name not in ("cnn5", "cupnet")

    @property
    def on_profiles(self) -> bool:
        return not self.target and self.name == "cupnet"


@dataclass(frozen=True)
class NetworkSettings(NamedNetwork):
    kind: Literal["network"]
    name: str
    pretrained: bool | None  # None: yes for a timm network, no for the others
    size: Annotated[int, Ge(32), Le(1024)]
    dropout: Share
    optimizer: Literal["rmsprop", "sgd", "adamw"]
    lr: Annotated[float, Gt(0)]
    momentum: Share  # for RMSProp, the decay of the squared gradient
    weight_decay: Annotated[float, Ge(0)]
    fast_path: bool
    schedule: Literal["constant", "one_cycle"] = "constant"
    target: str | None = None
    options: dict[str, Any] = field(default_factory=dict)
    module: str | None = None


@dataclass(frozen=True)
class AugmentSettings:
    rotation_degrees: Annotated[float, Ge(0), Le(180)]
    translation_x: Share
    translation_y: Share
    shear_x_degrees: Annotated[float, Ge(0), Le(45)]
    reflect_x: bool
    scale_x: Share = 0
    scale_y: Share = 0


@dataclass(frozen=True)
class LogisticSettings:
    kind: Literal["logistic"]
    C: Annotated[float, Gt(0)]
    select: Literal["all", "paper"]


@dataclass(frozen=True)
class MlpSettings:
    kind: Literal["mlp"]
    layers: Annotated[int, Ge(1), Le(16)]
    units: Annotated[int, Ge(1), Le(4096)]
    lr: Annotated[float, Gt(0)]
    weight_decay: Annotated[float, Ge(0)] | None  # None: by the number of rows
    patience: Annotated[int, Ge(1)] | None
    select: Literal["all", "paper"]

    def decay_for(self, rows: int) -> float:
        """Like a prior, the penalty should count for less as the evidence grows."""
        return min(MOST_DECAY, PRIOR_ROWS / rows) if self.weight_decay is None else self.weight_decay
