import signal

from portable import calls, cause_of, counts, of_type, on_the_cpu, problems, record, record_unchanged, work
from support import events, only, profile, table, tool


def test_kernels_have_their_sizes():
    record("opencl", "steps 1")
    sizes = [
        [row[key] for key in ("GrdX", "GrdY", "GrdZ", "BlkX", "BlkY", "BlkZ")]
        for row in table("gpu_trace")[:2]
    ]
    # The driver chooses the second's work-groups.
    assert sizes == [[8, 8, 1, 32, 2, 1], [256, 16, 1, 0, 0, 0]]
    assert [work("opencl")[0][f"global_{axis}"] for axis in "xyz"] == [256, 16, 1]
    assert only(calls("opencl", "clBuildProgram"))["compiled"] == 1


def test_transfers_have_their_direction_and_bytes():
    record_unchanged("opencl", "transfers")
    assert [(row["Name"], row["bytes"]) for row in work("opencl")] == [
        ("memset", 4000),
        ("Host-to-Device", 1000),
        ("Device-to-Device", 2000),
        ("Host-to-Device", 150),
        ("Device-to-Array", 512),
        ("Array-to-Host", 32),
        ("Map", 3000),
        ("Unmap", 3000),
        ("Device-to-Host", 16384),
    ]
    assert counts("gpu_mem_time_sum", "Operation", "Count")["[OpenCL memcpy Host-to-Device]"] == 2
    refused, blocking = calls("opencl", "clEnqueueReadBuffer")
    assert refused["result"] == -30 and cause_of(events("opencl"), blocking) == work("opencl")[-1]
    assert "awaited" not in only(calls("opencl", "clEnqueueWriteBuffer"))
    assert {row["Memory"]: (row["Releases"], row["At End (MB)"]) for row in table("gpu_alloc_sum")} == {
        "Device": (1, 0),
        "Array": (1, 0),
    }
    assert problems() == {}


def test_wait_lists_are_links_in_and_out_of_order():
    record_unchanged("opencl", "linked")
    everything = events("opencl")
    fill, first, second, _ = work("opencl")
    assert [row["Name"] for row in (fill, first, second)] == ["memset", "first", "second"]
    assert fill["correlation"] > first["correlation"]
    assert cause_of(everything, first)["Name"] == "clSetUserEventStatus"
    further = {row["correlation"]: row["event"] for row in of_type("opencl", "synchronization")}
    assert (second["awaited"], further[second["correlation"]]) == (first["signal"], fill["signal"])
    wait = calls("opencl", "clWaitForEvents")[1]
    assert (wait["awaited"], further[wait["correlation"]]) == (second["signal"], first["signal"])
    assert [row["Name"] for row in table("stream_list")] == ["Queue 1", "Out-of-order queue 2"]


def test_a_command_that_is_stuck_holds_back_no_other_out_of_order():
    record("opencl", "linked kill", code=128 + signal.SIGKILL)
    assert [row["Name"] for row in work("opencl")] == ["memset"] and problems()["work_in_flight"] == 1


def test_the_program_cannot_tell():
    lines = record_unchanged("opencl", "asking").splitlines()
    assert [line.endswith("timed 1") for line in lines[:5]] == [False, True, False, False, False]
    assert counts("gpu_kern_sum") == {"second": 5}


def test_clpeak_is_recorded():
    result = profile(
        "-t",
        "opencl",
        "-s",
        "none",
        tool("clpeak"),
        "--kernel-latency",
        env=on_the_cpu(POCL_MEMORY_LIMIT="1"),
    )
    assert "Kernel launch latency" in result.stdout and problems() == {}
    assert (
        sum(counts("gpu_kern_sum").values())
        == counts("api_sum", value="Num Calls")["clEnqueueNDRangeKernel"]
        > 1000
    )
