"""One-step games given by a payoff table."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from modfact.envs.arrays import Array, filled, for_each, look_up
from modfact.envs.protocol import Frame, Spec
from modfact.envs.simulator import (
    MAX_AGENTS,
    MAX_GRAPH_ENTRIES,
    Outcome,
    Simulator,
    Term,
    legal_actions,
    numbered,
)
from modfact.errors import ModfactError, check_int, unknown

GAMES = {
    "M1": [[8, -12, -12], [-12, 0, 0], [-12, 0, 0]],
    "M2": [[8, -12, -12], [-12, 6, 0], [-12, 0, 6]],
    "M3": [[10.4, 0, 10], [0, 10, 10], [10, 10, 10]],
}


def check_table(name: str, value: Any) -> NDArray[np.float64]:
    """`value` as an array of finite payoffs with one axis per agent."""
    rule = f"{name} must be a table of numbers, with one axis per agent and rows of equal length"
    try:
        table = np.array(value, dtype=np.float64)
    except TypeError, ValueError, OverflowError:
        raise ModfactError(f"{rule}.") from None
    if table.ndim == 0 or table.size == 0:
        raise ModfactError(f"{rule}; got {value!r}.")
    if not np.isfinite(table).all():
        where = np.argwhere(~np.isfinite(table))[0].tolist()
        raise ModfactError(f"{name} must be finite, but entry {where} is {table[tuple(where)]}.")
    return table


@dataclass(kw_only=True, eq=False)
class MatrixGame(Simulator):
    """A one-step game from a payoff table, alone or as copies paid together."""

    name = "matrix_game"

    game: str | None = None
    """M1, M2 or M3. M1 if there is no payoff either."""
    payoff: Any = None
    """A table with one axis per agent."""
    copies: int = 1
    shuffle: bool = False
    """Whether to permute each agent's actions, so that no index is favoured."""
    seed: int = 0
    """Chooses the permutations."""

    def __post_init__(self) -> None:
        table = self._table()
        most = min(MAX_AGENTS // table.ndim, max(MAX_GRAPH_ENTRIES // table.size, 1))
        copies = self.copies = check_int("copies", self.copies, high=most)
        self.seed = check_int("seed", self.seed, low=0)
        if not isinstance(self.shuffle, bool):
            raise ModfactError(
                f"shuffle must be true or false, got {self.shuffle!r}. `seed` chooses the order."
            )

        players, counts = table.ndim, table.shape * copies
        self.available = legal_actions(counts)
        spec = Spec(
            agents=numbered(len(counts)),
            action_counts=counts,
            observation_size=1,
            observation_dtype=torch.uint8,
            state_size=1,
            state_dtype=torch.uint8,
            state_columns=((0,),) * len(counts),
            horizon=1,
            masked=self.available is not None,
        )
        scopes = [range(copy * players, (copy + 1) * players) for copy in range(copies)]
        self._declare(spec, scopes, horizon_terminates=True)

        rng = np.random.default_rng(self.seed)
        order = rng.permutation if self.shuffle else np.arange
        tables = [table[np.ix_(*map(order, table.shape))] for _ in range(copies)]
        self.tables = torch.from_numpy(np.ascontiguousarray(tables))
        self.strides = self.tables.stride()[1:]
        self.sights = torch.ones(len(spec.agents), 1, dtype=torch.uint8)
        self.offsets = torch.arange(copies) * table.size

    def _table(self) -> NDArray[np.float64]:
        if self.payoff is not None:
            if self.game is not None:
                raise ModfactError("matrix_game takes a game or a payoff, not both.")
            table = check_table("payoff", self.payoff)
            self.payoff = table.tolist()
            return table
        self.game = "M1" if self.game is None else self.game
        if not isinstance(self.game, str):
            raise ModfactError(f"game must be one of {', '.join(GAMES)}. Give a table as payoff.")
        if self.game.upper() not in GAMES:
            raise unknown("game", self.game, GAMES)
        self.game = self.game.upper()
        return np.array(GAMES[self.game], dtype=np.float64)

    def initial(self, noise: Array) -> tuple[Array, Frame]:
        """The world and the state [batch, 1] are the constant 1 that every agent sees."""
        sights = for_each(self.sights, noise)
        world = look_up(self.sights, filled(noise, 1, 0)[:, 0])
        return world, Frame(sights, world, for_each(self.available, noise))

    def advance(self, world: Array, actions: Array, noise: Array, clock: Array) -> Outcome:
        cells = self.offsets
        for player, stride in enumerate(self.strides):
            cells = cells + actions[:, player :: len(self.strides)] * stride
        return Outcome(world, None, self.tables.take(cells))

    def terms(self, states: int, rng: np.random.Generator) -> tuple[list[Term], NDArray[Any]]:
        terms = list(map(Term, self.scopes, self.tables.numpy(), strict=True))
        return terms, np.zeros(1, dtype=int)

    @property
    def optimum(self) -> float:
        return self.copies * float(self.tables.max())
