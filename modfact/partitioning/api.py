"""`partition` and `tradeoff`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from modfact.distance.bounds import check_budget
from modfact.errors import ModfactError, check_float, check_int
from modfact.graphs import Hypergraph
from modfact.partitioning.exact import TIE
from modfact.partitioning.measure import Cost, measure, most_cost
from modfact.partitioning.problem import Groups, Problem, make_problem
from modfact.partitioning.search import FoundPartition, search

_USUAL_SIZES = (1, 2, 3, 4, 5, 6, 8, 12, 16)


@dataclass(frozen=True)
class Step(Cost):
    """One row of the trade-off: the best partition found under one cap, and its cost."""

    max_size: int
    partition: FoundPartition

    def meets(self, tolerance: float) -> bool:
        """Whether the cost is certified to be at most `tolerance`."""
        return self.upper <= tolerance * (1 + TIE)


def partition(
    graph: Hypergraph,
    max_size: int | None = None,
    parts: int | None = None,
    seed: int = 0,
    *,
    max_joint_actions: int | None = None,
    together: Groups | None = None,
    apart: Groups | None = None,
    tolerance: float | None = None,
    effort: float = 1.0,
    budget: float = 1.0,
) -> FoundPartition:
    """Split the agents into the subteams that are closest to the graph, within the limits.

    Payoffs count by the distance. A hyperedge with a stated weight costs that instead when cut.
    With no limits, the subteams are the groups of agents that interact.

    Args:
        max_size: The most agents in a subteam.
        parts: The exact number of subteams. Their sizes are not balanced.
        seed: The same seed gives the same partition.
        max_joint_actions: The most joint actions that a subteam may have.
        together: Groups of agents that must share a subteam.
        apart: Groups of agents of which no two may share a subteam.
        tolerance: Use the smallest size cap, up to `max_size`, that certifies this distance.
        effort: Scales the work of the search.
        budget: Scales the work of each distance that checks `tolerance`, as in `distance`.

    >>> graph = Hypergraph(dict.fromkeys("abc", 2))
    >>> _ = graph.add_edge(["a", "b"], payoff=[[0, 1], [1, 8]])
    >>> _ = graph.add_edge(["b", "c"], payoff=[[0, 100], [100, 202]])  # Large, but nearly a sum.
    >>> partition(graph, max_size=2)
    Partition((('a', 'b'), ('c',)), proven=True, cut_weight=0.5)
    """
    seed, effort, budget = _check_work(seed, effort, budget)
    if tolerance is not None:
        tolerance = check_float("tolerance", tolerance, low=0)
        if parts is not None:
            raise ModfactError("tolerance chooses the subteams' size, so leave out parts.")
    problem = make_problem(graph, max_size, parts, max_joint_actions, together, apart)
    if tolerance is None:
        return search(graph, problem, seed, effort)
    return _smallest(graph, problem, tolerance, seed, effort, budget)


def tradeoff(
    graph: Hypergraph,
    sizes: Iterable[int] | None = None,
    seed: int = 0,
    *,
    max_size: int | None = None,
    max_joint_actions: int | None = None,
    together: Groups | None = None,
    apart: Groups | None = None,
    effort: float = 1.0,
    budget: float = 1.0,
    on_step: Callable[[Step], None] | None = None,
) -> list[Step]:
    """The distance against the cap on subteam size, smallest cap first. It never rises.

    Args:
        sizes: The caps to try. By default, every cap up to `max_size` or, without that, the
            usual ones up to 16; both stop once nothing is lost.
        budget: The work allowed for each distance, as in `distance`.
        on_step: Called with each row as it is finished.

    The other arguments are those of `partition`.
    """
    seed, effort, budget = _check_work(seed, effort, budget)
    problem = make_problem(graph, max_size, None, max_joint_actions, together, apart)
    least = int(problem.sizes.max())
    if sizes is None:
        usual = {least, *(min(size, problem.max_size) for size in _USUAL_SIZES)}
        every = range(least, problem.max_size + 1)
        caps = [size for size in every if max_size is not None or size in usual]
    elif isinstance(sizes, str) or not isinstance(sizes, Iterable) or max_size is not None:
        raise ModfactError("Give sizes as a list, such as [2, 4, 8], or max_size, but not both.")
    else:
        what = "Each of sizes" + ", given the groups in together," * (least > 1)
        caps = sorted({check_int(what, size, low=least) for size in sizes})
        if not caps:
            raise ModfactError("sizes is empty. List some caps, such as [2, 4, 8].")
    steps: list[Step] = []
    for cap in caps:
        found = search(graph, replace(problem, max_size=min(cap, len(graph.agents))), seed, effort)
        step = Step(**vars(measure(graph, found, budget)), max_size=cap, partition=found)
        if steps and steps[-1].upper < step.upper * (1 - TIE):
            # The smaller subteams are allowed here too, though no longer proven best.
            kept = steps[-1].partition
            kept = FoundPartition(kept, False, kept.cut_weight)
            step = replace(steps[-1], max_size=cap, partition=kept)
        steps.append(step)
        if on_step:
            on_step(step)
        if sizes is None and not step.upper:
            break
    return steps


def _check_work(seed: int, effort: float, budget: float) -> tuple[int, float, float]:
    seed, effort = check_int("seed", seed, low=0), check_float("effort", effort, 0.01, 1000)
    return seed, effort, check_budget(budget)


def _smallest(
    graph: Hypergraph, problem: Problem, tolerance: float, seed: int, effort: float, budget: float
) -> FoundPartition:
    """Double the cap until it meets the tolerance, then bisect."""
    cap = int(problem.sizes.max())
    failed, enough, best = cap - 1, 0, None
    while best is None or enough - failed > 1:
        found = search(graph, replace(problem, max_size=cap), seed, effort)
        cost = most_cost(graph, found, budget)
        if cost <= tolerance * (1 + TIE):
            enough, best = cap, found
        elif cap < problem.max_size:
            failed = cap
        else:
            raise ModfactError(
                f"No partition within the limits was found to meet tolerance={tolerance:g}: with "
                f"subteams of up to {cap}, the best distance certified is {cost:g}. "
                "Raise tolerance, or loosen the limits."
            )
        cap = (failed + enough) // 2 if enough else min(2 * cap, problem.max_size)
    return best
