"""Adam on one flat tensor, with each seed's gradient clipped by itself."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn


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
        """[seeds, weights]"""
        trained = [each for each in parameters if each.requires_grad]
        found = iter(torch.autograd.grad(loss, trained, materialize_grads=True))
        parts = [next(found) if p.requires_grad else torch.zeros_like(p) for p in parameters]
        return torch.cat([part.reshape(len(self.weights), -1) for part in parts], 1)

    def step(self, gradient: Tensor, rate: float, count: int) -> None:
        """Take step number `count` (from 1) along `gradient`, which is overwritten."""
        norm = torch.linalg.vector_norm(gradient, dim=1, keepdim=True)
        gradient.mul_((self.max_norm / (norm + 1e-6)).clamp_(max=1))
        self.mean.lerp_(gradient, 0.1)
        self.square.mul_(0.999).addcmul_(gradient, gradient, value=0.001)
        correction = math.sqrt(1 - 0.999**count)
        spread = torch.sqrt(self.square, out=gradient).add_(1e-8 * correction)
        self.weights.addcdiv_(self.mean, spread, value=-rate * correction / (1 - 0.9**count))
