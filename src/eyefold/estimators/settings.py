"""The `model.*` keys of the scikit-learn models."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from annotated_types import Ge, Gt


@dataclass(frozen=True)
class ForestSettings:
    kind: Literal["random_forest"]
    trees: Annotated[int, Ge(1)]
    min_leaf: Annotated[int, Ge(1)]
    select: Literal["all", "paper"]


@dataclass(frozen=True)
class BoostingSettings:
    kind: Literal["boosting"]
    trees: Annotated[int, Ge(1)]
    depth: Annotated[int, Ge(1)]
    lr: Annotated[float, Gt(0)]
    select: Literal["all", "paper"]


@dataclass(frozen=True)
class EstimatorSettings:
    kind: Literal["sklearn"]
    target: str
    options: dict[str, Any]
    select: Literal["all", "paper"]
