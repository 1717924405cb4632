"""Time training on one CPU thread and on a GPU, side by side.

python experiments/benchmarks/gpu.py
"""

import time

import torch
from training import FIRE, fleet, table

from modfact.training import make_plan, train_seeds

FLEET = {"mixer": "qtran", "steps": 20_000}
# The workload of `peers.py`, with one update for each episode.
PEERS = {"mixer": "qmix", "subteams": "global", "agent_ids": True, "steps": 4000, "envs": 32}
PEERS |= {"update_every": 20, "batch_size": 640, "window": 20, "warmup": 640, "recurrent": True}
CASES = {
    **{f"Modular QTRAN, {n} agents": (fleet(n), FLEET) for n in (12, 48, 192, 960)},
    **{f"Global QMIX, {n} GRU firefighters": (FIRE | {"agents": n}, PEERS) for n in (8, 64)},
}


def steps_per_second(plan, seeds):
    """Of all seeds, on the wall clock. A run's last check waits for the GPU."""
    started = time.perf_counter()
    train_seeds(plan, range(seeds))
    return f"{seeds * plan.config.steps / (time.perf_counter() - started):,.0f}"


def row(env, settings):
    cpu, gpu = (make_plan(env, evaluations=0, device=each, **settings) for each in ("cpu", "cuda"))
    alone = [steps_per_second(plan, 1) for plan in (cpu, gpu)]
    return [*alone, steps_per_second(gpu, 10) if gpu.seeds_per_batch == 10 else ""]


def main():
    print(torch.cuda.get_device_name(), "with torch", torch.__version__)
    # Compiling and loading kernels is left out.
    for recurrent in False, True:
        row(fleet(12), FLEET | {"steps": 1000, "recurrent": recurrent})
    rows = [[title, *row(*case)] for title, case in CASES.items()]
    table(["Steps a second", "CPU", "GPU", "GPU, ten seeds in a batch"], rows)


if __name__ == "__main__":
    main()
