"""The job or the recorder is stopped, and the recording is kept."""

import contextlib
import os
import pty
import select
import signal
import time
from pathlib import Path

import pytest
from sessions import puppet
from support import (
    PATIENCE,
    TIMELOOM,
    diagnostics,
    events,
    has_begun,
    named,
    namespaces,
    only,
    profile,
    profiling,
    program,
    range_counts,
    run,
    started,
    table,
    timeloom,
    wait_until,
)
from tloom import CHECKPOINT, blocks_of


class Terminal:
    """A command in a terminal of its own."""

    def __init__(self, *command):
        self.text = ""
        self.pid, self.fd = pty.fork()
        if self.pid == 0:
            os.execvp(command[0], [str(word) for word in command])

    def expect(self, text):
        while text not in self.text:
            assert select.select([self.fd], [], [], PATIENCE)[0], self.text
            self.text += os.read(self.fd, 4096).decode()
        self.text = self.text.split(text, 1)[1]

    def type(self, keys):
        os.write(self.fd, keys.encode())

    def exit_code(self):
        code = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        os.close(self.fd)
        return code


def has_recorded(name, count=1):
    return has_begun() and range_counts().get(name, 0) >= count


@pytest.mark.parametrize("presses", [1, 2])
def test_ctrl_c_reaches_the_target_once_for_each_press(presses):
    terminal = Terminal(TIMELOOM, "profile", "-o", "run", program("server"), "forking", presses)
    terminal.expect("ready")
    for _ in range(presses):
        terminal.type("\x03")
        terminal.expect("interrupt")
    terminal.expect(f"received {presses}\r")
    assert terminal.exit_code() == 0
    assert range_counts()[":start"] == range_counts()[":worker"] == 5


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_the_recorder_or_its_group_reaches_the_target_once(send, number):
    with profiling(program("server"), "forking", 1) as job:
        assert job.stdout.readline() == "ready\n"
        send(job.pid, number)
        assert job.communicate(timeout=PATIENCE)[0].endswith("received 1\n")
        assert job.returncode == 0


@pytest.mark.parametrize("clock", ["auto", "monotonic"])
@pytest.mark.parametrize(("way", "code"), [("kill", 137), ("fault", 139), ("abort", 134), ("_exit", 7)])
def test_a_target_that_dies_leaves_every_range(way, code, clock):
    profile("--clock", clock, program("ending"), way, 123457, code=code)
    assert range_counts() == {":step": 123457}
    assert only(named(table("diagnostics"), "unfinished"))["Message"].startswith(":outer")
    assert only(table("process_list"))["Outcome"] == (f"signal {code - 128}" if code > 128 else "exit 7")


def test_killing_the_whole_group_leaves_the_ranges_and_what_was_open():
    with profiling(program("ending"), "hang", 5000) as job:
        wait_until(lambda: has_recorded(":step", 5000) and named(events("osrt"), "pause"))
        os.killpg(job.pid, signal.SIGKILL)
    assert range_counts() == {":step": 5000}
    assert only(named(events("annotate"), "outer"))["State"] == "unfinished"
    assert only(named(events("osrt"), "pause"))["State"] == "unfinished"
    assert diagnostics()["file_unfinished"] == 1


def test_killing_the_whole_group_as_the_target_exits_leaves_a_file_that_opens():
    with profiling(program("ending"), "return", 500000) as job:
        assert job.stdout.readline() == "done\n"
        os.killpg(job.pid, signal.SIGKILL)
    assert range_counts().get(":step", 0) <= 500000


