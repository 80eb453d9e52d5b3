"""The file format, and files that are foreign, cut or damaged."""

import gzip
import random
import shutil
import sqlite3
from pathlib import Path

import pytest
from exports import KERNELS, Export
from support import FIXTURES, TIMELOOM, diagnostics, profile, program, range_counts, run, table, timeloom
from tloom import DEFINITIONS, EVENTS, NAMES, blocks_of, events_of

pytestmark = pytest.mark.readers

VERSION_1 = FIXTURES / "version-1.tloom"


def test_a_recording_of_format_version_1_opens_whole():
    assert (
        timeloom("stats", "-r", "nvtx_sum,osrt_sum,process_list,thread_list", "-f", "csv", VERSION_1).stdout
        == (FIXTURES / "version-1.txt").read_text()
    )
    assert len(table("event_trace", VERSION_1)) == sum(
        block.count for block in blocks_of(VERSION_1.read_bytes())
    )


def test_a_reader_written_from_the_format_document_agrees():
    profile(
        "--osrt-threshold=0",
        "sh",
        "-c",
        f"{program('ending')} noisy 5000; {program('os_calls')} io; {program('names')} distinct 9000",
    )
    for file in (Path("run.tloom"), VERSION_1):
        theirs = [
            (e["start"], e["end"] - e["start"], e["name"], e["type"]["source"], int(e["track"].get("tid", 0)))
            for e in events_of(file.read_bytes())
        ]
        ours = [
            (row["Start (ns)"], row["Duration (ns)"] or 0, row["Name"], row["Source"], row["TID"] or 0)
            for row in table("event_trace", file)
        ]
        assert sorted(theirs) == sorted(ours)


def test_with_one_segment_of_a_recording_damaged_the_others_read_with_their_names():
    profile("-t", "nvtx", "--on-full=wait", program("ending"), "return", 3500000)
    data = Path("run.tloom").read_bytes()
    blocks = blocks_of(data)
    segments = sorted({block.segment for block in blocks})
    assert len(segments) >= 3
    for segment in segments:
        own = [block for block in blocks if block.segment == segment]
        damaged = bytearray(data)
        for block in own:
            if block.kind in (DEFINITIONS, NAMES, EVENTS):
                damaged[block.offset + 50] ^= 0xFF
        Path("damaged.tloom").write_bytes(damaged)
        assert 0 < 3500000 - range_counts("damaged.tloom")[":step"] <= sum(block.count for block in own)
        assert "damaged" in timeloom("stats", "-q", "damaged.tloom").stderr


