"""What scripts/cross builds, under qemu-user."""

import cpu
import pytest
from support import FIXTURES, ROOT, diagnostics, named, need, range_counts, run, table, timeloom, tool

pytestmark = pytest.mark.arm


def on_arm(*arguments):
    return [tool("qemu-aarch64"), "-L", "/usr/aarch64-linux-gnu", *arguments]


def arm_timeloom(*arguments):
    built = ROOT / "build/aarch64/bin/timeloom"
    need(built.exists(), "what scripts/cross builds")
    return run(*on_arm(built, *arguments))


@pytest.mark.parametrize("command", ["stats", "analyze"])
def test_a_recording_from_x86_64_reads_the_same(command):
    file = FIXTURES / "version-1.tloom"
    assert arm_timeloom(command, file).stdout == timeloom(command, file).stdout != ""


def test_ranges_calls_a_child_and_stacks_are_recorded_and_read_on_x86_64():
    source = ROOT / "tests/packages/annotated.c"
    run(tool("aarch64-linux-gnu-gcc"), "-g", "-O1", f"-I{ROOT}/include", source, "-o", "app")
    arm_timeloom("profile", "-o", "run", *on_arm("./app"))
    assert range_counts() == {":step": 10, ":in a child": 1}
    assert named(table("osrt_sum"), "usleep") and "source_unavailable" not in diagnostics()
    stacks = cpu.stacks("work")
    assert (
        len(stacks) > 5
        and sum(len(stack) >= 3 and "[cut]" not in stack for stack in stacks) > len(stacks) / 2
    )
