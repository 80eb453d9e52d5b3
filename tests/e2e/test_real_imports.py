"""Other profilers' traces from real GPUs, against published values and Python's own reading."""

import collections
import csv
import decimal
import gzip
import json
import shutil
import sqlite3
from pathlib import Path

import pytest
from foreign import expected_rows, export, sql
from support import diagnostics, only, shared_traces, table, timeloom

pytestmark = pytest.mark.readers


def load(name):
    with gzip.open(shared_traces() / name) as file:
        return json.load(file, parse_float=decimal.Decimal)


def test_every_row_of_the_expected_values_holds_to_the_nanosecond():
    rows = expected_rows()
    assert len(rows) >= 23
    for row in rows:
        file = shared_traces() / row.pop("file")
        query = """SELECT count(*), sum(duration), (SELECT count(*) FROM copies), (SELECT count(*) FROM fills)
                   FROM kernels"""
        found = list(only(sql(file, query)))
        if row["span_ns"]:
            found += list(only(table("gpu_time_sum", file)).values())[2:7]
        assert found == [int(value) for value in row.values() if value], file
        assert not {"events_malformed", "duplicate_records", "untimed_records"} & set(diagnostics(file)), file


@pytest.mark.parametrize("name", ["a100_nccl_ddp", "b200_eager_rank0", "mi300_bert", "a100_alexnet"])
def test_each_operator_and_call_has_its_exact_time(name):
    events = [event for event in load(f"kineto/{name}.json.gz")["traceEvents"] if event["ph"] != "M"]
    zero = min(event["ts"] for event in events if event.get("cat") != "ac2g")
    kinds = {"cpu_op", "user_annotation", "python_function", "cuda_runtime", "cuda_driver"}
    wanted = [
        (e["name"], int((e["ts"] - zero) * 1000), int(e["dur"] * 1000))
        for e in events
        if e.get("cat") in kinds
    ]
    query = "SELECT name, start, duration FROM ranges UNION ALL SELECT name, start, duration FROM calls"
    assert collections.Counter(sql(shared_traces() / f"kineto/{name}.json.gz", query)) == collections.Counter(
        wanted
    )


def test_shapes_of_operators_are_kept():
    file = "kineto/h100_bert.json.gz"
    wanted = [e["args"]["Input Dims"] for e in load(file)["traceEvents"] if e.get("name") == "aten::addmm"]
    found = sql(
        shared_traces() / file,
        """SELECT fields ->> '$."Input Dims"' FROM ranges WHERE name = 'aten::addmm'""",
    )
    assert wanted and sorted(json.loads(row[0]) for row in found) == sorted(wanted)


def test_gpu_time_of_operators_is_what_tracelens_published():
    with open(shared_traces() / "kineto/h100_bert.ops_summary.csv") as file:
        wanted = {row["name"]: float(row["total_direct_kernel_time_sum"]) for row in csv.DictReader(file)}
    found = collections.Counter()
    for row in table("nvtx_kern_sum", shared_traces() / "kineto/h100_bert.json.gz"):
        found[row["NVTX Range"]] += row["Total Time (ns)"] / 1000
    for name in ["aten::addmm", "aten::native_layer_norm", "aten::gelu"]:
        assert found[f"PyTorch:{name}"] == pytest.approx(wanted[name], abs=0.02)


def test_a_folder_of_ranks_has_their_ranks_and_the_published_overlap():
    Path("job").mkdir()
    for rank in (0, 1):
        shutil.copy(shared_traces() / f"kineto/sampled_128rank_rank{rank}.json.gz", "job")
    assert sorted(row["Comm Overlap (%)"] for row in table("gpu_time_sum", "job")) == pytest.approx(
        [14.95, 19.93], abs=0.055
    )
    assert sql("job", "SELECT rank, count(*) FROM kernels GROUP BY 1") == [(0, 1154), (1, 1104)]


def test_collectives_get_their_sizes_from_their_kernels():
    file = "kineto/a100_nccl_ddp.json.gz"
    kernels = [
        e
        for e in load(file)["traceEvents"]
        if e.get("cat") == "kernel" and e["args"].get("Collective name") == "allreduce"
    ]
    row = only([row for row in table("nccl_sum", shared_traces() / file) if row["Name"] == "ncclAllReduce"])
    assert (row["Instances"], row["Ranks"]) == (len(kernels), 2)
    assert row["Total Time (ns)"] == sum(e["dur"] * 1000 for e in kernels)
    assert row["Total (MB)"] == pytest.approx(
        sum(4 * e["args"]["In msg nelems"] for e in kernels) / 1e6, abs=0.001
    )


def test_a_wait_between_streams_is_linked_to_the_recording_of_its_event():
    file = "kineto/a100_event_sync_multi_stream.json.gz"
    wanted = [
        e["args"]
        for e in load(file)["traceEvents"]
        if e.get("name") == "Stream Wait Event" and e["args"]["wait_on_stream"] > 0
    ]
    query = """
        SELECT wt.attributes ->> 'stream', rt.attributes ->> 'stream' FROM events w, events r, tracks
        wt, tracks rt WHERE w.name = 'Stream wait sync' AND r.type = 'event record' AND wt.id = w.track
        AND rt.id = r.track AND w.details ->> 'event' = r.details ->> 'event'"""
    assert wanted and sorted(sql(shared_traces() / file, query)) == sorted(
        (a["stream"], a["wait_on_stream"]) for a in wanted
    )


