"""The products of a GRU's steps, which are too small and many to go through torch one by one."""

import numpy as np
import torch

from modfact.kernels.floats import Floats, compiled, room
from modfact.kernels.lanes import LANES, add_scaled, load, store
from modfact.kernels.products import ONEDNN, product

# The rows of `right` that stay in the first-level cache.
_DEPTH = 128
# From this many multiplications, oneDNN's wider registers make up for the call.
_LARGE = 8_000_000


def times(left: Floats, right: Floats, start: Floats) -> Floats:
    """`start + left @ right` for each copy. `start` has one row, or all. `left` may be strided."""
    width = right.shape[2]
    is_large = ONEDNN and left[0].size * width >= _LARGE
    if width % LANES == 0 and torch.get_num_threads() == 1 and not is_large:
        return _times(left, right, start)
    first, second, third = map(torch.from_numpy, (left, right, start))
    one_row = start.shape[1] == 1
    return (product(first, second, third) if one_row else product(first, second) + third).numpy()


@compiled
def _times(left: Floats, right: Floats, start: Floats) -> Floats:
    (copies, rows, depth), width, unsigned = left.shape, right.shape[2], np.uint64
    out, tile = room(copies, rows, width), room(1, _DEPTH, LANES)
    for copy in range(copies):
        factors, weights, result = left[copy], right[copy], out[copy]
        for top in range(0, depth, _DEPTH):
            count, source = min(_DEPTH, depth - top), result if top else start[copy]
            stride = width if len(source) > 1 else 0
            for column in range(0, width, LANES):
                for inner in range(count):
                    store(tile, inner * LANES, load(weights, (top + inner) * width + column))
                # Two rows at once keep the processor busy. An odd last row is its own partner.
                for row in range(0, rows, 2):
                    other = min(row + 1, rows - 1)
                    upper = load(source, row * stride + column)
                    lower = load(source, other * stride + column)
                    for inner in range(count):
                        lanes, place = load(tile, inner * LANES), unsigned(top + inner)
                        upper = add_scaled(upper, factors[unsigned(row), place], lanes)
                        lower = add_scaled(lower, factors[unsigned(other), place], lanes)
                    store(result, row * width + column, upper)
                    store(result, other * width + column, lower)
    return out
