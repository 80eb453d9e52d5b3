"""What the CUDA probe records of known work."""

import os
import signal
import sqlite3
import time
from pathlib import Path

import pytest
from gpu import SPIN, VERSIONS, call_counts, kernel_counts, problems, record, using, warnings
from support import (
    TIMELOOM,
    events,
    has_begun,
    named,
    only,
    profile,
    profiling,
    program,
    range_counts,
    run,
    shared_traces,
    started,
    table,
    timeloom,
    wait_until,
)

pytestmark = pytest.mark.usefixtures("on_stand_ins")


@pytest.mark.parametrize("version", VERSIONS)
def test_kernels_copies_and_fills_on_each_version_of_cupti(version):
    result = record("basics", version=version, options="shuffle,fleeting_names,room=7")
    assert warnings(result) == []
    assert kernel_counts() == {SPIN: 12}
    assert kernel_counts(report="cuda_gpu_kern_sum:base") == {"spin": 12}
    rows = table("cuda_gpu_trace")
    kernels = named(rows, SPIN)
    assert [(row["Duration (ns)"], row["GrdX"]) for row in kernels] == [
        *[(20_000, 3)] * 10,
        (100_000_000, 1),
        (50_000, 5),
    ]
    shape = ["BlkX", "BlkY", "BlkZ", "Reg/Trd", "DymSMem (MB)", "Device", "Ctx"]
    assert {tuple(row[key] for key in shape) for row in kernels} == {
        (32, 2, 1, 16, 0.001, "Stand-in GPU (0)", 1)
    }
    others = [row for row in rows if row not in kernels]
    assert [(row["Name"], row["Bytes (MB)"], row["SrcMemKd"], row["DstMemKd"]) for row in others] == [
        ("[CUDA memcpy Host-to-Device]", 1, "Pageable", "Device"),
        ("[CUDA memset]", 0.004, "Device", None),
        ("[CUDA memcpy Device-to-Host]", 2, "Device", "Pinned"),
    ]
    assert call_counts()["cuLaunchKernel"] == 12
    assert "cuCtxGetCurrent" not in call_counts()
    assert {row["NVTX Range"]: row["Kern Inst"] for row in table("nvtx_kern_sum")} == {
        ":produce": 11,
        ":consume": 1,
    }
    assert only(events("cupti"))["Name"] == "Compilation"
    assert set(problems()) == ({"cuda_events_not_traced"} if version in ("12.8", "12.9") else set())


@pytest.mark.parametrize("version", ["12.4", "12.8", "13.1"])
def test_a_wait_links_to_the_recording_of_its_event(version):
    record("basics", "--cuda-event-trace=true", version=version, options="shuffle")
    rows = events("cuda")
    first, second = named(rows, "Event record")
    wait = only(named(rows, "Stream wait sync"))
    assert first["event"] != second["event"] == wait["event"]
    assert wait.get("event_use") == second.get("event_use")
    assert ("event_use" in wait) == (version != "12.4")
    call = named(rows, "cuEventRecord")[1]
    assert (second["Start (ns)"], second["correlation"]) == (call["Start (ns)"], call["correlation"])
    # The query that was not ready is no wait.
    assert (
        only(named(rows, "Stream sync"))["correlation"]
        == only(named(rows, "cuStreamSynchronize"))["correlation"]
    )
    assert "event" not in only(named(rows, "Context sync"))


def test_flags_that_add_and_leave_out_records():
    record("basics", "--cuda-trace-all-apis", "--cuda-event-trace=false", "--cuda-flush-interval=0")
    assert call_counts()["cuCtxGetCurrent"] == 1
    assert named(events("cuda"), "Event record") == []
    record("basics", "-t", "nvtx")
    assert table("cuda_api_sum") == []
    record("basics", "-t", "cuda")
    assert (kernel_counts(), range_counts()) == ({SPIN: 12}, {})


def test_the_names_and_facts_of_streams():
    record("basics", options="first_gpu=3")
    keys = ["Name", "Kind", "Priority", "Context Name", "Device Name", "Model"]
    assert [tuple(row[key] for key in keys) for row in table("stream_list")] == [
        ("producer", "non-blocking", 0, "main context", "left", "Stand-in GPU"),
        ("consumer", "blocking", -1, "main context", "left", "Stand-in GPU"),
    ]
    assert {row["UUID"] for row in table("stream_list")} == {"GPU-a3a3a3a3-a3a3-a3a3-a3a3-a3a3a3a3a3a3"}


