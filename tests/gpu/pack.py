"""Gathers what the check needs on a machine with a GPU. Usage: pack.py BUILD PACK [CUDA-12-FOLDER...]"""

import gzip
import shutil
import subprocess
import sys
from pathlib import Path

LIMIT = 40_000_000


def main(build, pack, *toolkits):
    if not (build / "test-programs/cuda_workload").exists():
        sys.exit("The check needs the headers of CUDA 12.8 or later: install micromamba, or the toolkit.")
    shutil.rmtree(pack, ignore_errors=True)
    for folder in ("bin", "lib"):
        shutil.copytree(build / folder, pack / folder, ignore=shutil.ignore_patterns("*-reader.so"))
    (pack / "programs").mkdir()
    examples = [build / "examples" / source.stem for source in Path("examples/cuda").glob("*.cu")]
    for program in [build / "test-programs/cuda_workload", *examples]:
        if program.exists():
            shutil.copy(program, pack / "programs")
    for name in ("vulkan_work", "opengl_by_lookup", "opencl_work"):
        if (build / "test-programs" / name).exists():
            shutil.copy(build / "test-programs" / name, pack / "programs")
    subprocess.run(
        ["strip", pack / "bin/timeloom", *pack.glob("lib/*.so"), *pack.glob("programs/*")], check=True
    )
    # A compute container often has the vendor's drivers and none of these.
    (pack / "loaders").mkdir()
    for name in ("libvulkan.so.1", "libEGL.so.1", "libGLdispatch.so.0", "libOpenCL.so.1"):
        for found in Path("/usr/lib").glob(f"*-linux-gnu/{name}"):
            shutil.copy(found, pack / "loaders")
    for toolkit in toolkits:
        if (toolkit / "lib/libcupti.so.12").exists():
            (pack / "cupti" / toolkit.name).mkdir(parents=True)
            packed = gzip.compress((toolkit / "lib/libcupti.so.12").read_bytes(), 1)
            (pack / "cupti" / toolkit.name / "libcupti.so.12.gz").write_bytes(packed)
    size = sum(path.stat().st_size for path in pack.rglob("*") if path.is_file())
    print(f"{pack} has {size / 1e6:.1f} MB. Carry it with the checkout, and run scripts/gpu-check there.")
    if size >= LIMIT:
        sys.exit(f"That is over the limit of {LIMIT / 1e6:.0f} MB.")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
