import json
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from distributed import Client

import modfact as mf
from modfact.experiments import cluster
from modfact.experiments.jobs import Job, pack, run_job
from modfact.files import bundled
from modfact.training import make_plan

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def wait_until(condition):
    deadline = time.monotonic() + 100
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def policies(out):
    return [path.read_bytes() for path in sorted(out.rglob("*.safetensors"))]


@pytest.fixture
def dask(tmp_path):
    """Starts a dask command in a folder of its own."""
    processes = []

    def start(name, *arguments):
        (tmp_path / name).mkdir()
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        processes.append(subprocess.Popen(command, cwd=tmp_path / name))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


@pytest.mark.filterwarnings("ignore:.*No graph or subteams")
def test_a_cluster_that_loses_a_worker_gives_the_local_rows(tiny, tmp_path, dask):
    shutil.copy(bundled("envs") / "movers/movers.py", tmp_path / "mine.py")
    own = {"name": f"{tmp_path / 'mine.py'}:make_env", "steps": 200}
    tiny |= {"env": [tiny["env"], own], "share_weights": False, "eval_episodes": 4}
    local = mf.compare(tiny, tmp_path / "local", workers=1, progress=False)
    dask("scheduler", "scheduler", "--port", "0", "--scheduler-file", "address.json")
    file = tmp_path / "scheduler/address.json"
    wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
    address = json.loads(file.read_text())["address"]
    options = ["worker", address, "--nthreads", "1", "--no-nanny", "--local-directory", "."]
    victim, _ = dask("victim", *options), dask("survivor", *options)
    with Client(address) as client:
        client.wait_for_workers(2, timeout=200)

    def kill_within_a_job():
        wait_until(lambda: any(tmp_path.glob("victim/*/worker-*/job-*")))
        victim.kill()
        return len(list(tmp_path.glob("out/runs/*/*/seed-*.json")))

    with ThreadPoolExecutor(1) as thread:
        saved_by_then = thread.submit(kill_within_a_job)
        results = mf.compare(tiny, tmp_path / "out", scheduler=address)
    assert saved_by_then.result() < 8
    assert results.rows() == local.rows()
    assert len(policies(tmp_path / "out")) == 8
    assert policies(tmp_path / "out") == policies(tmp_path / "local")


def test_a_missing_scheduler_is_named_before_anything_is_written(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(mf.ModfactError, match=f"No dask scheduler answers at {address}"):
            mf.compare(tiny, tmp_path / "out", scheduler=address)
    assert not (tmp_path / "out").exists()


def test_an_environments_file_travels_to_a_worker_that_lacks_it(tmp_path):
    file = Path(shutil.copy(bundled("envs") / "movers/movers.py", tmp_path / "mine.py"))
    plan = make_plan(f"{file}:make_env", subteams="global", steps=50, evaluations=1)
    job = Job(plan, (0,), Path(), "mine")
    packed, code = pack(job, importable=lambda module: False), cluster._env_code(job)
    file.unlink()
    (scratch := tmp_path / "worker").mkdir()
    ((trial, _),) = run_job(cluster._unpack(packed, code, scratch), scratch, lambda steps: None)
    assert (trial.status, trial.record["settings"]["env"]["name"]) == ("done", "mine.py:make_env")
