"""Names stay text, and memory follows their number and not that of the events."""

import csv
import html.parser
import io
import json
import re

import pytest
from support import TIMELOOM, peak_memory, profile, program, range_counts, table, timeloom

LONG = "f<" + "std::pair<int, long>, " * 4600 + ">"
PLAIN = [
    'say "hi", twice',
    "two\nlines",
    "tab\there",
    "<script>alert(1)</script>",
    "a|b *c* `d`",
    "é世",
    LONG,
]
AWKWARD = [*(name.encode() for name in PLAIN), b"\x1b[2J\x07\r", b"bad \xff\xc3"]


def printed(layout, report="nvtx_sum"):
    return timeloom("stats", "-r", report, "-f", layout, "run.tloom").stdout


class Cells(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = set(), set()
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.add(data)


# After 20,000 other names, these no longer get a place in shared memory and travel through the ring.
@pytest.mark.readers
@pytest.mark.parametrize("others", [0, 20000])
def test_awkward_names_show_as_text_in_every_format(others):
    profile("--ring-size=16K", program("names"), "distinct", others, *AWKWARD)
    expected = {":" + name for name in PLAIN}
    assert expected | {":\x1b[2J\x07\r", ":bad \ufffd\ufffd"} <= {
        row["Range"] for row in json.loads(printed("json"))
    }
    rows = list(csv.reader(io.StringIO(printed("csv"))))
    assert expected | {":\\x1b[2J\\x07\\r", ":bad \\xff\\xc3"} <= {row[9] for row in rows}
    assert {line.count("\t") for line in printed("tsv").splitlines()} == {9}
    assert len(printed("tsv").splitlines()) == len(rows)
    page = Cells(printed("hdoc"))
    assert "script" not in page.tags
    assert {":" + LONG, ":<script>alert(1)</script>"} <= page.texts
    assert {len(re.findall(r"(?<!\\)\|", line)) for line in printed("markdown").splitlines()[3:]} == {11}
    assert "<" not in printed("markdown")
    assert max(map(len, printed("column").splitlines())) < 250
    assert LONG in printed("column:nolimit")
    for layout in ["column", "table", "csv", "tsv", "json", "htable", "markdown"]:
        assert not re.search("[\x00-\x08\x0b-\x1f\x7f]", printed(layout) + printed(layout, "process_list"))


@pytest.mark.readers
def test_a_spreadsheet_runs_no_name():
    names = ["=1+1", "+x", "-x", "@x", " =x"]
    profile("-t", "nvtx", program("names"), "given", *names)
    for layout, separator, guard in [("csv", ",", "'"), ("tsv", "\t", "'"), ("csv:raw", ",", "")]:
        rows = csv.DictReader(
            io.StringIO(printed(layout, "event_trace:source=annotate")), delimiter=separator
        )
        assert [row["Name"] for row in rows] == [guard + name for name in names]


def test_a_million_distinct_names():
    profile(program("names"), "distinct", 1000000)
    assert range_counts("run.tloom", "--fold-names") == {":op, seq = #": 1000000}
    lines = printed("tsv:nohdr").splitlines()
    assert {line.rsplit(" ", 1)[1] for line in lines} == set(map(str, range(1000000)))


def test_memory_stays_flat_from_1e5_to_1e6_events():
    def peaks(count):
        recording, target = peak_memory(
            TIMELOOM, "profile", "-f", "-o", "run", "--sample=none", program("ending"), "noisy", count
        )
        assert table("nvtx_sum")[0]["Instances"] == count
        return recording, int(target), peak_memory(TIMELOOM, "stats", "run.tloom")[0]

    # Keeping even 4 bytes for each event would add 3,600 kB.
    assert all(large - small < 3000 for small, large in zip(peaks(100000), peaks(1000000)))
