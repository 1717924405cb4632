"""Compare modfact's partitions with Mt-KaHyPar's and METIS's, by certified distance and time.

    python experiments/benchmarks/partitioning.py                  # the four families
    python experiments/benchmarks/partitioning.py --agents 10000
    python experiments/benchmarks/partitioning.py --scale          # time and memory, 100,000 agents

Mt-KaHyPar comes with the `benchmark` extra. It runs its DETERMINISTIC preset on one thread, on
modfact's own interaction weights, and only its search is timed. modfact's time includes weighing
the payoffs. Neither time includes loading libraries.
"""

import argparse
import math
import resource
import sys
import time
from functools import cache

import numpy as np

import modfact as mf
from modfact.distance import upper_bound
from modfact.graphs.generators import FAMILIES, benchmark_family
from modfact.partitioning.baselines import unweighted_metis
from modfact.partitioning.problem import make_problem
from modfact.partitioning.terms import groups_of


@cache
def kahypar_session():
    import mtkahypar

    return mtkahypar, mtkahypar.initialize(1)


def kahypar(graph, cap):
    """Mt-KaHyPar's subteams, and the seconds that its search took."""
    mtkahypar, session = kahypar_session()
    terms, count = make_problem(graph).terms, len(graph.agents)
    parts = math.ceil(count / cap)
    context = session.context_from_preset(mtkahypar.PresetType.DETERMINISTIC)
    context.set_partitioning_parameters(parts, 0.0, mtkahypar.Objective.CUT)
    context.set_individual_target_block_weights([cap] * parts)
    context.logging = False
    scopes = [pins.tolist() for pins in np.split(terms.pins, terms.starts[1:])]
    # It adds weights up in 32 bits.
    weights = np.ceil(terms.weights[:, 0] * (2**27 / terms.weights.sum())).astype(int).tolist()
    hypergraph = session.create_hypergraph(context, count, len(terms), scopes, [1] * count, weights)
    found, seconds = timed(hypergraph.partition, context)
    groups = groups_of(np.array(found.get_partition()))
    if max(map(len, groups)) > cap:
        raise RuntimeError(f"Mt-KaHyPar broke the cap of {cap}.")
    return [[graph.agents[i] for i in group] for group in groups], seconds


def timed(function, *args):
    start = time.process_time()
    return function(*args), time.process_time() - start


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*names):
    row(*names)
    row(*["---"] * len(names))


def compare(args):
    header(
        *("Family", "Cap", "Certified distance", "/ Mt-KaHyPar's", "/ unweighted METIS's"),
        *("Seconds", "Mt-KaHyPar's seconds"),
    )
    for family in args.families:
        graph = benchmark_family(family, args.agents, args.seed)
        for cap in args.caps:
            ours, seconds = timed(mf.partition, graph, cap)
            theirs, their_seconds = kahypar(graph, cap)
            own, *others = (
                upper_bound(graph, subteams, budget=args.budget)
                for subteams in (ours, theirs, unweighted_metis(graph, cap))
            )
            ratios = [f"{own / other:.3f}" for other in others]
            row(family, cap, f"{own:,.1f}", *ratios, f"{seconds:.2f}", f"{their_seconds:.2f}")


def scale(args):
    header("Agents", "Hyperedges", "Partition, s", "Distance, s", "Distance", "Peak memory, MB")
    for agents in (10_000, 100_000):
        graph = benchmark_family("random", agents, args.seed)
        subteams, searching = timed(mf.partition, graph, args.caps[0])
        found, bounding = timed(mf.distance, graph, subteams)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
        row(
            *(f"{agents:,}", f"{len(graph.edges):,}", f"{searching:.1f}", f"{bounding:.1f}"),
            *(f"{found.lower:,.0f} to {found.upper:,.0f}", f"{megabytes:,.0f}"),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--agents", type=int, default=1024)
    parser.add_argument("--caps", type=int, nargs="+", default=[4, 8])
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=FAMILIES)
    parser.add_argument("--seed", type=int, default=0, help="which graphs to draw")
    parser.add_argument("--budget", type=float, default=1.0, help="the work for each distance")
    parser.add_argument("--scale", action="store_true", help="time and memory at 100,000 agents")
    args = parser.parse_args()
    mf.partition(benchmark_family("grid", 100), 4)  # Loads the compiled code.
    (scale if args.scale else compare)(args)


if __name__ == "__main__":
    main()
