"""Every process and thread is recorded, or named as missing."""

import collections
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support import (
    ROOT,
    TIMELOOM,
    diagnostics,
    events,
    named,
    namespaces,
    need,
    nvtx_python,
    only,
    peak_memory,
    profile,
    program,
    range_counts,
    run,
    table,
    tool,
)

WAYS = [
    "fork",
    "raw clone",
    "vfork",
    "no descriptors",
    "exec from a thread",
    "execl",
    "execlp",
    "execle",
    "execv",
    "execvp",
    "execve",
    "execvpe",
    "fexecve",
    "execveat",
    "posix_spawn",
    "posix_spawnp",
    "system",
    "popen",
]


@pytest.mark.parametrize("environment", [[], ["cleared"]])
@pytest.mark.parametrize("sources", ["nvtx", "nvtx,osrt"])
def test_every_way_to_start_a_child_is_followed(sources, environment):
    profile("-t", sources, program("children"), "every-way", *environment)
    assert range_counts() == {":parent": 1, **{f":{way}": 3 for way in WAYS}}
    assert len({row["PID"] for row in events("annotate")}) == len(WAYS) + 1
    assert "process_not_recorded" not in diagnostics()
    assert not [row for row in events("osrt") if row["State"] and row["Name"] != "pthread_join"]


def test_the_tree_is_recorded_even_when_nothing_is_traced():
    profile("-t", "none", "sh", "-c", f"env -i {program('threads')} at-once 4; exit 3", code=3)
    processes = table("process_list")
    shell, last = processes[0], processes[-1]
    assert (shell["Name"], shell["Outcome"]) == ("sh", "exit 3")
    assert (last["Name"], last["Parent PID"], last["Threads"], last["Outcome"]) == (
        "threads",
        shell["PID"],
        5,
        "exit 0",
    )
    assert only(named(processes, "env"))["Outcome"] == "exec"
    assert range_counts() == {}


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_python_with_the_nvtx_package_and_multiprocessing(method):
    result = profile(
        "--trace=nvtx,osrt", "--stats=true", nvtx_python(), ROOT / "tests/programs/pool.py", method
    )
    assert result.stdout.startswith("506\n")
    assert "pool:task" in result.stdout
    assert range_counts() == {"pool:task": 12, ":map": 1, ":whole": 1}
    recorded = events("nvtx")
    parent = only(named(recorded, "map"))
    assert parent["payload"] == 12
    for task in named(recorded, "task"):
        assert task["PID"] != parent["PID"]
        assert (task["category_name"], task["color"][-6:]) == ("work", "008000")
        assert parent["Start (ns)"] < task["Start (ns)"] < task["End"] - 2e6 < parent["End"]
    assert named(recorded, "summed")


@pytest.mark.parametrize("parent", [[], ["sh", "-c", '"$@"; true', "sh"], ["children", "spawn"]])
def test_a_static_program_is_named(parent):
    start = [program(word) if word == "children" else word for word in parent]
    result = profile(*start, program("ending_static"), "return", 5)
    assert result.stdout == "done\n"
    message = only(named(table("diagnostics"), "process_not_recorded"))["Message"]
    assert "ending_static" in message
    assert "statically" in message
    assert message in result.stderr
    assert only(named(table("process_list"), "ending_static"))["Duration (ns)"] >= 0


def test_a_setuid_program_is_named():
    need(os.geteuid() == 0, "root, to make a setuid program")
    copy = shutil.copy(program("ending"), "./privileged")
    os.chown(copy, 65534, 65534)
    os.chmod(copy, 0o4755)
    assert profile("sh", "-c", "./privileged return 5; true").stdout == "done\n"
    assert "setuid" in only(named(table("diagnostics"), "process_not_recorded"))["Message"]


def test_a_child_in_a_pid_namespace_is_recorded_and_one_in_a_network_namespace_is_reported():
    profile(*namespaces("--pid", "--fork"), program("ending"), "return", 5)
    assert range_counts()[":step"] == 5
    assert profile(*namespaces("--net"), program("ending"), "return", 5).stdout == "done\n"
    assert diagnostics()["recorder_unreachable"] == 1


def test_a_recorder_inside_a_recording_keeps_its_own_target():
    profile(TIMELOOM, "profile", "-o", "inner", program("ending"), "return", 5)
    assert range_counts("inner.tloom")[":step"] == 5
    assert range_counts() == {}


