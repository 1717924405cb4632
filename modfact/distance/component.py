"""One connected part of the cut in one state: its bounds so far, and the evidence for each."""

from dataclasses import dataclass, field

from modfact.distance.elimination import Factor, Floats, Ints, Scope

TOLERANCE = 1e-9
"""Bounds that differ by less than this share of their size have met."""
NOISE = 1e-14
"""So have bounds that differ by less than this share of the tables that went into them."""


def met(lower: float, upper: float, scale: float) -> bool:
    """Whether two bounds, computed from numbers of size `scale`, differ by rounding alone."""
    return upper - lower <= TOLERANCE * abs(upper) + NOISE * scale


@dataclass(frozen=True, slots=True)
class Witness:
    """Two distributions over joint actions, which agree on every subteam."""

    agents: Scope
    actions: Ints
    """[rows, agents]"""
    weights: Floats
    """[rows] one distribution's probabilities, and the other's negated."""

    def shares(self, terms: list[Factor]) -> list[float]:
        """What each term adds to the lower bound."""
        action = dict(zip(self.agents, self.actions.T, strict=True))
        return [
            float(table[tuple([action[agent] for agent in scope])] @ self.weights) / 2
            for scope, table in terms
        ]


@dataclass(slots=True, eq=False)
class Component:
    """Terms joined by shared agents. Each method offers its bounds, and the best are kept."""

    terms: list[Factor]
    agents: Scope
    peak: float
    """The sum of the terms' largest absolute entries."""
    upper: float
    lower: float = 0.0
    fit: list[Factor] = field(default_factory=list)
    """Tables within subteams, whose sum is never further than `upper` from the terms'."""
    witness: Witness | None = None

    @property
    def settled(self) -> bool:
        return met(self.lower, self.upper, self.peak)

    def offer_fit(self, high: float, low: float, fit: list[Factor]) -> None:
        """Offer a fit that is at most `high` below the terms, and at most `low` above them."""
        if (high + low) / 2 < self.upper:
            (scope, table), *rest = fit
            self.upper = max((high + low) / 2, 0.0)
            self.fit = [(scope, table + (high - low) / 2), *rest]

    def offer_witness(self, lower: float, witness: Witness) -> None:
        if lower > self.lower:
            self.lower, self.witness = lower, witness
