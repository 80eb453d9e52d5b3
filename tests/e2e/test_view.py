"""What `timeloom view` answers. The page is tested in viewer/tests."""

import json
import os
import signal
from pathlib import Path

import pytest
from foreign import export, launch, save, span, sql
from support import (
    FIXTURES,
    PATIENCE,
    TIMELOOM,
    only,
    profile,
    profiling,
    program,
    shared_traces,
    started,
    table,
    timeloom,
    wait_until,
)
from viewing import Viewer, parts_of, viewing

pytestmark = pytest.mark.readers


def names_in(lane):
    return [piece[3][0] for piece in lane]


@pytest.mark.parametrize(
    "name",
    [
        "nsys/four_streams_rtx4060ti.sqlite",
        "nsys/pytorch_2gpu_nccl_before.sqlite",
        "nsys/power_iteration_t4.sqlite",
        "kineto/mi300_bert.json.gz",
        "rocm/matmul_result.rpd",
    ],
)
def test_the_rows_of_a_real_trace_hold_all_its_work_ranges_and_calls(name):
    file = shared_traces() / name
    with viewing(file) as viewer:
        for layer, tables in {"work": "kernels copies fills", "range": "ranges", "call": "calls"}.items():
            drawn = [
                piece for row in viewer.rows(layer=layer) for lane in viewer.lanes(row) for piece in lane
            ]
            counts = " + ".join(f"(SELECT count(*) FROM {one})" for one in tables.split())
            assert [(sum(piece[2] for piece in drawn),)] == sql(file, f"SELECT {counts}"), layer
        assert viewer.model()["nodes"][1]["kind"] == "device" or "kineto" in name


def test_every_report_is_the_table_of_stats():
    file = shared_traces() / "nsys/four_streams_rtx4060ti.sqlite"
    with viewing(file) as viewer:
        reports = viewer.ask("summary")["reports"]
        assert sum(report["hasData"] for report in reports) > 20
        for name in (report["name"] for report in reports):
            assert viewer.ask("report", name=name)["columns"]
        found = viewer.ask("report", name="cuda_api_sum", sort=2, descending=1)
        wanted = sorted(table("cuda_api_sum", file), key=lambda row: -row["Num Calls"])
        assert [(row[-1], int(row[1])) for row in found["rows"]] == [
            (row["Name"], row["Total Time (ns)"]) for row in wanted
        ]


def test_spans_nest_and_short_ones_merge_into_a_band_with_their_share():
    save(
        [
            span("outer", 0, 100_000),
            span("long", 50_000, 20_000),
            *(span("tiny", 4 * i, 1) for i in range(1000)),
        ]
    )
    with viewing("trace.json") as viewer:
        row = only(viewer.rows())
        outer, inner = viewer.lanes(row, 0, 10**8, 20)
        assert [piece[:3] for piece in outer] == [(0, 10**8, 1)]
        assert names_in(inner) == ["tiny"] * 4 + ["long"] and sum(piece[2] for piece in inner) == 1001
        assert [piece[4] for piece in inner[:3]] == [25, 24, 24]
        assert [piece[:3] for piece in viewer.lanes(row, 4000, 9000, 0)[1]] == [
            (4000, 5000, 1),
            (8000, 9000, 1),
        ]


def test_a_strip_has_the_share_of_each_kind_of_work():
    cell = 2**20 / 1000
    place = {"device": 0, "context": 1, "stream": 7}
    work = [
        ("k", "kernel", 0, cell * 1.5),
        ("ncclKernel_AllReduce", "kernel", 2 * cell, cell / 2),
        ("Memcpy HtoD", "gpu_memcpy", 3 * cell, cell),
    ]
    save([span(name, round(ts, 3), round(dur, 3), cat, 0, 7, **place) for name, cat, ts, dur in work])
    with viewing("trace.json") as viewer:
        assert viewer.strip(-1, 0, 2**22 - 1, 20) == [[1, 0.5, 0, 0], [0, 0, 0.5, 0], [0, 0, 0, 1]]


