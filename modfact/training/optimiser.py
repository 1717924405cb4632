"""Adam on one flat tensor, with each seed's gradient clipped by itself."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from modfact.envs.arrays import as_tensor, join, native
from modfact.kernels.adam import adam_step

# The share of each new gradient in the running mean, and in the running square.
_TO_MEAN, _TO_SQUARE = 0.1, 0.001


def flatten_weights(model: nn.Module, seeds: int) -> Tensor:
    """Move the model's weights into one [seeds, weights] tensor, of which they stay views."""
    weights = list(model.parameters())
    flat = torch.cat([each.detach().reshape(seeds, -1) for each in weights], 1)
    parts = flat.split([each.numel() // seeds for each in weights], 1)
    for each, part in zip(weights, parts, strict=True):
        each.data = part.view(each.shape)
    return flat


class Adam:
    """The same steps as `torch.optim.Adam` after `clip_grad_norm_`, in a handful of calls."""

    def __init__(self, weights: Tensor, max_norm: float) -> None:
        self.weights, self.max_norm = weights, max_norm
        self.mean, self.square = torch.zeros_like(weights), torch.zeros_like(weights)

    def flat_gradient(self, loss: Tensor, parameters: Sequence[Tensor]) -> Tensor:
        """[seeds, weights] from each seed's `loss`."""
        trained = [each for each in parameters if each.requires_grad]
        # Giving the output's gradient in place of the sum would make torch import sympy.
        found = iter(torch.autograd.grad(loss.sum(), trained, materialize_grads=True))
        parts = [next(found) if p.requires_grad else torch.zeros_like(p) for p in parameters]
        seeds = len(self.weights)
        return as_tensor(join([native(part).reshape(seeds, -1) for part in parts]))

    def step(self, gradient: Tensor, rate: float, count: int) -> None:
        """Take step number `count` (from 1) along `gradient`, which may be overwritten."""
        correction = math.sqrt(1 - (1 - _TO_SQUARE) ** count)
        floor, rate = 1e-8 * correction, rate * correction / (1 - (1 - _TO_MEAN) ** count)
        if gradient.is_cpu and gradient.dtype == torch.float32:
            weights, mean, square = self.weights.numpy(), self.mean.numpy(), self.square.numpy()
            numbers = float(self.max_norm), _TO_MEAN, _TO_SQUARE, floor, rate
            return adam_step(weights, mean, square, gradient.numpy(), numbers)
        norm = torch.linalg.vector_norm(gradient, dim=1, keepdim=True)
        gradient.mul_((self.max_norm / (norm + 1e-6)).clamp_(max=1))
        self.mean.lerp_(gradient, _TO_MEAN)
        self.square.mul_(1 - _TO_SQUARE).addcmul_(gradient, gradient, value=_TO_SQUARE)
        spread = torch.sqrt(self.square, out=gradient).add_(floor)
        self.weights.addcdiv_(self.mean, spread, value=-rate)
