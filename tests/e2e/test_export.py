"""What holds for every type of export, and the type tloom."""

import gzip
import json
import os
import resource
import signal
import sqlite3
import xml.etree.ElementTree
from pathlib import Path

import pytest
from foreign import export, launch, perfetto, pprof, save, span, spans, sql
from support import (
    FIXTURES,
    TIMELOOM,
    diagnostics,
    peak_memory,
    profile,
    program,
    range_counts,
    run,
    started,
    table,
    timeloom,
    tool,
    wait_until,
)
from test_names import AWKWARD, LONG, PLAIN
from viewing import parts_of

TYPES = ["sqlite", "perfetto", "json", "otf2", "pprof", "speedscope", "folded", "flamegraph", "tloom"]
TYPES += ["html"]


def totals(kind, path):
    """The time under each name, as the format's own reader finds it."""
    found = {}

    def add(name, time):
        found[name] = found.get(name, 0) + int(time)

    opened = []
    if kind == "sqlite":
        query = "SELECT value, end - start FROM NVTX_EVENTS JOIN StringIds ON id = textId"
        for row in sqlite3.connect(path).execute(query):
            add(*row)
    elif kind in ("perfetto", "json"):
        rows, errors = perfetto(
            path,
            "SELECT hex(name), dur FROM slice",
            "SELECT name FROM stats WHERE value > 0 AND severity != 'info'",
        )
        assert errors == []
        for name, time in rows:
            add(bytes.fromhex(name).decode(), time)
    elif kind == "otf2":
        for line in run(tool("otf2-print"), "-Werror", f"{path}/traces.otf2").stdout.splitlines():
            if line.startswith(("ENTER", "LEAVE")):
                add(
                    line.split('"', 1)[1].rsplit('"', 1)[0],
                    int(line.split()[2]) * (1 if line[0] == "L" else -1),
                )
    elif kind == "pprof":
        timeloom("export", "-f", "-t", "folded", "-o", "check", path)
        assert pprof("-raw", path).count("\nSamples:") == 1
        for line in pprof("-top", "-unit=ns", "-nodefraction=0", path).splitlines():
            if (
                (cells := line.split(None, 5))
                and len(cells) == 6
                and cells[3].endswith("ns")
                and cells[3][0].isdigit()
            ):
                add(cells[5], cells[3][:-2])
    elif kind == "speedscope":
        document = json.loads(Path(path).read_text())
        for event in (event for entry in document["profiles"] for event in entry["events"]):
            opened.append(event["frame"]) if event["type"] == "O" else None
            assert event["type"] == "O" or opened.pop() == event["frame"]
            add(
                document["shared"]["frames"][event["frame"]]["name"],
                event["at"] * (1 if event["type"] == "C" else -1),
            )
    elif kind == "html":
        timeline = parts_of(path)["timeline"]
        for block in timeline["blocks"].values():
            for look, time in zip(block[5::8], block[4::8]):
                add(timeline["looks"][look][0], time)
    elif kind == "folded":
        for line in Path(path).read_text().splitlines():
            for name in line.rsplit(" ", 1)[0].split(";")[1:]:
                add(name, line.rsplit(" ", 1)[1])
    elif kind == "flamegraph":
        tree = xml.etree.ElementTree.parse(path)
        assert len(tree.findall("{*}script")) == 1 and {
            element.tag.split("}")[1] for element in tree.find("{*}g")
        } == {"title", "rect", "text"}
        for title in tree.findall("{*}g/{*}title")[2:]:
            name, amount = title.text.rsplit(" (", 1)
            number, unit = amount.split(", ")[0].split()
            add(name, float(number) * {"ns": 1, "µs": 1e3, "us": 1e3, "ms": 1e6, "s": 1e9}[unit])
    else:
        for name, _, time in spans(path):
            add(name, time)
    return found


@pytest.mark.readers
@pytest.mark.parametrize("kind", TYPES)
def test_spans_that_partly_overlap_on_one_thread_survive(kind):
    save(
        [
            span("a", 0, 100),
            span("b", 50, 100),
            span("c", 60, 100),
            span("inner", 70, 10),
            span("same", 200, 5),
            span("same", 203, 5),
        ]
    )
    assert totals(kind, export(kind, "trace.json")) == {
        "a": 100_000,
        "b": 100_000,
        "c": 100_000,
        "inner": 10_000,
        "same": 10_000,
    }


