"""The training loop: play, store, update and evaluate, for several seeds at once."""

import math
import time
from collections.abc import Sequence
from contextlib import nullcontext
from typing import NamedTuple

import torch
from torch import Tensor

from modfact.envs.arrays import as_tensor, library, native
from modfact.envs.protocol import Environment, Step
from modfact.envs.streams import Streams, derive_seed
from modfact.errors import ModfactError
from modfact.training.acting import Actor, play
from modfact.training.config import TrainConfig
from modfact.training.learner import Learner
from modfact.training.model import Model
from modfact.training.replay import Replay, frame_bytes, slot_types, slots_needed

# The deviation of the scaled team reward, per square root of the team's size.
REWARD_SPREAD = 0.2
# The fewest windows in an update, however long they are.
MIN_WINDOWS = 8
# Play and updates alternate in rounds of this many steps, which share the cost of the replay.
ROUND_STEPS = 256
_SAMPLE_BYTES = 2**21


class Evaluation(NamedTuple):
    """A point on a learning curve."""

    step: int
    updates: int
    mean_return: float
    seconds: float
    """Time spent training so far, evaluation excluded; seeds trained together share it."""


class TrainingFailed(ModfactError):
    """A run met a value that it cannot learn from. The message gives the cause."""

    def __init__(self, cause: str, seed: int = 0, history: Sequence[Evaluation] = ()) -> None:
        super().__init__(cause)
        self.seed, self.history = seed, list(history)