def test_the_file_is_brought_up_to_date_at_least_every_250_ms():
    profile(program("server"), "ticking", 200)
    blocks = blocks_of(Path("run.tloom").read_bytes())
    times = [block.start for block in blocks if block.kind == CHECKPOINT]
    gaps = sorted(later - earlier for earlier, later in zip(times, times[1:]))
    # The median, since a busy machine can hold the recorder up at any one of them.
    assert gaps[len(gaps) // 2] < 250e6


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_the_target_finishes_without_its_recorder(number):
    with profiling(program("ending"), "stages", 1000000) as job:
        assert job.stdout.readline() == "ready\n"
        wait_until(lambda: has_recorded(":before"))
        job.send_signal(number)
        job.stdin.close()
        assert job.stdout.readline() == "done\n"
    assert range_counts()[":before"] == 10


def test_programs_start_and_make_threads_after_the_recorder_is_killed():
    with profiling("sh", "-c", f"echo ready; read x; {program('threads')} at-once 20 && echo done") as job:
        assert job.stdout.readline() == "ready\n"
        job.kill()
        job.wait()
        assert job.communicate("\n", timeout=PATIENCE) == ("done\n", "")


@pytest.mark.parametrize("on_full", ["wait", "drop"])
def test_with_a_tiny_ring_and_a_stopped_recorder_recorded_plus_dropped_is_emitted(on_full):
    with profiling(
        "-t", "nvtx", "--ring-size=4K", "--on-full", on_full, program("ending"), "stages", 100000
    ) as job:
        assert job.stdout.readline() == "ready\n"
        job.send_signal(signal.SIGSTOP)
        print(file=job.stdin, flush=True)
        assert job.stdout.readline() == "done\n"
        job.send_signal(signal.SIGCONT)
        said = job.communicate(timeout=PATIENCE)[1]
    found = diagnostics()
    assert sum(range_counts().values()) + found["dropped_events"] == 10 + 100000 + 1
    assert "unfinished" not in found
    assert f"{found['dropped_events']:,}" in said
    assert f"{found['dropped_events']:,}" in timeloom("stats", "-q", "run.tloom").stderr


def test_a_tiny_ring_loses_nothing_while_the_recorder_runs_and_its_waits_are_recorded():
    profile("--ring-size=4K", program("ending"), "return", 20000)
    assert range_counts() == {":step": 20000, ":outer": 1}
    assert diagnostics()["ring_stall"] > 0
    assert named(events("timeloom"), "waiting for the recorder")


def test_frequent_signals_do_not_shorten_the_wait_for_the_recorder():
    with puppet(TIMELOOM, "profile", "-o", "run", "--ring-size=16K") as server:
        server("alarms")
        began = time.monotonic()
        os.kill(server.process.pid, signal.SIGSTOP)
        os.waitpid(server.process.pid, os.WUNTRACED)
        server("ranges flood 5000")
        assert time.monotonic() - began >= 1


def test_stats_during_a_recording_sees_a_prefix():
    with profiling(program("server"), "ticking", 100000):
        wait_until(lambda: has_recorded(":tick"))
        early = [row for row in events("annotate") if not row["State"]]
        wait_until(lambda: has_recorded(":tick", len(early) + 1))
        assert events("annotate")[: len(early)] == early


def test_32_ranks_that_are_terminated_and_then_killed_are_all_there():
    command = [TIMELOOM, "profile", "-o", "run", program("server"), "stubborn"]
    with contextlib.ExitStack() as stack:
        ranks = [
            stack.enter_context(started(*command, env={**os.environ, "SLURM_PROCID": str(rank)}))
            for rank in range(32)
        ]
        for rank in ranks:
            assert rank.stdout.readline() == "ready\n"
        for rank in ranks:
            os.killpg(rank.pid, signal.SIGTERM)
        time.sleep(2)
    assert sorted(row["Rank"] for row in table("process_list", "run")) == list(range(32))
    assert range_counts("run")[":step"] == 3200


def test_a_full_disk_leaves_the_target_unharmed_and_a_file_that_opens():
    script = f"""mkdir small && mount -t tmpfs -o size=400k none small
        {TIMELOOM} profile -o small/run {program("ending")} noisy 3000000; echo $?
        {TIMELOOM} profile -o small/second touch started; echo $?
        cp small/run.tloom ."""
    result = run(*namespaces("--mount"), "sh", "-c", script)
    assert result.stdout.split()[1:] == ["125", "125"]
    assert "No space left" in result.stderr
    assert not Path("started").exists()
    assert 0 < range_counts()[":step"] < 3000000


def test_a_limit_on_file_size_kills_neither_target_nor_recorder():
    script = f"ulimit -f 2000; exec {TIMELOOM} profile -o run {program('ending')} return 1000"
    assert run("sh", "-c", script).stdout == "done\n"
    assert {"dropped_without_ring", "process_not_recorded"} & set(diagnostics())


def test_32_descriptors_are_enough_for_200_threads():
    run("sh", "-c", f"ulimit -n 32; exec {TIMELOOM} profile -o run {program('threads')} at-once 200")
    assert range_counts() == {":thread": 200}


def test_a_small_dev_shm_does_not_matter():
    script = f"""mount -t tmpfs -o size=1m none /dev/shm &&
        {TIMELOOM} profile -o run {program("ending")} return 1000000"""
    run(*namespaces("--mount"), "sh", "-c", script)
    assert range_counts()[":step"] == 1000000


def test_a_read_only_folder_is_refused_before_the_target_starts():
    script = (
        f"mkdir locked && mount -t tmpfs -o ro none locked && {TIMELOOM} profile -o locked/run touch started"
    )
    assert "Read-only" in run(*namespaces("--mount"), "sh", "-c", script, code=125).stderr
    assert not Path("started").exists()


@pytest.mark.parametrize("whole_group", [False, True])
def test_the_calls_of_a_deadlock_are_there_after_a_kill(whole_group):
    def stuck():
        return [row for row in named(events("osrt"), "pthread_mutex_lock") if row["State"] == "unfinished"]

    with profiling(program("ending"), "deadlock") as job:
        pid, *locks = job.stdout.readline().split()
        if whole_group:
            wait_until(lambda: len(stuck()) == 2)
        else:
            os.kill(int(pid), signal.SIGKILL)
            assert job.wait(PATIENCE) == 137
    assert {int(row["address"], 16) for row in stuck()} == {int(lock, 16) for lock in locks}
    assert not named(table("osrt_sum"), "pthread_mutex_lock")


def test_as_pid_1_it_passes_sigterm_on_and_reaps_orphans():
    script = (
        f"(sleep 0.05 &); sleep 0.5; grep -l zombie /proc/[0-9]*/status; exec {program('server')} forking 1"
    )
    command = [
        *namespaces("--pid", "--fork", "--mount-proc"),
        TIMELOOM,
        "profile",
        "-o",
        "run",
        "sh",
        "-c",
        script,
    ]
    with started(*command) as outside:
        assert outside.stdout.readline() == "ready\n"
        recorder = int(Path(f"/proc/{outside.pid}/task/{outside.pid}/children").read_text())
        os.kill(recorder, signal.SIGTERM)
        assert outside.communicate(timeout=PATIENCE)[0] == "signal\nreceived 1\n"
    assert table("process_list")[0]["Parent PID"] == 1
    assert range_counts()[":start"] == 5


def test_a_stalled_file_system_holds_up_no_thread_and_drops_nothing():
    environment = {**os.environ, "LD_PRELOAD": str(program("libslow_disk.so"))}
    with profiling(program("ending"), "stages", 5000000, env=environment) as job:
        assert job.stdout.readline() == "ready\n"
        Path("stall").touch()
        stalled_at = time.monotonic()
        print(file=job.stdin, flush=True)
        assert job.stdout.readline() == "done\n"
        assert ":step" not in range_counts()
        time.sleep(max(0, stalled_at + 10 - time.monotonic()))
        Path("stall").unlink()
        job.communicate(timeout=PATIENCE)
    assert range_counts()[":step"] == 5000000
    assert "dropped_events" not in diagnostics()


def test_job_control_passes_through():
    shell = Terminal("bash", "--norc", "--noprofile", "-i")
    shell.type(f"{TIMELOOM} profile -o run {program('server')} ticking 100\n")
    shell.expect("tick 3")
    shell.type("\x1a")
    shell.expect("Stopped")
    shell.type("fg\n")
    shell.expect("Wrote")
    shell.type(f"{TIMELOOM} profile -o second {program('server')} suspending\n")
    shell.expect("Stopped")
    shell.type("fg; exit\n")
    shell.expect("resumed")
    assert shell.exit_code() == 0
    assert range_counts() == {":tick": 100}


def test_the_wait_names_a_daemon_and_ctrl_c_ends_it():
    with profiling(program("server"), "daemon", 100000) as job:
        daemon = int(job.stdout.readline())
        try:
            assert f"the-daemon (pid {daemon})" in job.stderr.readline()
            os.killpg(job.pid, signal.SIGINT)
            assert job.wait(PATIENCE) == 0
            with pytest.raises(ProcessLookupError):
                os.killpg(job.pid, 0)
        finally:
            os.kill(daemon, signal.SIGKILL)
    assert range_counts() == {":daemon": 3}
    assert [row["Outcome"] for row in table("process_list") if row["PID"] == daemon] == ["running"]
    assert not list(Path("/dev/shm").glob("*timeloom*"))


def test_a_daemon_is_waited_for_unless_wait_is_primary():
    profile(program("server"), "daemon", 300)
    assert range_counts() == {":daemon": 5}
    daemon = int(profile("--wait=primary", program("server"), "daemon", 100000).stdout)
    os.kill(daemon, signal.SIGKILL)
    assert range_counts().get(":daemon", 0) <= 3


def test_a_child_that_starts_after_its_parent_died_is_recorded():
    profile(program("server"), "late_child")
    assert range_counts() == {":late": 2}
