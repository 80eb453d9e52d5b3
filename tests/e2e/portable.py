"""Runs the programs of tests/portable on Mesa, PoCL and vkd3d, and on the stand-ins."""

import contextlib
import os
import re
import subprocess
from pathlib import Path

from support import (
    PROGRAMS,
    diagnostics,
    events,
    has_begun,
    need,
    only,
    profile,
    profiling,
    program,
    run,
    started,
    table,
    tool,
    wait_until,
)
from tloom import blocks_of

APIS = ["vulkan", "opengl", "dx12", "opencl"]
STAND_INS = PROGRAMS / "stand-ins/portable"
# The source of each API's work.
WORK_OF = {**dict(zip(APIS, APIS)), "dx12": "vulkan"}
VALIDATED = {
    "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
    "VK_LAYER_ENABLES": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
}


def drivers_on_the_cpu():
    """Variables that choose the drivers that any machine can run, whatever else it has."""
    lavapipe = next(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*"), None)
    pocl = Path("/etc/OpenCL/vendors/pocl.icd")
    need(lavapipe and pocl.exists(), "mesa-vulkan-drivers and pocl-opencl-icd")
    return {"VK_ICD_FILENAMES": str(lavapipe), "OCL_ICD_VENDORS": str(pocl), "LIBGL_ALWAYS_SOFTWARE": "1"}


def on_the_cpu(**variables):
    return {
        **os.environ,
        **drivers_on_the_cpu(),
        "VKD3D_DEBUG": "none",
        "XDG_RUNTIME_DIR": os.getcwd(),
        **variables,
    }


def validated(**variables):
    need(
        Path("/usr/share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json").exists(),
        "vulkan-validationlayers",
    )
    return on_the_cpu(**VALIDATED, **variables)


def on_stand_in(options=""):
    return on_the_cpu(
        STAND_IN=options,
        VK_ICD_FILENAMES=str(STAND_INS / "vulkan_driver.json"),
        OPENCL_LAYERS=str(STAND_INS / "libopencl_layer.so"),
        LD_LIBRARY_PATH=str(STAND_INS),
        LOOKUP="proc",
    )


def command_of(api, scenario, env):
    return [
        program("opengl_by_lookup" if api == "opengl" and "LOOKUP" in env else f"{api}_work"),
        *scenario.split(),
    ]


def record(api, scenario, *flags, env=None, **options):
    env = env or on_the_cpu()
    result = profile("-t", api, "-s", "none", *flags, *command_of(api, scenario, env), env=env, **options)
    assert not Path("breaches").exists(), Path("breaches").read_text()
    return result


def record_unchanged(api, scenario, env=None):
    """It prints what it prints alone."""
    env = env or on_the_cpu()
    alone = run(*command_of(api, scenario, env), env=env).stdout
    assert record(api, scenario, env=env).stdout == alone != ""
    assert "Validation" not in alone
    return alone


def counts(report, key="Name", value="Instances", file="run.tloom"):
    return {row[key]: row[value] for row in table(report, file)}


def of_type(source, *types):
    return [row for row in events(source) if row["Type"] in types]


def calls(source, name=None):
    return [row for row in of_type(source, "runtime call") if name in (None, row["Name"])]


def work(source):
    return of_type(source, "commands", "kernel", "copy", "fill")


def problems():
    """Without those of the CPU side, or the drivers' threads that still wait at the end."""
    return {
        name: count for name, count in diagnostics().items() if name not in ("unfinished", "perf_refused")
    }


def holds(outer, inner):
    return outer["Start (ns)"] <= inner["Start (ns)"] and inner["End"] <= outer["End"]


def cause_of(rows, effect):
    return only([row for row in rows if row.get("signal") == effect["awaited"]])


def assert_follows_its_launch(source):
    launches = {row["correlation"]: row for row in calls(source) if row.get("correlation")}
    pieces = work(source)
    assert pieces and all(launches[row["correlation"]]["Start (ns)"] <= row["Start (ns)"] for row in pieces)


def true_times():
    """Those that the stand-in wrote down, on the trace's clock."""
    definitions = blocks_of(Path("run.tloom").read_bytes())
    origin = int(re.search(rb"monotonic_ns.(\d+)", b"".join(block.payload for block in definitions), re.S)[1])
    return [int(line) - origin for line in Path("truth").read_text().split()]


@contextlib.contextmanager
def display():
    """An X server of our own, which listens on no network."""
    with started(
        tool("Xvfb"),
        "-displayfd",
        "1",
        "-nolisten",
        "tcp",
        "-screen",
        "0",
        "640x480x24",
        stderr=subprocess.DEVNULL,
    ) as server:
        try:
            yield f":{server.stdout.readline().strip()}"
        finally:
            server.terminate()
            server.wait()


def record_in_a_window(api, name, report, rows):
    """For a program that never ends by itself. It is ended once the report has more rows than that."""
    with (
        display() as server,
        profiling("-t", api, "-s", "none", tool(name), env=on_the_cpu(DISPLAY=server)) as job,
    ):
        wait_until(lambda: has_begun() and len(table(report)) > rows)
        job.terminate()
        job.wait()
