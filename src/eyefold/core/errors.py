"""The one error that users are meant to see."""

import difflib
from collections.abc import Iterable


class EyefoldError(Exception):
    """A problem that the user can cure. The message names the place, the cause and the cure."""


class DivergedError(EyefoldError):
    """Training blew up. In a search this ends one trial, not the run."""


def listing(values: Iterable[object], most: int = 8) -> str:
    """The first few values, and how many more there are."""
    names = [str(value) for value in values]
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    names = {name.casefold(): name for name in known}
    nearest = difflib.get_close_matches(wrong.casefold(), names, n=1)
    return f"Did you mean {names[nearest[0]]}?" if nearest else f"Choose from: {listing(names.values(), 24)}."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