@pytest.mark.readers
@pytest.mark.parametrize("kind", TYPES)
def test_awkward_names_stay_text(kind):
    names = [*AWKWARD, b"semi;colon 5", b"]]></title><script>x</script>\xef\xbf\xbf", b"'); DROP TABLE x; --"]
    events = [
        b'{"ph":"X","ts":%d,"dur":5,"name":%s}'
        % (10 * i, json.dumps(name.decode("latin-1"), ensure_ascii=False).encode("latin-1"))
        for i, name in enumerate(names)
    ]
    path = export(kind, save(b"[" + b",".join(events) + b"]"))
    if kind == "pprof":
        assert "alert(1)" in pprof("-raw", path)
        path, kind = export("speedscope", path), "frames"
    found = (
        {frame["name"] for frame in json.loads(Path(path).read_text())["shared"]["frames"]}
        if kind == "frames"
        else totals(kind, path)
    )
    assert len(found) == len(names)
    shows_escapes = kind in ("otf2", "folded", "flamegraph")
    if kind == "html":
        # A label has only the start of a name, and an event's details 16 kB.
        assert "<script>alert" not in Path(path).read_text()
        found = [
            name if name[-1] != "…" else LONG
            for name in found
            if name[-1] != "…" or LONG.startswith(name[:-1])
        ]
    assert {name for name in PLAIN if not shows_escapes or name.isprintable() and len(name) < 1000} <= set(
        found
    )
    assert not shows_escapes or all(
        name.replace("\ufffd", "").replace("\uffff", "").isprintable() for name in found
    )


@pytest.mark.readers
@pytest.mark.parametrize("kind", TYPES)
def test_untidy_records_are_mentioned_and_the_rest_is_exported(kind):
    kernel = launch("k", 10, 5, 1)
    save(
        [
            span("late", 50, 5),
            *kernel,
            kernel[1],
            span("backwards", 9, -5),
            span("before zero", -20, 5),
            span("empty", 3, 0),
        ]
    )
    said = timeloom("export", "-t", kind, "-o", "out", "trace.json").stderr
    assert "repeat another" in said and "end before they start" in said
    found = totals(kind, next(str(path) for path in Path().glob("out*")))
    assert found["late"] == found["before zero"] == 5000 and "backwards" not in found


def test_no_export_has_the_environment_or_a_secret_value():
    profile(
        "-e",
        "MARKER=hunter2",
        f"--export={','.join(TYPES)}",
        "sh",
        "-c",
        f"{program('names')} distinct 5",
        "--token=hunter2",
    )
    files = [path for path in Path().rglob("*") if path.is_file()]
    assert len(files) > len(TYPES)
    for path in files:
        assert b"hunter2" not in (
            gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        ), path
    assert b"--token=***" in Path("run.sqlite").read_bytes()
    inside = json.dumps(parts_of("run.html"))
    assert "hunter2" not in inside and "--token=***" in inside


@pytest.mark.parametrize("kind", [kind for kind in TYPES if kind != "html"])
def test_memory_does_not_follow_the_number_of_events(kind):
    peaks = []
    for count in (1_500_000, 4_500_000) if kind != "sqlite" else (200_000, 1_000_000):
        profile("--sample=none", program("names"), "repeated", count)
        output = "/dev/null" if kind not in ("sqlite", "otf2") else "out"
        peaks.append(peak_memory(TIMELOOM, "export", "-f", "-t", kind, "-o", output, "run.tloom")[0])
    assert peaks[1] < peaks[0] + 20_000


@pytest.mark.readers
@pytest.mark.parametrize("kind", TYPES)
def test_an_export_replaces_only_when_forced_and_leaves_nothing_else(kind):
    first = export(kind, save([span("a", 1, 1)]))
    save([span("b", 1, 1)])
    assert "--force-overwrite" in timeloom("export", "-t", kind, "-o", "out", "trace.json", code=1).stderr
    assert list(totals(kind, first)) == ["a"]
    assert list(totals(kind, export(kind, "trace.json"))) == ["b"]
    assert not list(Path().glob("*.part"))


@pytest.mark.parametrize("kind", ["sqlite", "json", "otf2", "tloom"])
def test_a_failed_export_leaves_the_old_file(kind):
    first = export(kind, save([span("a", 1, 1)]))
    profile("--sample=none", program("names"), "distinct", 200_000)
    before = set(os.listdir())
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))}
    assert (
        "cannot write"
        in timeloom("export", "-f", "-t", kind, "-o", "out", "run.tloom", code=1, **limit).stderr
    )
    assert set(os.listdir()) == before and list(totals(kind, first)) == ["a"]


def test_an_interrupted_export_leaves_nothing():
    profile("--sample=none", program("names"), "repeated", 5_000_000)
    with started(TIMELOOM, "export", "run.tloom") as process:
        wait_until(lambda: list(Path().glob("*.part")))
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    assert os.listdir() == ["run.tloom"]


def test_a_folder_of_other_files_is_never_replaced():
    save("mine", "out.otf2/notes.txt")
    assert (
        "other files"
        in timeloom("export", "-f", "-t", "otf2", "-o", "out", save([span("a", 1, 1)]), code=1).stderr
    )
    assert Path("out.otf2/notes.txt").read_text() == "mine"


