"""The agents and mixers of several seeds, and the rows that a batch gives the mixers."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from modfact.envs.protocol import Frame, Spec
from modfact.envs.streams import derive_seed
from modfact.errors import ModfactError
from modfact.mixers.base import Mixer, Shape
from modfact.mixers.rows import AgentOutputs, Rows
from modfact.training.agents import Agents, Architecture, Inputs
from modfact.training.config import TrainConfig
from modfact.training.distinct import distinct, pick
from modfact.training.layout import Layout
from modfact.training.scaling import Standardiser
from modfact.training.stacking import can_stack, stack

KIND_WIDTH = 16
# Subteams with a wider state than this seldom repeat, so looking for repeats would not pay.
_MERGE_WIDTH = 96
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
    """The weights of each seed. A mixer's copies are the seeds or, without sharing, the subteams."""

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
        self, frame: Frame, inputs: Inputs, actions: Tensor, every_step: bool
    ) -> tuple[Selection, Selection]:
        """The rows of the steps taken, and of the frames that they led to.

        With `every_step`, the first are not merged, and the second include the first frame.
        `frame` is [seeds, time + 1, batch, ...] and `actions` is [seeds, time, batch, agents].
        """
        layout = self.layout
        index = layout.members(inputs.outputs_index)
        state, present = layout.local_state(frame), layout.present(frame)
        kinds = layout.kinds.expand(index.shape[:-1])
        merge = inputs.shares_outputs and not state.is_floating_point()
        merge = merge and state.shape[-1] <= _MERGE_WIDTH and index.shape[-1] <= _MERGE_WIDTH
        state = state.expand(*index.shape[:-1], -1)

        def part(times: slice, actions: Tensor | None, merge: bool) -> Selection:
            def arranged(values: Tensor) -> Tensor:
                return self.by_copy(values[:, times])

            columns = [arranged(index), arranged(state), arranged(kinds)]
            columns += [actions, None if present is None else arranged(present)]  # type: ignore[list-item]
            numbers = None
            if merge:
                numbers, first = _merge(columns[2], [*columns[:2], *columns[3:]])
                if 4 * first.shape[1] < 3 * numbers.shape[1]:
                    columns = [each if each is None else pick(each, first) for each in columns]
                else:
                    numbers = None
            rows, local, kind, taken, alive = columns
            return Selection(
                rows,
                self.standardise(local),
                kind,
                None if taken is None else taken.long(),
                None if alive is None else alive.float(),
                numbers,
            )

        taken = self.by_copy(layout.members(actions))
        now = part(slice(None, -1), taken, merge and not every_step)
        return now, part(slice(0 if every_step else 1, None), None, merge)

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

    def by_step(self, values: Tensor, selection: Selection, batch: int) -> Tensor:
        """A mixer's [copies, rows] to [seeds, time, batch, subteams]."""
        if values.shape != selection.kinds.shape:
            raise ModfactError(
                f"{type(self.mixer).__name__} must give one number for each row, of shape "
                f"{tuple(selection.kinds.shape)}, but gave {tuple(values.shape)}."
            )
        if selection.numbers is not None:
            values = values.gather(1, selection.numbers)
        values = values if self.shared else values.T
        return values.reshape(self.seeds, -1, batch, self.layout.subteams)


def _merge(kinds: Tensor, tables: Sequence[Tensor | None]) -> tuple[Tensor, Tensor]:
    numbers = kinds
    for table in tables:
        if table is not None:
            numbers, first = distinct(numbers, table)
    return numbers, first
