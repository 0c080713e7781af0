"""The `data.*` keys that say how to read a cohort. docs/configuration.md explains each."""

from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Gt


@dataclass(frozen=True)
class DataSettings:
    path: str | None = None
    table: str | None = None
    sheet: str | None = None
    filename: str | None = None
    usual_filename: str | None = None  # no key: a run's own pattern, used for new files that all fit it
    image: str | None = None
    patient: str | None = None
    eye: str | None = None
    visit: str | None = None
    age: str | None = None
    md: str | None = None
    split: str | None = None
    label: str | None = None
    positive: str | None = None
    classes: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    where: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    decimal: Literal["point", "comma"] | None = None
    cup: Literal["white", "black", "either"] | None = None
    unequal: Literal["pad", "stretch"] | None = None
    um_per_pixel: Annotated[float, Gt(0)] | None = None
