"""The `data.*` keys that say how to read a cohort. docs/configuration.md explains each."""

from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Gt


@dataclass(frozen=True)
class Needs:
    """What a study asks of its data."""

    # What the cohort's classes are. Optional ones are never fitted on, so they decide no row's place or fold.
    classes: Literal["diagnoses", "optional", "arms", "none"] = "diagnoses"
    # Without data.features: any column; numbers except age and MD; or an error.
    features: Literal["any", "measurements", "listed"] = "any"
    targets: Literal["none", "optional", "required"] = "none"
    usual_targets: str = ""  # a pattern for the names of targets that are found unasked
    verdicts: str = ""  # a pattern for columns that hold a device's verdict, and are features only if named
    images: bool = True


DIAGNOSES = Needs()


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
    arm: str | None = None
    before: str | None = None
    better: Literal["higher", "lower"] | None = None
    targets: tuple[str, ...] = ()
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
