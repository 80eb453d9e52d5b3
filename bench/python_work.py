"""A fixed amount of ordinary Python work, about 25 frames deep. It prints its best round, and its pauses."""

import json
import re
import time


def parse(text: str) -> int:
    words = [word.upper() for word in re.findall(r"[a-z]+", text)]
    return len(json.loads(json.dumps(sorted(words, key=len))))


def fibonacci(n: int) -> int:
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def descend(depth: int) -> int:
    return descend(depth - 1) if depth else parse("the quick brown fox " * 500) + fibonacci(19)


def timed_round() -> float:
    start = time.perf_counter()
    for _ in range(60):
        descend(10)
    return time.perf_counter() - start


def watch_clock(depth: int) -> float:
    """The share of time that is taken from the thread, in pauses of over 3 microseconds."""
    if depth:
        return watch_clock(depth - 1)
    lost, last = 0.0, time.perf_counter()
    end = last + 0.3
    while last < end:
        now = time.perf_counter()
        lost += now - last if now - last > 3e-6 else 0
        last = now
    return lost / 0.3


print(f"took {min(timed_round() for _ in range(10))} {watch_clock(25)} ")
