"""Batched matrix products, through the fastest library that torch has for their size."""

from typing import Any

import torch
from torch import Tensor

# Below this many multiplications, setting oneDNN up costs more than it saves.
_LARGE = 3_000_000
_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.mkl.is_available()


def _is_large(inputs: Tensor, outputs: int) -> bool:
    """Whether to use oneDNN, which is about twice as fast as MKL on AMD processors."""
    large = inputs.numel() * outputs >= _LARGE and min(inputs.shape[-1], outputs) >= 16
    return (
        large and _ONEDNN and len(inputs) == 1 and inputs.is_cpu and inputs.dtype == torch.float32
    )


def product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """[copies, rows, in] by [copies, in, out], plus [copies, 1, out]. Not differentiable."""
    if _is_large(inputs, weight.shape[-1]):
        flat_bias = None if bias is None else bias.flatten()
        linear = torch.ops.mkldnn._linear_pointwise
        return linear(inputs, weight[0].T, flat_bias, "none", [], "")
    return inputs.bmm(weight) if bias is None else bias.baddbmm(inputs, weight)


def affine(inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`product`, with gradients."""
    if _is_large(inputs, weight.shape[-1]):
        return _LargeAffine.apply(inputs, weight, bias)
    return bias.baddbmm(inputs, weight)


def weight_gradient(inputs: Tensor, grad: Tensor) -> Tensor:
    """[copies, in, out] from `inputs` [copies, rows, in] and `grad` [copies, rows, out]."""
    return product(inputs.mT, grad)


class _LargeAffine(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        return product(inputs, weight, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
        inputs, weight = ctx.saved_tensors
        grad = grad.contiguous()
        to_inputs = product(grad, weight.mT) if ctx.needs_input_grad[0] else None
        return to_inputs, weight_gradient(inputs, grad), grad.sum(1, keepdim=True)
