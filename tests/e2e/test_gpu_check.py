"""scripts/gpu-check and the CUDA examples, as far as they go with no GPU."""

import os
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import pytest
from gpu import SPIN, kernel_counts, real_cupti, stand_in, toolkit, using
from portable import drivers_on_the_cpu
from support import BUILD, ROOT, need, only, profile, program, run

pytestmark = pytest.mark.usefixtures("on_stand_ins")


def pack(*versions):
    toolkits = map(toolkit, versions)
    run(sys.executable, "tests/gpu/pack.py", BUILD, Path("pack").resolve(), *toolkits, cwd=ROOT)


def verdicts(*checks, options="", code=0):
    # The checks also run as a user with no privilege, who may be able to read nothing of ours.
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        for name in ("cuda", "nvidia-ml", "cupti"):
            shutil.copytree(stand_in(name), folder, dirs_exist_ok=True)
        os.mkdir(f"{folder}/real")
        for name in ("libcupti.so.13", "libnvperf_host.so", "libnvperf_target.so"):
            shutil.copy(real_cupti("13.1").with_name(name), f"{folder}/real")
        environment = using(
            options,
            **drivers_on_the_cpu(),
            LD_LIBRARY_PATH=folder,
            TIMELOOM_CUPTI=folder,
            STAND_IN_CUPTI=f"{folder}/real/libcupti.so.13",
        )
        command = [sys.executable, "-S", ROOT / "tests/gpu/main.py", "pack", "results", *checks]
        result = run(*command, env=environment, code=None)
    assert result.returncode == code, result.stdout + result.stderr
    lines = Path("results/report.txt").read_text().splitlines()
    return {line.split()[1]: line.split()[0] for line in lines if not line.startswith(" ")}


def test_the_check_passes_on_the_stand_ins_and_its_records_can_be_replayed():
    pack()
    # CUDA's real runtime does not accept a stand-in.
    for example in (ROOT / "examples/cuda").glob("*.cu"):
        Path("pack/programs", example.stem).unlink(missing_ok=True)
    found = verdicts(options="devices=2")
    skipped = {
        "older_cuptis",
        "gpm_privilege",
        "examples",
        "pytorch",
        "pytorch_graph",
        "beside_torch_profiler",
        "nccl",
    }
    assert found == {name: "skip" if name in skipped else "ok" for name in found} and len(found) == 29
    with tarfile.open("results/records.tar.gz") as archive:
        raw = only([name for name in archive.getnames() if name.startswith("times/1.raw.")])
        Path("raw").write_bytes(archive.extractfile(raw).read())
    profile(program("cuda_replay"), "raw", "raw")
    assert kernel_counts() == {SPIN: 12}


def test_the_check_goes_on_past_a_failure():
    pack("12.4", "12.8", "12.9")
    checks = ["older_cuptis", "counts", "threads", "status"]
    assert list(verdicts(*checks, options="drop=5", code=1).values()) == ["FAIL", "FAIL", "FAIL", "ok"]


def test_the_check_accepts_a_refusal_of_counters_and_no_other_failure():
    pack()
    checks = ["sampled_counters", "kernel_counters"]
    assert set(verdicts(*checks, options="counter_error=35").values()) == {"ok"}
    assert "ERR_NVGPUCTRPERM" in Path("results/report.txt").read_text()
    assert set(verdicts(*checks, options="counter_error=26", code=1).values()) == {"FAIL"}


def nvcc_folder():
    found = [line for line in (BUILD / "CMakeCache.txt").read_text().splitlines() if "WORKING_NVCC" in line]
    need(found, "nvcc")
    return Path(found[0].split("=", 1)[1]).parent


def test_the_kernels_of_the_check_assemble():
    Path("kernels.ptx").write_text(run(program("cuda_workload"), "ptx").stdout)
    result = run(nvcc_folder() / "ptxas", "-arch=sm_90", "--verbose", "kernels.ptx")
    assert result.stderr.count("Compiling entry function") == 3


@pytest.mark.parametrize("name", ["default_stream", "sync_in_loop", "pageable_copies"])
def test_the_examples_are_built_and_say_what_they_need(name):
    nvcc_folder()
    example = BUILD / "examples" / name
    assert "[--fixed]" in run(example, "--help", code=2).stderr
    result = profile(
        "-t", "cuda", example, "--fixed", env=using(LD_LIBRARY_PATH="", CUDA_VISIBLE_DEVICES=""), code=1
    )
    assert "needs an NVIDIA GPU" in result.stderr and "No cuda events" in result.stderr
