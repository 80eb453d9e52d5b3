"""Forks, exits and kills."""

import os
import signal

from harness import check


@check
def fork(trial):
    run = trial.record("forking")
    trial.expect(
        "kernels of each process", sorted(row["Count"] for row in run.table("cuda_kern_exec_sum")), [4, 6]
    )
    trial.expect("the range of the later child", run.counts("nvtx_sum", "Range"), {":child": 1})
    trial.expect("problems", run.problems(), {"fork_after_cuda"})


@check
def exits(trial):
    for how in ("return", "_exit", "signal", "exec", "reset"):
        run = trial.record(f"ending {how}", "--cuda-flush-interval=0", code=128 + 9 if how == "reset" else 0)
        trial.expect(f"kernels after {how}", run.kernels(), {"spin": 100})


@check
def exit_while_busy(trial):
    """Whether a kernel that still runs at the exit is lost. It must be there or be counted."""
    run = trial.record("ending busy")
    found = (run.kernels().get("spin"), run.problems())
    trial.note(f"Of 101 kernels, {found[0]} were recorded. Problems: {', '.join(found[1]) or 'none'}.")
    trial.expect("it is recorded or counted", found in [(101, set()), (100, {"gpu_untimed"})], True)


@check
def sigkill(trial):
    run, command = trial.next_recording()
    with trial.started(*command, trial.workload, "hang") as job:
        trial.wait_until(job, "the launches", lambda: "launched" in trial.output())
        trial.wait_until(job, "100 kernels in the growing file", lambda: run.kernels() == {"spin": 100})
        job.stdin.write(b"\n")
        job.stdin.flush()
        trial.wait_until(
            job,
            "the call in progress",
            lambda: any(row["Message"].startswith("cuCtxSynchronize") for row in run.table("diagnostics")),
        )
        os.kill(run.table("process_list")[0]["PID"], signal.SIGKILL)
        trial.expect("exit code", job.wait(trial.time_left()), 128 + 9)
    trial.expect("kernels", run.kernels(), {"spin": 100})
    unfinished = [row["Name"] for row in run.events("cuda") if row["State"] == "unfinished"]
    trial.expect("unfinished calls", unfinished, ["cuCtxSynchronize"])
    trial.expect("problems", run.problems(), {"gpu_records_lost"})
