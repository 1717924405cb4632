"""QMIX as one step for autograd, with its hypernetworks run once for each different state."""

from collections.abc import Sequence
from itertools import accumulate, batched, pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from modfact.kernels.distinct import Numbers, number_rows, pick
from modfact.kernels.floats import Floats, as_floats, compiled, exp, loops_suit
from modfact.kernels.layers import is_wide_and_dense
from modfact.kernels.sparse import Layer


def loops_fit(
    utilities: Tensor, state: Tensor, widths: Sequence[int], parameters: Sequence[Tensor]
) -> bool:
    """Whether `qmix` can take these: four stacked layers, and rows of the right sizes."""
    if not (
        len(parameters) == 8 and state.ndim == 3 and loops_suit(state) and loops_suit(utilities)
    ):
        return False
    (copies, rows, _), width = state.shape, widths[-1]
    outputs = [(copies, 1, size) for size in (sum(widths), utilities.shape[-1] * width, width, 1)]
    fits = [bias.shape for bias in parameters[1::2]] == outputs
    return fits and utilities.shape[:-1] == (copies, rows) and not is_wide_and_dense(state)


def qmix(
    utilities: Tensor, state: Tensor, widths: Sequence[int], parameters: Sequence[Tensor]
) -> Tensor:
    """[copies, rows] from `utilities` [copies, rows, members] and `state` [copies, rows, width].

    `widths` and `parameters` are those of a stacked `QMIX`.
    """
    if torch.is_grad_enabled():
        return _QMIX.apply(utilities, state, widths, *parameters)
    return torch.from_numpy(_Pass(utilities, state, widths, parameters).values)


class _Pass:
    """The values, and what their gradient needs."""

    def __init__(
        self, utilities: Tensor, state: Tensor, widths: Sequence[int], parameters: Sequence[Tensor]
    ) -> None:
        states = as_floats(state)
        copies, rows, _ = states.shape
        if state.requires_grad:
            numbers = np.tile(np.arange(rows), (copies, 1))
        else:
            first, numbers = number_rows(np.zeros((copies, rows), np.int64), states)
            states = pick(state, torch.from_numpy(first)).numpy()
        (weight, bias), *later = batched(map(as_floats, parameters), 2, strict=True)
        self.heads, self.outputs = [], []
        for number, (start, end) in enumerate(pairwise(accumulate(widths, initial=0))):
            own = weight[..., start:end].copy(), bias[..., start:end].copy()
            self.heads.append(Layer(states, *own, rectify=number < len(later)))
            if number < len(later):
                self.outputs.append(Layer(self.heads[-1].out, *later[number], rectify=False))
        weights, scales, last_bias = (layer.out for layer in self.outputs)
        self.mixing = as_floats(utilities), numbers, weights, scales
        self.values, self.hidden = _mix(*self.mixing, self.heads[-1].out, last_bias)

    def back(self, grad: Floats, to_state: bool) -> list[Floats]:
        """The gradients of the utilities, the state and the parameters."""
        to_utilities, to_bias, *to_outputs = _mix_back(*self.mixing, self.hidden, grad)
        later = list(map(Layer.back, self.outputs, to_outputs, strict=True))
        given = zip(self.heads, [*(found[0] for found in later), to_bias], strict=True)
        to_states, *first = zip(*(layer.back(each, to_state) for layer, each in given), strict=True)
        return [
            to_utilities,
            sum(to_states[1:], to_states[0]) if to_state else to_states[0],
            *(np.concatenate(parts, -1) for parts in first),
            *(each for found in later for each in found[1:]),
        ]


class _QMIX(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, utilities: Tensor, state: Tensor, widths: Sequence[int], *parameters: Tensor
    ) -> Tensor:
        ctx.done = _Pass(utilities, state, widths, parameters)
        return torch.from_numpy(ctx.done.values)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        wanted = ctx.needs_input_grad[1]
        found = ctx.done.back(as_floats(grad), wanted)
        to_utilities, to_state, *to_parameters = map(torch.from_numpy, found)
        return to_utilities, to_state if wanted else None, None, *to_parameters


@compiled
def _mix(
    utilities: Floats,
    numbers: Numbers,
    weights: Floats,
    scales: Floats,
    first_bias: Floats,
    last_bias: Floats,
) -> tuple[Floats, Floats]:
    """The values and the hidden layer. `numbers` gives each row's entry in the four that follow."""
    (copies, rows, members), width = utilities.shape, scales.shape[2]
    values = np.empty((copies, rows), np.float32)
    hidden = np.empty((copies, rows, width), np.float32)
    for copy, row in np.ndindex(copies, rows):
        entry, own = np.uint64(numbers[copy, row]), hidden[copy, row]
        for unit in range(width):
            own[unit] = first_bias[copy, entry, unit]
        for member in range(members):
            utility, start = utilities[copy, row, member], np.uint64(member * width)
            for unit in range(np.uint64(width)):
                own[unit] += utility * abs(weights[copy, entry, start + unit])
        total = last_bias[copy, entry, 0]
        for unit in range(width):
            below = exp(own[unit]) - np.float32(1)
            own[unit] = own[unit] if own[unit] > 0 else below
            total += own[unit] * abs(scales[copy, entry, unit])
        values[copy, row] = total
    return values, hidden


@compiled
def _mix_back(
    utilities: Floats,
    numbers: Numbers,
    weights: Floats,
    scales: Floats,
    hidden: Floats,
    grad: Floats,
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """To the utilities, the first bias, the weights, the scales and the last bias."""
    (copies, rows, members), (_, entries, width) = utilities.shape, scales.shape
    to_utilities, to_weights = np.empty_like(utilities), np.zeros_like(weights)
    to_first, to_scales = np.zeros_like(scales), np.zeros_like(scales)
    to_last, own = np.zeros((copies, entries, 1), np.float32), np.empty(width, np.float32)
    for copy, row in np.ndindex(copies, rows):
        entry, given = np.uint64(numbers[copy, row]), grad[copy, row]
        to_last[copy, entry, 0] += given
        for unit in range(width):
            value, scale = hidden[copy, row, unit], scales[copy, entry, unit]
            to_scales[copy, entry, unit] += given * value * _sign(scale)
            own[unit] = given * abs(scale) * (np.float32(1) if value > 0 else value + np.float32(1))
            to_first[copy, entry, unit] += own[unit]
        for member in range(members):
            utility, start = utilities[copy, row, member], np.uint64(member * width)
            total = np.float32(0)
            for unit in range(np.uint64(width)):
                weight = weights[copy, entry, start + unit]
                total += own[unit] * abs(weight)
                to_weights[copy, entry, start + unit] += own[unit] * utility * _sign(weight)
            to_utilities[copy, row, member] = total
    return to_utilities, to_first, to_weights, to_scales, to_last


@compiled
def _sign(x: np.float32) -> np.float32:
    return np.float32(x > 0) - np.float32(x < 0)
