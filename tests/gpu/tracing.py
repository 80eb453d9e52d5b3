"""Known work, and what the recording says of it."""

from harness import Absent, check

CUDA_EVENT_KIND = 36


def status_lines(trial, **options):
    return trial.run(trial.timeloom, "status", **options).splitlines()


@check
def status(trial):
    lines = status_lines(trial)
    for name in ("driver", "GPU 0", "CUPTI", "tracing", "gpu metrics"):
        line = next((line for line in lines if line.startswith(f"  {name:<16} ")), "")
        trial.note(" ".join(line.split()) or f"{name}: not listed")
        trial.expect(f"status of {name}", line[19:22], "yes")


def check_known_work(trial, label, **options):
    run = trial.record("basics", "--cuda-event-trace=true", **options)
    trial.expect(f"{label}: problems", run.problems(), set())
    rows = run.table("cuda_gpu_trace")
    kernels = [row for row in rows if row["Name"] == "spin(unsigned long long)"]
    shapes = [(row["GrdX"], row["BlkX"], row["BlkY"], row["DymSMem (MB)"]) for row in kernels]
    trial.expect(f"{label}: kernels", shapes, [(blocks, 32, 2, 0.001) for blocks in [3] * 10 + [1, 5]])
    trial.expect(
        f"{label}: copies and fills",
        [
            (row["Name"], row["Bytes (MB)"], row["SrcMemKd"], row["DstMemKd"])
            for row in rows
            if row["SrcMemKd"]
        ],
        [
            ("[CUDA memcpy Host-to-Device]", 1, "Pageable", "Device"),
            ("[CUDA memset]", 0.004, "Device", None),
            ("[CUDA memcpy Device-to-Host]", 2, "Device", "Pinned"),
        ],
    )
    trial.expect(
        f"{label}: launch calls", run.counts("cuda_api_sum", value="Num Calls").get("cuLaunchKernel"), 12
    )
    ranges = run.counts("nvtx_kern_sum", "NVTX Range", "Kern Inst")
    trial.expect(f"{label}: kernels of each range", ranges, {":produce": 11, ":consume": 1})
    return run, kernels


@check
def counts(trial):
    for label, user in trial.users().items():
        check_known_work(trial, label, user=user)


@check
def times(trial):
    run, kernels = check_known_work(trial, "work")
    by_events, ours = float(run.output), kernels[10]["Duration (ns)"] / 1e6
    trial.note(f"A kernel of 100 ms took {ours:.4f} ms, and {by_events:.4f} ms by CUDA's events.")
    # The first event comes between it and the kernel before.
    gap = (kernels[10]["Start (ns)"] - kernels[9]["Start (ns)"] - kernels[9]["Duration (ns)"]) / 1e6
    trial.expect_between("its time by events, in ms", by_events, ours - 0.1, ours + gap + 0.1)
    trial.expect_between("its time, in ms", ours, 99.5, 101)
    [wait] = run.events("cuda", "cuStreamSynchronize")
    end = kernels[11]["Start (ns)"] + kernels[11]["Duration (ns)"]
    lag = wait["Start (ns)"] + wait["Duration (ns)"] - end
    trial.expect_between("from the last kernel's end to the wait's return, in ns", lag, 0, 1e9)
    early = [row["Count"] for row in run.table("diagnostics") if row["Name"] == "gpu_clock_corrected"]
    trial.note(
        f"The wait returned {lag} ns after the last kernel. Work timed before its launch: {sum(early)}."
    )


@check
def streams(trial):
    run, kernels = check_known_work(trial, "work")
    found = [(row["Name"], row["Kind"], row["Priority"]) for row in run.table("stream_list") if row["Name"]]
    trial.expect("named streams", found, [("producer", "non-blocking", 0), ("consumer", "blocking", -1)])
    trial.expect("streams with kernels", len({row["Strm"] for row in kernels}), 2)
    links = [
        [(row["event"], row.get("event_use")) for row in run.events("cuda", name)]
        for name in ("Stream wait sync", "Event record")
    ]
    trial.expect(
        "the event that the second stream waited for", links[0], links[1][-1:] or "an event's record"
    )
    trial.expect("waits for a stream, with no query among them", len(run.events("cuda", "Stream sync")), 1)


@check
def older_cuptis(trial):
    if not trial.other_cuptis():
        raise Absent("The pack has no other CUPTI.")
    for folder in trial.other_cuptis():
        check_known_work(trial, f"CUPTI {folder.name}", TIMELOOM_CUPTI=folder)


