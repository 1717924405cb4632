"""Payoff transformations in training, around any mixer."""

import torch
from torch import Tensor

from modfact.mixers.base import Mixer, mlp
from modfact.mixers.qtran import JointCritic
from modfact.mixers.rows import Rows, best_available
from modfact.mixers.table import joint_actions
from modfact.mixers.transforms import Transform

MAX_PROBES = 32


class Transformed(Mixer):
    """Fits a mixer to transformed values, and bootstraps through the inverse.

    A convex transformation of sampled rewards would seek risk. So a joint critic learns expected
    values by TD, and those are transformed, after scaling to the range of each subteam and state.
    """

    probes: Tensor

    def __init__(self, mixer: Mixer, transform: Transform) -> None:
        super().__init__(mixer.shape)
        self.mixer, self.transform, self.critic = mixer, transform, JointCritic(mixer.shape)
        self.independent = mixer.independent
        shape = mixer.shape
        if shape.actions**shape.members <= MAX_PROBES:
            probes = joint_actions(shape)
        else:
            generator = torch.Generator().manual_seed(0)
            probes = torch.randint(shape.actions, (8, shape.members), generator=generator)
        self.register_buffer("probes", probes, persistent=False)

    def forward(self, rows: Rows) -> Tensor:
        return self.critic(rows)

    def choose(self, rows: Rows) -> Tensor:
        return self.mixer.choose(rows)

    def penalty(self, rows: Rows, value: Tensor) -> Tensor:
        low, span = self.bounds(rows)
        # Weighing by the range keeps a state whose actions hardly differ from adding noise.
        return span * self.fit(rows, self.transformed(value, low, span))

    def bootstrap(self, rows: Rows) -> Tensor:
        return self.restored(self.mixer.bootstrap(rows), *self.bounds(rows))

    def fit(self, rows: Rows, target: Tensor) -> Tensor:
        """[...] the inner mixer's loss, with `target` in place of its TD target."""
        mixed = self.mixer(rows)
        if self.mixer.reads_targets:
            rows.target = target
            rows.lagged_best = self.mixer(rows.with_actions(rows.greedy)).detach()
        own = self.mixer.penalty(rows, mixed)
        error = (mixed - target).square()
        return error if own is None else error + own

    @torch.no_grad()
    def bounds(self, rows: Rows) -> tuple[Tensor, Tensor]:
        """[...] the critic's lowest value and its range, over the probed legal joint actions."""
        available, greedy = rows.available, rows.greedy
        tried = [greedy, best_available(-rows.utilities, available)]
        for probe in self.probes:
            actions = probe.expand_as(greedy)
            legal = available.gather(-1, actions[..., None]).squeeze(-1)
            tried.append(torch.where(legal, actions, greedy))
        low, high = torch.stack([self(rows.with_actions(each)) for each in tried]).aminmax(dim=0)
        return low, (high - low).clamp(min=1e-6)

    def transformed(self, value: Tensor, low: Tensor, span: Tensor) -> Tensor:
        return self.transform.forward(((value.detach() - low) / span).clamp(0, 1), xp=torch)

    def restored(self, fitted: Tensor, low: Tensor, span: Tensor) -> Tensor:
        return low + span * self.transform.inverse(fitted.clamp(0, 1), xp=torch)


class TwoHeaded(Transformed):
    """The learner that Fraxanet (2021) proposed.

    The plain mixer ranks the actions. A second, additive head fits transformed values, and its
    maximum is bootstrapped where the two differ by more than `threshold` times the state's range.
    """

    def __init__(self, mixer: Mixer, transform: Transform, threshold: float) -> None:
        super().__init__(mixer, transform)
        self.second = mlp(mixer.shape.features, 64, mixer.shape.actions)
        self.threshold = threshold

    def penalty(self, rows: Rows, value: Tensor) -> Tensor:
        low, span = self.bounds(rows)
        second = (self.second(rows.features) * rows.one_hot).sum((-2, -1))
        error = (second - self.transformed(value, low, span)).square()
        return self.fit(rows, value.detach()) + span * error

    def bootstrap(self, rows: Rows) -> Tensor:
        low, span = self.bounds(rows)
        plain = self.mixer.bootstrap(rows)
        utilities = torch.where(rows.available, self.second(rows.features), -torch.inf)
        corrected = self.restored(rows.mask(utilities.amax(-1)).sum(-1), low, span)
        return torch.where((corrected - plain).abs() > self.threshold * span, corrected, plain)
