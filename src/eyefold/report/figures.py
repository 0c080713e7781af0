"""Draw figure data with matplotlib, without touching pyplot or the user's own settings."""

import io
import textwrap
import warnings
from functools import singledispatch

import matplotlib
import matplotlib.figure
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable

from eyefold.core.findings import Estimates, Figure, Matrix, Picture, Plot, Swarm

# Okabe and Ito's colours, which stay apart under colour-blindness.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999933")
DASHES = ("-", (0, (5, 1.5)), (0, (1.5, 1)), (0, (5, 1, 1, 1)))
GREY = "#777777"
HEAT = "inferno"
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
            _draw(panel, axes)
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
    return isinstance(panel, Plot | Picture) or (isinstance(panel, Matrix) and panel.values.shape[1] <= 8)


def _height(panel: object, width: float) -> float:
    if isinstance(panel, Picture):
        return 0.85 * width * panel.pixels.shape[0] / panel.pixels.shape[1] + 0.25 + 0.13 * panel.title.count("\n")
    if isinstance(panel, Estimates | Swarm):
        return 0.9 + 0.22 * len(panel.names)
    return width * (0.95 if isinstance(panel, Plot) and panel.unit_square else 0.85) + (0.25 if width < 3 else 0)


@singledispatch
def _draw(panel: object, axes: Axes) -> None:
    raise TypeError(panel)


@_draw.register
def _(panel: Plot, axes: Axes) -> None:
    handles, labels = [], []
    for series in panel.series:
        colour = GREY if series.colour is None else PALETTE[series.colour % len(PALETTE)]
        if series.low is not None and series.high is not None:
            axes.vlines(series.x, series.low, series.high, color=colour, linewidth=0.8, alpha=0.6)
        if series.style == "steps":
            handle: object = axes.stairs(series.y, series.x, color=colour, fill=True, alpha=0.5)
        else:
            dashes = {"dashed": (0, (3, 2)), "points": "none"}.get(
                series.style, DASHES[(series.colour or 0) // len(PALETTE) % len(DASHES)]
            )
            marker = "o" if series.style in ("points", "joined") else ""
            weight = 0.8 if series.colour is None else 1.3
            (handle,) = axes.plot(
                series.x, series.y, color=colour, linestyle=dashes, marker=marker, markersize=3, linewidth=weight
            )
        if series.label:
            handles.append(handle)
            labels.append(textwrap.shorten(series.label, 48, placeholder="…"))
    axes.set(xlabel=panel.x_label, ylabel=panel.y_label)
    if panel.unit_square:
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), box_aspect=1)
    if panel.y_limits:
        axes.set_ylim(*panel.y_limits)
    if panel.x_label in ("Epoch", "Trial"):
        axes.locator_params("x", integer=True, nbins=6)
    if handles:
        axes.legend(handles, labels)  # type: ignore[arg-type]


@_draw.register
def _(panel: Matrix, axes: Axes) -> None:
    values = panel.values.to_numpy(float)
    # Counts are shaded by their share of the row, so that a small class shows as clearly as a large one.
    shades = values if panel.signed else values / np.maximum(values.sum(axis=1, keepdims=True), 1e-12)
    image = axes.imshow(
        shades, cmap="RdBu_r" if panel.signed else "Blues", vmin=-panel.signed, vmax=1, interpolation="none"
    )
    small = max(values.shape) <= 8
    slant = 90 if panel.signed or len(values) > 3 else 0
    axes.set_xticks(
        range(values.shape[1]), list(map(str, panel.values.columns)), fontsize=None if small else 6.5, rotation=slant
    )
    axes.set_yticks(range(len(values)), list(map(str, panel.values.index)), fontsize=None if small else 6.5)
    axes.set(xlabel=panel.x_label, ylabel=panel.y_label)
    axes.spines[:].set_visible(False)
    for (row, column), value in np.ndenumerate(values) if small else ():
        text = f"{value:.2f}" if panel.signed else f"{round(value, 1):,.10g}"
        colour = "white" if abs(shades[row, column]) > 0.6 else "black"
        axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=6.5 if panel.signed else 9)
    if panel.signed:
        axes.figure.colorbar(image, ax=axes, shrink=0.7)


@_draw.register
def _(panel: Estimates, axes: Axes) -> None:
    places = np.arange(len(panel.names))
    if panel.low is None or panel.high is None:
        axes.barh(places, panel.values, color=PALETTE[0], height=0.6)
    else:
        axes.hlines(places, panel.low, panel.high, color=PALETTE[0], linewidth=1.2)
        axes.plot(panel.values, places, "o", color=PALETTE[0], markersize=4)
    if panel.reference is not None:
        axes.axvline(panel.reference, color=GREY, linewidth=0.8, linestyle=(0, (3, 2)))
    if panel.log_x:
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:.3g}")
    _name_rows(axes, panel)


@_draw.register
def _(panel: Swarm, axes: Axes) -> None:
    places = np.arange(len(panel.names)) + np.random.default_rng(0).uniform(-0.3, 0.3, panel.values.shape)
    shades = matplotlib.colormaps["cividis"].with_extremes(bad="#BBBBBB")
    points = axes.scatter(
        panel.values,
        places,
        c=panel.shades,
        cmap=shades,
        vmin=0,
        vmax=1,
        s=5,
        linewidths=0,
        plotnonfinite=True,
        rasterized=True,
    )
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.figure.colorbar(points, ax=axes, label="Feature value (rank)", ticks=[0, 1], aspect=30).set_ticklabels(
        ["low", "high"]
    )
    _name_rows(axes, panel)


def _name_rows(axes: Axes, panel: Estimates | Swarm) -> None:
    axes.set_yticks(range(len(panel.names)), [name if len(name) <= 44 else name[:43] + "…" for name in panel.names])
    axes.set(xlabel=panel.x_label, ylim=(len(panel.names) - 0.4, -0.6))


@_draw.register
def _(panel: Picture, axes: Axes) -> None:
    axes.imshow(overlay(panel.pixels, panel.heat))
    axes.set_axis_off()


def overlay(pixels: np.ndarray, heat: np.ndarray | None) -> np.ndarray:
    """uint8 RGB: the image, under its heatmap if it has one."""
    picture = np.repeat(pixels[..., None], 3, axis=2) if pixels.ndim == 2 else pixels
    picture = (picture * 255).astype(np.uint16)
    if heat is not None:
        picture = (picture * 2 + matplotlib.colormaps[HEAT](heat, bytes=True)[..., :3].astype(np.uint16) * 3) // 5
    return picture.astype(np.uint8)
