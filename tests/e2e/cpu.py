"""What the tests of the CPU side share."""

import contextlib
import errno
import functools
import os
import re
import shutil
import tempfile
from pathlib import Path

from support import BUILD, ROOT, TIMELOOM, events, need, only, program, run, timeloom

SOURCES = ROOT / "tests/programs"
METHODS = ["perf", "timers"]


@functools.cache
def can(what):
    return re.search(f"^  {what} +yes", timeloom("status").stdout, re.MULTILINE) is not None


def denied(calls="perf_event_open", error=errno.EPERM):
    return [program("deny"), calls, error]


def sampled(method, *arguments, start=(), **options):
    """Records into run.tloom, with perf events or with those refused."""
    if method == "perf":
        need(can("perf events"), "perf events")
    refusal = denied() if method == "timers" else []
    return run(*start, *refusal, TIMELOOM, "profile", "-f", "-o", "run", *arguments, **options)


@contextlib.contextmanager
def unprivileged(*files):
    """Gives the start of a `profile` with no privilege, in a folder with copies of the files."""
    before = os.getcwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        for part in ("bin", "lib"):
            shutil.copytree(BUILD / part, f"{folder}/{part}")
        for file in [program("deny"), *files]:
            shutil.copy(file, folder)
        os.chdir(folder)
        try:
            yield ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if os.geteuid() == 0 else []
        finally:
            os.chdir(before)


def samples():
    return [row for row in events("cpu") if row["Type"] == "sample"]


def stacks(holding=None):
    """Of samples, each as a list of functions with the innermost first."""
    return [row["stack"] for row in samples() if holding is None or holding in row["stack"]]


def in_order(stack, *functions):
    rest = iter(stack)
    return all(function in rest for function in functions)


def line_of(file, comment):
    lines = (SOURCES / file).read_text().splitlines()
    return only([number for number, line in enumerate(lines, 1) if line.endswith(f" {comment}")])


def python(version):
    """conda-forge's, or with "torch" the one that has PyTorch."""
    path = Path(os.environ.get("TIMELOOM_TEST_PYTHONS", "/nowhere")) / version / "bin/python3"
    need(path.exists(), f"conda-forge's Python for {version}, which scripts/test installs")
    return path
