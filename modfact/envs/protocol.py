"""What the learner needs from an environment: a description, and batches that step together."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from gymnasium.spaces import Space
from torch import Tensor

from modfact.graphs import Agent, Hypergraph

HINTS = ("roles", "state_columns", "needs_memory", "gamma", "full_exploration")
"""The fields of `Spec` that an outside environment may set in `metadata["modfact"]`."""


@dataclass(frozen=True, kw_only=True)
class Spec:
    """The sizes and structure of an environment."""

    agents: tuple[Agent, ...]
    action_counts: tuple[int, ...]
    observation_size: int
    """The widest observation; narrower ones are padded with zeros."""
    observation_dtype: torch.dtype
    """uint8 where the declared spaces allow it, else float32. Equal uint8 rows share work."""
    state_size: int = 0
    """0 where there is no state, and the mixers read observations instead."""
    state_dtype: torch.dtype = torch.float32
    binary: tuple[str, ...] = ()
    """Which of "observations" and "state" are declared to hold only 0 and 1."""
    state_columns: tuple[tuple[int, ...], ...] | None = None
    """Each agent's part of the state. None: a subteam's part is its members' observations."""
    roles: tuple[int, ...] | None = None
    """Agents with one role (0, 1, ...) are interchangeable. None: each has a role of its own."""
    horizon: int | None = None
    """The most steps in an episode, where known."""
    masked: bool = False
    """Whether frames carry `available`."""
    mortal: bool = False
    """Whether frames carry `alive`."""
    needs_memory: bool = False
    """Whether agents should be recurrent unless the user says otherwise."""
    gamma: float | None = None
    """The discount that the problem's own definition fixes, if it does."""
    full_exploration: bool = False
    """Whether the problem is defined under random play, as a test of what a mixer can represent."""


class Frame(NamedTuple):
    """What a batch of environments shows at one moment. Later steps never change it."""

    observations: Tensor
    """[batch, agents, observation_size]"""
    state: Tensor | None = None
    """[batch, state_size]"""
    available: Tensor | None = None
    """[batch, agents, most actions] bool; False on padded actions."""
    alive: Tensor | None = None
    """[batch, agents] bool; False once an agent has left an episode that goes on."""


class Step(NamedTuple):
    """The outcome of one joint action in each environment."""

    frame: Frame
    """Where the step led: an episode's last frame if it ended, not the next one's first."""
    reward: Tensor
    """[batch] float64, the team's."""
    terminated: Tensor
    """[batch] bool: nothing follows."""
    truncated: Tensor
    """[batch] bool: time ran out, but the last frame still has a value."""
    agent_rewards: Tensor | None = None
    """[batch, agents] float64, adding up to `reward`; only if the batch was started to give it."""


class Batch(ABC):
    """Running environments: `copies` of them for each seed, the first seed's first.

    What one seed's environments do never depends on the other seeds.
    """

    @abstractmethod
    def reset(self, where: Tensor | None = None) -> Frame:
        """Start new episodes where `where` [batch] is True (None: everywhere); show them all."""

    @abstractmethod
    def step(self, actions: Tensor) -> Step:
        """Play `actions` [batch, agents] int64. Reset finished episodes before the next step."""

    @abstractmethod
    def state_dict(self) -> dict[str, Tensor]:
        """Everything needed to continue exactly, random state included."""

    @abstractmethod
    def load_state_dict(self, saved: Mapping[str, Tensor]) -> None:
        """Continue from `state_dict()`, in a batch that was started with the same arguments."""

    def close(self) -> None:  # noqa: B027
        """Release what the environments hold."""


class Environment(ABC):
    """A problem. It holds no episode, so training and evaluation cannot disturb each other."""

    spec: Spec
    vectorized: bool = True
    """Whether a batch steps at once, rather than one environment after another."""

    @abstractmethod
    def start(
        self,
        seeds: Sequence[int],
        copies: int,
        device: torch.device | str = "cpu",
        *,
        agent_rewards: bool = False,
    ) -> Batch:
        """A batch of `len(seeds) * copies` environments; call its `reset` first."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """The name and resolved settings as JSON data, for results and checkpoints to record."""

    @property
    def optimum(self) -> float | None:
        """The best expected undiscounted return that agents acting alone can earn, if known."""
        return None

    def graph(self) -> Hypergraph | None:
        """The coordination hypergraph, where it is known."""
        return None

    def observation_spaces(self) -> Mapping[Agent, Space[Any]]:
        """Each agent's observation space, as PettingZoo shows it."""
        raise NotImplementedError

    def action_spaces(self) -> Mapping[Agent, Space[Any]]:
        """Each agent's action space, as PettingZoo shows it."""
        raise NotImplementedError
