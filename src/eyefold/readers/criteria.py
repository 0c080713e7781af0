"""Inclusion criteria such as `Age>=40`. They are parsed, never evaluated as code."""

import operator
import re

import pandas as pd

from eyefold.core.errors import EyefoldError
from eyefold.readers.cells import eye_names, parse_numbers
from eyefold.readers.tables import Table

COMPARISONS = {
    ">=": operator.ge,
    "<=": operator.le,
    "!=": operator.ne,
    "==": operator.eq,
    "=": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}


def split_criteria(criteria: tuple[str, ...]) -> list[str]:
    return [
        part.strip() for text in criteria for part in re.split(r"\s+and\s+(?=[^<>=]+[<>=])|&+(?=[^<>=]+[<>=])", text)
    ]


def meets(table: Table, criterion: str) -> pd.Series:
    """Whether each row meets the criterion. A missing value meets none."""
    parts = re.fullmatch(rf"([^<>=!]+?)\s*({'|'.join(COMPARISONS)})\s*([^<>=]+)", criterion)
    if not parts:
        raise EyefoldError(
            f'data.where: "{criterion}" is not a criterion.\n'
            'Write a column, a comparison and a value, in quotes for the shell: "data.where=[Age>=40,Sex=F]".'
        )
    name, compare = table.column(parts[1].strip("`'\""), "data.where"), COMPARISONS[parts[2]]
    wanted = pd.Series([parts[3].strip("'\"")], dtype="str")
    number = parse_numbers(wanted, "point").iloc[0]
    if table.is_numeric(name) and pd.notna(number):
        values = table.numbers(name)
        return compare(values, number) & values.notna()
    if compare not in (operator.eq, operator.ne) or table.is_numeric(name):
        raise EyefoldError(
            f'data.where: "{criterion}" does not compare a column of numbers with a number.\nFor text, use = or !=.'
        )
    values = eye_names(table.text(name)).str.casefold()
    return compare(values, eye_names(wanted).iloc[0].casefold()) & values.notna()
