"""Runs clang-tidy on every file of a build, and remembers what has passed.

A file's key is made of its flags, the configuration, and the content of it and of all that it includes. The
path of the checkout is no part of it, so a fresh clone finds the results of another.

Usage: tidy.py BUILD CACHE
"""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY = "clang-tidy-19"
ROOT = Path(__file__).resolve().parents[1]


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@functools.cache
def digest_of(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def inputs_by_object(build: Path) -> dict[str, list[Path]]:
    """What the compiler read for each object file, as Ninja recorded it."""
    inputs: dict[str, list[Path]] = {}
    for paragraph in output_of("ninja", "-C", str(build), "-t", "deps").split("\n\n"):
        if lines := paragraph.strip().splitlines():
            inputs[lines[0].split(": #deps")[0]] = [build / line.strip() for line in lines[1:]]
    return inputs


def check(file: Path, command: str, inputs: list[Path], build: Path, cache: Path) -> bool:
    configurations = [folder / ".clang-tidy" for folder in file.parents if folder.is_relative_to(ROOT)]
    key = hashlib.sha256(command.replace(str(ROOT), "").encode())
    for path in [file, *inputs, *filter(Path.exists, configurations)]:
        key.update(digest_of(path))
    passed = cache / key.hexdigest()
    if passed.exists():
        return True
    result = subprocess.run([TIDY, "--quiet", "-p", str(build), str(file)], capture_output=True, text=True)
    if result.returncode == 0:
        passed.touch()
    else:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    build, cache = Path(sys.argv[1]).resolve(), Path(sys.argv[2])
    cache.mkdir(parents=True, exist_ok=True)
    inputs = inputs_by_object(build)
    version = output_of(TIDY, "--version").splitlines()[0]
    commands = {
        entry["file"]: entry["command"] for entry in json.loads((build / "compile_commands.json").read_text())
    }

    def check_one(file: str) -> bool:
        words = shlex.split(commands[file])
        return check(Path(file), version + commands[file], inputs[words[words.index("-o") + 1]], build, cache)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(check_one, commands))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
