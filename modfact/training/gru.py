"""A GRU whose input gates come from a table, with a hand-written backward pass.

With discrete observations, the input half of a GRU sees few different rows, so it is evaluated
once for each and looked up. The equations are those of `torch.nn.GRU`.
"""

from typing import Any

import torch
from torch import Tensor

from modfact.training.products import product, weight_gradient


def gru(table: Tensor, index: Tensor, start: Tensor | None, weight: Tensor, bias: Tensor) -> Tensor:
    """The hidden states [copies, time, rows, hidden] after each input.

    Args:
        table: [entries, 3 * hidden] the inputs' terms in the reset, update and candidate gates.
        index: [time, copies * rows] each input's entry.
        start: [copies, rows, hidden], or None for zeros. Gets no gradient.
        weight, bias: [copies, hidden, 3 * hidden], [copies, 1, 3 * hidden] for the state's terms.
    """
    if start is None:
        start = table.new_zeros(len(weight), index.shape[1] // len(weight), weight.shape[1])
    if torch.is_grad_enabled() and weight.requires_grad:
        return _GRU.apply(table, index, start, weight, bias)
    return _unroll(table, index, start, weight, bias, None)


def _unroll(
    table: Tensor,
    index: Tensor,
    state: Tensor,
    weight: Tensor,
    bias: Tensor,
    tape: list[tuple[Tensor, ...]] | None,
) -> Tensor:
    copies, rows, hidden = state.shape
    states = state.new_empty(copies, len(index), rows, hidden)
    for entries, out in zip(index, states.unbind(1), strict=True):
        inputs = table.index_select(0, entries).view(copies, rows, -1)
        own = product(state, weight, bias)
        input_gates, input_new = inputs.split([2 * hidden, hidden], -1)
        own_gates, own_new = own.split([2 * hidden, hidden], -1)
        reset, keep = (input_gates + own_gates).sigmoid_().split(hidden, -1)
        # tanh(x) = 2 sigmoid(2x) - 1, and torch's sigmoid is several times faster.
        new = torch.addcmul(input_new, reset, own_new).mul_(2).sigmoid_().mul_(2).sub_(1)
        if tape is not None:
            tape.append((reset, keep, new, own_new))
        state = torch.lerp(new, state, keep, out=out)
    return states


class _GRU(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, table: Tensor, index: Tensor, start: Tensor, weight: Tensor, bias: Tensor
    ) -> Tensor:
        ctx.tape = []
        states = _unroll(table, index, start, weight, bias, ctx.tape)
        ctx.save_for_backward(table, index, start, weight, states)
        return states

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None, Tensor, Tensor]:
        table, index, start, weight, states = ctx.saved_tensors
        copies, steps, rows, hidden = grad.shape
        to_table, to_weight = torch.zeros_like(table), torch.zeros_like(weight)
        to_new_bias = grad.new_zeros(copies, rows, hidden)
        to_state = torch.zeros_like(to_new_bias)
        to_gates = grad.new_empty(copies, rows, 3 * hidden)
        to_reset, to_keep, to_new = to_gates.split(hidden, -1)
        sigmoid_backward = torch.ops.aten.sigmoid_backward.grad_input
        for step in reversed(range(steps)):
            reset, keep, new, own_new = ctx.tape.pop()
            state = states[:, step - 1] if step else start
            total = to_state.add_(grad[:, step])
            kept = total * keep
            torch.ops.aten.tanh_backward.grad_input(total - kept, new, grad_input=to_new)
            sigmoid_backward((state - new).mul_(total), keep, grad_input=to_keep)
            sigmoid_backward(to_new * own_new, reset, grad_input=to_reset)
            to_table.index_add_(0, index[step], to_gates.flatten(0, 1))
            # The state's term in the candidate passes through the reset gate; the input's does not.
            to_new_bias.add_(to_new.mul_(reset))
            to_weight += weight_gradient(state, to_gates)
            if step:
                to_state = product(to_gates, weight.mT).add_(kept)
        to_gate_bias = to_table.view(copies, -1, 3 * hidden)[..., : 2 * hidden].sum(1, keepdim=True)
        to_bias = torch.cat([to_gate_bias, to_new_bias.sum(1, keepdim=True)], -1)
        return to_table, None, None, to_weight, to_bias
