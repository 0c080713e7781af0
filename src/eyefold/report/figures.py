"""Draw figure data with matplotlib, without touching pyplot or the user's own settings."""

import io
import textwrap
import warnings

import matplotlib
import matplotlib.figure
import matplotlib.style
from matplotlib.cm import ScalarMappable

from eyefold.core.findings import Estimates, Figure, Matrix, Picture, Plot, Sectors, Swarm, Venn
from eyefold.report.panels import HEAT, PALETTE, draw

WIDTH_INCHES = 7.2  # two journal columns
STYLE = {
    "font.size": 8.5,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.edgecolor": "none",
    "legend.framealpha": 0.85,
    "legend.fontsize": 7.5,
    "text.parse_math": False,  # a user's "$" is text
    "axes.formatter.use_mathtext": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "eyefold",
}


def render(figure: Figure, synthetic: bool, formats: tuple[str, ...] = ("svg", "png")) -> dict[str, bytes]:
    columns = min(figure.columns, len(figure.panels))
    rows = -(-len(figure.panels) // columns)
    width = 4.2 if columns == 1 and _is_small(figure.panels[0]) else WIDTH_INCHES
    height = max(_height(panel, width / columns) for panel in figure.panels)
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings(action="ignore"):
        drawing = matplotlib.figure.Figure((width, height * rows + 0.2 * synthetic), layout="constrained")
        for place, panel in enumerate(figure.panels, 1):
            axes = drawing.add_subplot(rows, columns, place)
            draw(panel, axes)
            lines = (textwrap.fill(line, int(15 * width / columns)) for line in panel.title.splitlines())
            axes.set_title("\n".join(lines), fontsize=7.5 if isinstance(panel, Picture) else None)
        if any(isinstance(panel, Picture) and panel.heat is not None for panel in figure.panels):
            bar = drawing.colorbar(
                ScalarMappable(cmap=HEAT),
                ax=drawing.axes,
                aspect=20 * min(rows, 2),
                shrink=min(0.8, 2 / rows),
                pad=0.015,
            )
            bar.set_label("Grad-CAM (relative)", fontsize=7.5)
        if synthetic:
            drawing.suptitle("SYNTHETIC DATA", color=PALETTE[1], fontsize=8)
        files = {}
        for ending in formats:
            buffer = io.BytesIO()
            drawing.savefig(buffer, format=ending, dpi=200, metadata={"Date": None} if ending == "svg" else None)
            drawing.set_layout_engine("none")  # solved once, for every format
            files[ending] = buffer.getvalue()
    return files


def _is_small(panel: object) -> bool:
    return (
        isinstance(panel, Picture | Venn | Sectors)
        or (isinstance(panel, Plot) and not panel.legend_below)
        or (isinstance(panel, Matrix) and panel.values.shape[1] <= 8)
    )


def _height(panel: object, width: float) -> float:
    if isinstance(panel, Picture):
        return 0.85 * width * panel.pixels.shape[0] / panel.pixels.shape[1] + 0.25 + 0.13 * panel.title.count("\n")
    if isinstance(panel, Estimates | Swarm):
        return 0.9 + 0.22 * len(panel.names)
    if isinstance(panel, Plot) and panel.legend_below:
        return min(0.85 * width + 0.5, 4.6)
    if isinstance(panel, Matrix) and panel.kind != "counts":
        return min(0.6 * width * panel.values.shape[0] / panel.values.shape[1] + 1, 1.3 * width)
    return width * (0.95 if isinstance(panel, Plot) and panel.unit_square else 0.85) + (0.25 if width < 3 else 0)
