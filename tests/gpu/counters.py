"""Device metrics, and hardware counters or their refusal."""

import sys
from pathlib import Path

from harness import Absent, check


def metrics_of(run):
    return {row["Metric"]: row for row in run.table("metric_sum") if row["Metric"].startswith("gpu.")}


def was_refused(trial, label, run):
    """A refusal is right if it is explained, and if the kernels are traced all the same."""
    refusals = run.problems() & {"counters_not_permitted", "counters_unavailable"}
    if refusals:
        trial.note(f"{label}: {run.errors.splitlines()[0]}")
        trial.expect(f"{label}: warnings", run.errors.count("warning:"), 1)
        trial.expect(f"{label}: kernels are traced", bool(run.kernels()), True)
    return bool(refusals)


@check
def metrics(trial):
    found = metrics_of(trial.record("steady 200"))
    for name, least, most in [
        ("gpu.utilization", 20, 100),
        ("gpu.memory.used", 1, 1e12),
        ("gpu.power", 5, 2000),
        ("gpu.temperature", 5, 110),
        ("gpu.clock.sm", 100, 5000),
        ("gpu.pcie.width", 1, 32),
    ]:
        if found[name]["Unit"] != "unavailable":
            trial.expect_between(f"the highest {name}", found[name]["Max"], least, most)
    trial.note("Unavailable: " + (", ".join(name for name in found if not found[name]["Samples"]) or "none"))


@check
def sampled_counters(trial):
    for label, user in trial.users().items():
        run = trial.record("steady 50", "--gpu-metrics-devices=0", user=user)
        if was_refused(trial, label, run):
            continue
        trial.expect(f"{label}: kernels and problems", (run.kernels(), run.problems()), ({"spin": 50}, set()))
        kernels = run.table("cuda_gpu_trace")
        first, last = kernels[0]["Start (ns)"], kernels[-1]["Start (ns)"]
        busy = [row for row in run.events("gpu", "gpu.sm.active") if row["value"] > 0]
        during = [row["value"] for row in busy if first <= row["Start (ns)"] <= last]
        trial.note(f"{label}: {len(during)} of {len(busy)} samples with a busy SM lie among the kernels.")
        trial.expect_between(
            f"{label}: such samples a millisecond", len(during) * 1e6 / (last - first), 0.7, 1.3
        )


@check
def kernel_counters(trial):
    for label, user in trial.users().items():
        run = trial.record("basics", "--gpu-counters=sm__ctas_launched,dram__bytes_read", user=user)
        if was_refused(trial, label, run):
            continue
        trial.expect(f"{label}: problems", run.problems(), {"counters_instead_of_times"})
        found = [(row["Instances"], row["sm__ctas_launched.sum"]) for row in run.table("counter_sum")]
        trial.expect(f"{label}: kernels and their blocks", found, [(12, 36)])


@check
def gpm_privilege(trial):
    """Whether NVML's GPM needs a privilege. If not, it could give SM activity where counters are refused."""
    script = Path(__file__).with_name("gpm.py").read_text()
    for label, user in trial.users().items():
        try:
            answer = trial.run(sys.executable, "-c", script, user=user).strip()
        except PermissionError:
            answer = "cannot run this Python"
        if answer == "unsupported":
            raise Absent("This GPU or driver has no GPM.")
        trial.note(f"For {label}: {answer}")
