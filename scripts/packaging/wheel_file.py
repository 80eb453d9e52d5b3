"""Writes the wheel. It has the real program, since a target would inherit what a Python stub had changed."""

from __future__ import annotations

import base64
import hashlib
import os
import stat
import zipfile
from pathlib import Path

from tree import SUMMARY, Tree

PACKAGE = Path("lib/timeloom/python")
EXTRAS = {"pandas": ["pandas"], "dask": ["dask[dataframe]"], "arrow": ["numpy", "pyarrow"]}


def metadata(version: str) -> str:
    lines = ["Metadata-Version: 2.1", "Name: timeloom", f"Version: {version}", f"Summary: {SUMMARY}"]
    lines += ["License: Apache-2.0", "Requires-Python: >=3.9"]
    for extra, needs in EXTRAS.items():
        lines += [
            f"Provides-Extra: {extra}",
            *(f'Requires-Dist: {need}; extra == "{extra}"' for need in needs),
        ]
    return "\n".join(lines) + "\n"


def place_of(path: Path, data: str) -> str:
    if PACKAGE in path.parents:
        return str(path.relative_to(PACKAGE))
    return f"{data}/scripts/{path.name}" if path.parts[0] == "bin" else f"{data}/data/{path}"


def write_wheel(tree: Tree, folder: Path, platform: str) -> Path:
    name = f"timeloom-{tree.version}"
    tag = f"py3-none-{platform}"
    contents = {
        place_of(path.relative_to(tree.root), f"{name}.data"): (path.read_bytes(), os.access(path, os.X_OK))
        for path in tree.files()
    }
    about = f"Wheel-Version: 1.0\nGenerator: timeloom\nRoot-Is-Purelib: false\nTag: {tag}\n"
    contents[f"{name}.dist-info/METADATA"] = metadata(tree.version).encode(), False
    contents[f"{name}.dist-info/WHEEL"] = about.encode(), False
    record = f"{name}.dist-info/RECORD"
    lines = [
        f"{place},sha256={base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip('=')},{len(data)}\n"
        for place, (data, _) in contents.items()
    ]
    contents[record] = "".join([*lines, f"{record},,\n"]).encode(), False

    path = folder / f"{name}-{tag}.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for place, (data, is_program) in contents.items():
            entry = zipfile.ZipInfo(place)
            entry.external_attr = (stat.S_IFREG | (0o755 if is_program else 0o644)) << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return path
