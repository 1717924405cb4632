"""Guarding against logs in which the agents' actions go together.

Two things then look like an interaction: an agent that merely follows a real member, and a
hidden cause that moves both the actions and the reward.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components
from scipy.special import chdtrc, logsumexp, softmax

from modfact.discovery.design import Design, Features, Floats, Term, standardised
from modfact.discovery.search import Search

_LEVEL = 1e-3
_CLASSES = (2, 3, 4, 6, 9, 14)
_ROWS, _ITERATIONS = 20_000, 60
_RIVALS = 3


def dependence(design: Design) -> Floats:
    """[agents, agents] how much of one's action another's explains, where more than chance."""
    acting = np.flatnonzero(design.widths[: design.agents])
    shares = np.zeros((design.agents, design.agents))
    if len(acting) < 2:
        return shares
    features, starts = design.features[1 : design.starts[design.agents]], design.starts[acting] - 1

    def by_agent(table: NDArray[np.floating]) -> Floats:
        return np.add.reduceat(np.add.reduceat(table, starts, axis=0), starts, axis=1)

    shared = by_agent(np.square(features @ features.T / design.rows))
    # Actions that persist are fewer independent samples than there are rows.
    memory = np.maximum.reduceat(np.abs(_memory(design)), starts)
    both = np.minimum(np.outer(memory, memory), 0.999)
    rows, sizes = design.rows * (1 - both) / (1 + both), design.widths[acting]
    real = chdtrc(np.outer(sizes, sizes), rows * shared) < _LEVEL / math.comb(len(acting), 2)
    shares[np.ix_(acting, acting)] = real * shared / np.minimum.outer(sizes, sizes)
    np.fill_diagonal(shares, 0)
    return shares


def persistent(design: Design) -> bool:
    """Whether any agent's action says something about its next."""
    return bool((np.abs(_memory(design)) > 4.5 / math.sqrt(design.rows)).any())


def _memory(design: Design) -> Features:
    features = design.features[1 : design.starts[design.agents]]
    return np.vecdot(features[:, 1:], features[:, :-1]) / design.rows


def correlated_groups(shares: Floats) -> list[list[int]]:
    """The connected groups of agents whose actions go together."""
    _, labels = connected_components(shares > 0)
    return [np.flatnonzero(labels == n).tolist() for n in np.flatnonzero(np.bincount(labels) > 1)]


def hidden_cause(actions: NDArray[np.uint8], rng: np.random.Generator) -> Features:
    """Features [any, rows] of the best guesses at what moved actions [agents, rows].

    It fits classes within which the agents act independently, in growing numbers until the
    Bayesian information criterion objects, and gives each row's posteriors over them. Classes
    miss the extremes of a cause that varies smoothly, so powers of the actions' two principal
    components are added.
    """
    played = np.concatenate([row == np.unique(row)[:, None] for row in actions]).astype(np.float32)
    sample, best, guesses = np.ascontiguousarray(played[:, :_ROWS]), -np.inf, []
    price = (len(played) - len(actions) + 1) * np.log(sample.shape[1]) / 2
    for classes in _CLASSES:
        weights, priors, likelihood = _fit_classes(sample, len(actions), classes, rng)
        guesses.append(softmax((weights @ played + priors).astype(np.float64), axis=0))
        if likelihood - classes * price < best:
            break
        best = likelihood - classes * price
    axes = np.linalg.eigh(np.cov(sample))[1][:, -2:]
    scores = standardised(axes.T @ played)
    return standardised(np.concatenate([*guesses, *(scores**power for power in (2, 3, 4))]))


def _fit_classes(
    played: Features, agents: int, classes: int, rng: np.random.Generator
) -> tuple[Features, Features, float]:
    """Expectation maximisation on one-hot actions: log-probabilities, log-priors, likelihood."""
    logits = played[:, rng.integers(played.shape[1], size=classes)].T @ played / math.sqrt(agents)
    logits += rng.random(logits.shape, dtype=np.float32)
    for _ in range(_ITERATIONS):
        members = softmax(logits, axis=0) + np.float32(1e-6)
        sizes = members.sum(axis=1, keepdims=True)
        weights, priors = np.log(members @ played.T / sizes), np.log(sizes / sizes.sum())
        logits = weights @ played + priors
    return weights, priors, float(logsumexp(logits, axis=0).sum(dtype=np.float64))


def stand_in(search: Search, term: Term, shares: Floats) -> tuple[int, int] | None:
    """A member and an outsider, if the logs cannot tell which of the two belongs in the term."""
    model, scope = search.model, search.design.scope(term)
    need = search.critical(len(model.terms[term]), _LEVEL) * model.noise
    for member in scope:
        outsiders = [int(a) for a in np.flatnonzero(shares[member] > 0.25) if a not in scope]
        for outsider in sorted(outsiders, key=lambda agent: -shares[member, agent])[:_RIVALS]:
            rival = tuple(sorted({*term, outsider} - {member}))
            if model.lead_over(term, rival) < need:
                return member, outsider
    return None
