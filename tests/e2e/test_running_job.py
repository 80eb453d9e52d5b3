"""profile --pid, and where."""

import os
import signal
from pathlib import Path

import cpu
import pytest
from sessions import launched, places, puppet, where
from support import (
    BUILD,
    PATIENCE,
    TIMELOOM,
    diagnostics,
    events,
    has_begun,
    named,
    need,
    only,
    started,
    table,
    timeloom,
    tool,
    wait_until,
)


def attached(method, pid, *flags):
    need(method != "perf" or cpu.can("perf events"), "perf events")
    refusal = {"perf": [], "ptrace": cpu.denied(), "nothing": cpu.denied("perf_event_open,ptrace")}[method]
    return started(*refusal, TIMELOOM, "profile", "-o", "run", "--pid", pid, *flags)


def traits(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    kept = [line for line in lines if line.startswith(("TracerPid", "SigBlk", "SigCgt", "SigIgn", "Threads"))]
    return kept, os.listdir(f"/proc/{pid}/fd"), "timeloom" in Path(f"/proc/{pid}/maps").read_text()


@pytest.mark.parametrize("method", ["perf", "ptrace"])
def test_attaching_records_a_process_its_threads_and_children_and_leaves_them(method):
    with puppet() as server:
        ticker = server("poller", "child ticker")
        before = traits(server.pid)
        with attached(method, server.pid) as recorder:
            wait_until(has_begun)
            server("burn - 400", "burn_thread - 400")
            child = server("child brief 2500")
            recorder.send_signal(signal.SIGINT)
            said = recorder.communicate()[1]
            assert recorder.returncode == 0
        assert traits(server.pid) == before
        assert server("interruptions") == 0
        os.kill(ticker, 0)
    assert "`timeloom launch`" in said and "warning" not in said
    for caller in ["main", "burn_in_thread", "in_child"]:
        assert len([stack for stack in cpu.stacks("burn") if caller in stack]) > 5
    seconds = sum(row["weight"] for row in cpu.samples() if "burn_in_thread" in row["stack"]) / 1e9
    assert 0.25 < seconds < 0.55
    assert {row["PID"] for row in table("process_list")} == {server.pid, ticker, child}
    assert "process.rss" in {row["Metric"] for row in table("metric_sum")}
    assert {server.pid, ticker} <= {row["PID"] for row in events("sched")}


@pytest.mark.parametrize("method", ["perf", "ptrace"])
def test_attaching_reads_pythons_frames(method):
    Path("spin.py").write_text("def spin():\n    print(flush=True)\n    while True: pass\nspin()\n")
    with started(cpu.python("3.13"), "spin.py") as script:
        script.stdout.readline()
        with attached(method, script.pid, "-d", 1) as recorder:
            assert recorder.wait(PATIENCE) == 0
        assert script.poll() is None
    assert any(name.startswith("spin") for stack in cpu.stacks() for name in stack)


def test_attaching_ends_with_the_process_and_says_what_needs_a_launch():
    with puppet() as server, attached("nothing", server.pid, "-t", "cuda,nvtx") as recorder:
        wait_until(has_begun)
        server("burn - 300")
        server.finish()
        said = recorder.communicate()[1]
    assert "left out: cuda, nvtx" in said and "ptrace is refused too" in said
    assert table("metric_sum") and "file_unfinished" not in diagnostics()


def test_a_wrong_pid_gets_the_cause():
    with puppet() as server:
        server("ticker")
        thread = only([tid for tid in os.listdir(f"/proc/{server.pid}/task") if int(tid) != server.pid])
        assert f"--pid {server.pid}" in timeloom("profile", "--pid", thread, code=125).stderr
        assert "one of the two" in timeloom("profile", "--pid", server.pid, "true", code=125).stderr
        server.finish()
    assert "there is no process" in timeloom("profile", "--pid", server.pid, code=125).stderr
    assert "pgrep" in timeloom("profile", "--pid", "redis", code=125).stderr
    assert not list(Path().glob("*.tloom"))


def stuck_threads(rows):
    return [place for place in places(rows).values() if "get_stuck" in place.get("frame", [])]


def test_where_shows_a_deadlock_in_a_recording_that_grows():
    with puppet(TIMELOOM, "profile", "-o", "run") as server:
        server("begin step", "deadlock - 3")
        for target in [["run.tloom"], [], ["--pid", server.pid]]:
            stuck = stuck_threads(where(*target))
            assert [(place["range"], place["call"]) for place in stuck] == [
                (["checkpoint"], ["pthread_mutex_lock"])
            ] * 3
        text = timeloom("where").stdout
    assert "3 threads" in text and text.count("get_stuck") == 1
    assert "in step for" in text and "puppet.c:" in text


def test_the_tables_and_the_analysis_of_a_deadlock_have_its_waits():
    with puppet(TIMELOOM, "profile", "-o", "run") as server:
        server("deadlock - 2")
        wait_until(lambda: "The job may have hung" in timeloom("analyze", "run.tloom", code=None).stderr)
    assert only(table("lock_sum"))["Waits"] == 2


def test_where_needs_only_the_file_as_for_another_host_or_a_killed_job():
    with puppet(TIMELOOM, "profile", "-o", "run") as server:
        server("deadlock - 1")
        wait_until(lambda: has_begun() and len(named(events("timeloom"), "waiting")) >= 2)
    assert only(stuck_threads(where("run.tloom")))["call"] == ["pthread_mutex_lock"]


@pytest.mark.parametrize("has_session", [False, True])
def test_where_finds_stacks_with_no_recording_and_interrupts_no_wait(has_session):
    with launched() if has_session else puppet() as server:
        server("deadlock - 2", "poller")
        stuck = stuck_threads(where("--pid", server.pid))
        assert len(stuck) == 2
        assert all(
            cpu.in_order(place["frame"], "take_lock_with_array", "get_stuck", "start_thread")
            for place in stuck
        )
        assert server("interruptions") == 0
        assert "Wrote" not in server.finish()
    assert os.listdir() == ["said"]


def test_where_shows_pythons_frames(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(BUILD / "lib/python"))
    with started(tool("/usr/bin/python3"), cpu.SOURCES / "python_server.py") as script:
        while script.stdout.readline() != "ready\n":
            pass
        wait_until(lambda: Path(f"/proc/{script.pid}/syscall").read_text().startswith("0 "))
        frames = [
            row["Details"]
            for row in where("--pid", script.pid)
            if row["Name"].startswith("wait_for_requests")
        ]
    assert only(frames).startswith("python_server.py:")
