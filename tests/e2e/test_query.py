"""SQL over a trace."""

import os
import random
import re
import sqlite3
from pathlib import Path

import pytest
from foreign import export, launch, save, span, sql
from support import FIXTURES, ROOT, only, shared_traces, timeloom

pytestmark = pytest.mark.readers


def random_trace():
    rng = random.Random(5)
    events = [
        span(f"r{rng.randrange(5)}", rng.randrange(3000), rng.randrange(200), tid=rng.randrange(1, 4))
        for _ in range(300)
    ]
    for i in range(1, 300):
        events += launch(f"k{i % 7}", 10 * i, rng.randrange(1, 5), i, stream=i % 3)
    return save(events)


QUERIES = [
    "SELECT * FROM ranges WHERE start >= 1000000 AND start < 2e6 AND tid = 2",
    "SELECT * FROM ranges WHERE end <= 500000.5 OR end > 2900000 OR name = 'r1'",
    "SELECT * FROM ranges WHERE start < 1500000 AND end > 1400000 AND duration > '50000'",
    (
        "SELECT * FROM ranges WHERE name = 'R1' COLLATE NOCASE AND tid IN (1, 3, NULL) AND "
        "source = 'trace' AND domain IS NULL"
    ),
    "SELECT * FROM kernels WHERE stream > 0 AND name > 'k3' AND start < 'text' AND correlation != 5",
    "SELECT k.name, c.start FROM kernels k JOIN calls c USING (pid, correlation)",
    (
        "SELECT r.name, count(*) FROM ranges r JOIN calls c ON c.tid = r.tid AND c.start > "
        "r.start AND c.end < r.end GROUP BY 1"
    ),
    (
        "SELECT a.start, count(b.start) FROM kernels a LEFT JOIN kernels b ON a.name = b.name "
        "AND b.start < a.start GROUP BY 1"
    ),
    (
        "SELECT start, (SELECT max(end) FROM kernels b WHERE b.stream = a.stream AND b.end <= "
        "a.start) FROM kernels a"
    ),
    "SELECT count(*) FROM ranges a, ranges b WHERE a.start = b.end OR a.duration = b.duration + 1000",
]


@pytest.mark.parametrize("query", QUERIES, ids=range(len(QUERIES)))
def test_a_query_gives_what_it_would_on_plain_tables(query):
    file = random_trace()
    database = sqlite3.connect(":memory:")
    for name in ("ranges", "kernels", "calls"):
        columns = sql(file, f"SELECT name, type FROM pragma_table_info('{name}')")
        database.execute(
            f"CREATE TABLE {name} ({', '.join(f'[{column}] {kind}' for column, kind in columns)})"
        )
        database.executemany(
            f"INSERT INTO {name} VALUES ({','.join('?' * len(columns))})", sql(file, f"SELECT * FROM {name}")
        )
    wanted = database.execute(query).fetchall()
    assert wanted and sorted(sql(file, query), key=str) == sorted(wanted, key=str)


def decoded(query):
    said = timeloom("query", "--effort", "big.tloom", query).stderr
    return int(re.search(r"with ([\d,]+) of", said)[1].replace(",", ""))


def test_conditions_on_time_and_track_pass_over_blocks_and_a_join_reads_few_times():
    export(
        "tloom",
        save(
            "["
            + "".join(
                f'{{"ph":"X","name":"a","tid":{i // 100_000},"ts":{i},"dur":1}},' for i in range(400_000)
            )
        ),
        name="big",
    )
    assert decoded("SELECT sum(duration) FROM ranges") == 400_000
    assert 0 < decoded("SELECT count(*) FROM ranges WHERE start BETWEEN 2.5e8 AND 2.6e8") <= 140_000
    assert 0 < decoded("SELECT count(*) FROM ranges WHERE tid = 3") <= 170_000
    assert decoded("SELECT count(*) FROM events WHERE source = 'cuda'") == 0
    assert (
        decoded("SELECT count(*) FROM ranges a JOIN ranges b ON b.start = a.end WHERE a.start < 1e7")
        < 20 * 400_000
    )


