"""Samples, by perf events and by timers, and their stacks."""

import errno
import os
import signal
import time
from collections import Counter
from pathlib import Path

import pytest
from cpu import METHODS, can, denied, in_order, sampled, samples, stacks, unprivileged
from support import (
    TIMELOOM,
    diagnostics,
    events,
    has_begun,
    named,
    namespaces,
    need,
    only,
    peak_memory,
    profile,
    profiling,
    program,
    run,
    shared_traces,
    started,
    table,
    timeloom,
    wait_until,
)

both = pytest.mark.parametrize("method", METHODS)


def busy(method, scenario, *flags, **options):
    return sampled(method, *flags, program("busy"), *scenario.split(), **options)


def totals(report="cpu_sample_sum"):
    return {row["Name"]: row["Total (%)"] for row in table(report)}


def is_whole(stack):
    return stack[-1] in ("_start", "clone3", "clone", "__clone") or stack[-1].startswith("libc.so.6+")


@both
def test_three_quarters_and_one_quarter(method):
    busy(method, "split")
    found = totals()
    assert found["large_part"] == pytest.approx(75, abs=2) and found["small_part"] == pytest.approx(25, abs=2)
    assert sum(row["weight"] for row in samples()) >= 1.8e9
    assert all(map(is_whole, stacks("large_part")))


@both
def test_each_thread_and_program_of_the_tree_gets_its_own(method):
    busy(method, "family")
    spinning = [row for row in samples() if "spin" in row["stack"]]
    assert all(is_whole(row["stack"]) for row in spinning)
    by_thread = Counter()
    for row in spinning:
        by_thread[row["PID"] == row["TID"], row["TID"], "worker" in row["stack"]] += row["weight"]
    assert sorted((is_main, is_worker) for is_main, _, is_worker in by_thread) == [(False, True)] * 2 + [
        (True, False)
    ]
    assert all(time > (0.24e9 if is_main else 0.12e9) for (is_main, _, _), time in by_thread.items())
    assert len(table("process_list")) == 3 and len(table("thread_list")) == 5
    tid = min(tid for is_main, tid, _ in by_thread if not is_main)
    assert totals(f"cpu_sample_sum:tid={tid}")["worker"] > 90


@both
def test_recursion_500_deep_with_no_frame_pointers(method):
    busy(method, "deep 500")
    found = stacks("spin")
    assert len(found) > 20 and {(stack.count("recurse"), stack[-1]) for stack in found} == {(500, "_start")}
    assert totals()["recurse"] <= 100


@both
def test_a_stack_that_is_too_deep_is_marked_as_cut(method):
    busy(method, "deep 6000")
    assert {stack[-1] for stack in stacks("spin")} == {"[cut]"}
    assert "Cut: " in timeloom("stats", "-r", "cpu_sample_sum", "run.tloom").stderr
    assert table("call_tree")[0]["Name"] == "[cut]"


@both
def test_frames_beyond_the_copy_are_read_later_and_said_to_be(method):
    busy(method, "wide")
    found = stacks("wide")
    assert {stack[-1] for stack in found} <= {"_start", "[cut]"} and any(
        in_order(stack, "wide", "main") for stack in found
    )
    assert "Inferred: " in timeloom("stats", "-r", "call_tree", "run.tloom").stderr


@both
def test_a_stack_goes_on_through_a_signal_handler(method):
    busy(method, "signal")
    assert stacks("spin") and all(in_order(stack, "handler", "signalled", "main") for stack in stacks("spin"))


@both
@pytest.mark.parametrize(("scenario", "function"), [("small_stack", "outer"), ("coroutine", "coroutine")])
def test_small_stacks_of_the_programs_own_are_safe(method, scenario, function):
    busy(method, scenario)
    assert len(stacks(function)) > 10


@both
def test_the_vdso_is_unwound_through(method):
    busy(method, "clock")
    assert sum(row["Self (%)"] for row in table("cpu_sample_sum") if row["Module"] == "[vdso]") > 50
    assert totals()["read_clock"] > 90


@both
def test_a_program_that_changes_its_folder_and_user(method):
    need(os.geteuid() == 0, "root")
    busy(method, "user")
    assert len(stacks("outer")) > 20


def test_a_static_program_is_sampled_from_outside():
    sampled("perf", "sh", "-c", f"{program('busy_static')} family; true")
    assert len({row["TID"] for row in samples() if in_order(row["stack"], "spin", "outer")}) == 3
    assert len(table("thread_state_sum")) >= 5


