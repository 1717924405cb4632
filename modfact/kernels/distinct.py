"""Finding equal rows in a batch, so that a network evaluates each once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numba import njit
from numpy.typing import NDArray
from torch import Tensor

type Numbers = NDArray[np.int64]
_WORD = 8


def merge_rows(
    groups: Tensor, tables: Sequence[Tensor | None], needed: int
) -> tuple[Tensor, Tensor] | None:
    """Number the different rows of each copy in order of appearance, if far fewer than `needed`.

    Args:
        groups: [copies, rows] int64, on the CPU.
        tables: [copies, rows, width] integers or booleans. Equal rows are equal in these too.

    Returns:
        first: [copies, numbers and some padding] the first row that has each number, or row 0.
        numbers: [copies, rows] each row's number.

    >>> merge_rows(torch.tensor([[0, 0, 0, 1]]), [torch.tensor([[[5], [7], [5], [5]]])], 4)
    (tensor([[0, 1, 3]]), tensor([[0, 1, 0, 2]]))
    """
    numbers = np.ascontiguousarray(groups.numpy())
    for table in tables:
        if table is not None:
            first, numbers = number_rows(numbers, table.numpy())
            if 4 * first.shape[1] > 3 * needed:
                return None
    return torch.from_numpy(first), torch.from_numpy(numbers)


def number_rows(groups: Numbers, table: NDArray[Any]) -> tuple[Numbers, Numbers]:
    """`merge_rows` for one table of any type, however many of its rows differ."""
    raw = np.ascontiguousarray(table).view(np.uint8)
    padded = np.concatenate([raw.ravel(), np.zeros(_WORD, np.uint8)])
    numbers, first, most = _number_rows(groups, _words(padded), raw.shape[-1])
    # oneDNN compiles a kernel for each size that it meets, so keep to eight sizes in an octave.
    most += -most % (1 << max(most.bit_length() - 4, 0))
    return first[:, :most], numbers


class KnownRows:
    """Numbers (group, row) pairs over many calls, until more than `limit` are different.

    >>> known = KnownRows(limit=2, at_once=2, width=1, dtype=torch.int64)
    >>> [known.number(np.array([0, 0]), np.array(rows)) for rows in ([5, 5], [7, 5], [8, 5])]
    [array([0, 0]), array([1, 0]), None]
    """

    def __init__(self, limit: int, at_once: int, width: int, dtype: torch.dtype) -> None:
        self.limit = limit
        self.groups = torch.zeros(1, limit + at_once, dtype=torch.int64)
        room = torch.zeros((limit + at_once) * width + _WORD, dtype=dtype)
        self.table = room[:-_WORD].view(1, -1, width)
        self.count = torch.tensor(0)
        """How many of `groups` and `table` are known pairs, in the order of their numbers."""
        self._arrays = self.groups.numpy(), self.table.numpy(), self.count.numpy()
        self._words, self._bytes = _words(room.numpy().view(np.uint8)), width * dtype.itemsize

    def __len__(self) -> int:
        return int(self._arrays[2])

    def number(self, groups: Numbers, table: NDArray[Any]) -> Numbers | None:
        """[rows] the numbers of `groups` [...] and `table` [..., width]; None past the limit."""
        (all_groups, rows, counter), count = self._arrays, len(self)
        if count > self.limit:
            return None
        end = count + groups.size
        all_groups[0, count:end] = groups.ravel()
        rows[0, count:end] = table.reshape(end - count, -1)
        numbers, first, found = _number_rows(all_groups[:, :end], self._words, self._bytes)
        if found > count:
            for known in all_groups, rows:
                known[0, count:found] = known[0, first[0, count:found]]
            counter[...] = found
        return numbers[0, count:] if found <= self.limit else None


def pick(values: Tensor, rows: Tensor) -> Tensor:
    """[copies, n, *rest]: `rows` [copies, n] of each copy of `values` [copies, all, *rest]."""
    array = values.numpy()
    index = flat_index(rows, array.shape[1]).numpy()
    return torch.from_numpy(array.reshape(-1, *array.shape[2:]).take(index, 0))


def flat_index(index: Tensor, size: int) -> Tensor:
    """`index` [copies, ...] into `size` rows of each copy, as an index into all copies' rows."""
    if index.shape[0] == 1:
        return index
    starts = torch.arange(0, len(index) * size, size, device=index.device)
    return index + starts.view(-1, *[1] * (index.ndim - 1))


def _words(padded: NDArray[np.uint8]) -> NDArray[np.uint64]:
    """The eight bytes from each position on, to read rows of any width a word at a time."""
    return np.ndarray(padded.size - _WORD + 1, "<u8", padded, strides=(1,))


@njit(cache=True)
def _number_rows(
    groups: Numbers, words: NDArray[np.uint64], width: int
) -> tuple[Numbers, Numbers, int]:
    """Each row's number, each number's first row, and the most numbers in one copy.

    It hashes the rows' words with open addressing; a hit counts only if the rows are equal.
    """
    copies, rows = groups.shape
    numbers, first = np.empty_like(groups), np.zeros_like(groups)
    bits = 4
    while 1 << bits < 2 * rows:
        bits += 1
    slots, most = np.empty(1 << bits, np.int32), 0
    # Unsigned offsets spare the check for negative indices.
    unsigned = np.uint64
    mix, size, last = unsigned(0x9E3779B97F4A7C15), unsigned(width), unsigned((width - 1) // 8 * 8)
    own_bytes = ~unsigned(0) >> unsigned(-width % 8 * 8)
    for copy in range(copies):
        slots[:] = -1
        count = 0
        for row in range(rows):
            start, group = unsigned(copy * rows + row) * size, groups[copy, row]
            tail = words[start + last] & own_bytes
            code = (unsigned(group) * mix + tail) * mix
            for at in range(unsigned(0), last, unsigned(8)):
                code = ((code >> unsigned(29)) + code + words[start + at]) * mix
            slot = code >> unsigned(64 - bits)
            while slots[slot] >= 0:
                seen = unsigned(first[copy, unsigned(slots[slot])])
                other = (unsigned(copy * rows) + seen) * size
                same = groups[copy, seen] == group and words[other + last] & own_bytes == tail
                for at in range(unsigned(0), last, unsigned(8)):
                    same &= words[start + at] == words[other + at]
                if same:
                    break
                slot = (slot + unsigned(1)) & unsigned((1 << bits) - 1)
            if slots[slot] < 0:
                slots[slot], first[copy, count] = count, row
                count += 1
            numbers[copy, row] = slots[slot]
        most = max(most, count)
    return numbers, first, most
