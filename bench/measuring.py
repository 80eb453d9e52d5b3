"""What the benchmarks share. The build's folder is the first argument of the script."""

import contextlib
import json
import os
import select
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BUILD = Path(sys.argv[1]).resolve()
TIMELOOM = str(BUILD / "bin/timeloom")
RECORD = [TIMELOOM, "profile", "-f", "-o", "run"]


@dataclass
class Measurement:
    wall: float  # seconds
    cpu: float  # seconds, with all children
    peak_mb: float  # of the largest process
    output: str
    ended_at: int  # CLOCK_MONOTONIC


def measure(*command: str) -> Measurement:
    start = time.monotonic_ns()
    with open("output", "w") as output, open("messages", "w") as messages:
        process = subprocess.Popen(
            ["/usr/bin/time", "-o", "peak", "-f", "%M", *command], stdout=output, stderr=messages
        )
        _, status, usage = os.wait4(process.pid, 0)
    end = time.monotonic_ns()
    if status != 0:
        sys.exit(f"{' '.join(command)} failed:\n{Path('messages').read_text()}")
    peak = int(Path("peak").read_text()) / 1000
    return Measurement(
        (end - start) / 1e9, usage.ru_utime + usage.ru_stime, peak, Path("output").read_text(), end
    )


def best(repeats: int, *command: str) -> Measurement:
    return min((measure(*command) for _ in range(repeats)), key=lambda measurement: measurement.wall)


def signal_session(leader: int, number: int) -> None:
    """A launcher gives each rank a process group of its own."""
    groups = {leader}
    with contextlib.suppress(OSError):
        groups.update(map(int, Path(f"/proc/{leader}/task/{leader}/children").read_text().split()))
    for group in groups:
        with contextlib.suppress(ProcessLookupError):
            if os.getsid(group) == leader:
                os.killpg(group, number)


def in_turns(commands: list[list[str]], seconds: float = 0.04) -> list[float]:
    """How long each ran. A shared machine's speed drifts by far more than 3%, so they take turns."""
    quiet = subprocess.DEVNULL
    jobs = []
    for command in commands:
        jobs.append(subprocess.Popen(command, stdout=quiet, stderr=quiet, start_new_session=True))
        signal_session(jobs[-1].pid, signal.SIGSTOP)
    times = [0.0] * len(jobs)
    while any(job.returncode is None for job in jobs):
        for place, job in enumerate(jobs):
            if job.returncode is not None:
                continue
            ending, start = os.pidfd_open(job.pid), time.monotonic()
            signal_session(job.pid, signal.SIGCONT)
            select.select([ending], [], [], seconds)
            if job.poll() is None:
                signal_session(job.pid, signal.SIGSTOP)
            times[place] += time.monotonic() - start
            os.close(ending)
    if any(job.returncode for job in jobs):
        sys.exit(f"one of these failed: {commands}")
    return times


def program(name: str) -> str:
    return str(BUILD / "bench" / name)


def row(what: str, measured: str, target: str = "", is_met: bool = True) -> None:
    verdict = "met" if is_met else "MISSED"
    print(f"{what:<52} {measured:<38} {target:<19} {verdict if target else ''}".rstrip(), flush=True)


def against_floor(what: str, nanoseconds: float, floor: float, limit: float) -> None:
    row(
        what,
        f"{nanoseconds:.1f} ns, {nanoseconds / floor:.2f} x floor",
        f"at most {limit} x",
        nanoseconds <= limit * floor,
    )


def floor_ns() -> float:
    count = 10_000_000
    return min(measure(program("ranges"), "floor", str(count)).cpu for _ in range(5)) * 1e9 / count


def table(report: str) -> Any:
    return json.loads(measure(TIMELOOM, "stats", "-r", report, "-f", "json", "run.tloom").output)


def expect_ranges(count: int) -> None:
    """A figure means nothing if events were dropped."""
    if sum(entry["Instances"] for entry in table("nvtx_sum")) != count:
        sys.exit(f"the recording does not have its {count} ranges")


def thread_costs(*start: str) -> dict[str, list[dict[str, float]]]:
    """The repeats of each loop of in_thread.cpp."""
    flags = ["repetitions=21", "min_time=0.05", "enable_random_interleaving=true", "format=json"]
    output = measure(*start, program("in_thread"), *(f"--benchmark_{flag}" for flag in flags)).output
    by_name: dict[str, list[dict[str, float]]] = {}
    for entry in json.loads(output)["benchmarks"]:
        if entry["run_type"] == "iteration":
            by_name.setdefault(entry["run_name"], []).append(entry)
    return by_name


def least_cpu(runs: list[dict[str, float]]) -> float:
    return min(run["cpu_time"] for run in runs)
