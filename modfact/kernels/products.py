"""Batched matrix products, through the fastest library that torch has for their size."""

from typing import Any

import torch
from torch import Tensor
from torch.backends.cpu import get_cpu_capability

# Below this many multiplications, choosing how to multiply costs more than it saves.
_LARGE = 2_500_000
_NARROW = 16
# MKL leaves AVX-512 unused on AMD processors, where oneDNN is about twice as fast. Without
# AVX-512, MKL is the faster.
ONEDNN = torch.backends.mkldnn.is_available() and get_cpu_capability() == "AVX512"


def _suits_onednn(inputs: Tensor, outputs: int) -> bool:
    if not ONEDNN:
        return False
    _, rows, width = inputs.shape
    # A narrow matrix takes as long as one that fills a vector register.
    size = max(rows, _NARROW) * max(width, _NARROW) * max(outputs, _NARROW)
    return size >= _LARGE and inputs.is_cpu and inputs.dtype == torch.float32


def product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """[copies, rows, in] by [copies, in, out], plus [copies, 1, out]. Not differentiable."""
    if not _suits_onednn(inputs, weight.shape[-1]):
        return inputs.bmm(weight) if bias is None else bias.baddbmm(inputs, weight)
    linear = torch.ops.mkldnn._linear_pointwise.default
    parts = [
        linear(inputs[i], weight[i].T, None if bias is None else bias[i, 0], "none", [], "")
        for i in range(len(weight))
    ]
    return parts[0][None] if len(parts) == 1 else torch.stack(parts)


def affine(inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`product`, with gradients."""
    if not _suits_onednn(inputs, weight.shape[-1]):
        return bias.baddbmm(inputs, weight)
    if torch.is_grad_enabled():
        return _Affine.apply(inputs, weight, bias)
    return product(inputs, weight, bias)


def _weight_gradient(inputs: Tensor, grad: Tensor) -> Tensor:
    """[copies, in, out] from `inputs` [copies, rows, in] and `grad` [copies, rows, out]."""
    # Both libraries are faster with the narrower factor on the left.
    if inputs.shape[-1] <= grad.shape[-1]:
        return product(inputs.mT, grad)
    return product(grad.mT, inputs).mT


class _Affine(torch.autograd.Function):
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
        return to_inputs, _weight_gradient(inputs, grad), grad.sum(1, keepdim=True)
