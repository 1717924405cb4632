"""Recent experience, kept on the training device in its own small types."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from modfact.envs.protocol import Frame, Spec
from modfact.errors import ModfactError


class Sample(NamedTuple):
    """Windows of consecutive steps. Tensors are [seeds, time, batch, ...]."""

    frame: Frame
    """One more in time than the rest."""
    actions: Tensor
    reward: Tensor
    """[seeds, time, batch, parts of the team reward] float64."""
    time: Tensor
    """How many steps of the episode came before."""
    ended: Tensor
    valid: Tensor
    """False past the end of an episode, where the rest is finite but means nothing."""

    def columns(self, start: int, stop: int) -> "Sample":
        """Some of the windows."""
        frame = Frame(*(each if each is None else each[:, :, start:stop] for each in self.frame))
        return Sample(frame, *(each[:, :, start:stop] for each in self[1:]))  # type: ignore[index]


def slot_types(spec: Spec, reward_parts: int) -> dict[str, tuple[tuple[int, ...], torch.dtype]]:
    """The shape and type of everything that is stored for one frame."""
    agents, actions = len(spec.agents), max(spec.action_counts)
    types = {
        "observations": ((agents, spec.observation_size), spec.observation_dtype),
        "state": ((spec.state_size,), spec.state_dtype) if spec.state_size else None,
        "available": ((agents, actions), torch.bool) if spec.masked else None,
        "alive": ((agents,), torch.bool) if spec.mortal else None,
        "actions": ((agents,), torch.uint8 if actions <= 256 else torch.int32),
        "reward": ((reward_parts,), torch.float64),
        "ended": ((), torch.bool),
        "time": ((), torch.int64),
        "window": ((), torch.int64),
        "starts": ((), torch.int64),
    }
    return {name: kind for name, kind in types.items() if kind is not None}


def slots_needed(spec: Spec, capacity: int, steps: int, envs: int) -> int:
    """Frames to keep for each environment. An episode has one more frame than it has steps."""
    kept = math.ceil(capacity / envs * (1 + 1 / (spec.horizon or 20)))
    return min(max(kept, 2 * (spec.horizon or 0)), 2 * math.ceil(steps / envs)) + 4


def replay_bytes(spec: Spec, reward_parts: int, frames: int) -> int:
    types = slot_types(spec, reward_parts).values()
    return frames * sum(math.prod(shape) * dtype.itemsize for shape, dtype in types)


class Replay:
    """A ring of frames for each environment, so that no frame is stored twice.

    A frame's slot also holds the step taken from it. Episodes are cut into windows of at most
    `window` steps (None: not cut), and every stored window is equally likely to be drawn.
    """

    def __init__(
        self,
        spec: Spec,
        *,
        seeds: int,
        envs: int,
        slots: int,
        window: int | None,
        reward_parts: int,
        device: torch.device | str,
    ) -> None:
        self.seeds, self.envs, self.slots, self.window = seeds, envs, slots, window
        self.horizon = spec.horizon
        rows = seeds * envs
        self.store = {
            name: torch.zeros((slots * rows, *shape), dtype=dtype, device=device)
            for name, (shape, dtype) in slot_types(spec, reward_parts).items()
        }
        self.counters = torch.zeros(3, rows, dtype=torch.int64, device=device)
        # For each environment: frames written before the current one; steps taken in the
        # episode; and windows begun. `starts` lists where windows begin, and `window` holds
        # for each frame how many were begun before it.
        self.cursor, self.time, self.windows = self.counters
        self.row = torch.arange(rows, device=device)
        self.one_step = torch.tensor([[1], [1], [0]], device=device)

    def show(self, frame: Frame, restarted: Tensor | None = None) -> None:
        """Store the current frames, after those that `restarted` left their last frame behind."""
        if restarted is not None:
            self.cursor += restarted
            self.time.masked_fill_(restarted, 0)
        self._write_frame(frame, self.counters)

    def add(
        self, actions: Tensor, reward: Tensor, ended: Tensor, frame: Frame, keep: Tensor | None
    ) -> None:
        """Store a step and the frame that it led to. `keep` [rows] may leave some rows out."""
        self._write(self.cursor, actions=actions, reward=reward, ended=ended)
        self._write(self.windows, starts=self.cursor)
        begins = self.time % self.window == 0 if self.window else self.time == 0
        self.windows += begins if keep is None else begins & keep
        self._write_frame(frame, self.counters + self.one_step)
        self.counters[:2] += 1 if keep is None else keep

    def sample(self, draws: Tensor) -> Sample:
        """One window for each of `draws` [seeds, batch], which are uniform on [0, 1)."""
        oldest = self._read("window", (self.cursor + 2 - self.slots).clamp(min=0), self.row)
        counts = (self.windows - oldest).view(self.seeds, -1)
        totals = counts.cumsum(1)
        if draws.is_cpu and not totals[:, -1].all():
            raise ModfactError("An episode is longer than the replay holds. Raise buffer_size.")
        picks = (draws.double() * totals[:, -1:]).long()
        env = torch.searchsorted(totals, picks, right=True).clamp_(max=self.envs - 1)
        row = env + self.row[:: self.envs, None]
        start = self._read("starts", self.windows[row] + picks - totals.gather(1, env), row)

        length = self.window or self.horizon or int(self.store["time"].max())
        offsets = torch.arange(length + 1, device=draws.device)[:, None]
        frames = torch.minimum(start[:, None] + offsets, self.cursor[row][:, None])
        places = self._places(frames, row[:, None])
        time = self._take("time", places)
        valid = (time - offsets == time[:, :1])[:, 1:]
        if draws.is_cpu and length > 1:
            length = int(valid.any(2).any(0).sum())
            places, time, valid = places[:, : length + 1], time[:, : length + 1], valid[:, :length]
        taken = places[:, :-1]
        actions, reward, ended = (self._take(key, taken) for key in ("actions", "reward", "ended"))
        return Sample(self._frame(places), actions, reward, time[:, :-1], ended, valid)

    def rewards(self, seed: int) -> tuple[Tensor, Tensor, Tensor]:
        """The team reward, time and ending [steps] of all that one seed has stored."""
        row = self.row.view(self.seeds, -1)[seed]
        age = torch.arange(1, min(self.slots - 1, int(self.cursor.max()) + 1), device=row.device)
        frames = self.cursor[row] - age[:, None]
        is_step = (frames >= 0) & (self._read("time", frames + 1, row) > 0)
        places = self._places(frames, row)[is_step]
        reward, time, ended = (self._take(key, places) for key in ("reward", "time", "ended"))
        return reward.sum(-1), time, ended

    def recent(self, steps: int) -> Frame:
        """The frames [seeds, steps * envs, ...] of each environment's last `steps` slots."""
        age = torch.arange(min(steps, self.slots - 2) + 1, device=self.row.device)
        frames = (self.cursor[:, None] - age).clamp(min=0)
        return self._frame(self._places(frames, self.row[:, None]).view(self.seeds, -1))

    def current(self) -> Frame:
        """The frames [rows, ...] that the next step starts from."""
        return self._frame(self._places(self.cursor, self.row))

    def tensors(self) -> dict[str, Tensor]:
        """The parts in use, as views: save them, or load into them after `counters`."""
        used = min(int(self.cursor.max()) + 1, self.slots) * len(self.row)
        return {name: values[:used] for name, values in self.store.items()}

    def _frame(self, places: Tensor) -> Frame:
        stored = [name for name in Frame._fields if name in self.store]
        return Frame(**{name: self._take(name, places) for name in stored})

    def _places(self, frames: Tensor, row: Tensor) -> Tensor:
        return row.add(frames % self.slots, alpha=len(self.row))

    def _take(self, name: str, places: Tensor) -> Tensor:
        values = self.store[name]
        return values.index_select(0, places.flatten()).view(*places.shape, *values.shape[1:])

    def _read(self, name: str, frames: Tensor, row: Tensor) -> Tensor:
        return self._take(name, self._places(frames, row))

    def _write_frame(self, frame: Frame, counters: Tensor) -> None:
        cursor, time, windows = counters
        fields = {name: value for name, value in frame._asdict().items() if name in self.store}
        self._write(cursor, **fields, time=time, window=windows)

    def _write(self, frames: Tensor, **fields: Tensor) -> None:
        places = self._places(frames, self.row)
        for name, values in fields.items():
            self.store[name].index_copy_(0, places, values.to(self.store[name].dtype))
