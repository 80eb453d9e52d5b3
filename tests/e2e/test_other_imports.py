"""Perfetto's protobuf, pprof and folded stacks."""

import gzip
import zlib

import pytest
from foreign import fixed, message, perfetto, pprof, save, spans, sql, varint
from support import diagnostics, table, timeloom

pytestmark = pytest.mark.readers


def packets_of_the_sdk():
    """As Perfetto's library writes: with interned names, and times as steps on each writer's own clock."""

    def packet(sequence, *fields):
        return message((10, sequence), *fields)

    def start(sequence, tid, now):
        clocks = message(
            (1, message((1, 6), (2, now))), (1, message((1, 64), (2, now // 1000), (3, 1), (4, 1000)))
        )
        defaults = message((58, 64), (11, message((11, tid))))
        return [
            packet(sequence, (13, 1), (59, defaults), (6, clocks), (8, now), (58, 6)),
            packet(
                sequence,
                (60, message((1, tid), (5, 1), (4, message((1, 10), (2, tid), (5, f"thread {tid}"))))),
            ),
        ]

    def event(sequence, step, kind, *fields, name=None):
        names = [(12, message((2, message((1, 1), (2, name)))))] if name else []
        return packet(sequence, (8, step), (13, 2), *names, (11, message((9, kind), *fields)))

    nested = message((10, "size"), (11, message((10, "rows"), (4, -3))), (11, message((10, "ok"), (2, 1))))
    return [
        packet(1, (60, message((1, 1), (3, message((1, 10), (6, "server")))))),
        packet(1, (60, message((1, 5), (5, 1), (2, "queue depth"), (8, message((3, 3), (4, 1024)))))),
        *start(1, 11, 1_000_000),
        *start(2, 12, 2_000_000),
        event(1, 5, 1, (10, 1), (4, nested), (47, fixed(7)), name="parse"),
        event(2, 1, 1, (10, 1), (48, fixed(7)), name="reply"),
        event(1, 2, 1, (10, 1)),
        event(2, 4, 2),
        event(1, 3, 2),
        event(1, 1, 3, (23, "tick")),
        event(1, 1, 4, (11, 5), (30, 3)),
        event(1, 8, 2),
        packet(1, (8, 1), (1, message((1, 0)))),
    ]


def as_trace(packets):
    return message(*((1, packet) for packet in packets))


WANTED = [("parse", 1_005_000, 15_000), ("parse", 1_007_000, 3000), ("reply", 2_001_000, 4000)]


@pytest.mark.parametrize("is_compressed", [False, True])
def test_track_events_with_interned_names_and_incremental_clocks(is_compressed):
    trace = as_trace(packets_of_the_sdk())
    file = save(as_trace([message((50, zlib.compress(trace)))]) if is_compressed else trace, "t.pftrace")
    assert spans(file) == WANTED
    assert sql(file, "SELECT fields FROM ranges WHERE fields NOT NULL") == [
        ('{"size":{"rows":-3,"ok":true}}',)
    ]
    assert sql(file, "SELECT name, value, unit FROM metrics") == [("queue depth", 3072, "B")]
    assert sql(file, "SELECT name, start, tid FROM marks") == [("tick", 1_011_000, 11)]
    assert {(row["Process"], row["Name"]) for row in table("thread_list", file)} == {
        ("server", "thread 11"),
        ("server", "thread 12"),
    }
    assert diagnostics(file) == {"records_skipped": 1}


def test_perfetto_itself_reads_the_same_from_that_trace_and_its_flow_is_kept():
    file = save(as_trace(packets_of_the_sdk()), "t.pftrace")
    flows = (
        "SELECT a.name, b.name AS b FROM flow JOIN slice a ON a.id = slice_out JOIN slice b ON "
        "b.id = slice_in"
    )
    slices, links = perfetto(file, "SELECT name, ts, dur FROM slice WHERE dur > 0 ORDER BY ts", flows)
    assert [(name, int(start), int(length)) for name, start, length in slices] == WANTED
    timeloom("export", "-t", "perfetto", "-o", "again", file)
    assert perfetto("again.pftrace", flows) == [links] == [[("parse", "reply")]]


def test_a_cut_or_damaged_perfetto_trace_gives_the_rest_and_a_warning():
    packets = packets_of_the_sdk()
    assert "cut off in a packet" in timeloom("stats", save(as_trace(packets)[:-3], "cut")).stderr
    assert spans("cut") == WANTED
    save(as_trace([*packets[:8], b"\x5a\x7f", *packets[8:]]), "damaged")
    assert spans("damaged") == WANTED and diagnostics("damaged")["packets_malformed"] == 1


def self_and_total(file):
    return {
        row["Name"]: (row["Self"], row["Total"], row["Self (%)"]) for row in table("cpu_sample_sum", file)
    }


FOLDED = "[unknown];main;work (a.py:3) 6\nmain;read_[k] 1\nmain 1\n[unknown];main;work (a.py:3) 2\n"


@pytest.mark.parametrize(
    "text",
    [
        FOLDED,
        "\ufeff" + FOLDED.replace("\n", " \r\n\r\n"),
        "# by hand\n" + FOLDED.replace(" 6", "\t6.0")[:-1],
    ],
)
def test_folded_stacks_are_added_up_and_come_out_as_they_went_in(text):
    assert self_and_total(save(text, "stacks")) == {
        "work (a.py:3)": (8, 8, 80),
        "read": (1, 1, 10),
        "main": (1, 10, 10),
        "[unknown]": (0, 8, 0),
    }
    result = timeloom("export", "-t", "folded", "-o", "-", "stacks")
    assert (
        result.stdout == "[unknown];main;work (a.py:3) 8\nmain 1\nmain;read_[k] 1\n"
        and "warning" not in result.stderr
    )


def test_a_folded_line_with_no_count_is_placed():
    assert "The first is line 5" in timeloom("stats", save(FOLDED + "main;cut", "stacks")).stderr


def small_pprof():
    strings = ["", "samples", "count", "cpu", "milliseconds", "main", "work", "inlined", "a.go", "/bin/app"]
    line = lambda function, number: (4, message((1, function), (2, number)))  # noqa: E731
    return message(
        (1, message((1, 1), (2, 2))),
        (1, message((1, 3), (2, 4))),
        (2, message((1, varint(2) + varint(1)), (2, varint(3) + varint(30)))),
        (2, message((1, 1), (2, 1), (2, 70))),
        (3, message((1, 1), (5, 9))),
        (4, message((1, 1), (2, 1), line(1, 10))),
        (4, message((1, 2), (2, 1), line(3, 31), line(2, 20))),
        *((5, message((1, i + 1), (2, i + 5), (4, 8))) for i in range(3)),
        *((6, text) for text in strings),
    )


def test_pprof_is_weighed_by_its_last_value_as_pprof_does():
    file = save(gzip.compress(small_pprof()), "cpu.pb.gz")
    assert self_and_total(file) == {"main": (1, 4, 70), "inlined": (3, 3, 30), "work": (0, 3, 0)}
    assert {row["Source"] for row in table("cpu_sample_sum:lines", file)} == {"a.go:10", "a.go:20", "a.go:31"}
    theirs = {line.split()[5]: line.split()[1] for line in pprof("-top", file).splitlines()[-3:]}
    assert theirs == {"main": "70.00%", "inlined": "30.00%", "work": "0%"}


def test_a_pprof_without_its_names_is_refused():
    cut = message((6, "")) + small_pprof()[:30]
    assert "cut or damaged" in timeloom("stats", save(cut, "cpu.pb"), code=None).stderr
