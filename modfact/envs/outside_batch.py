"""A batch of outside environments, stepped one after another."""

import warnings
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import numpy as np
import torch
from torch import Tensor

from modfact.envs.episodes import TERMINATED, TRUNCATED, Player, close, failure
from modfact.envs.frames import BadValue, Frames, as_tensors
from modfact.envs.protocol import Batch, Frame, Step
from modfact.envs.streams import derive_seed
from modfact.errors import ModfactError

KEPT_EPISODES = 8
"""In some environments an episode starts from traces of the one before, so several are kept."""


class OutsideBatch(Batch):
    """Every episode gets a seed of its own, so that its seed and actions can repeat it."""

    def __init__(
        self,
        new_player: Callable[[int], Player],
        frames: Frames,
        seeds: Sequence[int],
        copies: int,
        device: torch.device,
        agent_rewards: bool,
    ) -> None:
        self.new_player, self.frames = new_player, frames
        self.device, self.agent_rewards = device, agent_rewards
        self.seeds = [derive_seed(seed, f"copy {i}") for seed in seeds for i in range(copies)]
        self.players = [new_player(row) for row in range(len(self.seeds))]
        self.never = torch.zeros(len(self.seeds), dtype=torch.bool, device=device)
        self.begun = [0] * len(self.seeds)
        self.histories: list[deque[list[list[int]]]] = [
            deque(maxlen=KEPT_EPISODES) for _ in self.seeds
        ]
        """For each environment, the joint actions of its latest episodes."""

    def reset(self, where: Tensor | None = None) -> Frame:
        wanted = [True] * len(self.players) if where is None else where.tolist()
        for row, restart in enumerate(wanted):
            if restart:
                self._begin(row)
        return self._frame()

    def step(self, actions: Tensor) -> Step:
        shares = np.zeros(actions.shape) if self.agent_rewards else None
        players, joint = self.players, actions.tolist()
        for history, indices in zip(self.histories, joint, strict=True):
            history[-1].append(indices)
        # Each stage runs for all copies in turn, which keeps its code in the processor's cache.
        results = [player.play(joint[row]) for row, player in enumerate(players)]
        rewards = [
            player.read(results[row], None if shares is None else shares[row])
            for row, player in enumerate(players)
        ]
        reward, own = as_tensors((np.array(rewards), shares), self.device)
        terminated = truncated = self.never
        endings = [player.ending for player in self.players]
        if any(endings):
            flags = [np.equal(endings, kind) for kind in (TERMINATED, TRUNCATED)]
            terminated, truncated = as_tensors(flags, self.device)
        return Step(self._frame(), reward, terminated, truncated, own)

    def state_dict(self) -> dict[str, Tensor]:
        episodes = [episode for history in self.histories for episode in history]
        actions = [indices for episode in episodes for indices in episode]
        return {
            "begun": torch.tensor(self.begun),
            "kept": torch.tensor([len(history) for history in self.histories]),
            "lengths": torch.tensor([len(episode) for episode in episodes]),
            "actions": torch.tensor(actions, dtype=torch.int32),
            "shown": torch.from_numpy(np.stack([self._shown(r) for r in range(len(self.players))])),
        }

    def load_state_dict(self, saved: Mapping[str, Tensor]) -> None:
        episodes = iter(saved["actions"].split(saved["lengths"].tolist()))
        repeats = []
        for row, (begun, kept) in enumerate(zip(saved["begun"], saved["kept"], strict=True)):
            history = [next(episodes).tolist() for _ in range(kept)]
            shown = saved["shown"][row].cpu().numpy()
            self.begun[row] = int(begun)
            self.histories[row] = deque(history, KEPT_EPISODES)
            repeats.append(any(self._repeat(row, part, shown) for part in (history[-1:], history)))
            if not repeats[-1]:
                self._begin(row)
        if not all(repeats):
            warnings.warn(
                "The environment does not repeat an episode from its seed and actions, so the run "
                "goes on with new episodes and will differ from one that was never paused.",
                stacklevel=2,
            )

    def close(self) -> None:
        for player in self.players:
            close(player.env)

    def _begin(self, row: int) -> None:
        self.players[row].reset(self._seed(row, self.begun[row]))
        self.begun[row] += 1
        self.histories[row].append([])

    def _seed(self, row: int, episode: int) -> int:
        return (self.seeds[row] + episode) % 2**31

    def _repeat(self, row: int, history: list[list[list[int]]], shown: np.ndarray) -> bool:
        """Whether playing these episodes in a new environment leads to what was `shown`."""
        close(self.players[row].env)
        player = self.players[row] = self.new_player(row)
        for number, episode in enumerate(history, self.begun[row] - len(history)):
            player.reset(self._seed(row, number))
            # Where the episode goes another way, the environment may refuse an action.
            with suppress(ModfactError):
                for indices in episode:
                    if not player.ending:
                        player.read(player.play(indices))
        return player.steps == len(history[-1]) and np.array_equal(self._shown(row), shown)

    def _shown(self, row: int) -> np.ndarray:
        frames = self.frames
        parts = (frames.observations, frames.state, frames.available, frames.alive)
        return np.concatenate([*(part[row].ravel() for part in parts), [self.players[row].ending]])

    def _frame(self) -> Frame:
        try:
            return self.frames.frame(self.device)
        except BadValue as error:
            raise failure(error, self.players[error.row].steps) from None
