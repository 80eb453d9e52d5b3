"""Runs Python in known places. Usage: python_work.py SCENARIO"""

import asyncio
import ctypes
import os
import sys
import threading
import time
import zlib


def count(seconds):
    end = time.thread_time() + seconds
    # That clock is read seldom: it is a system call, and a busy machine would preempt the thread there.
    while (left := end - time.thread_time()) > 0:
        until = time.monotonic() + left
        while time.monotonic() < until:
            sum([i * i for i in range(5000)])  # counting


class Größe:
    def __init__(self):
        zlib.compress(DATA * 12, 9)  # compressing


def key(value):
    count(0.1)
    return value


def numbers():
    yield sorted([1, 2], key=key)  # sorting


async def serve():
    count(0.2)


def mixed():
    Größe()
    list(numbers())
    asyncio.run(serve())
    time.sleep(0.05)  # sleeping


def descend(depth):
    return descend(depth - 1) if depth > 1 else count(0.3)


def deep():
    descend(200)


def first():
    count(0.4)


def second():
    count(0.4)


def threads():
    workers = [threading.Thread(target=target) for target in (first, second)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def forked():
    if os.fork() == 0:
        second()
        os._exit(0)
    os.wait()


def hidden():
    # As for a program that has changed its user, no other process may read its memory.
    ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)
    first()


def churning():
    for i in range(20000):
        scope = {}
        exec(f"def made_{i % 7}(n):\n return made_{i % 7}(n - 1) if n else sum(range(300))", scope)
        scope[f"made_{i % 7}"](i % 400)


def stalls():
    cuda = ctypes.CDLL("libcuda.so.1")
    context, function = ctypes.c_void_p(), ctypes.c_void_p()
    cuda.cuInit(0)
    cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    cuda.cuCtxSetCurrent(context)
    cuda.cuModuleGetFunction(ctypes.byref(function), None, b"kernel")
    arguments = ctypes.byref(ctypes.pointer(ctypes.c_uint64(30_000_000)))
    for _ in range(3):
        cuda.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, None, arguments, None)  # launching
        cuda.cuCtxSynchronize()  # stalling
    for _ in range(20000):
        cuda.cuCtxSynchronize()  # polling


DATA = os.urandom(500_000)
globals()[sys.argv[1]]()
