"""The settings of a training run, and the only copy of each default."""

import dataclasses
import inspect
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch

from modfact.envs.protocol import Environment, Spec
from modfact.errors import ModfactError, check_float, check_int, unknown
from modfact.mixers.base import Mixer, Shape
from modfact.mixers.registry import MIXERS
from modfact.mixers.transformed import Transformed, TwoHeaded
from modfact.mixers.transforms import TRANSFORMS, Transform

BUDGET_SETTINGS = (
    "steps",
    "warmup",
    "update_every",
    "subteam_rewards",
    "evaluations",
    "eval_episodes",
)
"""What must be equal among the arms of a fair comparison."""

# Each setting's range; None, where it is the default, means "worked out for the environment".
_WHOLE = {
    "steps": (1, 10**12),
    "envs": (1, 65_536),
    "warmup": (0, 10**12),
    "update_every": (1, 10**9),
    "batch_size": (1, 2**20),
    "window": (1, 2**20),
    "buffer_size": (1, 10**12),
    "target_every": (1, 10**9),
    "hidden": (1, 4096),
    "evaluations": (0, 10_000),
    "eval_episodes": (1, 10**7),
    "threads": (1, 1024),
}
_REAL = {
    "gamma": (0, 1),
    "td_lambda": (0, 1),
    "learning_rate": (0, 1e6),
    "final_learning_share": (0, 1),
    "max_grad_norm": (1e-9, 1e30),
    "epsilon_start": (0, 1),
    "epsilon_end": (0, 1),
    "epsilon_share": (0, 1),
    "head_threshold": (0, 1e6),
}
_FLAGS = (
    "two_headed",
    "share_weights",
    "subteam_rewards",
    "recurrent",
    "agent_ids",
    "double_q",
    "finite_horizon",
    "merge_rows",
)


