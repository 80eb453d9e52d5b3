"""The metrics of devices, and hardware counters."""

import re

import pytest
from gpu import SPIN, kernel_counts, problems, real_cupti, record, stand_in, using, warnings
from support import BUILD, TIMELOOM, events, named, namespaces, only, profile, program, run, table, timeloom

pytestmark = pytest.mark.usefixtures("on_stand_ins")


def metrics(track):
    rows = [row for row in table("metric_sum") if row["Track"] == track]
    return {row["Metric"]: (row["Avg"], row["Unit"]) for row in rows}


def test_the_metrics_of_a_gpu_in_use():
    record("steady 100", options="devices=2")
    found = metrics("GPU 7: Stand-in GPU")
    assert {row["Track"] for row in table("metric_sum") if row["Metric"].startswith("gpu.")} == {
        "GPU 7: Stand-in GPU"
    }
    assert found.pop("gpu.nvlink.tx") == (pytest.approx(1.024e9, rel=0.2), "B/s")
    assert found.pop("gpu.nvlink.rx") == (pytest.approx(2.048e9, rel=0.2), "B/s")
    assert found == {
        "gpu.utilization": (87, "%"),
        "gpu.memory.utilization": (31, "%"),
        "gpu.memory.used": (6000, "B"),
        "gpu.encoder": (12, "%"),
        "gpu.decoder": (0, "%"),
        "gpu.power": (350.5, "W"),
        "gpu.power.limit": (700, "W"),
        "gpu.temperature": (40, "C"),
        "gpu.clock.sm": (1980, "MHz"),
        "gpu.clock.memory": (2619, "MHz"),
        "gpu.throttle.power": (100, "%"),
        "gpu.throttle.thermal": (0, "%"),
        "gpu.throttle.hardware": (0, "%"),
        "gpu.throttle.sync_boost": (0, "%"),
        "gpu.pcie.generation": (5, ""),
        "gpu.pcie.width": (16, "lanes"),
        "gpu.pcie.tx": (1_024_000, "B/s"),
        "gpu.pcie.rx": (2_048_000, "B/s"),
    }


def test_what_a_gpu_lacks_is_unavailable_and_not_zero():
    record("steady 30", options="first_gpu=2")
    found = metrics("GPU 5: Stand-in GPU")
    assert {name for name, value in found.items() if value == (None, "unavailable")} == {
        "gpu.encoder",
        "gpu.nvlink.rx",
        "gpu.nvlink.tx",
    }
    assert [found[name][0] for name in ("gpu.temperature", "gpu.power", "gpu.throttle.thermal")] == [
        42,
        70,
        100,
    ]


def test_the_frequency_of_metrics():
    record("steady 30", "--metrics-frequency=0")
    assert table("metric_sum") == []
    record("steady 30", "--metrics-frequency=0.01")
    assert len(named(events("gpu"), "gpu.power")) == 1


def test_a_missing_failing_or_hanging_nvml_costs_only_the_metrics():
    result = profile(program("cuda_workload"), "steady", 20, env=using(LD_LIBRARY_PATH=str(stand_in("cuda"))))
    assert "libnvidia-ml" in only(warnings(result)) or "does not find" in result.stderr
    assert "error 9" in only(warnings(record("steady 20", options="nvml_error=9")))
    assert "did not answer" in only(warnings(record("steady 20", options="nvml_hangs")))
    assert kernel_counts() == {SPIN: 20}


def test_the_counters_of_annotate_h_are_metrics_too():
    profile("--metrics-frequency=0", program("scopes"))
    values = [row["value"] for row in events("annotate") if row["Type"] == "counter"]
    rows = table("metric_sum")
    assert sum(row["Samples"] for row in rows) == len(values) > 0
    assert max(row["Max"] for row in rows) == max(values)


# Sampled onto the timeline


@pytest.mark.parametrize(
    ("chip", "version"), [("GH100", "13.1"), ("GA100", "12.6"), ("TU104", "12.8"), ("AD102", "12.9")]
)
def test_sampled_counters_cover_the_run(chip, version):
    flags = ["--gpu-metrics-devices=1", "--gpu-metrics-frequency=500", "--metrics-frequency=0"]
    assert warnings(record("steady 30", *flags, options=f"devices=2,chip={chip}", version=version)) == []
    found = metrics("GPU 1: Stand-in GPU")
    assert found["gpu.sm.active"] == (10, "%") and found["gpu.pcie.read"][1] == "B/s"
    assert (found["gpu.nvlink.read"][1] == "unavailable") == (chip == "AD102")
    times = [row["Start (ns)"] for row in named(events("gpu"), "gpu.sm.active")]
    assert {round((b - a) / 2e6) for a, b in zip(times, times[1:])} <= {0, 1, 2}
    assert (times[-1] - times[0]) / (len(times) - 1) == pytest.approx(2e6, rel=0.05)
    steps = named(events("nvtx"), "step")
    assert times[0] < steps[0]["Start (ns)"] and times[-1] > steps[-1]["End"] - 5e6
    assert len(table("process_list")) == 1


def test_counters_are_sampled_whatever_the_program_is():
    profile("-t", "none", "--gpu-metrics-device=all", "sleep", 0.3, env=using("devices=2"))
    assert len([row for row in table("metric_sum") if row["Metric"] == "gpu.tensor.active"]) == 2


