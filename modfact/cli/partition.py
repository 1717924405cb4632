"""`modfact partition`: split a graph's agents into the closest subteams."""

import argparse
import json
import warnings
from pathlib import Path
from typing import Any

from modfact.cli.limits import add_search_arguments, prepare
from modfact.distance import distance
from modfact.documents import FORMAT_VERSION
from modfact.graphs import Partition, save_partition
from modfact.graphs.formats.names import stored_ids
from modfact.partitioning import cut_edges, partition

_MOST_ROWS, _MOST_NAMES = 40, 16
_DISTANCE_KEYS = ("lower", "upper", "exact", "estimated", "marginal_bound")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_search_arguments(parser)
    parser.add_argument("--parts", type=int, metavar="K", help="the exact number of subteams")
    parser.add_argument("--out", type=Path, metavar="FILE", help="write a .json, .yaml or .part")
    parser.add_argument("--no-distance", action="store_true", help="skip certifying the distance")


def run(args: argparse.Namespace) -> None:
    graph, options = prepare(args, args.out)
    if args.plot:
        from modfact.plots.graph import check_drawable, plot_graph
        from modfact.plots.saving import save_figure

        check_drawable(graph)
    found = partition(graph, parts=args.parts, tolerance=args.tolerance, **options)
    if args.out:
        save_partition(found, args.out, agents=graph.agents)
    limits = args.max_size, args.parts, args.max_joint_actions, args.tolerance
    if all(limit is None for limit in limits) and len(found) == 1 < len(graph.agents):
        warnings.warn(
            "Every agent is linked to the rest. Split them with --max-size.", stacklevel=1
        )
    if args.plot:
        save_figure(plot_graph(graph, found), args.plot)
    cut = cut_edges(graph, found)
    unknown = sum(edge.payoff is None for edge in cut)
    gap = None if unknown or args.no_distance else distance(graph, found, budget=args.budget)
    if args.json:
        record: dict[str, Any] = {
            "version": FORMAT_VERSION,
            "subteams": [stored_ids(subteam) for subteam in found],
            "proven": found.proven,
            "cut_edges": len(cut),
            "cut_weight": found.cut_weight,
            "distance": gap and {key: getattr(gap, key) for key in _DISTANCE_KEYS},
        }
        print(json.dumps(record))
        return
    _print_subteams(found)
    print(f"Cut: {len(cut):,} of {len(graph.edges):,} hyperedges, weight {found.cut_weight:.6g}.")
    if gap:
        print(gap.summary())
    elif unknown:
        print(f"The distance is unknown: {unknown:,} of the cut hyperedges have no payoff.")
    if found.proven:
        print("Proven best: no partition within the limits is closer.")
    else:
        print("The best found, but not proven best. --effort searches longer.")
    for path in filter(None, (args.out, args.plot)):
        print(f"Wrote {path}.")


def _print_subteams(found: Partition) -> None:
    print(f"{len(found):,} subteam{'s' * (len(found) > 1)}, of up to {max(map(len, found)):,}:")
    for subteam in found.subteams[:_MOST_ROWS]:
        rest = [f"and {len(subteam) - _MOST_NAMES:,} more"] * (len(subteam) > _MOST_NAMES)
        print("  " + ", ".join([*map(str, subteam[:_MOST_NAMES]), *rest]))
    if len(found) > _MOST_ROWS:
        print(f"  and {len(found) - _MOST_ROWS:,} more; --out and --json give them all")
