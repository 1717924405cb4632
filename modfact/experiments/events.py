"""Learning curves as TensorBoard events, one TensorBoard run for each seed."""

from pathlib import Path

from torch.utils.tensorboard import SummaryWriter

from modfact.experiments.results import Trial


def write_events(folder: Path, trial: Trial) -> None:
    """Log a finished run under `folder`, unless it is there already."""
    if folder.exists():
        return
    # The folder appears whole, so a kill can neither cut a curve short nor double it.
    partial = folder.with_name(f".logging-{folder.name}")
    for stale in partial.glob("*"):
        stale.unlink()
    with SummaryWriter(str(partial)) as writer:
        for point in trial.history:
            for tag, value in zip(("updates", "return", "seconds"), point[1:], strict=True):
                writer.add_scalar(tag, value, point.step)
    partial.rename(folder)
