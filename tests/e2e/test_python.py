"""Python's frames, its lock, and PyTorch."""

import errno
import sys
from collections import Counter
from pathlib import Path

import pytest
from cpu import METHODS, SOURCES, denied, in_order, line_of, python, sampled, stacks, unprivileged
from gpu import using
from graphs import findings, whatif
from support import ROOT, diagnostics, events, named, nvtx_python, only, profile, range_counts, run, table

VERSIONS = ["3.10", "3.11", "3.12", "3.13", "3.14"]
SCRIPT = SOURCES / "python_work.py"


def interpreter(version):
    return {"3.11": nvtx_python, "3.12": lambda: python("torch")}.get(version, lambda: python(version))()


def place(comment):
    return f"{SCRIPT}:{line_of(SCRIPT.name, comment)}"


def call_sites(call):
    """The innermost line of Python under each such call with a stack, and how many there are."""
    rows = table("call_tree:calls:bottom-up:python:min=0")
    sites, top = {}, None
    for row in rows:
        top = row["Name"] if row["Depth"] == 0 else top
        if top == call and row["Depth"] == 1:
            sites[row["Source"]] = row["Total"]
    return sites


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("version", VERSIONS)
def test_python_frames_are_merged_with_native_ones(version, method):
    sampled(method, interpreter(version), SCRIPT, "mixed")
    constructor = "__init__" if version == "3.10" else "Größe.__init__"
    compressing = [stack for stack in stacks("deflate") if "mixed" in stack]
    # From outside, the last few samples of a call may get the frames that came after it.
    slack = 4 if method == "perf" else 0
    for found, path in [
        (compressing, ["deflate", constructor, "mixed", "<module>"]),
        (stacks("key"), ["key", "numbers", "mixed", "<module>"]),
        (stacks("serve"), ["serve", "run", "mixed"]),
    ]:
        assert sum(in_order(stack, *path) for stack in found) >= max(len(found) - slack, 6)
    assert not any("_PyEval_EvalFrameDefault" in stack[stack.index("key") :] for stack in stacks("key"))
    rows = {row["Source"]: row for row in table("cpu_sample_sum:python:lines")}
    assert rows[place("compressing")]["Self"] >= len(compressing) - slack
    assert rows[place("sorting")]["Total"] >= len(stacks("key")) - slack
    assert rows[place("counting")]["Total"] > 0.8 * len(stacks("count"))
    assert {place("sleeping"): 1} in [call_sites(name) for name in ("clock_nanosleep", "select")]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("version", ["3.10", "3.12", "3.14"])
def test_threads_keep_their_own_frames_and_wait_for_the_gil(version, method):
    sampled(method, interpreter(version), SCRIPT, "threads")
    owners = [{row["TID"] for row in events("cpu") if name in row["stack"]} for name in ("first", "second")]
    assert [len(tids) for tids in owners] == [1, 1] and owners[0] != owners[1]
    rows = {row["TID"]: row for row in table("gil_sum")}
    for [tid] in owners:
        assert (
            rows[tid]["Holding (ns)"] > 0.15e9
            and rows[tid]["Waiting (ns)"] > 0.2e9
            and rows[tid]["Others Waited (ns)"] > 0.2e9
        )
    lock = table("lock_sum")[0]
    assert lock["Lock"] == "GIL" and "python_work.py:" in lock["Waited At"]
    assert all(f"({tid})" in lock["Waiters"] + lock["Holders"] for [tid] in owners)


@pytest.mark.parametrize("method", METHODS)
def test_deep_recursion_a_fork_and_a_stripped_python(method):
    sampled(method, "/usr/bin/python3", SCRIPT, "deep")
    assert Counter(stack.count("descend") for stack in stacks("count")).most_common(1)[0][0] == 200
    sampled(method, "/usr/bin/python3", SCRIPT, "forked")
    assert sum(in_order(stack, "count", "second", "forked") for stack in stacks()) > 20
    sampled(method, "--python-sampling=false", "/usr/bin/python3", SCRIPT, "forked")
    assert stacks() and stacks("count") == []


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("version", ["3.11", "3.13"])
def test_code_and_frames_that_are_freed_all_the_time(version, method):
    sampled(method, interpreter(version), SCRIPT, "churning")
    names = {row["Name"] for row in table("cpu_sample_sum:python") if row["Module"] == "<string>"}
    assert {"made_0"} <= names <= {"<module>", *(f"made_{i}" for i in range(7))}


