"""reader.h, and the Python package on it."""

import json
import os
import sys
from pathlib import Path

import pytest
from foreign import installed, launch, save, span, sql
from support import (
    BUILD,
    ROOT,
    TIMELOOM,
    peak_memory,
    profile,
    program,
    run,
    shared_traces,
    table,
    timeloom,
    tool,
)

SCRIPT = ROOT / "tests/programs/python_package.py"


@pytest.fixture(autouse=True)
def with_the_package(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(BUILD / "lib/python"))
    monkeypatch.setenv("MPLCONFIGDIR", os.getcwd())


def python():
    return installed("frames/bin/python3", "conda-forge's pandas, pyarrow and matplotlib")


@pytest.mark.readers
def test_a_c_program_reads_tables_and_gets_errors():
    save([span("a", 1, 2), *launch("first", 10, 3, 1), *launch("second é", 20, 4, 2)])
    assert run(program("reader"), "trace.json").stdout.splitlines() == [
        "kernels: name=first duration=3000",
        "kernels: name=second é duration=4000",
        "window: name=second é duration=4000",
        "query: name=a duration=(none)",
    ]


def test_the_library_exports_only_its_functions_and_needs_only_glibc():
    library = BUILD / "lib/libtimeloom-reader.so"
    names = [
        line.split()[-1] for line in run(tool("nm"), "-D", "--defined-only", library).stdout.splitlines()
    ]
    header = (ROOT / "include/timeloom/reader.h").read_text()
    assert names and all(f" {name}(" in header for name in names)
    needed = {
        line.split("[")[1].split(".")[0]
        for line in run("readelf", "-d", library).stdout.splitlines()
        if "NEEDED" in line
    }
    assert needed <= {"libc", "libm", "libdl", "libpthread", "ld-linux-x86-64"}


@pytest.mark.parametrize("name", ["kineto/h100_bert.json.gz", "nsys/pytorch_2gpu_nccl_after.sqlite"])
def test_pandas_arrow_and_parquet_have_what_sql_has(name):
    file = shared_traces() / name
    found = json.loads(run(python(), SCRIPT, "frames", file).stdout)
    wanted = sql(file, "SELECT name, count(*), sum(duration), count(tid) FROM events GROUP BY 1")
    for form in ("pandas", "arrow", "parquet", "rows"):
        assert sorted(map(tuple, found[form])) == sorted(
            (name, count, total or 0, tids) for name, count, total, tids in wanted
        ), form
    assert found["report"] == [row["Total Time (ns)"] for row in table("gpu_kern_sum", file)]


def test_errors_warnings_and_empty_tables():
    save(
        json.dumps([span("a\udcff", 1, 2), span("b", 3, 4)], ensure_ascii=False).encode(
            errors="surrogateescape"
        )[:-9]
    )
    run(python(), SCRIPT, "edges", "trace.json")


def test_a_frame_has_no_object_for_each_event_and_batches_stream():
    peaks = []
    for count in (1_000_000, 4_000_000):
        profile("--sample=none", program("names"), "repeated", count)
        # The peak follows the largest block, which in a recording depends on how the recorder was scheduled.
        timeloom("export", "-f", "-t", "tloom", "-o", "even.tloom", "run.tloom")
        peaks.append(peak_memory(python(), SCRIPT, "streaming", "even.tloom")[0])
    assert peaks[1] < peaks[0] + 30_000
    assert int(run(python(), SCRIPT, "objects", "run.tloom").stdout) < 1000


def test_ranges_from_python_are_recorded_and_cost_nothing_without_a_recorder():
    assert (
        run(sys.executable, SCRIPT, "ranges").stdout
        == profile(sys.executable, SCRIPT, "ranges").stdout
        == "work Adds one. 2\n"
    )
    found = {(row["Range"], row["Style"]): row["Instances"] for row in table("nvtx_sum")}
    assert found == {
        (":outer", "PushPop"): 1,
        (":work", "PushPop"): 3,
        (":named", "PushPop"): 1,
        (":kept", "PushPop"): 2,
        (":fails", "PushPop"): 1,
        (":fetch", "StartEnd"): 2,
        (":in a coroutine", "StartEnd"): 2,
        (":items", "StartEnd"): 1,
        (":in a child", "PushPop"): 1,
    }
    levels = {row["Name"]: row["Lvl"] for row in table("nvtx_pushpop_trace")}
    assert (levels[":outer"], levels[":named"], levels[":fails"]) == (0, 1, 0)
    assert sql(
        "run.tloom", "SELECT name FROM marks UNION ALL SELECT value FROM metrics WHERE name = 'loss'"
    ) == [("half way",), (0.5,)]


def test_the_package_finds_the_library_from_the_program_on_the_path():
    save([span("a", 1, 2)])
    environment = {"PYTHONPATH": str(ROOT / "python"), "PYTHONDONTWRITEBYTECODE": "1"}
    assert (
        "was not found" in run(sys.executable, SCRIPT, "names", "trace.json", env=environment, code=1).stderr
    )
    assert (
        run(
            sys.executable, SCRIPT, "names", "trace.json", env={**environment, "PATH": str(TIMELOOM.parent)}
        ).stdout
        == "a\n"
    )


def test_the_example_makes_a_plot():
    run(
        python(),
        ROOT / "examples/plot_gpu_time.py",
        shared_traces() / "nsys/pytorch_2gpu_nccl_after.sqlite",
        "plot.png",
    )
    assert Path("plot.png").read_bytes().startswith(b"\x89PNG")
