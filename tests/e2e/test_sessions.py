"""launch, start, stop and the like."""

import json
import os
import signal
import socket
import stat
import subprocess
from pathlib import Path

import cpu
import pytest
import ranks
from sessions import launched, listed, puppet
from support import (
    BUILD,
    PATIENCE,
    TIMELOOM,
    diagnostics,
    events,
    named,
    namespaces,
    need,
    only,
    program,
    range_counts,
    run,
    started,
    table,
    timeloom,
    tool,
    wait_until,
)


def is_finished(file):
    return "file_unfinished" not in diagnostics(file)


def test_each_recording_has_what_happened_between_its_start_and_its_stop():
    with launched() as server:
        server("ranges early 50")
        assert (only(listed())["State"], listed()[0]["PID"]) == ("dormant", server.pid)
        for name, count in [("one", 7), ("two", 300000), ("three", 1)]:
            wait_until(lambda: server("enabled") == 0)
            assert f"{name}.tloom" in timeloom("start", "--session", "web", "-o", name).stderr
            server(f"ranges {name} {count}", "sleep - 5")
            assert only(listed())["File"] == str(Path(f"{name}.tloom").resolve())
            assert f"Wrote {name}" in timeloom("stop", "--session=web").stderr.replace(f"{Path.cwd()}/", "")
            server("ranges between 9", "sleep - 6")
            assert range_counts(f"{name}.tloom") == {f":{name}": count}
            assert len(named(events("osrt", f"{name}.tloom"), "nanosleep")) == 1
            assert not [row for row in table("diagnostics", f"{name}.tloom") if row["Severity"] == "warning"]
        server.finish()
    assert listed() == []
    assert sorted(path.name for path in Path().glob("*.tloom")) == ["one.tloom", "three.tloom", "two.tloom"]


def test_times_count_from_the_start_and_two_recordings_share_one_clock():
    with launched() as server:
        for name in ["a", "b"]:
            server("sleep - 400")
            timeloom("start", "-o", name)
            server(f"ranges {name} 1")
            timeloom("stop")
    window = only(named(events("timeloom", "b.tloom"), "capture"))
    assert window["Start (ns)"] == 0
    assert only(table("process_list", "b.tloom"))["Start (ns)"] < -800e6
    together = {row["Name"]: row["Start (ns)"] for row in table("nvtx_pushpop_trace", "a.tloom", "b.tloom")}
    assert together[":b"] - together[":a"] > 400e6


def test_ranges_across_the_edges_pair_with_no_wrong_pop():
    with launched() as server:
        wait_until(lambda: server("enabled") == 0)
        server("begin unseen")
        timeloom("start", "-o", "a")
        server("ranges inner 1", "end", "begin cut")
        timeloom("stop")
        server("end")
        timeloom("start", "-o", "b")
        assert "cut" not in timeloom("where").stdout
        server("ranges later 1")
        timeloom("stop")
    assert range_counts("a.tloom") == {":inner": 1}
    assert any(
        row["Message"].startswith(":cut:") for row in named(table("diagnostics", "a.tloom"), "unfinished")
    )
    assert "pop_without_push" not in str(diagnostics("a.tloom"))
    assert [(row["Name"], row.get("depth", 0)) for row in events("annotate", "b.tloom")] == [("later", 0)]


@pytest.mark.parametrize("method", cpu.METHODS)
def test_samples_follow_threads_and_children_that_began_while_dormant(method):
    need(method == "timers" or cpu.can("perf events"), "perf events")
    with launched(start=cpu.denied() if method == "timers" else ()) as server:
        ticker = server("child ticker")
        for _ in range(2):
            server("burn - 200")
            timeloom("start", "-f", "-o", "run")
            server("burn_thread - 200", "child brief 100")
            timeloom("stop")
            in_thread = [stack for stack in cpu.stacks("burn") if "burn_in_thread" in stack]
            assert len(in_thread) > 10
            assert all("burn_in_thread" in stack or "in_child" in stack for stack in cpu.stacks("burn"))
            assert {row["PID"] for row in named(events("annotate"), "tick")} == {ticker}
            assert range_counts()[":brief"] == 3
            assert table("thread_state_sum") and table("metric_sum")
            assert min(row["Start (ns)"] for row in events("sched")) >= 0


