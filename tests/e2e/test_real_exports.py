"""Exports from real GPUs, against published values and against SQL on the same files."""

import collections
import csv
import decimal
import re
import sqlite3
import statistics

import pytest
from exports import CALLS, COPIES, KERNELS
from support import diagnostics, events, only, shared_traces, table, timeloom

pytestmark = pytest.mark.readers

FILES = [
    "cuda_graph_rtx3060",
    "four_streams_rtx4060ti",
    "julia_v100",
    "power_iteration_t4",
    "pytorch_2gpu_nccl_after",
    "pytorch_2gpu_nccl_before",
    "unified_memory_rtx4060",
]


def export(name):
    return shared_traces() / f"nsys/{name}.sqlite"


def query(name, sql):
    return sqlite3.connect(f"file:{export(name)}?immutable=1", uri=True).execute(sql).fetchall()


def tenths(value):
    return float(decimal.Decimal(value).quantize(decimal.Decimal("0.1"), decimal.ROUND_HALF_UP))


def summarised(pairs):
    groups = collections.defaultdict(list)
    for name, value in pairs:
        groups[name].append(value)
    whole = sum(map(sum, groups.values()))
    return {
        name: [
            tenths(100 * sum(values) / whole),
            sum(values),
            len(values),
            tenths(sum(values) / len(values)),
            statistics.median(values),
            min(values),
            max(values),
            tenths(statistics.stdev(values)) if len(values) > 1 else 0,
        ]
        for name, values in groups.items()
    }


def by_name(rows):
    totals = [row["Total Time (ns)"] for row in rows]
    assert totals == sorted(totals, reverse=True)
    return {list(row.values())[-1]: list(row.values())[:8] for row in rows}


@pytest.mark.parametrize("name", FILES)
def test_counts_and_sums_are_the_expected_ones(name):
    with open(shared_traces() / "expected.csv") as file:
        expected = only([row for row in csv.DictReader(file) if row["file"] == f"nsys/{name}.sqlite"])
    kernels = table("cuda_gpu_kern_sum", export(name))
    memory = table("cuda_gpu_mem_time_sum", export(name))
    found = {
        "kernels": sum(row["Instances"] for row in kernels),
        "kernel_ns": sum(row["Total Time (ns)"] for row in kernels),
        "copies": sum(row["Count"] for row in memory if "memcpy" in row["Operation"]),
        "memsets": sum(row["Count"] for row in memory if row["Operation"] == "[CUDA memset]"),
    }
    if expected["span_ns"]:
        time = only(table("gpu_time_sum", export(name)))
        found |= {
            f"{part.lower().replace(' ', '_')}_ns": time[f"{part} (ns)"]
            for part in ("Span", "Compute", "Exposed Comm", "Exposed Memory", "Idle")
        }
    assert found == {key: int(value) for key, value in expected.items() if key != "file" and value}
    assert len(table("cuda_gpu_trace", export(name))) == found["kernels"] + found["copies"] + found["memsets"]
    assert not [row for row in table("diagnostics", export(name)) if row["Severity"] == "warning"]
    assert "(cuda_gpu_kern_sum)" in timeloom("stats", export(name)).stdout


@pytest.mark.parametrize("name", FILES)
def test_every_statistic_of_kernels_and_calls(name):
    for report, column in [("cuda_gpu_kern_sum", "demangledName"), ("cuda_gpu_kern_sum:base", "shortName")]:
        rows = query(name, f"SELECT value, end - start FROM {KERNELS} JOIN StringIds ON id = {column}")
        assert by_name(table(report, export(name))) == summarised(rows)
    rows = query(name, f"SELECT value, end - start FROM {CALLS} JOIN StringIds ON id = nameId")
    assert by_name(table("cuda_api_sum", export(name))) == summarised(
        (re.sub(r"_v\d{4}$", "", call), time) for call, time in rows
    )


def test_os_calls_ranges_and_stacks():
    name = "power_iteration_t4"
    rows = query(
        name, "SELECT value, end - start FROM OSRT_API JOIN StringIds ON id = nameId WHERE eventClass = 27"
    )
    assert by_name(table("osrt_sum", export(name))) == summarised(rows)
    rows = query(
        name,
        "SELECT iif(domainId, 'CCCL:', ':') || value, end - start FROM NVTX_EVENTS JOIN StringIds "
        "ON id = textId",
    )
    assert by_name(table("nvtx_sum", export(name))) == summarised(rows)
    samples = events("cpu", export(name))
    assert [(len(samples), sum(len(row.get("stack", [])) for row in samples))] == query(
        name,
        "SELECT count(DISTINCT e.id), count(c.id) FROM COMPOSITE_EVENTS e LEFT JOIN "
        "SAMPLING_CALLCHAINS c USING (id)",
    )


