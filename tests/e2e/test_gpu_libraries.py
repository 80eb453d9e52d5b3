"""NCCL, cuBLAS and cuDNN: the real libraries as far as they go with no GPU, and stand-ins beyond that."""

import sys

import pytest
from gpu import math_libraries, stand_in, toolkit, using, warnings
from support import ROOT, events, only, profile, program, range_counts, run, shared_traces, table, timeloom

pytestmark = pytest.mark.usefixtures("on_stand_ins")

NO_DRIVER = {"LD_LIBRARY_PATH": ""}


def test_the_real_nccl_gives_each_call_with_its_size():
    library = toolkit("libraries") / "lib/libnccl.so.2"
    command = [sys.executable, ROOT / "tests/cuda/nccl_calls.py", library]
    alone = run(*command, env=using(**NO_DRIVER)).stdout
    assert profile("-t", "nccl", *command, env=using(**NO_DRIVER)).stdout == alone
    calls = [(row["Name"], row["Type"], row.get("bytes"), row["peer"]) for row in events("nccl")]
    assert calls[-9:] == [
        ("ncclAllReduce", "collective", 4000, -1),
        ("ncclAllGather", "collective", 200, -1),
        ("ncclReduceScatter", "collective", 2400, -1),
        ("ncclBroadcast", "collective", 28, 2),
        ("ncclReduce", "collective", 36, 3),
        ("ncclGroupStart", "call", None, -1),
        ("ncclSend", "message", 44, 5),
        ("ncclRecv", "message", 52, 6),
        ("ncclGroupEnd", "call", None, -1),
    ]
    assert events("nccl")[-9]["reduction"] == "Max"
    assert range_counts() == {}
    profile("-t", "cuda,nvtx", *command, env=using(**NO_DRIVER))
    assert range_counts()["NCCL:ncclSend"] == 1 and len(events("nccl")) == len(calls)
    assert "leaves out 7 calls with no kernel" in timeloom("stats", "-r", "nccl_sum", "run.tloom").stderr


@pytest.mark.parametrize("flags", [["-t", "cuda"], ["-c", "cudaProfilerApi", "--nvtx-domain-exclude=NCCL"]])
def test_collectives_are_tied_to_their_kernels(flags):
    assert warnings(profile(*flags, program("cuda_collectives"), env=using("shuffle"))) == []
    keys = [
        "Instances",
        "Total Time (ns)",
        "Ranks",
        "Total (MB)",
        "Alg BW (GB/s)",
        "Bus BW (GB/s)",
        "Communicator",
    ]
    world, pair = "0xFEDCBA9876543210", "0x22"
    assert {row["Name"]: [row[key] for key in keys] for row in table("nccl_sum")} == {
        "ncclAllReduce": [2, 2_000_000, 4, 16, 8, 12, world],
        "ncclBroadcast": [1, 1_000_000, 2, 5, 5, 5, pair],
        "ncclAllGather": [1, 1_000_000, 4, 12, 12, 9, world],
        "ncclSend+ncclRecv": [1, 1_000_000, 4, 4, 4, 3, world],
        "ncclReduceScatter": [1, 1_000_000, 2, 6, 6, 3, pair],
    }
    notices = timeloom("stats", "-r", "nccl_sum", "run.tloom").stderr
    assert "leaves out 1 call with no kernel" in notices and "For 1 collective kernel" in notices
    sizes = [row["Avg Size (B)"] for row in table("nccl_sum:size") if row["Name"] == "ncclAllReduce"]
    assert sorted(sizes) == [4e6, 12e6]
    assert {(row["rank"], row["ranks"]) for row in events("nccl") if row["Name"] == "ncclSend"} == {(1, 4)}
    assert only(table("gpu_time_sum"))["Exposed Comm (ns)"] == 6_000_000


def test_the_groups_of_a_real_job_get_all_its_collective_kernels():
    export = shared_traces() / "nsys/pytorch_2gpu_nccl_before.sqlite"
    kernels = only([row for row in table("cuda_gpu_kern_sum", export) if "nccl" in row["Name"]])
    row = only(table("nccl_sum", export))
    assert (row["Name"], row["Bus BW (GB/s)"]) == ("ncclSend+ncclRecv", None)
    # The first of each rank was launched before the capture began.
    early = [row["Duration (ns)"] for row in table("cuda_gpu_trace", export) if "nccl" in row["Name"]][:2]
    assert (row["Instances"], kernels["Instances"]) == (64, 66)
    assert row["Total Time (ns)"] == kernels["Total Time (ns)"] - sum(early)


CALLS = {"cuBLAS:cublasManyArguments": 1, "cuBLAS:cublasZdotu": 6, "cuBLAS:cublasCallBack": 1}


@pytest.mark.parametrize("binding", ["lazy", "now", "got", "plugin"])
def test_calls_are_hooked_however_they_are_bound_and_answer_the_same(binding):
    loader = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).use_blas()"
    is_plugin = binding == "plugin"
    command = (
        [sys.executable, "-c", loader, program("libblas_plugin.so")]
        if is_plugin
        else [program(f"blas_{binding}")]
    )
    environment = using(LD_LIBRARY_PATH=str(stand_in("cublas")))
    alone = run(*command, env=environment).stdout
    assert "unwinds: 1" in alone
    assert profile("-t", "cublas", *command, env=environment).stdout == alone
    assert range_counts() == CALLS
    assert len(events("cublas")) == 8
    profile("-t", "nvtx,cudnn", *command, env=environment)
    assert range_counts() == {}


def test_a_program_without_the_libraries_finds_none_of_their_symbols():
    names = ["cublasCreate_v2", "cudnnCreate"]
    script = f"import ctypes; print([hasattr(ctypes.CDLL(None), name) for name in {names}])"
    result = profile("-t", "cublas,cudnn", sys.executable, "-c", script)
    assert result.stdout == "[False, False]\n"
    assert "No cublas events" in result.stderr


def test_the_real_cublas_and_cudnn():
    command = [sys.executable, ROOT / "tests/cuda/math_calls.py", math_libraries()]
    alone = run(*command, env=using(**NO_DRIVER)).stdout
    assert "3 4 5" in alone
    assert warnings(profile("-t", "cublas,cudnn", *command, env=using(**NO_DRIVER))) == []
    assert profile("-t", "cublas,cudnn", *command, env=using(**NO_DRIVER)).stdout == alone
    assert range_counts() == {
        "cuBLAS:cublasCreate_v2": 1,
        "cuBLAS:cublasLtMatrixLayoutCreate": 1,
        "cuDNN:cudnnCreateTensorDescriptor": 1,
        "cuDNN:cudnnSetTensor4dDescriptor": 1,
        "cuDNN:cudnnGetTensor4dDescriptor": 1,
    }
