"""Time the built-in environments' steps, and what the adapter adds to an outside environment's."""

import argparse
import os
import time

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


class Stopwatch:
    """Stands in for an environment, and adds up the time spent inside its own calls."""

    def __init__(self, env):
        self.env, self.seconds = env, dict.fromkeys(("step", "reset", "state"), 0.0)
        self.possible_agents = getattr(env, "possible_agents", None)
        for name in self.seconds:
            setattr(self, name, self._timed(name, getattr(env, name, None)))

    @property
    def agents(self):
        return self.env.agents

    def _timed(self, name, method):
        def call(*args, **keywords):
            started = time.process_time()
            result = method(*args, **keywords)
            self.seconds[name] += time.process_time() - started
            return result

        return call


def play(batch, spec, copies, seconds):
    """Step and reset as training does. Returns the steps taken and the seconds that they took."""
    draws = np.random.default_rng(0).integers(
        spec.action_counts, size=(64, copies, len(spec.agents))
    )
    actions, count = list(torch.from_numpy(draws)), 0
    started = time.process_time()
    while (spent := time.process_time() - started) < seconds:
        step = batch.step(actions[count % len(actions)])
        done = step.terminated | step.truncated
        if done.any():
            batch.reset(done)
        count += 1
    return count * copies, spent


def built_in_rate(name, agents, seconds, copies=32):
    env = mf.make_env(name, **BUILT_IN[name](agents))
    batch = env.start([0], copies)
    batch.reset()
    steps, spent = play(batch, env.spec, copies, seconds)
    return steps / spent


def outside_costs(name, seconds, copies=8):
    """Microseconds for each step: in step(), in reset() and state(), and in the adapter."""
    env = as_environment(name)
    batch = env.start([0], copies)
    batch.reset()
    watches = []
    for player in batch.players:
        # A Gymnasium environment sits inside a converter, whose time is the adapter's.
        holder = player.env if type(player.env).__module__.startswith("modfact") else player
        holder.env = Stopwatch(holder.env)
        watches.append(holder.env)
    steps, spent = play(batch, env.spec, copies, seconds)
    stepping = sum(watch.seconds["step"] for watch in watches)
    own = sum(sum(watch.seconds.values()) for watch in watches)
    return 1e6 / steps * np.array([stepping, own - stepping, spent - own])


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

    print("\n| Microseconds per step | `step` | `reset`, `state` | Adapter | Adapter / `step` |")
    print("|---|---:|---:|---:|---:|")
    for name in OUTSIDE:
        stepping, rest, added = outside_costs(name, 3 * seconds)
        print(
            f"| `{name}` | {stepping:,.0f} | {rest:,.0f} | {added:.1f} | {added / stepping:.1%} |"
        )


if __name__ == "__main__":
    main()
