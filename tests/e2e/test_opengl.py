import pytest
from portable import (
    assert_follows_its_launch,
    calls,
    cause_of,
    counts,
    display,
    on_stand_in,
    on_the_cpu,
    problems,
    record,
    record_in_a_window,
    record_unchanged,
    work,
)
from support import events, only, profile, program, run, table, tool


@pytest.mark.parametrize(
    "variables", [{}, {"LOOKUP": "proc"}, {"GLES": "1"}, {"GLES": "1", "LOOKUP": "proc"}], ids=str
)
def test_functions_are_traced_however_they_are_found_and_by_default(variables):
    command, env = [program("opengl_by_lookup"), "steps", "4"], on_the_cpu(**variables)
    assert profile(*command, env=env).stdout == run(*command, env=env).stdout
    found = counts("api_sum", value="Num Calls")
    assert (found["glClear"], found["eglSwapBuffers"], found["eglMakeCurrent"]) == (8, 4, 2)
    assert not any("Quer" in name for name in found)
    assert counts("opengl_khr_gpu_range_sum", "Range") == {"outer": 4, "inner": 4}
    assert ("OpenGL ES" in only(table("stream_list"))["Name"]) == ("GLES" in variables)


def test_errors_queries_lists_and_pixels_are_as_without_us():
    assert record_unchanged("opengl", "undisturbed").count("samples") == 2
    assert [row["result"] for row in calls("opengl", "glGetError")][:2] == [0x500, 0]
    assert problems().keys() <= {"work_not_timed"}
    assert counts("opengl_khr_gpu_range_sum", "Range")["outer"] == 5


def test_each_context_is_a_queue_and_each_surface_has_its_frames():
    record_unchanged("opengl", "contexts")
    assert problems() == {}
    by_queue = {}
    for row in table("gpu_trace"):
        by_queue[row["Strm"]] = by_queue.get(row["Strm"], 0) + 1
    assert sorted(by_queue.values()) == [4, 6, 8]
    assert sorted(row["Frames"] for row in table("frame_sum")) == [3, 5]
    projected = only([row for row in table("nvtx_gpu_proj_sum") if row["Range"] == ":one of two ranges"])
    assert (projected["Range Instances"], projected["Total GPU Ops"]) == (2, 2)
    assert cause_of(events("opengl"), only(calls("opengl", "glClientWaitSync"))) == work("opengl")[-1]


def test_calls_that_opengl_refuses_spoil_nothing():
    record_unchanged("opengl", "refused")
    assert counts("gpu_kern_sum") == {"(draws)": 1, "inner": 3, "outer": 3} and problems() == {}


def test_a_new_surface_with_an_old_ones_number_has_frames_of_its_own():
    record("opengl", "again", env=on_stand_in())
    assert [row["Frames"] for row in table("frame_sum")] == [2, 2]


def test_a_capture_waits_for_the_results_of_its_last_group():
    record("opengl", "endless", "-c", "nvtx", "-p", "frame@OpenGL", "--capture-range-end=repeat-shutdown:3")
    assert counts("gpu_kern_sum") == counts("opengl_khr_gpu_range_sum", "Range") == {"frame": 3}
    assert problems() == {}


def test_glxgears_has_frames_and_gpu_time():
    record_in_a_window("opengl", "glxgears", "gpu_trace", 20)
    found = counts("api_sum", value="Num Calls")
    assert found["glXSwapBuffers"] - only(table("frame_sum"))["Frames"] in (0, 1)
    # A clear and three lists.
    assert {row["draws"] for row in work("opengl")} == {4}
    assert_follows_its_launch("opengl")


@pytest.mark.parametrize("name", ["glmark2", "glmark2-es2"])
def test_glmark2_finds_its_pixels_right(name):
    command = [tool(name), "--validate", "-b", "build", "-b", "texture", "-b", "shading"]
    with display() as server:
        env = on_the_cpu(DISPLAY=server)
        alone = run(*command, env=env).stdout
        assert profile("-t", "opengl", *command, env=env).stdout == alone
    assert alone.count("Success") >= 2
    assert len(work("opengl")) >= 3 and counts("api_sum", value="Num Calls")["glLinkProgram"] >= 3
