"""Finding equal rows in a batch, so that a network evaluates each once."""

from collections.abc import Sequence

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
        first: [copies, about the most numbers] the first row that has each number; padded with row 0.

    >>> distinct(torch.tensor([[0, 0, 0, 1]]), torch.tensor([[[5], [7], [5], [5]]]))
    (tensor([[0, 1, 0, 2]]), tensor([[0, 1, 3]]))
    """
    raw = table.contiguous().numpy().view(np.uint8)
    # Wider words make fewer of them.
    raw = raw.view(np.uint64) if raw.shape[-1] % 8 == 0 else raw
    numbers, first, most = _number_rows(groups.contiguous().numpy(), raw.ravel(), raw.shape[-1])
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


def pick(values: Tensor, rows: Tensor) -> Tensor:
    """[copies, n, *rest]: `rows` [copies, n] of each copy of `values` [copies, all, *rest]."""
    picked = values.flatten(0, 1).index_select(0, flat_index(rows, values.shape[1]).flatten())
    return picked.view(*rows.shape, *values.shape[2:])


def flat_index(index: Tensor, size: int) -> Tensor:
    """`index` [copies, ...] into `size` rows of each copy, as an index into all copies' rows."""
    if len(index) == 1:
        return index
    starts = torch.arange(0, len(index) * size, size, device=index.device)
    return index + starts.view(-1, *[1] * (index.ndim - 1))


@njit(cache=True)
def _number_rows(
    groups: NDArray[np.int64], raw: NDArray[np.unsignedinteger], width: int
) -> tuple[NDArray[np.int64], NDArray[np.int64], int]:
    """Open addressing on the rows' words; a hit counts only if the rows really are equal."""
    copies, rows = groups.shape
    numbers, first = np.empty_like(groups), np.zeros_like(groups)
    bits = 4
    while 1 << bits < 2 * rows:
        bits += 1
    slots = np.empty(1 << bits, np.int32)
    mix, size, most = np.uint64(0x9E3779B97F4A7C15), np.uint64(width), 0
    for copy in range(copies):
        slots[:] = -1
        count = 0
        for row in range(rows):
            # Unsigned offsets spare the check for negative indices.
            start, group = np.uint64(copy * rows + row) * size, groups[copy, row]
            code = np.uint64(group) * mix
            for word in range(size):
                code = code * np.uint64(1_000_003) + raw[start + word]
            slot = np.int64((code * mix) >> np.uint64(64 - bits))
            while slots[slot] >= 0:
                seen = first[copy, slots[slot]]
                other = np.uint64(copy * rows + seen) * size
                same = groups[copy, seen] == group
                for word in range(size):
                    if raw[start + word] != raw[other + word]:
                        same = False
                        break
                if same:
                    break
                slot = (slot + 1) & ((1 << bits) - 1)
            if slots[slot] < 0:
                slots[slot], first[copy, count] = count, row
                count += 1
            numbers[copy, row] = slots[slot]
        most = max(most, count)
    return numbers, first, most
