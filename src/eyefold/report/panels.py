"""How each kind of panel is drawn."""

import textwrap
from functools import singledispatch
from itertools import product
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import LogNorm, Normalize
from matplotlib.patches import Circle, Wedge

from eyefold.core.findings import Estimates, Matrix, Pairs, Picture, Plot, Sectors, Series, Swarm, Venn

# Okabe and Ito's colours, which stay apart under colour-blindness.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999933")
DASHES = ("-", (0, (5, 1.5)), (0, (1.5, 1)), (0, (5, 1, 1, 1)))
GREY = "#777777"
HEAT = "inferno"
MARKERS = "os^D"
# Garway-Heath's sectors of a right eye, in degrees anticlockwise from nasal.
SECTOR_DEGREES = {"N": (-55, 55), "NS": (55, 95), "TS": (95, 135), "T": (135, 225), "TI": (225, 265), "NI": (265, 305)}


@singledispatch
def draw(panel: object, axes: Axes) -> None:
    raise TypeError(panel)


@draw.register
def _(panel: Plot, axes: Axes) -> None:
    handles, labels = [], []
    for series in panel.series:
        handle = _series(series, axes, max(len(each.x) for each in panel.series))
        if series.label and series.shades is None:
            handles.append(handle)
            labels.append(textwrap.shorten(series.label, 48, placeholder="…"))
    axes.set(xlabel=panel.x_label, ylabel=panel.y_label)
    if panel.unit_square:
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), box_aspect=1)
    if panel.y_limits:
        axes.set_ylim(*panel.y_limits)
    if panel.x_label in ("Epoch", "Trial"):
        axes.locator_params("x", integer=True, nbins=6)
    if panel.x_ticks is not None:
        axes.set_xticks(panel.x_ticks)
    if panel.is_map:
        axes.set(xticks=[], yticks=[], aspect="equal", adjustable="datalim")
        axes.spines[:].set(visible=True, color="#DDDDDD")
    if handles:
        below: dict[str, Any] = {
            "loc": "upper center",
            "bbox_to_anchor": (0.5, 0),
            "borderaxespad": 4.5 if panel.x_label else 0.5,
        }
        below["ncols"] = 7 if max(map(len, labels)) < 5 else 3 if max(map(len, labels)) < 14 else 2
        legend = axes.legend(handles, labels, **below if panel.legend_below else {})
        for handle in legend.legend_handles:
            if isinstance(handle, PathCollection):
                handle.set(sizes=[16], alpha=1)


def _series(series: Series, axes: Axes, most_points: int) -> Any:
    colour = GREY if series.colour is None else PALETTE[series.colour % len(PALETTE)]
    round_of_palette = (series.colour or 0) // len(PALETTE) % len(DASHES)
    if series.low is not None and series.high is not None:
        axes.vlines(series.x, series.low, series.high, color=colour, linewidth=0.8, alpha=0.6)
    if series.style == "steps":
        return axes.stairs(series.y, series.x, color=colour, fill=True, alpha=0.5)
    if series.style == "cloud":
        look: dict[str, Any] = {
            "s": np.clip(3000 / most_points, 2, 14),
            "linewidths": 0,
            "rasterized": most_points > 300,
        }
        if series.shades is None:
            colour = "#BBBBBB" if series.colour is None else colour
            return axes.scatter(series.x, series.y, color=colour, marker=MARKERS[round_of_palette], alpha=0.7, **look)
        points = axes.scatter(series.x, series.y, c=series.shades, cmap="viridis", **look)
        return axes.figure.colorbar(points, ax=axes, label=series.label, shrink=0.8)
    if series.style == "arrows":
        steps = (series.x[:-1], series.y[:-1], np.diff(series.x), np.diff(series.y))
        axes.quiver(*steps, angles="xy", scale_units="xy", scale=1, color=colour, width=0.008, headwidth=5, zorder=3)
        return axes.plot(series.x[:1], series.y[:1], "o", color=colour, markersize=5)[0]
    dashes = {"dashed": (0, (3, 2)), "points": "none"}.get(series.style, DASHES[round_of_palette])
    marker = MARKERS[round_of_palette] if series.style in ("points", "joined") else ""
    weight = 0.8 if series.colour is None else 1.3
    return axes.plot(series.x, series.y, color=colour, linestyle=dashes, marker=marker, markersize=3, linewidth=weight)[
        0
    ]


@draw.register
def _(panel: Matrix, axes: Axes) -> None:
    values, counts = panel.values.to_numpy(float), panel.kind == "counts"
    colours, norm = {
        "counts": ("Blues", Normalize(0, 1)),
        "correlations": ("RdBu_r", Normalize(-1, 1)),
        "p": ("Purples_r", LogNorm(0.001, 1)),
    }[panel.kind]
    # Counts are shaded by their share of the row, so that a small class shows as clearly as a large one.
    shades = values / np.maximum(values.sum(axis=1, keepdims=True), 1e-12) if counts else values.clip(norm.vmin)
    image = axes.imshow(shades, cmap=colours, norm=norm, interpolation="none")
    small, names = max(values.shape) <= 8, list(map(str, panel.values.columns))
    slant = 90 if not counts or len("".join(names)) > 30 else 0
    axes.set_xticks(range(len(names)), names, fontsize=None if small else 6.5, rotation=slant)
    axes.set_yticks(range(len(values)), list(map(str, panel.values.index)), fontsize=None if small else 6.5)
    axes.set(xlabel=panel.x_label, ylabel=panel.y_label)
    axes.spines[:].set_visible(False)
    for (row, column), value in np.ndenumerate(values) if values.shape[1] <= 8 and len(values) <= 16 else ():
        text = (
            f"{round(value, 1):,.10g}" if counts else "<.001" if panel.kind == "p" and value < 0.001 else f"{value:.2f}"
        )
        colour = "white" if np.mean(image.cmap(norm(shades[row, column]))[:3]) < 0.55 else "black"
        axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=9 if counts else 6)
    if not counts:
        axes.figure.colorbar(image, ax=axes, shrink=0.7, format="{x:g}")


