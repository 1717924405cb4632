"""What `modfact partition` and `modfact tradeoff` share."""

import argparse
from pathlib import Path
from typing import Any

from modfact.errors import check_float
from modfact.files import refuse_existing
from modfact.graphs import Hypergraph, load_graph
from modfact.graphs.formats.names import Names
from modfact.graphs.graph_files import FORMATS


def add_search_arguments(parser: argparse.ArgumentParser) -> None:
    """The graph, the limits on subteams, the work, and the kinds of output."""
    add = parser.add_argument
    add("graph", help="a graph file, or a bundled example's name")
    add("--from", dest="source", choices=FORMATS, help="the graph's format (default: by extension)")
    add("--max-size", type=int, metavar="N", help="the most agents in a subteam")
    add("--max-joint-actions", type=int, metavar="N", help="the most joint actions of a subteam")
    for name, meaning in (("together", "that share"), ("apart", "of which no two share")):
        text = f"groups of agents {meaning} a subteam"
        add(f"--{name}", action="append", default=[], metavar="'a,b;c,d'", help=text)
    add("--tolerance", type=float, help="find the smallest subteams within this distance")
    add("--seed", type=int, default=0)
    add("--effort", type=float, default=1.0, help="scales the search's work (default: 1)")
    add("--budget", type=float, default=1.0, help="scales the work of a distance (default: 1)")
    add("--plot", type=Path, metavar="FILE", help="draw a .png, .pdf or .svg picture")
    add("--json", action="store_true", help="print JSON")
    add("--force", action="store_true", help="overwrite existing files")


def prepare(args: argparse.Namespace, *outputs: Path | None) -> tuple[Hypergraph, dict[str, Any]]:
    """The graph and the search's keywords. Bad options are refused before any work is done."""
    refuse_existing(args.plot, *outputs, overwrite=args.force)
    if args.plot:
        from modfact.plots.saving import figure_kind

        figure_kind(args.plot)
    if args.tolerance is not None:
        check_float("tolerance", args.tolerance, low=0)
    graph = load_graph(args.graph, format=args.source)
    plain = ("max_size", "max_joint_actions", "seed", "effort", "budget")
    options = {name: getattr(args, name) for name in plain}
    names = Names(graph.agents)
    for name in ("together", "apart"):
        groups = [group.split(",") for group in ";".join(getattr(args, name)).split(";")]
        options[name] = [[names.find(a.strip()) for a in group if a.strip()] for group in groups]
    return graph, options
