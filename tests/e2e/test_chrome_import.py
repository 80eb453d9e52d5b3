"""Chrome's trace format: each phase, and JSON as profilers really write it."""

import gzip
import json
import random
import shutil
import subprocess

import pytest
from foreign import EPOCH, edge, launch, save, span, spans, sql
from foreign import span as complete
from support import TIMELOOM, diagnostics, only, run, table, timeloom, tool

pytestmark = pytest.mark.readers

EVENTS = [
    complete("step", 10, 90),
    complete("load", 20, 5.5),
    *launch("gemm", 30, 40, 1),
    complete("end", 200, 1),
]
CLEAN = json.dumps({"traceEvents": EVENTS}, indent=1)


def everything(file):
    return sql(
        file, "SELECT name, start, duration, type FROM events WHERE type != 'diagnostic' ORDER BY 2, 1"
    )


def test_fractions_of_microseconds_are_exact_at_epoch_times():
    save(
        f'[{{"ph":"X","name":"a","ts":{EPOCH}.001,"dur":0.002}},'
        f'{{"ph":"X","name":"b","ts":{EPOCH + 1}.9995,"dur":1e-3}},'
        f'{{"ph":"X","name":"c","ts":1.790000000000003004e15,"dur":12345678901.234}}]'
    )
    assert spans() == [("a", 0, 2), ("b", 1999, 1), ("c", 3003, 12345678901234)]


def test_begins_and_ends_pair_by_thread_and_merge_their_arguments():
    save(
        [
            edge("B", 1, "outer", args={"a": "x"}),
            edge("B", 2, "other", tid=2),
            edge("B", 3, "inner"),
            edge("E", 4),
            edge("E", 5, args={"b": "y"}),
            edge("E", 9, tid=2),
        ]
    )
    assert spans() == [("outer", 1000, 4000), ("other", 2000, 7000), ("inner", 3000, 1000)]
    assert sql("trace.json", "SELECT fields FROM ranges WHERE name = 'outer'") == [('{"a":"x","b":"y"}',)]


def test_unpaired_begins_are_unfinished_and_unpaired_ends_are_counted():
    save([edge("E", 1), edge("B", 2, "open"), complete("whole", 3, 5)])
    assert sql("trace.json", "SELECT name, end, duration FROM ranges ORDER BY start") == [
        ("open", 8000, None),
        ("whole", 8000, 5000),
    ]
    assert diagnostics("trace.json")["end_without_begin"] == 1


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_events_read_like_sorted_ones(seed):
    events, wanted = [], []
    for i in range(200):
        events += [
            edge("B", 10 * i, f"a{i}"),
            edge("B", 10 * i + 1, "b"),
            edge("E", 10 * i + 4, "b"),
            edge("E", 10 * i + 10, f"a{i}"),
        ]
        wanted += [(f"a{i}", 10000 * i, 10000), ("b", 10000 * i + 1000, 3000)]
    random.Random(seed).shuffle(events)
    assert spans(save(events)) == wanted


def test_async_events_pair_by_category_and_id_across_threads():
    save(
        [
            edge("b", 1, "one", id="0xa", cat="net"),
            edge("b", 2, "two", id="0xb", cat="net"),
            edge("b", 2.5, "disk", id="0xa", cat="io"),
            edge("e", 3, "one", id="0xa", cat="net", tid=5),
            edge("n", 3.5, "half", id="0xb", cat="net"),
            edge("e", 4, id="0xb", cat="net"),
            edge("e", 6, id="0xa", cat="io"),
            edge("S", 7, "old", id=1),
            edge("F", 9, "old", id=1),
            edge("b", 10, "far", id2={"global": 3}),
            edge("e", 12, "far", id2={"global": 3}, pid=2),
        ]
    )
    assert [(name, length) for name, _, length in spans()] == [
        ("one", 2000),
        ("two", 2000),
        ("disk", 3500),
        ("old", 2000),
        ("far", 2000),
    ]
    assert sql("trace.json", "SELECT DISTINCT style FROM ranges UNION ALL SELECT name FROM marks") == [
        ("StartEnd",),
        ("half",),
    ]