def test_threads_in_another_pid_namespace_have_one_track():
    sampled("perf", *namespaces("--pid", "--fork"), program("busy"), "spin", 300)
    assert {(row["PID"], row["TID"]) for row in samples() if "spin" in row["stack"]} == {(1, 1)}
    assert len(named(table("thread_list"), "busy")) == 1


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        (errno.EPERM, "--cap-add PERFMON"),
        (errno.EACCES, "perf_event_paranoid is"),
        (errno.ENOENT, "no such perf event"),
        (errno.ENOSYS, "CONFIG_PERF_EVENTS"),
    ],
)
def test_a_refusal_gets_timers_their_real_rate_and_advice_that_fits(error, advice):
    start = [*denied(error=error), TIMELOOM]
    result = run(*start, "profile", "-o", "run", program("busy"), "spin", 400)
    message = only(named(table("diagnostics"), "perf_refused"))["Message"]
    assert advice in message and message in result.stderr
    assert int(message.split("reached ")[1].split()[0]) == pytest.approx(len(samples()) / 0.4, rel=0.15)
    assert advice in run(*start, "status").stdout


@pytest.mark.parametrize("kernel", [[], ["setarch", "--uname-2.6"]])
def test_timers_interrupt_no_wait(kernel):
    assert busy("timers", "waits", start=kernel).stdout == "0\n"
    assert len(stacks("spin")) > 10


def test_on_an_old_kernel_waits_hold_the_timers_signal_back():
    command = [*denied(), TIMELOOM, "profile", "-o", "run", program("busy"), "waits"]
    with started("setarch", "--uname-2.6", *command) as job:
        wait_until(lambda: has_begun() and table("process_list"))
        pid = only(table("process_list"))["PID"]
        while job.poll() is None and Path(f"/proc/{pid}").exists():
            run("kill", "-URG", pid, code=None)
        assert job.stdout.read() == "0\n"


def test_a_program_that_takes_the_timers_signal_gets_only_its_own():
    assert busy("timers", "own_signal").stdout == "1 1\n"
    assert diagnostics()["timer_displaced"] == 1
    assert stacks("spin") == stacks("outer") != []


@pytest.mark.parametrize(
    "calls", ["none", "ptrace,process_vm_readv", "perf_event_open,ptrace,process_vm_readv"]
)
def test_with_no_privilege(calls):
    need(
        can("perf events") and int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) == 2,
        "a paranoid level of 2",
    )
    with unprivileged(program("busy")) as user:
        start = [*user, "./deny", calls, errno.EPERM, "bin/timeloom", "profile", "-o", "run"]
        result = run(*start, "--sample=system-wide", "./busy", "deep", 100)
        assert "Only the program's own processes" in result.stderr
        assert ("perf_refused" in diagnostics()) == calls.startswith("perf")
        assert {(stack.count("recurse"), stack[-1]) for stack in stacks("spin")} == {(100, "_start")}
        assert only(table("thread_state_sum"))["Running (ns)"] > 0.19e9
        notices = timeloom("stats", "-r", "cpu_sample_sum", "run.tloom").stderr
        assert ("Time in the kernel has no samples" in notices) != calls.startswith("perf")


def test_little_locked_memory_is_enough():
    need(can("perf events"), "perf events")
    with unprivileged(program("busy")) as user:
        run(*user, "prlimit", "--memlock=0", "bin/timeloom", "profile", "-o", "run", "./busy", "spin", 200)
        assert "perf_refused" not in diagnostics() and stacks("outer")


def test_kernel_stacks_have_names_and_no_addresses():
    need(can("kernel stacks"), "the right to sample the kernel")
    sampled("perf", "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=100")
    assert totals()["vfs_read"] > 50
    assert not any("0xFFFF" in name.upper().replace("0X", "0x") for name in totals())


def test_the_whole_system_includes_a_process_that_was_there_before():
    need(can("system-wide"), "the right to sample the whole system")
    with started(program("busy"), "spin", 100000) as other:
        time.sleep(0.1)
        profile("--sample=system-wide", "--cpuctxsw=system-wide", "sleep", 0.5)
        assert totals(f"cpu_sample_sum:pid={other.pid}")["outer"] > 90
        assert only([row for row in table("thread_state_sum") if row["PID"] == other.pid])["Name"] == "busy"
        profile("--sample=system-wide", "sleep", 0.2)
        assert [row["Name"] for row in table("thread_state_sum")] == ["sleep"]


