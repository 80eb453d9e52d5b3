"""The Vulkan layer, Direct3D 12 on top of it, and frames."""

import pytest
from portable import (
    assert_follows_its_launch,
    calls,
    cause_of,
    counts,
    display,
    holds,
    of_type,
    on_stand_in,
    on_the_cpu,
    problems,
    record,
    record_in_a_window,
    record_unchanged,
    validated,
    work,
)
from support import events, named, only, profile, run, table, tool

on_both_drivers = pytest.mark.parametrize(
    "env", [validated, lambda: on_stand_in("queues=3")], ids=["lavapipe", "stand-in"]
)


def assert_in_turn(rows):
    assert all(before["End"] <= after["Start (ns)"] for before, after in zip(rows, rows[1:]))


@on_both_drivers
def test_each_run_of_a_reused_command_buffer_has_its_own_times(env):
    record_unchanged("vulkan", "reused", env())
    assert problems() == {}
    pieces = work("vulkan")
    assert [row["Name"] for row in pieces] == ["again"] * 5 + ["in flight"] * 6 + ["again", "in flight"]
    assert_in_turn(pieces)
    assert only(calls("vulkan", "vkSignalSemaphore"))["Start (ns)"] <= pieces[5]["Start (ns)"]
    parts = named(of_type("vulkan", "range on the device"), "part")
    assert [sum(holds(piece, part) for part in parts) for piece in named(pieces, "in flight")] == [20] * 7
    assert [row["command_buffers"] for row in of_type("vulkan", "submission")] == [1] * 10 + [3]


