"""Time the built-in environments' steps, and what the adapter adds to an outside environment's."""

import argparse
import os
import time

import gymnasium
import numpy as np
import torch

import modfact as mf
from modfact.envs import as_environment
from modfact.files import bundled

BUILT_IN = {
    "deadliest_catch": lambda n: {"boats": n // 3},
    "generalized_firefighting": lambda n: {"agents": n},
    "firefighting_graph": lambda n: {"agents": n, "horizon": 20, "observe": "levels"},
    "sysadmin": lambda n: {"agents": n},
    "hallway": lambda n: {"groups": [2, 2, 2, 3, 3] * (n // 12)},
    "matrix_game": lambda n: {"copies": n // 2},
}
SIZES = (12, 48, 480)
OUTSIDE = (
    "mpe2:mpe/simple_spread-v4",
    "mpe2:mpe/simple_speaker_listener-v4",
    "sisl/pursuit-v6",
    "lbforaging:Foraging-8x8-2p-2f-coop-v3",
    f"{os.path.relpath(bundled('envs'))}/movers/movers.py:make_env",
)


def random_actions(spec, steps, copies):
    shape = (steps, copies, len(spec.agents))
    return np.random.default_rng(0).integers(spec.action_counts, size=shape)


def built_in_rate(name, agents, seconds, copies=32):
    """Team steps per second, with resets, as training takes them."""
    env = mf.make_env(name, **BUILT_IN[name](agents))
    batch, actions = env.start([0], copies), torch.from_numpy(random_actions(env.spec, 100, copies))
    batch.reset()
    started, steps = time.process_time(), 0
    while (spent := time.process_time() - started) < seconds:
        for joint in actions:
            step = batch.step(joint)
            done = step.terminated | step.truncated
            if done.any():
                batch.reset(done)
        steps += len(actions) * copies
    return steps / spent


def outside_costs(name, seconds, copies=8, length=20):
    """Median seconds for a step alone, with the state() that mixers read, and through the adapter.

    The three play the first steps of the same episodes in turn, so that load affects them alike.
    """
    env = as_environment(name)
    batch, bare = env.start([0], copies), [env.source() for _ in range(copies)]
    actions = random_actions(env.spec, length, copies)
    tensors = list(torch.from_numpy(actions))
    tuples = isinstance(bare[0], gymnasium.Env)
    calls = [
        (each, tuple(joint) if tuples else dict(zip(env.spec.agents, joint, strict=True)))
        for row in actions.tolist()
        for each, joint in zip(bare, row, strict=True)
    ]

    def play_bare(episode, state):
        for each, seed in zip(bare, batch.seeds, strict=True):
            each.reset(seed=(seed + episode) % 2**31)
        started = time.process_time()
        for each, joint in calls:
            each.step(joint)
            if state:
                each.state()
        return time.process_time() - started

    def play_adapted():
        batch.reset()
        started = time.process_time()
        for joint in tensors:
            batch.step(joint)
        return time.process_time() - started

    rounds = []
    while len(rounds) < 5 or np.sum(rounds) < seconds:
        times = [play_bare(len(rounds), state) for state in (False, env.spec.state_size > 0)]
        rounds.append([*times, play_adapted()])
    return np.median(rounds, axis=0) / len(calls)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=1.0, help="for each figure")
    seconds = parser.parse_args().seconds
    torch.set_num_threads(1)

    print("| Team steps per second |", " | ".join(f"{n} agents" for n in SIZES), "|")
    print("|---|" + "---:|" * len(SIZES))
    for name in BUILT_IN:
        rates = [f"{built_in_rate(name, n, seconds):,.0f}" for n in SIZES]
        print(f"| `{name}` |", " | ".join(rates), "|")

    print("\n| Microseconds per step | Alone | With `state()` | Adapted | The adapter adds |")
    print("|---|---:|---:|---:|---:|")
    for name in OUTSIDE:
        alone, own, adapted = 1e6 * outside_costs(name, 3 * seconds)
        print(
            f"| `{name}` | {alone:,.1f} | {own:,.1f} | {adapted:,.1f} | {adapted / own - 1:.0%} |"
        )


if __name__ == "__main__":
    main()
