"""Each type of export, read by the tool that it is for."""

import collections
import gzip
import json
import sqlite3
from pathlib import Path

import pytest
from cpu import sampled
from foreign import export, installed, perfetto, pprof, sql
from support import diagnostics, need, profile, program, run, shared_traces, table, timeloom, tool

NSYS_REPORTS = (
    "nvtx_sum,nvtx_pushpop_trace,nvtx_gpu_proj_sum,osrt_sum,cuda_api_sum,cuda_api_trace,"
    "cuda_gpu_kern_sum:base,cuda_gpu_trace,cuda_kern_exec_trace,cuda_gpu_mem_size_sum,"
    "gpu_time_sum,um_sum,cpu_sample_sum,thread_state_sum"
)
OUR_REPORTS = NSYS_REPORTS + (
    ",gpu_trace,api_sum,nccl_sum,counter_sum,metric_sum,lock_sum,call_tree:calls,"
    "process_list,thread_list,stream_list,diagnostics,event_trace,path_sum"
)
NSYS = [
    "cuda_graph_rtx3060",
    "four_streams_rtx4060ti",
    "julia_v100",
    "power_iteration_t4",
    "pytorch_2gpu_nccl_after",
    "unified_memory_rtx4060",
]
OTHERS = [
    "kineto/a100_nccl_ddp.json.gz",
    "kineto/a100_alexnet.json.gz",
    "kineto/hip7_vllm_graphs.json.gz",
    "kineto/h100_bert.json.gz",
    "rocm/matmul_result.rpd",
]
TRACES = [*(f"nsys/{name}.sqlite" for name in NSYS), *OTHERS]


def printed(file, reports):
    """Rows that tie may come in any order."""
    return sorted(timeloom("stats", "-r", reports, "-f", "csv", file).stdout.splitlines())


def recording():
    profile(
        "--osrt-backtrace-threshold=1000",
        "--range-metrics",
        "sh",
        "-c",
        f"{program('busy')} spin 100; {program('os_calls')} contended; {program('nvtx_calls')} attributes",
    )
    return "run.tloom"


@pytest.mark.readers
@pytest.mark.parametrize("name", [*TRACES, "kineto/a100_range_counters.json.gz", "rocm/pmc_perf.csv"])
def test_import_export_and_import_again_gives_equal_tables(name):
    file = shared_traces() / name
    assert printed(export("sqlite", file), OUR_REPORTS) == printed(file, OUR_REPORTS)


@pytest.mark.readers
@pytest.mark.parametrize("name", NSYS)
def test_the_tables_of_nsight_systems_alone_give_equal_tables(name):
    file = shared_traces() / f"nsys/{name}.sqlite"
    with sqlite3.connect(export("sqlite", file)) as database:
        database.execute("DROP TABLE TIMELOOM_TYPES")
    assert printed("out.sqlite", NSYS_REPORTS) == printed(file, NSYS_REPORTS)


@pytest.mark.parametrize("mode", ["trace", "summary"])
def test_a_recording_survives_sqlite(mode):
    file = (
        recording()
        if mode == "trace"
        else profile("--mode=summary", program("busy"), "spin", 100) and "run.tloom"
    )
    reports = OUR_REPORTS + ",range_metric_sum"
    assert printed(export("sqlite", file), reports) == printed(file, reports)
    assert sqlite3.connect("out.sqlite").execute("PRAGMA integrity_check").fetchall() == [("ok",)]