@draw.register
def _(panel: Pairs, axes: Axes) -> None:
    """One set of axes holds every cell, which is many times quicker than a grid of them."""
    values, count = panel.values, panel.values.shape[1]
    scaled = 0.05 + 0.9 * ((values - values.min()) / (values.max() - values.min())).to_numpy()
    down, across = np.tril_indices(count, -1)
    for group, name in enumerate(panel.group_names):
        own, colour = scaled[panel.groups == group], PALETTE[group % len(PALETTE)]
        x, y = (own[:, across] + across).ravel(), (own[:, down] + count - 1 - down).ravel()
        axes.plot(
            x,
            y,
            ".",
            color=colour,
            markersize=np.clip(40 / count / len(scaled) ** 0.25, 0.8, 3) * 2,
            mew=0,
            alpha=0.6,
            rasterized=True,
        )
        axes.plot([], [], "o", color=colour, label=name)
    for place, (name, cells) in enumerate(values.items()):
        text = f"{textwrap.shorten(str(name), 30)}\n{cells.min():.3g} to {cells.max():.3g}"
        axes.text(place + 0.08, count - place - 0.5, text, va="center", fontsize=6.5)
        axes.plot([0, place, place], [count - place] * 2 + [0], color="#CCCCCC", linewidth=0.5)
    axes.set(xlim=(0, count + 0.6), ylim=(0, count))
    axes.legend(loc="upper right")
    axes.set_axis_off()


@draw.register
def _(panel: Venn, axes: Axes) -> None:
    count = panel.members.shape[1]
    angles = np.radians([180, 0] if count == 2 else [150, 30, 270])
    centres = 0.6 * np.column_stack([np.cos(angles), np.sin(angles)])
    for name, centre, colour in zip(panel.members, centres, PALETTE, strict=False):
        axes.add_patch(Circle(centre, 1, facecolor=(colour, 0.25), edgecolor=colour))
        place = (1.5 * centre[0], centre[1] + 1.2) if centre[1] > -0.1 else (0, -1.8)
        axes.text(
            place[0], place[1], textwrap.fill(str(name), 18), ha="center", va="center", color=colour, fontsize=7.5
        )
    for inside in product((False, True), repeat=count):
        found = f"{(panel.members.to_numpy() == inside).all(axis=1).sum():,}"
        place = (
            tuple(centres[list(inside)].mean(axis=0) * (1.8 if sum(inside) == 1 else 2.1))
            if any(inside)
            else (1.4, -1.4)
        )
        axes.text(place[0], place[1], found if any(inside) else f"None: {found}", ha="center", va="center")
    axes.set(xlim=(-2, 2), ylim=(-2, 1.8), aspect="equal")
    axes.set_axis_off()


@draw.register
def _(panel: Sectors, axes: Axes) -> None:
    for name, text in panel.texts.items():
        look: dict[str, Any] = {
            "facecolor": matplotlib.colormaps["PuOr"](0.5 + 0.3 * panel.shades[name]),
            "edgecolor": GREY,
        }
        place = (0.0, 0.0)
        if name == "G":
            axes.add_patch(Circle(place, 0.36, **look))
        else:
            start, end = sorted(180 - each if panel.left_eye else each for each in SECTOR_DEGREES[name])
            axes.add_patch(Wedge(place, 1, start, end, width=0.64, **look))
            place = (0.72 * np.cos(np.radians(start + end) / 2), 0.72 * np.sin(np.radians(start + end) / 2))
        axes.text(*place, f"{name}\n{text}", ha="center", va="center", fontsize=7)
    axes.set(xlim=(-1.02, 1.02), ylim=(-1.02, 1.02), aspect="equal")
    axes.set_axis_off()


@draw.register
def _(panel: Estimates, axes: Axes) -> None:
    places = np.arange(len(panel.names))
    if panel.low is None or panel.high is None:
        axes.barh(places, panel.values, color=[PALETTE[int(value < 0)] for value in panel.values], height=0.6)
    else:
        axes.hlines(places, panel.low, panel.high, color=PALETTE[0], linewidth=1.2)
        axes.plot(panel.values, places, "o", color=PALETTE[0], markersize=4)
    if panel.reference is not None:
        axes.axvline(panel.reference, color=GREY, linewidth=0.8, linestyle=(0, (3, 2)))
    if panel.reach:
        axes.set_xlim(-panel.reach, panel.reach)
    if panel.log_x:
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:.3g}")
    _name_rows(axes, panel)


@draw.register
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


@draw.register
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
