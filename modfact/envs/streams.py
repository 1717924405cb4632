"""Random numbers for a batch whose rows belong to several seeds."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from modfact.envs.arrays import Array, library, native

_AHEAD = 8192


def derive_seed(seed: int, purpose: str) -> int:
    """A seed for one purpose, unrelated to those for other purposes and seeds."""
    return int(np.random.SeedSequence([seed, *purpose.encode()]).generate_state(1)[0])


class Streams:
    """One generator for each seed, each serving `rows` consecutive rows of a batch."""

    def __init__(self, seeds: Sequence[int], rows: int, device: torch.device | str) -> None:
        self.rows, self.device = rows, torch.device(device)
        kind = _DrawnAhead if self.device.type == "cpu" else _Stream
        self.streams = [kind(seed, self.device) for seed in seeds]

    def uniform(self, *shape: int, wanted: Sequence[bool] | None = None) -> Array:
        """[seeds * rows, *shape] float32 draws from [0, 1). Seeds not `wanted` get zeros."""
        count = self.rows * math.prod(shape)
        draws = [
            stream.take(count)
            if wanted is None or wanted[index]
            else native(torch.zeros(count, device=self.device))
            for index, stream in enumerate(self.streams)
        ]
        joined = draws[0] if len(draws) == 1 else library(draws[0]).concatenate(draws)
        return joined.reshape(len(draws) * self.rows, *shape)

    def get_state(self) -> Tensor:
        """[seeds, bytes]"""
        return torch.stack([stream.settled().get_state() for stream in self.streams])

    def set_state(self, saved: Tensor) -> None:
        for stream, state in zip(self.streams, saved, strict=True):
            stream.settled().set_state(state.cpu().clone())


class _Stream:
    def __init__(self, seed: int, device: torch.device) -> None:
        self.generator, self.device = torch.Generator(device).manual_seed(seed), device

    def take(self, count: int) -> Array:
        return native(torch.rand(count, generator=self.generator, device=self.device))

    def settled(self) -> torch.Generator:
        """The generator, just past the numbers that were taken."""
        return self.generator


class _DrawnAhead(_Stream):
    """The same numbers in fewer calls. On the CPU they do not depend on how calls divide them."""

    block: Array = np.empty(0, np.float32)
    used = 0

    def take(self, count: int) -> Array:
        start, self.used = self.used, self.used + count
        if self.used <= len(self.block):
            return self.block[start : self.used]
        rest, self.before = self.block[start:], self.generator.get_state()
        self.used = count - len(rest)
        self.block = super().take(max(self.used, _AHEAD))
        return np.concatenate([rest, self.block[: self.used]])

    def settled(self) -> torch.Generator:
        if self.used < len(self.block):
            self.generator.set_state(self.before)
            self.block = super().take(self.used)
        return self.generator
