"""Lists an API's functions as lines of TIMELOOM_CALL(...), from which its probe makes the wrappers.

Usage: list_calls.py vulkan OUTPUT vk.xml vulkan_core.h
       list_calls.py opencl OUTPUT cl_icd.h
       list_calls.py dx12 OUTPUT vkd3d_d3d12.h
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

# The first that matches counts. vulkan/dispatch.h says what each means.
VULKAN_KINDS = {
    r"vk(WaitFor|WaitSemaphores|QueueWaitIdle|DeviceWaitIdle|AcquireNextImage|QueuePresent)": "wait",
    r"vkSignalSemaphore": "signal",
    r"vkCreate(\w+Pipelines|ShaderModule|Shaders)": "build",
    r"vk(QueueSubmit|AllocateMemory|FreeMemory)": "launch",
    r"vkDestroy": "destroy",
    r"vkCmd(Draw|ClearAttachments)": "draw",
    r"vkCmd(Dispatch|TraceRays|Build|CuLaunch|ExecuteGenerated)": "dispatch",
    r"vkCmd(Copy|Blit|Resolve|Fill|Update|Clear)": "transfer",
    r"vkCmd(Set(?!Event)|Bind|Push|\w*Debug|(Begin|End)Render|NextSubpass|ExecuteCommands)": "plain",
    r"vkCmd": "action",
    r"vk": "plain",
}
# These have no handle to find the next layer by, or are the layer's own way in.
VULKAN_LEFT_OUT = r"vk(Get\w+ProcAddr|EnumerateInstance\w+|(Create|Destroy)(Instance|Device))"
DISPATCHABLE = {"VkInstance", "VkPhysicalDevice", "VkDevice", "VkQueue", "VkCommandBuffer"}

OPENCL_KINDS = {
    r"cl(Finish|WaitForEvents)": "wait",
    r"clSetUserEventStatus": "signal",
    r"cl(Build|Compile|Link)Program": "build",
    r"cl(Enqueue|Create(Buffer|Image))": "launch",
    r"cl": "plain",
}

DX12_FAMILIES = r"ID3D12(Device|CommandQueue|GraphicsCommandList|CommandAllocator|Fence)(\d*)"


def kind_of(name: str, kinds: dict[str, str]) -> str:
    return next(kind for pattern, kind in kinds.items() if re.match(pattern, name))


def vulkan(registry: Path, header: Path) -> Iterator[str]:
    """By name: that, the kind, which argument is the call's object, and whether it is an instance's."""
    root = ElementTree.parse(registry).getroot()
    handles = {entry.findtext("name") for entry in root.iterfind("types/type[@category='handle']")}
    commands = {entry.findtext("proto/name"): entry for entry in root.iterfind("commands/command[proto]")}
    for alias in root.iterfind("commands/command[@alias]"):
        commands[alias.get("name")] = commands[alias.get("alias")]
    # Those of one window system need its headers. They are wrapped as unknown functions are.
    for name in sorted(set(re.findall(r"VKAPI_CALL (vk\w+)\(", header.read_text()))):
        if name not in commands or re.fullmatch(VULKAN_LEFT_OUT, name):
            continue
        objects = [
            place
            for place, parameter in enumerate(commands[name].iterfind("param"))
            if parameter.findtext("type") in handles - DISPATCHABLE
            and "*" not in "".join(parameter.itertext())
        ]
        main_object = min(objects) if objects and not name.startswith("vkQueue") else 0
        is_of_instance = commands[name].findtext("param/type") in ("VkInstance", "VkPhysicalDevice")
        yield f"{name}, {kind_of(name, VULKAN_KINDS)}, {main_object}, {str(is_of_instance).lower()}"


def opencl(header: Path) -> Iterator[str]:
    """Name and kind, in the order of the dispatch table."""
    table = header.read_text().partition("struct _cl_icd_dispatch {")[2].partition("}")[0]
    for name in re.findall(r"\b(cl[A-Z]\w+);", table):
        yield f"{name}, {kind_of(name, OPENCL_KINDS)}"


def dx12(header: Path) -> Iterator[str]:
    """The first interface of a family, the interface that has added the method, and the method."""
    seen: set[tuple[str, str]] = set()
    for family, number, body in re.findall(
        rf"struct {DX12_FAMILIES}Vtbl {{(.*?)}}", header.read_text(), re.S
    ):
        for method in re.findall(r"STDMETHODCALLTYPE \*(\w+)\)", body):
            if (family, method) not in seen and method not in ("QueryInterface", "AddRef"):
                seen.add((family, method))
                yield f"ID3D12{family}, ID3D12{family}{number}, {method}"


def main(api: str, output: Path, inputs: list[Path]) -> None:
    calls = list(
        vulkan(*inputs) if api == "vulkan" else opencl(*inputs) if api == "opencl" else dx12(*inputs)
    )
    if not calls:
        sys.exit(f"{inputs[0]} lists no function of {api}")
    output.write_text("".join(f"TIMELOOM_CALL({call})\n" for call in calls) + "#undef TIMELOOM_CALL\n")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), [Path(path) for path in sys.argv[3:]])
