"""The search for graphs too large to enumerate: starts, annealing and recombination."""

import math
from dataclasses import replace

import numpy as np

from modfact.partitioning.anneal import anneal
from modfact.partitioning.packing import pack, pack_somehow, pack_whole
from modfact.partitioning.problem import Problem
from modfact.partitioning.starts import greedy, metis
from modfact.partitioning.terms import Floats, Ints, connect, renumber

_SWEEPS = 2000
_LINK_VISITS = {True: 4e8, False: 3e5}
"""A limit on the work of annealing, with and without numba."""
_SMALL_COMPONENT, _SMALL_GRAPH = 64, 1024
"""Up to these sizes, plain Python is done before numba would have loaded."""
_REHEATS = 8
_HOT, _WARM, _COLD = 2.0, 1.2, 0.1
"""Temperatures, as multiples of the mean weight of a cut term."""


def refine(problem: Problem, rng: np.random.Generator, effort: float) -> list[Ints]:
    """Allowed labels [nodes] from each stage of the search, with the lightest cut first."""
    whole = problem.terms
    # A term too wide for any subteam is cut whatever happens.
    loads = np.add.reduceat(problem.sizes[whole.pins], whole.starts)
    problem = replace(problem, terms=whole.select(loads <= problem.max_size))
    terms = problem.terms
    weights = terms.weights.mean(axis=1)
    found = sorted(_starts(problem, weights, rng), key=whole.cost)
    best = found[0]
    if not (cut := terms.cut(best)).any():
        return found
    unit = weights[cut].mean()
    largest = np.bincount(terms.components(len(problem))).max()
    compiled = bool(largest > _SMALL_COMPONENT or len(problem) > _SMALL_GRAPH or effort > 4)
    visits = _LINK_VISITS[compiled] / (len(terms.pins) + len(problem))
    sweeps = effort * min(_SWEEPS, visits)

    def cool(labels: Ints, heat: float, share: float) -> Ints:
        steps = math.ceil(sweeps * share)
        schedule = np.r_[np.geomspace(heat, _COLD, steps), np.linspace(_COLD, 0, steps // 10 + 3)]
        labels = anneal(problem, weights, labels, unit * schedule, rng, compiled)
        found.append(labels if problem.parts else problem.untangle(labels))
        merged = found[-1] if problem.parts else recombine(problem, weights, best, found[-1])
        return min(best, merged, key=whole.cost)

    for start in found[:3]:
        best = cool(start, 2 * _COLD, 0.02)
    best = cool(best, _HOT, 0.5)
    focus = np.ones(terms.weights.shape[1])
    for _ in range(_REHEATS):
        # The worst state sets the distance, so attention moves to the states that cost most.
        costs = whole.weights[whole.cut(best)].sum(axis=0)
        focus *= np.exp((costs - costs.max()) / (np.ptp(costs) or 1.0))
        weights = (terms.weights * focus).sum(axis=1) / focus.sum()
        best = cool(best, _WARM, 0.44 / _REHEATS)
    return sorted([best, *found], key=whole.cost)


def recombine(problem: Problem, weights: Floats, first: Ints, second: Ints) -> Ints:
    """The better of two partitions in each region that is made of whole groups of both."""
    count, terms = len(problem), problem.terms
    region = connect(2 * count, first, count + second)[first]
    gains = weights * (terms.cut(first).astype(int) - terms.cut(second))
    better = np.bincount(region[terms.pins[terms.starts]], gains, count) > 0
    return renumber(np.where(better[region], count + second, first))


def _starts(problem: Problem, weights: Floats, rng: np.random.Generator) -> list[Ints]:
    agents = int(problem.sizes.sum())
    needed = agents / problem.max_size
    if problem.max_actions > 1:
        needed = max(needed, np.log(problem.actions).sum() / math.log(problem.max_actions))
    parts = problem.parts or math.ceil(needed)
    guides = []
    # Annealing rebuilds small subteams with ease. Large ones keep the shape that METIS gave.
    for attempt in range(4 if agents > 16 * parts and len(problem) <= 50_000 else 1):
        count = parts if problem.parts or attempt % 2 == 0 else math.ceil(needed * 1.15)
        seed = int(rng.integers(2**31))
        guides.append(metis(problem.terms, weights, problem.sizes, count, seed, count / needed - 1))
    starts = [greedy(problem, weights, guide) for guide in [None, *guides]]
    if not problem.parts:
        return starts
    guides += [np.zeros(len(problem), dtype=np.int64), np.arange(len(problem))]
    starts += [guide for guide in guides if problem.fits(guide).all()]
    tried = [pack(problem, weights, start) for start in starts]
    tried.append(pack_whole(problem, weights, starts[0]))
    return [labels for labels in tried if labels is not None] or [pack_somehow(problem, weights)]