def test_a_range_around_backward_gets_the_kernels_of_the_autograd_thread():
    call, kernel = launch("gradient", 20, 30, 2)
    save(
        [
            span("forward", 0, 10, "user_annotation"),
            *launch("k", 1, 3, 1),
            span("backward", 15, 20, "user_annotation"),
            {**call, "tid": 2},
            kernel,
        ]
    )
    with viewing("trace.json") as viewer:
        projected = only(viewer.rows(layer="projection"))
        assert projected["path"][1:] == ["GPU 0", "Stream 7", "Ranges"]
        assert [(*piece[:2], piece[3][0]) for piece in only(viewer.lanes(projected))] == [
            (6000, 9000, "forward"),
            (25000, 55000, "backward"),
        ]


def test_launches_link_both_ways_where_two_ranks_share_their_ids():
    file = shared_traces() / "nsys/pytorch_2gpu_nccl_before.sqlite"
    pairs = sql(
        file,
        """SELECT k.name, k.start, min(c.start) FROM kernels k JOIN calls c USING (pid, correlation)
        WHERE correlation IN (SELECT correlation FROM calls GROUP BY 1 HAVING count(DISTINCT pid) = 2)
        GROUP BY 1, 2""",
    )
    assert len(pairs) > 10
    with viewing(file) as viewer:
        for name, start, launched in pairs[:30]:
            kernel = viewer.find(name, start, match="label")
            call = only(viewer.ask("links", id=kernel["id"]))["place"]
            assert (kernel["start"], call["start"]) == (start, launched)
            assert kernel in [link["place"] for link in viewer.ask("links", id=call["id"])]


def test_a_wait_for_a_lock_has_its_mutex_and_leads_to_the_thread_that_let_go():
    with viewing(FIXTURES / "version-1.tloom") as viewer:
        longest = viewer.ask("durations", "pthread_mutex_lock", match="label")["longest"]
        wait, facts = viewer.ask("place", id=longest), viewer.ask("event", id=longest)
        wanted = only(
            [row for row in table("osrt_sum", FIXTURES / "version-1.tloom") if row["Name"] == wait["name"]]
        )
        assert wait["end"] - wait["start"] == wanted["Max (ns)"]
        assert "address" in [field[0] for field in facts["fields"]]
        cause = only([link for link in viewer.ask("links", id=longest) if link["isCause"]])["place"]
        assert cause["name"] == "pthread_mutex_unlock" and cause["row"] != wait["row"]
        assert wait["start"] <= cause["start"] <= wait["end"]


def test_a_counter_has_its_value_from_before_the_window():
    save(
        [
            {"ph": "C", "name": "queue", "pid": 1, "ts": ts, "args": {"depth": value}}
            for ts, value in [(0, 1), (10, 7), (90, 2)]
        ]
    )
    with viewing("trace.json") as viewer:
        row = only(viewer.rows(layer="counter"))
        assert (row["low"], row["high"]) == (0, 7)
        assert only(viewer.lanes(row, 40_000, 50_000))[-1] == (10_000, 10_000, 1, 7, 7, 7)


def test_a_window_has_only_the_time_inside_it():
    save([span("outer", 0, 100), span("inner", 10, 20), span("inner", 40, 20), span("later", 200, 5)])
    with viewing("trace.json") as viewer:
        window = {"start": 20_000, "end": 70_000}
        assert [(row[-1], *row[:3]) for row in viewer.ask("statistics", **window)["rows"]] == [
            ("outer", "50000", "100.0", "1"),
            ("inner", "30000", "60.0", "2"),
        ]
        assert [node[:4] for node in viewer.ask("flame", of="spans", **window)["nodes"][2:]] == [
            ["outer", 2, 50000, 20000],
            ["inner", 3, 30000, 30000],
        ]


