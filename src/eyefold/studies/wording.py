"""How numbers are written in reports."""

import math


def number(value: float, digits: int = 2) -> str:
    return f"{value:.{digits}f}".replace("-", "−") if math.isfinite(value) else "–"


def with_interval(value: float, low: float, high: float, *, digits: int = 2, lead: str = "") -> str:
    if not (math.isfinite(low) and math.isfinite(high)):
        return number(value, digits)
    return f"{number(value, digits)} ({lead}{number(low, digits)} to {number(high, digits)})"


def p_value(value: float) -> str:
    return "< 0.001" if value < 0.001 else number(value, 3)


def figures(value: float) -> str:
    """About three significant figures, without an exponent."""
    if not math.isfinite(value):
        return "–"
    digits = max(2 - math.floor(math.log10(abs(value))), 0) if value else 0
    return f"{value:,.{min(digits, 6)}f}".replace("-", "−")


def capitalised(text: str) -> str:
    """A name such as cnn5 keeps its spelling."""
    return text if any(map(str.isdigit, text.partition(" ")[0])) else text[:1].upper() + text[1:]
