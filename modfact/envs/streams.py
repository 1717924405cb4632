"""Random numbers for a batch whose rows belong to several seeds."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor


def derive_seed(seed: int, purpose: str) -> int:
    """A seed for one purpose, unrelated to those for other purposes and seeds."""
    return int(np.random.SeedSequence([seed, *purpose.encode()]).generate_state(1)[0])


class Streams:
    """One generator for each seed, each serving `rows` consecutive rows of a batch."""

    def __init__(self, seeds: Sequence[int], rows: int, device: torch.device | str) -> None:
        self.rows, self.device = rows, torch.device(device)
        self.generators = [torch.Generator(self.device).manual_seed(seed) for seed in seeds]

    def uniform(self, *shape: int, wanted: Sequence[bool] | None = None) -> Tensor:
        """[seeds * rows, *shape] float32 draws from [0, 1). Seeds not `wanted` get zeros."""
        draws = [
            torch.rand((self.rows, *shape), generator=generator, device=self.device)
            if wanted is None or wanted[index]
            else torch.zeros((self.rows, *shape), device=self.device)
            for index, generator in enumerate(self.generators)
        ]
        return draws[0] if len(draws) == 1 else torch.cat(draws)

    def get_state(self) -> Tensor:
        """[seeds, bytes]"""
        return torch.stack([generator.get_state() for generator in self.generators])

    def set_state(self, saved: Tensor) -> None:
        for generator, state in zip(self.generators, saved, strict=True):
            generator.set_state(state.cpu().clone())
