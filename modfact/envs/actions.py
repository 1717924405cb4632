"""An agent's discrete actions, numbered from 0, and the masks on them."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from modfact.documents import brief
from modfact.envs.features import choices
from modfact.errors import ModfactError, check_int

MAX_ACTIONS = 2**16
MASK = "action_mask"


@dataclass(frozen=True)
class Actions:
    """A space with several parts has one action for each combination, the last part fastest.

    >>> actions = Actions.of(spaces.MultiDiscrete([2, 3]))
    >>> actions.count, actions.decode(4).tolist()
    (6, [1, 1])
    """

    choices: tuple[tuple[int, int], ...]
    """The first value and the count of each part."""
    shape: tuple[int, ...] | None = ()
    """Of the action that the environment takes: () for a number, None for a tuple."""
    dtype: str = "int64"

    def __post_init__(self) -> None:
        check_int("The number of actions", self.count, 1, MAX_ACTIONS)

    @classmethod
    def of(cls, space: Any) -> Actions:
        if isinstance(space, spaces.Discrete):
            return cls(choices(space))
        if isinstance(space, spaces.MultiDiscrete):
            return cls(choices(space), space.shape, str(space.dtype))
        if isinstance(space, spaces.MultiBinary):
            return cls(((0, 2),) * math.prod(space.shape), space.shape, str(space.dtype))
        if isinstance(space, spaces.Tuple) and all(isinstance(p, spaces.Discrete) for p in space):
            return cls(tuple(choices(part)[0] for part in space), None)
        kind = "continuous" if isinstance(space, spaces.Box) else "not supported"
        raise ModfactError(
            f"The action space {space} is {kind}. Value factorization needs discrete actions: "
            "Discrete, MultiDiscrete, MultiBinary or a Tuple of Discrete."
        )

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Actions:
        """The inverse of `dataclasses.asdict` followed by a trip through JSON."""
        shape = None if data["shape"] is None else tuple(data["shape"])
        return cls(tuple(map(tuple, data["choices"])), shape, str(np.dtype(data["dtype"])))

    @cached_property
    def count(self) -> int:
        return math.prod(count for _, count in self.choices)

    @property
    def is_index(self) -> bool:
        """Whether an action is its own number."""
        return self.shape == () and self.choices[0][0] == 0

    def decode(self, index: int) -> Any:
        """The action as the environment takes it."""
        if self.shape == ():
            return self.choices[0][0] + index
        firsts, counts = zip(*self.choices, strict=True)
        parts = np.add(np.unravel_index(index, counts), firsts)
        if self.shape is None:
            return tuple(parts.tolist())
        return parts.astype(self.dtype).reshape(self.shape)

    def legal(self, mask: Any) -> list[int]:
        """A 0 or 1 for each action, from such a mask or from a tuple of one for each part."""
        if self.shape != () and isinstance(mask, tuple) and len(mask) == len(self.choices):
            parts = [_flags(each, n) for each, (_, n) in zip(mask, self.choices, strict=True)]
            return list(map(math.prod, itertools.product(*parts)))
        return _flags(mask, self.count)


def find_mask(observation: Any, info: Any) -> Any:
    """An agent's action mask from its observation, or else from its info; None if it has none."""
    if isinstance(observation, dict) and MASK in observation:
        return observation[MASK]
    return info.get(MASK) if isinstance(info, dict) else None


def _flags(mask: Any, count: int) -> list[int]:
    try:
        entries = np.asarray(mask).ravel().tolist()
        fits = len(entries) == count and {0, 1}.issuperset(entries)
    except TypeError, ValueError:
        fits = False
    if not fits:
        raise ModfactError(
            f"has the action mask {brief(mask)}, but needs a 0 or 1 for each of its {count} actions"
        )
    return entries
