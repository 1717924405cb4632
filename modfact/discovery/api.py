"""`discover`: a hypergraph from an environment or from logs."""

import dataclasses
import warnings
from typing import Any

import numpy as np

from modfact.discovery.estimate import Estimate
from modfact.discovery.logs import ARRAYS, is_log, read_log
from modfact.discovery.samples import Samples, from_arrays
from modfact.discovery.search import Settings
from modfact.errors import ModfactError, check_float, check_int, unknown
from modfact.graphs import Hypergraph

DEFAULT_SAMPLES = 20_000


def discover(
    env: Any = None,
    rewards: Any = None,
    *,
    samples: int | None = None,
    seed: int = 0,
    horizon: int = 1,
    false_rate: float = 0.01,
    max_order: int = 6,
    effort: float = 1.0,
    hidden_causes: bool = True,
    **options: Any,
) -> Hypergraph:
    """Estimate who must coordinate with whom, and their payoffs, from the team reward alone.

    Args:
        env: anything that `train` takes, to be played at random; or logs, as a CSV or NPZ file,
            a mapping of arrays, or the actions [steps, agents].
        rewards: beside logged actions, [steps] for the team or [steps, agents] to be added up.
        samples: how many steps to play (20,000), or to read from the start of the logs (all).
        horizon: an action is credited with the rewards of this many steps of its episode.
        false_rate: the chance that the graph holds any false hyperedge.
        max_order: the most agents in a hyperedge.
        effort: scales the work spent on hyperedges that none of their subsets reveals.
        hidden_causes: whether something unrecorded may have moved both actions and rewards.
        options: for logs, `actions`, `states` [steps, ...], `episodes` [steps] and the names of
            the `agents`; for an environment, the adapter's options, as in `train`.

    Returns:
        A graph marked as estimated. Each hyperedge's `attrs` hold its strength, error and
        p-value, and `metadata["discovery"]` holds the report, which `summary` prints.

    >>> actions = np.random.default_rng(0).integers(2, size=(1000, 5))
    >>> graph = discover(actions, actions[:, 1:4].sum(axis=1) % 2)
    >>> [edge.agents for edge in graph.edges]
    [(1, 2, 3)]
    """
    rng = np.random.default_rng(check_int("seed", seed, low=0))
    horizon = check_int("horizon", horizon, high=10**9)
    samples = None if samples is None else check_int("samples", samples)
    settings = Settings(
        false_rate=check_float("false_rate", false_rate, 1e-12, 0.5),
        max_order=check_int("max_order", max_order, 2, 12),
        effort=check_float("effort", effort, 0, 1e6),
    )
    if not isinstance(hidden_causes, bool):
        raise ModfactError(f"hidden_causes must be True or False, got {hidden_causes!r}.")
    if rewards is not None or "actions" in options or isinstance(env, tuple | list | np.ndarray):
        played = _first(_arrays(env, rewards, options), samples)
    elif is_log(env):
        if options:
            raise ModfactError(f"{', '.join(options)} cannot be given beside a log.")
        played = _first(read_log(env), samples)
    elif env is None:
        raise ModfactError("discover needs an environment, a log file, or actions and rewards.")
    else:
        from modfact.discovery.play import play
        from modfact.envs import as_environment

        played = play(as_environment(env, **options), samples or DEFAULT_SAMPLES, horizon, rng)
    estimate = Estimate(played, settings, horizon, hidden_causes, rng)
    for note in estimate.report["notes"]:
        warnings.warn(note, stacklevel=2)
    return estimate.graph


def _arrays(first: Any, rewards: Any, options: dict[str, Any]) -> Samples:
    for name in options:
        if name not in ARRAYS:
            raise unknown("option for logs", name, ARRAYS)
    if first is not None and "actions" in options:
        raise ModfactError("Give either an environment or actions, not both.")
    if isinstance(first, tuple) and rewards is None and len(first) in (2, 3):
        return from_arrays(**dict(zip(ARRAYS, first, strict=False)) | options)
    return from_arrays(**{"actions": first, "rewards": rewards} | options)


def _first(logs: Samples, steps: int | None) -> Samples:
    return dataclasses.replace(
        logs,
        actions=logs.actions[:, :steps],
        rewards=logs.rewards[:steps],
        states={name: column[:steps] for name, column in logs.states.items()},
        ends=logs.ends[:steps],
    )
