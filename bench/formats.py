"""Importing and exporting: speed beside Python's json, sizes, and growth to 1e8 events."""

import gzip
import os
import re
import shutil
import sys
from pathlib import Path

from measuring import RECORD, TIMELOOM, best, expect_ranges, measure, program, row

TRACES = Path(os.environ.get("TIMELOOM_TRACES", Path(__file__).resolve().parents[2] / "shared/traces"))
TYPES = ["sqlite", "perfetto", "json", "otf2", "pprof", "speedscope", "folded", "flamegraph", "tloom"]


def write_large_trace(sample: Path, size: int) -> int:
    """Repeats a real trace's events at later times and with other ids. Returns how often."""
    text = gzip.decompress(sample.read_bytes()).decode()
    start = text.index("[", text.index('"traceEvents"')) + 1
    end = text.index("]", text.rindex('"ph"'))
    parts = re.split(r'("(?:ts|id|correlation|External id|Ev Idx)": ?)(\d+)', text[start:end])
    numbers = list(map(int, parts[2::3]))
    copies = size // (end - start) + 1
    with open("large.json", "w") as out:
        out.write(text[:start])
        for copy in range(copies):
            parts[2::3] = [str(number + copy * 2_000_000) for number in numbers]
            out.write(("," if copy else "") + "".join(parts))
        out.write(text[end:])
    return copies


def large_import() -> None:
    sample = TRACES / "kineto/a100_nccl_ddp.json.gz"
    if not sample.exists():
        return row("stats of a PyTorch trace of 1 GB", "needs TIMELOOM_TRACES")
    copies = write_large_trace(sample, 10**9)
    count = (TIMELOOM, "query", "-f", "csv:nohdr")
    kernels = [
        int(measure(*count, str(file), "SELECT count(*) FROM kernels").output)
        for file in (sample, "large.json")
    ]
    if kernels[1] != copies * kernels[0]:
        sys.exit("the large trace does not have all its kernels")
    ours, theirs = [], []
    for _ in range(2):
        ours.append(best(3, TIMELOOM, "stats", "large.json"))
        # Freeing the objects is no part of the loading.
        theirs.append(
            measure(
                sys.executable, "-c", "import json, os; kept = json.load(open('large.json')); os._exit(0)"
            )
        )
    fastest, peer = (min(runs, key=lambda run: run.wall) for runs in (ours, theirs))
    ratio = peer.wall / fastest.wall
    row(
        "stats of a PyTorch trace of 1 GB, beside json.load",
        f"{fastest.wall:.2f} s and {peer.wall:.1f} s, {ratio:.1f} x faster",
        "at least 8 x",
        ratio >= 8,
    )
    row(
        "  memory",
        f"{fastest.peak_mb:.0f} MB and {peer.peak_mb:,.0f} MB",
        "under 300 MB",
        fastest.peak_mb < 300,
    )
    os.remove("large.json")


def import_sizes() -> None:
    for file in sorted([*TRACES.glob("*/*.json.gz"), *TRACES.glob("*/*.sqlite")]):
        size, target = file.stat().st_size, 3 if file.suffix == ".gz" else 10
        if size < 100_000 * target:
            continue
        measure(TIMELOOM, "export", "-f", "-o", "small.tloom", str(file))
        ratio = size / os.path.getsize("small.tloom")
        row(f"As .tloom, {file.name}", f"{ratio:.1f} x smaller", f"at least {target} x", ratio >= target)


def exports() -> None:
    times: dict[str, list[float]] = {kind: [] for kind in TYPES}
    for count in (10**7, 10**8):
        measure(*RECORD, "--sample=none", program("ranges"), "scope", str(count))
        expect_ranges(count)
        for kind in TYPES:
            # The streams would measure the disk: the JSON has 10 GB.
            output = f"out.{kind}" if kind in ("sqlite", "otf2") else "/dev/null"
            run = measure(
                "prlimit", f"--as={10**9}", TIMELOOM, "export", "-f", "-t", kind, "-o", output, "run.tloom"
            )
            times[kind].append(run.cpu)
            if output != "/dev/null":
                shutil.rmtree(output) if kind == "otf2" else os.remove(output)
            if count == 10**8:
                growth = run.cpu / times[kind][0]
                measured = f"{run.peak_mb:.0f} MB; {run.cpu:.1f} s, {growth:.1f} x that of 1e7"
                row(
                    f"export -t {kind} of 1e8 ranges, capped at 1 GB",
                    measured,
                    "linear (under 12 x)",
                    growth < 12,
                )
