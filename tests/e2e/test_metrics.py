"""The metrics of processes, ranges and the machine, and the CPU's counters."""

import math
import os
from pathlib import Path

import pytest
from cpu import can, sampled, samples, unprivileged
from support import (
    TIMELOOM,
    diagnostics,
    events,
    named,
    namespaces,
    need,
    only,
    profile,
    program,
    run,
    table,
    timeloom,
    tool,
)

both_modes = pytest.mark.parametrize("mode", ["trace", "summary"])


def metrics(column="Max"):
    return {
        row["Metric"]: row["Unit"] if row["Unit"] == "unavailable" else row[column]
        for row in table("metric_sum")
    }


@both_modes
def test_a_process_against_getrusage_and_loads_of_known_size(mode):
    user, kernel, peak, faults, waits, written = map(
        float, profile("--mode", mode, program("loads")).stdout.split()
    )
    found = metrics()
    assert (found["process.cpu.user"], found["process.cpu.kernel"]) == pytest.approx((user, kernel), abs=0.02)
    assert found["process.rss.peak"] == pytest.approx(peak, rel=0.02)
    assert 102.4e6 < found["process.rss"] < found["process.virtual"] and found["process.rss"] < 1.02 * peak
    assert 25000 < faults <= found["process.faults.minor"] < faults + 100
    assert waits <= found["process.switches.voluntary"] < waits + 10
    assert (found["process.io.read"], found["process.io.write"]) == pytest.approx((3e6, 8e6), rel=0.02)
    assert found["process.disk.write"] == pytest.approx(written, abs=65536)
    assert found["thread.cpu.user"] + found["thread.cpu.kernel"] == pytest.approx(user + kernel, abs=0.05)
    for name in ("process.cpu.utilization", "thread.cpu.utilization"):
        assert 10 < found[name] < 110 and metrics("Min")[name] < 5
    assert (
        found["memory.pages.allocated"] > 25000
        and found["memory.available"] > 0
        and 0 < found["cpu.utilization"] <= 100
    )


def test_the_traffic_of_a_network_of_our_own():
    script = f"{tool('ip')} link set lo up && exec {TIMELOOM} profile -o run {program('loads')}"
    run(*namespaces("--net"), "sh", "-c", script)
    found = metrics()
    for way in ("rx", "tx"):
        # Each datagram has 28 bytes of headers.
        assert [found[f"net.lo.{way}.{what}"] for what in ("bytes", "packets", "errors")] == [
            2_056_000,
            2000,
            0,
        ]


PORT = "class/infiniband/mlx5_0/ports/1/counters"


def machine(root, files):
    for name, content in files.items():
        Path(root, name).parent.mkdir(parents=True, exist_ok=True)
        Path(root, name).write_text(content)


@pytest.mark.parametrize(
    ("group", "stat"),
    [("fs/cgroup", "throttled_usec {}000\n"), ("fs/cgroup/cpu", "throttled_time {}000000\n")],
)
def test_a_machine_with_all_that_this_one_may_lack(group, stat):
    def counts(step):
        return {
            f"{PORT}/port_rcv_data": f"{2**63 + 250 * step}\n",
            f"{PORT}/port_xmit_packets": f"{7 * step}\r\n",
            f"{PORT}/port_rcv_errors": f"{step}",
            "class/net/ib0/statistics/tx_bytes": f"{5 + 900 * step}\n",
            "block/nvme0n1/stat": f"  1 2 {10 + 4 * step} 4 5 6 {8 * step} 8 9\n",
            f"{group}/cpu.stat": f"nr_periods 9\nnr_throttled {3 * step}\n" + stat.format(100 + 250 * step),
        }

    frequencies = {
        f"devices/system/cpu/cpu{i}/cpufreq/scaling_cur_freq": f"{2 + i}000000\n" for i in range(2)
    }
    machine("sys", {**counts(0), **frequencies, f"{PORT}/port_xmit_data": "N/A (no PMA)\n"})
    machine("later", counts(1))
    result = profile("--sysfs-root=sys", "--metrics-frequency=0.01", "cp", "-r", "later/.", "sys")
    wanted = {
        "cpu.frequency": 2500,
        "cpu.frequency.highest": 3000,
        "infiniband.mlx5_0.1.rx.bytes": 1000,
        "infiniband.mlx5_0.1.tx.packets": 7,
        "infiniband.mlx5_0.1.rx.errors": 1,
        "infiniband.mlx5_0.1.tx.bytes": "unavailable",
        "net.ib0.tx.bytes": 900,
        "disk.nvme0n1.read": 2048,
        "disk.nvme0n1.write": 4096,
        "cgroup.throttled": 0.25,
        "cgroup.throttled.periods": 3,
    }
    assert {name: metrics().get(name) for name in wanted} == wanted
    assert "held it back for 250" in result.stderr and diagnostics()["cpu_throttled"] == 1


def test_what_the_machine_lacks_is_unavailable():
    os.mkdir("sys")
    profile("--sysfs-root=sys", "true")
    assert {"cpu.frequency", "infiniband", "disk", "cgroup.throttled"} <= {
        name for name, value in metrics().items() if value == "unavailable"
    }


