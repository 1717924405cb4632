"""Finding equal rows in a batch, so that a network evaluates each once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numba import njit
from numpy.typing import NDArray
from torch import Tensor


def distinct(groups: Tensor, table: Tensor) -> tuple[Tensor, Tensor]:
    """Number the different (group, row of `table`) pairs of each copy, in order of appearance.

    Args:
        groups: [copies, rows] int64. Pass one call's numbers to the next to add more columns.
        table: [copies, rows, width] integers or booleans, on the CPU.

    Returns:
        numbers: [copies, rows] each row's number.
        first: [copies, numbers and some padding] the first row that has each number, or row 0.

    >>> distinct(torch.tensor([[0, 0, 0, 1]]), torch.tensor([[[5], [7], [5], [5]]]))
    (tensor([[0, 1, 0, 2]]), tensor([[0, 1, 3]]))
    """
    numbers, first, most = _number(groups.contiguous().numpy(), table.contiguous().numpy())
    # oneDNN compiles a kernel for each size that it meets, so keep to eight sizes in an octave.
    most += -most % (1 << max(most.bit_length() - 4, 0))
    return torch.from_numpy(numbers), torch.from_numpy(first[:, :most])


def merge_rows(
    groups: Tensor, tables: Sequence[Tensor | None], needed: int
) -> tuple[Tensor, Tensor] | None:
    """`distinct` over several tables, as (first, numbers); None unless far below `needed`."""
    for table in tables:
        if table is not None:
            groups, first = distinct(groups, table)
            if 4 * first.shape[1] > 3 * needed:
                return None
    return first, groups


class KnownRows:
    """Numbers (group, row) pairs over many calls, until more than `limit` are different.

    >>> known = KnownRows(limit=2, at_once=2, width=1, dtype=torch.int64)
    >>> [known.number(torch.tensor([0, 0]), torch.tensor(t)) for t in ([5, 5], [7, 5], [8, 5])]
    [tensor([0, 0]), tensor([1, 0]), None]
    """

    def __init__(self, limit: int, at_once: int, width: int, dtype: torch.dtype) -> None:
        self.limit = limit
        self.groups = torch.zeros(1, limit + at_once, dtype=torch.int64)
        self.table = torch.zeros(1, limit + at_once, width, dtype=dtype)
        self.count = torch.tensor(0)
        """How many of `groups` and `table` are known pairs, in the order of their numbers."""

    def number(self, groups: Tensor, table: Tensor) -> Tensor | None:
        """[rows] the numbers of `groups` [...] and `table` [..., width]; None past the limit."""
        count = int(self.count)
        if count > self.limit:
            return None
        end = count + groups.numel()
        all_groups, rows = self.groups.numpy()[:, :end], self.table.numpy()[:, :end]
        all_groups[0, count:] = groups.numpy().ravel()
        rows[0, count:] = table.numpy().reshape(end - count, -1)
        numbers, first, found = _number(all_groups, rows)
        if found > count:
            for known in all_groups, rows:
                known[0, count:found] = known[0, first[0, count:found]]
            self.count.fill_(found)
        return torch.from_numpy(numbers[0, count:]) if found <= self.limit else None


def pick(values: Tensor, rows: Tensor) -> Tensor:
    """[copies, n, *rest]: `rows` [copies, n] of each copy of `values` [copies, all, *rest]."""
    picked = values.flatten(0, 1).index_select(0, flat_index(rows, values.shape[1]).flatten())
    return picked.view(*rows.shape, *values.shape[2:])


def flat_index(index: Tensor, size: int) -> Tensor:
    """`index` [copies, ...] into `size` rows of each copy, as an index into all copies' rows."""
    if index.shape[0] == 1:
        return index
    starts = torch.arange(0, len(index) * size, size, device=index.device)
    return index + starts.view(-1, *[1] * (index.ndim - 1))


def _number(
    groups: NDArray[np.int64], table: NDArray[Any]
) -> tuple[NDArray[np.int64], NDArray[np.int64], int]:
    """Each row's number, each number's first row, and the most numbers in one copy."""
    raw = table.view(np.uint8)
    padded = np.concatenate([raw.ravel(), np.zeros(8, np.uint8)])
    # The eight bytes from each position on, so that rows of any width are read a word at a time.
    words: NDArray[np.uint64] = np.ndarray(raw.size + 1, "<u8", padded, strides=(1,))
    return _number_rows(groups, words, raw.shape[-1])


@njit(cache=True)
def _number_rows(
    groups: NDArray[np.int64], words: NDArray[np.uint64], width: int
) -> tuple[NDArray[np.int64], NDArray[np.int64], int]:
    """Open addressing on the rows' words; a hit counts only if the rows really are equal."""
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
