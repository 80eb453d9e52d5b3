"""What the benchmarks share. The build's folder is the first argument of the script."""

import json
import os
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
