"""Choosing functions, what the reports say of them, and rewritten files away from a recorder."""

import json
import os
import re
import signal
import struct
from pathlib import Path

import gpu
import pytest
from cpu import METHODS, in_order, sampled, stacks
from patching import EXACT, build, calls, listing, on_x86_64, rewrite, unfinished, with_status
from support import (
    PATIENCE,
    TIMELOOM,
    diagnostics,
    events,
    has_begun,
    named,
    only,
    profile,
    profiling,
    run,
    table,
    timeloom,
    tool,
    wait_until,
)

pytestmark = on_x86_64

ALL = {"main": 1, "outer": 5, "inner": 5, "naps": 10, "spins": 5, "hammers": 1, "tiny": 10}
OWN = ["--instrument", "^(main|outer|inner|naps|spins|hammers|tiny|hangs)$"]
PATHS = [(0, "main", 1), (1, "outer", 5), (2, "inner", 5), (3, "spins", 5), (3, "naps", 5), (2, "naps", 5)]


@pytest.fixture
def app():
    return build("phases.c", "-O2", "-g")


def own_calls(file="run.tloom"):
    return {name: count for name, count in calls(file).items() if name in ALL}


def without(*names):
    return {name: count for name, count in ALL.items() if name not in names}


def tree(arguments=""):
    return [(row["Depth"], row["Name"].strip(), row["Total"]) for row in table(f"call_tree:min=0{arguments}")]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--instrument ^(inner|naps)$", {"inner": 5, "naps": 10}),
        ("--instrument ^inner --instrument tin", {"inner": 5, "tiny": 10}),
        ("--instrument . --instrument-exclude ^(spins|tiny)$", without("spins", "tiny")),
        ("--instrument-module ^app$", without("tiny")),
        ("--instrument-min-size 0", ALL),
        ("--instrument-file phases[.]c$ --instrument-min-size 0", ALL),
    ],
)
def test_choosing_functions(app, flags, expected):
    profile(*EXACT, *flags.split(), app)
    assert own_calls() == expected


def test_a_least_size_is_that_of_the_listing(app):
    rows = listing(app, "--min-size=0")
    least = rows["spins"]["Size (B)"]
    profile(*EXACT, f"--instrument-min-size={least}", app)
    assert own_calls() == {name: count for name, count in ALL.items() if rows[name]["Size (B)"] >= least}
    assert "tiny" not in calls()


@pytest.mark.parametrize(
    "flags",
    [
        "--instrument no_such_function",
        "--instrument ^main$ --instrument-exclude-module app",
        "--instrument ^main$ --instrument-exclude-file phases",
        "--instrument-file other.c",
        "--instrument-exclude tiny",
        "--instrument ^usleep$ --instrument-module libc",
    ],
)
def test_a_choice_that_matches_nothing_is_said_and_the_program_runs(app, flags):
    result = profile(*flags.split(), app)
    assert result.stdout == "55\n" and "No function was instrumented" in result.stderr
    assert diagnostics()["no_function_matched"] == 1 and calls() == {}


def test_the_one_pattern_among_several_that_matches_nothing_is_named(app):
    said = profile("--instrument=^spins$", "--instrument=^spnis$", app).stderr
    assert "instrumented for: ^spnis$." in said and set(calls()) == {"spins"}


def test_runtime_libraries_are_left_alone_unless_they_are_named():
    app = build("exceptions.cpp", "-O2")
    profile(*EXACT, "--instrument", ".", app)
    assert "__cxa_begin_catch" not in calls()
    assert profile(*EXACT, "--instrument-module=libstdc", "--instrument=.", app).stdout == run(app).stdout
    assert calls()["__cxa_begin_catch"] > 0 and "main" not in calls()


def test_a_dry_run_gives_each_function_its_reason_and_runs_nothing(app):
    rows = listing(app, "--exclude", "hammers")
    assert {"main", "spins"} <= with_status(rows, "patched")
    assert "tiny" in rows["tiny"]["Reason"] and "excluded" in rows["hammers"]["Reason"]
    assert all(row["Reason"] for row in rows.values() if row["Status"] != "patched")
    before = set(os.listdir())
    said = profile("--instrument", "^naps$", "--dry-run", app).stdout
    assert re.findall(r"^ *patched .* (naps) *$", said, re.MULTILINE) == ["naps"]
    assert "\n55\n" not in said and set(os.listdir()) == before