def test_counters_names_and_text_ids():
    save(
        [
            edge("C", 1, "memory", args={"used": 5, "free": "7.5"}),
            edge("C", 2, "depth", args={"value": 3}),
            complete("job", 1, 1, pid="worker", tid="main"),
            complete("job", 1, 2, pid="7", tid="8"),
            {"ph": "M", "name": "thread_name", "pid": 7, "tid": 8, "args": {"name": "io"}},
            {"ph": "M", "name": "process_name", "pid": 7, "args": {"name": "server"}},
        ]
    )
    assert sql("trace.json", "SELECT name, value FROM metrics ORDER BY 1") == [
        ("depth", 3),
        ("memory free", 7.5),
        ("memory used", 5),
    ]
    assert {(row["Process"], row["Name"], row["TID"]) for row in table("thread_list", "trace.json")} == {
        ("worker", "main", None),
        ("server", "io", 8),
    }


def test_what_is_skipped_is_counted():
    save([*EVENTS, edge("O", 1, "object"), edge("O", 2, "object"), edge("P", 1, "sample")])
    assert diagnostics("trace.json") == {"records_skipped": 3}


def as_strings(text):
    events = json.loads(text)["traceEvents"]
    for event in events:
        event.update(
            {key: str(event[key]) for key in ("pid", "tid", "ts", "dur")},
            args={k: str(v) for k, v in event["args"].items()},
        )
    return json.dumps(events).encode()


