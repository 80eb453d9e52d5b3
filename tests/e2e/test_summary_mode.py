"""--mode summary keeps statistics for each path, in place of events."""

import os
import signal
from pathlib import Path

import pytest
from cpu import sampled
from gpu import SPIN, call_counts, kernel_counts, record
from support import (
    TIMELOOM,
    diagnostics,
    events,
    named,
    only,
    peak_memory,
    profile,
    profiling,
    program,
    range_counts,
    run,
    table,
    timeloom,
    wait_until,
)

SUMMARY = "--mode=summary"


def paths(source):
    return {row["Path"]: row["Instances"] for row in table(f"path_sum:source={source}")}


def test_ranges_and_calls_by_their_paths():
    profile(SUMMARY, program("loads"))
    assert paths("annotate") == {
        ":all": 1,
        ":all > compute": 2,
        ":all > touch": 1,
        ":all > files": 1,
        ":all > sleep": 1,
    }
    assert range_counts() == {":all": 1, ":compute": 2, ":touch": 1, ":files": 1, ":sleep": 1}
    assert only(named(table("osrt_sum"), "usleep"))["Min (ns)"] >= 0.3e9
    assert {row["Type"] for row in events("annotate")} == {"range"} and all(
        "histogram" in row for row in events("annotate")
    )
    result = timeloom("stats", "run.tloom")
    assert "approximate" in result.stderr and ":all > compute" in result.stdout
    assert "needs single events" in timeloom("stats", "-r", "nvtx_pushpop_trace", "run.tloom").stderr


def test_samples_and_the_stacks_of_calls():
    sampled("perf", SUMMARY, program("busy"), "split")
    assert only(named(table("cpu_sample_sum"), "large_part"))["Total (%)"] == pytest.approx(75, abs=2)
    sampled("perf", SUMMARY, program("busy"), "contend")
    rows = table("call_tree:calls:bottom-up")
    place = rows.index(only(named(rows, "pthread_mutex_lock")))
    assert (rows[place + 1]["Name"].strip(), rows[place + 1]["Total"]) == ("contend", 3)


def test_gpu_work(on_stand_ins):
    record("basics", SUMMARY)
    assert kernel_counts() == {SPIN: 12} and call_counts()["cuLaunchKernel"] == 12
    kernel = only(table("cuda_gpu_kern_sum"))
    assert (kernel["Total Time (ns)"], kernel["Max (ns)"], kernel["Med (ns)"]) == (
        100_250_000,
        100_000_000,
        pytest.approx(20_000, rel=0.01),
    )
    assert len(table("cuda_gpu_mem_time_sum")) == 3 and paths("cuda")[SPIN] == 12


def test_size_and_memory_follow_the_paths_and_not_the_events():
    def measure(count):
        flags = [SUMMARY, "--sample=none", "--metrics-frequency=0"]
        memory, _ = peak_memory(
            TIMELOOM, "profile", "-f", "-o", "run", *flags, program("ending"), "noisy", count
        )
        assert range_counts()[":step"] == count
        return memory, Path("run.tloom").stat().st_size

    (few_memory, few_size), (many_memory, many_size) = measure(300_000), measure(10_000_000)
    assert many_memory - few_memory < 3000 and many_size < few_size + 30_000


def test_many_threads_and_many_names():
    profile(SUMMARY, "-s", "none", program("threads"), "many", 5000)
    assert paths("annotate") == {":thread": 5000}
    profile(SUMMARY, "-s", "none", program("names"), "distinct", 500_000)
    assert range_counts("run.tloom", "--fold-names") == {":op, seq = #": 500_000}


@pytest.mark.readers
def test_a_summary_and_a_trace_are_read_as_one_run():
    for rank, flags in enumerate([[SUMMARY], []]):
        timeloom(
            "profile",
            "-o",
            "run",
            *flags,
            program("ending"),
            "return",
            3000,
            env={**os.environ, "RANK": str(rank)},
        )
    assert range_counts("run")[":step"] == 6000


def test_a_killed_job_keeps_its_summary_and_what_was_open():
    run(TIMELOOM, "profile", "-o", "run", SUMMARY, program("ending"), "kill", 1000, code=128 + 9)
    assert range_counts() == {":step": 1000} and diagnostics()["unfinished"] >= 1
    assert only(list(paths("annotate"))).endswith(" > step")
    with profiling(SUMMARY, program("ending"), "hang", 1000) as job:
        wait_until(
            lambda: (
                Path("run.tloom").exists()
                and diagnostics().get("file_unfinished")
                and range_counts() == {":step": 1000}
            )
        )
        os.killpg(job.pid, signal.SIGKILL)
    assert only(list(paths("annotate"))).endswith(" > step") and "[lost]" not in str(paths("annotate"))
