"""Time modfact on one cell of the workload."""

import math
import time

import workload as w

from modfact.training import make_plan, train_seeds
from modfact.training.trainer import ROUND_STEPS


def main() -> None:
    cell = w.Cell.from_arguments()
    observe = "noisy_levels" if cell.noisy else "levels"
    env = {"name": "firefighting_graph", "agents": cell.agents, "horizon": w.HORIZON}
    plan = make_plan(
        env | {"observe": observe},
        mixer="qmix",
        subteams="global",
        steps=10**8,
        envs=w.ENVS,
        update_every=cell.update_every,
        batch_size=w.BATCH_EPISODES * w.HORIZON,
        window=w.HORIZON,
        hidden=w.HIDDEN,
        agent_ids=True,
        recurrent=cell.recurrent,
        evaluations=0,
        warmup=w.BATCH_EPISODES * w.HORIZON,
        buffer_size=w.REPLAY_EPISODES * w.HORIZON,
        target_every=w.TARGET_EVERY,
        learning_rate=w.LEARNING_RATE,
    )
    # A round of updates comes before the clock starts, as for the peers.
    warm = plan.config.warmup + max(3 * cell.update_every, ROUND_STEPS)
    period = math.lcm(cell.update_every, w.ENVS, ROUND_STEPS)
    start: list[tuple[int, float]] = []

    def on_progress(steps: int) -> None:
        now = time.process_time()
        if not start:
            if steps >= warm:
                start.append((steps, now))
            return
        taken, seconds = steps - start[0][0], now - start[0][1]
        # Whole periods only, so that the steps come with exactly their share of updates.
        if seconds >= cell.seconds and taken % period == 0 and taken >= 3 * cell.update_every:
            w.finish(taken / seconds, updates_timed=taken // cell.update_every)

    train_seeds(plan, [0], on_progress=on_progress)


if __name__ == "__main__":
    main()