@check
def event_tracing(trial):
    """Whether tracing events makes streams wait for each other, and CUPTI times them on the device."""
    alone = float(trial.run(trial.workload, "overlap"))
    for folder in [None, *trial.other_cuptis()]:
        variables = {"TIMELOOM_CUPTI": folder} if folder else {}
        label = f"CUPTI {folder.name}" if folder else "The machine's CUPTI"
        usual = float(trial.record("overlap", **variables).output)
        trial.expect_between(f"{label}: streams side by side, in ms", usual, 0, 3 * alone)
        run = trial.record("overlap", "--cuda-event-trace=true", **variables)
        timed = [any(record[40:48]) for record in run.raw_records(CUDA_EVENT_KIND)]
        trial.expect(f"{label}: records of events", len(timed), 32)
        trial.note(
            f"{label}: {alone:.1f} ms alone, {usual:.1f} ms by default, {float(run.output):.1f} ms with "
            f"events traced, of which {sum(timed)} have a time from the device."
        )


@check
def graphs(trial):
    whole = trial.record("graphs")
    launches = [row["Duration (ns)"] for row in whole.events("cuda") if row["Type"] == "graph"]
    trial.expect("by launch: graphs and kernels", (len(launches), whole.kernels()), (3, {}))
    trial.expect_between("by launch: the shortest, in ns", min(launches, default=None), 290_000, 2_000_000)
    nodes = trial.record("graphs", "--cuda-graph-trace=node")
    trial.expect("by node: kernels", nodes.kernels(), {"spin": 9})
    found = nodes.counts("cuda_gpu_kern_sum:nvtx-name:base")
    trial.expect("by node: the ranges of their capture", found, {"attention/spin": 6, "mlp/spin": 3})
    trial.expect("problems", whole.problems() | nodes.problems(), set())


@check
def threads(trial):
    run = trial.record("threads 5")
    found = [row["Kern Inst"] for row in run.table("nvtx_kern_sum")]
    trial.expect("kernels of each thread, and problems", (found, run.problems()), ([5] * 20, set()))


@check
def allocations(trial):
    run = trial.record("memory", "--cuda-memory-usage=true")
    sizes = {
        (row["Name"], row["bytes"]) for row in run.events("cuda") if row["Name"] in ("Allocation", "Release")
    }
    wanted = {("Allocation", size) for size in (4_000_000, 2_000_000, 1_000_000, 2_097_152)}
    trial.expect("missing", (wanted | {("Release", 4_000_000)}) - sizes, set())
    trial.expect("a pool was made", bool(run.events("cuda", "Pool created")), True)


@check
def unified_memory(trial):
    """Whether its counters can be set up from the callback at the end of the driver's start."""
    run = trial.record("memory", "--cuda-um-cpu-page-faults=true", "--cuda-um-gpu-page-faults=true")
    if "unified_memory_not_traced" in run.problems():
        raise Absent(run.errors.strip())
    [total] = run.table("um_total_sum")
    trial.note(str(total))
    to_device, to_host, host_faults, device_faults = list(total.values())[:4]
    for what, size in (("MB to the device", to_device), ("MB to the host", to_host)):
        trial.expect_between(what, size, 1, 4.2)
    trial.expect("faults on both sides", bool(host_faults and device_faults), True)


@check
def two_devices(trial):
    if not any(line.startswith("  GPU 1 ") for line in status_lines(trial)):
        raise Absent("There is only one GPU.")
    run = trial.record("two_devices")
    found = {row["DevId"]: row["Count"] for row in run.table("cuda_kern_exec_sum")}
    trial.expect("kernels of each device", found, {0: 3, 1: 2})
    copies = run.counts("cuda_gpu_mem_size_sum", "Operation", "Total (MB)")
    trial.note(str(copies))
    # With no peer access, the copy goes through the host.
    trial.expect("sizes of the copies", set(copies.values()), {1})


@check
def capture_ranges(trial):
    for end, kernels in (("stop", 4), ("repeat", 12), ("stop-shutdown", 4)):
        run = trial.record("windows", "-c", "cudaProfilerApi", f"--capture-range-end={end}")
        trial.expect(f"kernels with {end}", run.kernels(), {"spin": kernels})


@check
def launch_overhead(trial):
    count = 100_000
    alone = min(float(trial.run(trial.workload, "launches", count)) for _ in range(3))
    runs = [trial.record(f"launches {count}", keep_raw=False) for _ in range(3)]
    traced = min(float(run.output) for run in runs)
    trial.expect("kernels and problems", (runs[0].kernels(), runs[0].problems()), ({"spin": count}, set()))
    size = runs[0].path.stat().st_size / count
    trial.note(
        f"A launch in a range takes {alone:.0f} ns alone and {traced:.0f} ns traced, and {size:.1f} bytes."
    )
