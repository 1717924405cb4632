"""Bringing inputs and rewards of any scale and offset into the range that networks learn well."""

import math

import torch
from torch import Tensor, nn


class Standardiser(nn.Module):
    """Centres and scales the columns that leave [-1, 1]; flags and one-hots stay as they are."""

    scale: Tensor
    shift: Tensor

    def __init__(self, width: int, seeds: int = 1) -> None:
        super().__init__()
        self.register_buffer("scale", torch.ones(seeds, 1, width))
        self.register_buffer("shift", torch.zeros(seeds, 1, width))

    def fit(self, samples: Tensor) -> None:
        """`samples` is [seeds, rows, width]."""
        wide = samples.abs().amax(1, keepdim=True) > 1
        spread, mean = torch.std_mean(samples.float(), 1, correction=0, keepdim=True)
        # A column that has hardly moved so far may move later, so none is magnified.
        self.scale.copy_(torch.where(wide, 1 / spread.clamp(min=1), 1.0))
        self.shift.copy_(torch.where(wide, -mean * self.scale, 0.0))

    def forward(self, inputs: Tensor) -> Tensor:
        """[seeds, rows, width] of any type, to floats."""
        return torch.addcmul(self.shift, inputs.float(), self.scale)


class RewardScale:
    """Removes the rewards' offset and scale without changing which policy is best.

    Subtracting a constant would be wrong where agents can end an episode early. Instead the
    value that the mean reward alone would give, a function of the step, is a shaping potential.
    """

    def __init__(self, seeds: int, gamma: float, device: torch.device | str) -> None:
        self.gamma = gamma
        self.numbers = torch.zeros(4, seeds, 1, 1, 1, dtype=torch.float64, device=device)
        """The mean reward, the discount and horizon of its potential, and the factor."""
        self.numbers[1:3] = 0.5

    @property
    def settled(self) -> list[bool]:
        """For each seed, whether it has seen rewards differ, and so knows their scale."""
        return (self.numbers[3].flatten() > 0).tolist()

    def fit(self, seed: int, reward: Tensor, time: Tensor, ended: Tensor, spread: float) -> None:
        """Choose one seed's numbers so that its shaped team reward has about this `spread`.

        Args:
            reward, time, ended: [steps] the team reward; how many steps of the episode came
                before; and whether the step terminated it.
        """
        last, rate = time.max(), float(ended.double().mean())
        if rate and bool((ended == (time == last)).all()):
            discount, horizon = self.gamma, float(last) + 1
        else:
            discount, horizon = self.gamma * (1 - rate), math.inf
        # Undiscounted episodes with no end in sight have no finite baseline.
        mean = 0.0 if discount == 1 and horizon == math.inf else float(reward.mean())
        numbers = self.numbers[:, seed, 0, 0, 0]
        numbers.copy_(numbers.new_tensor([mean, min(discount, 1 - 1e-12), horizon, 1]))
        shaped = reward + self._shaping(numbers, time, ended)
        # A rare large reward has a small deviation, but must not become an enormous target.
        size = max(float(shaped.std(correction=0)), float(shaped.max() - shaped.min()) / 12)
        differs = size > 1e-13 * abs(mean)
        numbers[3] = spread / size if differs else 0.0

    def __call__(self, reward: Tensor, time: Tensor, ended: Tensor) -> Tensor:
        """`reward` [seeds, time, batch, parts of the team reward] in float32 learning units."""
        shaping = self._shaping(self.numbers, time[..., None], ended[..., None])
        return (reward.add(shaping, alpha=1 / reward.shape[-1]) * self.numbers[3]).float()

    def restore(self, value: Tensor) -> Tensor:
        """The value [seeds, 1, batch, 1] of an episode's first frame, in the rewards' own units."""
        mean, discount, horizon, factor = self.numbers
        return torch.where(factor > 0, value / factor, 0) + _potential(mean, discount, horizon)

    def _shaping(self, numbers: Tensor, time: Tensor, ended: Tensor) -> Tensor:
        mean, discount, horizon, _ = numbers
        # The potential of the next step; this step's is `mean + discount * later`.
        later = _potential(mean, discount, horizon - 1 - time)
        return later * torch.where(ended, -discount, self.gamma - discount) - mean


def _potential(mean: Tensor, discount: Tensor, steps: Tensor) -> Tensor:
    """The discounted sum of `mean` over this many steps, which may be infinite or negative."""
    rate = discount.log().clamp(min=-700)
    return mean * (steps * rate).clamp(max=20).expm1() / rate.expm1()