def test_a_timed_start_waits_prints_its_tables_and_leaves_the_program():
    with launched("-o", "night") as server:
        server("ticker")
        assert ":tick" in timeloom("start", "-d", "0.3", "--stats=true", "--export=json").stdout
        timeloom("start", "-d", "0.1")
        assert only(named(events("timeloom", "night-1.tloom"), "capture"))["Duration (ns)"] == 100e6
        assert Path("night.json").exists()
        assert "not recording" in timeloom("stop", code=1).stderr
        server.finish()


def test_a_start_can_wait_for_a_range():
    with launched("-p", "step") as server:
        server("ranges step 1")
        timeloom("start", "-o", "run", "-c", "nvtx")
        server("ranges outside 1", "begin step", "ranges inside 2", "end", "ranges outside 1")
        wait_until(lambda: only(listed())["State"] == "dormant")
        assert "Wrote" in timeloom("stop").stderr
        server.finish()
    assert range_counts() == {":step": 1, ":inside": 2}


def test_a_start_may_come_before_its_launch():
    timeloom("start", "--session-new", "web", "-o", "run")
    with puppet(TIMELOOM, "launch", "--session", "web") as server:
        server("ranges first 2")
        timeloom("stop")
        server.finish()
    assert range_counts() == {":first": 2}
    with launched():
        assert only(listed())["State"] == "dormant"


def test_a_plain_profile_is_a_session_that_must_be_named():
    with puppet(TIMELOOM, "profile", "-o", "run") as server:
        assert "Add --session profile-" in timeloom("shutdown", code=1).stderr
        server("ranges first 1")
        timeloom("stop", "--session", server.pid)
        timeloom("start", "--session", only(listed())["Name"])
        server("ranges second 1")
        server.finish()
    assert (range_counts(), range_counts("run-1.tloom")) == ({":first": 1}, {":second": 1})


@pytest.mark.parametrize("kill", ["sigterm", "none"])
def test_shutdown_finishes_the_recording_first(kill):
    with launched() as server:
        timeloom("start", "-o", "run")
        server("ranges last 4")
        assert "Wrote" in timeloom("shutdown", "--kill", kill).stderr
        assert listed() == []
        assert server.process.wait(PATIENCE) == 0
        if kill == "none":
            assert server("ranges after 400000", "enabled") == 0
        else:
            assert server.process.stdout.read() == ""
    assert range_counts() == {":last": 4} and is_finished("run.tloom")


def test_cancel_leaves_no_file():
    with launched() as server:
        timeloom("start", "-o", "run")
        timeloom("cancel")
        assert not Path("run.tloom").exists() and only(listed())["State"] == "dormant"
        server.finish()


def test_a_program_takes_recordings_of_itself():
    Path("elsewhere").mkdir()
    with launched() as server:
        assert server("stop") == -1
        assert (server("start"), server("start"), server("ranges own 3", "stop")) == (0, -1, 0)
        assert range_counts("report1.tloom") == {":own": 3} and is_finished("report1.tloom")
        assert server("chdir elsewhere", "start named") == 0
        assert server("save") == -1
        said = server.finish()
    assert "already recording" in said and "--keep-last" in said
    assert is_finished("elsewhere/named.tloom")
    with puppet() as alone:
        assert [alone(verb) for verb in ["start", "stop", "save"]] == [-1, -1, -1]


