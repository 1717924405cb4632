"""From fitted terms to hyperedges with payoff tables."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modfact.discovery.design import Design, Floats, Ints, Term
from modfact.discovery.model import Model

MOST_STATES = 32


def hollow(scopes: Collection[Term]) -> list[Term]:
    """Sets of four or more agents that are one agent short of a scope, whichever is left out.

    Such a set is far more often one hyperedge with a faint top effect than several. Sets that
    would share a scope are left alone.

    >>> hollow([(0, 1, 2), (0, 1, 3), (0, 2, 3), (1, 2, 3), (2, 3, 4)])
    [(0, 1, 2, 3)]
    """
    lasts, known = defaultdict(list), set(scopes)
    for scope in sorted(scope for scope in known if len(scope) > 2):
        lasts[scope[:-1]].append(scope[-1])
    wholes = [(*start, *two) for start, ends in lasts.items() for two in combinations(ends, 2)]
    faces = {whole: set(combinations(whole, len(whole) - 1)) for whole in wholes}
    faces = {whole: own for whole, own in faces.items() if own <= known}
    uses = Counter(face for own in faces.values() for face in own)
    return [whole for whole, own in faces.items() if all(uses[face] == 1 for face in own)]


def gather(model: Model, scopes: Sequence[Term]) -> dict[Term, list[Term]]:
    """The terms that go into each scope's table: each into the first that holds its agents.

    The effects of inferred causes average out, and go nowhere.
    """
    design = model.design
    hosts: dict[Term, Term] = {}
    for scope in reversed(scopes):
        hosts |= {
            part: scope for size in range(len(scope)) for part in combinations(scope, size + 1)
        }
    terms: dict[Term, list[Term]] = {scope: [] for scope in scopes}
    for term in model.terms:
        if design.is_recorded(term) and design.scope(term) in hosts:
            terms[hosts[design.scope(term)]].append(term)
    return terms


def example_rows(design: Design, variables: Sequence[int], columns: Sequence[NDArray[Any]]) -> Ints:
    """Rows whose states the tables are for, given each state variable's column of values.

    Every state that occurs, in order, if there are few. Otherwise a sample, and more rows where
    that misses a variable's rare values.
    """
    states, rows = np.zeros(design.rows, dtype=np.intp), np.zeros(1, dtype=np.intp)
    for column in columns:
        keys = states * design.rows + np.unique(column, return_inverse=True)[1]
        _, rows, states = np.unique(keys, return_index=True, return_inverse=True)
        if len(rows) > MOST_STATES:
            break
    else:
        return rows
    chosen = np.linspace(0, design.rows - 1, MOST_STATES).astype(np.intp).tolist()
    for variable in variables:
        rarity = np.square(design.of(variable)).mean(axis=0)
        if rarity[chosen].max() < 0.9:
            chosen.append(int(rarity.argmax()))
    return np.array(chosen)


def table(model: Model, scope: Term, terms: Sequence[Term], rows: Ints) -> Floats:
    """[rows or 1, *actions] the sum of the terms, in the states of `rows`."""
    design = model.design
    total = np.zeros((1, *(len(design.codes[agent]) for agent in scope)))
    for term in terms:
        own = model.terms[term]
        values = np.zeros(design.widths[list(term)])
        places = model.factors[own, : len(term)] - design.starts[list(term)]
        values[(*places.T, ...)] = model.coefficients[own].squeeze()
        for variable in term:
            is_agent = variable < design.agents
            code = design.codes[variable] if is_agent else design.of(variable)[:, rows].T
            values = np.tensordot(values, code, axes=(0, 1))
        values = values[None] if term == design.scope(term) else np.moveaxis(values, -1, 0)
        absent = tuple(axis for axis, agent in enumerate(scope, 1) if agent not in term)
        total = total + np.expand_dims(values, absent)
    return total


def strength(model: Model, terms: Sequence[Term]) -> tuple[float, float]:
    """The root mean square of the terms' sum over the samples, and its standard error."""
    own = np.concatenate([model.terms[term] for term in terms])
    gram, values = model.gram[np.ix_(own, own)] / model.rows, model.coefficients[own]
    covariance = model.noise * model.inverse[np.ix_(own, own)]
    square, slope = float(values @ gram @ values), gram @ values
    from_noise = float(np.sum(gram * covariance))
    return math.sqrt(max(square - from_noise, 0)), math.sqrt(slope @ covariance @ slope / square)
