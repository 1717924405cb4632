"""A linear layer and its ReLU, as compiled loops that skip the zeros among their inputs.

One-hot inputs are mostly zeros, and so is half or more of a ReLU's output and of its gradient.
The loops do not check bounds. `Layer` gives them results whose widths are multiples of `LANES`.
"""

import numpy as np
from numpy.typing import NDArray

from modfact.kernels.floats import Floats, compiled, room
from modfact.kernels.lanes import (
    LANES,
    add_scaled,
    load,
    lowest_bit,
    nonzero_bits,
    store,
    where_positive,
)

type Words = NDArray[np.uint64]

# The bits of a word, and the side of the square of weights that stays in the first-level cache.
_BLOCK = 2 * LANES
# Rows that stay in the cache through all the passes over them.
_ROWS = 256
# Up to this many outputs, a dot product for each beats padding them to a whole set of lanes.
_NARROW = 6
_NOTHING = np.empty((0, 0, 0), np.float32)


class Layer:
    """`out` [copies, rows, out] from `inputs` [copies, rows, in] and `weight` [copies, in, out].

    The rows take those of `bias` [copies, period, out] in turn. `rectify` applies a ReLU.

    >>> ones = np.ones((1, 2, 3), np.float32)
    >>> Layer(np.float32([[[0, 2]]]), ones, np.float32([[[1, 0, -5]]]), True).out.tolist()
    [[[3.0, 2.0, 0.0]]]
    """

    def __init__(self, inputs: Floats, weight: Floats, bias: Floats, rectify: bool) -> None:
        copies, depth, width = weight.shape
        if inputs.shape[::2] != (copies, depth) or bias.shape[::2] != (copies, width):
            raise RuntimeError(f"Inputs {inputs.shape} do not fit weights {weight.shape}.")
        if not inputs.dtype == weight.dtype == bias.dtype == np.float32:
            raise RuntimeError(f"Expected float32, got {inputs.dtype} and {weight.dtype}.")
        self.inputs, self.weight, self.period, self.rectify = inputs, weight, bias.shape[1], rectify
        self.narrow = width <= _NARROW and self.period == 1 and depth % LANES == 0 and not rectify
        if self.narrow:
            self.out = _dots(inputs, _turned(weight), bias)
        else:
            self.out = _cut(_forward(inputs, _padded(weight), _padded(bias), rectify), width)

    def back(self, grad: Floats, to_inputs: bool = True) -> tuple[Floats, Floats, Floats]:
        """The gradients of the inputs (empty unless wanted), the weight and the bias."""
        depth, width = self.weight.shape[1:]
        turned = _padded(_turned(self.weight)) if to_inputs else _NOTHING
        if self.narrow:
            # Only the action taken has a gradient, so here the zeros to skip are in `grad`.
            to_weight = _backward(grad, self.inputs, 0, _NOTHING, _NOTHING)[1]
            found = _forward(grad, turned, turned[:, :1] * 0, False) if to_inputs else _NOTHING
            return found, to_weight.mT, np.einsum("cro->co", grad)[:, None]
        out = _padded(self.out) if self.rectify else _NOTHING
        found, to_weight, to_bias = _backward(self.inputs, _padded(grad), self.period, out, turned)
        return _cut(found, depth), _cut(to_weight, width), _cut(to_bias, width)


def _padded(values: Floats) -> Floats:
    width = values.shape[2]
    if width % LANES == 0:
        return values
    padded = np.zeros((*values.shape[:2], width + -width % LANES), np.float32)
    padded[..., :width] = values
    return padded


def _cut(values: Floats, width: int) -> Floats:
    return values if values.shape[2] <= width else np.ascontiguousarray(values[..., :width])


@compiled
def _forward(inputs: Floats, weight: Floats, bias: Floats, rectify: bool) -> Floats:
    copies, count, _ = inputs.shape
    out, tile = room(copies, count, weight.shape[2]), room(1, _BLOCK, _BLOCK)
    for copy in range(copies):
        for start in range(0, count, _ROWS):
            left, result = inputs[copy, start : start + _ROWS], out[copy, start : start + _ROWS]
            _multiply(
                left, _row_marks(left), weight[copy], bias[copy], start, rectify, result, tile
            )
    return out


@compiled
def _backward(
    inputs: Floats, grad: Floats, period: int, out: Floats, turned: Floats
) -> tuple[Floats, Floats, Floats]:
    """`out` is empty unless it was rectified, and `turned` unless the inputs need a gradient."""
    (copies, count, depth), width = inputs.shape, grad.shape[2]
    to_inputs, to_weight = room(copies, count, turned.shape[2]), room(copies, depth, width)
    to_bias, zeros = room(copies, period, width), room(1, 1, turned.shape[2])
    passed, tile = room(1, _ROWS if out.size else 0, width)[0], room(1, _BLOCK, _BLOCK)
    for each in to_weight, to_bias, zeros:
        each.fill(0)
    for copy in range(copies):
        for start in range(0, count, _ROWS):
            # Constants would each have numba compile another `_multiply`.
            end, zero, no = start + _ROWS, 0 * start, start < 0
            left, right, total = inputs[copy, start:end], grad[copy, start:end], to_weight[copy]
            if out.size:
                right = _through_relu(out[copy, start:end], right, passed)
            if period:
                _add_rows(right, to_bias[copy], start)
            _multiply(left.T, _column_marks(left), right, total, zero, no, total, tile)
            if turned.size:
                result = to_inputs[copy, start:end]
                _multiply(right, _row_marks(right), turned[copy], zeros[0], zero, no, result, tile)
    return to_inputs, to_weight, to_bias


