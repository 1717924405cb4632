"""The one learner: a TD loss on the sum of the subteams' values, plus each mixer's own penalty."""

import copy
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from modfact.envs.protocol import Frame
from modfact.mixers.registry import MIXERS
from modfact.training.agents import Inputs
from modfact.training.config import TrainConfig
from modfact.training.model import Model, Selection
from modfact.training.optimiser import Adam, flatten_weights
from modfact.training.recording import Recording
from modfact.training.replay import Sample
from modfact.training.returns import lambda_returns
from modfact.training.scaling import RewardScale

# Agent rows in one pass on the CPU; more would fall out of its cache.
_ROWS_AT_ONCE = 24_000
_LEVEL_RATE = 0.1


class Pass(NamedTuple):
    """Some windows of a sample, with all that can be worked out before the weights are known."""

    sample: Sample
    share: Tensor
    """[seeds, time, batch, 1] each step's weight in the loss."""
    inputs: Inputs
    now: Selection
    later: Selection


class Learner:
    """Updates a model from samples, against a target copy of it."""

    def __init__(self, model: Model, config: TrainConfig) -> None:
        self.config, self.model = config, model
        self.gamma = float(config.gamma or 0)
        self.lagged = copy.deepcopy(model).requires_grad_(False)
        self.parameters = list(model.parameters())
        self.weights = flatten_weights(model, model.seeds)
        self.lagged_weights = flatten_weights(self.lagged, model.seeds)
        self.optimiser = Adam(self.weights, config.max_grad_norm)
        self.scale = RewardScale(model.seeds, self.gamma, config.device)
        self.merge = config.merge_rows and config.device == "cpu"
        self.adds_values = not (config.subteam_rewards or model.mixer.independent)
        self.adds_values &= model.layout.subteams > 1
        # A user's mixer may branch on values, which a recording would freeze.
        self.records = self.weights.is_cuda and config.mixer_class in MIXERS.values()
        self.recording: Recording | None = None

    def scaled(self, sample: Sample) -> Sample:
        """`sample` with its rewards in the units that are learned."""
        return sample._replace(reward=self.scale(sample.reward, sample.time, sample.ended))

    def updates(self, samples: Sequence[Sample], rate: float, done: int) -> Iterator[Tensor]:
        """Update once for each `scaled` sample, after `done` others; yield each seed's loss."""
        if self.records:
            found = map(self._replayed, samples)
        else:
            # Preparing them all in a row keeps that code in the processor's cache.
            found = map(self._gradient, list(map(self._passes, samples)))
        for count, (gradient, loss, error) in enumerate(found, done + 1):
            self.optimiser.step(gradient, rate, count)
            self.model.level.sub_(error, alpha=_LEVEL_RATE)
            if count % self.config.target_every == 0:
                self.lagged_weights.copy_(self.weights)
                self.lagged.level.copy_(self.model.level)
            yield loss

    def gradient(self, sample: Sample) -> tuple[Tensor, ...]:
        """The gradient [seeds, weights], loss [seeds] and mean TD error [seeds, 1, 1, 1]."""
        return self._gradient(self._passes(sample))

    def _replayed(self, sample: Sample) -> tuple[Tensor, ...]:
        if not (self.recording and self.recording.fits(sample)):
            self.recording = Recording(self.gradient, sample)
        return self.recording(sample)

    def _passes(self, sample: Sample) -> list[Pass]:
        observations, batch = sample.frame.observations, sample.valid.shape[2]
        dense = self.config.recurrent or observations.is_floating_point()
        # Each pass pays for a gradient of every weight, so a large mixer gets longer ones.
        most = max(_ROWS_AT_ONCE, self.weights.numel() // 32)
        passes = -(-observations[..., 0].numel() // most) if dense and self.merge else 1
        size = -(-batch // passes)
        share = (sample.valid / sample.valid.sum((1, 2), keepdim=True))[..., None]
        shares = share.split(size, 2) if size < batch else [share]
        return list(map(self._prepare, sample.split(size), shares, strict=True))

    def _prepare(self, sample: Sample, share: Tensor) -> Pass:
        model, actions, last_actions = self.model, sample.actions, None
        if self.config.recurrent:
            last_actions = torch.nn.functional.pad(actions.long(), (0, 0, 0, 0, 1, 0), value=-1)
        inputs = model.agents.read(sample.frame, last_actions, self.merge)
        # A mixer that reads its targets also needs the best values of the frames that steps left.
        selections = model.select(sample.frame, inputs, actions, model.mixer.reads_targets)
        return Pass(sample, share, inputs, *selections)

    def _gradient(self, passes: Sequence[Pass]) -> tuple[Tensor, ...]:
        totals: tuple[Tensor, ...] = ()
        for each in passes:
            loss, error = self.loss(each)
            found = self.optimiser.flat_gradient(loss, self.parameters), loss.detach(), error
            totals = tuple(map(Tensor.add_, totals, found, strict=True)) if totals else found
        return totals

    def loss(self, prepared: Pass) -> tuple[Tensor, Tensor]:
        """Each seed's loss and mean TD error."""
        model, lagged, mixer = self.model, self.lagged, self.model.mixer
        sample, share, inputs, now, later = prepared
        batch = sample.valid.shape[2]
        outputs = model.agents(inputs)
        rows = model.rows(now, outputs, now.actions)
        values = mixer(rows)

        with torch.no_grad():
            lagged_outputs = lagged.agents(inputs)
            chooser, seen = (model, outputs) if self.config.double_q else (lagged, lagged_outputs)
            choice = chooser.mixer.choose(chooser.rows(later, seen, None))
            best = lagged.mixer.bootstrap(lagged.rows(later, lagged_outputs, choice))
            best = model.by_step(best, later, batch)
            target = self.targets(sample, best[:, 1:] if mixer.reads_targets else best)

        error = self.total(model.by_step(values, now, batch), model) - target
        if mixer.reads_targets:
            subteams = best.shape[-1]
            own_error = (error.detach() * (error.shape[-1] / subteams)).expand_as(best[:, 1:])
            rows.steps = now.numbers
            rows.target = rows.each_step(values.detach()) - model.by_copy(own_error)
            rows.lagged_best = model.by_copy(best[:, :-1])
        loss = (error.square() * share).sum((1, 2, 3))
        penalty = mixer.penalty(rows, values)
        if penalty is not None:
            penalty = model.by_step(penalty, None if mixer.reads_targets else now, batch)
            loss = loss + (penalty * share).sum((1, 2, 3))
        return loss, (error.detach() * share).sum((1, 2, 3), keepdim=True) / error.shape[-1]

    @torch.no_grad()
    def start_values(self, frame: Frame) -> Tensor:
        """[seeds, batch] the value in reward units of first frames [seeds * batch, ...]."""
        model = self.model
        # The model works on steps, so each frame becomes a step that leads to itself.
        frame = Frame._make(
            None if each is None else torch.stack([each.unflatten(0, (model.seeds, -1))] * 2, 1)
            for each in frame
        )
        none = torch.full(frame.observations.shape[:-1], -1, device=self.weights.device)
        inputs = model.agents.read(frame, none if self.config.recurrent else None, False)
        first, _ = model.select(frame, inputs, none[:, :1], True)
        rows = model.rows(first, model.agents(inputs), None)
        best = model.mixer.bootstrap(rows.with_actions(model.mixer.choose(rows)))
        values = self.total(model.by_step(best, first, none.shape[2]), model)
        whole = values.sum if self.config.subteam_rewards else values.mean
        return self.scale.restore(whole(-1, keepdim=True)).flatten(1)

    def total(self, values: Tensor, model: Model) -> Tensor:
        """Subteams' values [seeds, time, batch, subteams] as the one or more that earn a reward."""
        return (values.sum(-1, keepdim=True) if self.adds_values else values) + model.level

    def targets(self, sample: Sample, next_values: Tensor) -> Tensor:
        return lambda_returns(
            sample.reward,
            self.total(next_values, self.lagged),
            sample.ended[..., None],
            sample.valid[..., None],
            self.gamma,
            self.config.td_lambda,
        )
