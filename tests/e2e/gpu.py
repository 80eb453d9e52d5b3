"""Runs programs on the stand-ins for NVIDIA's libraries, which tests/cuda/stand_in describes."""

import os
from pathlib import Path

from support import PROGRAMS, diagnostics, need, profile, program, table

STAND_INS = PROGRAMS / "stand-ins"
VERSIONS = ["12.1", "12.4", "12.6", "12.8", "12.9", "13.1"]
SPIN = "spin(unsigned long long)"


def toolkit(version):
    path = Path(os.environ.get("TIMELOOM_TEST_CUDA", "/nowhere")) / version
    need((path / "complete").exists(), f"conda-forge's CUDA {version}, which scripts/test installs")
    return path


def real_cupti(version):
    return toolkit(version) / f"lib/libcupti.so.{version[:2]}"


def math_libraries():
    """The folder of the real cuBLAS and cuDNN."""
    folders = [toolkit("libraries") / "lib", Path("/usr/local/cuda/lib64")]
    return next(folder for folder in folders if list(folder.glob("libcudnn.so.*")))


def stand_in(name):
    need((STAND_INS / name).exists(), "the stand-ins, which are built on CUDA's headers")
    return STAND_INS / name


def using(options="", version="13.1", **variables):
    return {**os.environ, "STAND_IN": options, "STAND_IN_CUPTI": str(real_cupti(version)), **variables}


def record(scenario, *flags, options="", version="13.1", **more):
    """Records a scenario of tests/cuda/workload.cpp, such as "launches 10"."""
    return profile(*flags, program("cuda_workload"), *scenario.split(), env=using(options, version), **more)


def kernel_counts(file="run.tloom", report="cuda_gpu_kern_sum"):
    return {row["Name"]: row["Instances"] for row in table(report, file)}


def call_counts(file="run.tloom"):
    return {row["Name"]: row["Num Calls"] for row in table("cuda_api_sum", file)}


def problems(file="run.tloom"):
    """Without those of the CPU side, or the thread of CUPTI that still waits at the end."""
    others = ("unfinished", "perf_refused", "python_frames_missed", "samples_lost", "stacks_skipped")
    return {name: count for name, count in diagnostics(file).items() if name not in others}


def warnings(result):
    return [line for line in result.stderr.splitlines() if "warning:" in line]