@pytest.mark.parametrize(
    ("flag", "options", "version", "name"),
    [
        ("--gpu-metrics-devices=all", "overflow", "13.1", "counters_overflow"),
        ("--gpu-metrics-devices=3", "", "13.1", "counters_no_such_device"),
        ("--gpu-metrics-devices=all", "counter_error=26", "13.1", "counters_failed"),
        ("--gpu-metrics-devices=all", "", "12.4", "counters_unavailable"),
        ("--gpu-counters=dram__bytes", "", "12.4", "counters_unavailable"),
        ("--gpu-counters=dram__bytes", "counter_error=26", "13.1", "counters_failed"),
    ],
)
def test_counters_that_fail_leave_the_tracing(flag, options, version, name):
    assert len(warnings(record("steady 10", flag, options=options, version=version))) == 1
    assert (set(problems()), kernel_counts()) == ({name}, {SPIN: 10})


@pytest.mark.parametrize("flag", ["--gpu-metrics-devices=all", "--gpu-counters=dram__bytes"])
def test_the_permission_wall(flag):
    setting = "mount -t tmpfs none /proc/driver && mkdir /proc/driver/nvidia && "
    setting += 'printf "Mobile: 4\\nRmProfilingAdminOnly: 1\\n" > /proc/driver/nvidia/params && exec "$@"'
    command = [*namespaces("--mount"), "sh", "-c", setting, "sh", TIMELOOM]
    environment = using("devices=2,counter_error=35")
    result = run(
        *command, "profile", "-o", "run", flag, program("cuda_workload"), "two_devices", env=environment
    )
    message = only(warnings(result))
    for words in (
        "ERR_NVGPUCTRPERM",
        "RmProfilingAdminOnly: 1",
        "as root",
        "NVreg_RestrictProfilingToAdminUsers=0",
    ):
        assert words in message
    assert "read the file anywhere" in message
    assert kernel_counts() == {SPIN: 5}
    assert "RmProfilingAdminOnly: 1" in run(*command, "status", env=environment).stdout


@pytest.mark.parametrize("version", ["12.6", "12.9", "13.1"])
def test_the_default_set_of_each_chip_against_the_real_host_library(version):
    environment = {"TIMELOOM_CUPTI": str(real_cupti(version))}

    def lines(*arguments):
        output = run(BUILD / "lib/timeloom-cuda-tool", "list", *arguments, env=environment).stdout
        return [line.split("\t") for line in output.splitlines()]

    # Volta and older, and the chips of embedded boards cannot sample, or have no memory and bus of their own.
    known = [line[1] for line in lines("?") if line[0] == "chip"]
    chips = [chip for chip in known if not re.fullmatch(r"G[KMPV].*|T\d+|.*\D", chip)]
    assert {"TU104", "GA100", "GA102", "GH100", "AD102"} <= set(chips)
    for chip in chips:
        found = {line[1] for line in lines(chip) if line[0] == "metric"}
        wanted = {"sm.active", "dram.read", "dram.write", "pcie.read", "pcie.write"}
        wanted |= set() if chip.startswith("TU") else {"tensor.active"}
        wanted |= {"nvlink.read", "nvlink.write"} if chip in ("GA100", "GH100", "GB100") else set()
        assert {f"gpu.{name}" for name in wanted} <= found, chip


# For each kernel


@pytest.mark.parametrize("options", ["", "runtime"])
def test_counters_for_each_kernel(options):
    result = record(
        "basics", "--gpu-counters=sm__inst_executed,dram__bytes_read.sum,sm__throughput", options=options
    )
    assert "times over" in result.stderr or "once" in result.stderr
    assert list(only(table("counter_sum")).items()) == [
        ("Instances", 12),
        ("sm__inst_executed.sum", 36),
        ("dram__bytes_read.sum", 72),
        ("sm__throughput.avg.pct_of_peak_sustained_elapsed", 3),
        ("Name", SPIN),
    ]
    assert only(table("counter_sum:base"))["Name"] == "spin"
    assert kernel_counts() == {} and len(table("cuda_gpu_mem_time_sum")) == 3


def test_counting_takes_turns_and_spares_graphs_and_collectives():
    record("threads 3", "--gpu-counters=dram__bytes")
    assert only(table("counter_sum"))["Instances"] == 60
    record("graphs", "--gpu-counters=dram__bytes")
    assert table("counter_sum") == []
    profile("--gpu-counters=dram__bytes", program("cuda_collectives"))
    assert (table("counter_sum"), problems()["kernels_not_counted"]) == ([], 6)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--gpu-counters=dram__bytes_raed.sum"], "Did you mean dram__bytes_read?"),
        (["--gpu-counters=dram__bytes.total"], "with .sum"),
        (["--gpu-counters=" + ",".join(f"c{i}" for i in range(65))], "64 names at most"),
        (["--gpu-counters=dram__bytes", "--gpu-metrics-devices=all"], "two runs"),
        (["--gpu-metrics-devices=first"], "Give all, none"),
        (["--gpu-metrics-frequency=0"], "Hz"),
        (["--metrics-frequency=-1"], "Hz"),
        (["--cuda-graph-trace=nodes"], "node"),
        (["--cuda-flush-interval=soon"], "milliseconds"),
    ],
)
def test_a_wrong_flag_is_refused_before_the_program_starts(flags, words):
    result = profile(*flags, "echo", "started", code=125)
    assert result.stdout == "" and words in result.stderr


def test_status_lists_the_counters():
    here = timeloom("status", "--counters", env=using("chip=GA102")).stdout
    assert "GA102: on the timeline" in here and "# of bytes read from DRAM" in here
    no_gpu = {"TIMELOOM_CUPTI": str(real_cupti("13.1"))}
    assert "gpu.tensor.active" in timeloom("status", "--counters", "gh100", env=no_gpu).stdout
    assert 'no chip "H100"' in timeloom("status", "--counters", "H100", env=no_gpu).stdout
