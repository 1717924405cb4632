"""Observations and states of any supported space, as rows of numbers."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray

from modfact.documents import brief
from modfact.errors import ModfactError, check_int
from modfact.graphs.formats.names import as_agent, stored_ids

MAX_WIDTH = 2**20
NUMERIC = "fiub"
"""NumPy's kinds of real numbers."""


@dataclass(frozen=True)
class Field:
    """One array or number, somewhere inside an observation."""

    path: tuple[Any, ...]
    """The keys and indices that lead to it."""
    size: int
    small: bool
    """Whether its columns are declared to be whole numbers from 0 to 255."""
    offset: int = 0
    """Is subtracted from a Box of integers, to bring it into that range."""
    choices: tuple[tuple[int, int], ...] = ()
    """The first value and the count of each entry, where entries become one-hots."""
    flags: bool = False
    """Whether its entries are declared to be 0 or 1."""

    @cached_property
    def width(self) -> int:
        return sum(count for _, count in self.choices) or self.size

    def write(self, value: Any, out: NDArray[np.float32]) -> None:
        """Fill `out` [width]."""
        try:
            for key in self.path:
                value = value[key]
        except LookupError, TypeError:
            raise ModfactError(f"has no entry {list(self.path)}") from None
        try:
            entries = np.asarray(value).ravel()
        except ValueError, RuntimeError:
            entries = np.asarray([None])
        if entries.dtype.kind not in NUMERIC:
            raise self._refusal(f"is {brief(value)}, not an array of numbers")
        if entries.size != self.size:
            raise self._refusal(f"has {entries.size} numbers, but its space declares {self.size}")
        if not self.choices:
            out[:] = entries - float(self.offset) if self.offset else entries
            return
        out[:] = column = 0
        for entry, (first, count) in zip(entries.tolist(), self.choices, strict=True):
            if not 0 <= entry - first < count or entry % 1:
                raise self._refusal(f"is {entry}, outside its space of {count} values from {first}")
            out[column + int(entry) - first] = 1
            column += count

    def _refusal(self, fault: str) -> ModfactError:
        return ModfactError(f"at {list(self.path)} {fault}" if self.path else fault)


@dataclass(frozen=True)
class Features:
    """How the values of one space become a row. Discrete entries become one-hots.

    >>> features = Features.of(spaces.Dict(a=spaces.Discrete(3), b=spaces.Box(-1, 1, (2,), int)))
    >>> row = np.empty(features.width, np.float32)
    >>> features.write({"a": 2, "b": [-1, 1]}, row)
    >>> row.tolist(), features.dtype
    ([0.0, 0.0, 1.0, 0.0, 2.0], torch.uint8)
    """

    fields: tuple[Field, ...]

    def __post_init__(self) -> None:
        check_int("The number of columns that the space needs", self.width, 0, MAX_WIDTH)

    @classmethod
    def of(cls, space: Any) -> Features:
        return cls(tuple(_fields(space, ())))

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Features:
        """The inverse of `dataclasses.asdict` followed by a trip through JSON."""
        fields = [
            {**each, "path": as_agent(each["path"]), "choices": as_agent(each["choices"])}
            for each in data["fields"]
        ]
        return cls(tuple(Field(**each) for each in fields))

    @cached_property
    def width(self) -> int:
        return sum(field.width for field in self.fields)

    @property
    def dtype(self) -> torch.dtype:
        return torch.uint8 if all(field.small for field in self.fields) else torch.float32

    @cached_property
    def binary(self) -> bool:
        return all(field.flags or field.choices for field in self.fields)

    @cached_property
    def is_array(self) -> bool:
        """Whether a value is its own row."""
        return [(f.path, f.offset, f.choices) for f in self.fields] == [((), 0, ())]

    def write(self, value: Any, out: NDArray[np.float32]) -> None:
        """Fill the start of `out`. An error's text follows on from the value's name."""
        if type(value) is np.ndarray and self.is_array:
            if value.size == self.width and value.dtype.kind in NUMERIC:
                out[: self.width] = value if value.ndim == 1 else value.ravel()
                return
        elif type(value) is int and 0 <= value < self._one_hot_width:
            out.fill(0)
            out[value] = 1
            return
        # PettingZoo's own tutorial adds a mask in this way, without changing the declared space.
        if isinstance(value, dict) and "observation" in value and not self._is_dictionary:
            value = value["observation"]
        start = 0
        for field in self.fields:
            field.write(value, out[start : start + field.width])
            start += field.width

    @cached_property
    def _one_hot_width(self) -> int:
        """The count of a plain Discrete space that starts at 0; 0 for any other."""
        return self.width * (self.fields == (Field((), 1, True, choices=((0, self.width),)),))

    @cached_property
    def _is_dictionary(self) -> bool:
        return any(field.path[:1] == ("observation",) for field in self.fields)


def _fields(space: Any, path: tuple[Any, ...]) -> Iterator[Field]:
    if isinstance(space, spaces.Dict):
        for key, part in space.items():
            yield from _fields(part, (*path, as_agent(stored_ids([key])[0])))
    elif isinstance(space, spaces.Tuple):
        for index, part in enumerate(space):
            yield from _fields(part, (*path, index))
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        yield Field(path, math.prod(space.shape or ()), True, choices=choices(space))
    elif isinstance(space, spaces.MultiBinary):
        yield Field(path, math.prod(space.shape), True, flags=True)
    elif isinstance(space, spaces.Box):
        whole = space.low.dtype.kind != "f" and space.low.size > 0
        low, high = (int(space.low.min()), int(space.high.max())) if whole else (0, math.inf)
        small = high - low <= 255
        offset = low if small and (low < 0 or high > 255) else 0
        yield Field(path, space.low.size, small, offset, flags=low >= 0 and high <= 1)
    else:
        raise ModfactError(
            f"The space {brief(space)} is not supported. Use Gymnasium's Box, Discrete, "
            "MultiDiscrete or MultiBinary, or a Dict or Tuple of them."
        )


def choices(space: spaces.Discrete[Any] | spaces.MultiDiscrete) -> tuple[tuple[int, int], ...]:
    """The first value and the count of each entry."""
    counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
    return tuple(zip(np.ravel(space.start).tolist(), np.ravel(counts).tolist(), strict=True))
