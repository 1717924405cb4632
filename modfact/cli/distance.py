"""`modfact distance`: certify how much value a partition can lose."""

import argparse
import json
from pathlib import Path
from typing import Any

from modfact.distance import Certificate, distance
from modfact.documents import FORMAT_VERSION, format_json
from modfact.errors import ModfactError, check_int
from modfact.files import refuse_existing, write_text
from modfact.graphs import load_graph, parse_subteams, save_graph
from modfact.graphs.formats.names import stored_ids
from modfact.graphs.graph_files import FORMATS, graph_format

_FIELDS = ("lower", "upper", "exact", "marginal_bound", "estimated", "max_loss", "state")


def add_shared_arguments(parser: argparse.ArgumentParser, *, need_subteams: bool) -> None:
    """What `distance` and `solve` have in common."""
    parser.add_argument("graph", help="a graph file, or a bundled example's name")
    parser.add_argument("--from", dest="source", choices=FORMATS, help="the graph file's format")
    parser.add_argument(
        "--subteams", required=need_subteams, help='a partition file, or text such as "a,b;c"'
    )
    parser.add_argument(
        "--budget", type=float, default=1.0, help="scales the work allowed (default: 1)"
    )
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_shared_arguments(parser, need_subteams=True)
    parser.add_argument(
        "--top", type=int, default=5, metavar="N", help="list N costliest hyperedges (default: 5)"
    )
    parser.add_argument(
        "--certificate", type=Path, metavar="FILE", help="write the lower bound's proof as JSON"
    )
    parser.add_argument(
        "--fit", type=Path, metavar="FILE", help="write the fitted subteam payoffs as a graph"
    )
    parser.add_argument("--force", action="store_true", help="overwrite existing files")


def run(args: argparse.Namespace) -> None:
    top = check_int("--top", args.top, low=0)
    outputs = [path for path in (args.certificate, args.fit) if path]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise ModfactError("--certificate and --fit name the same file. Give each its own.")
    refuse_existing(*outputs, overwrite=args.force)
    target = graph_format(args.fit) if args.fit else None
    graph = load_graph(args.graph, format=args.source)
    found = distance(graph, parse_subteams(args.subteams, graph.agents), args.budget)
    if args.fit:
        save_graph(found.fit, args.fit, format=target, overwrite=args.force)
    if args.certificate:
        text = format_json(_document(found.certificate, found.lower))
        write_text(args.certificate, text, overwrite=args.force)
    if args.json:
        record = {"version": FORMAT_VERSION} | {name: getattr(found, name) for name in _FIELDS}
        costliest = [
            {"agents": stored_ids(c.agents), "cost": c.cost} for c in found.costliest[:top]
        ]
        print(json.dumps(record | {"cut_edges": found.cut_edges, "costliest": costliest}))
    else:
        print(found.summary(top), *(f"Wrote {path}." for path in outputs), sep="\n")


def _document(certificate: Certificate, lower: float) -> dict[str, Any]:
    parts = [
        {
            "agents": stored_ids(part.agents),
            "actions": part.actions.tolist(),
            "weights": part.weights.tolist(),
        }
        for part in certificate.parts
    ]
    return {"version": FORMAT_VERSION, "lower": lower, "state": certificate.state, "parts": parts}
