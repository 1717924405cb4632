"""Actions and states as standardised features, whose products are the candidate effects.

A *variable* is an agent's action or one column of the state. A *term* is a sorted tuple of
variables: some agents, and at most one state column, which comes last. Where agents act
independently, terms with different agents are orthogonal, so that each holds what its agents
earn together and no fewer of them can.
"""

import hashlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Term = tuple[int, ...]
type Floats = NDArray[np.float64]
type Features = NDArray[np.float32]
type Ints = NDArray[np.intp]

MOST_STATE_COLUMNS = 512
_MOST_LEVELS = 64
_ROWS_PER_LEVEL = 100
_KNOTS = 5
_CHUNK, _BAND = 4096, 32


@dataclass(frozen=True)
class Design:
    """Each variable's features: uncorrelated, with mean 0 and variance 1."""

    features: Features
    """[1 + features, rows]. The first is constant."""
    widths: Ints
    """[variables] how many features each has; agents first."""
    codes: list[Floats]
    """For each agent, [actions, features]: what each action stands for."""
    states: list[str]
    """Names of the recorded state columns. Any variables after them are inferred causes."""

    @property
    def agents(self) -> int:
        return len(self.codes)

    @property
    def recorded(self) -> range:
        """The variables that are state columns."""
        return range(self.agents, self.agents + len(self.states))

    @property
    def rows(self) -> int:
        return self.features.shape[1]

    @property
    def block(self) -> int:
        """How many consecutive rows are consecutive steps."""
        return math.isqrt(self.rows)

    @cached_property
    def starts(self) -> Ints:
        """[variables + 1] where each variable's features begin."""
        return np.cumsum([1, *self.widths])

    def of(self, variable: int) -> Features:
        return self.features[self.starts[variable] : self.starts[variable + 1]]

    def scope(self, term: Term) -> Term:
        """The term's agents."""
        return term[:-1] if term and term[-1] >= self.agents else term

    def is_recorded(self, term: Term) -> bool:
        """False if the term holds an inferred cause."""
        return max(term, default=0) < self.recorded.stop

    def width(self, term: Term) -> int:
        return math.prod(int(self.widths[variable]) for variable in term)

    def factors(self, terms: Sequence[Term]) -> Ints:
        """[columns, variables] the features that multiply to each column of the terms."""
        index = np.zeros((sum(map(self.width, terms)), max([1, *map(len, terms)])), dtype=np.intp)
        at = 0
        for term in terms:
            width = self.width(term)
            grid = np.indices([self.widths[v] for v in term]).reshape(len(term), width).T
            index[at : at + width, : len(term)] = grid + self.starts[list(term)]
            at += width
        return index

    def columns(self, factors: Ints, rows: slice) -> Features:
        """[columns, rows]"""
        features = self.features[:, rows]
        out = np.empty((len(factors), features.shape[1]), dtype=np.float32)
        for at in range(0, len(factors), _BAND):  # A band stays in the cache between factors.
            band, (first, *others) = out[at : at + _BAND], factors[at : at + _BAND].T
            band[:] = features[first]
            for factor in filter(np.any, others):
                band *= features[factor]
        return out

    def extended(self, blocks: Sequence[Features]) -> Design:
        """With more variables at the end."""
        widths = np.array([*self.widths, *map(len, blocks)])
        return Design(np.concatenate([self.features, *blocks]), widths, self.codes, self.states)


def chunks(start: int, stop: int) -> Iterator[slice]:
    return (slice(at, min(at + _CHUNK, stop)) for at in range(start, stop, _CHUNK))


