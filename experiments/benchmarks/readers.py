"""Processor time and peak memory of every graph writer and reader, at three sizes.

Each figure comes from a fresh process. Memory is the peak above that process's start.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import modfact as mf
from modfact.graphs import generators

EXTENSIONS = ("yaml", "json", "hif", "npz", "uai", "hgr", "csv")


def megabytes(field):
    """A figure from Linux's status of this process."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[field].split()[0]) / 1024


def measure(path, agents):
    """Write a graph of that many agents, or read it if `agents` is 0."""
    graph = generators.benchmark_family("random", agents) if agents else None
    load = mf.load_graph
    warnings.simplefilter("ignore")
    Path("/proc/self/clear_refs").write_text("5")  # Restarts the record of the peak.
    before, started = megabytes("VmRSS"), time.process_time()
    if graph:
        mf.save_graph(graph, path)
    else:
        load(path)
    print(f"{time.process_time() - started:.2f} s, {megabytes('VmHWM') - before:.0f} MB")


def in_fresh_process(path, agents):
    command = [sys.executable, __file__, "--only", path, "--agents", str(agents)]
    return subprocess.check_output(command, text=True).strip()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=int, nargs="+", default=[100, 2000, 20_000])
    parser.add_argument("--only", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.only:
        return measure(args.only, args.agents[0])
    print("| Format | Agents | File | Write | Read |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for extension in EXTENSIONS:
            path = Path(folder, f"graph.{extension}")
            for agents in args.agents:
                write, read = in_fresh_process(path, agents), in_fresh_process(path, 0)
                size = f"{path.stat().st_size / 1e3:,.0f} kB"
                print(f"| {extension} | {agents:,} | {size} | {write} | {read} |", flush=True)


if __name__ == "__main__":
    main()
