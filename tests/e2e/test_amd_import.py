"""The formats of ROCm's tools. One small run is written in each, and all must give the same events."""

import json
import sqlite3

import pytest
from foreign import as_csv, message, save, sql
from support import diagnostics, only, table, timeloom

pytestmark = pytest.mark.readers

T = 342_331_487_000_000
PID = 900
KERNEL = 'void scale<float, 2>(float*, "x")'
CALLS = [("hipLaunchKernel", 1, T + 100, T + 200), ("hipMemcpy", 2, T + 1000, T + 5000)]
WANTED = [
    ("roctx", "range", "step", 0, 6000, PID),
    ("hip", "runtime call", "hipLaunchKernel", 100, 100, PID),
    ("hip", "kernel", KERNEL, 300, 650, PID),
    ("hip", "runtime call", "hipMemcpy", 1000, 4000, PID),
    ("hip", "copy", "Device-to-Host", 1200, 3000, PID),
]


def check(file, has_counters=True):
    query = (
        "SELECT source, type, name, start, duration, pid FROM events WHERE type NOT IN "
        "('diagnostic', 'kernel counters') ORDER BY start"
    )
    assert sql(file, query) == WANTED
    query = (
        "SELECT base_name, grid_x, grid_y, block_x, device, c.name FROM kernels JOIN calls c "
        "USING (pid, correlation)"
    )
    assert sql(file, query) == [("scale", 4, 2, 64, 4, "hipLaunchKernel")]
    assert sql(file, "SELECT w.name, c.name FROM copies w JOIN calls c USING (pid, correlation)") == [
        ("Device-to-Host", "hipMemcpy")
    ]
    if has_counters:
        assert table("counter_sum", file) == [{"Instances": 1, "SQ_WAVES": 12.5, "Name": KERNEL}]


def csv_files():
    times = ["Start_Timestamp", "End_Timestamp"]
    calls = ["Domain", "Function", "Process_Id", "Thread_Id", "Correlation_Id", *times]
    sizes = [f"{what}_Size_{axis}" for what in ("Workgroup", "Grid") for axis in "XYZ"]
    return {
        "hip_api_trace": [calls, *(["HIP_RUNTIME_API", name, PID, 901, *rest] for name, *rest in CALLS)],
        "marker_api_trace": [calls, ["MARKER_CORE_API", "step", PID, 901, 9, T, T + 6000]],
        "kernel_trace": [
            ["Kind", "Agent_Id", "Queue_Id", "Thread_Id", "Kernel_Name", "Correlation_Id", *times, *sizes],
            ["KERNEL_DISPATCH", "Agent 4", 1, 901, KERNEL, 1, T + 300, T + 950, 64, 1, 1, 256, 2, 1],
        ],
        "memory_copy_trace": [
            ["Kind", "Direction", "Source_Agent_Id", "Destination_Agent_Id", "Correlation_Id", *times],
            ["MEMORY_COPY", "MEMORY_COPY_DEVICE_TO_HOST", "Agent 4", "Agent 0", 2, T + 1200, T + 4200],
        ],
        "counter_collection": [
            ["Dispatch_Id", "Agent_Id", "Kernel_Name", "Counter_Name", "Counter_Value", *times],
            *([1, "Agent 4", KERNEL, "SQ_WAVES", value, T + 300, T + 950] for value in (10, 2.5)),
        ],
        "agent_info": [["Node_Id", "Logical_Node_Id", "Agent_Type", "Product_Name"], [4, 4, "GPU", "MI300X"]],
    }


def in_german(cell):
    return (
        f"{cell:,}".replace(",", ".")
        if isinstance(cell, int)
        else str(cell).replace(".", ",")
        if isinstance(cell, float)
        else cell
    )


