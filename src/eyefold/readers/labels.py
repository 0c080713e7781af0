"""Decide the classes, and which of them is the disease. Alphabetical order never decides."""

import re

import pandas as pd

from eyefold.core.errors import EyefoldError, listing, suggestion
from eyefold.readers.cells import squash
from eyefold.readers.settings import DataSettings

HEALTHY = {"normal", "normals", "healthy", "control", "controls", "nonglaucoma", "noglaucoma"}
NO = {"0", "n", "no", "false", "negative", "neg", "absent"}
YES = {"1", "y", "yes", "true", "positive", "pos", "present"}
DISEASED = {"glaucoma", "glaucomatous", "poag", "keratoconus", "disease", "diseased", "abnormal", "case", "cases"}


def label_key(value: str) -> str:
    """What two spellings of one label share: 1.0 is 1, and case does not count."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", value.strip().casefold())


def as_classes(labels: pd.Series, classes: tuple[str, ...]) -> pd.Series:
    """Labels in the spelling of `classes` where they name one."""
    spelling = {label_key(name): name for name in classes}
    return labels.map({value: spelling.get(label_key(value), value) for value in labels.unique()}).astype("str")


def _spellings(labels: pd.Series) -> dict[str, str]:
    present: dict[str, str] = {}
    for value in labels[labels != ""].value_counts().index:
        present.setdefault(label_key(value), label_key(value) if label_key(value).isdecimal() else value)
    return present


def choose_arms(labels: pd.Series, settings: DataSettings, place: str) -> tuple[str, ...]:
    """Two arms, in the order of `data.classes` or else of their names, which decides only a difference's sign."""
    present = _spellings(labels)
    keys = list(dict.fromkeys(map(label_key, settings.classes))) or sorted(present)
    if len(keys) != 2 or not set(keys) <= set(present):
        raise EyefoldError(
            f"{place} holds {listing(present.values()) or 'nothing'}, but the study compares two arms.\n"
            "Name two of them, as in data.classes=[A,B]; the rest are left out."
        )
    return tuple(present[key] for key in keys)


def choose_classes(
    labels: pd.Series, settings: DataSettings, place: str, column: str = "", *, any_number: bool = False
) -> tuple[str, ...]:
    """The classes to learn; with two, the disease comes last. Unless `any_number`, more than two must be listed."""
    present = _spellings(labels)
    counts = listing(f"{value} ({count:,})" for value, count in labels[labels != ""].value_counts().items())

    def named(name: str, key: str, among: dict[str, str]) -> str:
        if label_key(name) not in among:
            raise EyefoldError(
                f'{place}: "{name}" ({key}) is not among the classes.\n{suggestion(name, among.values())}'
            )
        return among[label_key(name)]

    classes = list(dict.fromkeys(named(name, "data.classes", present) for name in settings.classes or sorted(present)))
    if len(classes) < 2:
        raise EyefoldError(f"{place} gives fewer than two classes: {counts or 'none'}.\nA diagnosis needs two or more.")
    if len(classes) > (10 if any_number else 2) and not settings.classes:
        raise EyefoldError(
            f"{place} has {len(classes):,} classes: {counts}.\n"
            f"List those to learn, as in data.classes=[{','.join(list(present.values())[:2])}]; the rest are left out."
        )
    if settings.positive is not None:
        positive = named(settings.positive, "data.positive", {label_key(name): name for name in classes})
    elif len(classes) > 2:
        return tuple(classes)
    elif obvious := [name for name, other in (classes, classes[::-1]) if _is_disease(name, other, column)]:
        positive = obvious[0]
    else:
        raise EyefoldError(
            f'{place}: it is not plain whether "{classes[0]}" or "{classes[1]}" is the disease.\n'
            f"Say which, as in data.positive={classes[1]}."
        )
    return (*(name for name in classes if name != positive), positive)


def other_spelling(
    labels: pd.Series, classes: tuple[str, ...], settings: DataSettings, place: str, column: str
) -> tuple[str, ...]:
    """What new data calls a model's classes, such as 0 and 1 for normal and glaucoma."""
    present = set(map(label_key, labels.unique())) - {""}
    if len(classes) > 2 or len(present) < 2 or set(map(label_key, classes)) <= present:
        return classes
    theirs = choose_classes(labels, settings, place, column)
    if len(theirs) == 2 and (settings.positive or all(squash(each[0]) in HEALTHY | NO for each in (theirs, classes))):
        return theirs
    raise EyefoldError(
        f"{place} has the classes {listing(theirs)}, but the model has {listing(classes)}.\n"
        f'If two of them mean the same, list them in data.classes, and name the one that is "{classes[1]}" with '
        "data.positive."
    )


def _is_disease(name: str, other: str, column: str) -> bool:
    if name.startswith("-") or other.startswith("-"):
        return (name, other) in (("+", "-"), ("1", "-1"))
    name, other = squash(name), squash(other)
    if name in YES and other in NO:
        return squash(column).removeprefix("is") not in HEALTHY
    if name in DISEASED:
        return other not in DISEASED
    return other in HEALTHY and name not in HEALTHY | NO