def test_our_own_thread_is_in_no_table():
    record("steady 30", "--osrt-threshold=0", "--cuda-flush-interval=1")
    assert "timeloom-cuda" not in {
        row["Name"] for row in table("thread_list") if row["TID"] in {call["TID"] for call in events("osrt")}
    }


@pytest.mark.parametrize("options", ["", "runtime"])
def test_calls_of_the_runtime_and_of_the_driver_launch_alike(options):
    record("launches 600", options=options)
    launch = "cudaLaunchKernel" if options else "cuLaunchKernel"
    row = only(table("cuda_kern_exec_sum"))
    assert (row["Count"], row["API Name"]) == (600, launch)
    assert only(table("nvtx_kern_sum"))["NVTX Inst"] == pytest.approx(600, abs=0 if options else 6)


def test_graphs_by_launch_say_what_they_hide():
    record("graphs")
    assert kernel_counts() == {}
    assert [row["Duration (ns)"] for row in events("cuda") if row["Type"] == "graph"] == [302_000] * 3
    notice = timeloom("stats", "-r", "cuda_gpu_kern_sum", "run.tloom").stderr
    assert "906.0 µs" in notice.replace("us", "µs") and "--cuda-graph-trace=node" in notice


@pytest.mark.parametrize("window", [[], ["-c", "cudaProfilerApi", "--capture-range-end=stop"]])
def test_a_replayed_kernel_keeps_the_ranges_of_its_capture(window):
    record("graphs", "--cuda-graph-trace=node", *window)
    assert kernel_counts(report="cuda_gpu_kern_sum:nvtx-name:base") == {"attention/spin": 6, "mlp/spin": 3}
    assert {row["NVTX Range"]: (row["NVTX Inst"], row["Kern Inst"]) for row in table("nvtx_kern_sum")} == {
        ":main": (1, 9),
        ":replay": (3, 9),
        ":layer": (6, 9),
        ":attention": (3, 6),
        ":mlp": (3, 3),
    }
    rows = {row["Range"]: row for row in table("nvtx_gpu_proj_sum")}
    assert [rows[":attention"][key] for key in ("Range Instances", "Avg Range Lvl")] == [3, 3]
    assert rows[":mlp"]["Total Proj Time (ns)"] == 300_000
    assert only(table("cuda_gpu_mem_time_sum"))["Count"] == 3


def test_allocations_and_pools():
    record("memory")
    assert table("gpu_alloc_sum") == []
    record("memory", "--cuda-memory-usage=true", options="shuffle")
    keys = ["Memory", "Allocations", "Releases", "Total (MB)", "Peak (MB)", "At End (MB)"]
    assert [[row[key] for key in keys] for row in table("gpu_alloc_sum")] == [
        ["Device", 3, 1, 7, 6, 3],
        ["Managed", 1, 0, 2.097, 2.097, 2.097],
    ]
    pool = only(named(events("cuda"), "Pool created"))
    assert only([row for row in named(events("cuda"), "Allocation") if "pool" in row])["pool"] == pool["pool"]


@pytest.mark.parametrize("options", ["", "quiet_init"])
def test_unified_memory(options):
    record("memory", options=options)
    assert list(only(table("um_total_sum")).values())[:4] == [2.097, 2.097, None, None]
    record("memory", "--cuda-um-cpu-page-faults=true", "--cuda-um-gpu-page-faults=true", options=options)
    assert list(only(table("um_total_sum")).values())[:4] == [2.097, 2.097, 1, 3]
    assert list(only(table("um_cpu_page_faults_sum")).values()) == [1, "0x401234"]
    assert problems() == {}


def test_unsupported_unified_memory_is_mentioned_only_to_those_who_use_it():
    assert warnings(record("launches 1", options="unified_error=30")) == []
    record("memory", options="unified_error=30")
    assert problems() == {"unified_memory_not_traced": 1}


@pytest.mark.parametrize("options", ["", "shuffle,room=2,hoard"])
def test_two_devices_and_a_copy_between_them(options):
    record("two_devices", options="devices=2," + options)
    assert [(row["Device"], row["Compute (ns)"]) for row in table("gpu_time_sum")] == [(0, 6000), (1, 4000)]
    assert only(named(events("cuda"), "Peer-to-Peer"))["peer_device"] == 1
    assert [(row["Device"], row["UUID"][:6], row["Kind"]) for row in table("stream_list")] == [
        (0, "GPU-a0", "null"),
        (1, "GPU-a1", "null"),
    ]