def test_50000_threads_are_all_counted_in_bounded_memory():
    # Names take the same memory at any size, but which are needed is a matter of chance.
    start = [TIMELOOM, "profile", "--resolve-symbols=false"]
    few, few_inside = peak_memory(*start, "-o", "few", program("threads"), "many", 5000)
    many, many_inside = peak_memory(*start, "-o", "run", program("threads"), "many", 50000)
    assert range_counts() == {":thread": 50000}
    assert only(table("process_list"))["Threads"] == 50001
    # A few rings may have been filled by then, but nothing is kept for each thread.
    assert int(many_inside) - int(few_inside) < 16000
    assert many - few < 32000


def test_forking_while_other_threads_emit():
    emitted = int(profile(program("threads"), "forking").stdout)
    assert range_counts() == {":busy": emitted, ":child": 500}


def test_ranges_in_the_destructors_of_a_thread_are_recorded():
    profile(program("threads"), "destructors")
    assert range_counts() == {":destructor": 60}
    assert diagnostics() == {"unfinished": 20}
    assert collections.Counter(row["TID"] for row in events("annotate")) == {
        row["TID"]: 4 for row in table("thread_list")[1:]
    }


def test_events_of_a_thread_that_can_get_no_ring_are_counted():
    run(
        "sh",
        "-c",
        f"ulimit -n 64; exec {TIMELOOM} profile -t nvtx -o run {program('threads')} no-descriptors",
    )
    assert range_counts() == {":main": 10}
    assert diagnostics()["dropped_without_ring"] == 10


def test_pushes_that_are_never_popped_do_not_crowd_out_other_ranges():
    profile(program("ending"), "deep", 70000)
    assert range_counts() == {":step": 70000}
    assert diagnostics()["unfinished"] == 70000


def test_eight_ranks_with_one_name_overwrite_nothing():
    def start_all(*flags):
        command = [TIMELOOM, "profile", "-o", "run", *flags, program("ending"), "return"]
        ranks = [
            subprocess.Popen([*command, str(rank + 1)], env={**os.environ, "OMPI_COMM_WORLD_RANK": str(rank)})
            for rank in range(8)
        ]
        return [rank.wait() for rank in ranks]

    assert start_all() == [0] * 8
    assert start_all() == [125] * 8
    profile(program("ending"), "return", 100, env={**os.environ, "PMI_RANK": "3"})
    assert sorted(os.listdir("run")) == [f"rank-{rank}.tloom" for rank in range(8)]
    assert [range_counts(f"run/rank-{rank}.tloom")[":step"] for rank in range(8)] == [
        1,
        2,
        3,
        100,
        5,
        6,
        7,
        8,
    ]
    assert range_counts("run/") == {":outer": 8, ":step": 132}


def test_make():
    for number in range(4):
        Path(f"part{number}.c").write_text(f"int part{number};\n")
    Path("Makefile").write_text("all: part0.o part1.o part2.o part3.o\n")
    profile("--trace=nvtx,osrt", tool("make"), "-j2")
    assert len(list(Path().glob("*.o"))) == 4
    assert len(named(table("process_list"), "as")) == 4
    assert "process_not_recorded" not in diagnostics()


def test_git_gc():
    git = [tool("git"), "-c", "user.name=test", "-c", "user.email=test@example.org"]
    shutil.copytree(ROOT / "src", "src")
    for command in (["init"], ["add", "src"], ["commit", "-m", "first"]):
        run(*git, *command)
    profile("--trace=nvtx,osrt", "git", "gc")
    run("git", "fsck")
    assert any("pack-objects" in row["Command"] for row in table("process_list"))
    written = sum(row.get("bytes", 0) for row in named(events("osrt"), "write"))
    assert written >= only(list(Path(".git").glob("**/*.pack"))).stat().st_size


def test_xz_on_two_threads():
    shutil.copy(TIMELOOM, "data")
    command = [tool("xz"), "-T2", "--block-size=300KiB", "-1", "-k", "data"]
    run(*command)
    expected = Path("data.xz").read_bytes()
    profile("--trace=nvtx,osrt", "--osrt-threshold=0", *command, "-f")
    assert Path("data.xz").read_bytes() == expected
    assert only(table("process_list"))["Threads"] == 3
    assert sum(row.get("bytes", 0) for row in named(events("osrt"), "write") if row["fd"] > 2) == len(
        expected
    )


def test_a_fork_that_cannot_be_recorded_is_reported():
    result = profile("sh", "-c", f"ulimit -f 100; {program('ending')} return 10 | cat")
    assert result.stdout == "done\n"
    assert diagnostics()["fork_not_recorded"] == 2


@pytest.mark.parametrize(("sources", "outcome"), [("osrt", "signal 9"), ("none", "no exit")])
def test_a_killed_grandchild_shows_as_such(sources, outcome):
    profile("-t", sources, "sh", "-c", f"{program('ending')} kill 1; true")
    assert only(named(table("process_list"), "ending"))["Outcome"] == outcome
