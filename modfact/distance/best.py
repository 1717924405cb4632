"""The best joint action of a graph."""

from dataclasses import dataclass, field

from modfact.distance.bounds import check_budget, check_graph
from modfact.distance.cut import Teams, check_payoffs, in_state
from modfact.distance.elimination import Factor, Tree, components, plan
from modfact.distance.max_plus import approximate
from modfact.errors import check_int
from modfact.graphs.hypergraph import Agent, Hypergraph

ELIMINATION, MAX_PLUS = "variable elimination", "max-plus with local search"
LARGEST_TABLE = 2**24
ENTRIES = 2**27
"""How many entries elimination may compute for each unit of budget."""
MOST_ENTRIES = 2**31


@dataclass(frozen=True)
class BestAction:
    """The best joint action found in one state."""

    action: dict[Agent, int] = field(repr=False)
    """Each agent's action index."""
    value: float
    exact: bool
    """Whether no joint action is better."""
    upper: float
    """No joint action earns more than this."""
    method: str
    """Variable elimination if that fitted every component; else max-plus with local search."""
    state: int


def best_action(graph: Hypergraph, state: int = 0, *, budget: float = 1.0) -> BestAction:
    """The joint action with the largest payoff. Every hyperedge needs a payoff.

    Args:
        state: which state to solve, where payoffs have a state axis.
        budget: scales the work allowed. It is counted, not timed, so results repeat.

    >>> graph = Hypergraph({"a": 2, "b": 2})
    >>> _ = graph.add_edge(["a", "b"], payoff=[[0, 1], [1, 8]])
    >>> best = best_action(graph)
    >>> best.action, best.value, best.exact
    ({'a': 1, 'b': 1}, 8.0, True)
    """
    check_graph(graph)
    state, budget = check_int("state", state, 0, graph.states - 1), check_budget(budget)
    teams = Teams(graph.action_counts, range(len(graph.agents)))
    terms = _terms(graph, teams, state)
    chosen: dict[int, int] = {}
    hard = []
    entries = ENTRIES * budget
    for positions in sorted(components([scope for scope, _ in terms]), key=len):
        own = [terms[i] for i in positions]
        # Going through the tables once is the least that any method does, so it is free.
        free = 2**10 + 4 * sum(table.size for _, table in own)
        total = free + min(entries, MOST_ENTRIES)
        limit = max(LARGEST_TABLE, *(table.size for _, table in own))
        if cliques := plan([scope for scope, _ in own], teams.counts, limit, total):
            tree = Tree(cliques, teams.counts)
            entries -= max(sum(tree.sizes) - free, 0)
            chosen |= tree.maximise(own)[1]
        else:
            hard.append(own)
    gap = 0.0
    if hard:
        size = sum(map(len, hard))
        found, gap = approximate(hard, teams, budget * min(0.2 + size / 1000, 2 + size / 20_000))
        chosen |= found
    action = {agent: chosen.get(i, 0) for i, agent in enumerate(graph.agents)}
    value = graph.value(action, state)
    return BestAction(action, value, not gap, value + gap, MAX_PLUS if hard else ELIMINATION, state)


def _terms(graph: Hypergraph, teams: Teams, state: int) -> list[Factor]:
    """The tables that vary in one state, each less its maximum, so that offsets round nothing."""
    check_payoffs(graph.edges, "has no payoff, so the best action is unknown. Give it a payoff.")
    sums = ((scope, in_state(tables, state)) for scope, tables in teams.sums(graph.edges).items())
    shifted = ((scope, table - table.max()) for scope, table in sums)
    return [(scope, table) for scope, table in shifted if table.any()]
