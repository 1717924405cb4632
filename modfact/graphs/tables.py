"""Turning what users give as a payoff into a checked table."""

import inspect
import itertools
import math
from collections.abc import Callable, Sequence
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modfact.documents import brief
from modfact.errors import ModfactError

MAX_TABLE_ENTRIES = 2**25
MAX_TABLE_AXES = 32
MAX_FUNCTION_CALLS = 2**22


def check_size(shape: Sequence[int], limit: int = MAX_TABLE_ENTRIES) -> int:
    """The number of entries in a table of this shape, if that is within the limit."""
    if len(shape) > MAX_TABLE_AXES or (entries := math.prod(shape)) > limit:
        raise ModfactError(
            f"a table of shape {brief(tuple(shape))} is over the limit of {limit:,} entries and "
            f"{MAX_TABLE_AXES} axes. Split the hyperedge, or give it a weight instead."
        )
    return entries


def as_table(payoff: Any, counts: tuple[int, ...]) -> NDArray[np.float64]:
    """A read-only copy of `payoff`, checked to be finite and [*counts] or [states, *counts]."""
    try:
        given = np.asarray(payoff)
    except ValueError, TypeError, RuntimeError:
        check_size(counts)
        raise ModfactError(
            f"the payoff must be a table of numbers of shape {counts}, with rows of equal length."
        ) from None
    if given.shape != counts and (given.shape[1:] != counts or not given.size):
        check_size(counts)
        raise ModfactError(
            f"the payoff has shape {given.shape}, but the agents' actions need {counts}: one axis "
            "per agent in the order given, after an optional axis of states."
        )
    if given.size > MAX_TABLE_ENTRIES or given.ndim > MAX_TABLE_AXES:
        check_size(given.shape)
    if given.dtype.kind not in "fiub":
        given = np.array(payoff, dtype=object)
        for place, entry in np.ndenumerate(given):
            if not isinstance(entry, Number) or isinstance(entry, complex) or abs(entry) > 1e308:  # type: ignore[arg-type]
                raise ModfactError(f"payoff{list(place)} is {brief(entry)}, not a finite number.")
    table = given.astype(np.float64, order="C")
    finite = np.isfinite(table)
    if np.count_nonzero(finite) < table.size:
        place = tuple(np.argwhere(~finite)[0].tolist())
        raise ModfactError(
            f"payoff{list(place)} is {table[place]}, but payoffs must be finite. "
            "To forbid a joint action, give it a large negative payoff."
        )
    table.setflags(write=False)
    return table


def tabulate(function: Callable[..., Any], shape: tuple[int, ...]) -> Any:
    """`function` at every index of `shape`, given as separate arguments or as its only one."""
    check_size(shape, MAX_FUNCTION_CALLS)
    places = itertools.product(*map(range, shape))
    if _accepts(function, len(shape)):
        values = list(itertools.starmap(function, places))
    elif _accepts(function, 1):
        values = list(map(function, places))
    else:
        raise ModfactError(
            f"the payoff function must take {len(shape)} arguments: each agent's action index, "
            "after the state's if `states` is given."
        )
    entries = (value.item() if getattr(value, "ndim", 1) == 0 else value for value in values)
    return np.fromiter(entries, dtype=object).reshape(shape).tolist()


def _accepts(function: Callable[..., Any], arguments: int) -> bool:
    try:
        inspect.signature(function).bind(*range(arguments))
    except TypeError:
        return False
    except ValueError:  # Built-ins such as max publish no signature.
        return True
    return True
