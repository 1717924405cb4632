"""UAI graphical models. A model's product is maximised, so a payoff is an entry's logarithm."""

import itertools
import math
import warnings

import numpy as np
from numpy.typing import NDArray

from modfact.documents import brief, located
from modfact.errors import ModfactError
from modfact.graphs.formats.tokens import content_lines, whole
from modfact.graphs.hypergraph import MAX_ACTIONS, MAX_AGENTS, Hypergraph
from modfact.graphs.tables import check_size

MAX_PAYOFF = 700
"""The exponential of anything larger does not fit a float."""


class _Words:
    """The file's words in order, wherever its lines break."""

    def __init__(self, text: str) -> None:
        self.line = 1
        self.stream = (word for self.line, words in content_lines(text, "#") for word in words)

    def take(self, what: str) -> str:
        word = next(self.stream, None)
        if word is None:
            raise ModfactError(f"line {self.line}: the file ends before {what}. Is it cut short?")
        return word

    def whole(self, what: str, low: int = 0, high: int = 10**18) -> int:
        word = self.take(what)
        return whole(word, self.line, what, low, high)

    def table(self, shape: list[int], what: str) -> NDArray[np.float64]:
        size = self.whole(f"the length of {what}")
        with located(f"line {self.line}"):
            if size != check_size(shape):
                raise ModfactError(f"{what} has length {size:,}, but needs {math.prod(shape):,}.")
        entries = []
        for word in itertools.islice(self.stream, size):
            try:
                entry = float(word)
            except ValueError:
                entry = math.nan
            if not 0 <= entry < math.inf:
                raise ModfactError(
                    f"line {self.line}: entries of {what} must be finite numbers of at least 0, "
                    f"got {brief(word)}."
                )
            entries.append(entry)
        if len(entries) < size:
            self.take(f"entry {len(entries) + 1:,} of the {size:,} in {what}")
        return np.array(entries).reshape(shape)


def parse(text: str) -> Hypergraph:
    """A graph whose agents are the file's variables, from 0, with a hyperedge for each factor."""
    words = _Words(text)
    kind = words.take("MARKOV or BAYES")
    if kind.upper() not in ("MARKOV", "BAYES"):
        raise ModfactError(f"line {words.line}: expected MARKOV or BAYES, got {brief(kind)}.")
    variables = words.whole("the number of variables", high=MAX_AGENTS)
    counts = [words.whole(f"the size of variable {i}", 1, MAX_ACTIONS) for i in range(variables)]
    scopes = []
    for factor in range(words.whole("the number of factors")):
        size = words.whole(f"the size of scope {factor}", high=variables)
        what = f"a variable in scope {factor}"
        scopes.append([words.whole(what, high=variables - 1) for _ in range(size)])
        if len(set(scopes[-1])) < size:
            raise ModfactError(f"line {words.line}: scope {brief(scopes[-1])} repeats a variable.")
    tables = [words.table([counts[i] for i in s], f"table {n}") for n, s in enumerate(scopes)]
    if (extra := next(words.stream, None)) is not None:
        raise ModfactError(f"line {words.line}: {brief(extra)} follows the last table. Remove it.")
    graph = Hypergraph(dict(enumerate(counts)))
    payoffs, penalty = _logarithms(tables)
    for scope, table, payoff in zip(scopes, tables, payoffs, strict=True):
        if scope:
            attrs = None if table.all() else {"zero": float(payoff.min())}
            graph.add_edge(scope, payoff, attrs=attrs)
        elif counts:  # A constant factor rides on the first agent.
            graph.add_edge([0], np.full(counts[0], payoff))
    if zeros := sum(table.size - np.count_nonzero(table) for table in tables):
        warnings.warn(
            f"The UAI tables' zero entries ({zeros:,}) forbid joint actions. Each became a finite "
            f"penalty, {penalty:.6g} below its table's lowest payoff, which keeps the best action.",
            stacklevel=3,
        )
    return graph


def _logarithms(tables: list[NDArray[np.float64]]) -> tuple[list[NDArray[np.float64]], float]:
    """Each table's logarithm, and how far below its lowest value a zero is put.

    The penalty exceeds all that the other tables could make up for.
    """
    allowed = [np.log(table[table > 0]) if table.any() else np.zeros(1) for table in tables]
    penalty = 1 + math.fsum(np.ptp(values) for values in allowed)
    return [
        np.log(table, out=np.full(table.shape, values.min() - penalty), where=table > 0)
        for table, values in zip(tables, allowed, strict=True)
    ], penalty


def render(graph: Hypergraph) -> str:
    """The graph as a Markov network, with agents numbered from 0."""
    if graph.states > 1:
        raise ModfactError(f"UAI has no states, and the graph has {graph.states}. Use .yaml.")
    lines = ["MARKOV", str(len(graph.agents)), " ".join(map(str, graph.action_counts))]
    lines.append(str(len(graph.edges)))
    lines += [" ".join(map(str, (len(edge.indices), *edge.indices))) for edge in graph.edges]
    for edge in graph.edges:
        table = edge.tables.ravel()
        # Entries that were read as zeros are written as zeros.
        zero = edge.attrs.get("zero")
        forbidden = table == (zero if isinstance(zero, int | float) else math.nan)
        if np.abs(table[~forbidden]).max(initial=0) > MAX_PAYOFF:
            raise ModfactError(
                f"Hyperedge {brief(list(edge.agents))} has a payoff beyond ±{MAX_PAYOFF}, whose "
                "exponential UAI cannot hold. Scale the payoffs down, or use .yaml."
            )
        entries = np.where(forbidden, 0, np.exp(table)).tolist()
        lines += ["", str(table.size), " ".join(map(repr, entries))]
    return "\n".join(lines) + "\n"
