"""The ordeals of docs/reliability.md, for all sources together in one process, and for each alone."""

import contextlib
import json
import os
import signal
from pathlib import Path

import cpu
import gpu
import portable
import pytest
import rocm
from sessions import places, puppet, where
from support import (
    PATIENCE,
    TIMELOOM,
    diagnostics,
    has_begun,
    namespaces,
    need,
    program,
    run,
    table,
    timeloom,
    wait_until,
)
from tloom import blocks_of

# Each source has one event of this name in each step. HIP and HSA come first, for their newer libstdc++.
UNITS = {
    "hip": "hipModuleLaunchKernel",
    "hsa": "hsa_status_string",
    "annotate": "unit",
    "osrt": "clock_nanosleep",
    "function": "take_step",
    "nvtx": "unit",
    "cuda": "cuLaunchKernel",
    "nccl": "ncclGroupStart",
    "cublas": "cublasZdotu",
    "cudnn": "cudnnCreateTensorDescriptor",
    "roctx": "unit",
    "rccl": "ncclGroupStart",
    "rocdecode": "rocDecDecodeFrame",
    "rocjpeg": "rocJpegStreamParse",
    "vulkan": "vkGetEventStatus",
    "opengl": "glDepthFunc",
    "dx12": "ID3D12Device::GetNodeCount",
    "opencl": "clEnqueueNDRangeKernel",
    "mpi": "MPI_Barrier",
    "ucx": "ucp_tag_recv_nbx",
    "openmp": "parallel",
    "kokkos": "unit",
}
KERNELS = {"cuda": gpu.SPIN, "hip": "simulate", "opencl": "nothing"}
BUILT_IN = ["annotate", "osrt", "function"]


class Sources:
    def __init__(self, names):
        self.names = names
        traced = [name for name in names if name not in ("annotate", "function")] or ["nvtx"]
        self.flags = ["-t", ",".join(traced), *(["--instrument=^take_step$"] if "function" in names else [])]
        self.variables = {"UCX_TLS": "self", "OMP_WAIT_POLICY": "passive", "VKD3D_DEBUG": "none"}
        self.variables |= {"XDG_RUNTIME_DIR": os.getcwd(), **portable.drivers_on_the_cpu()}
        if "nccl" in names:
            self.variables["NCCL_LIBRARY"] = gpu.toolkit("libraries") / "lib/libnccl.so.2"
        if "cudnn" in names:
            self.variables["CUDNN_LIBRARY"] = min(gpu.math_libraries().glob("libcudnn.so.*"))
        if {"hip", "hsa"} & set(names):
            self.variables |= rocm.on_driver(HSA_LIBRARY=rocm.runtimes() / "lib/libhsa-runtime64.so.1")
            del self.variables["STAND_IN_LOG"]
        self.variables["LD_LIBRARY_PATH"] = os.environ["LD_LIBRARY_PATH"]

    def environment(self):
        return ["env", *(f"{name}={value}" for name, value in self.variables.items())]

    @contextlib.contextmanager
    def running(self, *flags, start=(), command="profile", inside=()):
        """It has taken one step."""
        recorder = [TIMELOOM, command, "-f", "-o", "run", *self.flags, *flags]
        with puppet(*start, *self.environment(), *recorder, *inside) as server:
            for name in self.names:
                if name not in BUILT_IN:
                    server(f"load {program(f'ordeals/{name}.so')}")
            server("steps - 1")
            yield server

    def counts(self, file="run.tloom", wanted=UNITS):
        sql = """SELECT source, name, count(*) AS n FROM events
                 WHERE duration >= 0 AND type != 'completion' GROUP BY 1, 2"""
        rows = json.loads(timeloom("query", "-f", "json", file, sql).stdout)
        # OpenMP's regions are named with their place.
        return {
            source: sum(
                row["n"] for row in rows if row["source"] == source and row["name"].split(" in ")[0] == name
            )
            for source, name in wanted.items()
            if source in self.names
        }

    def have(self, steps, file="run.tloom"):
        return self.counts(file) == dict.fromkeys(self.names, steps)

    def assert_whole(self, steps, file="run.tloom"):
        assert self.counts(file) == dict.fromkeys(self.names, steps)
        assert set(self.counts(file, KERNELS).values()) <= {steps}

    def assert_whole_or_told(self, steps):
        """Only a vendor's buffer may take records with it, and the file must then say so."""
        told = {row["Name"] for row in table("diagnostics")}
        for source, count in self.counts().items():
            assert count == steps or (source == "cuda" and count < steps and "gpu_records_lost" in told), (
                source
            )
        for count in self.counts(wanted=KERNELS).values():
            assert count == steps or (count < steps and any("gpu_" in name for name in told))


