"""How the chance of a false hyperedge is shared among all the terms that could be tested.

This is a weighted Bonferroni rule. A set of agents whose subsets already interact belongs to a
small family, and so needs less evidence than one of the many sets that nothing points to.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache
from itertools import combinations

from scipy.special import fdtri

from modfact.discovery.design import Design, Term

_ANY, _GROWN, _JOINED, _CLOSED = 0.55, 0.1, 0.15, 0.2
"""Shares for every set, and for those with one, two or all of their largest subsets known."""
_WITH_STATE = 0.25
_DETAIL = 0.01
"""The level for a term that only sharpens the table of a hyperedge that is already found."""


class Levels:
    """The significance level of each term, given the terms that are known."""

    def __init__(self, design: Design, known: Iterable[Term], false_rate: float) -> None:
        self.design, self.false_rate = design, false_rate
        self.scopes = {scope for scope in map(design.scope, known) if len(scope) > 1}
        around = defaultdict(list)
        for scope in self.scopes:
            for shared in combinations(scope, len(scope) - 1):
                around[shared].append(scope)
        self.unions = Counter(
            tuple(sorted({*one, *other}))
            for scopes in around.values()
            for one, other in combinations(scopes, 2)
        )
        self.closed = {s for s, ways in self.unions.items() if ways == math.comb(len(s), 2)}
        self.states = len(design.widths) - design.agents
        self.covered: set[Term] = {(), *((agent,) for agent in range(design.agents))}

    def cover(self, term: Term) -> None:
        """Note a discovery, so that the terms within its agents count as detail."""
        scope = self.design.scope(term)
        if scope not in self.covered:
            for size in range(2, len(scope) + 1):
                self.covered.update(combinations(scope, size))

    def is_detail(self, term: Term) -> bool:
        return self.design.scope(term) in self.covered

    def __call__(self, term: Term) -> float:
        if not self.is_detail(term):
            return self.strict(term)
        plain = term == self.design.scope(term)
        return max(
            _DETAIL if plain else _DETAIL / self.states / len(self.covered), self.strict(term)
        )

    def strict(self, term: Term) -> float:
        """The level at which the term shows that its agents interact."""
        scope, agents = self.design.scope(term), self.design.agents
        size = len(scope)
        share = _ANY / 2 ** max(size - 1, 1) / math.comb(agents, size)
        if not self.scopes.isdisjoint(combinations(scope, max(size - 1, 0))):
            share += _GROWN / len(self.scopes) / agents
        if scope in self.unions:
            share += _JOINED / len(self.unions)
        if scope in self.closed:
            share += _CLOSED / len(self.closed)
        return (
            self.false_rate
            * share
            * (1 - _WITH_STATE if term == scope else _WITH_STATE / self.states)
        )


@lru_cache(maxsize=4096)
def critical(width: int, freedom: int, level: float) -> float:
    """The squared error, in units of the noise, that `width` columns explain by chance."""
    # The reciprocal's lower tail, since 1 - level would round to 1.
    return width / float(fdtri(freedom, width, level))
