"""Ranges, marks, counters and requests, as annotate.h has them. With no recorder they do nothing."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import inspect
import os
import struct
import sys
import threading
from collections.abc import Callable, Generator, Iterator
from ctypes import CFUNCTYPE, PYFUNCTYPE, c_char_p, c_double, c_int, c_uint32, c_uint64, c_void_p
from typing import Any, TypeVar, cast, overload

Function = TypeVar("Function", bound=Callable[..., Any])
PT_NOTE = 4
NOTE = struct.pack("III12s", 9, 4, 1, b"Timeloom")


class Api(ctypes.Structure):
    """struct timeloom_api. These calls keep the GIL, since giving it up would cost more than they do."""

    _fields_ = [
        ("enabled", c_uint32),
        ("size", c_uint32),
        ("begin_site", c_void_p),
        ("begin", PYFUNCTYPE(None, c_char_p)),
        ("end", PYFUNCTYPE(None)),
        ("mark", PYFUNCTYPE(None, c_char_p)),
        ("counter", PYFUNCTYPE(None, c_char_p, c_double)),
        ("progress", c_void_p),
        ("start", PYFUNCTYPE(c_uint64, c_char_p)),
        ("stop", PYFUNCTYPE(None, c_uint64)),
        # This one waits.
        ("request", CFUNCTYPE(c_int, c_int, c_char_p)),
    ]


def find_api() -> Api:
    """By the ELF note of the recorder's library, as annotate.h does."""
    tables = []

    def search(library: int, size: int, unused: int) -> int:
        base, _, segments, count = struct.unpack("QQQH", ctypes.string_at(library, 26))
        for kind, address, length in struct.iter_unpack(
            "I12xQ16xQ8x", ctypes.string_at(segments, 56 * count)
        ):
            notes = ctypes.string_at(base + address, length) if kind == PT_NOTE else b""
            if (at := notes.find(NOTE)) >= 0:
                at += len(NOTE)
                tables.append(
                    PYFUNCTYPE(c_void_p)(base + address + at + struct.unpack_from("i", notes, at)[0])()
                )
        return len(tables)

    if sys.platform == "linux":
        ctypes.CDLL(None).dl_iterate_phdr(
            PYFUNCTYPE(ctypes.c_int, c_void_p, c_uint64, c_void_p)(search), None
        )
    return Api.from_address(tables[0]) if tables else Api()


api = find_api()
begin, end = api.begin, api.end


def encoded(name: object) -> bytes:
    return str(name).encode(errors="backslashreplace")


def is_interleaved(frame: Any) -> bool:
    """Whether other code of this thread may run before a block in this frame ends."""
    return bool(
        frame.f_code.co_flags & (inspect.CO_COROUTINE | inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR)
    )


class Range:
    """A context manager and a decorator, which may be kept and used again."""

    def __init__(self, name: str | None) -> None:
        self._name = name
        # For each block that is open, by thread or by frame: 0 for a push, or else the id of a start.
        self._open: dict[int, list[int]] = {}

    def __enter__(self) -> Range:
        if api.enabled:
            name = encoded(self._name or "range")
            frame = sys._getframe(1)
            if is_interleaved(frame):
                self._open.setdefault(id(frame), []).append(api.start(name))
            else:
                self._open.setdefault(threading.get_ident(), []).append(0)
                begin(name)
        return self

    def __exit__(self, *exception: object) -> None:
        if not self._open:
            return
        key = id(sys._getframe(1))
        key = key if key in self._open else threading.get_ident()
        if blocks := self._open.get(key):
            started = blocks.pop()
            api.stop(started) if started else end()
            if not blocks:
                del self._open[key]

    def __call__(self, function: Function) -> Function:
        name = self._name or getattr(function, "__qualname__", repr(function))
        encoded_name = encoded(name)

        async def run_coroutine(*arguments: object, **keywords: object) -> object:
            with Range(name):
                return await function(*arguments, **keywords)

        def run_generator(*arguments: object, **keywords: object) -> Generator[object, object, object]:
            with Range(name):
                return (yield from function(*arguments, **keywords))

        def run(*arguments: object, **keywords: object) -> object:
            if not api.enabled:
                return function(*arguments, **keywords)
            begin(encoded_name)
            try:
                return function(*arguments, **keywords)
            finally:
                end()

        wrapper: Callable[..., object] = run_generator if inspect.isgeneratorfunction(function) else run
        return cast(
            Function,
            functools.wraps(function)(run_coroutine if inspect.iscoroutinefunction(function) else wrapper),
        )


@overload
def range(name: Function) -> Function: ...
@overload
def range(name: str | None = None) -> Range: ...
def range(name: Any = None) -> Any:
    """For `with`, or as a decorator, which with no name takes that of its function.

    In a coroutine or a generator it is a start/end range, since several may overlap on one thread.
    """
    return Range(None)(name) if callable(name) else Range(name)


def mark(name: str) -> None:
    if api.enabled:
        api.mark(encoded(name))


def counter(name: str, value: float) -> None:
    if api.enabled:
        api.counter(encoded(name), float(value))


def request(what: int, output: str | os.PathLike[str] | None) -> bool:
    if api.size <= Api.request.offset:
        return False
    return bool(api.request(what, None if output is None else os.fsencode(output)) == 0)


def start_recording(output: str | os.PathLike[str] | None = None) -> bool:
    """Under `timeloom launch`. False with no recorder, or if that refuses and says why on its stderr."""
    return request(0, output)


def stop_recording() -> bool:
    """Returns once the file is finished."""
    return request(1, None)


def save_recording(output: str | os.PathLike[str] | None = None) -> bool:
    """Saves what a flight recorder holds."""
    return request(2, output)


@contextlib.contextmanager
def recording(output: str | os.PathLike[str] | None = None) -> Iterator[bool]:
    """Records the block. It leaves alone a recording that was under way, and then gives False."""
    has_started = start_recording(output)
    try:
        yield has_started
    finally:
        if has_started:
            stop_recording()
