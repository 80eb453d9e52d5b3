"""Measures each figure of docs/performance.md beside its target. Usage: run.py BUILD [PART...]"""

import os
import statistics
import sys
import tempfile
from pathlib import Path

from amd import amd_metrics, hip
from analysis import analyze, replay, whatif
from cpu import shares, slowdown, stacks, summary_mode, to_table
from cuda import cuda
from formats import exports, import_sizes, large_import
from functions import function_calls, function_coverage, function_start_and_size
from measuring import (
    RECORD,
    TIMELOOM,
    against_floor,
    best,
    expect_ranges,
    least_cpu,
    measure,
    program,
    row,
    thread_costs,
)
from parallel import many_ranks, parallel_application, parallel_calls, sizes_of_a_job, straggler
from portable import api_calls, frame_memory, frame_rates
from sessions import dormant, flight_recorder, pauses, server

from causal import causal_accuracy, causal_on_timers, causal_slowdown
from viewer import perfetto_loading, viewer_at_scale, viewer_frames

# What samples cost is measured by itself.
RANGES = [*RECORD, "--sample=none"]


def in_thread() -> None:
    def median_wall(name: str) -> float:
        return statistics.median(run["real_time"] for run in recorded[name])

    alone, recorded = thread_costs(), thread_costs(*RANGES)
    if "dropped" in Path("messages").read_text():
        sys.exit("events were dropped")
    floor = least_cpu(recorded["floor_range"])
    row("Floor: two clock reads and two stores", f"{floor:.1f} ns")
    for name, what, limit in [
        ("scope", "annotate.h scope", 1.25),
        ("registered", "NVTX range with a registered string", 1.25),
        ("push_a", "nvtxRangePushA and pop", 1.6),
    ]:
        against_floor(f"{what}, in the thread", least_cpu(recorded[name]), floor, limit)
        wall = median_wall(name)
        row(
            "  median wall time, with waits for the recorder",
            f"{wall:.1f} ns, {wall / median_wall('floor_range'):.2f} x floor",
        )
    row("annotate.h scope with no recorder", f"{least_cpu(alone['scope']):.1f} ns")
    locks = least_cpu(recorded["free_lock"]), least_cpu(alone["free_lock"])
    row("Lock and unlock of a free mutex", f"{locks[0]:.1f} ns, and {locks[1]:.1f} ns alone")


def all_cpu() -> None:
    count = 30_000_000

    def cost(*command: str) -> float:
        return measure(*command, str(count)).cpu * 1e9 / count

    for kind, what in [("scope", "a scope"), ("push_a", "nvtxRangePushA and pop")]:
        pairs = [(cost(program("ranges"), "floor"), cost(*RANGES, program("ranges"), kind)) for _ in range(5)]
        expect_ranges(count)
        floors, costs = zip(*pairs)
        against_floor(f"All CPU time of {what}", min(costs), min(floors), 2.5)


def size_and_reading() -> None:
    count = 10_000_000
    measure(*RANGES, program("ranges"), "random", str(count))
    expect_ranges(count)
    size = Path("run.tloom").stat().st_size / count
    row("File size, random ranges", f"{size:.3f} bytes a range", "at most 3.3", size <= 3.3)
    measure("uftrace", "record", "-d", "calls.data", program("calls"), str(count))
    ours, theirs = (
        best(5, TIMELOOM, "stats", "run.tloom").wall,
        best(3, "uftrace", "report", "-d", "calls.data").wall,
    )
    row(
        "stats of those 1e7, beside uftrace report",
        f"{ours:.3f} s and {theirs:.2f} s, {theirs / ours:.1f} x faster",
        "at least 10 x",
        theirs >= 10 * ours,
    )


def scale() -> None:
    results = []
    for count in (10**7, 10**8):
        recording = best(3, *RANGES, program("ranges"), "scope", str(count))
        expect_ranges(count)
        results.append((recording, best(3, TIMELOOM, "stats", "run.tloom")))
    for name, small, large in zip(("Recording", "stats"), *results):
        row(f"{name} of 1e8 ranges: memory", f"{large.peak_mb:.0f} MB", "under 256 MB", large.peak_mb < 256)
        growth = large.wall / small.wall
        row(
            f"{name} of 1e8 ranges: time",
            f"{large.wall:.2f} s, {growth:.1f} x that of 1e7",
            "linear (under 12 x)",
            growth < 12,
        )
    ends = [(run.ended_at, *map(int, run.output.split())) for run, _ in results]
    row("The target's memory, at 1e7 and 1e8", " and ".join(f"{peak / 1000:.1f} MB" for _, _, peak in ends))
    row(
        "From its exit to the recorder's, at 1e7 and 1e8",
        " and ".join(f"{(end - began) / 1e6:.1f} ms" for end, began, _ in ends),
    )


def start_up() -> None:
    wall = statistics.median(measure(*RECORD, "true").wall for _ in range(21)) * 1000
    row("profile true", f"{wall:.1f} ms", "under 50 ms", wall < 50)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        print(f"{'What':<52} {'Measured':<38} Target")
        for part in (
            in_thread,
            all_cpu,
            size_and_reading,
            scale,
            start_up,
            dormant,
            pauses,
            flight_recorder,
            server,
            function_calls,
            function_coverage,
            function_start_and_size,
            cuda,
            amd_metrics,
            hip,
            api_calls,
            frame_rates,
            frame_memory,
            parallel_calls,
            parallel_application,
            straggler,
            many_ranks,
            sizes_of_a_job,
            stacks,
            slowdown,
            to_table,
            shares,
            summary_mode,
            whatif,
            replay,
            analyze,
            causal_accuracy,
            causal_on_timers,
            causal_slowdown,
            large_import,
            import_sizes,
            exports,
            viewer_at_scale,
            viewer_frames,
            perfetto_loading,
        ):
            if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
                part()


if __name__ == "__main__":
    main()
