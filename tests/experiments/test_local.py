"""How many local workers a comparison starts."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from modfact.experiments.jobs import Job
from modfact.experiments.local import default_workers
from modfact.training import make_plan


@pytest.mark.parametrize(
    ("device", "host_gb", "gpu_gb", "workers"),
    [
        ("cpu", 100, 0, 16),
        ("cpu", 2.2, 0, 4),
        ("cuda", 100, 16, 3),
        ("cuda", 6, 80, 2),
        ("cuda", 100, 1, 1),
    ],
)
def test_workers_fit_in_memory(monkeypatch, device, host_gb, gpu_gb, workers):
    memory = SimpleNamespace(available=int(host_gb * 1e9))
    monkeypatch.setattr("os.process_cpu_count", lambda: 16)
    monkeypatch.setattr("psutil.virtual_memory", lambda: memory)
    monkeypatch.setattr("torch.cuda.mem_get_info", lambda _: (int(gpu_gb * 1e9), 0))
    plan = make_plan("two_step", device=device)
    jobs = [Job(plan, (seed,), Path(), "arm") for seed in range(20)]
    assert default_workers(jobs) == workers
