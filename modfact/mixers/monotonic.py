"""The product of utilities and absolute weights, which is most of a large QMIX's work."""

from typing import Any

import numpy as np
import torch
from numba import njit
from numpy.typing import NDArray
from torch import Tensor

type Floats = NDArray[np.float32]
# With fewer weights than this, torch's several passes over them take less time than one call.
_WORTH_COMPILING = 20_000
_compiled = njit(cache=True, fastmath={"contract", "reassoc"})


def mix(utilities: Tensor, weights: Tensor) -> Tensor:
    """[..., width] from `utilities` [..., members] and `weights` [..., members, width].

    >>> mix(torch.tensor([1.0, 10]), torch.tensor([[-1.0, 2], [3, -4]]))
    tensor([31., 42.])
    """
    plain = weights.is_cpu and weights.dtype == utilities.dtype == torch.float32
    if plain and weights.numel() >= _WORTH_COMPILING:
        return _Mix.apply(utilities, weights)
    return (utilities[..., None] * weights.abs()).sum(-2)


class _Mix(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, utilities: Tensor, weights: Tensor) -> Tensor:
        ctx.save_for_backward(utilities, weights)
        mixed = _forward(_rows(utilities, 1), _rows(weights, 2))
        return torch.from_numpy(mixed.reshape(*utilities.shape[:-1], -1))

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        utilities, weights = ctx.saved_tensors
        to_utilities, to_weights = (each.new_empty(each.shape) for each in (utilities, weights))
        inputs = _rows(utilities, 1), _rows(weights, 2), _rows(grad, 1)
        _backward(*inputs, _rows(to_utilities, 1), _rows(to_weights, 2))
        return to_utilities, to_weights


def _rows(values: Tensor, axes: int) -> Floats:
    """All but the last `axes` axes as one."""
    return values.detach().contiguous().numpy().reshape(-1, *values.shape[-axes:])


@_compiled
def _forward(utilities: Floats, weights: Floats) -> Floats:
    rows, members, width = weights.shape
    mixed = np.zeros((rows, width), np.float32)
    for row in range(rows):
        for member in range(members):
            utility = utilities[row, member]
            for unit in range(width):
                mixed[row, unit] += utility * abs(weights[row, member, unit])
    return mixed


@_compiled
def _backward(
    utilities: Floats, weights: Floats, grad: Floats, to_utilities: Floats, to_weights: Floats
) -> None:
    rows, members, width = weights.shape
    for row in range(rows):
        for member in range(members):
            utility, total = utilities[row, member], np.float32(0)
            for unit in range(width):
                weight = weights[row, member, unit]
                total += grad[row, unit] * abs(weight)
                sign = np.float32(weight > 0) - np.float32(weight < 0)
                to_weights[row, member, unit] = grad[row, unit] * utility * sign
            to_utilities[row, member] = total
