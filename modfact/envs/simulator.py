"""What the built-in environments share: a batch that runs their rules, and their graphs."""

import copy
import dataclasses
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from gymnasium.spaces import Box, Discrete, Space
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from modfact.envs.arrays import Array, as_tensor, library, native, whole
from modfact.envs.protocol import Batch, Environment, Frame, Spec, Step
from modfact.envs.streams import Streams, derive_seed
from modfact.errors import check_int
from modfact.graphs import Agent, Hypergraph

MAX_AGENTS = 100_000
MAX_HORIZON = 1_000_000
MAX_CLOCK_COLUMNS = 10_000_000
"""Of agents times horizon, where each agent's part of the state shows the time."""
MAX_GRAPH_ENTRIES = 20_000_000
"""A graph whose tables would hold more than this in all carries weights alone."""


class Outcome(NamedTuple):
    """What the rules make of one joint action in each environment."""

    world: Array
    frame: Frame | None
    """None if nothing changed."""
    payoffs: Array
    """[batch, scopes] float64, adding up to the team reward."""
    terminated: Array | None = None
    """[batch] bool, where the rules end an episode before its horizon."""


class Term(NamedTuple):
    """One hyperedge of a built-in environment's graph."""

    members: Sequence[int]
    payoff: ArrayLike | None
    weight: float | None = None


@dataclasses.dataclass(kw_only=True, eq=False)
class Simulator(Environment):
    """Rules as pure functions of a `world` [batch, ...] and of uniform noise.

    A subclass's fields are its parameters. Its tensor attributes are lookup tables, which follow
    a batch to its device. The rules must work on NumPy arrays and tensors alike.
    """

    name: ClassVar[str]
    action_names: ClassVar[tuple[str, ...] | None] = None

    def _declare(
        self,
        spec: Spec,
        scopes: Iterable[Sequence[int]],
        *,
        reset_noise: int = 0,
        step_noise: int = 0,
        horizon_terminates: bool = False,
    ) -> None:
        """State the sizes. `scopes` gives who earns each payoff; an empty one means everybody."""
        types = {"observations": spec.observation_dtype, "state": spec.state_dtype}
        # These rules show whole numbers only as one-hots and flags.
        binary = tuple(name for name, dtype in types.items() if dtype == torch.uint8)
        self.spec = dataclasses.replace(spec, binary=binary)
        self.scopes = [tuple(scope) for scope in scopes]
        self.reset_noise, self.step_noise = reset_noise, step_noise
        self.horizon_terminates = horizon_terminates

    @abstractmethod
    def initial(self, noise: Array) -> tuple[Array, Frame]:
        """A first world and its frame, from `noise` [batch, reset_noise]."""

    @abstractmethod
    def advance(self, world: Array, actions: Array, noise: Array, clock: Array) -> Outcome:
        """One step, from `noise` [batch, step_noise]. `clock` [batch] is 1 on the first."""

    @abstractmethod
    def terms(self, states: int, rng: np.random.Generator) -> tuple[list[Term], NDArray[Any]]:
        """The hyperedges with their expected one-step payoffs, and the worlds those are for."""

    def graph(self, states: int = 12, seed: int = 0) -> Hypergraph:
        """The hypergraph, with expected one-step payoffs for the states in its metadata."""
        rng = np.random.default_rng(check_int("seed", seed, low=0))
        terms, worlds = self.terms(check_int("states", states, high=10_000), rng)
        agents, counts = self.spec.agents, self.spec.action_counts
        graph = Hypergraph({a: self.action_names or n for a, n in zip(agents, counts, strict=True)})
        for members, payoff, weight in terms:
            graph.add_edge([agents[i] for i in members], payoff, weight)
        graph.metadata.update(environment=self.name, seed=int(seed), states=worlds.tolist())
        return graph

    def start(
        self,
        seeds: Sequence[int],
        copies: int,
        device: torch.device | str = "cpu",
        *,
        agent_rewards: bool = False,
    ) -> Batch:
        return SimulatorBatch(self.to(device), seeds, copies, torch.device(device), agent_rewards)

    def to(self, device: torch.device | str) -> Self:
        """The same rules, with their tables on `device`."""
        moved = copy.copy(self)
        tables = {name: each for name, each in vars(self).items() if isinstance(each, Tensor)}
        vars(moved).update({name: native(table.to(device)) for name, table in tables.items()})
        return moved

    def describe(self) -> dict[str, Any]:
        return {"name": self.name, **dataclasses.asdict(self)}

    def observation_spaces(self) -> Mapping[Agent, Space[Any]]:
        shape = (self.spec.observation_size,)
        if "observations" in self.spec.binary:
            return dict.fromkeys(self.spec.agents, Box(0, 1, shape, np.uint8))
        return dict.fromkeys(self.spec.agents, Box(-np.inf, np.inf, shape, np.float32))

    def action_spaces(self) -> Mapping[Agent, Space[Any]]:
        return dict(zip(self.spec.agents, map(Discrete, self.spec.action_counts), strict=True))


