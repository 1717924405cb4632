"""A GRU whose input gates come from a table. The equations are those of `torch.nn.GRU`.

With discrete observations, the input half of a GRU sees few different rows, so it is evaluated
once for each and looked up. On the CPU, all of a step's elementwise work is one compiled loop.
"""

from typing import Any

import numpy as np
import torch
from numba import njit
from numpy.typing import NDArray
from torch import Tensor

from modfact.training.products import multiplier, weight_gradient

type Floats = NDArray[np.float32]
# Neither flag lets the compiler assume that values are finite, so a NaN still shows in the loss.
_compiled = njit(cache=True, fastmath={"contract", "arcp"}, error_model="numpy")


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
    return _unroll(table, index, start, weight, bias, None)[1:].transpose(0, 1)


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


def _unroll(
    table: Tensor,
    index: Tensor,
    start: Tensor | None,
    weight: Tensor,
    bias: Tensor,
    tape: list[tuple[Tensor, Floats]] | None,
) -> Tensor:
    """[1 + time, copies, rows, hidden], from `start` on. `tape` gets gates and candidates."""
    (steps, rows), (copies, hidden, _) = index.shape, weight.shape
    states = table.new_empty(1 + steps, copies, rows // copies, hidden)
    state = states.unbind()
    states[0] = 0 if start is None else start
    inputs, entries = table.detach().contiguous().numpy(), index.contiguous().numpy()
    flat, own_terms = states.numpy().reshape(-1, rows, hidden), multiplier(state[0], weight, bias)
    for step in range(steps):
        is_zero = step == 0 and start is None
        gates = bias.repeat(1, rows // copies, 1) if is_zero else own_terms(state[step])
        new = _step(inputs, entries[step], _rows(gates), flat[step], flat[step + 1])
        if tape is not None:
            tape.append((gates, new))
    return states


class _GRU(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, table: Tensor, index: Tensor, start: Tensor | None, weight: Tensor, bias: Tensor
    ) -> Tensor:
        ctx.tape = []
        states = _unroll(table, index, start, weight, bias, ctx.tape)
        ctx.save_for_backward(table, index, weight, states)
        return states[1:]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None, Tensor, Tensor]:
        table, index, weight, states = ctx.saved_tensors
        to_table, to_weight = table.new_zeros(table.shape), weight.new_zeros(weight.shape)
        to_bias, grad = weight.new_zeros(len(weight), 1, weight.shape[-1]), grad.contiguous()
        entries, to_inputs = index.contiguous().numpy(), to_table.numpy()
        # A window's last frame is only bootstrapped from, and so usually has no gradient.
        last = max(len(grad) - 1 - (not _rows(grad[-1]).any()), 0)
        to_state, to_earlier = grad[last].clone(), multiplier(ctx.tape[0][0], weight.mT, None)
        for step in range(last, -1, -1):
            (gates, new), state = ctx.tape[step], states[step]
            _step_back(to_inputs, entries[step], _rows(gates), _rows(state), new, _rows(to_state))
            to_weight += weight_gradient(state, gates)
            to_bias += gates.sum(1, keepdim=True)
            if step:
                to_state.add_(to_earlier(gates)).add_(grad[step - 1])
        ctx.tape = None
        return to_table, None, None, to_weight, to_bias


def _rows(values: Tensor) -> Floats:
    return values.numpy().reshape(-1, values.shape[-1])


@_compiled
def _sigmoid(x: np.float32) -> np.float32:
    """Within float32's rounding. A call to `exp` would stop the loops from being vectorised."""
    real = np.float32
    power = -x * real(1 / np.log(2))
    power = real(-60) if power < real(-60) else power
    power = real(60) if power > real(60) else power
    whole = np.rint(power)
    rest = (power - whole) * real(np.log(2))
    series = real(1 / 24) + rest * (real(1 / 120) + rest * real(1 / 720))
    series = real(1) + rest * (
        real(1) + rest * (real(1 / 2) + rest * (real(1 / 6) + rest * series))
    )
    two_to_the_whole = np.int32((np.int32(whole) + 127) << 23).view(np.float32)
    return real(1) / (real(1) + series * two_to_the_whole)


@_compiled
def _step(
    table: Floats, entries: NDArray[np.int64], gates: Floats, before: Floats, after: Floats
) -> Floats:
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


@_compiled
def _step_back(
    to_table: Floats,
    entries: NDArray[np.int64],
    gates: Floats,
    before: Floats,
    candidates: Floats,
    to_state: Floats,
) -> None:
    """Add to `to_table`. `gates` becomes its own gradient, and `to_state` its kept part."""
    rows, hidden = before.shape
    one, to_new = np.float32(1), np.empty(hidden, np.float32)
    for row in range(rows):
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
