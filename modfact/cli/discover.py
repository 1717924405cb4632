"""`modfact discover`: estimate a graph from play or from logs."""

import argparse
import inspect
from pathlib import Path

from modfact.cli.options import add_env_arguments, env_from_args
from modfact.discovery import discover, summary
from modfact.discovery.api import DEFAULT_SAMPLES
from modfact.discovery.logs import is_log
from modfact.documents import format_json
from modfact.errors import ModfactError
from modfact.files import refuse_existing
from modfact.graphs import save_graph
from modfact.graphs.formats.native import to_document
from modfact.graphs.graph_files import graph_format

_SETTINGS = {
    "horizon": "credit an action with the rewards of this many steps",
    "false_rate": "the chance that the graph holds any false hyperedge",
    "max_order": "the most agents in a hyperedge",
    "effort": "scales the search for hyperedges that none of their subsets reveals",
    "seed": "for the play and the held-out steps",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_env_arguments(parser)
    parser.epilog = "ENV may also be a .csv, .tsv or .npz log of actions and rewards."
    parser.add_argument(
        "--samples",
        type=float,
        metavar="N",
        help=f"steps to play (default: {DEFAULT_SAMPLES}) or to read from a log (default: all)",
    )
    for name, text in _SETTINGS.items():
        default = inspect.signature(discover).parameters[name].default
        flag = "--" + name.replace("_", "-")
        parser.add_argument(flag, type=type(default), default=default, help=f"{text} ({default})")
    parser.add_argument(
        "--no-hidden-causes",
        action="store_true",
        help="assume that nothing outside the log moved both the actions and the reward",
    )
    parser.add_argument("--out", type=Path, metavar="FILE", help="save the graph here")
    parser.add_argument("--force", action="store_true", help="overwrite an existing file")
    parser.add_argument("--json", action="store_true", help="print the graph and its report")


def run(args: argparse.Namespace) -> None:
    if args.out:
        graph_format(args.out)
        if args.out.resolve() == Path(args.env).resolve():
            raise ModfactError(f"{args.out} is the input. Save the graph under another name.")
        refuse_existing(args.out, overwrite=args.force)
    logged = is_log(args.env)
    if logged and (args.param or args.reward or args.max_episode_steps or args.time_limit):
        raise ModfactError(f"{args.env} is a log, so the environment's options do not apply.")
    graph = discover(
        args.env if logged else env_from_args(args),
        samples=args.samples,
        hidden_causes=not args.no_hidden_causes,
        **{name: getattr(args, name) for name in _SETTINGS},
    )
    if args.out:
        save_graph(graph, args.out, overwrite=args.force)
    if args.json:
        print(format_json(to_document(graph)).rstrip())
    else:
        print(summary(graph) + (f"\n\nWrote {args.out}." if args.out else ""))