def shuffled_blocks(rows: int, rng: np.random.Generator) -> Ints:
    """An order in which any leading rows are a fair sample, and neighbours mostly stay so."""
    block = math.isqrt(rows)
    firsts = block * rng.permutation(rows // block)
    return np.append((firsts[:, None] + np.arange(block)), np.arange(rows - rows % block, rows))


def make_design(
    actions: NDArray[np.uint8],
    counts: Sequence[int],
    states: Mapping[str, NDArray[Any]],
    steps: Ints,
) -> Design:
    """The design whose rows are `steps` of actions [agents, steps] and of the state columns."""
    codes = [_contrasts(played[steps], n) for played, n in zip(actions, counts, strict=True)]
    coded = {name: _state_features(column[steps]) for name, column in states.items()}
    coded = {name: block for name, block in coded.items() if len(block)}
    widths = np.array([*(code.shape[1] for code in codes), *map(len, coded.values())])
    features = np.ones((1 + widths.sum(), len(steps)), dtype=np.float32)
    design = Design(features, widths, codes, list(coded))
    for agent, code in enumerate(codes):
        design.of(agent)[:] = code.T.astype(np.float32).take(actions[agent, steps], axis=1)
    for variable, name in enumerate(design.states, len(codes)):
        design.of(variable)[:] = coded.pop(name)
    return design


def varying_columns(states: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """The state columns, less the constant and repeated ones."""
    firsts: dict[bytes, str] = {}
    for name, column in states.items():
        if (column != column[0]).any():
            firsts.setdefault(hashlib.sha256(column.tobytes()).digest(), name)
    return {name: states[name] for name in firsts.values()}


def most_telling(states: Mapping[str, NDArray[Any]], rewards: Floats) -> dict[str, NDArray[Any]]:
    """The MOST_STATE_COLUMNS columns that say most about the reward's level or spread."""
    targets = standardised(np.array([rewards, np.abs(rewards - rewards.mean())]))

    def relevance(name: str) -> float:
        sums = _state_features(states[name]) @ targets.T
        return float(np.square(sums).sum() / max(len(sums), 1))

    kept = set(sorted(states, key=relevance)[-MOST_STATE_COLUMNS:])
    return {name: column for name, column in states.items() if name in kept}


def standardised(columns: NDArray[Any]) -> Features:
    """Uncorrelated unit features that span [columns, rows], less their mean."""
    centred = columns - columns.mean(axis=1, keepdims=True)
    return (_whitening(centred @ centred.T / centred.shape[1]).T @ centred).astype(np.float32)


def _whitening(covariance: Floats) -> Floats:
    values, vectors = np.linalg.eigh(covariance)
    kept = values > max(1e-9 * values[-1], 1e-14)
    return vectors[:, kept] / np.sqrt(values[kept])


def _contrasts(labels: NDArray[np.integer], count: int) -> Floats:
    """[count, labels seen - 1] features of each label. One that never occurs gets zeros."""
    shares = np.bincount(labels, minlength=count) / len(labels)
    whitening = _whitening(np.diag(shares) - np.outer(shares, shares))
    return (whitening - shares @ whitening) * (shares > 0)[:, None]


def _state_features(column: NDArray[Any]) -> Features:
    """A level for each of a few values; a piecewise linear function of a number with many."""
    if column.dtype == np.uint8:  # Counting is far quicker than sorting.
        seen = np.bincount(column) > 0
        values, labels = np.flatnonzero(seen), (np.cumsum(seen) - 1).take(column)
    else:
        values, labels = np.unique(column, return_inverse=True)
    most = min(max(len(column) // _ROWS_PER_LEVEL, _KNOTS), _MOST_LEVELS)
    if len(values) > most and column.dtype.kind in "fiu":
        knots = np.unique(np.quantile(column.astype(np.float64), np.linspace(0, 1, _KNOTS)))
        return standardised(np.array([np.interp(column, knots, hat) for hat in np.eye(len(knots))]))
    if len(values) > most:  # The rarest labels share a level.
        labels = np.minimum(np.argsort(np.argsort(-np.bincount(labels))), most - 1)[labels]
    code = _contrasts(labels, min(len(values), most))
    return code.T.astype(np.float32).take(labels, axis=1)
