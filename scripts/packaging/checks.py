"""What must hold of an installation before it is packed."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from tree import Tree

OLDEST_GLIBC = (2, 28)
OF_GLIBC = re.compile(r"(lib(c|m|dl|rt|pthread)\.so|ld-linux.*\.so)\.\d")


def faults_of_binary(path: Path, carried: set[str]) -> Iterator[str]:
    facts = subprocess.check_output(["readelf", "--wide", "--dynamic", "--version-info", path], text=True)
    for library in re.findall(r"\(NEEDED\).*\[(.*)\]", facts):
        if library not in carried and not OF_GLIBC.fullmatch(library):
            yield f"{path.name} needs {library}, which is neither glibc's nor in the package"
    # The hooks also define newer versions, which is harmless.
    for version in re.findall(r"Name: GLIBC_(\S+)", facts.partition("Version needs section")[2]):
        if not version[0].isdigit() or tuple(map(int, version.split("."))) > OLDEST_GLIBC:
            yield f"{path.name} needs GLIBC_{version}"
    for folders in re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", facts):
        if not all(folder.startswith("$ORIGIN") for folder in folders.split(":")):
            yield f"{path.name} looks for libraries in {folders}"


def faults_of(tree: Tree, source: Path, build: Path) -> Iterator[str]:
    carried = {path.name for path in tree.files()}
    for path in tree.binaries():
        yield from faults_of_binary(path, carried)
    for recipe in (source / "src/probe").rglob("CMakeLists.txt"):
        for probe in re.findall(r"timeloom_probe\(([\w-]+)\s", recipe.read_text()):
            if f"libtimeloom-{probe}.so" not in carried:
                yield f"the probe {probe} was left out of the build"
    if not (build / "viewer/index.html").exists():
        yield "the viewer was left out of the build"
