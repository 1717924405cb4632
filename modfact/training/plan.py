"""Checking a request to train, and choosing its subteams, before anything is allocated."""

import dataclasses
import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import psutil
import torch

from modfact.discovery import discover
from modfact.distance import distance
from modfact.envs import ADAPTER_OPTIONS, Environment, as_environment
from modfact.errors import ModfactError, check_int, unknown
from modfact.graphs import Hypergraph, Partition, as_partition, load_graph, parse_subteams
from modfact.graphs.formats.names import stored_ids
from modfact.partitioning import partition
from modfact.training.config import TrainConfig
from modfact.training.model import Model
from modfact.training.replay import frame_bytes, slots_needed, stored_types

_MOST_SEEDS_TOGETHER = 10
# Past this many agent rows in an update, arithmetic outweighs the overhead that batching shares.
_ROWS_TOGETHER = 70_000
# A GPU's batch is faster up to this many rows for each seed, and can be several times slower after.
_GPU_ROWS_EACH = 25_000
_BYTES_TOGETHER = 2**30


@dataclass(frozen=True)
class Plan:
    """A checked request to train."""

    environment: Environment
    config: TrainConfig
    graph: Hypergraph | None
    partition: Partition | None
    """None while the subteams are still to be discovered."""
    max_size: int
    discovery_steps: int = 0
    """The part of `config.steps` that goes into discovering the subteams."""
    note: str | None = None
    """Something that the user should be told about how the subteams were chosen."""

    @cached_property
    def subteam_indices(self) -> list[list[int]]:
        position = {agent: i for i, agent in enumerate(self.environment.spec.agents)}
        subteams = self.partition.subteams if self.partition else [[agent] for agent in position]
        return [sorted(position[agent] for agent in subteam) for subteam in subteams]

    @cached_property
    def distance(self) -> dict[str, Any] | None:
        """The partition's distance as JSON data; None if a cut hyperedge has no payoff."""
        if self.graph is None or self.partition is None:
            return None
        try:
            found = distance(self.graph, self.partition, budget=0.1)
        except ModfactError:
            return None
        return {name: getattr(found, name) for name in ("lower", "upper", "exact", "estimated")}

    @cached_property
    def seeds_per_batch(self) -> int:
        """How many seeds train faster together. It depends on the plan alone."""
        config, spec = self.config, self.environment.spec
        together = self.environment.vectorized and self.partition and config.share_weights
        if not (together and self._model().stacks):
            return 1
        rows = len(spec.agents) * config.batch_size * (4 if config.recurrent else 1)
        most = _ROWS_TOGETHER // rows
        if config.device != "cpu":
            most = _MOST_SEEDS_TOGETHER if rows <= _GPU_ROWS_EACH else 1
        return max(1, min(_MOST_SEEDS_TOGETHER, most, _BYTES_TOGETHER // self.replay_bytes))

    @property
    def replay_bytes(self) -> int:
        """The replay's size for one seed."""
        config, spec, envs = self.config, self.environment.spec, int(self.config.envs or 1)
        frames = envs * slots_needed(spec, config)
        reward_parts = len(spec.agents) if config.subteam_rewards else 1
        return frames * frame_bytes(stored_types(spec, reward_parts))

    def require_room(self, seeds: int) -> None:
        """Refuse, before allocating, a device that is missing or a replay that cannot fit."""
        device = torch.device(self.config.device)
        if device.type == "cpu":
            free = psutil.virtual_memory().available
        elif (device.index or 0) < torch.cuda.device_count():
            free = torch.cuda.mem_get_info(device)[0]
        else:
            raise ModfactError(f"device is {self.config.device!r}, but torch finds no such GPU.")
        needed = seeds * self.replay_bytes
        if needed > 0.8 * free:
            raise ModfactError(
                f"The replay buffer needs {needed / 1e9:,.1f} GB; {free / 1e9:,.1f} GB is free. "
                f"Lower buffer_size (now {self.config.buffer_size:,} steps) or envs."
            )

    def describe(self) -> dict[str, Any]:
        """Every resolved setting as JSON data."""
        agents = self.environment.spec.agents
        ids = stored_ids(agents)
        subteams = [[ids[i] for i in subteam] for subteam in self.subteam_indices]
        return {
            "env": self.environment.describe(),
            **self.config.describe(),
            "subteams": subteams if self.partition else "discover",
            "max_size": self.max_size,
            "discovery_steps": self.discovery_steps,
        }

    def discovered(self, seed: int) -> Plan:
        """This plan with the subteams that one seed discovers."""
        graph = discover(self.environment, samples=self.discovery_steps, seed=seed)
        found = partition(graph, max_size=self.max_size)
        return dataclasses.replace(self, graph=graph, partition=found)

    def _model(self) -> Model:
        return Model(self.environment.spec, self.subteam_indices, self.config, [0])


def make_plan(
    env: Any,
    *,
    graph: Any = None,
    subteams: Any = "auto",
    max_size: int = 4,
    discovery_steps: int | None = None,
    **settings: Any,
) -> Plan:
    """Check everything about a request to train. See `train` for the arguments."""
    known = [each.name for each in dataclasses.fields(TrainConfig)]
    for name in settings:
        if name not in (*known, *ADAPTER_OPTIONS):
            others = ["graph", "subteams", "max_size", "discovery_steps"]
            raise unknown("setting", name, [*known, *ADAPTER_OPTIONS, *others])
    options = {name: settings.pop(name) for name in ADAPTER_OPTIONS if name in settings}
    config, max_size = TrainConfig(**settings), check_int("max_size", max_size)
    environment = as_environment(env, **options)
    config, agents = config.resolve(environment), environment.spec.agents
    if config.warmup is not None and config.warmup > config.steps:
        raise ModfactError(f"warmup ({config.warmup}) must not exceed steps ({config.steps}).")
    keyword = subteams.strip().lower() if isinstance(subteams, str) else None
    if keyword == "discover":
        spent = min(config.steps // 5, 200 * len(agents) + 2000)
        spent = spent if discovery_steps is None else discovery_steps
        spent = check_int("discovery_steps", spent, 1, config.steps - 1)
        return Plan(environment, config, None, None, max_size, spent)

    graph = environment.graph() if graph is None else _matching_graph(graph, environment)
    note = None
    chosen: Partition
    if keyword == "auto" and graph is not None:
        chosen = partition(graph, max_size=max_size)
    elif keyword in ("auto", "global"):
        chosen = Partition([agents])
        if keyword == "auto":
            note = "No graph or subteams were given, so all agents train under one global mixer."
    elif isinstance(subteams, str | os.PathLike):
        chosen = parse_subteams(os.fspath(subteams), agents)
    else:
        chosen = as_partition(subteams, agents)
    plan = Plan(environment, config, graph, chosen, max_size, note=note)
    # A mixer refuses sizes that it cannot handle when it is built.
    dataclasses.replace(plan, config=dataclasses.replace(config, share_weights=True))._model()
    return plan


def _matching_graph(graph: Any, environment: Environment) -> Hypergraph:
    if isinstance(graph, str | os.PathLike):
        graph = load_graph(graph)
    if not isinstance(graph, Hypergraph):
        raise ModfactError(f"graph must be a Hypergraph or a file, got {type(graph).__name__}.")
    counts = dict(zip(environment.spec.agents, environment.spec.action_counts, strict=True))
    missing = [agent for agent in counts if agent not in graph.index]
    extra = [agent for agent in graph.agents if agent not in counts]
    if missing or extra:
        raise ModfactError(
            "The graph's agents differ from the environment's. "
            f"Only in the environment: {_listed(missing)}. Only in the graph: {_listed(extra)}."
        )
    for edge in graph.edges:
        for agent, index in zip(edge.agents, edge.indices, strict=True):
            if edge.payoff is not None and graph.action_counts[index] != counts[agent]:
                raise ModfactError(
                    f"Agent {agent!r} has {graph.action_counts[index]} actions in the graph's "
                    f"payoffs, but {counts[agent]} in the environment."
                )
    return graph


def _listed(agents: list[Any]) -> str:
    more = f" and {len(agents) - 20} more" if len(agents) > 20 else ""
    return (", ".join(map(repr, agents[:20])) or "none") + more
