"""A fixed amount of ordinary Python work, about 25 frames deep. It prints how long that took."""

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


start = time.perf_counter()
for _ in range(700):
    descend(10)
print("took", time.perf_counter() - start)