@compiled
def _multiply(
    left: Floats,
    marks: Words,
    right: Floats,
    bias: Floats,
    first: int,
    rectify: bool,
    out: Floats,
    tile: Floats,
) -> None:
    """`out = left @ right + bias`, whose rows are taken in turn from number `first`."""
    (depth, width), unsigned = right.shape, np.uint64
    for column in range(0, width, _BLOCK):
        # Two sums at once keep the processor busy. Where only one is left, both hold it.
        second = LANES if column + LANES < width else 0
        for block in range(len(marks)):
            top, phase = block * _BLOCK, first % len(bias)
            for inner in range(min(_BLOCK, depth - top)):
                place = (top + inner) * width + column
                store(tile, inner * _BLOCK, load(right, place))
                store(tile, inner * _BLOCK + LANES, load(right, place + second))
            source = out if block else bias
            for row in range(marks.shape[1]):
                place, word = (row if block else phase) * width + column, marks[block, row]
                low, high = load(source, place), load(source, place + second)
                while word:
                    bit = lowest_bit(word)
                    factor, place = left[unsigned(row), unsigned(top) + bit], np.intp(bit) * _BLOCK
                    low = add_scaled(low, factor, load(tile, place))
                    high = add_scaled(high, factor, load(tile, place + LANES))
                    word &= word - unsigned(1)
                if rectify and block == len(marks) - 1:
                    low, high = where_positive(low, low), where_positive(high, high)
                store(out, row * width + column, low)
                store(out, row * width + column + second, high)
                phase = phase + 1 if phase + 1 < len(bias) else 0


@compiled
def _dots(inputs: Floats, turned: Floats, bias: Floats) -> Floats:
    copies, rows, depth = inputs.shape
    out = room(copies, rows, turned.shape[1])
    for copy in range(copies):
        for row in range(rows):
            for column in range(turned.shape[1]):
                total = bias[copy, 0, column]
                for inner in range(depth):
                    total += inputs[copy, row, inner] * turned[copy, column, inner]
                out[copy, row, column] = total
    return out


@compiled
def _turned(weight: Floats) -> Floats:
    """The transpose, a cache line at a time. NumPy's misses the cache at every wide row."""
    copies, depth, width = weight.shape
    turned = room(copies, width, depth)
    for copy in range(copies):
        for start in range(0, width, 16):
            for inner in range(depth):
                for column in range(start, min(start + 16, width)):
                    turned[copy, column, inner] = weight[copy, inner, column]
    return turned


@compiled
def _row_marks(values: Floats) -> Words:
    """[blocks of columns, rows] a bit for each value that is not zero."""
    (rows, width), unsigned = values.shape, np.uint64
    marks = np.empty((-(-width // _BLOCK), rows), unsigned)
    for block in range(len(marks)):
        count = min(_BLOCK, width - block * _BLOCK)
        own = ~unsigned(0) >> unsigned(_BLOCK - count)
        for row in range(rows):
            place, word = row * width + block * _BLOCK, unsigned(0)
            if place + _BLOCK <= values.size:
                high = nonzero_bits(load(values, place + LANES)) << unsigned(LANES)
                word = (high | nonzero_bits(load(values, place))) & own
            else:
                for bit in range(count):
                    word |= unsigned(values[row, block * _BLOCK + bit] != 0) << unsigned(bit)
            marks[block, row] = word
    return marks


@compiled
def _column_marks(values: Floats) -> Words:
    """`_row_marks` of the transpose."""
    (rows, width), unsigned = values.shape, np.uint64
    marks = np.zeros((-(-rows // _BLOCK), width), unsigned)
    for row in range(rows):
        block, bit = unsigned(row // _BLOCK), unsigned(row % _BLOCK)
        for column in range(width):
            marks[block, column] |= unsigned(values[row, column] != 0) << bit
    return marks


@compiled
def _through_relu(out: Floats, grad: Floats, passed: Floats) -> Floats:
    for place in range(0, grad.size, LANES):
        store(passed, place, where_positive(load(out, place), load(grad, place)))
    return passed[: len(grad)]


@compiled
def _add_rows(rows: Floats, totals: Floats, first: int) -> None:
    """Add `rows` to those of `totals` in turn, from number `first`."""
    place = first % len(totals) * totals.shape[1]
    for source in range(0, rows.size, LANES):
        store(totals, place, add_scaled(load(totals, place), 1, load(rows, source)))
        place = place + LANES if place + LANES < totals.size else 0
