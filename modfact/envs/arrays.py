"""Where NumPy and torch differ, so that the built-in environments' rules are written once.

The rules run on NumPy arrays on the CPU, where each call costs less, and on tensors
elsewhere.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

type Array = Any
"""A NumPy array or a tensor."""


def library(values: Array) -> Any:
    return np if isinstance(values, np.ndarray) else torch


def native(values: Tensor) -> Array:
    """The same memory, as the kind of array that is fastest on its device."""
    return values.numpy() if values.is_cpu else values


def as_tensor(values: Array) -> Any:
    """The inverse of `native`. None stays None."""
    return torch.from_numpy(values) if isinstance(values, np.ndarray) else values


def whole(values: Array) -> Array:
    """As int64, rounded towards zero."""
    return values.astype(np.int64) if isinstance(values, np.ndarray) else values.long()


def look_up(table: Array, index: Array) -> Array:
    """[*index.shape, width] rows of `table` [rows, width]."""
    return table.take(index, 0) if isinstance(table, np.ndarray) else torch.embedding(table, index)


def joined_rows(table: Array, index: Array) -> Array:
    """[batch, count * width] the rows `index` [batch, count] of `table`, side by side."""
    return look_up(table, index).reshape(len(index), -1)


def join(parts: Sequence[Array]) -> Array:
    """[batch, all columns] from parts [batch, columns]."""
    return library(parts[0]).concatenate(parts, axis=1)


def filled(like: Array, width: int, value: int) -> Array:
    """[len(like), width] int64, beside `like`."""
    arrays = library(like)
    return arrays.full((len(like), width), value, dtype=arrays.int64, device=like.device)


def for_each(table: Array | None, like: Array) -> Array:
    """[len(like), *table.shape] copies of `table`, if there is one."""
    return None if table is None else table[None][filled(like, 1, 0)[:, 0]]


def tally(values: Array, size: int) -> Array:
    """[batch, size] how often each number below `size` is in each row of `values`.

    >>> tally(np.array([[2, 0, 2], [1, 1, 1]]), 3).tolist()
    [[1, 0, 2], [0, 3, 0]]
    """
    if isinstance(values, Tensor):
        return filled(values, size, 0).scatter_add_(1, values, torch.ones_like(values))
    total = len(values) * size
    places = values + np.arange(0, total, size)[:, None]
    return np.bincount(places.ravel(), minlength=total).reshape(-1, size)
