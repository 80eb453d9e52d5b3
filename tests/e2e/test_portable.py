"""What holds for each of Vulkan, OpenGL, Direct3D 12 and OpenCL."""

import bisect
import os
import re
import signal
import statistics
from pathlib import Path

import pytest
from foreign import perfetto
from portable import (
    APIS,
    WORK_OF,
    assert_follows_its_launch,
    calls,
    cause_of,
    command_of,
    counts,
    holds,
    of_type,
    on_stand_in,
    on_the_cpu,
    problems,
    record,
    record_unchanged,
    true_times,
    validated,
    work,
)
from support import (
    BUILD,
    TIMELOOM,
    events,
    named,
    need,
    only,
    peak_memory,
    profile,
    program,
    range_counts,
    run,
    table,
    timeloom,
)

PIECES = {
    "vulkan": ["first", "second"],
    "opengl": ["inner", "outer"],
    "dx12": ["first", "second"],
    "opencl": ["first", "second"],
}
WAITS = {"vulkan": "vkWaitForFences", "opengl": "glFinish", "dx12": "vkd3d_wait_event", "opencl": "clFinish"}
LABELS = {
    "vulkan": "vulkan_gpu_marker_sum",
    "opengl": "opengl_khr_gpu_range_sum",
    "dx12": "dx12_gpu_marker_sum",
}
each_api = pytest.mark.parametrize("api", APIS)
each_with_a_stand_in = pytest.mark.parametrize("api", ["vulkan", "opengl", "opencl"])


def kernel_counts(api):
    found = counts("gpu_kern_sum")
    # vkd3d clears its null resources as it starts.
    assert api != "dx12" or found.pop("(transfers)") == 1
    return found


def pieces_of(api):
    return [row for row in work(WORK_OF[api]) if row["Name"] in PIECES[api]]


@each_api
def test_results_are_the_same_and_the_reports_of_every_vendor_are_filled(api):
    assert "checksum" in record_unchanged(api, "steps 12", validated())
    assert problems() == {}
    assert kernel_counts(api) == dict.fromkeys(PIECES[api], 12)
    assert counts("api_sum", value="Num Calls")[WAITS[api]] == 12
    assert counts("nvtx_gpu_proj_sum", "Range", "Total GPU Ops")[":step"] == 24
    pieces = [row for row in table("gpu_trace") if row["Name"] in PIECES[api]]
    assert [row["Name"] for row in pieces] == PIECES[api] * 12
    assert re.match(r"llvmpipe|pthread|cpu", pieces[0]["Device"])
    assert (
        only(table("gpu_time_sum"))["Compute (ns)"]
        == sum(row["Total Time (ns)"] for row in table("gpu_kern_sum"))
        > 0
    )
    assert_follows_its_launch(WORK_OF[api])


@each_api
def test_a_wait_is_linked_to_the_work_that_ended_it(api):
    record(api, "steps 5")
    everything = events(WORK_OF[api])
    steps = named(events("annotate"), "step")
    waits = calls(api, WAITS[api])
    assert len(waits) == 5
    for step, wait in zip(steps, waits):
        cause = cause_of(everything, wait)
        assert holds(step, cause) and cause["End"] <= wait["End"]


@pytest.mark.parametrize("api", LABELS)
def test_labels_are_on_the_cpu_and_nest_on_the_gpu(api):
    record(api, "steps 6")
    on_gpu = counts(LABELS[api], "Range")
    assert on_gpu == {"outer": 6, "inner": 6, **({"on the queue": 1} if api == "dx12" else {})}
    title = {"vulkan": "Vulkan", "opengl": "OpenGL", "dx12": "Direct3D 12"}[api]
    assert range_counts() == {":step": 6, **{f"{title}:{name}": count for name, count in on_gpu.items()}}
    if api != "dx12":
        assert counts(LABELS[api].replace("gpu_", ""), "Range") == on_gpu
    labels, pieces = of_type(api, "range on the device"), pieces_of(api)
    for outer, inner, first, second in zip(
        named(labels, "outer"), named(labels, "inner"), pieces[::2], pieces[1::2]
    ):
        assert (inner["Start (ns)"], inner["End"]) == (first["Start (ns)"], first["End"])
        assert (outer["Start (ns)"], outer["End"]) == (first["Start (ns)"], second["End"])


@each_api
@pytest.mark.parametrize(
    ("ending", "code"),
    [
        ("kill", 128 + signal.SIGKILL),
        ("fault", 128 + signal.SIGSEGV),
        ("abort", 128 + signal.SIGABRT),
        ("_exit", 7),
    ],
)
def test_a_sudden_end_keeps_all_that_was_waited_for(api, ending, code):
    record(api, f"steps 9 {ending}", code=code)
    assert range_counts()[":step"] == len(calls(api, WAITS[api])) == 9
    assert kernel_counts(api) == dict.fromkeys(PIECES[api], 9)
    assert "work_in_flight" not in problems()