def test_python_takes_recordings_of_itself(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(BUILD / "lib/python"))
    command = [tool("python3"), cpu.SOURCES / "python_server.py"]
    assert timeloom("launch", *command).stdout.split() == ["True", "False", "False", "False", "ready"]
    assert range_counts("own.tloom") == {":inside": 1}
    assert run(*command).stdout.split() == ["False"] * 4 + ["ready"]


def test_summary_mode_starts_each_recording_from_nothing():
    with launched("--mode=summary") as server:
        for count in [5, 3]:
            timeloom("start", "-f", "-o", "run")
            server(f"ranges step {count}")
            timeloom("stop")
            server("ranges step 100")
            assert range_counts() == {":step": count}
        assert "--mode=summary" in timeloom("start", "--keep-last", "1s", code=1).stderr


def test_the_ranks_on_a_host_share_a_name():
    command = [TIMELOOM, "launch", "--session-new", "job", "--sample=none", program("server"), "stubborn"]
    with started(*ranks.launcher("mpich", 3), *command) as job:
        assert [job.stdout.readline() for _ in range(3)] == ["ready\n"] * 3
        assert [row["Name"] for row in listed()] == ["job.rank-0", "job.rank-1", "job.rank-2"]
        timeloom("start", "-o", "run", "-d", "0.2")
        assert {row["Rank"] for row in table("process_list", "run")} == {0, 1, 2}
        timeloom("shutdown", "--session", "job", "--kill", "sigkill")
        assert listed() == []


def test_of_two_starts_at_once_one_wins():
    with launched() as server:
        starts = [subprocess.Popen([TIMELOOM, "start", "-o", name], stderr=subprocess.PIPE) for name in "ab"]
        results = sorted((start.wait(PATIENCE), start.communicate()[1]) for start in starts)
        assert [code for code, _ in results] == [0, 1]
        assert b"already recording" in results[1][1]
        server.finish()
    assert is_finished(only(list(Path().glob("*.tloom"))))


def test_a_stale_socket_is_explained_and_its_name_is_free():
    with launched() as server:
        timeloom("start", "-o", "run")
        os.kill(server.process.pid, signal.SIGKILL)
        server.process.wait(PATIENCE)
        assert "its recorder was killed" in timeloom("stop", "--session", "web", code=1).stderr
        assert "you have no session web" in timeloom("stop", "--session", "web", code=1).stderr
        assert server("ranges after 10", "start") == -1
    for _ in range(2):
        with launched() as server:
            assert "exists" in timeloom("launch", "--session", "web", "true", code=125).stderr


def test_a_dead_target_leaves_its_recording_and_a_clear_message():
    with launched() as server:
        timeloom("start", "-o", "run")
        server("ranges last 2", "begin open")
        os.kill(server.pid, signal.SIGKILL)
        assert server.process.wait(PATIENCE) == 137
    assert "may have ended" in timeloom("stop", "--session", "web", code=1).stderr
    assert range_counts() == {":last": 2} and is_finished("run.tloom")


def test_a_stopped_recorder_does_not_act_on_a_request_that_was_given_up():
    with launched() as server:
        os.kill(server.process.pid, signal.SIGSTOP)
        assert only(listed())["State"] == "no answer"
        assert "does not answer" in timeloom("start", "--session", "web", code=1).stderr
        os.kill(server.process.pid, signal.SIGCONT)
        assert only(listed())["State"] == "dormant"
        server.finish()


def test_bytes_that_are_no_request_leave_the_session_as_it_was(monkeypatch):
    with launched() as server, socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as silent:
        with monkeypatch.context() as inside:
            inside.chdir(os.environ["TIMELOOM_SESSIONS"])
            silent.connect("web")
            for junk in [b"\xff" * 99, b"\x01\x05", b"GET / HTTP/1.0"]:
                with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as client:
                    client.connect("web")
                    client.send(junk)
                    assert client.recv(100) == b""
        assert only(listed())["State"] == "dormant"
        server.finish()