def test_the_hot_functions_of_an_earlier_run(app):
    timeloom("profile", "-o", "earlier", "--sampling-frequency=4000", app)
    profile(*EXACT, "--instrument-from", "earlier.tloom", app)
    assert calls()["spins"] == 5 and "tiny" not in calls()
    rewrite(app, "--instrument-from", "earlier.tloom")
    profile(*EXACT, "./app.inst")
    assert calls()["spins"] == 5 and "tiny" not in calls()
    assert "no samples" in profile("--instrument-from", "run.tloom", app, code=125).stderr


def test_a_stripped_program_has_functions_by_their_addresses(app):
    address = int(listing(app)["spins"]["Address"], 16)
    run(tool("strip"), app)
    profile(*EXACT, "--instrument", ".", app)
    assert calls()[f"app+{address:#x}"] == 5


@pytest.mark.parametrize("clock", ["auto", "monotonic"])
def test_spans_nest_and_self_times_add_up(app, clock):
    profile(*EXACT, *OWN, "--clock", clock, app)
    rows = {row["Name"]: row for row in table("func_sum")}
    total = {name: row["Total Time (ns)"] for name, row in rows.items()}
    assert sum(row["Self (ns)"] for row in rows.values()) == total["main"]
    assert rows["main"]["Self (ns)"] == total["main"] - total["outer"] - total["hammers"]
    # These end by a jump, to the C library and to another function, and still hold what they jump to.
    assert rows["naps"]["Min (ns)"] >= 2e6 and total["outer"] > total["inner"] > total["spins"] >= 45e6
    assert sorted(tree()) == sorted([*PATHS, (1, "hammers", 1), (2, "tiny", 10)])
    assert {(0, "naps", 10), (1, "inner", 5), (1, "outer", 5)} <= set(tree(":bottom-up"))
    spans = events("function")
    for span in spans:
        around = [o for o in spans if o["Start (ns)"] <= span["Start (ns)"] and span["End"] <= o["End"]]
        assert len(around) - 1 == span.get("depth", 0)


def test_functions_are_no_nvtx_ranges_and_reach_queries_exports_and_diffs(app):
    profile(*OWN, app)
    assert table("nvtx_sum") == []
    assert "Function Summary" in timeloom("stats", "run.tloom").stdout
    query = "SELECT count(*) AS n FROM ranges WHERE name = 'naps'"
    assert json.loads(timeloom("query", "-f", "json", "run.tloom", query).stdout) == [{"n": 10}]
    timeloom("export", "-t", "json", "-o", "run.json", "run.tloom")
    assert (
        len([e for e in json.loads(Path("run.json").read_text())["traceEvents"] if e["name"] == "naps"]) == 10
    )
    timeloom("export", "-t", "sqlite", "-o", "run.sqlite", "run.tloom")
    assert calls("run.sqlite") == ALL
    assert "spins" in timeloom("diff", "run.tloom", "run.tloom", "-r", "names").stdout
    assert "in 5 ranges" in timeloom("whatif", "run.tloom", "--speedup", "spins=2").stdout


def test_summary_mode_and_range_metrics(app):
    profile(*EXACT, *OWN, "--mode=summary", "--range-metrics", app)
    assert calls() == ALL and set(PATHS) <= set(tree())
    rows = {row["Range"].removeprefix("function:"): row for row in table("range_metric_sum")}
    assert (
        rows["naps"]["Waits"] >= 10 and rows["spins"]["CPU Time (ns)"] > 40e6 > rows["naps"]["CPU Time (ns)"]
    )