@pytest.fixture(params=["all", *(pytest.param(name, marks=pytest.mark.alone) for name in UNITS)])
def sources(request, on_stand_ins):
    return Sources(list(UNITS) if request.param == "all" else [request.param])


def test_01_ctrl_c(sources):
    with sources.running() as server:
        server("child ticker", "steps - 19")
        os.killpg(server.process.pid, signal.SIGINT)
        assert server.process.wait(PATIENCE) == 130
    sources.assert_whole_or_told(20)


@pytest.mark.parametrize("ending", ["SIGKILL", "fault", "abort", "_exit"])
def test_02_the_target_dies(sources, ending):
    with sources.running() as server:
        server("steps - 19")
        if ending.startswith("SIG"):
            os.kill(server.pid, getattr(signal, ending))
        else:
            print(ending, file=server.process.stdin, flush=True)
        assert (
            server.process.wait(PATIENCE) == {"SIGKILL": 137, "fault": 139, "abort": 134, "_exit": 3}[ending]
        )
    sources.assert_whole_or_told(20)


def test_03_05_27_all_is_killed_and_the_file_is_read_as_it_grows_and_cut(sources):
    with sources.running() as server:
        server("steps - 19", "deadlock - 1")
        wait_until(lambda: sources.have(20) and ":checkpoint" in str(table("diagnostics")))
    assert sources.have(20)
    assert ["checkpoint"] in [place.get("range") for place in places(where("run.tloom")).values()]
    whole = Path("run.tloom").read_bytes()
    before = dict.fromkeys(sources.names, 0)
    for eighths in range(1, 9):
        Path("cut.tloom").write_bytes(whole[: len(whole) * eighths // 8])
        counts = sources.counts("cut.tloom")
        assert all(before[source] <= count <= 20 for source, count in counts.items())
        before = counts


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_04_the_recorder_dies_or_stops(sources, number):
    with sources.running("--ring-size=16K") as server:
        os.kill(server.process.pid, number)
        assert server("steps - 500", "threads - 3", "child late") != 0
    assert has_begun()


def test_06_16_ranks_with_one_name_get_sigterm_and_then_sigkill(sources):
    with contextlib.ExitStack() as stack:
        ranks = [stack.enter_context(sources.running(start=["env", f"RANK={rank}"])) for rank in range(2)]
        for server in ranks:
            server("steps - 9")
        wait_until(lambda: sources.have(20, "run"))
        for number in [signal.SIGTERM, signal.SIGKILL]:
            for server in ranks:
                os.killpg(server.process.pid, number)
    assert sources.have(20, "run")


def test_07_the_disk_fills_and_dev_shm_is_small(sources):
    Path("small").mkdir()
    mounts = 'mount -t tmpfs -o size=64k none small && mount -t tmpfs -o size=1m none /dev/shm && exec "$@"'
    with sources.running(
        "-o", "small/run", start=[*namespaces("--mount"), "sh", "-c", mounts, "-"]
    ) as server:
        wait_until(
            lambda: server("steps - 20", "ranges flood 50000") and "No space" in Path("said").read_text()
        )
        server("steps - 20", "threads - 2")
        assert timeloom("stats", f"/proc/{server.pid}/cwd/small/run.tloom").returncode == 0
        server.finish(125)


def test_07_descriptors_are_few(sources):
    with sources.running(start=["prlimit", "--nofile=32"]) as server:
        server("threads - 19")
        server.finish()
    sources.assert_whole(20)


def test_08_10_15_threads_on_a_preloaded_jemalloc(sources):
    found = list(Path("/usr/lib").glob("*/libjemalloc.so.2"))
    need(found, "libjemalloc2")
    # That library would bring in the system's libstdc++, which is too old for HIP with or without us.
    newer = [rocm.runtimes() / "lib/libstdc++.so.6"] if "HSA_LIBRARY" in sources.variables else []
    preload = [*newer, found[0], *filter(None, [sources.variables.get("LD_PRELOAD")])]
    with sources.running("-e", f"LD_PRELOAD={':'.join(map(str, preload))}") as server:
        server("threads - 299")
        assert "libjemalloc" in Path(f"/proc/{server.pid}/maps").read_text()
        server.finish()
    sources.assert_whole(300)


def test_09_11_what_a_program_relies_on(sources):
    recorder = [TIMELOOM, "profile", "-f", "-o", "run", *sources.flags]
    assert run(*recorder, program("lookups")).stdout == run(program("lookups")).stdout
    for scenario in ["errno", "eintr", "old-conditions", "small-stack", "cancel"]:
        run(*recorder, program("unchanged"), scenario)


def test_12_the_target_runs_on_after_the_recording(sources):
    with sources.running("--session-new=job") as server:
        server("steps - 9")
        timeloom("shutdown", "--kill=none")
        assert server.process.wait(PATIENCE) == 0
        assert server("steps - 300", "threads - 2") == server.pid
    assert sources.have(10)


def test_13_a_daemon_is_named_and_ctrl_c_ends_the_wait(sources):
    with sources.running() as server:
        daemon = server("steps - 19", "child ticker")
        print("_exit", file=server.process.stdin, flush=True)
        wait_until(lambda: f"(pid {daemon})" in Path("said").read_text())
        os.kill(server.process.pid, signal.SIGINT)
        assert server.process.wait(PATIENCE) == 3
    sources.assert_whole_or_told(20)


def test_14_28_a_scrubbed_environment_a_fork_and_another_folder(sources):
    kept = [f"{name}={os.environ[name]}" for name in ["TIMELOOM_CUPTI", "STAND_IN_CUPTI", "HOME", "PATH"]]
    with sources.running(inside=["env", "-i", *kept, *sources.environment()[1:]]) as server:
        server("steps - 9", "child forked", "chdir /", "steps - 10")
        server.finish()
    sources.assert_whole(20)
    assert sources.counts(wanted={"annotate": "forked"}).get("annotate", 3) == 3


def test_17_a_tiny_ring_and_a_stopped_recorder(sources):
    with sources.running("--ring-size=16K", "--sample=none") as server:
        os.kill(server.process.pid, signal.SIGSTOP)
        server("steps - 999")
        os.kill(server.process.pid, signal.SIGCONT)
        said = server.finish()
    missing = sum(1000 - count for count in sources.counts().values())
    assert missing <= diagnostics()["dropped_events"] and "dropped" in said


def test_18_a_source_that_is_never_used_says_why(sources):
    said = timeloom("profile", "-o", "run", *sources.flags, "true").stderr
    for name in set(sources.names) - {*BUILT_IN}:
        assert f"No {name} events" in said


def test_19_24_perf_events_are_refused_and_secrets_stay_out(sources):
    with sources.running(
        start=[*cpu.denied(), "env", "MY_SETTING=marker-1"], inside=["env", "TOKEN=marker-2"]
    ) as server:
        server("steps - 19", "burn - 100")
        assert "--cap-add" in server.finish()
    sources.assert_whole(20)
    assert cpu.stacks("burn")
    assert not any(b"marker-" in block.payload for block in blocks_of(Path("run.tloom").read_bytes()))


def resident_kb(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4


def test_25_memory_does_not_grow_with_steps(sources):
    with sources.running("--ring-size=64K", "--sample=none") as server:
        server("steps - 1999")
        before = resident_kb(server.pid)
        server("steps - 6000")
        assert resident_kb(server.pid) - before < 16_000
        server.finish()
    sources.assert_whole(8000)


def test_26_twenty_recordings_each_have_their_own_steps(sources):
    with sources.running(command="launch") as server:
        for steps in range(1, 21):
            timeloom("start", "-o", f"take{steps}")
            server(f"steps - {steps}")
            timeloom("stop")
            server("steps - 5")
        server.finish()
    for steps in [1, 2, 11, 20]:
        sources.assert_whole(steps, f"take{steps}.tloom")
        assert not [row for row in table("diagnostics", f"take{steps}.tloom") if row["Severity"] == "warning"]


def test_a_flight_recorder_keeps_the_facts_of_devices_that_it_saw_long_ago(sources):
    with sources.running("--keep-last=4s") as server:
        server("sleep - 9000", "steps - 5")
        timeloom("save")
    sources.assert_whole(5, "run-1.tloom")
    work = {row["Name"] for row in where("run-1.tloom") if row["Kind"] == "GPU work"}
    assert {KERNELS[name] for name in sources.names if name in KERNELS} <= work
    sql = "SELECT name FROM tracks WHERE kind = 'device'"
    devices = json.loads(timeloom("query", "-f", "json", "run-1.tloom", sql).stdout)
    assert all(device["name"] for device in devices) and len(devices) >= len(
        set(sources.names) & set(KERNELS)
    )


def test_29_writes_stall(sources):
    sources.variables["LD_PRELOAD"] = (
        f"{program('libslow_disk.so')}:{sources.variables.get('LD_PRELOAD', '')}"
    )
    with sources.running() as server:
        Path("stall").touch()
        server("steps - 499", "sleep - 1500", "steps - 500")
        Path("stall").unlink()
        server.finish()
    sources.assert_whole(1000)
