"""A trained team's agents, which act without any mixer."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from modfact.envs import ADAPTER_OPTIONS, Environment, as_environment
from modfact.envs.spaces import Codec, describe_spaces
from modfact.errors import ModfactError, check_int
from modfact.files import PathLike
from modfact.graphs import Agent
from modfact.training import storage
from modfact.training.acting import Actor, play
from modfact.training.agents import Agents, Architecture
from modfact.training.folder import differences
from modfact.training.stacking import stack

MAX_SEED = 2**63 - 1
POLICY = "policy.safetensors"


class Policy:
    """Greedy agents, on the CPU. Each acts on its own observations alone."""

    def __init__(
        self,
        architecture: Architecture,
        weights: Mapping[str, Tensor],
        spaces: dict[str, Any],
        trained_on: dict[str, Any],
    ) -> None:
        # Building draws initial weights, which must not move the user's random state.
        with torch.random.fork_rng(devices=[]):
            self.agents = stack([Agents(architecture)]).requires_grad_(False)
        self.agents.load_state_dict(weights)
        self.spaces, self.trained_on, self._codec = spaces, trained_on, Codec(spaces)
        self.reset()

    @classmethod
    def of(cls, agents: Agents, index: int, environment: Environment) -> Policy:
        """A copy of one seed's agents."""
        weights = {name: each[index : index + 1] for name, each in agents.state_dict().items()}
        spaces = describe_spaces(environment)
        return cls(agents.architecture, weights, spaces, environment.describe())

    @property
    def rules(self) -> dict[str, Any]:
        """How an outside environment's rewards and time limit were read in training."""
        return {name: value for name, value in self.trained_on.items() if name in ADAPTER_OPTIONS}

    def reset(self) -> None:
        """Forget the last episode. Call it at the start of each."""
        self._actor = Actor(self.agents, 1, 1)

    def act(
        self, observations: Mapping[Agent, Any], infos: Mapping[Agent, Any] | None = None
    ) -> dict[Agent, Any]:
        """An action for each agent in `observations`. Masks may be there or in `infos`."""
        actions = self._actor.act(self._codec.encode_observations(observations, infos))
        return self._codec.decode_actions(actions[0].tolist(), observations)

    def returns(self, env: Any, episodes: int = 1000, seed: int = 0) -> Tensor:
        """[episodes] undiscounted returns on `env`, which may be anything that `train` takes."""
        episodes = check_int("episodes", episodes, 1, 10**8)
        environment = env if isinstance(env, Environment) else as_environment(env, **self.rules)
        changed = differences(self.spaces, describe_spaces(environment))
        if changed:
            raise ModfactError(f"The policy was trained on other agents or spaces: {changed}.")
        return play(self.agents, environment, [check_int("seed", seed, 0, MAX_SEED)], episodes)[0]

    def evaluate(self, env: Any, episodes: int = 1000, seed: int = 0) -> float:
        """The mean of `returns`."""
        return float(self.returns(env, episodes, seed).mean())

    def save(self, path: PathLike) -> None:
        """Write the agents' weights and spaces to one safetensors file."""
        storage.save(path, "policy", self.agents.state_dict(), self._data())

    def to_bytes(self) -> bytes:
        """What `save` would write."""
        return storage.to_bytes("policy", self.agents.state_dict(), self._data())

    def _data(self) -> dict[str, Any]:
        architecture = dataclasses.asdict(self.agents.architecture)
        return {"architecture": architecture, "spaces": self.spaces, "env": self.trained_on}


def load_policy(path: PathLike) -> Policy:
    """Read a policy file, or the one in a folder that `train` wrote. No code in it is run."""
    path = Path(path, POLICY) if Path(path).is_dir() else path
    weights, data = storage.load(path, "policy")
    try:
        fields: dict[str, Any] = {
            k: tuple(v) if isinstance(v, list) else v for k, v in data["architecture"].items()
        }
        architecture = Architecture(**fields)
        # The stated sizes must be those of the stored weights, before anything is built from them.
        stated = {
            "observed": (architecture.observation_size, architecture.hidden),
            "role": (max(architecture.roles) + 1, architecture.hidden),
            "middle": (
                architecture.hidden,
                architecture.hidden * (3 if architecture.recurrent else 1),
            ),
            "utilities": (architecture.hidden, max(architecture.action_counts)),
        }
        for layer, shape in stated.items():
            if weights[f"{layer}.weight"].shape != (1, *shape):
                raise ValueError(f"its layer {layer!r} does not have the stated size")
        if not isinstance(data["env"]["name"], str):
            raise ValueError("its environment has no name")
        team, roles = Codec(data["spaces"]).team, architecture.roles
        sizes = architecture.observation_size, architecture.action_counts, len(roles)
        if sizes != (team.width, team.counts, len(team.agents)) or min(roles) < 0:
            raise ValueError("its network does not fit its spaces")
        return Policy(architecture, weights, data["spaces"], data["env"])
    except (AttributeError, IndexError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise ModfactError(f"The policy {path} is damaged: {error}") from None
