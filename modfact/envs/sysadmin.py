"""SysAdmin: a ring of machines whose faults spread, as in AI-Toolbox."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from modfact.envs.arrays import Array, filled, join, joined_rows, look_up
from modfact.envs.protocol import Frame, Spec
from modfact.envs.simulator import (
    MAX_AGENTS,
    MAX_HORIZON,
    Outcome,
    Simulator,
    Term,
    columns,
    numbered,
    one_hots,
)
from modfact.errors import ModfactError, check_float, check_int, unknown

GOOD, FAULTY, DEAD = range(3)
IDLE, LOADED, DONE = range(3)
NETWORKS = {"ring": (-1, 1), "one_way_ring": (-1,)}
"""Where a machine's neighbours stand."""
RATES = ("fail_base", "fail_bonus", "dead_base", "dead_bonus", "p_load", "p_good", "p_faulty")
PRESETS = {
    "A": ((0.1, 0.2, 0.3, 0.4, 0.4, 0.4, 0.3), 0.95),
    "B": ((0.4, 0.2, 0.1, 0.5, 0.6, 0.9, 0.6), 0.9),
}
"""The rates and the discount: A from AI-Toolbox's tests, B from MultiAgentSysAdmin.jl."""


@dataclass(kw_only=True, eq=False)
class SysAdmin(Simulator):
    """A ring of machines that finish jobs, fail, infect their neighbours and can be rebooted."""

    name = "sysadmin"
    action_names = ("wait", "reboot")

    agents: int = 8
    network: str = "ring"
    horizon: int = 50
    preset: str = "A"
    """Gives the discount, and each rate below that is not set."""
    fail_base: float | None = None
    fail_bonus: float | None = None
    dead_base: float | None = None
    dead_bonus: float | None = None
    p_load: float | None = None
    p_good: float | None = None
    p_faulty: float | None = None

    def __post_init__(self) -> None:
        agents = self.agents = check_int("agents", self.agents, 2, MAX_AGENTS)
        self.horizon = check_int("horizon", self.horizon, high=MAX_HORIZON)
        if not isinstance(self.network, str) or self.network not in NETWORKS:
            raise unknown("network", self.network, NETWORKS)
        self.preset = str(self.preset).upper()
        if self.preset not in PRESETS:
            raise unknown("preset", self.preset, PRESETS)
        defaults, gamma = PRESETS[self.preset]
        rates = {}
        for name, default in zip(RATES, defaults, strict=True):
            given = getattr(self, name)
            rates[name] = check_float(name, default if given is None else given, 0, 1)
        vars(self).update(rates)

        sides = NETWORKS[self.network]
        around = (np.arange(agents)[:, None] + sides) % agents
        spec = Spec(
            agents=numbered(agents),
            action_counts=(2,) * agents,
            observation_size=6 + 3 * len(sides),
            observation_dtype=torch.uint8,
            state_size=6 * agents,
            state_dtype=torch.uint8,
            state_columns=tuple(
                columns([2 * i, 2 * i + 1, *(2 * around[i]).tolist()], 3) for i in range(agents)
            ),
            roles=(0,) * agents,
            horizon=self.horizon,
            gamma=gamma,
        )
        self._declare(spec, [(i,) for i in range(agents)], step_noise=2 * agents)

        self.views = 3 ** len(sides)
        chances, following, pay = _machine_rules(len(sides), **rates)
        self.chances = torch.from_numpy(chances).float().view(-1, 2)
        self.following, self.pay = torch.from_numpy(following), torch.from_numpy(pay)
        self.expected_pay = pay[..., 0, 1] * chances[..., 1]
        self.statuses = torch.arange(9) // 3
        self.sights = one_hots(3, 3, *[3] * len(sides))
        self.own_states = self.sights[:, :6].contiguous()

    def initial(self, noise: Array) -> tuple[Array, Frame]:
        """The world [batch, agents] numbers each machine's (status, load, neighbours' statuses)."""
        world = filled(noise, self.agents, 0)
        return world, self._show(world)

    def advance(self, world: Array, actions: Array, noise: Array, clock: Array) -> Outcome:
        case = 2 * world + actions
        moved = noise.reshape(*world.shape, 2) < look_up(self.chances, case)
        case = 2 * (2 * case + moved[..., 0]) + moved[..., 1]
        world = self.following.take(case)
        status = self.statuses.take(world)
        for side in NETWORKS[self.network]:
            world = 3 * world + join([status[:, side:], status[:, :side]])
        return Outcome(world, self._show(world), self.pay.take(case))

    def _show(self, world: Array) -> Frame:
        return Frame(look_up(self.sights, world), joined_rows(self.own_states, world))

    def terms(self, states: int, rng: np.random.Generator) -> tuple[list[Term], NDArray[Any]]:
        worlds = rng.integers(9, size=(states, self.agents))
        pay = self.expected_pay[worlds * self.views]
        # A neighbour changes only later rewards, so the weight has to say that the link matters.
        weight = float(self.fail_bonus or 0) + float(self.dead_bonus or 0)
        links = [((i - 1) % self.agents, i) for i in range(self.agents)]
        return [Term(link, pay[:, [link[1]] * 2], weight) for link in links], worlds


def _machine_rules(
    neighbours: int,
    *,
    fail_base: float,
    fail_bonus: float,
    dead_base: float,
    dead_bonus: float,
    p_load: float,
    p_good: float,
    p_faulty: float,
) -> tuple[NDArray[np.float64], NDArray[np.int64], NDArray[np.float64]]:
    """One machine's rules, for each view (status, load, neighbours' statuses) and action.

    Returns:
        chances: [view, action, 2] that the status worsens, and that the load moves on.
        following: [view, action, worsened, moved on] the next 3 * status + load.
        pay: the same shape; 1 where a job is finished.
    """
    if max(fail_base, dead_base) + max(fail_bonus, dead_bonus) > 1 + 1e-12:
        raise ModfactError("fail_base or dead_base, plus fail_bonus or dead_bonus, exceeds 1.")
    shape = (3, 3, *[3] * neighbours, 2, 2, 2)
    status, load, *others, reboots, worsened, moved = np.indices(shape).reshape(
        len(shape), -1, 2, 2, 2
    )
    bonus = np.mean([np.choose(other, [0, fail_bonus, dead_bonus]) for other in others], axis=0)
    worsens = np.choose(status, [fail_base + bonus, dead_base + bonus, 0])
    moves = np.where(load == IDLE, p_load, np.where(status == GOOD, p_good, p_faulty))
    next_load = np.where((status == DEAD) | (load == DONE), IDLE, load + moved)
    following = np.where(reboots, 0, 3 * np.minimum(status + worsened, DEAD) + next_load)
    chances = np.stack([worsens, moves], -1)[:, :, 0, 0]
    return chances.copy(), following, (following % 3 == DONE).astype(np.float64)
