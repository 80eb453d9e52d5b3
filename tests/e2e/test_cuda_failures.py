"""Whatever is wrong with CUDA, the program runs on, other sources are recorded, and the terminal says why."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from gpu import (
    SPIN,
    kernel_counts,
    problems,
    real_cupti,
    record,
    stand_in,
    toolkit,
    using,
    warnings,
)
from support import (
    BUILD,
    ROOT,
    TIMELOOM,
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
    table,
    timeloom,
    wait_until,
)

pytestmark = pytest.mark.usefixtures("on_stand_ins")


def status_of(name, **options):
    lines = timeloom("status", **options).stdout.splitlines()
    return only([line[19:] for line in lines if line.startswith(f"  {name:<16} ")])


def without(*names, **variables):
    return {name: value for name, value in using(**variables).items() if name not in names}


def test_a_program_that_never_uses_cuda_gets_no_word_of_it():
    for environment in (using(), without("LD_LIBRARY_PATH", "TIMELOOM_CUPTI")):
        assert only(profile("true", env=environment).stderr.splitlines()).startswith("timeloom: Wrote")
    assert "never started CUDA" in profile("-t", "cuda", "true").stderr


@pytest.mark.parametrize("version", ["12.4", "13.1"])
def test_the_real_runtime_with_no_driver(version):
    runtime = toolkit(version) / f"targets/x86_64-linux/lib/libcudart.so.{version[:2]}"
    script = f"import ctypes; print(ctypes.CDLL('{runtime}').cudaFree(None))"
    environment = without("LD_LIBRARY_PATH", "TIMELOOM_CUPTI")
    if run(sys.executable, "-c", script, env=environment).stdout == "0\n":
        pytest.skip("needs hardware with no GPU")
    result = profile("-t", "cuda,osrt", sys.executable, "-c", script, env=environment)
    assert result.stdout == "35\n"
    assert "no NVIDIA driver" in result.stderr
    assert problems() == {"source_silent": 1} and table("osrt_sum")
    assert status_of("driver", env=environment).startswith("no   There is no NVIDIA driver")


@pytest.mark.parametrize(
    ("options", "name", "words"),
    [
        ("subscribe_error=15", "cupti_too_new", "newer than the driver"),
        ("subscribe_error=39", "cupti_in_use", "CUPTI for Kineto"),
        ("subscribe_error=999", "cupti_failed", "CUPTI_ERROR_UNKNOWN"),
        ("refuse_kind=10", "cupti_kind_refused", "does not trace kernels"),
    ],
)
def test_a_cupti_that_refuses(options, name, words):
    assert words in only(warnings(record("launches 5", "-t", "cuda,nvtx", options=options)))
    assert (range_counts(), kernel_counts(), problems()) == ({":launch": 5}, {}, {name: 1})


@pytest.mark.parametrize("version", ["12.1", "12.9", "13.1"])
def test_the_real_cupti_cannot_start_on_a_stand_in_and_harms_nothing(version):
    result = profile(
        program("cuda_workload"), "launches", 5, env=using(TIMELOOM_CUPTI=str(real_cupti(version)))
    )
    assert "CUDA is not recorded" in only(warnings(result))
    assert range_counts() == {":launch": 5}


def test_status_survives_a_cupti_that_crashes():
    assert status_of("CUPTI", env=using("crash")).startswith("no   A trial of it crashed")
    environment = without("LD_LIBRARY_PATH", TIMELOOM_CUPTI=str(real_cupti("13.2")))
    assert status_of("nvtx", env=environment).startswith("yes")


def test_status_tells_which_half_will_work():
    assert [
        status_of(name)[:3] for name in ("driver", "GPU 0", "tracing", "gpu metrics", "gpu counters", "cuda")
    ] == ["yes"] * 6
    refused = using("counter_error=35")
    assert status_of("tracing", env=refused).startswith("yes")
    assert status_of("gpu counters", env=refused).startswith("no   The driver refuses")
    assert "no GPU" in status_of("driver", env=using("init_error=100"))
    assert "newer than the driver" in status_of("tracing", env=using("subscribe_error=15"))
    assert status_of("cuda", env=using("subscribe_error=15")).startswith("no")


# Finding CUPTI


def place_cupti(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(stand_in("cupti") / "libcupti.so.13", path)).resolve()


def place_library(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return str(Path(shutil.copy(program("plugins/libplugin.so"), path)).resolve())


def hiding_cupti():
    """The start of a command on a machine that has no CUPTI installed."""
    hide = 'for d in /usr/local/cuda/ /opt/cuda/; do [ -d $d ] && mount -t tmpfs none $d; done; exec "$@"'
    return [*namespaces("--mount"), "sh", "-c", hide, "sh"]


def cupti_used(*loaded, **variables):
    """Where the libcupti is that a Python program has in the end, after it loads these and starts CUDA."""
    script = (
        "import ctypes, sys\n"
        "for path in sys.argv[1:]: ctypes.CDLL(path)\n"
        "ctypes.CDLL('libcuda.so.1').cuInit(0)\n"
        "print(*{line.split()[-1] for line in open('/proc/self/maps') if '/libcupti' in line})"
    )
    environment = {**without("TIMELOOM_CUPTI"), **variables}
    command = [TIMELOOM, "profile", "-f", "-o", "run", sys.executable, "-c", script, *loaded]
    found = run(*hiding_cupti(), *command, env=environment).stdout.split()
    return [Path(path) for path in found if Path(path).is_relative_to(Path.cwd())]


def test_cupti_is_looked_for_in_the_programs_own_places_first():
    home = place_cupti("toolkit/extras/CUPTI/lib64/libcupti.so.13")
    variables = {"CUDA_HOME": str(Path("toolkit").resolve())}
    assert cupti_used(**variables) == [home]
    conda = place_cupti("conda/lib/libcupti.so.13")
    variables["CONDA_PREFIX"] = str(Path("conda").resolve())
    assert cupti_used(**variables) == [conda]
    new_wheel = place_cupti("env/site-packages/nvidia/cu13/lib/libcupti.so.13")
    module = place_library("env/site-packages/cupy/module.so")
    assert cupti_used(module, **variables) == [new_wheel]
    old_wheel = place_cupti("env/site-packages/nvidia/cuda_cupti/lib/libcupti.so.12")
    runtime = place_library("env/site-packages/nvidia/cuda_runtime/lib/libcudart.so.12")
    assert cupti_used(runtime, **variables) == [old_wheel]
    assert cupti_used(runtime, TIMELOOM_CUPTI=str(home), **variables) == [home]
    mapped = place_cupti("torch/lib/libcupti-1a2b3c.so.13")
    assert cupti_used(mapped, TIMELOOM_CUPTI=str(home), **variables) == [mapped]
    assert problems() == {}


def test_no_cupti_at_all_or_where_the_user_said():
    assert cupti_used() == []
    assert problems() == {"cupti_missing": 1}
    result = profile(program("cuda_workload"), "launches", 1, env=using(TIMELOOM_CUPTI="/no/such"))
    assert "TIMELOOM_CUPTI=/no/such" in only(warnings(result))


def test_a_cupti_that_is_too_new_for_the_driver_is_passed_over_and_never_called():
    Path("driver").mkdir()
    shutil.copy(stand_in("cuda") / "libcuda.so.1", "driver/libcuda.so.570.86.10")
    os.symlink("libcuda.so.570.86.10", "driver/libcuda.so.1")
    place_cupti("toolkit/lib64/libcupti.so.13")
    variables = {
        "CUDA_HOME": str(Path("toolkit").resolve()),
        "LD_LIBRARY_PATH": str(Path("driver").resolve()),
    }
    cupti_used(STAND_IN="crash", **variables)
    assert problems() == {"cupti_too_new": 1}
    older = place_cupti("toolkit/lib64/libcupti.so.12")
    assert older in cupti_used(**variables) and problems() == {}


def test_a_build_without_the_probe_warns_only_those_who_use_cuda():
    for folder in ("bin", "lib"):
        shutil.copytree(BUILD / folder, folder, ignore=shutil.ignore_patterns("*-cuda.so", "*-tool"))
    command = ["bin/timeloom", "profile", "-f", "-o", "run"]
    assert warnings(run(*command, "true")) == []
    assert "built without" in only(warnings(run(*command, program("cuda_workload"), "launches", 1)))
    assert "CUDA_ROOT" in only(warnings(run(*command, "-t", "cuda", "true")))
    assert "CUDA_ROOT" in run("bin/timeloom", "status").stdout


@pytest.mark.parametrize("version", ["12.4", "12.6"])
def test_the_probe_compiles_with_older_headers(version):
    headers = toolkit(version) / "targets/x86_64-linux/include"
    sources = "".join(
        f'#include "{path}"\n' for path in (ROOT / "src/probe/cuda").glob("*.cpp") if path.stem != "absent"
    )
    tool = "".join(f'#include "{path}"\n' for path in (ROOT / "src/probe/cuda/tool").glob("*.cpp"))
    for text in (sources, tool):
        run(
            "g++",
            "-std=c++20",
            "-fsyntax-only",
            f"-I{ROOT}/src",
            "-isystem",
            headers,
            "-xc++",
            "-",
            input=text,
        )


def test_the_probe_exports_only_its_entry_and_links_no_vendor_library():
    library = BUILD / "lib/libtimeloom-cuda.so"
    assert run("nm", "-D", "--defined-only", "-j", library).stdout.split() == ["InitializeInjection"]
    assert "libcu" not in run("readelf", "-d", library).stdout


# While it runs


def test_a_fatal_error_keeps_what_came_before():
    result = record("steady 60", "--cuda-flush-interval=1", options="fatal_after=40")
    assert "no room on the device" in warnings(result)[0]
    assert range_counts() == {":step": 60}
    assert kernel_counts().get(SPIN, 0) <= 40
    assert problems() == {"cupti_fatal": 1, "gpu_records_lost": 1}


@pytest.mark.parametrize("how", [[], ["clock"]])
def test_another_tool_that_takes_over_is_noticed(how):
    with profiling(program("cuda_workload"), "rival", *how) as job:
        wait_until(lambda: has_begun() and kernel_counts() == {SPIN: 5})
        job.stdin.write("\n")
        job.stdin.flush()
        assert "torch.profiler" in job.stderr.readline()
        # It is said at once, while the program runs on.
        assert job.poll() is None if how else job.wait() == 0
        wait_until(lambda: "cupti_taken_over" in problems())
    assert kernel_counts() == {SPIN: 5}


def test_a_job_that_points_the_driver_at_another_tool():
    result = profile("env", "CUDA_INJECTION64_PATH=/other.so", program("cuda_workload"), "launches", 1)
    assert "CUDA_INJECTION64_PATH" in only(warnings(result))
    profile(
        "env",
        "-i",
        *(f"{k}={v}" for k, v in using().items() if k.startswith(("LD_L", "STAND", "TIMELOOM_CUPTI"))),
        program("cuda_workload"),
        "launches",
        3,
    )
    assert kernel_counts() == {SPIN: 3}


@pytest.mark.parametrize(
    ("options", "kept", "found"),
    [
        ("drop=10", 90, {"cupti_dropped": 10}),
        ("untimed=10", 90, {"gpu_untimed": 10}),
        ("reversed=20", 95, {"gpu_reversed": 5}),
        ("foreign=25", 96, {"gpu_foreign_clock": 4}),
        ("repeated=10", 100, {"gpu_repeated": 10}),
        ("unknown=10", 100, {"cupti_unknown_records": 10}),
        ("lose_call=4", 100, {"work_without_launch": 25}),
        ("cut,hoard", 100, {"cupti_buffers_cut": 1}),
        ("version=130000", 100, {}),
    ],
)
def test_untidy_records_are_counted_and_the_rest_is_kept(options, kept, found):
    result = record("launches 100", options="shuffle," + options)
    assert (kernel_counts(), problems()) == ({SPIN: kept}, found)
    assert len(result.stderr.splitlines()) == 1 + len(found)


def test_a_kernel_with_no_name():
    record("launches 10", options="nameless=5")
    assert kernel_counts() == {SPIN: 8, "(unnamed kernel)": 2}


def test_a_cupti_that_hoards_buffers_gets_a_scratch_one():
    record("launches 700", "-t", "cuda", options="hoard,room=2")
    assert problems()["cupti_buffers_discarded"] > 100
    assert 400 < kernel_counts()[SPIN] <= 512


def test_a_clock_with_an_offset_and_a_drift():
    record("steady 50", options="no_clock,drift=2000")
    steps, kernels = named(events("nvtx"), "step"), table("cuda_gpu_trace")
    assert len(steps) == len(kernels) == 50
    # Unmapped, the last would be a millisecond late.
    for step, kernel in zip(steps, kernels):
        assert step["Start (ns)"] < kernel["Start (ns)"]
        assert kernel["Duration (ns)"] == pytest.approx(10_000_000, abs=2000)
        assert kernel["Start (ns)"] + kernel["Duration (ns)"] < step["End"]


@pytest.mark.parametrize("options", ["", "shuffle"])
def test_work_never_precedes_its_launch(options):
    record("steady 70", options="early=2000000," + options)
    rows = table("cuda_kern_exec_trace")
    assert len(rows) == 70 >= problems()["gpu_clock_corrected"] > 0
    assert min(row["Kernel Start (ns)"] - row["API Start (ns)"] for row in rows) in range(0, 20_000)


def test_the_stand_in_reports_breaches():
    script = (
        "import ctypes, os\n"
        f"cupti = ctypes.CDLL('{stand_in('cupti')}/libcupti.so.13')\n"
        "cupti.cuptiActivityEnable(3)\n"
        "cupti.cuptiSubscribe(ctypes.byref(ctypes.c_void_p()), 1, None)\n"
        "cupti.cuptiFinalize()\n"
        "os.wait() if os.fork() else cupti.cuptiActivityFlushAll(0)\n"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert {line[:2] for line in Path("breaches").read_text().splitlines()} == {
        "19",
        "20",
        "21",
        "23",
        "25",
        "37",
        "38",
    }
    os.remove("breaches")
