"""`modfact tradeoff`: distance against subteam size."""

import argparse
import json
from typing import Any

from modfact.cli.limits import add_search_arguments, prepare
from modfact.distance.result import interval
from modfact.documents import FORMAT_VERSION
from modfact.graphs.formats.names import stored_ids
from modfact.partitioning import Step, cost_name, tradeoff


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_search_arguments(parser)
    parser.add_argument("--sizes", type=sizes, metavar="2,4,8", help="the caps to try")


def sizes(text: str) -> list[int]:
    """Whole numbers between commas. argparse puts this function's name in its message."""
    return [int(size) for size in text.split(",")]


def run(args: argparse.Namespace) -> None:
    from rich.console import Console

    graph, options = prepare(args)
    with Console(stderr=True).status("Searching") as status:
        steps = tradeoff(
            graph,
            args.sizes,
            on_step=lambda step: status.update(f"Searching above size {step.max_size}"),
            **options,
        )
    enough = None
    if args.tolerance is not None:
        enough = next((step.max_size for step in steps if step.meets(args.tolerance)), None)
    if args.plot:
        from modfact.plots.saving import save_figure
        from modfact.plots.tradeoff import plot_tradeoff

        save_figure(plot_tradeoff(steps, args.tolerance), args.plot)
    if args.json:
        record = {"version": FORMAT_VERSION, "cost": cost_name(steps), "estimated": graph.estimated}
        print(json.dumps(record | {"steps": list(map(_record, steps)), "meets_tolerance": enough}))
        return
    _print_table(steps)
    if graph.estimated:
        print("The payoffs are estimates, so these figures are no certificates.")
    if args.tolerance is not None:
        verdict = f"first met at size {enough}" if enough else "not met at any of these sizes"
        print(f"The tolerance of {args.tolerance:g} is {verdict}.")
    if args.plot:
        print(f"Wrote {args.plot}.")


def _record(step: Step) -> dict[str, Any]:
    keys = ("max_size", "lower", "upper", "exact", "cut_edges")
    subteams = [stored_ids(subteam) for subteam in step.partition]
    found = {"proven": step.partition.proven, "subteams": subteams}
    return {key: getattr(step, key) for key in keys} | found


def _print_table(steps: list[Step]) -> None:
    rows = [["max size", "subteams", "cut hyperedges", cost_name(steps), "proven best"]]
    for step in steps:
        counts = [f"{n:,}" for n in (step.max_size, len(step.partition), step.cut_edges)]
        cost = interval(step.lower, step.upper)
        rows.append([*counts, cost, "yes" if step.partition.proven else "no"])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True)))