def test_processes_with_the_same_ids_share_a_gpu_under_different_numbers():
    workload = program("cuda_workload")
    script = f"STAND_IN=devices=2 {workload} two_devices & STAND_IN=first_gpu=1 {workload} launches 50; wait"
    profile("sh", "-c", script)
    assert sorted(row["Count"] for row in table("cuda_kern_exec_sum")) == [2, 3, 50]
    assert sorted((row["Device"], row["UUID"][:6]) for row in table("stream_list")) == [
        (0, "GPU-a0"),
        (0, "GPU-a1"),
        (1, "GPU-a1"),
    ]
    assert len(named([{"Name": row["Metric"]} for row in table("metric_sum")], "gpu.power")) == 2


def test_records_that_come_after_their_threads_died():
    record("threads 40", options="hoard")
    rows = table("nvtx_kern_sum")
    assert [row["Kern Inst"] for row in rows] == [5] * 160
    assert [row["Duration (ns)"] is not None for row in table("thread_list")].count(False) == 0


def test_correlation_ids_that_wrap():
    record("launches 1000", options=f"first_id={2**32 - 500},shuffle")
    # The id 0 is no link.
    assert (kernel_counts(), only(table("cuda_kern_exec_sum"))["Count"]) == ({SPIN: 1000}, 999)


def test_kernel_names_of_every_kind():
    long = "_Z6kernelI" + "".join(f"N7cutlass6Part{i:02}E" for i in range(100)) + "Evv"
    odd = ["_ZN12_GLOBAL__N_14copyIiEEvPT_", "_Znot mangled", '=<b>,"x"\x1b']
    profile(program("cuda_workload"), "named", 40_000, long, *odd, env=using("fleeting_names"))
    counts = kernel_counts()
    assert len(counts) == 40_004 and set(counts.values()) == {1}
    assert {"kernel_39999", "void (anonymous namespace)::copy<int>(int*)", *odd[1:]} <= set(counts)
    assert any(name.endswith("cutlass::Part99>()") for name in counts)
    assert {"kernel", "copy"} <= set(kernel_counts(report="cuda_gpu_kern_sum:base"))


# Real recordings, replayed

EXPORTS = [
    "cuda_graph_rtx3060",
    "four_streams_rtx4060ti",
    "julia_v100",
    "power_iteration_t4",
    "pytorch_2gpu_nccl_after",
    "pytorch_2gpu_nccl_before",
    "unified_memory_rtx4060",
]
SUMMARIES = [
    "cuda_api_sum",
    "cuda_gpu_kern_sum",
    "cuda_gpu_kern_sum:base",
    "cuda_gpu_kern_sum:mangled",
    "cuda_gpu_kern_gb_sum:mangled",
    "cuda_gpu_mem_time_sum",
    "cuda_gpu_mem_size_sum",
    "gpumemsum",
    "cuda_api_gpu_sum:mangled",
    "cuda_kern_exec_sum:mangled",
    "cuda_kern_exec_trace:mangled",
    "cuda_gpu_trace:mangled",
    "cuda_api_trace",
    "gpu_time_sum",
    "um_sum",
    "um_total_sum",
]


def comparable(report, file):
    """Without what a replay cannot repeat: pids, the model of the GPU, thread names, and the time of day."""
    rows = table(report, file)
    starts = [key for key in (rows[0] if rows else []) if key.endswith("Start (ns)")]
    for row in list(reversed(rows)):
        first = rows[0][starts[0]] if starts else 0
        row.update({key: row[key] and row[key] - first for key in reversed(starts)})
        if isinstance(row.get("Device"), str):
            row["Device"] = row["Device"][-3:]
        for key in ["PID", "Pid", "T-Pri", "Thread Name"]:
            row.pop(key, None)
        # Two demanglers spell the same name differently, but they must group alike.
        if report == "cuda_gpu_kern_sum":
            del row["Name"]
    return sorted(rows, key=repr)


