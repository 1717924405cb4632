"""Batched linear layers and their ReLUs, computed in the fastest way for their inputs."""

from collections.abc import Sequence
from itertools import batched
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from modfact.kernels.floats import as_floats, loops_suit
from modfact.kernels.products import affine
from modfact.kernels.sparse import Layer

# With fewer multiplications than this, torch is done before the compiled loops are set up.
_WORTH_COMPILING = 1_500_000
# Past this many inputs, few of them zero, a first layer is better left to torch.
_WIDE = 128


def network(inputs: Tensor, parameters: Sequence[Tensor], rectify: bool = False) -> Tensor:
    """[copies, rows, out] from `inputs` [copies, rows, in], with a ReLU between each two layers.

    Args:
        parameters: each layer's weight [copies, in, out], then its bias [copies, period, out],
            whose rows those of the input take in turn.
        rectify: whether a ReLU follows the last layer too.
    """
    compiles = loops_suit(inputs) and _size(inputs, parameters) >= _WORTH_COMPILING
    for start in range(0, len(parameters), 2):
        if compiles and not is_wide_and_dense(inputs):
            if torch.is_grad_enabled():
                return _Network.apply(rectify, inputs, *parameters[start:])
            return torch.from_numpy(_layers(rectify, inputs, parameters[start:])[-1].out)
        inputs = _plain_layer(inputs, parameters[start], parameters[start + 1])
        if rectify or start + 2 < len(parameters):
            inputs = inputs.relu_()
    return inputs


def _size(inputs: Tensor, parameters: Sequence[Tensor]) -> int:
    """Each copy's multiplications. For torch, a layer with few outputs costs as much as with 16."""
    shapes = [weight.shape for weight in parameters[::2]]
    return inputs.shape[1] * sum(depth * max(width, 16) for _, depth, width in shapes)


def _plain_layer(inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    period = bias.shape[1]
    if period == 1:
        return affine(inputs, weight, bias)
    if period == inputs.shape[1]:
        return bias.baddbmm(inputs, weight)
    return (inputs.bmm(weight).unflatten(1, (-1, period)) + bias[:, None]).flatten(1, 2)


def is_wide_and_dense(inputs: Tensor) -> bool:
    """Judged by the first few rows of [copies, rows, width]."""
    if inputs.shape[-1] <= _WIDE:
        return False
    first = inputs.numpy(force=True)[0, :8]
    return 4 * int(np.count_nonzero(first != 0)) > 3 * first.size


def _layers(rectify: bool, inputs: Tensor, parameters: Sequence[Tensor]) -> list[Layer]:
    layers: list[Layer] = []
    values = as_floats(inputs)
    for weight, bias in batched(map(as_floats, parameters), 2, strict=True):
        is_hidden = 2 * len(layers) + 2 < len(parameters)
        layers.append(Layer(values, weight, bias, rectify or is_hidden))
        values = layers[-1].out
    return layers


class _Network(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rectify: bool, inputs: Tensor, *parameters: Tensor) -> Tensor:
        ctx.layers = _layers(rectify, inputs, parameters)
        out = torch.from_numpy(ctx.layers[-1].out)
        # Autograd then notices if what the layers hold is changed in place.
        ctx.save_for_backward(inputs, out if rectify else None)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        _, wanted, found = ctx.saved_tensors, ctx.needs_input_grad[1], [as_floats(grad)]
        for layer in reversed(ctx.layers):
            found[:1] = layer.back(found[0], wanted or layer is not ctx.layers[0])
        to_inputs, *to_parameters = map(torch.from_numpy, found)
        return None, to_inputs if wanted else None, *to_parameters
