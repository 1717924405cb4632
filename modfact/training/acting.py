"""Choosing actions in running episodes, and measuring the greedy policy's return."""

from collections.abc import Sequence
from contextlib import closing

import torch
from torch import Tensor

from modfact.envs.arrays import Array, as_tensor, library, native, whole
from modfact.envs.protocol import Environment, Frame, Spec
from modfact.training.agents import Agents
from modfact.training.known_inputs import KnownInputs

# Agents that one evaluation plays at once.
_AGENTS_AT_ONCE = 65_536
# Margins for float32's range and rounding.
_NEVER, _BELOW_ONE = 1e-30, 1 - 1e-6


class Actor:
    """Acts in `envs` environments for each seed, and carries the agents' memory between steps."""

    def __init__(self, agents: Agents, seeds: int, envs: int, merge: Spec | None = None) -> None:
        """Given the environment's spec as `merge`, it evaluates equal inputs once."""
        self.agents, self.shape = agents, (seeds, 1, envs, len(agents.roles))
        device, architecture = agents.roles.device, agents.architecture
        self.recurrent = architecture.recurrent
        self.merge = merge is not None and device.type == "cpu"
        self.counts = native(torch.tensor(architecture.action_counts, device=device).float())
        self.last_actions = torch.full((seeds * envs, len(self.counts)), -1, device=device)
        width = architecture.hidden if self.recurrent else 0
        self.memory = torch.zeros(seeds, envs * len(self.counts), width, device=device)
        self.known = None
        if merge is not None and KnownInputs.suits(agents, merge):
            self.known = KnownInputs(agents, merge, seeds, envs)

    def act(self, frame: Frame, epsilon: float = 0, draws: Array | None = None) -> Tensor:
        """[batch, agents] greedy actions, but a random legal one where `draws` < `epsilon`."""
        actions = self._greedy(frame).reshape(self.last_actions.shape)
        if draws is not None and epsilon > _NEVER:
            # Below epsilon a draw is still uniform, so it also picks the action.
            explores = draws < epsilon
            chosen = self._legal(draws * explores * (_BELOW_ONE / epsilon), frame)
            actions = library(explores).where(explores, chosen, actions)
        if self.recurrent:
            native(self.last_actions)[...] = actions
        return as_tensor(actions)

    def forget(self, where: Tensor) -> None:
        """Clear the memory in the environments [batch] that start a new episode."""
        if self.recurrent:
            self.memory.view(len(where), -1).masked_fill_(where[:, None], 0)
            self.last_actions.masked_fill_(where[:, None], -1)

    def weights_changed(self) -> None:
        if self.known is not None:
            self.known.results = None

    def _greedy(self, frame: Frame) -> Array:
        found = self.known and self.known.greedy(frame.observations, self.last_actions, self.memory)
        return native(self._evaluate(frame)) if found is None else found

    @torch.inference_mode()
    def _evaluate(self, frame: Frame) -> Tensor:
        masks = None if frame.available is None else frame.available.reshape(*self.shape, -1)
        shown = Frame(frame.observations.reshape(*self.shape, -1), available=masks)
        last_actions = self.last_actions.view(self.shape) if self.recurrent else None
        inputs = self.agents.read(shown, last_actions, self.merge)
        outputs = self.agents(inputs, self.memory if self.recurrent else None)
        if inputs.shares_outputs:
            return outputs.greedy.take(inputs.outputs_index)
        if self.recurrent:
            self.memory.copy_(outputs.features)
        return outputs.greedy

    def _legal(self, uniform: Array, frame: Frame) -> Array:
        """The legal action that each of `uniform`, below 1, picks; 0 where none is legal."""
        if frame.available is None:
            return whole(uniform * self.counts)
        ranks = native(frame.available).cumsum(-1)
        return (ranks <= uniform[..., None] * ranks[..., -1:]).sum(-1) % ranks.shape[-1]


def play(agents: Agents, environment: Environment, seeds: Sequence[int], episodes: int) -> Tensor:
    """[seeds, episodes] undiscounted returns of each seed's greedy policy."""
    device = agents.roles.device
    most = max(1, _AGENTS_AT_ONCE // len(agents.roles)) if environment.vectorized else 8
    # Each environment plays the same number of episodes: stopping early would favour short ones.
    rounds = -(-episodes // most)
    envs = -(-episodes // rounds)
    actor = Actor(agents, len(seeds), envs, environment.spec)
    returns = torch.zeros(len(seeds) * envs, rounds + 1, dtype=torch.float64, device=device)
    played = torch.zeros(len(seeds) * envs, 1, dtype=torch.int64, device=device)
    with closing(environment.start(seeds, envs, device)) as batch:
        frame = batch.reset()
        while True:
            step = batch.step(actor.act(frame))
            returns.scatter_add_(1, played, step.reward[:, None])
            frame, done = step.frame, step.terminated | step.truncated
            if done.any():
                played = (played + done[:, None]).clamp_(max=rounds)
                if played.min() == rounds:
                    return returns[:, :rounds].reshape(len(seeds), -1)[:, :episodes].cpu()
                frame = batch.reset(done)
                actor.forget(done)