def test_the_row_that_nsys_printed():
    with open(shared_traces() / "nsys/julia_v100.cuda_gpu_trace.csv") as file:
        published = only(list(csv.DictReader(file)))
    ours = only(
        list(
            csv.DictReader(
                timeloom("stats", "-r", "gputrace", "-f", "csv", export("julia_v100")).stdout.splitlines()
            )
        )
    )
    del published["Throughput (MBps)"]
    assert {key: ours[key] for key in published} == {
        key: value.replace("None", "") for key, value in published.items()
    }


SAME_PROCESS = "k.globalPid >> 24 = c.globalTid >> 24"
LAUNCHED = f"{KERNELS} k JOIN {CALLS} c ON k.correlationId = c.correlationId AND {SAME_PROCESS}"


def test_launches_are_joined_within_their_process():
    name = "pytorch_2gpu_nccl_before"
    expected = query(
        name,
        f"SELECT c.start, iif(k.start > c.end, k.start - c.end, NULL), k.start, max(k.end, c.end) - "
        f"c.start, c.globalTid & 0xffffff, deviceId FROM {LAUNCHED} ORDER BY 1",
    )
    rows = table("cuda_kern_exec_trace", export(name))
    columns = ["API Start (ns)", "Queue Dur (ns)", "Kernel Start (ns)", "Total Dur (ns)", "TID", "DevId"]
    assert [tuple(row[column] for column in columns) for row in rows] == expected
    summary = table("cuda_kern_exec_sum", export(name))
    assert sum(row["Count"] for row in summary) == len(expected)
    assert sum(row["QCount"] for row in summary) == sum(row[1] is not None for row in expected)


def test_work_belongs_to_the_ranges_around_its_launch():
    name = "power_iteration_t4"
    inside = "JOIN NVTX_EVENTS n ON n.globalTid = c.globalTid AND n.start <= c.start AND c.end <= n.end"
    expected = query(
        name,
        f"SELECT count(DISTINCT n.rowid), count(*), sum(k.end - k.start) FROM {LAUNCHED} {inside} "
        f"GROUP BY textId, n.globalTid, demangledName",
    )
    assert sorted(
        (row["NVTX Inst"], row["Kern Inst"], row["Total Time (ns)"])
        for row in table("nvtx_kern_sum", export(name))
    ) == sorted(expected)
    times = "SELECT start, end, correlationId FROM"
    work = f"({times} {KERNELS} UNION ALL {times} {COPIES})"
    expected = query(
        name,
        f"SELECT min(k.start), max(k.end) - min(k.start), n.start, count(*) FROM {work} k JOIN "
        f"{CALLS} c USING (correlationId) {inside} GROUP BY n.rowid ORDER BY 1, 3",
    )
    columns = ["Projected Start (ns)", "Projected Duration (ns)", "Orig Start (ns)", "NumGPUOps"]
    assert [
        tuple(row[column] for column in columns) for row in table("nvtx_gpu_proj_trace", export(name))
    ] == expected
    assert sum(row["Total Proj Time (ns)"] for row in table("nvtx_gpu_proj_sum", export(name))) == sum(
        row[1] for row in expected
    )


def test_unified_memory():
    name = "unified_memory_rtx4060"
    [(to_device, to_host, lowest)] = query(
        name,
        f"SELECT sum(bytes * (copyKind = 11)), sum(bytes * (copyKind = 12)), min(virtualAddress) "
        f"FROM {COPIES}",
    )
    totals = list(only(table("um_total_sum", export(name))).values())
    assert totals[:5] == [round(to_device / 1e6, 3), round(to_host / 1e6, 3), None, None, f"0x{lowest:X}"]
    assert len(table("um_sum", export(name))) == 10
    assert {row["Operation"] for row in table("gpumemsum", export(name))} == {
        "[CUDA Unified Memory memcpy HtoD]",
        "[CUDA Unified Memory memcpy DtoH]",
    }


def test_time_hidden_in_graph_launches_is_mentioned():
    assert (
        "--cuda-graph-trace=node"
        in timeloom("stats", "-r", "cuda_gpu_kern_sum", export("cuda_graph_rtx3060")).stderr
    )
    assert diagnostics(export("cuda_graph_rtx3060")) == {"table_skipped": 4}