def test_each_query_of_the_manual_runs_and_finds_something():
    queries = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/query.md").read_text(), re.DOTALL)
    assert len(queries) >= 10
    files = [
        shared_traces() / "nsys/power_iteration_t4.sqlite",
        shared_traces() / "kineto/h100_bert.json.gz",
        shared_traces() / "rocm/matmul_result.rpd",
    ]
    for query in queries:
        assert any(sql(file, "-", input=query) for file in files), query


def test_reports_tracks_and_frames_are_tables():
    file = shared_traces() / "nsys/power_iteration_t4.sqlite"
    assert sql(file, 'SELECT sum("Total Time (ns)") FROM "cuda_gpu_kern_sum:base"') == sql(
        file, "SELECT sum(duration) FROM kernels"
    )
    assert sql(file, "SELECT DISTINCT kind FROM kernels JOIN tracks ON id = track") == [("queue",)]
    query = (
        "SELECT count(*), sum(s.function = f.function), sum(stack_text(stack) LIKE '%' || "
        "f.function) FROM samples s JOIN frames f ON id = stack"
    )
    assert len(set(only(sql(file, query)))) == 1


def test_the_schema_names_every_column():
    file = next(FIXTURES.glob("*.tloom"))
    lines = [
        line.split(",")[:2] for line in timeloom("query", "--schema", "-f", "csv").stdout.splitlines()[1:-1]
    ]
    for name in {name for name, _ in lines}:
        header = (
            timeloom("query", "-f", "csv", file, f"SELECT * FROM {name} LIMIT 0").stdout.strip().split(",")
        )
        assert header == [
            column for owner, column in lines if owner == name and column not in ("", "details")
        ]


def test_results_are_formatted_as_tables_are():
    file = save([span("=1+2\x1b", 1234, 5)])
    query = (
        "CREATE TEMP VIEW v AS SELECT name, start, duration / 3.0 AS third, NULL AS none FROM "
        "ranges; SELECT * FROM v;"
    )
    assert (
        timeloom("query", "-f", "csv", file, query).stdout
        == "name,start,third,none\n'=1+2\\x1b,1234000,1666.6666666666667,\n"
    )
    assert "1,234,000" in timeloom("query", file, query).stdout
    timeloom("query", "-o", "result", file, query)
    assert Path("result_query.csv").read_text().startswith("name,")


@pytest.mark.parametrize(
    ("query", "code", "said"),
    [
        ("SELECT * FROM kernel", 2, "Did you mean kernels"),
        ("SELECT * FROM CUPTI_ACTIVITY_KIND_KERNEL", 2, "export -t sqlite"),
        ('SELECT "nmae" FROM ranges', 2, "no such column: nmae"),
        ("SELEC 1", 2, "syntax error"),
        (" ", 2, "empty"),
        ("DELETE FROM ranges", 2, "may not be modified"),
        ("ATTACH 'other.db' AS other", 1, "attached"),
        ("VACUUM INTO 'other.db'", 1, "attached"),
        ("SELECT load_extension('libm.so.6')", 1, "not authorized"),
    ],
)
def test_a_wrong_query_gets_its_cause_and_touches_no_file(query, code, said):
    assert said in timeloom("query", save([span("a", 1, 1)]), query, code=code).stderr
    assert os.listdir() == ["trace.json"]


def test_details_has_every_argument_at_its_top():
    save([span("a", 1, 2, step=7, shape=[2, 3], mode="fast")])
    query = "SELECT details ->> 'step', details ->> '$.shape[1]', details ->> 'mode' FROM ranges"
    assert sql("trace.json", query) == [(7, 3, "fast")]


def test_a_query_may_start_with_a_comment_and_give_tiny_numbers():
    assert (
        timeloom("query", save([span("a", 1, 2)]), "-- mine\nSELECT 1e-6 AS x").stdout.split()[-1] == "1e-06"
    )