def test_another_user_can_neither_control_a_session_nor_attach(monkeypatch):
    need(os.geteuid() == 0, "root, to act as another user")
    with cpu.unprivileged(cpu.SOURCES / "knock.py") as as_nobody:
        monkeypatch.setenv("TIMELOOM_SESSIONS", f"{os.getcwd()}/sessions")
        with launched() as server:
            assert stat.S_IMODE(os.stat("sessions").st_mode) == 0o700
            assert "folder of your own" in run(*as_nobody, "bin/timeloom", "shutdown", code=1).stderr
            refusal = run(*as_nobody, "bin/timeloom", "profile", "--pid", server.pid, code=125).stderr
            assert "belongs to the user 0" in refusal
            # The session itself checks too.
            os.chmod("sessions", 0o755)
            os.chmod("sessions/web", 0o777)
            assert run(*as_nobody, "/usr/bin/python3", "knock.py", "sessions/web").stdout == "shut out\n"
            assert run("/usr/bin/python3", "knock.py", "sessions/web").stdout == "answered\n"
            server.finish()


def test_a_full_disk_ends_the_recording_and_not_the_session():
    Path("small").mkdir()
    mount = ["sh", "-c", 'mount -t tmpfs -o size=128k none small && exec "$@"', "-"]
    with launched("--sample=none", start=[*namespaces("--mount"), *mount]) as server:
        timeloom("start", "-o", "small/run")
        wait_until(lambda: server("ranges flood 300000") and only(listed())["State"] == "dormant")
        assert "No space left" in timeloom("stop", code=1).stderr
        assert "No space left" in timeloom("start", "-o", "small/next", code=1).stderr
        timeloom("start", "-o", "run")
        server("ranges fine 3")
        timeloom("stop")
        server.finish()
    assert range_counts() == {":fine": 3}


def test_wrong_calls_say_the_fix():
    assert "letters and digits" in timeloom("launch", "--session-new", "../x", "true", code=125).stderr
    assert "timeloom stop --session web" in timeloom("stop", "web", code=2).stderr
    with launched(), launched(name="other"):
        assert "several sessions" in timeloom("start", code=2).stderr
        assert "Did you mean web" in timeloom("start", "--session", "wen", code=1).stderr
        assert "Create the folder" in timeloom("start", "--session", "web", "-o", "no/run", code=1).stderr
        assert "-p RANGE" in timeloom("start", "--session", "web", "-c", "nvtx", code=1).stderr
        assert "Give it to `timeloom launch`" in timeloom("start", "--session", "web", "-s", "none").stderr
        assert "no --keep-last" in timeloom("save", "--session", "web", code=1).stderr


def test_a_real_server_answers_every_request_through_twenty_recordings():
    """Ordeal 26. bench/sessions.py has the pauses. That program is the server too, under the name of one."""
    os.symlink(run("which", tool("redis-check-rdb")).stdout.strip(), "redis-server")
    with started(
        TIMELOOM,
        "launch",
        "./redis-server",
        "--port",
        0,
        "--unixsocket",
        "redis",
        "--save",
        "",
        stderr=subprocess.DEVNULL,
    ):
        wait_until(Path("redis").exists)
        with started(
            "redis-cli", "-s", "redis", "-r", -1, "-i", 0.001, "incr", "n", stdout=open("replies", "w")
        ) as load:  # noqa: SIM115
            for _ in range(20):
                timeloom("start", "-f", "-o", "run", "-d", "0.05")
            assert load.poll() is None
            timeloom("start", "-f", "-o", "run", "-d", "0.5")
    replies = Path("replies").read_text().splitlines()[:-1]
    assert replies and replies == [str(number + 1) for number in range(len(replies))]
    assert named(events("osrt"), "epoll_wait")
    assert json.loads(
        timeloom("query", "-f", "json", "run.tloom", "SELECT min(start) AS s FROM events").stdout
    ) == [{"s": 0}]