@pytest.mark.parametrize(
    ("name", "version"),
    [*[(name, "13.1") for name in EXPORTS], *[("julia_v100", old) for old in VERSIONS[:-1]]],
)
def test_a_replay_gives_the_tables_of_the_import(name, version):
    export = shared_traces() / f"nsys/{name}.sqlite"
    database = sqlite3.connect(f"file:{export}?immutable=1", uri=True)
    calls = "FROM CUPTI_ACTIVITY_KIND_RUNTIME"
    pids = [pid for (pid,) in database.execute(f"SELECT DISTINCT globalTid >> 24 & 0xffffff {calls}")]
    [(first,)] = database.execute(f"SELECT min(start) {calls}")
    # The recording lies ahead, so that all of it is after the start of ours however slow that is.
    base = time.monotonic_ns() + 600 * 10**9 - first
    script = "".join(f"{program('cuda_replay')} export {export} {pid} {base} & " for pid in pids) + "wait"
    result = profile("sh", "-c", script, env=using("devices=2,shuffle,fleeting_names,room=900", version))
    assert warnings(result) == []
    for report in SUMMARIES:
        assert comparable(report, "run.tloom") == comparable(report, export), report
    assert problems().get("work_without_launch") == problems(export).get("work_without_launch")


def test_raw_records_are_saved_and_can_be_replayed():
    profile(program("cuda_workload"), "basics", env=using(TIMELOOM_CUPTI_DUMP="raw"))
    before = [comparable(report, "run.tloom") for report in SUMMARIES]
    profile(program("cuda_replay"), "raw", only(list(Path().glob("raw.*"))))
    assert [comparable(report, "run.tloom") for report in SUMMARIES] == before


def test_the_memory_of_the_target_is_flat():
    export = shared_traces() / "nsys/power_iteration_t4.sqlite"
    database = sqlite3.connect(f"file:{export}?immutable=1", uri=True)
    [(pid, first)] = database.execute(
        "SELECT globalTid >> 24 & 0xffffff, min(start) FROM CUPTI_ACTIVITY_KIND_RUNTIME"
    )
    peaks = []
    for count in (100_000, 1_000_000):
        base = time.monotonic_ns() + 60 * 10**9 - first
        peaks.append(int(profile(program("cuda_replay"), "export", export, pid, base, count).stdout))
        assert count <= sum(kernel_counts().values()) < count + 3689
    # The records of 900,000 kernels take 230 MB.
    assert peaks[1] < peaks[0] + 40_000


# Endings


@pytest.mark.parametrize("how", ["return", "_exit", "signal", "exec", "reset"])
def test_every_record_is_fetched_before_the_end(how):
    record(f"ending {how}", "--cuda-flush-interval=0", code=128 + 9 if how == "reset" else 0)
    assert kernel_counts() == {SPIN: 100}
    assert ("gpu_records_lost" in problems()) == (how == "reset")


def test_work_that_still_runs_at_the_exit_is_counted():
    result = record("ending busy")
    assert (kernel_counts(), problems()) == ({SPIN: 100}, {"gpu_untimed": 1})
    assert "Synchronise" in only(warnings(result))


def test_a_kill_says_from_when_records_are_missing():
    result = record("ending kill", "--cuda-flush-interval=0", options="hoard", code=128 + 9)
    assert kernel_counts() == {}
    assert "may be missing" in only(warnings(result))
    assert "may be missing" in timeloom("stats", "-r", "cuda_gpu_kern_sum", "run.tloom").stderr


@pytest.mark.parametrize("options", ["", "runtime"])
@pytest.mark.parametrize("victim", ["target", "both"])
def test_a_job_that_hangs_on_a_kernel_shows_the_call_that_never_returned(options, victim):
    with profiling(program("cuda_workload"), "hang", env=using(options)) as job:
        assert job.stdout.readline() == "launched\n"
        wait_until(lambda: kernel_counts() == {SPIN: 100})
        job.stdin.write("\n")
        job.stdin.flush()
        waiting = "cudaDeviceSynchronize" if options else "cuCtxSynchronize"
        wait_until(lambda: any(row["Message"].startswith(waiting) for row in table("diagnostics")))
        if victim == "target":
            os.kill(only(table("process_list"))["PID"], signal.SIGKILL)
            assert job.wait() == 128 + 9
    assert kernel_counts() == {SPIN: 100}
    unfinished = [row for row in events("cuda") if row["State"] == "unfinished"]
    assert only(unfinished)["Name"] == waiting
    rows = table("diagnostics")
    lost = only([row for row in rows if "CUPTI still held" in row["Message"]])
    assert (
        max(row["End"] for row in named(events("cuda"), SPIN))
        < lost["Start (ns)"]
        < unfinished[0]["Start (ns)"]
    )


def test_a_signal_that_we_pass_on_comes_after_a_flush():
    with profiling("--cuda-flush-interval=0", program("cuda_workload"), "ending", "wait") as job:
        assert job.stdout.readline() == "launched\n"
        job.terminate()
        assert job.wait() == 128 + 15
    assert kernel_counts() == {SPIN: 100}