FORMS = {
    "bare array": lambda text: json.dumps(EVENTS).encode(),
    "bare array that never closes": lambda text: json.dumps(EVENTS)[:-1].encode() + b",\n",
    "one event a line": lambda text: "\n".join(map(json.dumps, EVENTS)).encode(),
    "commas too many": lambda text: text.replace("}\n ]", "},\n ]").replace("{}", '{"a":1,}').encode(),
    "byte order mark and CRLF": lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "numbers as strings": as_strings,
    "NaN and its kin": lambda text: text.replace(
        "{}", '{"a": NaN, "b": [-Infinity, nan], "c": , "d": inf}'
    ).encode(),
    "bad bytes in arguments": lambda text: text.encode().replace(b"{}", b'{"a": "\xff\x01\n\x1b"}'),
    "quotes that end nothing": lambda text: text.replace(
        "{}", '{"a": "say "hi" now", "b": ["x "y" z"]}'
    ).encode(),
    "other keys around": lambda text: json.dumps(
        {"a": [{"traceEvents": 1}], "traceEvents": EVENTS, "z": {"b": "]"}}
    ).encode(),
    "gzip in two members": lambda text: gzip.compress(text[:99].encode()) + gzip.compress(text[99:].encode()),
    "zstd": lambda text: (
        subprocess.run([tool("zstd")], input=text.encode(), capture_output=True, check=True).stdout
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_untidy_json_reads_like_the_clean_file(form):
    save(FORMS[form](CLEAN), "untidy")
    assert everything("untidy") == everything(save(CLEAN)) and len(everything("untidy")) == 5
    assert diagnostics("untidy") == {}
    assert sql("untidy", "SELECT count(*) FROM ranges WHERE NOT json_valid(coalesce(fields, '{}'))") == [(0,)]
    assert sql("untidy", "SELECT stream FROM kernels JOIN calls USING (pid, correlation)") == [(7,)]


@pytest.mark.parametrize(
    ("written", "name"),
    [
        (rb"C:\temp\new\dir", r"C:\temp\new\dir"),
        (b"C:\\data\\", "C:\\data\\"),
        (rb"a\"b\\c\n\u00e9\ud83d\ude00", 'a"b\\c\né😀'),
        (b"raw\ttab\x01", "raw\ttab\x01"),
        (b"bad \xff", "bad \ufffd"),
        (rb"half \ud83d", "half \ufffd"),
    ],
)
def test_names_are_read_as_text(written, name):
    assert spans(save(b'[{"ph": "X", "name": "' + written + b'", "ts": 1, "dur": 2}]')) == [
        (name, 1000, 2000)
    ]


def test_a_cut_file_gives_its_whole_events_and_a_warning():
    ends = [at for at in range(len(CLEAN)) if CLEAN[:at].endswith("\n  }")]
    for size in [*range(22, len(CLEAN) - 1, 37), *ends]:
        save(CLEAN[:size])
        result = timeloom(
            "query", "-f", "csv", "trace.json", "SELECT count(*) FROM events WHERE type != 'diagnostic'"
        )
        assert (
            int(result.stdout.split()[1]) == sum(end <= size for end in ends) and "cut off" in result.stderr
        ), size


def test_a_cut_gzip_gives_what_comes_before():
    packed = gzip.compress(json.dumps([complete(f"n{i}", i, 1) for i in range(20000)]).encode())
    found = spans(save(packed[: len(packed) // 2]))
    assert 8000 < len(found) < 12000 and found[-1][0] == f"n{len(found) - 1}"
    assert "compression_damaged" in diagnostics("trace.json")


def test_a_malformed_event_is_placed_and_the_rest_is_read():
    text = CLEAN.replace('"name": "load"', "name: load")
    said = timeloom("stats", save(text)).stderr
    assert f"byte {text.index('name: load')}, where a name in quotes should be" in said
    assert [row[0] for row in spans()] == ["step", "end"]


def test_untidy_records_are_counted_and_the_rest_loads():
    kernel = launch("k", EPOCH + 10, 5, 1)
    save(
        [
            *kernel,
            kernel[1],
            launch("orphan", EPOCH + 30, 5, 2)[1],
            complete("backwards", EPOCH, -5),
            complete("never", 0, 0, "kernel"),
            complete("no time", float("nan"), 1),
            complete("no length", EPOCH, None),
        ]
    )
    assert diagnostics("trace.json") == {
        "duplicate_records": 1,
        "work_without_launch": 1,
        "reversed_records": 1,
        "untimed_records": 3,
    }
    assert sql("trace.json", "SELECT name FROM kernels ORDER BY start") == [("k",), ("orphan",)]


def test_a_kernel_that_runs_far_past_its_successors_gets_a_warning():
    later = [event for i in range(2, 6) for event in launch("short", 100 * i, 10, i)]
    assert "far past" not in timeloom("stats", save([*launch("first", 100, 103, 1), *later])).stderr
    assert "far past" in timeloom("stats", save([*launch("first", 100, 90000, 1), *later])).stderr


def test_two_processes_with_the_same_correlation_ids_stay_apart():
    other = [{**event, "pid": event["pid"] + 50} for event in launch("theirs", 12, 5, 1)]
    save([*launch("ours", 10, 5, 1), *other])
    query = "SELECT k.name, k.pid, c.start FROM kernels k JOIN calls c USING (pid, correlation) ORDER BY 2"
    assert sql("trace.json", query) == [("ours", 1, 10000), ("theirs", 51, 12000)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: b'{"traceEvents":[{"args":{"a":' + b"[" * 10**6, "more than 256 levels"),
        (lambda: b'{"other":' + b'{"a":' * 10**6, "more than 256 levels"),
        (lambda: b'[{"name":"' + b"x" * (70 << 20), "over 64 MiB at byte 1"),
        (lambda: gzip.compress(b"[") + gzip.compress(b" " * (16 << 20)) * 2000, "over 500 times its size"),
        (lambda: b'{"name": "config"}', "no traceEvents"),
        (lambda: b"[1, 2, 3]", "not a trace"),
    ],
)
def test_what_is_over_a_limit_or_no_trace_is_refused_with_the_cause(content, cause):
    assert cause in timeloom("stats", save(content()), code=1).stderr


def test_a_trace_may_come_through_a_pipe():
    assert "gemm" in run("bash", "-c", f"{TIMELOOM} stats <(gzip < {save(CLEAN)})").stdout


def test_secrets_in_arguments_are_masked_and_other_keys_are_kept():
    save(
        [complete("run", 1, 1, command="train --token=hunter2 --lr 3", HF_TOKEN="hunter2", key="cache line")]
    )
    fields = json.loads(only(sql("trace.json", "SELECT fields FROM ranges"))[0])
    assert fields == {"command": "train --token=*** --lr 3", "HF_TOKEN": "***", "key": "cache line"}


def test_any_number_of_shapes_of_arguments_is_read():
    save([complete("a", i, 1, f"category {i}", **{f"key {i}": i}) for i in range(5000)])
    assert json.loads(sql("trace.json", "SELECT fields FROM ranges ORDER BY start DESC")[0][0]) == {
        "key 4999": 4999
    }
    assert only(table("nvtx_sum", "trace.json"))["Instances"] == 5000


def test_an_annotation_on_the_gpu_is_on_the_stream_of_its_kernels():
    save([*launch("k", 10, 5, 1), span("step", 15, 5, "gpu_user_annotation", 0, 7)])
    assert sql("trace.json", "SELECT count(*) FROM tracks WHERE kind = 'queue'") == [(1,)]


def test_an_archive_is_to_be_unpacked():
    shutil.make_archive("traces", "gztar", base_dir=save([span("a", 1, 2)]))
    assert "Unpack it" in timeloom("stats", "traces.tar.gz", code=1).stderr