def test_with_ptrace_and_process_vm_readv_denied():
    sampled("perf", "/usr/bin/python3", SCRIPT, "first", start=denied("ptrace,process_vm_readv"))
    assert len(stacks("first")) > 20


def test_memory_that_may_not_be_read_is_explained_and_timers_need_none():
    with unprivileged(SCRIPT) as user:
        command = ["bin/timeloom", "profile", "-f", "-o", "run", "/usr/bin/python3", SCRIPT.name, "hidden"]
        assert "--sampling-method=timer" in run(*user, *command).stderr
        assert stacks("first") == [] and len(stacks("_PyEval_EvalFrameDefault")) > 100
        run(*user, "./deny", "perf_event_open,ptrace,process_vm_readv", errno.EPERM, *command)
        assert len(stacks("first")) > 20


def test_a_stall_on_the_gpu_leads_to_its_line(on_stand_ins):
    profile(sys.executable, SCRIPT, "stalls", env=using())
    sites = call_sites("cuCtxSynchronize")
    assert sites[place("stalling")] == 3 and 20 < sites[place("polling")] < 2000
    assert call_sites("cuLaunchKernel") == {}
    calls = {row["correlation"]: row for row in named(events("cuda"), "cuCtxSynchronize")}
    assert all(row["correlation"] in calls for row in named(events("stack"), "cuCtxSynchronize"))
    profile(
        "--cudabacktrace=kernel:0,sync:20ms",
        "--python-backtrace=cuda",
        sys.executable,
        SCRIPT,
        "stalls",
        env=using(),
    )
    assert call_sites("cuLaunchKernel") == {place("launching"): 3}
    assert call_sites("cuCtxSynchronize").get(place("polling"), 0) < 5
    profile("--cudabacktrace=none", sys.executable, SCRIPT, "stalls", env=using())
    assert call_sites("cuCtxSynchronize") == {}


TRAINING = SOURCES / "torch_training.py"


@pytest.mark.parametrize("own_profiler", [[], ["profiled"]])
def test_pytorch_gets_ranges_with_no_change_to_the_script(own_profiler):
    Path("sitecustomize.py").write_text("OWNER = 'theirs'")
    alone = run(python("torch"), TRAINING, *own_profiler, env={"PYTHONPATH": "."}).stdout
    assert "theirs" in alone
    assert (
        profile("-e", "PYTHONPATH=.", "--pytorch", python("torch"), TRAINING, *own_profiler).stdout == alone
    )
    counts = range_counts()
    wanted = {
        "Sequential": 5,
        "Linear": 10,
        "Failing": 1,
        "aten::addmm": 10,
        "AddmmBackward0": 10,
        "step": 5,
        "Optimizer.step#SGD.step": 5,
    }
    assert {name: counts.get(f"PyTorch:{name}") for name in wanted} == wanted
    rows = table("nvtx_pushpop_trace")
    assert {row["Lvl"] for row in named(rows, "PyTorch:Sequential")} == {0}
    assert {row["Lvl"] for row in named(rows, "PyTorch:aten::linear")} == {2}
    assert "pop_without_push" not in diagnostics() and all(row["Duration (ns)"] is not None for row in rows)


def test_pytorch_takes_a_part_and_says_when_it_finds_nothing():
    profile("--pytorch", "functions-trace", python("torch"), TRAINING)
    assert set(range_counts()) == {f"PyTorch:{name}" for name in ("Sequential", "Linear", "ReLU", "Failing")}
    script = "import sys; print([entry for entry in sys.path if 'timeloom-' in entry])"
    result = profile("--pytorch", "/usr/bin/python3", "-c", script)
    assert result.stdout == "[]\n" and "No ranges of PyTorch" in result.stderr


@pytest.mark.parametrize("workers", [1, 2])
def test_a_loader_whose_workers_are_slow_is_found_with_the_steps_of_the_loop(workers):
    script = (ROOT / "tests/docs/train.py").read_text()
    Path("train.py").write_text(script.replace("workers=1", f"workers={workers}").replace("0.002", "0.03"))
    profile("--pytorch", python("torch"), "train.py")
    assert len(table("step_trace")) == 20
    loader = only(findings("run.tloom", "-r", "data_loader"))
    assert loader["Gain (%)"] > 50 and "worker" in loader["Evidence"]
    sleeps = 120 * 0.03e9 / workers
    outcome = whatif("run.tloom", "--speedup", "clock_nanosleep=inf")
    assert outcome["Replayed (ns)"] - outcome["Predicted (ns)"] > sleeps / 2