def test_forks_before_and_after_cuda_started():
    result = record("forking")
    assert warnings(result) == []
    assert sorted(row["Count"] for row in table("cuda_kern_exec_sum")) == [4, 6]
    assert (range_counts(), problems()) == ({":child": 1}, {"fork_after_cuda": 1})
    assert "spawned" in result.stderr


def test_a_stopped_recorder_does_not_stop_the_program():
    with profiling("--ring-size=4K", program("cuda_workload"), "launches", 3000) as job:
        wait_until(lambda: has_begun() and table("process_list"))
        job.send_signal(signal.SIGSTOP)
        assert float(job.stdout.readline()) > 0


def test_recorded_and_dropped_add_up_with_a_tiny_ring():
    record("launches 3000", "-t", "cuda")
    whole = len(events("cuda"))
    record("launches 3000", "-t", "cuda", "--ring-size=4K")
    assert (len(events("cuda")), problems().get("dropped_events")) == (whole, None)
    record("launches 3000", "-t", "cuda", "--ring-size=4K", "--on-full=drop")
    assert 0 < whole - len(events("cuda")) <= problems()["dropped_events"]


# Capture ranges


@pytest.mark.parametrize("options", ["", "runtime,shuffle"])
@pytest.mark.parametrize(("end", "kernels"), [("stop", 4), ("repeat:2", 8), ("repeat", 12), ("none", 47)])
def test_the_profiler_api_keeps_what_was_launched_in_its_windows(options, end, kernels):
    result = record(
        "windows", "-t", "nvtx", "-c", "cudaProfilerApi", f"--capture-range-end={end}", options=options
    )
    assert result.stdout == "done\n"
    assert kernel_counts() == {SPIN: kernels}
    assert only(table("cuda_kern_exec_sum"))["Count"] == kernels


def test_an_nvtx_window_keeps_its_kernels_too():
    record("windows", "-c", "nvtx", "-p", "step", "--capture-range-end=stop", options="shuffle")
    assert [row["GrdX"] for row in table("cuda_gpu_trace")] == [2] * 4


def test_a_duration_fetches_the_records_before_it_ends_the_program():
    record("steady 100000", "-d", "2", "--cuda-flush-interval=0")
    assert kernel_counts()[SPIN] >= range_counts()[":step"] > 0
    assert "gpu_records_lost" not in problems()


def test_a_window_that_never_opens_is_explained():
    assert "cudaProfilerStart" in only(warnings(record("launches 1", "-c", "cudaProfilerApi")))


def release(job):
    job.stdin.write("\n")
    job.stdin.flush()


def test_a_window_of_two_processes_closes_with_the_last():
    workload = program("cuda_workload")
    run("mkfifo", "first", "second")
    script = f"{workload} windows wait < first & {workload} windows wait < second; wait"
    with (
        profiling("-c", "cudaProfilerApi", "sh", "-c", script) as job,
        open("first", "w", buffering=1) as first,
        open("second", "w", buffering=1) as second,
    ):
        assert [job.stdout.readline(), job.stdout.readline()] == ["started\n"] * 2
        first.write("\n")
        assert job.stdout.readline() == "started\n"
        assert job.poll() is None
        second.write("\n")
        assert job.wait() == 0
    assert len([row for row in table("cuda_gpu_trace") if row["GrdX"] == 2]) == 8


def test_no_rank_ends_its_program_while_another_is_capturing():
    command = [
        TIMELOOM,
        "profile",
        "-o",
        "run",
        "-c",
        "cudaProfilerApi",
        program("cuda_workload"),
        "windows",
        "wait",
    ]
    with started(*command, env=using(RANK="0")) as first, started(*command, env=using(RANK="1")) as second:
        assert first.stdout.readline() == second.stdout.readline() == "started\n"
        wait_until(lambda: len(list(Path("run").glob(".*"))) == 2)
        release(first)
        assert "Wrote" in first.stderr.readline()
        # Its program goes on into the next window.
        assert first.stdout.readline() == "started\n"
        time.sleep(0.5)
        assert first.poll() is None
        assert kernel_counts("run") == {SPIN: 4}
        release(second)
        assert (first.wait(), second.wait()) == (0, 0)
    assert kernel_counts("run") == {SPIN: 8}
    assert sorted(path.name for path in Path("run").iterdir()) == ["rank-0.tloom", "rank-1.tloom"]