class SimulatorBatch(Batch):
    """Many episodes under one Simulator's rules."""

    world: Array
    frame: Frame

    def __init__(
        self,
        rules: Simulator,
        seeds: Sequence[int],
        copies: int,
        device: torch.device,
        agent_rewards: bool,
    ) -> None:
        self.rules, self.device = rules, device
        self.streams = Streams([derive_seed(seed, "world") for seed in seeds], copies, device)
        size = len(seeds) * copies
        self.clock = native(torch.zeros(size, dtype=torch.int64, device=device))
        self.never = torch.zeros(size, dtype=torch.bool, device=device)
        self.no_noise = native(torch.zeros((size, 0), device=device))
        self._begin(native(torch.zeros((size, rules.reset_noise), device=device)))
        self.split = RewardSplit(rules, device) if agent_rewards else None

    def reset(self, where: Tensor | None = None) -> Frame:
        wanted = None
        # Only the CPU can look at `where` for free. Elsewhere every seed draws at every call.
        if where is not None and self.device.type == "cpu":
            if where.all():
                where = None
            else:
                wanted = where.view(-1, self.streams.rows).any(1).tolist()
        world, frame, clock = self.world, self.frame, self.clock
        self._begin(self._noise(self.rules.reset_noise, wanted))
        if where is not None:
            self.world = _choose(native(where), self.world, world)
            self.clock = _choose(native(where), self.clock, clock)
            self.frame = self.frame._replace(
                observations=_choose(where, self.frame.observations, frame.observations),
                state=_choose(where, self.frame.state, frame.state),
            )
        return self.frame

    def step(self, actions: Tensor) -> Step:
        rules, noise, self.clock = self.rules, self._noise(self.rules.step_noise), self.clock + 1
        outcome = rules.advance(self.world, native(actions), noise, self.clock)
        self.world, frame, payoffs, ended = outcome
        self.frame = Frame._make(map(as_tensor, frame)) if frame else self.frame
        late = self.clock >= rules.spec.horizon
        if rules.horizon_terminates:
            terminated, truncated = (late if ended is None else late | ended), self.never
        elif ended is None:
            terminated, truncated = self.never, late
        else:
            terminated, truncated = ended, late & ~ended
        shares = self.split(as_tensor(payoffs)) if self.split else None
        reward = as_tensor(payoffs.sum(1))
        return Step(self.frame, reward, as_tensor(terminated), as_tensor(truncated), shares)

    def state_dict(self) -> dict[str, Tensor]:
        saved = {"world": as_tensor(self.world), "clock": as_tensor(self.clock)}
        saved |= {name: part for name, part in self.frame._asdict().items() if part is not None}
        saved["random"] = self.streams.get_state()
        return {name: t.clone(memory_format=torch.contiguous_format) for name, t in saved.items()}

    def load_state_dict(self, saved: Mapping[str, Tensor]) -> None:
        self.streams.set_state(saved["random"])
        self.world, self.clock = (native(saved[n].to(self.device)) for n in ("world", "clock"))
        self.frame = Frame(**{n: saved[n].to(self.device) for n in Frame._fields if n in saved})

    def _begin(self, noise: Array) -> None:
        self.world, frame = self.rules.initial(noise)
        self.frame, self.clock = Frame._make(map(as_tensor, frame)), self.clock * 0

    def _noise(self, width: int, wanted: Sequence[bool] | None = None) -> Array:
        return self.streams.uniform(width, wanted=wanted) if width else self.no_noise


