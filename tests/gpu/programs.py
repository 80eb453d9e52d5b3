"""Programs on CUDA's runtime: the examples, and PyTorch."""

import importlib.util
import json
import sys
from pathlib import Path

from harness import Absent, check

TORCH_JOB = [sys.executable, Path(__file__).with_name("torch_job.py").resolve()]


@check
def examples(trial):
    # Each runs its work twice.
    for name, kernels, call, calls in [
        ("default_stream", {"advance": 160}, "cudaStreamCreateWithFlags", [0, 8]),
        ("sync_in_loop", {"relax": 20_000}, "cudaDeviceSynchronize", [20_003, 3]),
        ("pageable_copies", {"sum_columns": 2}, "cudaMemcpy", [20_001, 1]),
    ]:
        program = trial.pack / "programs" / name
        if not program.exists():
            raise Absent("The pack was made with no nvcc.")
        flawed, cured = (float(trial.run(program, *flags).split()[0]) for flags in ([], ["--fixed"]))
        trial.note(f"{name}: {flawed} ms, and {cured} ms with its cure.")
        trial.expect_between(f"{name}: the cured time as a share", cured / flawed, 0, 0.9)
        for flags, wanted in zip(([], ["--fixed"]), calls):
            run = trial.profile(program, *flags, keep_raw=name == "default_stream")
            label = " ".join([name, *flags])
            trial.expect(f"{label}: kernels and problems", (run.kernels(), run.problems()), (kernels, set()))
            found = run.counts("cuda_api_sum", value="Num Calls")
            trial.expect(
                f"{label}: {call}", sum(found[key] for key in found if key.split("_v")[0] == call), wanted
            )
            in_ranges = run.counts("nvtx_kern_sum", "NVTX Range", "Kern Inst")
            trial.expect(
                f"{label}: kernels of the timed round", in_ranges.get(":work"), sum(kernels.values()) // 2
            )


def answer(output):
    return json.loads(output.splitlines()[-1])


def need_torch():
    if importlib.util.find_spec("torch") is None:
        raise Absent(f"{sys.executable} has no PyTorch.")


@check
def pytorch(trial):
    need_torch()
    theirs = answer(trial.run(*TORCH_JOB, "train", "profiled"))
    run = trial.profile("--trace=cuda,nvtx,osrt,cublas,cudnn", *TORCH_JOB, "train", keep_raw=True)
    ours = answer(run.output)
    trial.expect("problems", run.problems() - {"fork_after_cuda"}, set())
    trial.expect_between("the loss, less that without us", ours["loss"] - theirs["loss"], -0.01, 0.01)
    kernels = [
        row["Kern Inst"] for row in run.table("nvtx_kern_sum:process") if row["NVTX Range"] == ":steps"
    ]
    trial.expect("kernels of the steps, against torch.profiler's count", sum(kernels), theirs["kernels"])
    domains = {name.split(":")[0] for name in run.counts("nvtx_sum", "Range")}
    trial.expect("libraries with no ranges", {"cuBLAS", "cuDNN"} - domains, set())
    trial.note(
        f"{sum(kernels)} kernels, in {ours['seconds']:.3f} s ({theirs['seconds']:.3f} s for torch.profiler)."
    )


@check
def pytorch_graph(trial):
    need_torch()
    run = trial.profile("--cuda-graph-trace=node", *TORCH_JOB, "graph", keep_raw=True)
    found = {row["NVTX Range"]: row["Kern Inst"] for row in run.table("nvtx_kern_sum")}
    trial.expect("kernels of the range that was captured", found.get(":captured"), 5)


@check
def beside_torch_profiler(trial):
    """What torch.profiler does to our records. The program must be unharmed, and a loss must be explained."""
    need_torch()
    run = trial.profile(*TORCH_JOB, "train", "profiled")
    ours = sum(
        row["Kern Inst"] for row in run.table("nvtx_kern_sum:process") if row["NVTX Range"] == ":steps"
    )
    theirs = answer(run.output)["kernels"]
    trial.note(f"Kernels of the steps: {ours} for us, {theirs} for it. Problems: {sorted(run.problems())}.")
    trial.expect("we have them, or say why not", ours > 0 or "torch.profiler" in run.errors, True)


@check
def nccl(trial):
    """Whether a communicator's size comes with the call that makes it, and a group finds its kernel."""
    need_torch()
    run = trial.profile(*TORCH_JOB, "collectives", keep_raw=True, NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE=1)
    ranks = answer(run.output)["ranks"]
    calls = [row for row in run.events("nccl") if row["Name"] == "ncclAllReduce"]
    found = sorted((row["rank"], row.get("ranks"), row.get("bytes")) for row in calls)
    trial.expect(
        "rank, size and bytes of each all-reduce", found, [(rank, ranks, 4_000_000) for rank in range(ranks)]
    )
    rows = run.table("nccl_sum")
    trial.note(str([(row["Name"], row["Instances"], row["Bus BW (GB/s)"]) for row in rows]))
    kernels = sum(count for name, count in run.kernels().items() if name.startswith("nccl"))
    trial.expect(
        "kernels that found their calls", sum(row["Instances"] for row in rows), kernels or "at least one"
    )
    unfinished = [row["Name"] for row in run.events("nvtx") if row["State"] == "unfinished"]
    trial.expect("ranges that never closed", unfinished, [])
