"""The agents and mixers of several seeds, and the rows that a batch gives the mixers."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from modfact.envs.protocol import Frame, Spec
from modfact.envs.streams import derive_seed
from modfact.errors import ModfactError
from modfact.kernels.distinct import merge_rows, pick
from modfact.mixers.base import Mixer, Shape
from modfact.mixers.rows import AgentOutputs, Rows
from modfact.training.agents import Agents, Architecture, Inputs
from modfact.training.config import TrainConfig
from modfact.training.layout import Layout
from modfact.training.scaling import Standardiser
from modfact.training.stacking import can_stack, stack

KIND_WIDTH = 16
_SEEDING = threading.Lock()


@dataclass(frozen=True)
class Selection:
    """The rows that a mixer evaluates for some steps. Tensors are [copies, rows, ...]."""

    index: Tensor
    state: Tensor
    kinds: Tensor
    actions: Tensor | None
    present: Tensor | None
    numbers: Tensor | None
    """[copies, all rows] which of these rows stands for each subteam and step; None: itself."""


class Model(nn.Module):
    """Each seed's weights. A mixer's copies are the seeds or, without sharing, the subteams."""

    mixer: Mixer

    def __init__(
        self,
        spec: Spec,
        subteams: Sequence[Sequence[int]],
        config: TrainConfig,
        seeds: Sequence[int],
    ) -> None:
        super().__init__()
        architecture = Architecture.of(
            spec, config.hidden, bool(config.recurrent), config.agent_ids
        )
        if config.mixer_class.independent:
            subteams = [[agent] for agent in range(len(spec.agents))]
        self.layout = Layout(spec, subteams, architecture.roles, config.mixer_state == "whole")
        self.seeds = len(seeds)
        self.shared = config.share_weights or len(subteams) == 1
        self.told_kind = self.shared and self.layout.kind_count > 1
        shape = Shape(
            members=self.layout.members.width,
            actions=max(spec.action_counts),
            state=self.layout.state.width + KIND_WIDTH * self.told_kind,
            features=config.hidden,
            one_step=spec.horizon == 1,
        )
        agents, kinds, mixers = [], [], []
        with _SEEDING, torch.random.fork_rng(devices=[]):
            for seed in seeds:
                torch.default_generator.manual_seed(derive_seed(seed, "weights"))
                agents.append(Agents(architecture, len(seeds)))
                kinds.append(nn.Sequential(nn.Embedding(self.layout.kind_count, KIND_WIDTH)))
                nn.init.uniform_(kinds[-1][0].weight, -0.5, 0.5)  # type: ignore[arg-type]
                mixers += [
                    config.build_mixer(shape) for _ in range(1 if self.shared else len(subteams))
                ]
        self.stacks = can_stack(mixers[0])
        if len(mixers) > 1 and not self.stacks:
            raise ModfactError(
                f"share_weights=False needs a mixer whose weights are all in nn.Linear layers with "
                f"a bias, and {config.mixer_class.__name__} has others."
            )
        self.agents = stack(agents)
        self.mixer = stack(mixers) if self.stacks else mixers[0]
        self.kind = stack(kinds) if self.told_kind else None
        self.standardise = Standardiser(self.layout.state.width, len(seeds))
        self.level = nn.Buffer(torch.zeros(len(seeds), 1, 1, 1))
        """What the values of each seed have in common, so that the networks need not carry it."""

    def fit_inputs(self, frame: Frame) -> None:
        """Learn the inputs' scale from frames [seeds, steps, ...]."""
        self.agents.standardise.fit(frame.observations.flatten(1, -2))
        self.standardise.fit(self.layout.local_state(frame).flatten(1, -2))

    def select(
        self, frame: Frame, inputs: Inputs, actions: Tensor, first_frame: bool
    ) -> tuple[Selection, Selection]:
        """The rows of the steps taken, and of the frames that they led to.

        With `first_frame`, the second include the frame that each window starts from.
        `frame` is [seeds, time + 1, batch, ...] and `actions` is [seeds, time, batch, agents].
        """
        layout = self.layout
        index = layout.members(inputs.outputs_index)
        state = self.by_copy(layout.local_state(frame).expand(*index.shape[:-1], -1))
        kinds, present = self.by_copy(layout.kinds.expand(index.shape[:-1])), layout.present(frame)
        present = None if present is None else self.by_copy(present)
        index, taken = self.by_copy(index), self.by_copy(layout.members(actions))

        def selection(
            rows: Tensor | slice, numbers: Tensor | None = None, actions: Tensor | None = None
        ) -> Selection:
            def part(values: Tensor) -> Tensor:
                return values[:, rows] if isinstance(rows, slice) else pick(values, rows)

            return Selection(
                part(index),
                self.standardise(part(state)),
                part(kinds),
                None if actions is None else part(actions).long(),
                None if present is None else part(present).float(),
                numbers,
            )

        # Time is the outermost axis of the rows, so each of these is a range of them.
        now, later = slice(taken.shape[1]), slice(0 if first_frame else -taken.shape[1], None)
        merged = None
        if inputs.shares_outputs and not state.is_floating_point():
            merged = merge_rows(kinds, [state, index, present], taken.shape[1])
        if merged is None:
            return selection(now, None, taken), selection(later)
        first, numbers = merged
        steps = merge_rows(numbers[:, now], [taken], taken.shape[1])
        taken_rows = selection(now, None, taken) if steps is None else selection(*steps, taken)
        return taken_rows, selection(first, numbers[:, later])

    def rows(self, selection: Selection, outputs: AgentOutputs, actions: Tensor | None) -> Rows:
        state = selection.state
        if self.kind is not None:
            state = torch.cat([state, self.kind(selection.kinds)], -1)
        return Rows(outputs, selection.index, state, actions, selection.present)

    def by_copy(self, values: Tensor) -> Tensor:
        """[seeds, time, batch, subteams, *rest] to [copies, rows, *rest]."""
        if self.shared:
            return values.flatten(1, 3)
        return values[0].flatten(0, 1).transpose(0, 1).contiguous()

    def by_step(self, values: Tensor, selection: Selection | None, batch: int) -> Tensor:
        """A mixer's [copies, rows of `selection`, or all] to [seeds, time, batch, subteams]."""
        if selection and values.shape != selection.kinds.shape:
            raise ModfactError(
                f"{type(self.mixer).__name__} must give one number for each row, of shape "
                f"{tuple(selection.kinds.shape)}, but gave {tuple(values.shape)}."
            )
        if selection and selection.numbers is not None:
            values = values.gather(1, selection.numbers)
        values = values if self.shared else values.T
        return values.reshape(self.seeds, -1, batch, self.layout.subteams)
