"""Finds and declares the library behind reader.h."""

from __future__ import annotations

import ctypes
import functools
import os
import shutil
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

NAME = "libtimeloom-reader.so"
SIGNATURES: dict[str, list[Any]] = {
    "error": [c_char_p],
    "open": [c_void_p, POINTER(c_char_p), c_size_t],
    "close": [None, c_void_p],
    "read": [c_void_p, c_void_p, c_char_p, c_int64, c_int64],
    "query": [c_void_p, c_void_p, c_char_p],
    "close_table": [None, c_void_p],
    "column_count": [c_int, c_void_p],
    "column_name": [c_char_p, c_void_p, c_int],
    "column_kind": [c_int, c_void_p, c_int],
    "next": [c_int64, c_void_p],
    "values": [c_void_p, c_void_p, c_int],
    "present": [c_void_p, c_void_p, c_int],
    "text": [c_char_p, c_void_p, c_int64],
}


class Error(Exception):
    """Its message gives the cause and the fix."""


def find_library() -> Path:
    if "TIMELOOM_READER" in os.environ:
        return Path(os.environ["TIMELOOM_READER"])
    above = list(Path(__file__).resolve().parents)
    # A build has the package inside the libraries' folder, and a wheel has both in one prefix.
    folders = above[2:3] + [folder / "lib/timeloom" for folder in above[1:6]]
    if program := shutil.which("timeloom"):
        folders += [Path(program).resolve().parents[1] / name for name in ("lib/timeloom", "lib")]
    for folder in folders:
        if (folder / NAME).exists():
            return folder / NAME
    raise Error(
        f"{NAME} was not found. Put timeloom on the PATH, or set TIMELOOM_READER to the library's path."
    )


@functools.cache
def library() -> ctypes.PyDLL:
    # The library is for one thread at a time, which holding the GIL ensures.
    loaded = ctypes.PyDLL(str(find_library()))
    for name, (result, *arguments) in SIGNATURES.items():
        function = getattr(loaded, f"timeloom_{name}")
        function.restype, function.argtypes = result, arguments
    return loaded


def call(name: str, *arguments: object) -> Any:
    """Of a function that fails with NULL or -1."""
    result = getattr(library(), f"timeloom_{name}")(*arguments)
    if result is None or result == -1:
        raise Error(library().timeloom_error().decode())
    return result
