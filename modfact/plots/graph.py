"""A picture of a hypergraph, with its subteams and the hyperedges that they cut."""

import math
import textwrap
from collections.abc import Iterable

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PatchCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, Patch

from modfact.errors import ModfactError
from modfact.graphs import Agent, Edge, Hypergraph, Partition, as_partition
from modfact.graphs.interaction import strength
from modfact.partitioning import cut_edges
from modfact.partitioning.terms import renumber
from modfact.plots.curves import COLOURS, GREY, STYLE
from modfact.plots.placement import Points, place

MOST_AGENTS, MOST_MEMBERSHIPS = 2_000, 50_000
_MOST_NAMES = 120
_LINE_LENGTH, _MOST_LINES = 9, 3
_AGENT, _CUT, _SUBTEAM = COLOURS[0], COLOURS[1], "#dcebf5"


def check_drawable(graph: Hypergraph) -> None:
    """Refuse a graph whose picture nobody could read."""
    memberships = sum(len(edge.indices) for edge in graph.edges)
    if not 0 < len(graph.agents) <= MOST_AGENTS or memberships > MOST_MEMBERSHIPS:
        raise ModfactError(
            f"A picture holds 1 to {MOST_AGENTS:,} agents and {MOST_MEMBERSHIPS:,} places in "
            f"hyperedges, but this graph has {len(graph.agents):,} and {memberships:,}."
        )


def plot_graph(
    graph: Hypergraph,
    partition: Partition | Iterable[Iterable[Agent]] | None = None,
    title: str | None = None,
) -> Figure:
    """Agents as dots and subteams as discs. Stronger hyperedges are thicker, and cut ones red.

    A hyperedge of three or more agents is a star around a small square.
    """
    check_drawable(graph)
    edges = [edge for edge in graph.edges if len(edge.indices) > 1]
    labels, cut = np.arange(len(graph.agents)), set()
    if partition is not None:
        partition = as_partition(partition, graph.agents)
        labels, cut = partition.labels(graph.agents), set(cut_edges(graph, partition))
    links = [(edge.indices[i - 1], agent) for edge in edges for i, agent in enumerate(edge.indices)]
    points, centres, radii = place(labels, np.array(links, dtype=np.int64).reshape(-1, 2))

    reach = radii + 0.3
    left, right = (centres.real - reach).min(), (centres.real + reach).max()
    bottom, top = (centres.imag - reach).min(), (centres.imag + reach).max()
    unit = min(0.7, 14 / max(right - left, top - bottom))  # Inches between neighbours on a ring.
    size = max(6.0, unit * (right - left)), unit * (top - bottom) + 0.9
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=size, layout="constrained")
        axes = figure.add_subplot(xlim=(left, right), ylim=(bottom, top), aspect="equal")
        axes.set_axis_off()
        figure.suptitle(title or f"{len(points):,} agents, {len(edges):,} hyperedges", fontsize=11)
        scale = max(0.3, unit / 0.7)
        _draw_edges(axes, edges, cut, points, scale)
        axes.scatter(points.real, points.imag, 110 * scale**2, _AGENT, zorder=4, linewidths=0)
        if len(points) <= _MOST_NAMES:
            _draw_names(axes, graph, points, centres[renumber(labels)], scale)
        if partition is not None:
            discs = [Circle((c.real, c.imag), r) for c, r in zip(centres, radii, strict=True)]
            axes.add_collection(PatchCollection(discs, color=_SUBTEAM, zorder=0))
            key = [
                Patch(color=_SUBTEAM, label=f"subteam ({len(partition):,})"),
                Line2D([], [], color=GREY, label=f"kept hyperedge ({len(edges) - len(cut):,})"),
                Line2D([], [], color=_CUT, linestyle="--", label=f"cut hyperedge ({len(cut):,})"),
            ]
            figure.legend(handles=key, loc="outside lower center", ncols=3, frameon=False)
    return figure


def _draw_edges(
    axes: Axes, edges: list[Edge], cut: set[Edge], points: Points, scale: float
) -> None:
    strengths = [strength(edge) for edge in edges]
    strongest = max(strengths, default=0) or 1.0
    lines, widths, broken, hubs = [], [], [], []
    for edge, weight in zip(edges, strengths, strict=True):
        ends = points[list(edge.indices)]
        hub = ends.mean()
        spokes = [ends] if len(ends) == 2 else [(hub, end) for end in ends]
        lines += [[(a.real, a.imag), (b.real, b.imag)] for a, b in spokes]
        widths += [0.4 + 2.8 * scale * math.sqrt(weight / strongest)] * len(spokes)
        broken += [edge in cut] * len(spokes)
        hubs += [(hub.real, hub.imag, edge in cut)] * (len(ends) > 2)
    for is_cut, colour, dashes in ((False, GREY, "-"), (True, _CUT, "--")):
        chosen = [i for i, each in enumerate(broken) if each == is_cut]
        look = {"linewidths": [widths[i] for i in chosen] or [0], "linestyles": dashes}
        layer = 1 if is_cut else 2
        # Many cut hyperedges would hide the subteams.
        alpha = max(0.6, 1 - len(chosen) / 1000) if is_cut else 1.0
        drawn = [lines[i] for i in chosen]
        axes.add_collection(LineCollection(drawn, colors=colour, alpha=alpha, zorder=layer, **look))
        x, y = np.array([hub[:2] for hub in hubs if hub[2] == is_cut]).reshape(-1, 2).T
        axes.scatter(x, y, 36 * scale**2, colour, marker="s", alpha=alpha, zorder=3, linewidths=0)


def _draw_names(
    axes: Axes, graph: Hypergraph, points: Points, centres: Points, scale: float
) -> None:
    for agent, point, centre in zip(graph.agents, points, centres, strict=True):
        above = (point - centre).imag > 0.3  # Away from the subteam's own lines.
        axes.annotate(
            _folded(str(agent)),
            (point.real, point.imag),
            xytext=(0, 7 * scale if above else -7 * scale),
            textcoords="offset points",
            ha="center",
            va="bottom" if above else "top",
            fontsize=max(5.5, 8 * scale),
            linespacing=0.95,
            bbox={"boxstyle": "round,pad=0.1", "color": "white", "alpha": 0.75, "linewidth": 0},
            zorder=5,
        )


def _folded(name: str) -> str:
    """A name in a few short lines, broken at its own separators where it has any.

    >>> _folded("boat12_crew3").splitlines()
    ['boat12_', 'crew3']
    """
    lines = textwrap.wrap(name[:200].replace("_", "_ "), _LINE_LENGTH + 1) or [""]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES - 2 : -1] = ["…"]
    return "\n".join(lines).replace("_ ", "_")
