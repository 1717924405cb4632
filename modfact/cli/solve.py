"""`modfact solve`: find a graph's best joint action, and what acting by subteams loses."""

import argparse
import json
import warnings
from typing import Any

from modfact.cli.distance import add_shared_arguments
from modfact.distance import BestAction, Regret, best_action, distance
from modfact.distance.result import interval
from modfact.documents import FORMAT_VERSION
from modfact.errors import check_int
from modfact.graphs import Agent, Hypergraph, load_graph, parse_subteams

_MOST_ROWS = 40


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_shared_arguments(parser, need_subteams=False)
    parser.add_argument("--state", type=int, metavar="S", help="the state to solve (default: 0)")


def run(args: argparse.Namespace) -> None:
    graph = load_graph(args.graph, format=args.source)
    state = check_int("--state", args.state or 0, 0, graph.states - 1)
    if args.state is None and graph.states > 1:
        warnings.warn(
            f"The graph has {graph.states:,} states, and this is state 0. --state picks another.",
            stacklevel=1,
        )
    regret = None
    if args.subteams is not None:
        subteams = parse_subteams(args.subteams, graph.agents)
        regret = distance(graph, subteams, args.budget).regret(state)
    best = regret.best if regret else best_action(graph, state, budget=args.budget)
    if args.json:
        print(json.dumps(_record(graph, best, regret)))
    else:
        print(*_lines(graph, best, regret), sep="\n")


def _record(graph: Hypergraph, best: BestAction, regret: Regret | None) -> dict[str, Any]:
    def fields(found: BestAction | Regret, *names: str) -> dict[str, Any]:
        action = {str(agent): choice for agent, choice in found.action.items()}
        return {name: getattr(found, name) for name in names} | {"action": action}

    return {
        "version": FORMAT_VERSION,
        **fields(best, "value", "exact", "upper", "method", "state"),
        "estimated": graph.estimated,
        "regret": regret and fields(regret, "lower", "upper", "exact", "value"),
    }


def _lines(graph: Hypergraph, best: BestAction, regret: Regret | None) -> list[str]:
    def named(agent: Agent, action: int) -> str:
        return graph.action_names[agent][action] if agent in graph.action_names else str(action)

    status = "exact" if best.exact else f"the optimum is {interval(best.value, best.upper)}"
    lines = [f"Best value:  {best.value:.6g} ({status}; by {best.method})"]
    columns = {"best": best.action}
    if regret:
        lines.append(f"By subteams: {regret.value:.6g}")
        lines.append(f"Regret:      {interval(regret.lower, regret.upper)}")
        columns["by subteams"] = regret.action
    if graph.estimated:
        lines.append("The payoffs are estimated, so these values are estimates too.")
    rows = [["agent", *columns]]
    for agent in graph.agents[:_MOST_ROWS]:
        rows.append([str(agent), *(named(agent, action[agent]) for action in columns.values())])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines += ["", *("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)]
    if len(graph.agents) > _MOST_ROWS:
        lines.append(f"and {len(graph.agents) - _MOST_ROWS:,} more; --json gives them all")
    return lines
