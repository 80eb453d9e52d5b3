"""Runs the program under test, and reads what it recorded."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TIMELOOM_BUILD", ROOT / "build/release"))
TIMELOOM = BUILD / "bin/timeloom"
PROGRAMS = BUILD / "test-programs"
FIXTURES = ROOT / "tests/fixtures"
# Only a hang reaches this.
PATIENCE = 120


def need(is_present, what):
    """Skips the test without `what`, except in CI, where everything must be there."""
    if is_present:
        return
    if os.environ.get("CI") == "true":
        pytest.fail(f"CI needs {what}")
    pytest.skip(f"needs {what}")


def program(name):
    need((PROGRAMS / name).exists(), f"the test program {name}, and for those of NVTX its headers")
    return PROGRAMS / name


def tool(name):
    need(shutil.which(name), name)
    return name


def nvtx_python():
    path = Path(os.environ.get("TIMELOOM_TEST_TOOLS", "/nowhere")) / "bin/python3"
    need(path.exists(), "conda-forge's python and nvtx, which scripts/test installs with micromamba")
    return path


def shared_traces():
    path = Path(os.environ.get("TIMELOOM_TRACES", ROOT.parent / "shared/traces"))
    need(path.exists(), "the recordings of real GPUs, in the folder that TIMELOOM_TRACES names")
    return path


def namespaces(*flags):
    """The start of a command that runs in new namespaces of our own."""
    command = ["unshare", "--map-root-user", *flags]
    need(shutil.which("unshare") and run(*command, "true", code=None).returncode == 0, "user namespaces")
    return command


def words(arguments):
    return [word if isinstance(word, bytes) else str(word) for word in arguments]


def run(*arguments, code=0, **options):
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run(
        words(arguments), capture_output=True, text=True, **{"timeout": PATIENCE, **options}
    )
    assert code is None or result.returncode == code, result.stderr
    return result


def timeloom(*arguments, **options):
    return run(TIMELOOM, *arguments, **options)


def profile(*arguments, **options):
    """Records into run.tloom."""
    return timeloom("profile", "-f", "-o", "run", *arguments, **options)


@contextlib.contextmanager
def started(*arguments, **options):
    """A process in a group of its own, all of which is gone afterwards."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = subprocess.Popen(words(arguments), text=True, start_new_session=True, **{**pipes, **options})
    with process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def profiling(*arguments, **options):
    return started(TIMELOOM, "profile", "-f", "-o", "run", *arguments, **options)


def wait_until(is_done):
    deadline = time.monotonic() + PATIENCE
    while not is_done():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_begun():
    """The file is made a moment before its first block is written."""
    return timeloom("stats", "-r", "process_list", "run.tloom", code=None).returncode == 0


def table(report, file="run.tloom", *flags):
    return json.loads(timeloom("stats", "-r", report, "-f", "json", *flags, file).stdout)


def range_counts(file="run.tloom", *flags):
    return {row["Range"]: row["Instances"] for row in table("nvtx_sum", file, *flags)}


def diagnostics(file="run.tloom"):
    counts = {}
    for row in table("diagnostics", file):
        counts[row["Name"]] = counts.get(row["Name"], 0) + row["Count"]
    return counts


def events(source, file="run.tloom"):
    """Rows of event_trace, with their fields merged in."""
    rows = table(f"event_trace:source={source}", file)
    return [
        {**row, **json.loads(row["Fields"]), "End": row["Start (ns)"] + (row["Duration (ns)"] or 0)}
        for row in rows
    ]


def named(rows, name):
    return [row for row in rows if row["Name"] == name]


def only(rows):
    assert len(rows) == 1, rows
    return rows[0]


def peak_memory(*arguments):
    """In kB, of the command or its largest child. GNU time is small, so its own memory hides nothing."""
    need(Path("/usr/bin/time").exists(), "GNU time")
    result = run("/usr/bin/time", "-o", "memory", "-f", "%M", *arguments)
    return int(Path("memory").read_text()), result.stdout