def test_tables_that_are_not_asked_for_are_brief():
    profile("sh", "-c", "for i in $(seq 15); do sleep 0.3 & done; wait")
    printed = timeloom("stats", "run.tloom").stdout
    assert (
        1 <= printed.count("process.rss ") <= 3
        and "net." not in printed
        and "thread_state_sum:rows=10" in printed
    )
    assert len(named([{"Name": row["Metric"]} for row in table("metric_sum")], "process.rss")) >= 16


@both_modes
def test_the_metrics_of_each_range(mode):
    written = float(profile("--range-metrics", "--mode", mode, program("loads")).stdout.split()[-1])
    rows = {row["Range"]: row for row in table("range_metric_sum")}
    compute, touch, files, sleep, whole = (
        rows[f":{name}"] for name in ("compute", "touch", "files", "sleep", "all")
    )
    assert (compute["Instances"], compute["CPU Time (ns)"]) == (2, pytest.approx(0.4e9, rel=0.05))
    assert compute["CPU (%)"] == pytest.approx(
        100 * compute["CPU Time (ns)"] / compute["Wall Time (ns)"], abs=0.1
    )
    assert sleep["Wall Time (ns)"] > 0.3e9 and sleep["CPU (%)"] < 2 and sleep["Waits"] >= 1
    assert 25000 <= touch["Minor Faults"] < 25100 and touch["Peak Growth (MB)"] == pytest.approx(
        102.4, abs=15
    )
    assert compute["Peak RSS (MB)"] < 50 < touch["Peak RSS (MB)"] <= whole["Peak RSS (MB)"]
    assert (files["Read (MB)"], files["Written (MB)"], compute["Read (MB)"]) == (3, 8, 0)
    assert files["Disk Written (MB)"] == pytest.approx(written / 1e6, abs=0.1)
    assert whole["Minor Faults"] > touch["Minor Faults"]
    assert {name: row["Wall Time (ns)"] for name, row in rows.items()} == {
        row["Range"]: row["Total Time (ns)"] for row in table("nvtx_sum")
    }


@both_modes
def test_counters_for_each_range_and_over_time(mode):
    faults = float(
        sampled(
            "perf", "--cpu-counters=page-faults,TASK-CLOCK", "--mode", mode, program("loads")
        ).stdout.split()[3]
    )
    rows = {row["Name"]: row for row in table("counter_sum")}
    assert 25000 <= rows[":touch"]["page-faults"] < 25100 and rows[":compute"]["page-faults"] < 100
    assert rows[":compute"]["TASK-CLOCK"] > 0.39e9 > 100 * rows[":sleep"]["TASK-CLOCK"]
    assert (
        rows["(whole run)"]["page-faults"]
        == metrics()["cpu.counter.page-faults"]
        == pytest.approx(faults, abs=500)
    )
    assert metrics("Samples")["cpu.counter.page-faults"] > 3 and table("range_metric_sum") == []


def test_counters_survive_a_program_that_closes_their_descriptors_and_forks():
    sampled("perf", "--cpu-counters=page-faults", program("loads"), "closing")
    assert [math.floor(row["page-faults"] / 50) for row in named(events("cpu"), "touch")] == [2, 2, 2]


def test_a_counter_as_the_trigger_of_samples():
    sampled("perf", "--sampling-trigger=page-faults", "--sampling-period=250", program("loads"))
    assert {row["weight"] for row in samples()} == {250}
    assert only(named(table("cpu_sample_sum"), "touch"))["Total"] == pytest.approx(100, abs=3)
    assert {row["Time (ns)"] for row in table("call_tree")} == {None}
    sampled("perf", "--sampling-trigger=page-faults", program("loads"))
    assert only(named(table("cpu_sample_sum"), "touch"))["Total (%)"] > 50


def test_hardware_counters_count_or_are_unavailable():
    result = sampled(
        "perf", "--cpu-counters=instructions,page-faults", "--sampling-trigger=cycles", program("loads")
    )
    row = only(named(table("counter_sum"), ":compute"))
    if can("cpu counters"):
        assert row["instructions"] > 1e7
    else:
        assert "does not count it" in result.stderr and metrics()["cpu.counter.instructions"] == "unavailable"
        assert "instructions" not in row
    assert samples()


def test_counters_with_no_privilege_and_with_no_perf_events():
    need(int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) == 2, "a paranoid level of 2")
    with unprivileged(program("loads")) as user:
        result = run(
            *user,
            "bin/timeloom",
            "profile",
            "-o",
            "run",
            "--cpu-counters=page-faults,context-switches",
            "./loads",
        )
        assert (
            "happens in the kernel" in result.stderr
            and metrics()["cpu.counter.context-switches"] == "unavailable"
        )
        assert only(named(table("counter_sum"), ":touch"))["page-faults"] >= 25000
        assert "  page-faults" in run(*user, "bin/timeloom", "status", "--counters").stdout
    assert "seccomp" in sampled("timers", "--cpu-counters=page-faults", "true").stderr