class Trainer:
    """Everything that changes while some seeds train. `config` must be resolved."""

    def __init__(
        self,
        environment: Environment,
        subteams: Sequence[Sequence[int]],
        config: TrainConfig,
        seeds: Sequence[int],
        spent: int = 0,
    ) -> None:
        """`spent` steps of the budget have already gone into finding the subteams."""
        spec, device = environment.spec, config.device
        self.environment, self.config, self.seeds = environment, config, list(seeds)
        self.envs, self.warmup = int(config.envs or 1), int(config.warmup or 0)
        # Looking at a value would make the host wait for a GPU, unless the environment already has.
        self.may_look = device == "cpu" or not environment.vectorized
        self.spent = self.step = spent
        self.updates, self.seconds, self.calibrate_at = 0, 0.0, 0.0
        self.history: list[list[Evaluation]] = [[] for _ in seeds]
        self.model = Model(spec, subteams, config, seeds).to(device)
        self.learner = Learner(self.model, config)
        merge = spec if config.merge_rows else None
        self.actor = Actor(self.model.agents, len(seeds), self.envs, merge)
        self.payees = None
        if config.subteam_rewards:
            self.payees = _payees(subteams, self.model.mixer.independent).to(device)
        length = ((spec.horizon or config.batch_size) if config.recurrent else config.window) or 1
        self.windows = max(config.batch_size // length, min(MIN_WINDOWS, config.batch_size))
        sample_bytes = frame_bytes(slot_types(spec, 1)) * self.windows * (length + 1)
        self.samples_at_once = max(1, _SAMPLE_BYTES // sample_bytes)
        self.streams = {
            name: Streams(self._seeds(name), rows, device)
            for name, rows in [("exploration", self.envs), ("replay", 1)]
        }
        self.batch = environment.start(
            self._seeds("training"), self.envs, device, agent_rewards=config.subteam_rewards
        )
        self.replay = Replay(
            spec,
            self.batch.reset(),
            seeds=len(seeds),
            envs=self.envs,
            slots=slots_needed(spec, config),
            window=None if config.recurrent else config.window,
            reward_parts=1 if self.payees is None else self.payees.shape[1],
            device=device,
        )
        self.loss = torch.zeros(len(seeds), device=device)

    @property
    def finished(self) -> bool:
        return self.step >= self.config.steps

    @property
    def just_evaluated(self) -> bool:
        return bool(self.history[0]) and self.history[0][-1].step == self.step

    def advance(self) -> None:
        """Step every environment once, then make the updates and evaluations that are due."""
        try:
            if not self.history[0]:
                self._evaluate_if_due()
            started = time.perf_counter()
            with nullcontext() if self.may_look else torch.inference_mode():
                self._collect()
            while (due := self._updates_due()) > 0:
                self._update(min(due, self.samples_at_once))
            self.seconds += time.perf_counter() - started
            self._evaluate_if_due()
        except TrainingFailed:
            raise
        except ModfactError as error:
            raise self._failure(0, str(error)) from error

    def check(self) -> None:
        """Stop if a loss or weight is not finite. It waits for the device."""
        self._require_finite(self.loss, f"The loss at update {self.updates}")
        self._require_finite(self.learner.weights, f"A weight after update {self.updates}")

    def _collect(self) -> None:
        config, may_look = self.config, self.may_look
        falling = self._progress() / config.epsilon_share if config.epsilon_share else 1
        epsilon = _between(config.epsilon_start, float(config.epsilon_end or 0), falling)
        draws = self.streams["exploration"].uniform(len(self.environment.spec.agents))
        actions = self.actor.act(self.replay.shown[-1], epsilon, draws)
        step = self.batch.step(actions)
        taken = min(self.envs, config.steps - self.step)
        self.step += taken
        if may_look:
            self._check_step(step)
        reward = step.reward
        if self.payees is not None and step.agent_rewards is not None:
            reward = step.agent_rewards @ self.payees
        flags = native(step.terminated) | native(step.truncated)
        shown, done = step.frame, as_tensor(flags)
        if not self.finished and (not may_look or any(flags.tolist())):
            shown = self.batch.reset(done)
            self.actor.forget(done)
        ended = done if config.finite_horizon else step.terminated
        self.replay.add(actions, reward, ended, done, step.frame, shown)
        if taken < self.envs:
            self.replay.take_back(taken)

    def _updates_due(self) -> int:
        """Updates follow the step count alone, so that every arm gets the same number."""
        config = self.config
        round_steps = max(1, min(ROUND_STEPS, config.steps // 20))
        step = self.step - self.step % round_steps
        start, total = self.spent + self.warmup, (config.steps - self.warmup) // config.update_every
        if self.finished:
            return total - self.updates
        return total * max(step - start, 0) // max(config.steps - start, 1) - self.updates

    def _update(self, count: int) -> None:
        """Make `count` updates, whose windows are drawn together."""
        config, learner = self.config, self.learner
        self.replay.flush()
        if self.step >= self.calibrate_at:
            self._calibrate()
        drawn = self.replay.sample(as_tensor(self.streams["replay"].uniform(count * self.windows)))
        share = _between(1, config.final_learning_share, 2 * self._progress() - 1)
        samples = learner.scaled(drawn).split(self.windows)
        for loss in learner.updates(samples, config.learning_rate * share, self.updates):
            self.loss, self.updates = loss, self.updates + 1
            if config.device == "cpu" and not math.isfinite(sum(loss.tolist())):
                self.check()
        self.actor.weights_changed()

    def _calibrate(self) -> None:
        """Learn the scale of the inputs, and of the rewards once they have been seen to differ."""
        if self.updates == 0:
            self.model.fit_inputs(self.replay.recent((self.step - self.spent) // self.envs))
        scale, spread = self.learner.scale, REWARD_SPREAD * len(self.environment.spec.agents) ** 0.5
        for index, settled in enumerate(scale.settled):
            if not settled:
                scale.fit(index, *self.replay.rewards(index), spread)
        self.calibrate_at = self.step * 1.05 + (self.config.steps if all(scale.settled) else 0)

    def _evaluate_if_due(self) -> None:
        config, done = self.config, len(self.history[0])
        points = config.evaluations or 0
        last = self.history[0][-1].step * points // config.steps if done else -1
        if points == 0 or self.step * points // config.steps == last:
            return
        self.check()
        episodes = int(config.eval_episodes or 1)
        returns = play(self.model.agents, self.environment, self._seeds("evaluation"), episodes)
        self._require_finite(returns, f"A return in the evaluation at step {self.step}")
        seconds = self.seconds / len(self.seeds)
        for history, value in zip(self.history, returns.mean(1).tolist(), strict=True):
            history.append(Evaluation(self.step, self.updates, value, seconds))

    def _check_step(self, step: Step) -> None:
        shown = {
            "A reward": step.reward,
            "An observation": step.frame[0],
            "The state": step.frame[1],
        }
        for name, values in shown.items():
            if values is not None and values.is_floating_point():
                array = native(values)
                if not library(array).isfinite(array).all():
                    self._require_finite(values, f"{name} {self._place()}")
        if step.frame.available is not None:
            stuck = ~step.frame.available.any(-1) & ~(step.terminated | step.truncated)[:, None]
            stuck = stuck if step.frame.alive is None else stuck & step.frame.alive
            if stuck.any():
                row, agent = stuck.nonzero()[0].tolist()
                name = self.environment.spec.agents[agent]
                cause = f"Agent {name!r} has no legal action {self._place()}."
                raise self._failure(row // self.envs, cause)

    def _place(self) -> str:
        return f"in the environments' step {-(-(self.step - self.spent) // self.envs)}"

    def _require_finite(self, values: Tensor, name: str) -> None:
        finite = values.isfinite().reshape(len(self.seeds), -1).all(1).tolist()
        if not all(finite):
            raise self._failure(finite.index(False), f"{name} is not finite (NaN or infinite).")

    def _failure(self, index: int, cause: str) -> TrainingFailed:
        return TrainingFailed(cause, self.seeds[index], self.history[index])

    def _progress(self) -> float:
        return (self.step - self.spent) / (self.config.steps - self.spent)

    def _seeds(self, purpose: str) -> list[int]:
        return [derive_seed(seed, purpose) for seed in self.seeds]


def _between(start: float, end: float, share: float) -> float:
    return start + (end - start) * min(max(share, 0), 1)


def _payees(subteams: Sequence[Sequence[int]], independent: bool) -> Tensor:
    """[agents, learners] 1 where the agent's reward goes to that subteam, or independent agent."""
    owner = {agent: number for number, subteam in enumerate(subteams) for agent in subteam}
    labels = torch.tensor([owner[agent] for agent in range(len(owner))])
    return (labels[:, None] == (labels if independent else torch.arange(len(subteams)))).double()