@pytest.mark.parametrize("mode", ["trace", "summary"])
@pytest.mark.parametrize("way", ["in memory", "rewritten", "hooks"])
def test_a_short_and_frequent_function_is_throttled_to_an_exact_count(way, mode):
    app = build("phases.c", "-O2", *(["-finstrument-functions"] if way == "hooks" else []))
    start = [*OWN, app] if way == "in memory" else [app]
    if way == "rewritten":
        rewrite(app, "--include", ".")
        start = ["./app.inst"]
    result = profile("--instrument-throttle=1000,1ms", "--ring-size=64K", "--mode", mode, *start, 2_000_000)
    assert result.stdout == run(app, 2_000_000).stdout
    assert own_calls() == {**ALL, "tiny": 2_000_000}
    assert diagnostics()["functions_throttled"] == 1
    counted = re.search(r"Throttled.* tiny \(([\d,]+) calls", timeloom("stats", "run.tloom").stderr)
    assert int(counted[1].replace(",", "")) > 1_000_000


@pytest.mark.parametrize("victim", ["program", "group"])
def test_a_kill_leaves_the_calls_and_what_was_open(app, victim):
    with profiling(*EXACT, *OWN, app, 10, "hang") as job:
        wait_until(lambda: has_begun() and unfinished()["hangs"] == 1)
        if victim == "group":
            os.killpg(job.pid, signal.SIGKILL)
        else:
            os.kill(only(table("process_list"))["PID"], signal.SIGKILL)
        job.wait(PATIENCE)
    assert calls() == without("main") and unfinished() == {"main": 1, "hangs": 1}
    assert (1, "hangs", 1) in tree()


def test_the_program_finishes_without_its_recorder(app):
    script = f"echo ready; read x; {app} 3000000; ./app.inst 3000000"
    rewrite(app, "--include", ".")
    with profiling(*EXACT, *OWN, "sh", "-c", script) as job:
        assert job.stdout.readline() == "ready\n"
        job.kill()
        job.wait()
        assert job.communicate("\n", timeout=PATIENCE) == (2 * run(app, 3_000_000).stdout, "")
    with profiling(*EXACT, *OWN, app, 100_000_000) as job:
        wait_until(lambda: has_begun() and "spins" in calls())
        job.kill()
        assert job.stdout.readline() == run(app, 100_000_000).stdout


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("way", ["in memory", "file", "load"])
def test_sampled_stacks_stay_whole(app, method, way):
    if way != "in memory":
        rewrite(app, "--include", ".", f"--patch={way}")
    start = [*OWN, app] if way == "in memory" else ["./app.inst"]
    sampled(method, "--instrument-throttle=off", *start, 10_000_000)
    # Nearly all of the time is in stubs and hooks.
    found = stacks("hammers")
    assert len(found) > max(20, 0.5 * len(stacks()))
    assert all(in_order(stack, "hammers", "main", "_start") for stack in found)
    assert sum(stack[-1] != "_start" for stack in stacks()) <= 0.02 * len(stacks()) + 2
    assert "main" in {row["Name"].strip() for row in table("call_tree:samples")}


@pytest.mark.usefixtures("on_stand_ins")
def test_gpu_work_goes_to_the_function_that_launched_it():
    gpu.record("launches 25", "--instrument", "^main$|::launches$")
    rows = {row["Function"].split("::")[-1]: row for row in table("func_kern_sum")}
    found = {name: (row["Kern Inst"], row["Own Launches"], row["Kernel Name"]) for name, row in rows.items()}
    assert found == {"main": (25, 0, gpu.SPIN), "launches": (25, 25, gpu.SPIN)}
    assert {row["Range"] for row in table("nvtx_gpu_proj_sum")} >= {":launch"}


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_the_hooks_of_finstrument_functions(compiler, level):
    app = build("phases.c", level, "-finstrument-functions", compiler=compiler)
    for flags in ([], ["--instrument", "."]):
        assert profile(*EXACT, *flags, app).stdout == "55\n"
        assert own_calls() == ALL and {(name, count) for _, name, count in PATHS} <= {
            row[1:] for row in tree()
        }
    profile(*EXACT, "--instrument-exclude", "^(tiny|inner)$", app)
    assert own_calls() == without("tiny", "inner")
    assert set(ALL) <= with_status(listing(app), "hooked")


