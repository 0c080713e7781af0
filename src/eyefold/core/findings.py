"""What a study found, as plain data that the report draws without computing anything."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Series:
    x: np.ndarray
    y: np.ndarray
    label: str = ""
    colour: int | None = 0  # a place in the palette; None is the grey of a reference line
    style: str = "line"  # line, dashed, points, cloud (many points), joined, arrows or steps (x are bin edges)
    low: np.ndarray | None = None
    high: np.ndarray | None = None
    shades: np.ndarray | None = None  # a cloud's values, which the label then names


@dataclass(frozen=True)
class Plot:
    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    unit_square: bool = False
    y_limits: tuple[float, float] | None = None
    x_ticks: Sequence[float] | None = None
    is_map: bool = False  # equal scales, and no ticks
    legend_below: bool = False


@dataclass(frozen=True)
class Matrix:
    """Counts, correlations or p values."""

    title: str
    x_label: str
    y_label: str
    values: pd.DataFrame
    kind: Literal["counts", "correlations", "p"] = "counts"


@dataclass(frozen=True)
class Estimates:
    """Named values down the page: bars, or points with intervals."""

    title: str
    x_label: str
    names: Sequence[str]
    values: np.ndarray
    low: np.ndarray | None = None
    high: np.ndarray | None = None
    reference: float | None = None
    log_x: bool = False
    reach: float | None = None  # the axis on either side of zero, where panels share it


@dataclass(frozen=True)
class Swarm:
    """A row of points per name, shaded from low (0) to high (1)."""

    title: str
    x_label: str
    names: Sequence[str]
    values: np.ndarray  # (points, names)
    shades: np.ndarray


@dataclass(frozen=True)
class Picture:
    title: str
    pixels: np.ndarray  # (height, width[, 3]), from 0 to 1
    heat: np.ndarray | None = None  # (height, width), from 0 to 1


@dataclass(frozen=True)
class Pairs:
    """A scatter matrix."""

    title: str
    values: pd.DataFrame
    groups: np.ndarray  # each row's place in `group_names`
    group_names: Sequence[str]


@dataclass(frozen=True)
class Venn:
    title: str
    members: pd.DataFrame  # true or false, a column for each of two or three sets


@dataclass(frozen=True)
class Sectors:
    """The disc's sectors T, TS, NS, N, NI and TI around the global value G, as the examiner sees them."""

    title: str
    texts: dict[str, str]
    shades: dict[str, float]  # from -1 to 1
    left_eye: bool = False


Panel = Plot | Matrix | Estimates | Swarm | Picture | Pairs | Venn | Sectors


@dataclass(frozen=True)
class Figure:
    name: str
    caption: str
    panels: Sequence[Panel]
    columns: int = 2
    data: pd.DataFrame | None = None  # the numbers behind it, for tables/


@dataclass(frozen=True)
class Table:
    """`data` goes to CSV. The page shows `shown`, or only the caption if `private`."""

    name: str
    caption: str
    data: pd.DataFrame
    shown: pd.DataFrame | None = None
    private: bool = False  # it names patients, and the page may be passed on


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[str | Figure | Table]


@dataclass(frozen=True)
class Findings:
    title: str
    headline: str
    cautions: Sequence[str]
    sections: Sequence[Section]
    synthetic: bool = False
    metrics: pd.DataFrame = field(default_factory=pd.DataFrame)