@each_api
def test_work_in_flight_at_the_exit_is_counted(api):
    result = record(api, "steps 3 busy")
    found = len(pieces_of(api)), problems().get("work_in_flight")
    # vkd3d cannot hold work back, so that may just have finished.
    assert found == (6, 1) or (api, found) == ("dx12", (8, None))
    assert found[1] is None or "launches with no GPU time: 1" in result.stderr


@each_api
def test_a_source_with_no_events_gives_the_reason(api):
    assert f"No {api} events were recorded. The program made no" in profile("-t", api, "true").stderr
    assert re.search(rf"{api} +yes", timeloom("status").stdout)


@each_api
def test_a_child_with_a_scrubbed_environment_is_recorded(api):
    env = on_the_cpu()
    kept = [f"{name}={value}" for name, value in env.items() if name not in os.environ or name == "PATH"]
    profile("-t", api, "env", "-i", *kept, *command_of(api, "steps 2", env))
    assert kernel_counts(api) == dict.fromkeys(PIECES[api], 2)


@each_api
def test_a_program_that_keeps_our_variables_runs_with_no_recorder(api):
    given = profile("-t", api, "env", "-0", env=on_the_cpu()).stdout
    env = dict(entry.split("=", 1) for entry in given.split("\0") if entry)
    command = command_of(api, "steps 2", env)
    assert run(*command, env=env).stdout == run(*command, env=on_the_cpu()).stdout


def test_lookups_succeed_and_fail_as_without_us():
    command = [program("opengl_by_lookup"), "lookups"]
    alone = run(*command).stdout
    assert alone.count("glClear 0") == alone.count("glClear 1") == 3
    assert profile("-t", ",".join([*APIS, "cublas"]), *command).stdout == alone
    found = run(program("lookups")).stdout
    assert profile("-t", ",".join([*APIS, "cublas"]), program("lookups")).stdout == found


@each_with_a_stand_in
@pytest.mark.parametrize("options", ["drift=0.01", "drift=-0.01"])
def test_a_clock_with_offset_and_drift_is_fitted(api, options):
    record(
        api,
        "steps 40 slowly",
        env=on_stand_in(f"{options},truth=1" + (",bits=27,period=4" if api == "vulkan" else "")),
    )
    assert problems() == {} and len(pieces_of(api)) == 80
    assert_follows_its_launch(api)
    truth = sorted(true_times())
    errors = []
    for time in (row[key] for row in work(api) for key in ("Start (ns)", "End")):
        place = bisect.bisect(truth, time)
        errors.append(min(abs(time - true) for true in truth[max(place - 1, 0) : place + 1]))
    # The drift adds up to 8 ms. A reading is as wide as its call, which a busy machine may stretch.
    stated = only(table("stream_list"))["Clock Error (ns)"]
    assert statistics.median(errors) <= 2 * stated + 20_000 < 4_000_000


