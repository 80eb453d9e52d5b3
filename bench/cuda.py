"""The cost of the CUDA probe, on recordings from real GPUs that the tests' stand-ins replay."""

import os
import sqlite3
import sys
import time
from pathlib import Path

from measuring import BUILD, RECORD, Measurement, against_floor, floor_ns, measure, row, table

ROOT = Path(__file__).resolve().parents[1]
EXPORTS = Path(os.environ.get("TIMELOOM_TRACES", ROOT.parent / "shared/traces")).resolve() / "nsys"
PROGRAMS = BUILD / "test-programs"


def replay(name: str, kernels: int) -> tuple[Measurement, int]:
    """Feeds the kernels of one process and their launches: once, or over and over. Also gives their count."""
    export = EXPORTS / f"{name}.sqlite"
    query = "SELECT globalTid >> 24 & 0xffffff, min(start) FROM CUPTI_ACTIVITY_KIND_RUNTIME"
    [(pid, first)] = sqlite3.connect(f"file:{export}?immutable=1", uri=True).execute(query)
    base = time.monotonic_ns() + 10**9 - first
    result = measure(
        "env",
        f"LD_LIBRARY_PATH={PROGRAMS}/stand-ins/cuda",
        f"TIMELOOM_CUPTI={PROGRAMS}/stand-ins/cupti",
        f"STAND_IN_CUPTI={os.environ['TIMELOOM_TEST_CUDA']}/13.1/lib/libcupti.so.13",
        "STAND_IN=time",
        *RECORD,
        "--trace=cuda",
        "--sample=none",
        "--metrics-frequency=0",
        *map(str, [PROGRAMS / "cuda_replay", "export", export, pid, base, kernels]),
    )
    count = sum(entry["Instances"] for entry in table("cuda_gpu_kern_sum"))
    if count < kernels or any("dropped" in entry["Name"] for entry in table("diagnostics")):
        sys.exit(f"the replay of {name} lost records")
    return result, count


def cuda() -> None:
    if not EXPORTS.exists() or not (PROGRAMS / "cuda_replay").exists():
        row("CUDA", "needs CUPTI's headers, and recordings in TIMELOOM_TRACES")
        return
    for name in ("power_iteration_t4", "pytorch_2gpu_nccl_after"):
        _, count = replay(name, 0)
        size = Path("run.tloom").stat().st_size / count
        row(f"File size, {name}", f"{size:.1f} bytes a kernel, of {count:,}", "at most 24", size <= 24)
    peaks = []
    for kernels, repeats in ((10**6, 5), (10**7, 1)):
        runs = [replay("pytorch_2gpu_nccl_after", kernels) for _ in range(repeats)]
        # Each prints its peak memory, how many records CUPTI handed over, and the CPU time that this took.
        figures = [[int(word) for word in run.output.split()] for run, _ in runs]
        peaks.append(max(peak for peak, _, _ in figures) / 1000)
        cost = min(nanoseconds / records for _, records, nanoseconds in figures)
        against_floor(f"Probe time a CUPTI record, at {kernels:.0e} kernels", cost, floor_ns(), 5)
    row(
        "The target's memory, at 1e6 and 1e7 kernels",
        f"{peaks[0]:.1f} MB and {peaks[1]:.1f} MB",
        "flat (under 1.2 x)",
        peaks[1] < 1.2 * peaks[0],
    )