def test_losses_and_unfinished_spans_are_drawn_as_such():
    with profiling(
        "-t", "nvtx", "--ring-size=4K", "--on-full", "drop", program("ending"), "stages", 100000
    ) as job:
        assert job.stdout.readline() == "ready\n"
        job.send_signal(signal.SIGSTOP)
        print(file=job.stdin, flush=True)
        assert job.stdout.readline() == "done\n"
        job.send_signal(signal.SIGCONT)
        job.communicate(timeout=PATIENCE)
    with viewing("run.tloom") as viewer:
        assert only(viewer.lanes(only(viewer.rows(layer="loss"))))
        assert "dropped_events" in [warning["name"] for warning in viewer.ask("summary")["warnings"]]
    save([{"ph": "B", "name": "open", "pid": 1, "tid": 1, "ts": 0}, span("inner", 5, 5)])
    with viewing("trace.json") as viewer:
        assert [only(lane)[3][::3] for lane in viewer.lanes(only(viewer.rows(layer="range")))] == [
            ["open", 1],
            ["inner", 0],
        ]


def test_a_folder_of_ranks_has_them_in_order():
    for rank in (10, 2):
        profile(program("ending"), "return", 5, env={**os.environ, "RANK": str(rank)})
    with viewing("run") as viewer:
        assert viewer.ask("summary")["host"]["count"] == 1
        assert [node["note"] for node in viewer.model()["nodes"] if node["kind"] == "process"] == [
            "rank 2",
            "rank 10",
        ]


def test_a_recording_that_grows_gets_new_editions():
    with profiling(program("server"), "ticking", 100000):
        wait_until(lambda: timeloom("stats", "run.tloom", code=None).stdout.count(":tick"))
        with viewing("run.tloom") as viewer:
            first, ticks = viewer.model(), viewer.ask("durations", "tick")["matches"]
            wait_until(
                lambda: (
                    viewer.ask("status")["isGrowing"] and viewer.ask("durations", "tick")["matches"] > ticks
                )
            )
            assert viewer.model()["end"] > first["end"]
            viewer.bytes_of("tiles", code=409, edition=first["edition"], start=0, end=1, shift=0)


def test_a_damaged_trace_shows_what_is_left_and_says_so():
    data = bytearray((FIXTURES / "version-1.tloom").read_bytes())
    data[len(data) // 2 : len(data) // 2 + 50] = bytes(50)
    with viewing(save(bytes(data[:-300]), "damaged.tloom")) as viewer:
        assert any(viewer.lanes(row) for row in viewer.rows(layer="range"))
        assert any(
            found["isWarning"] and "damaged" in found["text"] for found in viewer.ask("summary")["warnings"]
        )
    assert "not a trace" in timeloom("view", save("neither this", "other.tloom"), code=1).stderr


def test_a_busy_port_is_named():
    with viewing(save([span("a", 0, 1)])) as viewer:
        said = timeloom("view", "--port", viewer.port, "trace.json", code=1).stderr
        assert f"port {viewer.port}" in said and "--port" in said


def test_the_browser_gets_no_token_on_its_command_line():
    Path("browser").write_text(
        '#!/bin/sh\necho "$1" > given; cat "${1#file://}" > page.part; mv page.part page\n'
    )
    os.chmod("browser", 0o755)
    with started(
        TIMELOOM, "view", save([span("a", 0, 1)]), env={**os.environ, "BROWSER": "./browser"}
    ) as process:
        viewer = Viewer(process)
        wait_until(Path("page").exists)
        assert viewer.token not in Path("given").read_text() and viewer.url in Path("page").read_text()
        process.terminate()
        assert process.wait(PATIENCE) == 0
    assert not Path(Path("given").read_text().strip().removeprefix("file://")).exists()


def test_a_page_holds_a_window_and_refuses_too_much():
    save([span(f"step {i}", 10 * i, 5) for i in range(100)])
    parts = parts_of(export("html", "trace.json", "--filter-time", "101us/129us"))
    assert [look[0] for look in parts["timeline"]["looks"]] == ["step 10", "step 11", "step 12"]
    assert "step 50" not in json.dumps(parts)
    profile("--sample=none", program("names"), "repeated", 500_001)
    said = timeloom("export", "-t", "html", "run.tloom", code=1).stderr
    assert "500,000" in said and "--filter-time" in said and not list(Path().glob("run.html*"))
