"""Where each subteam's members and state lie, padded so that all go through one call."""

from collections.abc import Sequence
from itertools import chain

import torch
from torch import Tensor, nn

from modfact.envs.protocol import Frame, Spec


class Columns(nn.Module):
    """Picks a list of columns for each subteam; shorter lists are padded with zeros."""

    index: Tensor
    real: Tensor

    def __init__(self, lists: Sequence[Sequence[int]]) -> None:
        super().__init__()
        self.width = max(1, *map(len, lists))
        padded = torch.tensor([[*each, *[-1] * (self.width - len(each))] for each in lists])
        self.register_buffer("index", padded.clamp(min=0).flatten(), persistent=False)
        self.register_buffer("real", padded >= 0, persistent=False)
        self.padded = not self.real.all()
        self.in_order = torch.equal(padded.flatten(), torch.arange(padded.numel()))

    def forward(self, values: Tensor) -> Tensor:
        """[..., columns] to [..., subteams, width]."""
        if not self.in_order or values.shape[-1] != len(self.index):
            values = values.gather(-1, self.index.expand(*values.shape[:-1], -1))
        values = values.unflatten(-1, (-1, self.width))
        return values * self.real if self.padded else values


class Layout(nn.Module):
    """Arranges frames by subteam."""

    kinds: Tensor

    def __init__(
        self, spec: Spec, subteams: Sequence[Sequence[int]], roles: Sequence[int], whole_state: bool
    ) -> None:
        super().__init__()
        self.subteams = len(subteams)
        self.members = Columns(subteams)
        self.whole_state = whole_state or len(subteams) == 1
        has_parts = self.whole_state or spec.state_columns is not None
        self.uses_state = spec.state_size > 0 and has_parts
        size = spec.observation_size
        if self.whole_state:
            width = spec.state_size if self.uses_state else size * len(spec.agents)
            self.state = Columns([range(width)])
        else:
            observed = [range(i * size, (i + 1) * size) for i in range(len(spec.agents))]
            parts = spec.state_columns if self.uses_state and spec.state_columns else observed
            joined = [chain.from_iterable(parts[i] for i in subteam) for subteam in subteams]
            self.state = Columns([list(dict.fromkeys(columns)) for columns in joined])

        # Subteams that share a mixer tell it their kind, unless they are interchangeable.
        seen: dict[tuple[int, ...], int] = {}
        keys = [[i if self.whole_state else roles[i] for i in subteam] for subteam in subteams]
        kinds = [seen.setdefault(tuple(key), len(seen)) for key in keys]
        self.kind_count = len(seen)
        self.register_buffer("kinds", torch.tensor(kinds), persistent=False)

    def local_state(self, frame: Frame) -> Tensor:
        """[..., subteams, width], or [..., 1, width] where all see the whole state."""
        if self.uses_state and frame.state is not None:
            return self.state(frame.state)
        return self.state(frame.observations.flatten(-2))

    def present(self, frame: Frame) -> Tensor | None:
        """[..., subteams, members] bool, or None if no member is ever padded or dead."""
        if frame.alive is not None:
            return self.members(frame.alive)
        if self.members.padded:
            return self.members.real.expand(*frame.observations.shape[:-2], -1, -1)
        return None
