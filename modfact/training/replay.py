"""Recent experience, kept on the training device in its own small types."""

import math
from collections.abc import Callable, Sequence
from itertools import repeat
from typing import NamedTuple

import torch
from torch import Tensor

from modfact.envs.arrays import native
from modfact.envs.protocol import Frame, Spec
from modfact.errors import ModfactError
from modfact.training.bits import Bits
from modfact.training.config import TrainConfig

_MOST_WAITING = 32
# In a frame with fewer bits than this, packing saves too little to be worth its time.
_WORTH_PACKING = 256

type SlotTypes = dict[str, tuple[tuple[int, ...], torch.dtype]]


class Sample(NamedTuple):
    """Windows of consecutive steps. Tensors are [seeds, time, batch, ...]."""

    frame: Frame
    """One more in time than the rest."""
    actions: Tensor
    reward: Tensor
    """[seeds, time, batch, parts of the team reward]"""
    time: Tensor
    """How many steps of the episode came before."""
    ended: Tensor
    valid: Tensor
    """False past the end of an episode, where the rest is finite but means nothing."""

    def tensors(self) -> list[Tensor]:
        return [each for each in (*self.frame, *self[1:]) if each is not None]

    def map(self, change: Callable[[Tensor], Tensor]) -> Sample:
        frame = Frame._make(None if each is None else change(each) for each in self.frame)
        return Sample(frame, *map(change, self[1:]))

    def split(self, size: int) -> list[Sample]:
        """The windows, `size` at a time."""
        if size >= self.valid.shape[2]:
            return [self]
        frames = (repeat(None) if each is None else each.split(size, 2) for each in self.frame)
        steps = (self.actions, self.reward, self.time, self.ended, self.valid)
        parts = map(Frame, *frames, strict=False), *(each.split(size, 2) for each in steps)
        return list(map(Sample, *parts, strict=True))


def slot_types(spec: Spec, reward_parts: int) -> SlotTypes:
    """The shape and type of everything that is kept for one frame, before packing."""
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


def packed_shapes(spec: Spec) -> dict[str, tuple[int, ...]]:
    """The shapes of the parts of a frame that are stored as bits."""
    shapes = {
        name: shape for name, (shape, _) in slot_types(spec, 1).items() if name in spec.binary
    }
    return {name: shape for name, shape in shapes.items() if math.prod(shape) >= _WORTH_PACKING}


def stored_types(spec: Spec, reward_parts: int) -> SlotTypes:
    packed = packed_shapes(spec).items()
    sizes = {name: ((math.ceil(math.prod(shape) / 8),), torch.uint8) for name, shape in packed}
    return slot_types(spec, reward_parts) | sizes


def slots_needed(spec: Spec, config: TrainConfig) -> int:
    """Frames to keep for each environment. An episode has one more frame than it has steps."""
    capacity, steps, envs = config.buffer_size or 1, config.steps, config.envs or 1
    kept = math.ceil(capacity / envs * (1 + 1 / (spec.horizon or 20)))
    return min(max(kept, 2 * (spec.horizon or 0)), 2 * math.ceil(steps / envs)) + 4


def frame_bytes(types: SlotTypes) -> int:
    return sum(math.prod(shape) * dtype.itemsize for shape, dtype in types.values())


class Replay:
    """A ring of frames for each environment, so that no frame is stored twice.

    A frame's slot also holds the step taken from it. Episodes are cut into windows of at most
    `window` steps (None: not cut), and every stored window is equally likely to be drawn.
    Call `flush` before reading.
    """

    def __init__(
        self,
        spec: Spec,
        first: Frame,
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
            for name, (shape, dtype) in stored_types(spec, reward_parts).items()
        }
        self.bits = {name: Bits(shape, device) for name, shape in packed_shapes(spec).items()}
        self.counters = torch.zeros(3, rows, dtype=torch.int64, device=device)
        # For each environment: frames written before the current one; steps taken in the
        # episode; and windows begun. `starts` lists where windows begin, and `window` holds
        # for each frame how many were begun before it.
        self.cursor, self.time, self.windows = self.counters
        self.row = torch.arange(rows, device=device)
        # Steps wait here and are written together, which costs little more than writing one.
        self.shown: list[Frame] = [first]
        self.waiting: list[tuple[Frame, Tensor, Tensor, Tensor, Tensor]] = []

    def add(
        self,
        actions: Tensor,
        reward: Tensor,
        ended: Tensor,
        done: Tensor,
        led_to: Frame,
        shown: Frame,
    ) -> None:
        """Take in a step of every environment, and what each has `shown` since, after any reset."""
        self.waiting.append((led_to, actions, reward, ended, done))
        self.shown.append(shown)
        if len(self.waiting) >= min(_MOST_WAITING, self.slots // 2 - 1):
            self.flush()

    def flush(self) -> None:
        """Write the waiting steps."""
        if not self.waiting:
            return
        led_to, *columns = zip(*self.waiting, strict=True)
        actions, reward, ended, done = map(torch.stack, columns)
        reward = reward.view(*done.shape, -1)
        # Axis 0 runs over the frames shown: one more than the steps.
        count = torch.arange(len(self.shown), device=done.device)[:, None]
        restarted = torch.constant_pad_nd(done, (0, 0, 1, 0))
        frames = self.cursor + count + restarted.cumsum(0)
        time = count - torch.where(restarted, count, -self.time).cummax(0).values
        into_window = time % self.window if self.window else time
        begins = into_window == 0
        begun = self.windows + begins.cumsum(0)
        windows = begun - begins.long()
        self._write(frames[:-1] + 1, **self._fields(led_to), time=time[:-1] + 1, window=begun[:-1])
        self._write(frames, **self._fields(self.shown), time=time, window=windows)
        self._write(frames[:-1], actions=actions, reward=reward, ended=ended)
        self._write(begun[:-1] - 1, starts=(frames - into_window)[:-1])
        self._counters_before, now = torch.stack([frames[-2:], time[-2:], windows[-2:]], 1)
        self.counters.copy_(now)
        self.shown, self.waiting = self.shown[-1:], []

    def take_back(self, kept: int) -> None:
        """Forget the last step of all but each seed's first `kept` environments, to end a run."""
        self.flush()
        stays = self.row % self.envs < kept
        self.counters.copy_(torch.where(stays, self.counters, self._counters_before))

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

    def resume(self) -> None:
        """Go on from the stored frames, once `counters` and `tensors` are loaded."""
        self.shown = [self._frame(self._places(self.cursor, self.row))]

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
        values = self.store[name].index_select(0, places.flatten())
        if name in self.bits:
            values = self.bits[name].unpack(values)
        return values.view(*places.shape, *values.shape[1:])

    def _read(self, name: str, frames: Tensor, row: Tensor) -> Tensor:
        return self._take(name, self._places(frames, row))

    def _fields(self, frames: Sequence[Frame]) -> dict[str, Tensor]:
        columns = zip(Frame._fields, zip(*frames, strict=True), strict=True)
        return {name: torch.stack(values) for name, values in columns if name in self.store}

    def _write(self, frames: Tensor, **fields: Tensor) -> None:
        """`frames` is [time, rows], and each field [time, rows, ...]."""
        places = native(frames) % self.slots * len(self.row) + native(self.row)
        for name, values in fields.items():
            store = self.store[name]
            if name in self.bits:
                values = self.bits[name].pack(values.flatten(0, 1)).view(*frames.shape, -1)
            native(store)[places] = native(values if store.is_cpu else values.to(store.dtype))