# They ask what the examples of NVIDIA's guide ask, and are run on the vendor's own export too.
QUERIES = [
    """
        SELECT s.value, count(*), sum(end - start), max(gridX * blockX), max(registersPerThread) FROM
        CUPTI_ACTIVITY_KIND_KERNEL JOIN StringIds s ON s.id = demangledName GROUP BY 1""",
    """
        SELECT r.globalTid / 0x1000000 % 0x1000000, r.globalTid % 0x1000000, s.value, r.start, k.start,
        k.streamId, k.deviceId FROM CUPTI_ACTIVITY_KIND_RUNTIME r JOIN CUPTI_ACTIVITY_KIND_KERNEL k ON
        k.correlationId = r.correlationId AND k.globalPid = r.globalTid & 0xFFFFFFFFFF000000 JOIN
        StringIds s ON s.id = k.shortName""",
    """
        SELECT coalesce(n.text, s.value), count(*) FROM NVTX_EVENTS n LEFT JOIN StringIds s ON s.id =
        n.textId JOIN CUPTI_ACTIVITY_KIND_RUNTIME r ON n.eventType IN (59, 60) AND n.globalTid =
        r.globalTid AND n.start <= r.start AND n.end >= r.end GROUP BY 1""",
    """
        SELECT o.label, k.label, sum(bytes) FROM CUPTI_ACTIVITY_KIND_MEMCPY JOIN ENUM_CUDA_MEMCPY_OPER o
        ON o.id = copyKind JOIN ENUM_CUDA_MEM_KIND k ON k.id = srcKind GROUP BY 1, 2""",
    """
        SELECT m.value, s.value, count(*), sum(cpuCycles) FROM SAMPLING_CALLCHAINS c JOIN
        COMPOSITE_EVENTS e ON e.id = c.id JOIN StringIds s ON s.id = symbol JOIN StringIds m ON m.id =
        module WHERE stackDepth = 0 AND unresolved IS NOT 1 GROUP BY 1, 2""",
    """
        SELECT n.value, s.value, stackDepth, count(*) FROM OSRT_API a JOIN OSRT_CALLCHAINS c ON c.id =
        callchainId JOIN StringIds n ON n.id = nameId JOIN StringIds s ON s.id = symbol WHERE unresolved
        IS NOT 1 GROUP BY 1, 2, 3""",
    "SELECT name, totalMemory, smCount FROM TARGET_INFO_GPU",
    "SELECT utcEpochNs FROM TARGET_INFO_SESSION_START_TIME",
]


@pytest.mark.parametrize("query", QUERIES, ids=range(len(QUERIES)))
def test_queries_give_the_same_on_our_export_as_on_the_vendors(query):
    file = shared_traces() / "nsys/power_iteration_t4.sqlite"
    theirs = collections.Counter(sqlite3.connect(f"file:{file}?immutable=1", uri=True).execute(query))
    assert theirs and collections.Counter(sqlite3.connect(export("sqlite", file)).execute(query)) == theirs


def test_a_recording_has_its_stacks_and_switches_in_the_tables_of_nsight_systems():
    database = sqlite3.connect(export("sqlite", recording()))
    leaves = (
        "SELECT value, count(*) FROM SAMPLING_CALLCHAINS JOIN COMPOSITE_EVENTS USING (id) JOIN "
        "StringIds s ON s.id = symbol WHERE stackDepth = 0 GROUP BY 1"
    )
    assert sorted(database.execute(leaves)) == sql(
        "run.tloom", "SELECT function, count(*) FROM samples WHERE stack GROUP BY 1 ORDER BY 1"
    )
    with_stacks = "SELECT count(*) FROM OSRT_API WHERE callchainId IN (SELECT id FROM OSRT_CALLCHAINS)"
    assert (
        database.execute(with_stacks).fetchall()
        == sql("run.tloom", "SELECT count(*) FROM call_stacks JOIN calls USING (track, start, end)")
        != [(0,)]
    )
    assert database.execute("SELECT count(*) FROM TIMELOOM_SYSTEM_METRIC").fetchall() == sql(
        "run.tloom", "SELECT count(*) FROM metrics WHERE source = 'system'"
    )


ERRORS = (
    "SELECT name, value FROM stats WHERE value > 0 AND (severity != 'info' OR name GLOB 'flow*' "
    "OR name GLOB '*_end_event')"
)


def numbers(rows):
    return [tuple(int(cell) if cell.lstrip("-").isdigit() else None for cell in row) for row in rows]


