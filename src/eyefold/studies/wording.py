"""How numbers are written in reports."""

import math
import re
from collections.abc import Iterable


def number(value: float, digits: int = 2) -> str:
    return f"{value:.{digits}f}".replace("-", "−") if math.isfinite(value) else "–"


def with_interval(value: float, low: float, high: float, *, digits: int = 2, lead: str = "") -> str:
    if not (math.isfinite(low) and math.isfinite(high)):
        return number(value, digits)
    return f"{number(value, digits)} ({lead}{number(low, digits)} to {number(high, digits)})"


def p_value(value: float) -> str:
    return "< 0.001" if value < 0.001 else number(value, 3)


def p_text(value: float) -> str:
    """What follows "p" in a sentence."""
    return p_value(value) if value < 0.001 else f"= {p_value(value)}"


def figures(value: float) -> str:
    """About three significant figures, without an exponent."""
    if not math.isfinite(value):
        return "–"
    digits = max(2 - math.floor(math.log10(abs(value))), 0) if value else 0
    return f"{value:,.{min(digits, 6)}f}".replace("-", "−")


def with_figures(value: float, low: float, high: float) -> str:
    return figures(value) + f" ({figures(low)} to {figures(high)})" * math.isfinite(low)


def capitalised(text: str) -> str:
    """A name such as cnn5, t-SNE or k-means keeps its spelling."""
    return text if re.match(r"\S*\d|\w-", text) else text[:1].upper() + text[1:]


def sizes_text(sizes: Iterable[int]) -> str:
    *others, last = (f"{size:,}" for size in sizes)
    return f"{', '.join(others)} and {last}" if others else last
