"""Vulkan, OpenGL and OpenCL on the machine's own drivers, with the programs of tests/portable."""

import ctypes.util
import json
import os

from harness import Absent, check

NO_DEVICE = 77


def variables_for(trial):
    """The loaders come with us. NVIDIA's drivers may be there with no file that names them."""
    folders = [os.environ.get("LD_LIBRARY_PATH"), str(trial.pack / "loaders")]
    found = {"LD_LIBRARY_PATH": ":".join(filter(None, folders)), "LOOKUP": "proc", "ON_GPU": "1"}
    for variable, library in [
        ("VK_ICD_FILENAMES", "GLX_nvidia"),
        ("__EGL_VENDOR_LIBRARY_FILENAMES", "EGL_nvidia"),
    ]:
        if variable not in os.environ and (name := ctypes.util.find_library(library)):
            manifest = {"file_format_version": "1.0.0", "ICD": {"library_path": name, "api_version": "1.3.0"}}
            found[variable] = trial.folder / f"{library}.json"
            found[variable].write_text(json.dumps(manifest))
    if "OCL_ICD_VENDORS" not in os.environ and (name := ctypes.util.find_library("nvidia-opencl")):
        found["OCL_ICD_VENDORS"] = name
    return found


def record(trial, api, program, scenario):
    """The program must print what it prints alone."""
    command, variables = [trial.pack / "programs" / program, *scenario.split()], variables_for(trial)
    if not command[0].exists():
        raise Absent(f"The pack was made without the headers of {api}.")
    with trial.started(*command, **variables) as job:
        if job.wait(trial.time_left()) in (NO_DEVICE, 127):
            raise Absent(f"There is no driver for {api}. {trial.errors()[-200:]}")
    alone = trial.output()
    run = trial.profile("-t", api, "-s", "none", *command, **variables)
    trial.expect(f"the output of {scenario}", run.output, alone)
    return run


def check_steps(trial, api, program, names):
    run = record(trial, api, program, "steps 100 slowly")
    trial.expect("work", run.counts("gpu_kern_sum"), dict.fromkeys(names, 100))
    trial.expect("problems", run.problems(), set())
    steps = [
        (row["Start (ns)"], row["Start (ns)"] + row["Duration (ns)"])
        for row in run.events("annotate", "step")
    ]
    pieces = [row for row in run.table("gpu_trace") if row["Name"] in names]
    is_inside = [
        steps[i // 2][0] <= row["Start (ns)"] <= steps[i // 2][1] - row["Duration (ns)"]
        for i, row in enumerate(pieces)
    ]
    trial.expect("work outside its step", is_inside.count(False), 0)
    # Work that starts exactly with its launch was put there, since the clocks disagreed.
    launches = {row["Start (ns)"] for row in run.events(api) if row["Type"] == "runtime call"}
    trial.note(
        f"{sum(row['Start (ns)'] in launches for row in pieces)} of 200 had to be moved to their launch."
    )
    for queue in run.table("stream_list"):
        trial.note(f"{queue['Model']}, {queue['Name']}: the clock is within {queue['Clock Error (ns)']} ns.")
    return run


@check
def vulkan(trial):
    run = check_steps(trial, "vulkan", "vulkan_work", ["first", "second"])
    trial.expect("labels", run.counts("vulkan_gpu_marker_sum", "Range"), {"outer": 100, "inner": 100})
    for scenario, wanted in [
        ("reused", {"again": 6, "in flight": 7}),
        ("secondaries", {"primary": 3}),
        ("passes", {"passes": 2, "after": 2}),
        ("linked", dict.fromkeys(["producer", "consumer", "mix", "fenced"], 1)),
    ]:
        trial.expect(
            scenario, record(trial, "vulkan", "vulkan_work", scenario).counts("gpu_kern_sum"), wanted
        )


@check
def opengl(trial):
    run = check_steps(trial, "opengl", "opengl_by_lookup", ["inner", "outer"])
    trial.expect("frames", [row["Frames"] for row in run.table("frame_sum")], [99])
    trial.expect(
        "problems of contexts", record(trial, "opengl", "opengl_by_lookup", "contexts").problems(), set()
    )
    record(trial, "opengl", "opengl_by_lookup", "undisturbed")


@check
def opencl(trial):
    check_steps(trial, "opencl", "opencl_work", ["first", "second"])
    for scenario in ("transfers", "asking"):
        trial.expect(
            f"problems of {scenario}", record(trial, "opencl", "opencl_work", scenario).problems(), set()
        )
