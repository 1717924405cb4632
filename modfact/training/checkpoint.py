"""Saving and restoring everything in a Trainer."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from modfact.errors import ModfactError
from modfact.files import PathLike
from modfact.training import storage
from modfact.training.folder import differences
from modfact.training.trainer import Evaluation, Trainer

_COUNTERS = ("step", "updates", "seconds", "calibrate_at")


def save_checkpoint(path: PathLike, trainer: Trainer, settings: Mapping[str, Any]) -> None:
    """A finished run needs no replay, so its checkpoint is small."""
    trainer.check()
    trainer.replay.flush()
    # Weights are views of one tensor, which the file format does not allow.
    tensors = {name: each.clone() for name, each in _learned(trainer).items()}
    if not trainer.finished:
        tensors |= {f"batch.{k}": v.clone() for k, v in trainer.batch.state_dict().items()}
        tensors |= _prefixed("replay.", trainer.replay.tensors())
        tensors |= _running(trainer)
        tensors |= {f"random.{name}": each.get_state() for name, each in trainer.streams.items()}
    data = {name: getattr(trainer, name) for name in _COUNTERS}
    data |= {"settings": settings, "history": trainer.history}
    storage.save(path, "checkpoint", tensors, data)


def load_checkpoint(path: PathLike, trainer: Trainer, settings: Mapping[str, Any]) -> None:
    """Continue in a new `trainer`, which must have the settings that the checkpoint had."""
    tensors, data = storage.load(path, "checkpoint")
    changed = differences(data.get("settings"), settings)
    if changed:
        raise ModfactError(f"The checkpoint {path} has other settings: {changed}.")
    try:
        for name in _COUNTERS:
            setattr(trainer, name, type(getattr(trainer, name))(data[name]))
        trainer.history = [[Evaluation(*point) for point in each] for each in data["history"]]
        _fill(_learned(trainer), tensors)
        if not trainer.finished:
            _fill(_running(trainer), tensors)
            _fill(_prefixed("replay.", trainer.replay.tensors()), tensors)
            for name, streams in trainer.streams.items():
                streams.set_state(tensors[f"random.{name}"])
            own = {
                k.removeprefix("batch."): v for k, v in tensors.items() if k.startswith("batch.")
            }
            trainer.batch.load_state_dict(own)
            trainer.replay.resume()
    except (KeyError, TypeError, RuntimeError) as error:
        raise ModfactError(f"The checkpoint {path} is damaged: {error}.") from None


def _learned(trainer: Trainer) -> dict[str, Tensor]:
    learner = trainer.learner
    return {
        **_prefixed("model.", learner.model.state_dict()),
        **_prefixed("lagged.", learner.lagged.state_dict()),
        "adam.mean": learner.optimiser.mean,
        "adam.square": learner.optimiser.square,
        "reward_scale": learner.scale.numbers,
    }


def _running(trainer: Trainer) -> dict[str, Tensor]:
    actor = trainer.actor
    tensors = {
        "counters": trainer.replay.counters,
        "memory": actor.memory,
        "last_actions": actor.last_actions,
    }
    # Rounding in a matrix product depends on its other rows, so an exact resumption needs these.
    if actor.known is not None:
        rows = actor.known.rows
        tensors |= {"known.groups": rows.groups, "known.table": rows.table, "known": rows.count}
    return tensors


def _prefixed(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {prefix + name: each for name, each in tensors.items()}


def _fill(live: Mapping[str, Tensor], saved: Mapping[str, Tensor]) -> None:
    for name, tensor in live.items():
        tensor.copy_(saved[name])