def test_a_cut_recording_gives_a_warning_and_what_came_before():
    data = VERSION_1.read_bytes()
    counts = []
    for size in range(len(data) // 2, len(data), len(data) // 20):
        Path("cut.tloom").write_bytes(data[:size])
        counts.append(len([row for row in table("event_trace", "cut.tloom") if not row["State"]]))
        assert diagnostics("cut.tloom")["file_unfinished"] == 1
    assert counts == sorted(counts)
    assert 0 < counts[0] < counts[-1]


def small_export():
    export = Export()
    for number in range(1, 2000):
        export.call(10 * number, 10 * number + 5, number)
        export.kernel(10 * number + 6, 10 * number + 9, number)
    return export.save()


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("empty.tloom", b"", "empty"),
        ("notes.txt", b"hello\n" * 100, "timeloom profile"),
        ("noise.tloom", random.Random(1).randbytes(100000), "timeloom profile"),
        ("start.tloom", b"\x89TLO", "cut"),
        ("later.tloom", b"\x89TLOOM\r\n\x02\0\0\0\xfd\xff\xff\xff", "newer Timeloom"),
        ("report.nsys-rep", b"\0\1\2" * 100, "nsys export --type sqlite"),
        ("renamed.bin", b"NVIDIA Tegra Profiler Report 2025.1", "nsys export --type sqlite"),
        ("header.sqlite", b"SQLite format 3\0" + b"\xff" * 500, "export it again"),
        ("cut.gz", gzip.compress(b"x" * 1000)[:15], "cut"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_gets_the_cause_and_the_fix(name, content, advice):
    Path(name).write_bytes(content)
    result = timeloom("stats", name, code=1)
    assert name in result.stderr
    assert advice in result.stderr
    assert result.stdout == ""


def test_missing_files_and_folders():
    assert "absent.tloom" in timeloom("stats", "absent.tloom", code=1).stderr
    Path("ranks").mkdir()
    assert "no .tloom" in timeloom("stats", "ranks", code=1).stderr
    shutil.copy(VERSION_1, "ranks/rank-0.tloom")
    Path("ranks/rank-1.tloom").touch()
    assert "rank-1.tloom" in timeloom("stats", "ranks").stderr
    assert range_counts("ranks") == range_counts(VERSION_1)


@pytest.mark.parametrize(
    ("sql", "code", "advice"),
    [
        ("DROP TABLE StringIds", 1, "StringIds"),
        (f"DROP TABLE {KERNELS}; DROP TABLE CUPTI_ACTIVITY_KIND_RUNTIME", 1, KERNELS),
        (
            f"DROP TABLE {KERNELS}; DROP TABLE CUPTI_ACTIVITY_KIND_RUNTIME; DROP TABLE StringIds; "
            f"DROP TABLE META_DATA_EXPORT",
            1,
            "not an export",
        ),
        (f"DROP TABLE {KERNELS}", 0, KERNELS),
        ("DROP TABLE CUPTI_ACTIVITY_KIND_RUNTIME", 0, "no launch call"),
        (f"ALTER TABLE {KERNELS} DROP COLUMN demangledName", 0, "demangledName"),
        ("DELETE FROM StringIds", 0, "StringIds lacks"),
        ("UPDATE META_DATA_EXPORT SET value = '4.0.0'", 0, "schema 4.0.0"),
        (
            f"DROP TABLE {KERNELS}; CREATE VIEW {KERNELS} AS WITH RECURSIVE r(start) AS (SELECT 1 "
            f"UNION ALL SELECT 1 FROM r) SELECT * FROM r",
            0,
            KERNELS,
        ),
    ],
)
def test_a_database_with_parts_missing_says_which(sql, code, advice):
    sqlite3.connect(small_export()).executescript(sql)
    assert advice in timeloom("stats", "export.sqlite", code=code).stderr


def test_a_cut_or_damaged_database_is_never_read_in_silence():
    data = Path(small_export()).read_bytes()
    whole = timeloom("stats", "export.sqlite").stdout
    for at in range(4096, len(data), 3 * 4096):
        for content in (data[:at], data[:at] + b"\xff" * 4096 + data[at + 4096 :]):
            Path("bad.sqlite").write_bytes(content)
            result = timeloom("stats", "bad.sqlite", code=None)
            assert result.returncode in (0, 1)
            assert result.stdout == whole or "again" in result.stderr


def test_inputs_are_known_by_content_also_gzipped_or_piped():
    for original in (Path(small_export()), VERSION_1):
        expected = timeloom("stats", original).stdout
        Path("odd name?#%.bin").write_bytes(original.read_bytes())
        Path("packed").write_bytes(gzip.compress(original.read_bytes()))
        assert timeloom("stats", "odd name?#%.bin").stdout == timeloom("stats", "packed").stdout == expected
        assert run("sh", "-c", f"cat packed | {TIMELOOM} stats /dev/stdin").stdout == expected


def test_files_that_are_not_of_one_run_get_a_warning():
    assert "twice" in timeloom("stats", "-q", VERSION_1, VERSION_1).stderr
    profile(program("ending"), "return", 1)
    assert "different runs" in timeloom("stats", "-q", VERSION_1, "run.tloom").stderr