class RewardSplit:
    """Shares each payoff equally among the agents who earn it."""

    def __init__(self, rules: Simulator, device: torch.device) -> None:
        agents = len(rules.spec.agents)
        earned: list[list[int]] = [[] for _ in range(agents)]
        for index, scope in enumerate(rules.scopes):
            for member in scope:
                earned[member].append(index)
        sizes = torch.tensor([len(scope) for scope in rules.scopes], dtype=torch.float64)
        indices = padded(earned, -1)
        self.shares = torch.where(indices >= 0, 1 / sizes[indices], 0).to(device)
        self.indices = indices.clamp(min=0).flatten().to(device)
        self.common = ((sizes == 0).double() / agents).to(device)

    def __call__(self, payoffs: Tensor) -> Tensor:
        """[batch, scopes] to [batch, agents]."""
        own = payoffs.index_select(1, self.indices).view(-1, *self.shares.shape) * self.shares
        return own.sum(2) + (payoffs @ self.common)[:, None]


def _choose(where: Array, new: Array, old: Array) -> Array:
    return library(where).where(where.reshape(-1, *[1] * (new.ndim - 1)), new, old)


def padded(rows: Sequence[Sequence[int]], fill: int) -> Tensor:
    """Rows of unequal length as one int64 table."""
    width = max(map(len, rows))
    return torch.tensor([[*row, *[fill] * (width - len(row))] for row in rows], dtype=torch.int64)


def one_hots(*sizes: int) -> Tensor:
    """Every combination of values as joined one-hots, the last changing fastest.

    >>> one_hots(2, 2).tolist()
    [[1, 0, 1, 0], [1, 0, 0, 1], [0, 1, 1, 0], [0, 1, 0, 1]]
    """
    values = np.indices(sizes).reshape(len(sizes), -1)
    parts = [np.eye(size, dtype=np.uint8)[each] for size, each in zip(sizes, values, strict=True)]
    return torch.from_numpy(np.concatenate(parts, axis=1))


def columns(blocks: Iterable[int], width: int, start: int = 0) -> tuple[int, ...]:
    """The columns of some blocks, in a state made of blocks of one width.

    >>> columns([2, 0], 3)
    (6, 7, 8, 0, 1, 2)
    """
    return tuple(start + block * width + offset for block in blocks for offset in range(width))


def numbered(count: int, word: str = "agent") -> tuple[str, ...]:
    return tuple(f"{word}_{index}" for index in range(count))


def die_faces(probabilities: ArrayLike, faces: int) -> NDArray[np.int64]:
    """The outcome on each face of a fair die, so that sampling is one table lookup.

    `probabilities` [..., outcomes] are multiples of 1 / faces. The result is [..., faces].

    >>> die_faces([0.2, 0, 0.8], 5).tolist()
    [0, 2, 2, 2, 2]
    """
    edges = np.rint(np.cumsum(probabilities, axis=-1) * faces)
    return (edges[..., None, :] <= np.arange(faces)[:, None]).sum(-1)


def roll(noise: Array, faces: int) -> Array:
    """Uniform noise as throws of a die numbered from 0."""
    return whole(noise * faces)


def legal_actions(counts: Sequence[int]) -> Tensor | None:
    """[agents, most actions] bool, False on padding; None where all counts are equal."""
    if len(set(counts)) == 1:
        return None
    return torch.arange(max(counts)) < torch.tensor(counts)[:, None]
