"""A distance, and what it can say about itself."""

from dataclasses import dataclass, field
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from functools import cached_property

from modfact.distance import explain
from modfact.distance.best import BestAction, best_action
from modfact.distance.bounds import Bounds
from modfact.distance.component import met
from modfact.distance.elimination import Floats, add_up
from modfact.errors import ModfactError, check_int
from modfact.graphs import Agent, Hypergraph, Partition
from modfact.graphs.tables import check_size


@dataclass(frozen=True)
class Regret:
    """The value lost in one state when each subteam maximises its own fitted payoff."""

    lower: float
    upper: float
    exact: bool
    action: dict[Agent, int] = field(repr=False)
    """What the subteams choose."""
    value: float
    """What that truly earns."""
    best: BestAction


@dataclass(frozen=True)
class Distance:
    """An interval that holds the true distance. The explanations are worked out on first use."""

    lower: float
    upper: float
    exact: bool
    """Whether the bounds meet, in which case they are equal."""
    marginal_bound: float
    """The simple bound from each cut table's marginal means, for comparison."""
    estimated: bool
    """Whether the payoffs were estimates, so that none of this is a certificate."""
    state: int = field(repr=False)
    """The state that gives the lower bound."""
    _bounds: Bounds = field(repr=False, compare=False)

    @property
    def partition(self) -> Partition:
        return self._bounds.partition

    @property
    def cut_edges(self) -> int:
        """How many hyperedges the partition cuts."""
        return len(self._bounds.cut.edges)

    @property
    def max_loss(self) -> float:
        """The most that acting greedily on `fit` can lose in one step, in any state."""
        return 2 * self.upper

    @cached_property
    def costliest(self) -> tuple[explain.CutCost, ...]:
        """The cut hyperedges by what they add to `lower`, largest first. The costs sum to it."""
        return explain.costs(self._bounds, self.state)

    @cached_property
    def certificate(self) -> explain.Certificate:
        """Proof of `lower`."""
        return explain.certificate(self._bounds, self.state)

    @cached_property
    def fit(self) -> Hypergraph:
        """Proof of `upper`: a graph that the partition does not cut, within `upper` everywhere."""
        return explain.fitted_graph(self._bounds)

    def subteam_payoff(self, subteam: int) -> Floats:
        """One subteam's part of `fit` as a table: [*actions], or [states, *actions] with states."""
        subteam = check_int("subteam", subteam, 0, len(self.partition) - 1)
        members = tuple(map(self.fit.position, self.partition.subteams[subteam]))
        shape = self.fit.states, *(self.fit.action_counts[i] for i in members)
        try:
            check_size(shape)
        except ModfactError:
            raise ModfactError(
                f"Subteam {subteam} has too many joint actions for one table. Use `fit`, which "
                "holds the same payoff as a sum of small ones."
            ) from None
        own = [(edge.indices, edge.tables) for edge in self.fit.edges if edge.indices[0] in members]
        table = add_up(own, members, shape)
        return table if self.fit.states > 1 else table[0]

    def regret(self, state: int = 0) -> Regret:
        """What acting by subteams really loses in one state. Every hyperedge needs a payoff."""
        graph, budget = self._bounds.graph, self._bounds.budget
        best, chosen = (best_action(each, state, budget=budget) for each in (graph, self.fit))
        value = graph.value(chosen.action, state)
        lower = max(best.value - value, 0.0)
        upper = max(lower, min(best.upper - value, self.max_loss + chosen.upper - chosen.value))
        return Regret(lower, upper, upper == lower, chosen.action, value, best)

    def summary(self, top: int = 5) -> str:
        """A few lines for people, with the `top` costliest hyperedges."""
        top = check_int("top", top, low=0)
        status = "exact" if self.exact else "bounds; a larger budget may narrow them"
        status += f"; state {self.state} is the worst found" * (self._bounds.graph.states > 1)
        lines = [
            f"Distance:       {interval(self.lower, self.upper)} ({status})",
            f"Lost value:     at most {_rounded(self.max_loss, up=True)} a step, if each subteam "
            "maximises its fitted payoff",
            f"Marginal bound: {self.marginal_bound:.6g}",
        ]
        if top and self.lower:
            lines.append(f"Costliest of the cut hyperedges ({self.cut_edges:,}):")
            for each in self.costliest[:top]:
                lines.append(f"  {each.cost:>10.4g}  {each.cost / self.lower:>4.0%}  {each.label}")
        if self.estimated:
            lines.append("The payoffs are estimated, so this is an estimate, not a certificate.")
        return "\n".join(lines)


def conclude(bounds: Bounds) -> Distance:
    """Find the lower bound to go with the upper."""
    state, lower = bounds.raise_lower()
    exact = met(lower, bounds.upper, bounds.scale)
    lower, marginal = bounds.upper if exact else lower, bounds.cut.marginal_bound()
    return Distance(lower, bounds.upper, exact, marginal, bounds.graph.estimated, state, bounds)


def interval(lower: float, upper: float) -> str:
    """An interval as text, rounded outwards; a single number where its ends are equal.

    >>> interval(1 / 3, 4 / 3), interval(1.5, 1.5)
    ('0.333333 to 1.33334', '1.5')
    """
    if lower == upper:
        return f"{upper:.6g}"
    return f"{_rounded(lower, up=False)} to {_rounded(upper, up=True)}"


def _rounded(value: float, *, up: bool) -> str:
    # Twelve digits first, so that 3.0000000000000004 stays 3.
    digits = Context(6, ROUND_CEILING if up else ROUND_FLOOR).create_decimal(f"{value:.12g}")
    return f"{float(digits):.6g}"