def test_names_of_outputs_and_wrong_calls():
    save([span("a", 1, 1)])
    timeloom("export", "trace.json")
    timeloom("export", "-o", "small.json.gz", "trace.json")
    timeloom("export", "-t", "folded,flamegraph", "-o", "both", "trace.json")
    assert sorted(os.listdir()) == ["both.folded", "both.svg", "small.json.gz", "trace.json", "trace.sqlite"]
    assert json.loads(gzip.decompress(Path("small.json.gz").read_bytes()))["traceEvents"]
    assert "trace.json is the input" in timeloom("export", "-t", "json", "trace.json", code=1).stderr
    assert "Did you mean perfetto" in timeloom("export", "-t", "perfeto", "trace.json", code=2).stderr
    assert "plain file" in timeloom("export", "-o", "-", "trace.json", code=2).stderr
    assert (
        "no export type" in profile("--export=svg", "touch", "ran", code=125).stderr
        and not Path("ran").exists()
    )


def all_of(file):
    return (
        sorted(map(str, table("event_trace", file))),
        table("process_list", file),
        table("thread_list", file),
    )


@pytest.mark.readers
def test_a_copy_of_a_recording_has_all_that_it_has():
    for file in FIXTURES.glob("*.tloom"):
        assert all_of(export("tloom", file)) == all_of(file)


@pytest.mark.readers
def test_cutting_filtering_and_merging():
    for rank in (0, 1):
        events = [span(f"step {i}", 100 * i, 50, pid=rank + 1) for i in range(5)] + launch("k", 110, 300, 1)[
            : 2 - 2 * rank
        ]
        save(
            {
                "traceEvents": events,
                "distributedInfo": {"rank": rank},
                "baseTimeNanoseconds": 10**18 + rank * 7,
            },
            f"job/{rank}.json",
        )
    timeloom("export", "-t", "tloom", "-o", "all", "job/1.json", "job/0.json")
    assert sql("all.tloom", "SELECT rank, min(start), count(*) FROM ranges GROUP BY 1") == [
        (0, 0, 5),
        (1, 7, 5),
    ]

    def kept(*flags):
        return sql(export("tloom", "all.tloom", *flags), "SELECT name, pid, start FROM events ORDER BY start")

    assert kept("--filter-time", "220us/260us") == [
        ("k", 1, 115_000),
        ("step 2", 1, 200_000),
        ("step 2", 2, 200_007),
    ]
    assert {row[1] for row in kept("--process", "2")} == {row[1] for row in kept("--ranks", "1")} == {2}
    assert [row[0] for row in kept("--source", "cuda")] == ["cudaLaunchKernel", "k"]
    assert {row[0] for row in kept("--filter-nvtx", "step 1")} == {"step 1", "cudaLaunchKernel", "k"}
    assert list(totals("folded", export("folded", "all.tloom", "--source", "cuda"))) == [
        "k",
        "cudaLaunchKernel",
    ]
    assert "It has 1, 2." in timeloom("export", "--process", "9", "all.tloom", code=1).stderr


@pytest.mark.readers
def test_a_copy_of_a_cut_recording_says_that_it_was_cut():
    whole = next(FIXTURES.glob("*.tloom")).read_bytes()
    copy = export("tloom", save(whole[:-100], "cut.tloom"))
    assert "file_unfinished" in diagnostics(copy) and range_counts(copy) == range_counts("cut.tloom")


def test_an_export_never_replaces_its_input():
    before = Path(save([span("a", 1, 1)])).read_bytes()
    assert "is the input" in timeloom("export", "-f", "-t", "json", "trace.json", code=1).stderr
    assert Path("trace.json").read_bytes() == before


def test_a_pipe_is_exported_to_a_named_file():
    text = json.dumps([span("a", 1, 2)])
    assert "-o" in timeloom("export", "-t", "json", "-", input=text, code=2).stderr
    timeloom("export", "-o", "out.tloom", "-", input=text)
    assert spans("out.tloom") == [("a", 1000, 2000)]


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        ("-t json,folded -o -", "only one type"),
        ("-o out.json.zst", ".gz"),
        ("-o out.csv", "stats -f csv"),
        ("--filter-time 1.5/2", "1.5s/2s"),
    ],
)
def test_a_call_that_would_not_do_what_it_seems_to_is_refused(flags, advice):
    assert advice in timeloom("export", *flags.split(), save([span("a", 1, 1)]), code=2).stderr
    assert os.listdir() == ["trace.json"]


def test_a_folder_tells_of_an_export_beside_its_input_and_of_traces_that_it_leaves_out():
    save([span("a", 1, 5000)], "job/first.json")
    export("json", "job/first.json", name="job/copy")
    assert "counted twice" in timeloom("stats", "job").stderr
    export("tloom", "job/first.json", name="job/first")
    assert "not job/copy.json" in timeloom("stats", "job").stderr
