"""Writes small traces in other tools' formats, and runs other tools on ours."""

import csv
import io
import json
import os
import shutil
import struct
from pathlib import Path

from support import need, run, shared_traces, timeloom

# A time of 2026 in microseconds, whose thousandths no double holds.
EPOCH = 1_790_000_000_000_000


def span(name, ts, dur, cat="app", pid=1, tid=1, **args):
    return {"ph": "X", "cat": cat, "name": name, "pid": pid, "tid": tid, "ts": ts, "dur": dur, "args": args}


def edge(ph, ts, name=None, **more):
    return {"ph": ph, "pid": 1, "tid": 1, "ts": ts, **({"name": name} if name else {}), **more}


def launch(name, ts, dur, correlation, stream=7, **args):
    """A call at `ts`, and its kernel 5 microseconds later."""
    place = {"device": 0, "context": 1, "stream": stream, "correlation": correlation}
    return [
        span("cudaLaunchKernel", ts, 2, "cuda_runtime", correlation=correlation),
        span(name, ts + 5, dur, "kernel", 0, stream, **place, **args),
    ]


def save(content, name="trace.json"):
    if isinstance(content, (list, dict)):
        content = json.dumps({"traceEvents": content} if isinstance(content, list) else content, indent=1)
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def sql(file, query, **options):
    return [
        tuple(row.values())
        for row in json.loads(timeloom("query", "-f", "json", file, query, **options).stdout)
    ]


def spans(file="trace.json"):
    return sql(file, "SELECT name, start, duration FROM ranges ORDER BY start, duration DESC, name")


def export(kind, file, *flags, name="out", **options):
    """Returns the path of the export."""
    said = timeloom("export", "-f", "-t", kind, "-o", name, *flags, file, **options).stderr
    return said.split("Wrote ")[1].split(".\n")[0]


def expected_rows():
    with open(shared_traces() / "expected.csv") as file:
        return list(csv.DictReader(file))


def varint(value):
    value %= 2**64
    return bytes([value & 127 | 128]) + varint(value >> 7) if value > 127 else bytes([value])


def message(*fields):
    """Protobuf, from pairs of a tag and an integer, a float, text or another message."""
    out = b""
    for tag, value in fields:
        if isinstance(value, int):
            out += varint(tag << 3) + varint(value)
        elif isinstance(value, float):
            out += varint(tag << 3 | 1) + struct.pack("d", value)
        else:
            raw = value.encode() if isinstance(value, str) else value
            out += varint(tag << 3 | 2) + varint(len(raw)) + raw
    return out


def fixed(value):
    """For message(): an integer that is written in eight bytes."""
    return struct.unpack("d", struct.pack("Q", value))[0]


def installed(path, what):
    found = Path(os.environ.get("TIMELOOM_TEST_READERS", "/nowhere")) / path
    need(found.exists(), f"{what}, which scripts/test installs")
    return found


def perfetto(file, *queries):
    """The rows of each query in Perfetto's own engine, as text."""
    script = shared_traces().parent / "tools/perfetto-query.js"
    need(script.exists() and shutil.which("node"), "node, and tools/perfetto-query.js beside the recordings")
    engine = next(installed("perfetto", "Perfetto's engine").glob("**/web_dist/v47*"))
    marked = [f"SELECT 'q{i}' AS mark, * FROM ({query})" for i, query in enumerate(queries)]
    lines = [line.split("\t") for line in run("node", script, engine, file, *marked).stdout.splitlines()]
    return [[tuple(line[1:]) for line in lines if line[0] == f"q{i}"] for i in range(len(queries))]


def pprof(*arguments):
    go = shutil.which("go") or next(Path("/usr/lib").glob("go-*/bin/go"), None)
    need(go, "go, for its pprof")
    return run(
        go, "tool", "pprof", "-symbolize=none", *arguments, env={**os.environ, "HOME": os.getcwd()}
    ).stdout


def as_csv(rows, **options):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n", "quoting": csv.QUOTE_NONNUMERIC, **options}).writerows(rows)
    return out.getvalue()