def test_flags_for_the_rate_and_the_unwinder():
    busy("perf", "spin 300", "--sampling-frequency=200", "-b", "none")
    assert {row["weight"] for row in samples()} == {5_000_000}
    assert {tuple(stack) for stack in stacks("spin")} <= {("spin",), ("churn", "spin")} and stacks("spin")
    busy("perf", "spin 100", "-s", "none")
    assert (samples(), len(table("thread_state_sum"))) == ([], 1)
    busy("perf", "spin 100", "--sampling-method=timer", "--cpuctxsw=none", "--metrics-frequency=0")
    assert set(diagnostics()) == {"sampling_rate"} and stacks("outer")
    assert table("thread_state_sum") == table("metric_sum") == []


@both
def test_only_a_capture_window_has_samples(method):
    busy(method, "spin 2000", "--delay=0.2", "--duration=0.2")
    times = [row["Start (ns)"] for row in samples()]
    assert times and min(times) >= 0.2e9 and max(times) <= 0.4e9


def test_lost_samples_are_counted():
    need(can("perf events"), "perf events")
    with profiling(
        "--sampling-frequency=2000",
        "sh",
        "-c",
        f"read go; {program('busy')} spin 500; echo; read go; {program('busy')} spin 50",
    ) as job:
        wait_until(lambda: has_begun() and table("process_list"))
        job.send_signal(signal.SIGSTOP)
        print(file=job.stdin, flush=True)
        job.stdout.readline()
        job.send_signal(signal.SIGCONT)
        wait_until(samples)
        print(file=job.stdin, flush=True)
        job.wait()
    lost = diagnostics()["samples_lost"]
    assert lost > 500 and len(samples()) + lost >= 1000


def test_memory_does_not_grow_with_samples():
    need(can("perf events"), "perf events")
    command = [
        TIMELOOM,
        "profile",
        "-f",
        "-o",
        "run",
        "--sampling-frequency=10000",
        "--resolve-symbols=false",
        program("busy"),
        "spin",
    ]
    few, many = (peak_memory(*command, milliseconds)[0] for milliseconds in (500, 3000))
    assert many - few < 6000


def test_the_tree_from_the_top_and_from_the_bottom():
    busy("perf", "deep 3")
    down = [(row["Depth"], row["Name"].strip()) for row in table("call_tree:min=50")]
    assert [depth for depth, _ in down] == list(range(len(down)))
    assert [name for _, name in down][-6:] == ["main", "recurse", "recurse", "recurse", "spin", "churn"]
    up = table("call_tree:bottom-up:min=50")
    assert [row["Name"].strip() for row in up] == [name for _, name in reversed(down)]
    rows = table("call_tree:min=0")
    assert (
        sum(row["Self"] for row in rows)
        == sum(row["Total"] for row in rows if row["Depth"] == 0)
        == len(samples())
    )


@pytest.mark.readers
def test_the_samples_and_states_of_an_export():
    export = shared_traces() / "nsys/power_iteration_t4.sqlite"
    rows = table("cpu_sample_sum", export)
    assert (
        sum(row["Self"] for row in rows)
        == len([row for row in events("cpu", export) if row.get("weight") and "stack" in row])
        > 0
    )
    assert {row["Preempted (ns)"] for row in table("thread_state_sum", export)} == {None}
    assert table("call_tree:calls", export)


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--sample=tree", "process-tree"),
        ("--sampling-frequency=0", "Hz"),
        ("--backtrace=dwraf", "dwarf"),
        ("--cudabacktrace=sync:soon", "nanoseconds"),
        ("--sysfs-root=/no/such", "no folder"),
        ("--debug-symbols=/no/such", "no folder"),
        ("--mode=short", "summary"),
        ("--pytorch=all", "modules"),
        ("--sampling-period=0", "count"),
        ("--cpu-counters=page-fualts", "nearest names are page-faults"),
        ("--sampling-trigger=zzzzzzzz", "nearest names"),
        ("--cpu-counters=" + ",".join("abcdefghi"), "8 names at most"),
    ],
)
def test_a_wrong_flag_is_refused_before_the_program_starts(flag, words):
    result = profile(flag, "echo", "started", code=125)
    assert result.stdout == "" and words in result.stderr