@dataclass(frozen=True, kw_only=True)
class TrainConfig:
    """How to train. A default of None is worked out for the environment by `resolve`."""

    mixer: str | type[Mixer] | None = None
    """A name in `MIXERS`, or a subclass of `Mixer`. See `default_mixer`."""
    mixer_options: Mapping[str, Any] = field(default_factory=dict)
    """Keywords for the mixer's constructor."""
    transform: str | Transform | None = None
    """A payoff transformation, applied for each subteam and state."""
    two_headed: bool = False
    """Rank actions without the transformation, and use it only to correct bootstrapped values."""
    head_threshold: float = 0.05
    """The share of a state's range by which the two heads must differ for that correction."""
    share_weights: bool = True
    """Whether all subteams use one set of mixer weights."""
    mixer_state: str = "local"
    """What a subteam's mixer sees: its members' part of the state ("local"), or the "whole"."""
    subteam_rewards: bool = False
    """Pay each subteam its own reward, where the environment can tell it."""

    steps: int = 100_000
    """Steps of the whole team, over all environments."""
    envs: int | None = None
    """Environments stepped side by side."""
    warmup: int | None = None
    """Steps before the first update."""
    update_every: int = 32
    """Steps for each gradient update, however many environments there are."""
    batch_size: int = 256
    """Steps in each update."""
    window: int | None = None
    """Consecutive steps that a feed-forward agent replays together; a GRU replays episodes."""
    buffer_size: int | None = None
    """Steps that the replay keeps: by default 40% of the run, so that early play is forgotten."""

    gamma: float | None = None
    finite_horizon: bool | None = None
    """Treat a time limit as the end of all reward. The default is to do so only if gamma is 1."""
    td_lambda: float = 0.0
    double_q: bool = True
    target_every: int = 25
    """Updates between copies to the target network."""
    learning_rate: float = 2e-3
    final_learning_share: float = 0.02
    """The learning rate falls to this share of itself over the second half of the run."""
    max_grad_norm: float = 10.0
    epsilon_start: float = 1.0
    epsilon_end: float | None = None
    """0.07, or 1 in a problem that is defined under random play."""
    epsilon_share: float = 0.2
    """The share of the run over which exploration falls."""

    hidden: int = 64
    recurrent: bool | None = None
    """GRU agents in place of feed-forward ones."""
    agent_ids: bool = False
    """Tell every agent who it is, even among agents that the environment calls interchangeable."""

    evaluations: int | None = None
    """Points on the learning curve after the one at step 0."""
    eval_episodes: int | None = None
    device: str = "cpu"
    threads: int = 1
    """Torch's threads while training. Results repeat exactly for the same number."""
    merge_rows: bool = True
    """Evaluate equal rows of a batch once, on the CPU. The gradient is the same either way."""

    def __post_init__(self) -> None:
        optional = {each.name for each in dataclasses.fields(self) if each.default is None}
        for name, value in vars(self).items():
            if value is None and name in optional:
                continue
            if name in _WHOLE:
                object.__setattr__(self, name, check_int(name, value, *_WHOLE[name]))
            elif name in _REAL:
                object.__setattr__(self, name, check_float(name, value, *_REAL[name]))
            elif name in _FLAGS and not isinstance(value, bool):
                raise ModfactError(f"{name} must be true or false, got {value!r}.")
        if self.mixer_state not in ("local", "whole"):
            raise unknown("mixer_state", self.mixer_state, ["local", "whole"])
        if self.mixer is not None:
            object.__setattr__(self, "mixer", _checked_mixer(self.mixer))
            _check_mixer_options(self.mixer_class, self.mixer_options)
        object.__setattr__(self, "transform", _checked_transform(self.transform))
        object.__setattr__(self, "device", _checked_device(self.device))
        if self.two_headed and self.transform is None:
            raise ModfactError("two_headed needs a transform, such as transform='exp'.")
        if self.td_lambda and self.window == 1:
            raise ModfactError("td_lambda needs a window of more than one step.")

    @property
    def mixer_class(self) -> type[Mixer]:
        assert self.mixer is not None, "Resolve the settings first."
        return MIXERS[self.mixer] if isinstance(self.mixer, str) else self.mixer

    def build_mixer(self, shape: Shape) -> Mixer:
        mixer = self.mixer_class(shape, **self.mixer_options)
        if not isinstance(self.transform, Transform):
            return mixer
        if self.two_headed:
            return TwoHeaded(mixer, self.transform, self.head_threshold)
        return Transformed(mixer, self.transform)

    def resolve(self, environment: Environment) -> TrainConfig:
        """These settings with every None filled in, but `window` for a recurrent agent."""
        spec = environment.spec
        gamma = self.gamma if self.gamma is not None else spec.gamma
        gamma = 0.95 if gamma is None else gamma
        recurrent = spec.needs_memory if self.recurrent is None else self.recurrent
        window = min(spec.horizon or 16, 16) if self.td_lambda else 1
        # Outside environments are slow, so their evaluations cost about half the training.
        affordable = self.steps // (2 * (spec.horizon or 50))
        evaluations = 20 if environment.vectorized else max(1, min(20, affordable // 4))
        evaluations = evaluations if self.evaluations is None else self.evaluations
        episodes = max(1, min(32, affordable // (evaluations + 1)))
        defaults = {
            "mixer": default_mixer(spec),
            "gamma": gamma,
            "finite_horizon": gamma == 1,
            "epsilon_end": 1.0 if spec.full_exploration else 0.07,
            "recurrent": recurrent,
            "window": None if recurrent else window,
            "envs": max(1, min(64 if environment.vectorized else 8, self.steps // 200)),
            "buffer_size": min(max(self.steps * 2 // 5, 10_000), 100_000),
            "warmup": min(1024, self.steps // 5),
            "eval_episodes": 128 if environment.vectorized else episodes,
            "evaluations": evaluations,
        }
        unset: dict[str, Any] = {k: v for k, v in defaults.items() if getattr(self, k) is None}
        return dataclasses.replace(self, **unset)

    def describe(self) -> dict[str, Any]:
        """The settings as JSON data."""
        data = vars(self) | {"mixer_options": dict(self.mixer_options)}
        if isinstance(self.mixer, type):
            data["mixer"] = f"{self.mixer.__module__}.{self.mixer.__qualname__}"
        if isinstance(self.transform, Transform):
            data["transform"] = dataclasses.asdict(self.transform)
        return data


def default_mixer(spec: Spec) -> str:
    """The mixer that measures best in environments of this kind, whatever the partition.

    QTRAN's optimism finds joint actions that no agent reaches alone, but it misleads an agent about
    what only its teammates can see. So it serves where agents share their part of the state.
    """
    sharers = Counter(spec.state_columns or ())
    return "qtran" if min(sharers.values(), default=0) > 1 and not spec.needs_memory else "qfix"


def _checked_mixer(mixer: Any) -> str | type[Mixer]:
    if isinstance(mixer, str):
        name = mixer.strip().lower().replace("_", "-")
        if name not in MIXERS:
            raise unknown("mixer", mixer, MIXERS)
        return name
    if not (isinstance(mixer, type) and issubclass(mixer, Mixer)):
        raise ModfactError(
            f"mixer must be a name or a subclass of modfact.mixers.Mixer, got {mixer!r}."
        )
    return mixer


def _check_mixer_options(mixer: type[Mixer], options: Any) -> None:
    if not isinstance(options, Mapping):
        raise ModfactError(f"mixer_options must map names to values, got {options!r}.")
    signature = inspect.signature(mixer)
    try:
        signature.bind(None, **options)
    except TypeError as error:
        raise ModfactError(f"mixer_options do not fit {mixer.__name__}: {error}.") from None
    for name, value in options.items():
        default = getattr(signature.parameters.get(name), "default", None)
        if mixer in MIXERS.values() and isinstance(default, int):
            if not isinstance(value, int):
                raise ModfactError(f"mixer option {name} must be a whole number, got {value!r}.")
            check_int(f"mixer option {name}", value, 1, 4096)
        elif mixer in MIXERS.values():
            check_float(f"mixer option {name}", value, 0)


def _checked_transform(transform: Any) -> Transform | None:
    if transform is None or isinstance(transform, Transform):
        return transform
    known: dict[str, Transform | None] = {**TRANSFORMS, "none": None, "auto": TRANSFORMS["exp"]}
    name = transform.strip().lower() if isinstance(transform, str) else None
    if name not in known:
        raise unknown("transform", transform, known)
    return known[name]


def _checked_device(device: Any) -> str:
    try:
        parsed = torch.device(device)
    except RuntimeError, TypeError:
        parsed = None
    if parsed is None or parsed.type not in ("cpu", "cuda"):
        raise unknown("device", device, ["cpu", "cuda", "cuda:N"])
    return str(parsed)
