"""`modfact convert`: write a graph in another format."""

import argparse
from pathlib import Path

from modfact.files import refuse_existing
from modfact.graphs import load_graph, save_graph
from modfact.graphs.graph_files import FORMATS, graph_format


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("graph", help="a graph file, or a bundled example's name")
    parser.add_argument("out", type=Path, help="the file to write; its extension names the format")
    parser.add_argument("--from", dest="source", choices=FORMATS, help="the input's format")
    parser.add_argument("--to", dest="target", choices=FORMATS, help="the output's format")
    parser.add_argument("--force", action="store_true", help="overwrite an existing file")


def run(args: argparse.Namespace) -> None:
    target = graph_format(args.out, args.target)
    refuse_existing(args.out, overwrite=args.force)
    graph = load_graph(args.graph, format=args.source)
    save_graph(graph, args.out, format=target, overwrite=args.force)
    print(f"Wrote {args.out}: {len(graph.agents):,} agents, {len(graph.edges):,} hyperedges.")
