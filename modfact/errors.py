"""The error that bad input raises, and checks that many settings share."""

import difflib
import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any


class ModfactError(ValueError):
    """Bad input. The message names the culprit."""


def unknown(kind: str, name: object, known: Iterable[object]) -> ModfactError:
    """The error for a name that is not among the known ones.

    >>> print(unknown("mixer", "qmx", ["vdn", "qmix"]))
    Unknown mixer 'qmx'. Did you mean 'qmix'? Choose from: vdn, qmix.
    """
    names = [str(each) for each in known]
    close = difflib.get_close_matches(str(name).lower(), names[:1000], n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    listed = ", ".join(names[:40]) + (", ..." if len(names) > 40 else "")
    return ModfactError(f"Unknown {kind} {name!r}.{hint} Choose from: {listed}.")


def check_int(name: str, value: Any, low: int = 1, high: int | None = None) -> int:
    """Return `value` as an int if it is a whole number in [low, high]; `1e5` counts."""
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not whole:
        raise ModfactError(f"{name} must be a whole number, got {value!r}.")
    if value < low:
        raise ModfactError(f"{name} must be at least {low}, got {value}.")
    if high is not None and value > high:
        raise ModfactError(f"{name} must be at most {high:,}, got {int(value):,}.")
    return int(value)


def check_float(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """Return `value` as a float if it is a finite number in [low, high]."""
    number = isinstance(value, Real) and not isinstance(value, bool)
    if not (number and abs(value) < 1e308):
        raise ModfactError(f"{name} must be a finite number, got {value!r}.")
    if not low <= float(value) <= high:
        raise ModfactError(f"{name} must be between {low:g} and {high:g}, got {value}.")
    return float(value)