@pytest.mark.parametrize("source", ["exceptions.cpp", "long_jumps.c", "signals.c", "thread_ends.c"])
@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_hooks_survive_exits_that_skip_them(source, compiler):
    app = build(source, "-O2", "-finstrument-functions", compiler=compiler)
    assert profile(*EXACT, app).stdout == run(app).stdout
    assert only(named(events("function"), "main")).get("depth", 0) == 0 and calls()["main"] == 1


@pytest.mark.parametrize("room", ["5", "5,2", "2", "16,8"])
@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_patchable_function_entries(compiler, room):
    app = build("phases.c", "-O2", "-fcf-protection", f"-fpatchable-function-entry={room}", compiler=compiler)
    assert profile(*EXACT, "--instrument-module=^app$", app).stdout == "55\n"
    assert own_calls() == ALL


@pytest.mark.parametrize("when", ["file", "load"])
def test_a_rewritten_program_needs_nothing_new_and_survives_strip(app, when):
    rewrite(app, "--include", ".", f"--patch={when}")

    def needed(path):
        return re.findall(r"\((?:NEEDED|RUNPATH|RPATH)\).*", run(tool("readelf"), "-d", path).stdout)

    assert needed("app.inst") == needed(app) and run("readelf", "-aW", "app.inst").stderr == ""
    assert run(tool("strip"), "app.inst").stderr == ""
    assert run("./app.inst", env={}).stdout == "55\n"
    profile(*EXACT, "./app.inst")
    assert own_calls() == ALL


@pytest.mark.parametrize("flags", ["-O2", "-O0 -g", "-O2 -g"])
def test_a_rewritten_program_under_gdb(flags):
    rewrite(build("phases.c", *flags.split()), "--include", ".")
    commands = ["break spins", "run", "backtrace", "delete", "finish", "continue"]
    result = run(tool("gdb"), "-nx", "-batch", *(f"-ex={command}" for command in commands), "./app.inst")
    frames = re.findall(r"^#\d+ +(?:0x\S+ in )?(\S+) \(", result.stdout, re.MULTILINE)
    assert in_order(frames, "spins", "inner", "main")
    assert "\n55\n" in result.stdout and "exited normally" in result.stdout


def with_output(**more):
    return {"PATH": f"/nowhere:{TIMELOOM.parent}:/usr/bin", "TIMELOOM_OUTPUT": "batch", **more}


def test_timeloom_output_starts_the_recorder(app):
    rewrite(app, "--include", ".")
    assert run("./app.inst", 4, env=with_output(TIMELOOM_FLAGS="--sample=none -t 'none'")).stdout == "10\n"
    assert own_calls("batch.tloom") == {**ALL, "tiny": 4}
    assert table("osrt_sum", "batch.tloom") == []
    assert only(table("process_list", "batch.tloom"))["Command"] == "./app.inst 4"
    assert "TIMELOOM_FLAGS" in run("./app.inst", env=with_output(TIMELOOM_FLAGS="--bogus"), code=125).stderr
    # Under a recorder it is ignored.
    os.remove("batch.tloom")
    profile("./app.inst", env=with_output())
    assert own_calls() == ALL and not Path("batch.tloom").exists()


def test_timeloom_output_with_no_timeloom_warns_and_runs_on(app):
    rewrite(app, "--include", ".")
    result = run("./app.inst", env=with_output(PATH="/nowhere"))
    assert result.stdout == "55\n" and "PATH" in result.stderr and not Path("batch.tloom").exists()


def test_timeloom_output_with_a_rewritten_library():
    build("plugin.c", "-O2", "-shared", "-fPIC", output="original.so")
    rewrite("original.so", "--include", ".", output="libplugin.so")
    host = build("plugin_host.c", "-O2")
    late = run(host, "./libplugin.so", env=with_output())
    assert late.stdout == run(host, "./original.so").stdout and "timeloom profile" in late.stderr
    host = build("plugin_host.c", "-O2", "-Wl,--no-as-needed", "./libplugin.so")
    assert run(host, "./libplugin.so", env=with_output()).stdout == late.stdout
    assert calls("batch.tloom").items() >= {"entry": 1, "loaded": 1}.items()


