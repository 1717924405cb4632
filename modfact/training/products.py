"""Batched matrix products, through the fastest library that torch has for their size."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

# Below this many multiplications, setting oneDNN up costs more than it saves.
_LARGE = 2_500_000
_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.mkl.is_available()


def _is_large(inputs: Tensor, outputs: int) -> bool:
    """Whether to use oneDNN, which is about twice as fast as MKL on AMD processors."""
    _, rows, width = inputs.shape
    # A narrow matrix takes as long as one that fills a vector register.
    large = max(rows, 16) * max(width, 16) * max(outputs, 16) >= _LARGE
    return large and _ONEDNN and inputs.is_cpu and inputs.dtype == torch.float32


def product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """[copies, rows, in] by [copies, in, out], plus [copies, 1, out]. Not differentiable."""
    return multiplier(inputs, weight, bias)(inputs)


def multiplier(like: Tensor, weight: Tensor, bias: Tensor | None) -> Callable[[Tensor], Tensor]:
    """`product` as a function of inputs that are `like` these, to be called many times."""
    if not _is_large(like, weight.shape[-1]):
        return lambda inputs: inputs.bmm(weight) if bias is None else bias.baddbmm(inputs, weight)
    linear, copies = torch.ops.mkldnn._linear_pointwise.default, range(weight.shape[0])
    layers = [(weight[i].T, None if bias is None else bias[i, 0], "none", [], "") for i in copies]
    if len(layers) == 1:
        return lambda inputs: linear(inputs, *layers[0])
    return lambda inputs: torch.stack([linear(inputs[i], *layers[i]) for i in copies])


def affine(inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`product`, with gradients."""
    if not _is_large(inputs, weight.shape[-1]):
        return bias.baddbmm(inputs, weight)
    if torch.is_grad_enabled():
        return _LargeAffine.apply(inputs, weight, bias)
    return product(inputs, weight, bias)


def weight_gradient(inputs: Tensor, grad: Tensor) -> Tensor:
    """[copies, in, out] from `inputs` [copies, rows, in] and `grad` [copies, rows, out]."""
    # oneDNN copies a transposed left factor, so the narrower one goes there.
    if inputs.shape[-1] <= grad.shape[-1]:
        return product(inputs.mT, grad)
    return product(grad.mT, inputs).mT


class _LargeAffine(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        # Detached, because autograd forbids changing a view in place.
        return product(inputs, weight, bias).detach()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
        inputs, weight = ctx.saved_tensors
        grad = grad.contiguous()
        to_inputs = product(grad, weight.mT) if ctx.needs_input_grad[0] else None
        return to_inputs, weight_gradient(inputs, grad), grad.sum(1, keepdim=True)