@on_both_drivers
def test_secondary_command_buffers_are_timed_inside_their_primary(env):
    record_unchanged("vulkan", "secondaries", env())
    assert problems() == {}
    assert counts("vulkan_gpu_marker_sum", "Range") == {"around": 3, "in once": 3, "in twice": 6}
    primaries, inner = work("vulkan"), of_type("vulkan", "secondary commands")
    assert [(row["Name"], row["dispatches"]) for row in primaries] == [("primary", 3)] * 3
    assert [row["Name"] for row in inner] == ["twice", "once", "twice"] * 3
    assert all(
        holds(primaries[place // 3], row) and row["Duration (ns)"] > 0 for place, row in enumerate(inner)
    )
    assert_in_turn(inner)


def test_no_timestamp_is_written_where_a_render_pass_forbids_it():
    record_unchanged("vulkan", "passes", validated())
    assert counts("gpu_kern_sum") == {"passes": 2, "after": 2}
    assert counts("vulkan_gpu_marker_sum", "Range") == {
        "one view": 2,
        "around secondary": 2,
        "in secondary": 2,
    }
    assert problems() == {"work_not_timed": 4, "labels_not_timed": 2}


@on_both_drivers
def test_semaphores_and_fences_are_links_and_objects_have_their_names(env):
    record_unchanged("vulkan", "linked", env())
    assert problems() == {}
    everything = events("vulkan")
    by_name = {
        piece["Name"]: only(
            [row for row in of_type("vulkan", "submission") if row["correlation"] == piece["correlation"]]
        )
        for piece in work("vulkan")
    }
    assert list(by_name) == ["producer", "consumer", "mix", "fenced"]
    assert cause_of(everything, by_name["producer"])["Name"] == "vkSignalSemaphore"
    assert cause_of(everything, by_name["consumer"]) == by_name["producer"]
    assert cause_of(everything, by_name["mix"]) == by_name["consumer"]
    assert cause_of(everything, only(calls("vulkan", "vkWaitSemaphores"))) == by_name["mix"]
    wait = only(calls("vulkan", "vkWaitForFences"))
    assert (wait["object"], cause_of(everything, wait)) == ("frame done", by_name["fenced"])
    assert [row.get("object") for row in calls("vulkan", "vkCmdDispatch")] == [
        "consumer",
        "producer",
        None,
        "fenced",
    ]
    assert calls("vulkan", "vkQueueSubmit2")[-1]["object"] == "main queue"
    label = only(of_type("vulkan", "range on the device"))
    assert holds(label, by_name["producer"]) and holds(by_name["producer"], label)
    queues = {row["Name"]: row["Strm"] for row in table("gpu_trace")}
    assert (queues["consumer"] != queues["producer"]) == ("STAND_IN" in env())
    assert "main queue" in str(table("stream_list"))


def test_allocations_and_pipelines_are_recorded():
    record("vulkan", "steps 1")
    memory = only(table("gpu_alloc_sum"))
    assert (memory["Allocations"], memory["Releases"], memory["Peak (MB)"]) == (1, 1, 0.262)
    assert only(calls("vulkan", "vkCreateComputePipelines"))["compiled"] == 1
    assert table("vulkan_api_sum") == table("api_sum")
    assert only(named(of_type("vulkan", "range on the device"), "inner"))["color"] == "#ffff8000"


def test_two_devices_on_one_gpu_have_queues_of_their_own():
    record("vulkan", "two_devices")
    rows = table("gpu_trace")
    assert [(row["Name"], row["Ctx"]) for row in rows] == [
        ("first", 1),
        ("second", 1),
        ("first", 2),
        ("second", 2),
        ("of the first", 1),
    ]
    assert len({row["Device"] for row in rows}) == 1 and problems() == {}


def test_a_command_buffer_on_two_queues_at_once_hangs_neither():
    record("vulkan", "on_two_queues", env=on_stand_in("queues=2,shared=1"))
    assert counts("gpu_kern_sum") == {"shared": 1} and problems() == {"work_not_timed": 2}


def test_the_users_own_folders_and_layers_are_kept():
    env = on_the_cpu(XDG_CONFIG_DIRS="/one:/two", OPENCL_LAYERS="/their/layer.so")
    lines = profile(
        "-t", "vulkan,opencl", "printenv", "XDG_CONFIG_DIRS", "OPENCL_LAYERS", env=env
    ).stdout.split()
    assert lines[0].startswith("/one:/two:") and lines[1].startswith("/their/layer.so:")
    assert profile("printenv", "XDG_CONFIG_DIRS", env=env).stdout == "/one:/two\n"


def test_the_loader_has_nothing_to_say_and_our_own_calls_are_not_recorded():
    env = on_the_cpu(VK_LOADER_DEBUG="error")
    alone = run(tool("vulkaninfo"), "--summary", env=env)
    result = profile("-t", "vulkan", "vulkaninfo", "--summary", env=env)
    assert result.stderr.count("ERROR") == alone.stderr.count("ERROR")
    assert result.stdout.partition("Devices:")[2] == alone.stdout.partition("Devices:")[2] != ""
    record("vulkan", "steps 1")
    assert not [row for row in calls("vulkan") if "Calibrat" in row["Name"] or "Query" in row["Name"]]


def test_stutters_are_found_with_what_grew_in_them():
    record("vulkan", "frames 101", env=on_stand_in())
    frames = table("frame_trace")
    assert [row["Frame"] for row in frames] == list(range(1, 101))
    assert all(a["Start (ns)"] + a["Duration (ns)"] == b["Start (ns)"] for a, b in zip(frames, frames[1:]))
    stutters = {
        row["Frame"]: (row["Grew In Stutter"], row["Bound By"]) for row in table("frame_trace:stutters")
    }
    # A busy machine adds others.
    assert (stutters[30], stutters[80]) == (("load a texture", "CPU"), ("scene on the GPU", "GPU"))
    summary = only(table("frame_sum"))
    assert (summary["API"], summary["Frames"], summary["Stutters"]) == ("Vulkan", 100, len(stutters))
    assert (
        "scene on the GPU (+" in summary["Grew In Stutters"]
        and "load a texture (+" in summary["Grew In Stutters"]
    )


def test_vkcube_stays_clean_under_validation_and_has_its_frames():
    with display() as name:
        result = profile(
            "-t", "vulkan", tool("vkcube"), "--c", "30", "--validate", env=on_the_cpu(DISPLAY=name)
        )
    assert "VUID" not in result.stdout + result.stderr
    assert only(table("frame_sum"))["Frames"] == 29
    assert counts("vulkan_gpu_marker_sum", "Range")["ActualDraw"] == 30
    assert not {name for name in problems() if name.startswith(("work", "labels"))}
    assert_follows_its_launch("vulkan")
    assert all(
        cause_of(events("vulkan"), row)["Type"] == "submission"
        for row in calls("vulkan", "vkQueuePresentKHR")[:3]
    )


def test_direct3d_has_its_calls_names_and_colours():
    record("dx12", "steps 3")
    found = counts("api_sum", value="Num Calls")
    assert found["ID3D12CommandQueue::ExecuteCommandLists"] == found["ID3D12CommandQueue::Signal"] == 3
    assert (found["D3D12CreateDevice"], found["ID3D12Device::CreateCommittedResource"]) == (1, 2)
    assert [row["object"] for row in calls("dx12", "ID3D12GraphicsCommandList::CopyBufferRegion")] == [
        "first",
        "second",
    ] * 3
    assert "direct é€😀" in [row["Name"] for row in table("stream_list")]
    assert named(of_type("dx12", "range on the device"), "inner")[0]["color"] == "#ff00ff00"
    executions = calls("dx12", "ID3D12CommandQueue::ExecuteCommandLists")
    submits = {row["correlation"]: row for row in calls("vulkan", "vkQueueSubmit")}
    assert all(
        holds(executions[place // 2], submits[row["correlation"]])
        for place, row in enumerate(work("vulkan")[1:])
    )


def test_the_gears_of_vkd3d_have_frames_and_gpu_time():
    record_in_a_window("dx12", "vkd3d-gears", "frame_trace", 5)
    assert counts("api_sum", value="Num Calls")["ID3D12GraphicsCommandList::DrawIndexedInstanced"] > 5
    assert any(row.get("draws") for row in work("vulkan"))
