"""Time training and every command. Each figure comes from a fresh process on one thread.

python experiments/benchmarks/training.py [cold] [seeds] [growth] [mixers] [commands]
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ONE_THREAD = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
FIRE = {"name": "firefighting_graph", "horizon": 20, "observe": "levels"}
PLATEAU = -9.5


def process(*arguments, cwd=None):
    """Run Python; return what it printed, its processor seconds and its peak MB.

    A child's peak starts at its parent's size, so the parent must never import torch.
    """
    command = [sys.executable, "-W", "ignore", *map(str, arguments)]
    child = subprocess.Popen(command, stdout=subprocess.PIPE, env=ONE_THREAD, cwd=cwd, text=True)
    printed = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"Failed: {command}")
    return printed, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def in_child(function, *arguments, **settings):
    """`function`'s result in a fresh process, and that process's peak MB."""
    printed, _, peak = process(
        __file__, "--call", json.dumps([function.__name__, arguments, settings])
    )
    return json.loads(printed), peak


def table(header, rows):
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()


def fleet(agents):
    return {"name": "deadliest_catch", "boats": agents // 3}


def seconds_to_train(env, batches=([0],), **settings):
    """Processor seconds from the request to the trained runs, after a first tiny run."""
    import modfact as mf
    from modfact.training import make_plan, train_seeds

    mf.train("deadliest_catch", steps=1000, evaluations=0)
    started = time.process_time()
    plan = make_plan(env, **settings)
    for seeds in batches:
        train_seeds(plan, seeds)
    return time.process_time() - started


def first_on_plateau(seed):
    """The step and processor seconds since start-up at which a precise evaluation first passes."""
    import modfact as mf

    times = {}
    run = mf.train(
        FIRE | {"agents": 8},
        steps=60_000,
        seed=seed,
        on_progress=lambda step: times.update({step: time.process_time()}),
    )
    # Evaluation does not disturb training, so this is the same run, measured more closely.
    precise = mf.train(FIRE | {"agents": 8}, steps=60_000, seed=seed, eval_episodes=2000).history
    step = next((point.step for point in precise if point.mean_return >= PLATEAU), None)
    return step, times.get(step), times[60_000], run.evaluate(20_000)


def cold():
    found = [in_child(first_on_plateau, seed)[0] for seed in range(20)]
    steps, seconds, whole, final = (
        statistics.median([each for each in column if each is not None] or [float("inf")])
        for column in zip(*found, strict=True)
    )
    reached = sum(step is not None for step, *_ in found)
    table(
        [f"Reach {PLATEAU}", "Their steps", "Their seconds", "Whole run, seconds", "Final return"],
        [[f"{reached} of 20", f"{steps:,.0f}", f"{seconds:.1f}", f"{whole:.1f}", f"{final:.2f}"]],
    )


def seeds():
    rows = []
    for mixer in "qfix", "qtran":
        together, apart = (
            in_child(seconds_to_train, fleet(12), batches, mixer=mixer, steps=30_000)[0]
            for batches in ([list(range(10))], [[seed] for seed in range(10)])
        )
        rows.append([mixer, f"{together:.1f}", f"{apart:.1f}", f"{together / apart:.2f}"])
    table(["Mixer", "Ten seeds together, s", "One by one, s", "Ratio"], rows)


def growth():
    runs = {f"Modular QTRAN, {n} agents": (fleet(n), {"mixer": "qtran"}) for n in (48, 96, 960)}
    stored = {"mixer": "qmix", "subteams": "global", "buffer_size": 100_000, "update_every": 640}
    stored |= {"batch_size": 640, "window": 20, "evaluations": 0}
    for recurrent, network in enumerate(["feed-forward", "GRU"]):
        title = f"Global QMIX, 256 {network} firefighters, 5,000 episodes stored"
        runs[title] = FIRE | {"agents": 256}, stored | {"recurrent": bool(recurrent)}
    found = {title: in_child(seconds_to_train, env, **more) for title, (env, more) in runs.items()}
    rows = [[title, f"{seconds:.1f}", f"{peak:.0f}"] for title, (seconds, peak) in found.items()]
    table(["100,000 steps", "Seconds", "Peak MB"], rows)


def mixer_names():
    from modfact.mixers import MIXERS

    return list(MIXERS)


def mixers():
    arms = {name: {"mixer": name} for name in in_child(mixer_names)[0]}
    arms |= {
        "vdn, `exp`": {"mixer": "vdn", "transform": "exp"},
        "qfix, GRU": {"mixer": "qfix", "recurrent": True},
    }
    rows = []
    for name, settings in arms.items():
        found = [
            in_child(seconds_to_train, fleet(agents), steps=10_000, evaluations=0, **settings)
            for agents in (12, 48, 480)
        ]
        rows.append([name, *(f"{10_000 / seconds:,.0f} ({peak:.0f})" for seconds, peak in found)])
    table(["Steps a second (peak MB)", "12 agents", "48 agents", "480 agents"], rows)


def save_graph(env, path):
    import modfact as mf

    mf.save_graph(mf.make_env(**env).graph(), path)


def commands():
    lines = {
        "convert": "g.yaml g.hif",
        "partition": "g.yaml --max-size 3 --out p.yaml",
        "distance": "g.yaml --subteams p.yaml",
        "tradeoff": "g.yaml",
        "solve": "g.yaml",
        "check-env": "env.json",
        "discover": "env.json --samples 10000",
        "train": "env.json --steps 10000 --out run",
        "evaluate": "run",
        "compare": "experiment.json --workers 1 --out runs",
        "report": "runs",
    }
    rows = {name: [f"`{name}`"] for name in lines}
    for agents in 12, 48, 480:
        env = fleet(agents) | {"tangle": 0.5}
        experiment = {"env": env, "arms": ["vdn", "qtran"], "seeds": 2, "steps": 5000}
        with tempfile.TemporaryDirectory() as folder:
            in_child(save_graph, env, str(Path(folder, "g.yaml")))
            Path(folder, "env.json").write_text(json.dumps(env))
            Path(folder, "experiment.json").write_text(json.dumps(experiment))
            for name, line in lines.items():
                _, seconds, peak = process("-m", "modfact", name, *line.split(), cwd=folder)
                rows[name].append(f"{seconds:.1f} ({peak:.0f})")
    table(["Seconds (peak MB)", "12 agents", "48 agents", "480 agents"], rows.values())


def main():
    parts = {each.__name__: each for each in (cold, seeds, growth, mixers, commands)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--call", type=json.loads, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.call:
        name, arguments, settings = args.call
        print(json.dumps(globals()[name](*arguments, **settings)))
    else:
        for name in args.parts:
            parts[name]()


if __name__ == "__main__":
    main()
