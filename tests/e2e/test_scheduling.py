"""Thread states, locks, and the stacks of long calls."""

import os

import pytest
from cpu import METHODS, in_order, line_of, sampled
from support import events, named, need, only, program, table


@pytest.mark.parametrize("mode", ["trace", "summary"])
@pytest.mark.parametrize("method", METHODS)
def test_running_preempted_and_blocked(method, mode):
    cpus = sorted(os.sched_getaffinity(0))[:2]
    need(len(cpus) == 2, "two cores")
    sampled(method, "--mode", mode, program("busy"), "states", *cpus)
    rows = table("thread_state_sum")
    assert len(rows) == 4
    for rival in named(rows, "rival"):
        assert 0.29e9 < rival["Running (ns)"] < 0.6e9 and rival["Preempted (ns)"] > 0.2e9
        assert rival["Blocked (ns)"] < 0.5 * rival["Preempted (ns)"]
        assert mode == "summary" or rival["Cores"] == str(cpus[0])
    sleeper = only(named(rows, "sleeper"))
    assert sleeper["Blocked (ns)"] > 0.29e9 and sleeper["Running (ns)"] < 0.05e9 and sleeper["Switches"] >= 10
    if method == "perf":
        assert only(named(rows, "busy"))["Migrations"] >= 6 and sleeper["Migrations"] == 0
    else:
        assert {row["Migrations"] for row in rows} == {None}


def test_the_states_of_a_thread_follow_each_other_with_no_gap():
    sampled("perf", program("busy"), "waits")
    spans = events("sched")
    assert [row["Start (ns)"] for row in spans[1:]] == [row["End"] for row in spans[:-1]]
    assert len(named(spans, "blocked")) >= 250
    row = only(table("thread_state_sum", "run.tloom", "--filter-time=0.1s/0.2s"))
    assert row["Running (ns)"] + row["Preempted (ns)"] + row["Blocked (ns)"] == 100_000_000


@pytest.mark.parametrize("method", METHODS)
def test_a_lock_with_its_waiter_its_holder_and_their_lines(method):
    address = sampled(method, program("busy"), "contend").stdout.strip()
    row = only([row for row in table("lock_sum") if row["Lock"].lower() == address])
    assert row["Waits"] == 3 and row["Total Time (ns)"] > 0.15e9
    assert (
        row["Waiters"] == f"busy ({row['PID']})"
        and row["Holders"].count("hog") == 2
        and "1 more" in row["Holders"]
    )
    assert row["Waited At"] == f"contend (busy.c:{line_of('busy.c', 'the wait')})"
    assert row["Released At"] == f"hog (busy.c:{line_of('busy.c', 'the unlock')})"


def test_calls_over_the_threshold_get_a_stack():
    def sleeps(*flags):
        sampled("perf", *flags, program("busy"), "contend")
        return named(events("stack"), "usleep")

    long = [row for row in sleeps() if row["Duration (ns)"] > 50e6]
    assert len(long) >= 3 and all(row["stack"][0] == "hog" and len(row["stack"]) == 3 for row in long)
    spans = {(row["Start (ns)"], row["End"]) for row in named(events("osrt"), "usleep")}
    assert {(row["Start (ns)"], row["End"]) for row in long} <= spans
    assert all(
        in_order(row["stack"], "contend", "main") for row in named(events("stack"), "pthread_mutex_lock")
    )
    assert sleeps("--osrt-backtrace-threshold=60s") == sleeps("-s", "none") == []
    assert (
        min(row["Duration (ns)"] for row in sleeps("-s", "none", "--osrt-backtrace-threshold=40ms")) >= 40e6
    )
