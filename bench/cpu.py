"""The CPU side, beside Debian's perf and conda-forge's py-spy."""

import os
import statistics
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from measuring import BUILD, RECORD, TIMELOOM, expect_ranges, measure, program, row, table

ROOT = Path(__file__).resolve().parents[1]
BUSY = str(BUILD / "test-programs/busy")
PERF = ["perf", "record", "-q", "-F", "1000", "-e", "cpu-clock", "--call-graph", "dwarf", "-o", "perf.data"]
COMPILE = [
    "g++",
    "-std=c++20",
    "-O2",
    f"-I{ROOT}/src",
    "-c",
    f"{ROOT}/src/trace/secrets.cpp",
    "-o",
    "/dev/null",
]
PYTHON = ["/usr/bin/python3", str(ROOT / "bench/python_work.py")]
GIT = [
    "git",
    "-C",
    str(ROOT),
    "-c",
    "pack.threads=1",
    "log",
    "-p",
    "--word-diff",
    "-C",
    "-C",
    "-40",
    "--output=/dev/null",
]


def sample_counts() -> tuple[int, int]:
    """Of all samples, and of those whose stack is cut."""
    roots = [entry for entry in table("call_tree:min=0") if entry["Depth"] == 0]
    return sum(entry["Total"] for entry in roots), sum(
        entry["Total"] for entry in roots if entry["Name"] == "[cut]"
    )


def perf_counts() -> tuple[int, int]:
    stacks = (
        measure("perf", "script", "--no-inline", "--max-stack=4096", "-F", "ip,sym")
        .output.strip()
        .split("\n\n")
    )
    ends = ("_start", "clone", "__libc_start")
    return len(stacks), sum(
        not any(end in "".join(stack.splitlines()[-2:]) for end in ends) for stack in stacks
    )


def stacks() -> None:
    for name, command in (("g++ -O2", COMPILE), ("python3", PYTHON), ("git", GIT)):
        # As perf's, the file then has only samples.
        measure(*RECORD, "--trace=none", "--cpuctxsw=none", "--metrics-frequency=0", *command)
        measure(*PERF, *command)
        (count, cut), (their_count, their_cut) = sample_counts(), perf_counts()
        whole = 100 - 100 * cut / count
        measured = f"{whole:.1f}% of {count:,}; perf {100 - 100 * their_cut / their_count:.1f}%"
        row(f"Whole stacks, {name}", measured, "at least 97%", whole >= 97)
        size, theirs = (
            Path("run.tloom").stat().st_size / count,
            Path("perf.data").stat().st_size / their_count,
        )
        row(
            "  the whole file, for each sample",
            f"{size:.1f} bytes; perf {theirs:,.0f}",
            "at most 60",
            size <= 60,
        )


def slowdowns(
    command: Sequence[str], tools: Sequence[Sequence[str]], rounds: int
) -> list[tuple[float, float]]:
    """In percent, for each tool: by the program's best round of work, and by the median of its pauses.

    The first includes effects on caches, but a shared machine's speed varies by more than a sampler costs.
    """
    runs: list[list[list[float]]] = [[] for _ in range(len(tools) + 1)]
    for _ in range(rounds):
        for own, tool in zip(runs, [[], *tools]):
            output = subprocess.run([*tool, *command], capture_output=True, text=True, check=False).stdout
            own.append([float(word) for word in output.split("took ")[1].split()[:2]])
    best = [min(run[0] for run in own) for own in runs]
    paused = [statistics.median(run[1] for run in own) for own in runs]
    return [(100 * best[i] / best[0] - 100, 100 * (paused[i] - paused[0])) for i in range(1, len(runs))]


def slowdown() -> None:
    # The empty tool shows the noise.
    ours, theirs, noise = slowdowns([program("native_work")], [RECORD, PERF, []], 15)
    measured = f"{ours[1]:.2f}%; perf {theirs[1]:.2f}%"
    row("Pauses at 1 kHz, native stacks", measured, "at most perf's", ours[1] <= theirs[1])
    row("  slowdown of the best round", f"{ours[0]:.1f}%; perf {theirs[0]:.1f}%; no tool {noise[0]:.1f}%")
    ours, noise = slowdowns(PYTHON, [RECORD, []], 11)
    row("Pauses at 1 kHz, Python stacks", f"{ours[1]:.2f}%", "under 5%", ours[1] < 5)
    row("  slowdown of the best round", f"{ours[0]:.1f}%; no tool {noise[0]:.1f}%")
    spy = [
        f"{os.environ['TIMELOOM_BENCH_TOOLS']}/bin/py-spy",
        "record",
        "-r",
        "1000",
        "-f",
        "raw",
        "-o",
        "spy",
    ]
    modes: list[list[str]] = [[], ["--nonblocking"]]
    for flags in modes if Path(spy[0]).exists() else []:
        [theirs] = slowdowns(PYTHON, [[*spy, *flags, "--"]], 3)
        row(" ".join(["  py-spy", *flags]), f"pauses {theirs[1]:.1f}%, best round {theirs[0]:.1f}%")


def to_table() -> None:
    def delay(record: list[str], *report: str) -> float:
        """The shell's last act is to print the time."""
        ended = int(measure(*record, "sh", "-c", '"$@"; date +%s%N', "sh", *COMPILE).output)
        measure(*report)
        return (time.time_ns() - ended) / 1e6

    ours = min(delay(RECORD, TIMELOOM, "stats", "-r", "cpu_sample_sum", "run.tloom") for _ in range(3))
    theirs = min(delay(PERF, "perf", "report", "--no-inline", "--stdio") for _ in range(3))
    measured = f"{ours:.0f} ms; perf {theirs:.0f} ms, {theirs / ours:.1f} x"
    row("From the target's exit to a printed table", measured, "at least 5 x", theirs >= 5 * ours)


def shares() -> None:
    for method in ("auto", "timer"):
        measure(*RECORD, f"--sampling-method={method}", BUSY, "split")
        found = {entry["Name"]: entry["Total (%)"] for entry in table("cpu_sample_sum")}
        large, small = found["large_part"], found["small_part"]
        is_met = abs(large - 75) <= 2 and abs(small - 25) <= 2
        row(f"75% and 25%, --sampling-method={method}", f"{large}% and {small}%", "within 2 points", is_met)


def summary_mode() -> None:
    peaks = []
    for count in (10**8, 10**9):
        result = measure(*RECORD, "--mode=summary", program("ranges"), "scope", str(count))
        expect_ranges(count)
        peaks.append(result.peak_mb)
    size = Path("run.tloom").stat().st_size
    row(
        "Summary mode, 1e9 ranges: the file",
        f"{size / 1000:.0f} kB, in {result.wall:.0f} s",
        "under 1 MB",
        size < 1e6,
    )
    measured = f"{peaks[0]:.0f} MB and {peaks[1]:.0f} MB"
    row("  memory, at 1e8 and 1e9", measured, "flat (under 1.2 x)", peaks[1] < 1.2 * peaks[0])