def changed(data, offset, form, value):
    return data[:offset] + struct.pack(form, value) + data[offset + struct.calcsize(form) :]


def bad_input(kind):
    if kind == "go":
        Path("main.go").write_text("package main\nfunc main() {}\n")
        run(tool("go"), "build", "-o", "bad", "main.go", env={**os.environ, "GOCACHE": f"{os.getcwd()}/go"})
    elif kind.startswith("-"):
        build("phases.c", "-O2", kind, output="bad")
    elif kind == "rewritten":
        rewrite(build("phases.c", "-O2"), output="bad")
    elif kind == "folder":
        os.mkdir("bad")
    elif kind != "missing":
        good = Path(build("phases.c", "-O2")).read_bytes()
        no_sections = changed(good, 60, "H", 0)
        forms = {
            "script": b"#!/bin/sh\necho hello\n",
            "empty": b"",
            "arm": changed(good, 18, "H", 183),
            "32-bit": changed(good, 4, "B", 1),
            "cut": good[: len(good) // 2],
            "cut header": good[:40],
            "damaged": changed(good, 32, "Q", 1 << 60),
            "packed": no_sections[:4000] + b"UPX!" + no_sections[4004:],
        }
        Path("bad").write_bytes(forms[kind])


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        ("script", "it is a script"),
        ("empty", "no ELF file"),
        ("missing", "No such file"),
        ("folder", "no regular file"),
        ("arm", "another CPU"),
        ("32-bit", "32-bit"),
        ("cut", "cut short"),
        ("cut header", "cut short"),
        ("damaged", "damaged"),
        ("packed", "upx -d"),
        ("-static", "statically"),
        ("-static-pie", "statically"),
        ("-c", "object file"),
        ("-fsplit-stack", "split"),
        ("-finstrument-functions", "records it as it is"),
        ("rewritten", "rewritten already"),
        ("go", "built by Go"),
    ],
)
def test_a_file_that_cannot_be_rewritten_is_refused_with_the_cause(kind, cause):
    bad_input(kind)
    before = {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}
    said = timeloom("instrument", "-o", "out", "bad", code=1).stderr
    assert cause in said and "bad" in said
    assert {path: path.read_bytes() for path in Path().iterdir() if path.is_file()} == before


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        ("--include ( -o out app", 2, "no regular expression"),
        ("--include nothing_at_all -o out app", 1, "none of its functions matches"),
        ("--min-size lots -o out app", 2, "number of bytes"),
        ("-f -o link app", 2, "the input itself"),
        ("-o taken app", 1, "taken"),
        ("-o no/folder/out app", 1, "no/folder"),
        ("app", 2, "-o or --dry-run"),
    ],
)
def test_a_wrong_call_changes_nothing(app, arguments, code, cause):
    os.symlink("app", "link")
    Path("taken").write_text("mine")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in timeloom("instrument", *arguments.split(), code=code).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_an_output_that_cannot_be_finished_is_not_left(app):
    said = run("prlimit", "--fsize=8192", TIMELOOM, "instrument", "-o", "out", app, code=1).stderr
    assert "out" in said and os.listdir() == ["app"]


@pytest.mark.parametrize("kind", ["-static", "go", "script"])
def test_what_cannot_be_patched_still_runs_under_profile(kind):
    bad_input(kind)
    os.chmod("bad", 0o755)
    result = profile("--instrument", "^main", "./bad")
    assert result.stdout == run("./bad").stdout and "No function was instrumented" in result.stderr


def test_profile_refuses_bad_flags_before_it_runs(app):
    for flags in (["--instrument", "a["], ["--instrument-throttle=often"], ["--dry-run"]):
        result = profile(*flags, app, code=125)
        assert result.stdout == "" and flags[0].split("=")[0] in result.stderr


def test_a_script_has_the_programs_that_it_starts_instrumented(app):
    profile(*EXACT, *OWN, "--instrument-exclude-module=sh$", "sh", "-c", f"{app}; {app}")
    assert own_calls() == {name: 2 * count for name, count in ALL.items()}
