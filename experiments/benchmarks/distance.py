"""How tight and how quick `distance` and `best_action` are, at the default budget.

    python experiments/benchmarks/distance.py            # chains, families, best action, start-up
    python experiments/benchmarks/distance.py --scale    # time and memory at 100,000 agents

The families' partitions are modfact's own, and finding them is not timed.
"""

import argparse
import itertools
import resource
import subprocess
import sys
import time

import numpy as np

import modfact as mf
from modfact.graphs.generators import FAMILIES, benchmark_family


def timed(function, *arguments, **options):
    start = time.perf_counter()
    result = function(*arguments, **options)
    return result, f"{time.perf_counter() - start:.2f}"


def table(title, header, rows):
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def chain(agents, actions, seed):
    """Subteams of 4 in a row, with a normal table on every pair across neighbours."""
    rng = np.random.default_rng(seed)
    graph = mf.Hypergraph(dict.fromkeys(range(agents), actions))
    subteams = np.arange(agents).reshape(-1, 4).tolist()
    for left, right in itertools.pairwise(subteams):
        for pair in itertools.product(left, right):
            graph.add_edge(pair, rng.normal(size=(actions, actions)))
    return graph, subteams


def chains(seed):
    for agents, actions in ((32, 2), (256, 2), (32, 3)):
        found, seconds = timed(mf.distance, *chain(agents, actions, seed))
        yield agents, actions, "yes" if found.exact else "no", seconds


def bounds(agents, names, caps, seed):
    for name, cap in itertools.product(names, caps):
        graph = benchmark_family(name, agents, seed)
        found, seconds = timed(mf.distance, graph, mf.partition(graph, max_size=cap))
        ratios = f"{found.upper / found.lower:.3f}", f"{found.marginal_bound / found.upper:.1f}"
        yield name, cap, f"{found.lower:.1f}", f"{found.upper:.1f}", *ratios, seconds


def best_actions(agents, names, seed):
    for name in names:
        best, seconds = timed(mf.best_action, benchmark_family(name, agents, seed))
        yield name, best.method, f"{best.value:.1f}", f"{best.upper:.1f}", seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scale", action="store_true", help="one graph of 100,000 agents")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    agents, names, caps = (100_000, ["random"], [4]) if args.scale else (1024, FAMILIES, [4, 8])
    header = ["Family", "Cap", "Lower", "Upper", "Upper / lower", "Marginal / upper", "Seconds"]
    table(f"Bounds, {agents:,} agents", header, bounds(agents, names, caps, args.seed))
    if args.scale:
        unit = 1e9 if sys.platform == "darwin" else 1e6
        print(f"\nPeak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit:.2f} GB")
        return
    table("Dense chains", ["Agents", "Actions", "Exact", "Seconds"], chains(args.seed))
    header = ["Family", "Method", "Value", "Upper", "Seconds"]
    table(f"Best action, {agents:,} agents", header, best_actions(agents, names, args.seed))
    command = [sys.executable, "-m", "modfact", "distance", "three_agents", "--subteams", "a;b,c"]
    _, seconds = timed(subprocess.run, command, check=True, capture_output=True)
    print(f"\n`modfact distance` on a small file, with start-up: {seconds} s")


if __name__ == "__main__":
    main()
