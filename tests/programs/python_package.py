"""Uses the package timeloom. The first argument names a function, which gets the others."""

import asyncio
import collections
import contextlib
import json
import multiprocessing
import sys
import warnings

import timeloom


def summed(rows):
    sums = collections.defaultdict(lambda: [0, 0, 0])
    for row in rows:
        for place, value in enumerate([1, row["duration"] or 0, row["tid"] is not None]):
            sums[row["name"]][place] += value
    return [[name, *values] for name, values in sums.items()]


def frames(path):
    import pyarrow.parquet

    with timeloom.open(path) as trace:
        events = trace.table("events")
        frame = events.to_pandas()
        assert (str(frame["start"].dtype), str(frame["tid"].dtype), str(frame["name"].dtype)) == (
            "int64",
            "Int64",
            "category",
        )
        groups = frame.groupby("name", observed=True).agg(
            {"start": "size", "duration": "sum", "tid": "count"}
        )
        events.to_parquet("events.parquet")
        found = {
            "pandas": [[name, *map(int, values)] for name, *values in groups.itertuples()],
            "arrow": summed(events.to_arrow(["tid", "name", "duration"]).to_pylist()),
            "parquet": summed(pyarrow.parquet.read_table("events.parquet").to_pylist()),
            "rows": summed(trace.query("SELECT * FROM events")),
            "report": trace.report("gpu_kern_sum").to_pandas()["Total Time (ns)"].tolist(),
        }
    print(json.dumps(found))


def fails_with(words, function, *arguments):
    try:
        function(*arguments)
    except timeloom.Error as error:
        assert words in str(error), error
    else:
        raise AssertionError(words)


def edges(path):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        trace = timeloom.open(path)
    assert [entry.category for entry in caught] == [timeloom.TraceWarning] and "cut off" in str(
        caught[0].message
    )
    assert trace.table("ranges").to_arrow()["name"].to_pylist() == ["a\ufffd"]
    assert (
        trace.table("ranges", start=3001).to_pandas().empty
        and len(trace.table("ranges", 3000, 3000).to_pandas()) == 1
    )
    assert "grid_x" in trace.table("kernels").to_pandas() and trace.table("kernels").to_arrow().num_rows == 0
    assert list(trace.query("SELECT 1 AS a, 1 AS b UNION ALL SELECT 2.5, 'x'")) == [
        {"a": 1.0, "b": "1"},
        {"a": 2.5, "b": "x"},
    ]
    fails_with("No such file", timeloom.open, "absent")
    fails_with("Did you mean ranges", trace.table, "range")
    fails_with('no column "nme"', trace.table("ranges").to_pandas, ["nme"])
    fails_with("syntax error", trace.query, "SELEC")
    fails_with("exists", trace.table("ranges").to_parquet, path)
    batches = trace.table("ranges").batches()
    trace.close()
    assert batches.read_all().num_rows == 1
    fails_with("closed", trace.table, "ranges")


def streaming(path):
    timeloom.open(path).table("ranges").to_parquet("ranges.parquet", overwrite=True)


def objects(path):
    table = timeloom.open(path).table("ranges")
    table.to_pandas(["start"])
    before = sys.getallocatedblocks()
    frame = table.to_pandas(["start", "name", "duration", "domain"])
    print(sys.getallocatedblocks() - before if len(frame) else "empty")


def names(path):
    print(*(row["name"] for row in timeloom.open(path).table("ranges")))


@timeloom.range
def work(value):
    """Adds one."""
    return value + 1


@timeloom.range("fetch")
async def fetch():
    with timeloom.range("in a coroutine"):
        await asyncio.sleep(0.01)


@timeloom.range()
def items():
    yield work(1)
    yield work(2)


def child():
    with timeloom.range("in a child"):
        pass


def ranges():
    async def both():
        await asyncio.gather(fetch(), fetch())

    kept = timeloom.range("kept")
    with contextlib.suppress(ZeroDivisionError), timeloom.range("fails"):
        print(1 / 0)
    with timeloom.range("outer"):
        timeloom.range("named")(len)([])
        with kept, kept:
            timeloom.mark("half way")
        timeloom.counter("loss", 0.5)
    asyncio.run(both())
    assert list(items()) == [2, 3]
    process = multiprocessing.get_context("spawn").Process(target=child)
    process.start()
    process.join()
    print(work.__name__, work.__doc__, work(1))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
