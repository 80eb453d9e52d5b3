"""NVTX from Python, in a parent and in a pool of workers started in the given way."""

import multiprocessing
import sys
import time

import nvtx


@nvtx.annotate("task", color="green", domain="pool", category="work")
def task(number):
    time.sleep(0.002)
    return number * number


if __name__ == "__main__":
    whole = nvtx.start_range("whole")
    with nvtx.annotate("map", payload=12):
        pool = multiprocessing.get_context(sys.argv[1]).Pool(3)
        total = sum(pool.map(task, range(12), chunksize=1))
        # Leaving a pool's block does this too: the workers get SIGTERM and run no exit handler.
        pool.terminate()
    nvtx.mark("summed")
    nvtx.end_range(whole)
    print(total)
