"""How well and how quickly `discover` finds a known graph. Times are processor seconds.

python experiments/benchmarks/discovery.py [crews | planted | additive | training]
"""

import argparse
import statistics
import time
import warnings

import numpy as np

import modfact as mf
from modfact.discovery.play import play
from modfact.graphs import generators


def timed(*args, **options):
    started = time.process_time()
    graph = mf.discover(*args, **options)
    return graph, time.process_time() - started


def scopes(graph):
    """The hyperedges of two or more agents that no other contains."""
    sets = {frozenset(edge.agents) for edge in graph.edges if len(edge.agents) > 1}
    return {each for each in sets if not any(each < other for other in sets)}


def crews_in(order):
    return set(map(frozenset, np.argsort(order).reshape(-1, 3).tolist()))


def anonymous_fleet(boats, seed):
    """Deadliest Catch as a PettingZoo environment with numbered, shuffled agents; its crews."""
    from pettingzoo import ParallelEnv

    order = np.random.default_rng(seed).permutation(3 * boats).tolist()

    class Anonymous(ParallelEnv):
        def __init__(self):
            self.inner = mf.parallel_env("deadliest_catch", boats=boats)
            self.names = [self.inner.possible_agents[i] for i in order]
            self.metadata, self.possible_agents = {}, list(range(len(order)))

        def observation_space(self, agent):
            return self.inner.observation_space(self.names[agent])

        def action_space(self, agent):
            return self.inner.action_space(self.names[agent])

        def reset(self, seed=None, options=None):
            return self.numbered(self.inner.reset(seed=seed))

        def step(self, actions):
            return self.numbered(self.inner.step({self.names[a]: u for a, u in actions.items()}))

        def numbered(self, parts):
            self.agents = self.possible_agents[:] if self.inner.agents else []
            return tuple(dict(enumerate(map(part.get, self.names))) for part in parts)

    return Anonymous, crews_in(order)


def through_pettingzoo(boats, steps, seed):
    env, truth = anonymous_fleet(boats, seed)
    return mf.discover(env, samples=steps, seed=seed), truth


def through_logs(boats, steps, seed):
    """Play in one batch, and hand over arrays whose agents and state columns are shuffled."""
    rng = np.random.default_rng(seed)
    played = play(mf.make_env("deadliest_catch", boats=boats), steps, 1, rng)
    order, states = rng.permutation(3 * boats), rng.permutation(list(played.states.values()))
    graph = mf.discover(played.actions[order].T, played.rewards, states=states.T, seed=seed)
    return graph, crews_in(order)


def built_in(boats, steps, seed):
    env = mf.make_env("deadliest_catch", boats=boats)
    return mf.discover(env, samples=steps, seed=seed), scopes(env.graph())


def crews(seeds):
    yield "Agents", "Steps", "Through", "Seeds with exactly the crews", "Explained", "Seconds"
    ways = {"PettingZoo": through_pettingzoo, "logs": through_logs, "built-in": built_in}
    cases = [(16, 10_000, "PettingZoo", seeds), *((64, 100_000, way, 1) for way in ways)]
    for boats, steps, way, count in cases:
        right, shares, times = 0, [], []
        for seed in range(count):
            started = time.process_time()
            graph, truth = ways[way](boats, steps, seed)
            seconds = time.process_time() - started
            right += scopes(graph) == truth
            shares.append(graph.metadata["discovery"]["explained"])
            times.append(seconds)
        share, seconds = statistics.median(shares), statistics.median(times)
        yield 3 * boats, f"{steps:,}", way, f"{right} of {count}", f"{share:.0%}", f"{seconds:.1f}"


def planted(seeds):
    yield "Agents", "Actions", "Steps", "Precision", "Recall", "Seconds"
    cases = [(20, 3, 3000), (50, 3, 8000), (100, 3, 15_000), (20, 2, 100_000), (100, 2, 300_000)]
    for agents, choices, steps in cases:
        hits, claimed, real, times = 0, 0, 0, []
        for seed in range(max(seeds * 20 // agents, 2)):
            truth = generators.random(
                agents, agents // 2, sizes=(2, 3, 4), actions=choices, seed=seed
            )
            rng = np.random.default_rng([seed, 1])
            actions = rng.integers(choices, size=(steps, agents))
            rewards = sum(edge.payoff[tuple(actions[:, edge.indices].T)] for edge in truth.edges)
            graph, seconds = timed(actions, rewards + rng.normal(size=steps), seed=seed)
            hits += len(scopes(graph) & scopes(truth))
            claimed, real = claimed + len(scopes(graph)), real + len(scopes(truth))
            times.append(seconds)
        rates = f"{hits / claimed:.3f}", f"{hits / real:.3f}"
        yield agents, choices, f"{steps:,}", *rates, f"{statistics.median(times):.1f}"


def additive_logs(kind, rng, steps=2000, agents=12):
    """Actions, and rewards that are a sum of one payoff for each agent and noise."""
    actions, noise = rng.integers(3, size=(steps, agents)), rng.normal(size=steps)
    if kind == "heavy-tailed noise":
        noise = rng.lognormal(sigma=2, size=steps)
    elif kind == "rare large rewards":
        noise = 100.0 * (rng.random(steps) < 0.01)
    elif kind == "agents copy a leader":
        actions = np.where(rng.random(actions.shape) < 0.7, actions[:, :1], actions)
    elif kind == "a hidden cause of actions and reward":
        cause = rng.integers(3, size=steps)
        actions = np.where(rng.random(actions.shape) < 0.5, cause[:, None], actions)
        noise += 3 * cause**2
    elif kind == "a continuous hidden cause":
        cause = rng.normal(size=steps)
        actions = np.digitize(cause[:, None] + rng.normal(size=actions.shape), [-0.6, 0.6])
        noise += 2 * cause**2
    elif kind == "actions and noise persist":
        actions, noise = (np.repeat(each, 10, axis=0)[:steps] for each in (actions, noise))
    return actions, rng.normal(size=(agents, 3))[np.arange(agents), actions].sum(axis=1) + noise


def additive(seeds):
    yield "Additive payoffs", "Runs with a false hyperedge", "With one marked confident"
    kinds = ["normal noise", "heavy-tailed noise", "rare large rewards", "agents copy a leader"]
    kinds += ["a hidden cause of actions and reward", "a continuous hidden cause"]
    for kind in [*kinds, "actions and noise persist"]:
        false, confident, runs = 0, 0, 10 * seeds
        for seed in range(runs):
            graph = mf.discover(*additive_logs(kind, np.random.default_rng(seed)), seed=seed)
            marks = [edge.attrs["confident"] for edge in graph.edges if len(edge.agents) > 1]
            false, confident = false + bool(marks), confident + any(marks)
        yield kind, f"{false} of {runs}", confident


def training(seeds):
    yield "Subteams", "Median return", "Lowest", "Highest"
    env = mf.make_env("deadliest_catch", boats=16)
    for subteams in ("auto", "discover"):
        runs = (mf.train(env, subteams=subteams, steps=100_000, seed=s) for s in range(seeds // 2))
        returns = [run.evaluate(episodes=1000) for run in runs]
        yield subteams, *(f"{pick(returns):.1f}" for pick in (statistics.median, min, max))


def main():
    parts = {part.__name__: part for part in (crews, planted, additive, training)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts, nargs="?", default="crews")
    parser.add_argument("--seeds", type=int, default=10)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for number, row in enumerate(parts[args.part](args.seeds)):
        print("|", " | ".join(map(str, row)), "|", flush=True)
        if not number:
            print("|---" * len(row) + "|")


if __name__ == "__main__":
    main()