@pytest.mark.parametrize("api", ["vulkan", "opengl"])
def test_with_no_calibration_work_lies_between_its_launch_and_its_wait(api):
    record(api, "steps 30 slowly", env=on_stand_in("uncalibrated=1,drift=0.01"))
    assert problems() == {"clock_not_calibrated": 1}
    steps, pieces = named(events("annotate"), "step"), work(api)
    assert len(pieces) == 60 and all(holds(steps[place // 2], piece) for place, piece in enumerate(pieces))
    assert_follows_its_launch(api)


@each_with_a_stand_in
@pytest.mark.parametrize("place", [1, 2])
def test_a_first_result_that_makes_no_sense_is_counted_and_spoils_no_other(api, place):
    # Vulkan's stamps for the first submission run from 1 to 4.
    record(api, "steps 10", env=on_stand_in(f"nonsense={4 if (api, place) == ('vulkan', 2) else place}"))
    assert problems() == {"work_implausible": 1}
    assert len(pieces_of(api)) == (18 if api == "vulkan" else 19)
    assert_follows_its_launch(api)


@pytest.mark.parametrize(
    ("api", "options"),
    [("vulkan", "bits=0"), ("opengl", "bits=0"), ("opengl", "old=1"), ("opencl", "bits=0")],
)
def test_with_no_timestamps_calls_are_recorded_and_work_is_counted(api, options):
    record_unchanged(api, "steps 4", on_stand_in(options))
    assert problems() == {"no_timestamps": 9 if api == "opencl" else 8}
    assert len(calls(api, WAITS[api])) == 4 and work(api) == []
    assert "has no timestamps" in timeloom("stats", "-r", "gpu_kern_sum", "run.tloom").stderr


@pytest.mark.parametrize(
    ("api", "flag"), [("vulkan", "--vulkan-gpu-workload=false"), ("opengl", "--opengl-gpu-workload=false")]
)
def test_gpu_times_can_be_switched_off(api, flag):
    record(api, "steps 4", flag, env=on_stand_in("truth=1"))
    assert problems() == {} and not Path("truth").exists() and len(calls(api, WAITS[api])) == 4


@each_with_a_stand_in
def test_a_function_that_this_build_does_not_know_works_and_is_recorded(api):
    record(api, "unknown", env=on_stand_in())
    assert len([row for row in calls(api) if "SumOfTheFuture" in row["Name"]]) == 1
    assert problems() == ({"work_not_timed": 1} if api == "opencl" else {})


@each_with_a_stand_in
def test_objects_may_be_destroyed_with_work_pending(api):
    assert record(api, "destroying", env=on_stand_in()).stdout == "destroyed\n"
    # OpenCL runs what a released queue still has.
    assert (len(work(api)), problems()) == ((3, {}) if api == "opencl" else (2, {"work_abandoned": 1}))


@pytest.mark.parametrize(
    ("api", "scenario", "options", "timed", "failed"),
    [
        ("vulkan", "losing", "lost=4", 3, 1),
        ("opengl", "steps 5", "lost=12", 6, 4),
        ("opencl", "failing", "", 2, 1),
    ],
)
def test_a_lost_device_or_a_failed_command_is_counted(api, scenario, options, timed, failed):
    record_unchanged(api, scenario, on_stand_in(options))
    assert (len(work(api)), problems()) == (timed, {"work_failed": failed})


@each_with_a_stand_in
def test_work_launched_in_a_capture_window_is_kept_whole(api):
    record(api, "steps 5", "-t", f"{api},nvtx", "-c", "nvtx", "-p", "step", "--capture-range-end=repeat:2")
    assert kernel_counts(api) == dict.fromkeys(PIECES[api], 2)


@each_api
def test_summary_mode_has_the_sums(api):
    record(api, "steps 5", "--mode=summary")
    assert kernel_counts(api) == dict.fromkeys(PIECES[api], 5)
    assert api == "opencl" or counts(LABELS[api], "Range")["inner"] == 5


@each_api
def test_exports_keep_the_work_and_its_launches(api):
    record(api, "steps 5")
    timeloom("export", "-t", "perfetto", "-o", "run.pftrace", "run.tloom")
    errors = "SELECT name FROM stats WHERE severity != 'info' AND value > 0"
    launched = "SELECT count(*) FROM slice WHERE category = 'kernel' AND id IN (SELECT slice_in FROM flow)"
    assert perfetto("run.pftrace", errors, launched) == [[], [("11" if api == "dx12" else "10",)]]
    for kind in ("sqlite", "json"):
        timeloom("export", "-t", kind, "-o", f"run.{kind}", "run.tloom")
        assert table("gpu_kern_sum", f"run.{kind}") == table("gpu_kern_sum")
        assert table("api_sum", f"run.{kind}") == table("api_sum")
        assert table("gpu_mem_time_sum", f"run.{kind}") == table("gpu_mem_time_sum")
        assert counts("nvtx_gpu_proj_sum", "Range", "Total GPU Ops", f"run.{kind}")[":step"] == 10
    for kind in ("otf2", "html", "speedscope"):
        timeloom("export", "-t", kind, "-o", f"run.{kind}", "run.tloom")


@pytest.mark.parametrize(
    ("api", "scenario"), [("vulkan", "frames {} evenly"), ("opengl", "steps {}"), ("opencl", "steps {}")]
)
def test_the_targets_memory_does_not_grow_with_the_work(api, scenario, monkeypatch):
    env = on_stand_in() if api == "vulkan" else on_the_cpu()
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    peaks = []
    for count in (10, 1000, 9000):
        command = ["/usr/bin/time", "-o", "target", "-f", "%M", *command_of(api, scenario.format(count), env)]
        peak_memory(
            TIMELOOM, "profile", "-f", "-o", "run", "-t", api, "-s", "none", "--ring-size=64K", *command
        )
        peaks.append(int(Path("target").read_text()))
    assert len(work(api)) >= 9000 and peaks[2] - peaks[1] < 600


@pytest.mark.parametrize("name", ["serial_copies", "one_queue", "read_in_loop"])
def test_an_example_and_its_cure_compute_the_same(name):
    example = BUILD / "examples" / name
    need(example.exists(), "the OpenCL examples, which are built where libOpenCL is")
    found = []
    for flags in ([], ["--fixed"]):
        output = profile("-t", "opencl", "-s", "none", example, *flags, env=on_the_cpu()).stdout
        assert problems() == {}
        waits = [row for row in calls("opencl") if "awaited" in row]
        found.append(
            (
                re.search(r"checksum \d+", output)[0],
                len({row["Strm"] for row in table("gpu_trace")}),
                len(waits),
            )
        )
    (before, queues, waits), (after, more_queues, fewer_waits) = found
    assert before == after
    assert (waits, fewer_waits) == (5002, 2) if name == "read_in_loop" else more_queues == queues + 1
    assert (
        "needs an OpenCL driver" in run(example, env=on_the_cpu(OCL_ICD_VENDORS=os.getcwd()), code=1).stderr
    )