SAVED = {
    "as written": as_csv,
    "BOM and CRLF": lambda rows: "\ufeff" + as_csv(rows, lineterminator="\r\n"),
    "semicolons and German numbers": lambda rows: as_csv(
        [map(in_german, row) for row in rows], delimiter=";"
    ),
    "grouped digits": lambda rows: as_csv(
        [[f"{cell:,}" if isinstance(cell, int) else cell for cell in row] for row in rows]
    ),
    "tabs in UTF-16": lambda rows: as_csv(rows, delimiter="\t").encode("utf-16"),
    "reordered and recased": lambda rows: as_csv(
        [[name.upper().replace("_", " ") for name in rows[0][::-1]], *(row[::-1] for row in rows[1:])]
    ),
    "title and blank rows": lambda rows: (
        'sep=,\n"Run 3, Friday",,\n\n' + as_csv(rows).replace("\n", "\n,,,\n\n")
    ),
    "the header again": lambda rows: as_csv([*rows, rows[0]]),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_folder_of_csv_reads_however_it_was_saved(form):
    for kind, rows in csv_files().items():
        save(SAVED[form](rows), f"out/host/{PID}_{kind}.csv")
    check("out")
    assert diagnostics("out") == {"sizes_missing": 1}
    assert {row["Model"] for row in table("stream_list", "out")} == {"MI300X"}


def test_the_processes_of_a_folder_stay_apart_and_keep_their_distance_in_time():
    for pid, later in [(1, 0), (2, 5000)]:
        rows = csv_files()["kernel_trace"]
        rows[1][6:8] = T + later, T + later + 10
        save(as_csv(rows), f"out/{pid}_kernel_trace.csv")
    assert sql("out", "SELECT pid, start FROM kernels ORDER BY 1") == [(1, 0), (2, 5000)]


def test_counters_alone_give_their_kernels():
    save(as_csv(csv_files()["counter_collection"]), "counters.csv")
    assert sql("counters.csv", "SELECT name, duration FROM kernels") == [(KERNEL, 650)]


def test_bad_rows_of_csv_are_placed_and_the_rest_is_read():
    rows = csv_files()["hip_api_trace"]
    said = timeloom("stats", save(as_csv([*rows, [*rows[1][:5], "n/a", T], rows[1][:3]]), "calls.csv")).stderr
    assert (
        "no number: 1. The first is on line 4" in said
        and "than the header: 1. The first is on line 5" in said
    )
    assert len(table("api_sum", "calls.csv")) == 2
    assert "a total" in timeloom("stats", save(as_csv([*rows, ["Total", "", 1, 1, 3, T, 2 * T]]))).stderr
    assert "no column Kernel_Name" in timeloom("stats", save(as_csv(row[2:] for row in rows)), code=1).stderr
    assert (
        "no column End_Timestamp"
        in timeloom("stats", save(as_csv(row[:-1] for row in rows), "calls.csv"), code=1).stderr
    )


def rocprof_json():
    def record(kind, operation, correlation, start, end, **more):
        return {
            "kind": kind,
            "operation": operation,
            "thread_id": 901,
            "correlation_id": {"internal": correlation, "external": 0},
            "start_timestamp": start,
            "end_timestamp": end,
            **more,
        }

    sizes = {"workgroup_size": {"x": 64, "y": 1, "z": 1}, "grid_size": {"x": 256, "y": 2, "z": 1}}
    dispatch = record(
        0,
        0,
        1,
        T + 300,
        T + 950,
        dispatch_info={"agent_id": {"handle": 77}, "kernel_id": 8, "dispatch_id": 1, **sizes},
    )
    kinds = {
        "NONE": [],
        "HIP_RUNTIME_API": ["hipLaunchKernel", "hipMemcpy"],
        "MARKER_CORE_API": ["roctxRangePushA"],
        "MEMORY_COPY": ["MEMORY_COPY_DEVICE_TO_HOST"],
    }
    process = {
        "metadata": {
            "pid": PID,
            "command": ["./app", "--token=hunter2"],
            "config": {"environment": "hunter2"},
        },
        "agents": [
            {"id": {"handle": 70}, "logical_node_id": 0},
            {"id": {"handle": 77}, "logical_node_id": 4, "product_name": "MI300X"},
        ],
        "counters": [{"id": {"handle": 5}, "name": "SQ_WAVES"}],
        "strings": {
            "buffer_records": [{"kind": kind, "operations": names} for kind, names in kinds.items()],
            "marker_api": [{"key": 9, "value": "step"}],
        },
        "kernel_symbols": [{"kernel_id": 8, "formatted_kernel_name": KERNEL}],
        "callback_records": {
            "counter_collection": [
                {
                    "dispatch_data": dispatch,
                    "records": [{"counter_id": {"handle": 5}, "value": value} for value in (10, 2.5)],
                }
            ]
        },
        "buffer_records": {
            "kernel_dispatch": [dispatch],
            "hip_api": [record(1, operation, *call[1:]) for operation, call in enumerate(CALLS)],
            "marker_api": [record(2, 0, 9, T, T + 6000)],
            "memory_copy": [
                record(
                    3,
                    0,
                    2,
                    T + 1200,
                    T + 4200,
                    src_agent_id={"handle": 77},
                    dst_agent_id={"handle": 70},
                    bytes=4096,
                )
            ],
            "pc_sample_host_trap": [{}, {}],
        },
    }
    return {"rocprofiler-sdk-tool": [process]}


@pytest.mark.parametrize("is_sorted", [False, True])
def test_the_json_of_rocprofv3_reads_with_its_tables_first_or_last(is_sorted):
    check(save(json.dumps(rocprof_json(), sort_keys=is_sorted)))
    assert diagnostics("trace.json") == {"records_skipped": 2}
    assert only(table("process_list", "trace.json"))["Command"] == "./app --token=***"


def save_tables(tables, path):
    with sqlite3.connect(path) as database:
        for name, rows in tables.items():
            database.execute(f"CREATE TABLE {name} ({','.join(f'[{column}]' for column in rows[0])})")
            database.executemany(
                f"INSERT INTO {name} VALUES ({','.join('?' * len(rows[0]))})",
                [list(row.values()) for row in rows],
            )
        # A view that never ends, which must not be read.
        for name in ("rocpd_region", "rocpd_copyapi"):
            database.execute(
                f"CREATE VIEW {name} AS WITH RECURSIVE r(start) AS (SELECT 1 UNION ALL SELECT "
                "start FROM r) SELECT * FROM r"
            )
    return path


def save_rocpd(schema, path="results.db"):
    """Schema 4 has tables of tracks, times and categories where 3 has columns."""
    tables = {}

    def add(table, **row):
        rows = tables.setdefault(f"rocpd_{table}_0000ddb5_8903", [])
        rows.append({"id": len(rows) + 1, **row})
        return len(rows)

    def timed(table, category, correlation, start, end, extdata="{}", place=(), **row):
        category = add("info_category", name=category) if schema == 4 else add("string", string=category)
        row["event_id"] = add(
            "event", category_id=category, stack_id=correlation, correlation_id=0, extdata=extdata
        )
        place = {"pid": 1, "tid": 1, "agent_id": None, "queue_id": None, "stream_id": None, **dict(place)}
        if schema == 3:
            add(table, start=start, end=end, **place, **row)
        else:
            add(
                table,
                start_id=add("timestamp", value=start),
                end_id=add("timestamp", value=end),
                track_id=add("track", **place),
                **row,
            )
        return row["event_id"]

    add("info_process", pid=PID, command="./app --token=hunter2", environment='{"KEY": "hunter2"}')
    add("info_thread", pid=1, tid=901, name="main")
    host, gpu = (add("info_agent", logical_index=index, product_name="MI300X") for index in (0, 4))
    for name, *rest in CALLS:
        timed("region", "HIP_RUNTIME_API_EXT", *rest, name_id=add("string", string=name))
    timed(
        "region",
        "MARKER_CORE_RANGE_API",
        9,
        T,
        T + 6000,
        '{"message": "step"}',
        name_id=add("string", string="roctxThreadRangeA"),
    )
    sizes = dict(
        zip(
            [f"{what}_size_{axis}" for what in ("workgroup", "grid") for axis in "xyz"], [64, 1, 1, 256, 2, 1]
        )
    )
    event = timed(
        "kernel_dispatch",
        "KERNEL_DISPATCH",
        1,
        T + 300,
        T + 950,
        place={"agent_id": gpu, "queue_id": 1},
        dispatch_id=1,
        kernel_id=add("info_kernel_symbol", kernel_name="_Z5scale.kd", display_name=KERNEL),
        **sizes,
    )
    for value in (10, 2.5):
        add("pmc_event", event_id=event, pmc_id=add("info_pmc", name="SQ_WAVES"), value=value)
    timed(
        "memory_copy",
        "MEMORY_COPY",
        2,
        T + 1200,
        T + 4200,
        name_id=add("string", string="MEMORY_COPY_DEVICE_TO_HOST"),
        src_agent_id=gpu,
        dst_agent_id=host,
        size=4096,
    )
    return save_tables(tables, path)


def save_rpd(path="trace.rpd"):
    """In schema 3, which has the text of markers in a table of its own."""
    strings = [
        "",
        KERNEL,
        "KernelExecution",
        "CopyDeviceToHost",
        "hipLaunchKernel",
        "hipMemcpy",
        "UserMarker",
    ]
    calls = [(*times, 4 + i, 0) for i, (_, *times) in enumerate(CALLS)] + [(9, T, T + 6000, 6, 1)]
    tables = {
        "string": ("id string", enumerate(strings)),
        "ustring": ("id string", [(1, "step")]),
        "api": ("id start end apiName_id args_id pid tid", [(*call, PID, 901) for call in calls]),
        "op": (
            "id gpuId queueId start end description_id opType_id",
            [(1, 4, 0, T + 300, T + 950, 1, 2), (2, 4, 0, T + 1200, T + 4200, 0, 3)],
        ),
        "api_ops": ("api_id op_id", [(1, 1), (2, 2)]),
        "kernelapi": (
            (
                "api_ptr_id gridX gridY gridZ workgroupX workgroupY workgroupZ groupSegmentSize "
                "privateSegmentSize"
            ),
            [(1, 4, 2, 1, 64, 1, 1, 0, 0)],
        ),
    }
    return save_tables(
        {
            f"rocpd_{name}": [dict(zip(columns.split(), row)) for row in rows]
            for name, (columns, rows) in tables.items()
        },
        path,
    )


def test_rpd_reads_with_its_markers():
    check(save_rpd(), has_counters=False)


@pytest.mark.parametrize("schema", [3, 4])
def test_rocpd_reads_in_both_schemas(schema):
    check(save_rocpd(schema))
    assert diagnostics("results.db") == {}
    assert sql("results.db", "SELECT bytes, device FROM copies") == [(4096, 4)]
    assert "hunter2" not in timeloom("export", "-t", "json", "-o", "-", "results.db").stdout + str(
        table("process_list", "results.db")
    )


def test_a_run_in_several_formats_is_read_once():
    for kind, rows in csv_files().items():
        save(as_csv(rows), f"out/{PID}_{kind}.csv")
    save(rocprof_json(), f"out/{PID}_results.json")
    save_rocpd(3, f"out/{PID}_results.db")
    check("out")
    assert "several formats" in timeloom("stats", "out").stderr


@pytest.mark.parametrize("has_annotations", [True, False])
def test_the_perfetto_trace_of_rocm_systems_profiler(has_annotations):
    def track(uuid, *fields):
        return message((60, message((1, uuid), *fields)))

    def slice_of(uuid, category, name, flow, start, end, **arguments):
        kept = (
            {**arguments, "corr_id": flow, "begin_ns": start, "end_ns": end} if has_annotations else arguments
        )
        notes = [
            (4, message((10, key), (3 if isinstance(value, int) else 6, value)))
            for key, value in kept.items()
        ]
        begin = message(
            (9, 1),
            (11, uuid),
            (22, category),
            (23, name),
            (47, (flow ^ 0xABCDEF << 40).to_bytes(8, "little")),
            *notes,
        )
        return [message((8, start), (11, begin)), message((8, end), (11, message((9, 2), (11, uuid))))]

    packets = [
        track(1, (3, message((1, PID)))),
        track(2, (5, 1), (4, message((1, PID), (2, 901)))),
        track(3, (5, 1), (2, "GPU Kernel Dispatch [4] Queue 1")),
        track(4, (5, 1), (2, "GPU Memory Copy to Agent [0] Thread 0")),
        *slice_of(2, "rocm_marker_api", "step", 9, T, T + 6000),
        *(packet for name, *rest in CALLS for packet in slice_of(2, "rocm_hip_api", name, *rest)),
        *slice_of(
            3,
            "rocm_kernel_dispatch",
            KERNEL,
            1,
            T + 300,
            T + 950,
            workgroup_size="(64,1,1)",
            grid_size="(256,2,1)",
        ),
        *slice_of(4, "rocm_memory_copy", "MEMORY_COPY_DEVICE_TO_HOST", 2, T + 1200, T + 4200),
    ]
    check(save(message(*((1, packet) for packet in packets)), "perfetto-trace.proto"), has_counters=False)