def test_work_with_no_launch_is_counted():
    assert diagnostics(shared_traces() / "kineto/h100_qwen.json.gz")["work_without_launch"] == 509


def test_counters_of_kernels_add_up():
    file = "kineto/a100_range_counters.json.gz"
    counter = "smsp__sass_thread_inst_executed_op_ffma_pred_on.sum"
    wanted = sum(
        e["args"][counter] for e in load(file)["traceEvents"] if e.get("cat") == "cuda_profiler_range"
    )
    assert sum(row[counter] for row in table("counter_sum", shared_traces() / file)) == wanted > 0


@pytest.mark.parametrize("name", ["mi250_minitoy", "mi300_bert", "hip7_vllm_graphs"])
def test_amd_work_in_a_pytorch_trace_is_of_hip_and_is_shown_unasked(name):
    file = shared_traces() / f"kineto/{name}.json.gz"
    assert sql(file, "SELECT source FROM kernels UNION SELECT source FROM calls") == [("hip",)]
    printed = timeloom("stats", file).stdout
    assert "(gpu_kern_sum)" in printed and "(cuda_gpu_kern_sum)" not in printed
    assert "gpu_kern_sum" in timeloom("stats", "-r", "cuda_gpu_kern_sum", file).stderr


def rows_of(name):
    with open(shared_traces() / "rocm" / name) as file:
        return list(csv.DictReader(file))


def test_the_files_of_one_rocprofv3_run_are_joined():
    files = [shared_traces() / f"rocm/decode_{kind}_trace.csv" for kind in ("kernel", "hip_api")]
    launches = {row["Correlation_Id"] for row in rows_of(files[1].name)}
    wanted = sum(row["Correlation_Id"] in launches for row in rows_of(files[0].name))
    found = json.loads(
        timeloom(
            "query", "-f", "json", *files, "SELECT 1 FROM kernels JOIN calls USING (pid, correlation)"
        ).stdout
    )
    assert len(found) == wanted > 20


def test_a_folder_with_each_kind_of_csv_gives_every_row():
    folder = shared_traces() / "rocm/samples"
    found = dict(sql(folder, "SELECT source || ' ' || type, count(*) FROM events GROUP BY 1"))
    count = {path.stem: len(rows_of(f"samples/{path.name}")) for path in folder.iterdir()}
    assert found["hip runtime call"] == count["hip_trace"] + count["rocpd-to-csv"]
    assert found["hsa driver call"] == count["hsa_core_api_trace"]
    assert found["hip kernel"] == count["kernel_trace"] and found["hip copy"] == count["memory_copy_trace"]
    assert found["hip kernel counters"] == count["counter_collection"]
    assert [found[f"roctx {kind}"] for kind in ("mark", "range", "start/end range")] == [2, 2, 1]
    for source, name in [
        ("rccl", "rccl_trace"),
        ("rocdecode", "rocdecode_api_trace"),
        ("rocjpeg", "rocjpeg_api_trace"),
    ]:
        assert found[f"{source} runtime call"] == count[name]


def test_a_table_with_a_column_for_each_counter_is_added_up_over_channels():
    rows = rows_of("pmc_perf.csv")
    found = only(table("counter_sum", shared_traces() / "rocm/pmc_perf.csv"))
    assert found["Instances"] == len(rows) and found["SQC_DCACHE_REQ"] == sum(
        int(row["SQC_DCACHE_REQ"]) for row in rows
    )
    assert found["TCC_CYCLE"] == sum(
        int(value) for row in rows for key, value in row.items() if key.startswith("TCC_CYCLE[")
    )


def test_times_that_a_spreadsheet_rounded_get_a_warning():
    assert "rounded" in timeloom("stats", shared_traces() / "rocm/timestamps.csv").stderr


def test_rpd_gives_what_its_tables_have():
    file = shared_traces() / "rocm/matmul_result.rpd"
    database = sqlite3.connect(f"file:{file}?immutable=1", uri=True)
    for ours, theirs in [("kernels", "KernelExecution"), ("copies", "Copy%"), ("fills", "FillBuffer")]:
        wanted = database.execute(
            (
                "SELECT count(*), sum(end - start) FROM rocpd_op o JOIN rocpd_string s ON s.id = "
                "opType_id WHERE string LIKE ?"
            ),
            [theirs],
        )
        assert (
            sql(file, f"SELECT count(*), sum(w.duration) FROM {ours} w JOIN calls USING (correlation)")
            == wanted.fetchall()
        )
    assert (
        sql(file, "SELECT sum(bytes) FROM copies")
        == database.execute("SELECT sum(size) FROM rocpd_copyapi").fetchall()
    )
    assert sql(file, "SELECT count(*) FROM metrics WHERE name = 'sclk'") == [(15,)]


def test_the_larger_traces_are_a_third_of_their_gzip_and_a_tenth_of_their_sqlite():
    files = [
        path
        for path in shared_traces().glob("*/*")
        if path.stat().st_size > (300_000 if path.suffix == ".gz" else 1_000_000)
    ]
    assert len(files) >= 7
    for file in files:
        assert (
            Path(export("tloom", file)).stat().st_size * (3 if file.suffix == ".gz" else 10)
            <= file.stat().st_size
        ), file
