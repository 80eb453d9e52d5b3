"""The viewer at 1e6 and 1e8 events, in Chromium, beside Perfetto's engine."""

import json
import os
import subprocess
from pathlib import Path

from formats import TRACES
from measuring import BUILD, RECORD, TIMELOOM, expect_ranges, measure, program, row

VIEWER = Path(__file__).resolve().parents[1] / "viewer"


def in_browser(part: str, file: str = "run.tloom") -> dict[str, float]:
    command = ["node_modules/.bin/vite-node", "tools/measure.ts", part, os.path.abspath(file)]
    output = subprocess.check_output(command, cwd=VIEWER, env={**os.environ, "TIMELOOM_BUILD": str(BUILD)})
    return dict(json.loads(output))


def record(threads: int, count: int) -> None:
    measure(*RECORD, "--sample=none", program("nested"), str(threads), str(count))
    expect_ranges(count)


def viewer_at_scale() -> None:
    figures = []
    for count in (10**6, 10**8):
        record(8, count)
        figures.append({**in_browser("opening"), **in_browser("moving")})
    small, large = figures
    for what, key, limit in (
        ("First picture at 1e8", "median", 1000),
        ("Data for a jump at 1e8, 95th percentile", "first", 50),
    ):
        ratio = large[key] / small[key]
        row(
            what,
            f"{large[key]:.1f} ms, {ratio:.2f} x that at 1e6",
            f"{limit} ms, 2 x",
            large[key] < limit and ratio <= 2,
        )
    row("  until it has all detail, at 1e8 and 1e6", f"{large['full']:.1f} ms and {small['full']:.1f} ms")
    row("  jumps that stay coarse", f"{large['coarse']} of 200")
    row(
        "Until the index is built, at 1e8 and 1e6",
        f"{large['index'] / 1000:.1f} s and {small['index'] / 1000:.1f} s",
    )
    for part, limit in (("server", 500), ("page", 200)):
        row(f"Memory of the {part} at 1e8", f"{large[part]:.0f} MB", f"under {limit} MB", large[part] < limit)


def write_dense_rows() -> None:
    """Two cores cannot keep 200 threads busy all the time, so this is written and not recorded."""
    events = (
        {
            "ph": "X",
            "pid": 1,
            "tid": tid,
            "name": f"task {n % 12}",
            "ts": 10 * n + tid % 5,
            "dur": 1 + (n + tid) % 9,
        }
        for tid in range(1, 201)
        for n in range(10_000)
    )
    Path("dense.json").write_text(json.dumps(list(events)))


def viewer_frames() -> None:
    write_dense_rows()
    for part, what in (
        ("frames", "200 full rows open, on 1920 x 1080"),
        ("tall", "  all 200 on one tall screen"),
    ):
        frame = in_browser(part, "dense.json")
        row(what, f"{frame['script']:.1f} ms of script in a frame", "under 8 ms", frame["script"] < 8)
    frames = []
    for threads in (10, 10_000):
        record(threads, threads * 100)
        frames.append(in_browser("scrolling")["all"])
    row(
        "A frame of scrolling 10,000 threads, and 10",
        f"{frames[1]:.1f} ms and {frames[0]:.1f} ms",
        "alike (1.5 x)",
        frames[1] < 1.5 * frames[0],
    )


def perfetto_loading() -> None:
    script = TRACES.parent / "tools/perfetto-query.js"
    engine = next(Path(os.environ["TIMELOOM_TEST_READERS"]).glob("perfetto/**/web_dist/v47*"), None)
    if not script.exists() or not engine:
        return row("Perfetto's engine", "needs scripts/test and TIMELOOM_TRACES")
    for count in (10**6, 10**7, 3 * 10**7, 10**8):
        record(8, count)
        measure(TIMELOOM, "export", "-f", "-o", "run.pftrace", "run.tloom")
        query = "SELECT count(*) FROM slice WHERE name = 'step'"
        run = measure("sh", "-c", '"$@" || true', "-", "node", str(script), str(engine), "run.pftrace", query)
        has_loaded = str(count // 10) in run.output.split()
        row(
            f"Perfetto's engine on {count:.0e} of these ranges",
            f"{run.wall:.1f} s, {run.peak_mb:,.0f} MB{'' if has_loaded else ', and fails'}",
        )
        if not has_loaded:
            return
