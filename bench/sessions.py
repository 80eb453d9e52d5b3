"""Long-lived programs: dormant probes, starts and stops, the flight recorder, and a real server."""

import contextlib
import os
import shutil
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from measuring import RECORD, TIMELOOM, least_cpu, measure, program, row, table, thread_costs

LAUNCH = [TIMELOOM, "launch", "--session-new", f"bench-{os.getpid()}"]
SESSION = ["--session", LAUNCH[-1]]


@contextlib.contextmanager
def serving(*command: str) -> Iterator["subprocess.Popen[str]"]:
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def dormant() -> None:
    alone, resting = thread_costs(), thread_costs(*LAUNCH)
    for name, what in [
        ("scope", "annotate.h scope"),
        ("registered", "NVTX range with a registered string"),
        ("push_a", "nvtxRangePushA and pop"),
    ]:
        cost = least_cpu(resting[name])
        row(
            f"Dormant: {what}",
            f"{cost:.2f} ns, and {least_cpu(alone[name]):.2f} with no recorder",
            "at most 2 ns",
            cost <= 2,
        )
    empty = thread_costs("env", f"NVTX_INJECTION64_PATH={program('libempty_nvtx_tool.so')}")
    row("  the same with a tool that does nothing", f"{least_cpu(empty['push_a']):.2f} ns")
    row(
        "Dormant: lock and unlock of a free mutex",
        f"{least_cpu(resting['free_lock']):.1f} ns, and {least_cpu(alone['free_lock']):.1f} ns alone",
    )


def pauses() -> None:
    """The floor is as many commands that leave the probes alone, since any process may take its core."""
    with serving(*LAUNCH, program("ticker")) as ticker:

        def longest_tick_ms(*commands: list[str]) -> float:
            assert ticker.stdin and ticker.stdout
            for command in commands:
                subprocess.run([TIMELOOM, *command], check=True, capture_output=True)
                time.sleep(0.1)
            print(file=ticker.stdin, flush=True)
            return int(ticker.stdout.readline()) / 1e6

        longest_tick_ms()
        rounds = [
            (
                longest_tick_ms(["sessions"], ["sessions"]),
                longest_tick_ms(["start", "-f", "-o", "run", *SESSION], ["stop", *SESSION]),
            )
            for _ in range(20)
        ]
    floors, ticks = zip(*rounds)
    row(
        "Longest tick of a server, in 20 starts and stops",
        f"{max(ticks):.2f} ms, and {max(floors):.2f} ms without",
        "under 5 ms",
        max(ticks) < 5,
    )
    row(
        "  the median of the 20",
        f"{statistics.median(ticks):.2f} ms, and {statistics.median(floors):.2f} ms without",
    )


def flight_recorder() -> None:
    def peaks(keep: str, count: int) -> tuple[float, float]:
        """In MB: the recorder's memory, and the folder's files."""
        shutil.rmtree("flight", ignore_errors=True)
        os.mkdir("flight")
        memory = disk = 0
        command = [*RECORD, "-o", "flight/run", "--keep-last", keep, program("ranges"), "scope", str(count)]
        with serving(*command) as recorder:
            while recorder.poll() is None:
                with contextlib.suppress(OSError, IndexError):
                    status = Path(f"/proc/{recorder.pid}/status").read_text()
                    memory = max(memory, int(status.split("VmHWM:")[1].split()[0]))
                    disk = max(disk, sum(path.stat().st_size for path in Path("flight").iterdir()))
                time.sleep(0.02)
        if recorder.returncode != 0:
            sys.exit("the flight recorder failed")
        return memory / 1e3, disk / 1e6

    for keep in ["1s", "10M"]:
        short, long = peaks(keep, 200_000_000), peaks(keep, 1_000_000_000)
        for place, what in enumerate(["memory", "disk"]):
            row(
                f"--keep-last {keep}: {what} at 2e8 and 1e9 ranges",
                f"{short[place]:.1f} MB and {long[place]:.1f} MB",
                "flat",
                long[place] < 1.5 * short[place],
            )


def free_port() -> str:
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        return str(holder.getsockname()[1])


def server() -> None:
    """Three copies of Redis take turns under a load that saturates them. Each request counts itself."""
    # Debian's package of the server would also start it as a service. This is the same program.
    if not os.path.lexists("redis-server"):
        os.symlink(shutil.which("redis-check-rdb") or sys.exit("Redis is not installed"), "redis-server")
    requests, rounds = 30_000, 40
    starts: dict[str, list[str]] = {"alone": [], "recorded": RECORD, "dormant": LAUNCH}
    ports = {name: free_port() for name in starts}
    seconds: dict[str, list[float]] = {name: [] for name in starts}
    with contextlib.ExitStack() as stack:
        for name, start in starts.items():
            process = stack.enter_context(
                serving(*start, "./redis-server", "--bind", "127.0.0.1", "--port", ports[name], "--save", "")
            )
            assert process.stdout
            while "Ready to accept" not in process.stdout.readline():
                pass
        for _ in range(rounds):
            for name, port in ports.items():
                load = ["redis-benchmark", "-p", port, "-n", str(requests), "--csv", "incr", "n"]
                seconds[name].append(
                    requests / float(measure(*load).output.splitlines()[-1].split(",")[1].strip('"'))
                )
        failed = sum(
            requests * rounds - int(measure("redis-cli", "-p", port, "get", "n").output)
            for port in ports.values()
        )
    if not any(
        entry["Name"] == "write" and entry["Num Calls"] >= requests * rounds for entry in table("osrt_sum")
    ):
        sys.exit("the recording lacks requests")
    row("Redis on loopback, alone", f"{requests / statistics.mean(seconds['alone']):,.0f} requests a second")
    for name in ["recorded", "dormant"]:
        losses = [100 * (1 - alone / ours) for alone, ours in zip(seconds["alone"], seconds[name])]
        loss, error = statistics.mean(losses), statistics.stdev(losses) / rounds**0.5
        row(f"  throughput lost, {name}", f"{loss:.1f}%, standard error {error:.1f}", "under 5%", loss < 5)
    row("  requests that failed", str(failed), "none", failed == 0)
