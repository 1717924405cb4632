"""A GRU whose input gates come from a table. The equations are those of `torch.nn.GRU`.

With discrete observations, the input half of a GRU sees few different rows, so it is evaluated
once for each and looked up. On the CPU, all of a step's elementwise work is one compiled loop.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from modfact.kernels.dense import times
from modfact.kernels.distinct import Numbers
from modfact.kernels.floats import Floats, as_floats, compiled, exp, room

# More rows' gates would leave the cache, and large holes in the heap.
_ROWS_AT_ONCE = 1024


def gru(table: Tensor, index: Tensor, start: Tensor | None, weight: Tensor, bias: Tensor) -> Tensor:
    """The hidden states [copies, time, rows, hidden] after each input.

    Args:
        table: [entries, 3 * hidden] the inputs' terms in the reset, update and candidate gates.
        index: [time, copies * rows] each input's entry.
        start: [copies, rows, hidden], or None for zeros. Gets no gradient.
        weight, bias: [copies, hidden, 3 * hidden], [copies, 1, 3 * hidden] for the state's terms.
    """
    if not (table.is_cpu and table.dtype == torch.float32):
        return plain_gru(table, index, start, weight, bias)
    if torch.is_grad_enabled() and weight.requires_grad:
        return _GRU.apply(table, index, start, weight, bias).transpose(0, 1)
    return torch.from_numpy(_unroll(table, index, start, weight, bias, None)[1:].swapaxes(0, 1))


def plain_gru(
    table: Tensor, index: Tensor, start: Tensor | None, weight: Tensor, bias: Tensor
) -> Tensor:
    """`gru` on any device."""
    copies, hidden, _ = weight.shape
    state = table.new_zeros(copies, index.shape[1] // copies, hidden) if start is None else start
    states = []
    for inputs in table[index].unflatten(1, (copies, -1)):
        own = bias.baddbmm(state, weight)
        reset, keep = (inputs[..., :-hidden] + own[..., :-hidden]).sigmoid().chunk(2, -1)
        new = torch.addcmul(inputs[..., -hidden:], reset, own[..., -hidden:]).tanh()
        state = torch.lerp(new, state, keep)
        states.append(state)
    return torch.stack(states, 1)


def remember_one(
    table: Floats, entries: Numbers, state: Floats, weight: Floats, bias: Floats
) -> None:
    """One step of `gru` on the CPU, without gradients, which changes `state` in place."""
    (copies, rows, _), size = state.shape, max(1, _ROWS_AT_ONCE // len(state))
    for start in range(0, rows, size):
        part = np.s_[:, start : start + size]
        before, own = np.ascontiguousarray(state[part]), entries.reshape(copies, rows)[part]
        after = np.empty_like(before)
        _step(
            _rows(table),
            own.ravel(),
            _rows(times(before, weight, bias)),
            _rows(before),
            _rows(after),
        )
        state[part] = after


def _unroll(
    table: Tensor,
    index: Tensor,
    start: Tensor | None,
    weight: Tensor,
    bias: Tensor,
    tape: list[tuple[Floats, Floats]] | None,
) -> Floats:
    """[1 + time, copies, rows, hidden], from `start` on. `tape` gets gates and candidates."""
    (steps, rows), (copies, hidden, _) = index.shape, weight.shape
    inputs, own_weight, own_bias = map(as_floats, (table, weight, bias))
    entries, flat = index.contiguous().numpy(), room(1 + steps, rows, hidden)
    states = flat.reshape(1 + steps, copies, -1, hidden)
    states[0] = 0 if start is None else as_floats(start)
    for step in range(steps):
        if step == 0 and start is None:
            gates = own_bias.repeat(rows // copies, 1)
        else:
            gates = times(states[step], own_weight, own_bias)
        new = _step(inputs, entries[step], _rows(gates), flat[step], flat[step + 1])
        if tape is not None:
            tape.append((gates, new))
    return states


class _GRU(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, table: Tensor, index: Tensor, start: Tensor | None, weight: Tensor, bias: Tensor
    ) -> Tensor:
        ctx.tape, ctx.from_zero = [], start is None
        ctx.states = _unroll(table, index, start, weight, bias, ctx.tape)
        ctx.save_for_backward(table, index, weight)
        return torch.from_numpy(ctx.states[1:])

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None, Tensor, Tensor]:
        table, index, weight = ctx.saved_tensors
        (steps, rows), (copies, hidden, width) = index.shape, weight.shape
        to_table, to_bias = np.zeros(table.shape, np.float32), np.zeros((copies, width), np.float32)
        to_weight, turned = np.zeros(weight.shape, np.float32), as_floats(weight.mT)
        entries, given = index.contiguous().numpy(), as_floats(grad).reshape(steps, rows, hidden)
        to_state = np.zeros((copies, rows // copies, hidden), np.float32)
        # A window's last frame is only bootstrapped from, and so usually has no gradient.
        for step in reversed(range(steps - (not given[-1].any()))):
            (gates, new), state = ctx.tape.pop(step), ctx.states[step]
            own = _rows(gates), _rows(state), new, _rows(to_state), given[step]
            _step_back(to_table, to_bias, entries[step], *own)
            if step or not ctx.from_zero:
                to_weight = times(state.mT, gates, to_weight)
            if step:
                to_state = times(gates, turned, to_state)
        ctx.tape = ctx.states = None
        to_own = torch.from_numpy(to_weight), torch.from_numpy(to_bias[:, None])
        return torch.from_numpy(to_table), None, None, *to_own


def _rows(values: Floats) -> Floats:
    return values.reshape(-1, values.shape[-1])


@compiled
def _sigmoid(x: np.float32) -> np.float32:
    return np.float32(1) / (np.float32(1) + exp(-x))


@compiled
def _step(table: Floats, entries: Numbers, gates: Floats, before: Floats, after: Floats) -> Floats:
    """Fill `after` and return the candidates. The reset and update gates replace their terms."""
    rows, hidden = before.shape
    candidates, one, two = np.empty_like(before), np.float32(1), np.float32(2)
    for row in range(rows):
        inputs, own, new = table[entries[row]], gates[row], candidates[row]
        for unit in range(2 * hidden):
            own[unit] = _sigmoid(own[unit] + inputs[unit])
        input_new, keep, own_new = inputs[2 * hidden :], own[hidden:], own[2 * hidden :]
        for unit in range(hidden):
            new[unit] = two * _sigmoid(two * (input_new[unit] + own[unit] * own_new[unit])) - one
        for unit in range(hidden):
            after[row, unit] = new[unit] + keep[unit] * (before[row, unit] - new[unit])
    return candidates


@compiled
def _step_back(
    to_table: Floats,
    to_bias: Floats,
    entries: Numbers,
    gates: Floats,
    before: Floats,
    candidates: Floats,
    to_state: Floats,
    given: Floats,
) -> None:
    """Add to `to_table` and `to_bias`. `gates` becomes its own gradient.

    The last two add up to the state's gradient, whose kept part is left in `to_state`.
    """
    rows, hidden = before.shape
    one, to_new = np.float32(1), np.empty(hidden, np.float32)
    for row in range(rows):
        for unit in range(hidden):
            to_state[row, unit] += given[row, unit]
        own, new, total = gates[row], candidates[row], to_state[row]
        keep, own_new, to_inputs = own[hidden:], own[2 * hidden :], to_table[entries[row]]
        for unit in range(hidden):
            replaced = total[unit] * (one - keep[unit])
            to_new[unit] = replaced * (one - new[unit] * new[unit])
            total[unit] *= keep[unit]
            keep[unit] *= replaced * (before[row, unit] - new[unit])
        for unit in range(hidden):
            through_reset = to_new[unit] * own[unit]
            own[unit] = through_reset * own_new[unit] * (one - own[unit])
            own_new[unit] = through_reset
        to_input_new = to_inputs[2 * hidden :]
        for unit in range(2 * hidden):
            to_inputs[unit] += own[unit]
        for unit in range(hidden):
            to_input_new[unit] += to_new[unit]
        copy = row * len(to_bias) // rows
        for unit in range(3 * hidden):
            to_bias[copy, unit] += own[unit]
