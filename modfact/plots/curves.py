"""Plots of estimates with intervals: learning curves, and final returns against another number.

Every label may be a user's text, so none is read as mathematics.
"""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, NullLocator

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#333333")
DASHES = ("-", "--", "-.", ":")
MARKERS = "osD^vPX"
GREY = "#666666"
STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.formatter.useoffset": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": 11,
    "grid.color": "#e8e8e8",
    "pdf.fonttype": 42,
    "svg.hashsalt": "modfact",
}


@dataclass(frozen=True, kw_only=True)
class Series:
    """One arm's estimates along an axis."""

    name: str
    x: Sequence[float]
    y: Sequence[float]
    low: Sequence[float]
    high: Sequence[float]
    x_range: tuple[float, float] | None = None
    """The interval in which a single point's x lies."""
    stops: Sequence[tuple[float, float]] = ()
    """Where runs ended early."""


@dataclass(frozen=True, kw_only=True)
class Panel:
    """One pair of axes."""

    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    levels: dict[str, float] = field(default_factory=dict)
    """Named horizontal lines, such as the optimum."""
    kind: str = "curves"
    """`curves` (lines in bands), `sizes` (marked lines over a few sizes) or `points`."""


def plot_panels(panels: Sequence[Panel]) -> Figure:
    """Panels in a grid, over one legend. An arm looks the same in all of them."""
    names = list(dict.fromkeys(series.name for panel in panels for series in panel.series))
    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    rows = math.ceil(len(panels) / columns)
    width, height = (7.5, 4.0) if len(panels) == 1 else (4.6 * columns, 3.3 * rows)
    labels = [textwrap.fill(name, 40) for name in names]
    longest = max(len(line) for label in labels for line in label.splitlines() or [""])
    across = max(1, int(width / (0.9 + 0.085 * longest)))
    legend_rows = math.ceil((len(names) + 1) / across)
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(width, height + 0.25 * legend_rows), layout="constrained")
        for i, panel in enumerate(panels):
            _draw(figure.add_subplot(rows, columns, i + 1), panel, names)
        marked = panels[0].kind != "curves"
        handles: list[Artist] = [
            Line2D([], [], **_look(i, marked, panels[0].kind != "points"))
            for i in range(len(names))
        ]
        if any(series.stops for panel in panels for series in panel.series):
            handles.append(Line2D([], [], color=GREY, marker="x", linestyle=""))
            labels.append("a run stopped")
        legend = figure.legend(
            handles, ["-"] * len(labels), loc="outside lower center", ncols=across, frameon=False
        )
        # Set afterwards, since a legend hides labels that start with an underscore.
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set_text(label)
    return figure


def _look(index: int, marked: bool, joined: bool) -> dict:
    lap = index // len(COLOURS)
    return {
        "color": COLOURS[index % len(COLOURS)],
        "linestyle": DASHES[lap % len(DASHES)] if joined else "",
        "marker": MARKERS[(index + lap) % len(MARKERS)] if marked else "",
        "linewidth": 1.8,
    }


def _draw(axes: Axes, panel: Panel, names: list[str]) -> None:
    axes.set(title=textwrap.fill(panel.title, 48), xlabel=panel.x_label, ylabel=panel.y_label)
    for series in panel.series:
        index = names.index(series.name)
        look = _look(index, panel.kind != "curves" or len(series.x) == 1, panel.kind != "points")
        colour = look["color"]
        # Earlier arms are the ones under study, so they lie on top.
        axes.plot(series.x, series.y, **look, zorder=3 - index / len(names))
        if panel.kind == "curves" and len(series.x) > 1:
            axes.fill_between(series.x, series.low, series.high, color=colour, alpha=0.15, lw=0)
        else:
            axes.vlines(series.x, series.low, series.high, color=colour, linewidth=1.2)
        if series.x_range:
            axes.hlines(series.y, *series.x_range, color=colour, linewidth=1.2)
        if series.stops:
            axes.plot(*zip(*series.stops, strict=True), "x", color=colour, markersize=8, zorder=4)
    for i, (name, level) in enumerate(panel.levels.items()):
        axes.axhline(level, color=GREY, linewidth=0.8, linestyle=":" if i else "--")
        axes.annotate(
            name,
            (0.01, level),
            xycoords=("axes fraction", "data"),
            xytext=(0, -2 if i else 1),
            textcoords="offset points",
            va="top" if i else "bottom",
            color=GREY,
            fontsize=8,
        )
    xs = np.unique([x for series in panel.series for x in series.x])
    if panel.kind == "curves":
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.set_xlim(left=0)
    elif panel.kind == "sizes" and xs.size:
        if xs[0] > 0 and xs[-1] >= 8 * xs[0]:
            axes.set_xscale("log")
            axes.xaxis.set_minor_locator(NullLocator())
        axes.set_xticks(xs, [f"{x:g}" for x in xs])