@pytest.mark.parametrize("kind", ["perfetto", "json"])
@pytest.mark.parametrize("name", TRACES)
def test_perfetto_finds_the_same_counts_sums_and_flows(kind, name):
    file = shared_traces() / name
    categories = {
        "kernels": "'kernel'",
        "copies": "'gpu_memcpy'",
        "fills": "'gpu_memset'",
        "calls": "'cuda_runtime', 'cuda_driver', 'os_runtime', 'nccl'",
    }
    flows = """
        SELECT count(*), sum(b.ts - a.ts) FROM flow JOIN slice a ON a.id = slice_out JOIN slice b ON
        b.id = slice_in WHERE b.category = 'kernel' AND b.dur > 0 AND extract_arg(a.arg_set_id,
        '{0}.correlation') = extract_arg(b.arg_set_id, '{0}.correlation')"""
    *sums, links, ranges, errors = perfetto(
        export(kind, file),
        *(
            f"SELECT count(*), sum(dur) FROM slice WHERE category IN ({names})"
            for names in categories.values()
        ),
        flows.format("debug" if kind == "perfetto" else "args"),
        "SELECT sum(dur) FROM slice WHERE category IN ('user_annotation', 'cpu_op', 'python_function')",
        ERRORS,
    )
    assert errors == []
    assert [numbers(rows) for rows in sums] == [
        sql(file, f"SELECT count(*), sum(end - start) FROM {name}") for name in categories
    ]
    assert numbers(ranges) == sql(file, "SELECT sum(end - start) FROM ranges")
    launches = """
        SELECT count(*), sum(distance) FROM (SELECT min(k.start - c.start) AS distance FROM kernels k
        JOIN calls c USING (pid, correlation) WHERE c.start <= k.end AND k.duration > 0 GROUP BY
        k.rowid)"""
    assert numbers(links) == sql(file, launches)


@pytest.mark.parametrize("kind", ["perfetto", "json"])
def test_perfetto_opens_a_recording_with_its_counters_samples_and_wakings(kind):
    counters, states, samples, wakings, errors = perfetto(
        export(kind, recording()),
        "SELECT count(*) FROM counter WHERE track_id NOT IN (SELECT id FROM perf_counter_track)",
        "SELECT sum(dur) FROM slice WHERE category = 'thread state'",
        "SELECT count(*) FROM perf_sample WHERE callsite_id NOT NULL",
        "SELECT count(*) FROM flow JOIN slice ON slice.id = slice_in WHERE name = 'pthread_join'",
        ERRORS,
    )
    assert errors == [] and numbers(wakings)[0][0] > 0
    assert numbers(counters) == sql("run.tloom", "SELECT count(*) FROM metrics WHERE value NOT NULL")
    assert numbers(states) == sql(
        "run.tloom", "SELECT sum(end - start) FROM events WHERE type = 'thread state'"
    )
    found = (
        numbers(samples)[0][0]
        if kind == "perfetto"
        else len(json.loads(Path("out.json").read_text())["samples"])
    )
    assert [(found,)] == sql("run.tloom", "SELECT count(stack) FROM samples")


@pytest.mark.readers
@pytest.mark.parametrize("kind", ["perfetto", "json"])
@pytest.mark.parametrize("name", [*OTHERS, "nsys/pytorch_2gpu_nccl_after.sqlite"])
def test_timelines_come_back_with_equal_summaries(kind, name):
    file = shared_traces() / name
    reports = "nvtx_sum,nvtx_kern_sum,gpu_kern_sum,gpu_mem_size_sum,gpu_time_sum,cuda_kern_exec_sum" + (
        ",nccl_sum,api_sum" if name in OTHERS else ""
    )
    assert printed(export(kind, file), reports) == printed(file, reports)
    assert diagnostics(export(kind, file)).keys() <= diagnostics(file).keys()


