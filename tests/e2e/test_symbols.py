"""Names, lines and inlined frames, however a binary was built, and whatever has happened to it."""

import os
import random
import shutil
from pathlib import Path

import pytest
from cpu import METHODS, SOURCES, in_order, line_of, sampled, samples, stacks
from support import diagnostics, named, only, program, run, table, tool

LINES = [("churn", "the hot line"), ("spin", "the inlined call"), ("outer", "the call of spin")]


def build(*flags, compiler="gcc", output="app"):
    run(tool(compiler), "-O2", "-D_GNU_SOURCE", "-pthread", *flags, SOURCES / "busy.c", "-o", output)


def hot_path(*flags):
    sampled("perf", *flags, "./app", "spin", 150)
    return [
        (row["Name"].strip(), row["Source"].rsplit("/", 1)[-1]) for row in table("call_tree:bottom-up:min=50")
    ]


def has_lines(path):
    wanted = [(name, f"busy.c:{line_of('busy.c', comment)}") for name, comment in LINES]
    # The loop's own instructions are on the line before the hot one.
    return (
        [name for name, _ in path[:3]] == [name for name, _ in wanted]
        and path[1:3] == wanted[1:]
        and path[0][1].startswith("busy.c:")
    )


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("gcc", "-gdwarf-5 -pie -fpie"),
        ("gcc", "-gdwarf-4 -no-pie -fno-pie"),
        ("gcc", "-g -fuse-ld=lld"),
        ("gcc", "-g -gz"),
        ("gcc", "-g -gsplit-dwarf"),
        ("gcc", "-gdwarf-4 -gsplit-dwarf"),
        ("gcc", "-g -static"),
        ("gcc", "-g -flto"),
        ("clang-19", "-g -fuse-ld=lld"),
        ("clang-19", "-g -gsplit-dwarf"),
    ],
)
def test_lines_and_inlined_frames(compiler, flags):
    build(*flags.split(), compiler=compiler)
    path = hot_path()
    assert has_lines(path) and path[-1][0] == "_start", path


def separate(*flags):
    build("-g", *flags)
    run("objcopy", "--only-keep-debug", "--compress-debug-sections", "app", "app.dbg")
    run("strip", "app")


def test_a_debug_file_by_build_id():
    separate()
    digits = run("readelf", "-n", "app").stdout.split("Build ID: ")[1].split()[0]
    Path(f"debug/.build-id/{digits[:2]}").mkdir(parents=True)
    os.rename("app.dbg", f"debug/.build-id/{digits[:2]}/{digits[2:]}.debug")
    assert has_lines(hot_path("--debug-symbols=debug"))


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_linked_debug_file_is_taken_only_if_it_is_of_that_build(build_id):
    separate(f"-Wl,--build-id={build_id}")
    run("objcopy", "--add-gnu-debuglink=app.dbg", "app")
    assert has_lines(hot_path())
    build("-g", "-Dspin=other", f"-Wl,--build-id={build_id}", output="app.dbg")
    assert hot_path()[0][0].startswith("app+0x")


def test_a_stripped_binary_gives_its_module_and_the_offsets_of_functions():
    build()
    offsets = {
        line.split()[2]: int(line.split()[0], 16)
        for line in run("nm", "--defined-only", "app").stdout.splitlines()
    }
    wanted = [f"app+{offsets[name]:#x}" for name in ("spin", "outer", "main", "_start")]
    run("strip", "app")
    assert [name for name, _ in hot_path() if name.startswith("app")] == wanted


def test_frame_pointers_serve_where_there_are_no_tables():
    build("-O0", "-fno-asynchronous-unwind-tables", "-fno-omit-frame-pointer")
    assert in_order([name for name, _ in hot_path()], "spin", "outer", "main", "_start")
    assert in_order([name for name, _ in hot_path("-b", "fp")], "spin", "outer", "main")
    build("-fno-asynchronous-unwind-tables")
    assert hot_path()[-1][0] == "[cut]"


def test_names_of_cpp_are_demangled():
    sampled("perf", program("../examples/contended_cache"))
    assert any(name.startswith("std::thread::_State_impl<") for stack in stacks() for name in stack)


def library(name):
    build("-shared", "-fPIC", f"-Dspin={name}", "-Wl,-Bsymbolic", output=f"lib{name}.so")
    return f"./lib{name}.so"


@pytest.mark.parametrize("method", METHODS)
def test_a_library_unloaded_and_another_loaded_at_its_address(method):
    first, second = sampled(
        method, program("busy"), "libraries", library("aaaa"), library("bbbb")
    ).stdout.split()
    assert first == second
    times = [[row["Start (ns)"] for row in samples() if name in row["stack"]] for name in ("aaaa", "bbbb")]
    assert min(map(len, times)) > 20 and max(times[0]) < min(times[1])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("change", ["rm libaaaa.so", "mv libbbbb.so libaaaa.so"])
def test_a_library_deleted_or_replaced_never_gives_a_wrong_name(method, change):
    library("bbbb")
    # With no privilege there is no way left to the file that is mapped.
    start = ["setpriv", "--bounding-set=-sys_admin,-checkpoint_restore"] if os.geteuid() == 0 else []
    sampled(
        method,
        "-t",
        "none",
        "--sampling-frequency=100",
        "-e",
        f"THEN={change}",
        program("busy"),
        "libraries",
        library("aaaa"),
        start=start,
    )
    inside = [row for row in table("cpu_sample_sum") if row["Module"] == "libaaaa.so" and row["Self"]]
    assert sum(row["Self (%)"] for row in inside) > 50 and stacks("bbbb") == []
    assert all(row["Name"].startswith("libaaaa.so+0x") for row in inside) == (
        "binary_not_read" in diagnostics()
    )


def test_a_program_deleted_as_it_starts_keeps_its_names():
    shutil.copy(program("busy"), "app")
    sampled("perf", "sh", "-c", "exec 9< app; rm app; exec /proc/self/fd/9 spin 300")
    assert only(named(table("cpu_sample_sum"), "outer"))["Module"] == "app"


@pytest.mark.parametrize("seed", range(6))
def test_a_damaged_binary_crashes_nothing(seed):
    build("-g")
    data, generator = bytearray(Path("app").read_bytes()), random.Random(seed)
    sections = [
        line.split("]")[1].split()
        for line in run("readelf", "-SW", "app").stdout.splitlines()
        if "] ." in line
    ]
    for name, _, _, offset, size, *_ in sections:
        if name.startswith((".debug", ".eh_frame")):
            for _ in range(1 + int(size, 16) // 100):
                data[int(offset, 16) + generator.randrange(int(size, 16))] = generator.randrange(256)
    if seed == 0:
        del data[len(data) // 2 :]
    Path("app").write_bytes(data)
    sampled("perf", "./app", "spin", 100)
    assert sum(row["Self (%)"] for row in table("cpu_sample_sum") if row["Module"] == "app") > 50
    assert seed == 0 or len(stacks("spin")) > 50


@pytest.mark.parametrize("method", METHODS)
def test_the_map_of_a_jit_compiler(method):
    os.remove(sampled(method, program("busy"), "jit").stdout.strip())
    found = stacks("JS:*count down")
    assert len(found) > 20 and stacks("an older one") == []
    assert sum(in_order(stack, "run_jit", "main") for stack in found) > 0.9 * len(found)
