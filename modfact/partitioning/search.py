"""The closest partition: whole components where they fit, and a search where they do not."""

import math
from collections.abc import Iterable

import numpy as np

from modfact.errors import ModfactError
from modfact.graphs import Agent, Hypergraph, Partition
from modfact.partitioning.bonds import inseparable
from modfact.partitioning.enumeration import MOST_NODES, every_partition
from modfact.partitioning.exact import TIE, Budget, Judge, closest
from modfact.partitioning.heuristic import refine
from modfact.partitioning.packing import Unpackable
from modfact.partitioning.problem import Problem, list_names
from modfact.partitioning.terms import Ints, groups_of, renumber

_JUDGING_WORK = {8: 20.0, 10: 2.0, math.inf: 0.3}
"""The work for comparing candidates by distance, by the most nodes that need a search."""
_ENUMERATED_NODES = 10
_JUDGED_NODES = 32
_LISTING_WORK = 0.3


class FoundPartition(Partition):
    """A partition, with what its search learned. It equals any Partition of the same subteams.

    Attributes:
        proven: Whether no partition within the limits is closer.
        cut_weight: The weight of the cut hyperedges, in the payoffs' units. A payoff weighs as
            much as the interaction that the cut breaks, which estimates its distance.
    """

    def __init__(self, subteams: Iterable[Iterable[Agent]], proven: bool, cut_weight: float):
        super().__init__(subteams)
        self.proven, self.cut_weight = proven, cut_weight

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Partition) and self.subteams == other.subteams

    def __hash__(self) -> int:
        return super().__hash__()

    def __repr__(self) -> str:
        return f"Partition({self.subteams}, proven={self.proven}, cut_weight={self.cut_weight:.6g})"


def search(graph: Hypergraph, problem: Problem, seed: int, effort: float) -> FoundPartition:
    """Solve a checked problem. Subteams and their members follow the graph's order."""
    try:
        labels, proven = _solve(problem, np.random.default_rng(seed), effort)
    except Unpackable as jam:
        raise _explain(graph, problem, jam) from None
    groups = groups_of(problem.agent_labels(labels))
    subteams = ([graph.agents[i] for i in group] for group in groups)
    return FoundPartition(subteams, proven, problem.terms.cost(labels))


def _solve(problem: Problem, rng: np.random.Generator, effort: float) -> tuple[Ints, bool]:
    count = len(problem)
    if problem.max_size == 1 or problem.parts == count:
        return np.arange(count), True
    labels = problem.terms.components(count)
    unsettled = ~problem.fits(labels)[labels] | bool(problem.parts)
    if not unsettled.any():
        return labels, True
    listing = Budget(_LISTING_WORK * max(effort, 1))
    judging = Budget(effort * next(w for n, w in _JUDGING_WORK.items() if unsettled.sum() <= n))

    # Components can be solved apart, unless they share the count of parts or the worst state.
    separable = not problem.parts and problem.terms.weights.shape[1] == 1
    joint = problem.parts or (not separable and unsettled.sum() <= _ENUMERATED_NODES)
    nodes = np.flatnonzero(unsettled)
    pieces = [nodes] if joint else [nodes[group] for group in groups_of(labels[nodes])]
    proven = separable or len(pieces) == 1
    for nodes in sorted(pieces, key=len):
        work = (
            1e-3 + 2e-8 * len(problem.terms.pins) + 1e-8 * 5.0 ** min(len(nodes), _ENUMERATED_NODES)
        )
        if len(nodes) > _ENUMERATED_NODES or not listing.spend(work):
            break
        piece = problem.restrict(nodes)
        candidates = every_partition(piece)
        if candidates is not None and len(candidates):
            found, certain = closest(Judge(piece, judging), candidates)
            labels[nodes], unsettled[nodes] = count + nodes[found], False
            proven &= certain
    if (nodes := np.flatnonzero(unsettled)).size:
        found, certain = _solve_large(problem.restrict(nodes), rng, effort, judging)
        labels[nodes] = count + nodes[found]
        proven &= certain
    return labels, bool(proven)


def _solve_large(
    problem: Problem, rng: np.random.Generator, effort: float, budget: Budget
) -> tuple[Ints, bool]:
    """Refine, and then on a graph of middling size try to improve on that or prove it best."""
    found = refine(problem, rng, effort)
    cost = problem.terms.cost(found[0])
    if not cost or len(problem) > _JUDGED_NODES:
        return found[0], not cost
    judge, distinct = Judge(problem, budget), np.unique(found, axis=0).astype(np.int8)
    known = (cost, cost) if problem.only_weights else judge.cost(renumber(found[0]), math.inf)
    others = None if known is None else _challengers(problem, known[1] * (1 - TIE), effort)
    candidates = distinct if others is None else np.concatenate([distinct, others])
    labels, certain = closest(judge, candidates)
    return labels, certain and others is not None


def _challengers(problem: Problem, ceiling: float, effort: float) -> np.ndarray | None:
    """Labels [partitions, nodes] that include a closest one, if it costs less than `ceiling`.

    None if there are too many.
    """
    bound = inseparable(problem, ceiling)
    if not problem.fits(bound).all():
        return np.zeros((0, len(problem)), dtype=np.int8)
    merged = problem.merge(bound)
    if len(merged) > (MOST_NODES if problem.only_weights or effort > 1 else _ENUMERATED_NODES):
        return None
    listed = every_partition(merged, ceiling)
    return None if listed is None else listed[:, bound]


def _explain(graph: Hypergraph, problem: Problem, jam: Unpackable) -> ModfactError:
    """The error for limits that conflict in a way that only a search could show."""
    limits = []
    if problem.max_size < len(graph.agents):
        limits.append(f"max_size={problem.max_size}")
    if problem.max_actions > 1:
        limits.append(f"max_joint_actions={int(problem.max_actions):,}")
    limits += ["together"] * (len(problem) < len(graph.agents))
    limits += ["apart"] * (len(problem.rivals) > 0)
    stuck, *rivals = (problem.agents[node] for node in jam.nodes)
    shunned = list_names(graph, [node[0] for node in rivals])
    return ModfactError(
        f"{'There is no' if jam.proven else 'The search gave up without finding a'} way to make "
        f"parts={problem.parts} subteams under {' and '.join(limits)}: no room is left for "
        f"{list_names(graph, stuck)}{f' (kept apart from {shunned})' if rivals else ''}. "
        "Raise parts, or loosen one of those limits."
    )