def test_json_has_the_fields_of_pytorchs_profiler():
    file = shared_traces() / "kineto/a100_nccl_ddp.json.gz"
    original, ours = (
        json.loads(gzip.decompress(file.read_bytes())),
        json.loads(Path(export("json", file)).read_text()),
    )
    keys = [
        "stream",
        "correlation",
        "External id",
        "grid",
        "block",
        "bytes",
        "Collective name",
        "In msg nelems",
        "Group size",
        "Sequence number",
    ]

    def essentials(document):
        return collections.Counter(
            str(
                [event["cat"], event["args"].get("mangled_name", event["name"]), event["dur"]]
                + [event["args"].get(key) for key in keys]
            )
            for event in document["traceEvents"]
            if event["ph"] == "X" and event["cat"] != "Trace"
        )

    for event in original["traceEvents"] + ours["traceEvents"]:
        event["dur"] = round(1000 * event.get("dur", 0))
    assert essentials(ours) == essentials(original)
    assert ours["distributedInfo"]["rank"] == original["distributedInfo"]["rank"]
    assert ours["deviceProperties"][0]["name"] == original["deviceProperties"][0]["name"]
    assert sum(event.get("cat") == "fwdbwd" for event in ours["traceEvents"]) == sum(
        event.get("cat") == "fwdbwd" for event in original["traceEvents"]
    )


def test_otf2_has_every_span_value_and_sample():
    lines = run(
        tool("otf2-print"), "-Werror", export("otf2", recording()) + "/traces.otf2"
    ).stdout.splitlines()
    counts = collections.Counter(line.split()[0] for line in lines if line.strip())
    wanted = """
        SELECT (SELECT count(*) FROM events WHERE type NOT IN ('diagnostic', 'sample', 'metric',
        'counter')), (SELECT count(value) FROM metrics), (SELECT count(stack) FROM samples)"""
    assert [(counts["ENTER"], counts["METRIC"], counts["CALLING_CONTEXT_SAMPLE"])] == sql("run.tloom", wanted)
    assert counts["LEAVE"] == counts["ENTER"]


def test_the_formats_of_stacks_agree_with_the_table_of_samples():
    sampled("perf", program("busy"), "spin", 200)
    wanted = collections.Counter()
    for row in table("cpu_sample_sum"):
        wanted[row["Name"]] += row["Self"]
    wanted = +wanted

    lines = [
        line.split(None, 5)
        for line in pprof(
            "-top", "-sample_index=samples", "-nodefraction=0", export("pprof", "run.tloom")
        ).splitlines()
    ]
    assert {
        cells[5]: int(cells[0])
        for cells in lines
        if len(cells) == 6 and cells[0].isdigit() and cells[0] != "0"
    } == wanted
    folded = collections.Counter()
    for line in Path(export("folded", "run.tloom")).read_text().splitlines():
        folded[line.rsplit(" ", 1)[0].split(";")[-1].removesuffix("_[k]")] += int(line.rsplit(" ", 1)[1])
    assert folded == wanted
    document = json.loads(Path(export("speedscope", "run.tloom")).read_text())
    frames = document["shared"]["frames"]
    assert (
        collections.Counter(
            frames[stack[-1]]["name"] for entry in document["profiles"] for stack in entry["samples"]
        )
        == wanted
    )
    assert f"all ({sum(wanted.values()):,} samples" in Path(export("flamegraph", "run.tloom")).read_text()


@pytest.mark.parametrize("flags", [[], ["--stacks=spans"]])
@pytest.mark.parametrize("mode", ["trace", "summary"])
def test_speedscope_follows_its_published_schema(mode, flags):
    try:
        import jsonschema
    except ImportError:
        need(False, "python3-jsonschema")
    schema = json.loads(
        installed(
            "speedscope/node_modules/speedscope/dist/release/file-format-schema.json", "speedscope"
        ).read_text()
    )
    profile(f"--mode={mode}", "sh", "-c", f"{program('busy')} spin 100; {program('names')} distinct 5")
    document = json.loads(Path(export("speedscope", "run.tloom", *flags)).read_text())
    jsonschema.validate(document, schema)
    assert document["profiles"] and all(
        len(entry.get("samples", [])) == len(entry.get("weights", [])) for entry in document["profiles"]
    )
