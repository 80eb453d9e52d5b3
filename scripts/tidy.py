"""Runs clang-tidy on every file of a build, and remembers what has passed.

A file's key is made of its flags, the configuration, and the content of it and of all that it includes. The
path of the checkout is no part of it, so a fresh clone finds the results of another.

Most of its time goes to the standard headers. So neighbours with the same flags are first checked together,
as one text. Any file that is blamed there is then checked alone, and only that result is shown.

Usage: tidy.py BUILD CACHE
"""

import functools
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import neighbours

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


@dataclass
class Source:
    path: Path
    flags: tuple[str, ...]
    # It exists once the file has passed.
    mark: Path


def configurations_of(file: Path) -> list[Path]:
    """The nearest first."""
    return [
        path
        for folder in file.parents
        if folder.is_relative_to(ROOT) and (path := folder / ".clang-tidy").exists()
    ]


def mark_of(file: Path, command: str, inputs: list[Path], cache: Path) -> Path:
    key = hashlib.sha256(command.replace(str(ROOT), "").encode())
    for path in [file, *inputs, *configurations_of(file)]:
        key.update(digest_of(path))
    return cache / key.hexdigest()


def unchecked_sources(build: Path, cache: Path) -> list[Source]:
    inputs = inputs_by_object(build)
    version = output_of(TIDY, "--version").splitlines()[0]
    entries = json.loads((build / "compile_commands.json").read_text())
    sources = []
    for file, command in {entry["file"]: entry["command"] for entry in entries}.items():
        words = shlex.split(command)
        output = words.index("-o")
        mark = mark_of(Path(file), version + command, inputs[words[output + 1]], cache)
        if not mark.exists():
            sources.append(Source(Path(file), tuple(words[1:output]), mark))
    return sources


def in_groups(sources: list[Source]) -> list[list[Source]]:
    by_flags: dict[tuple[str, ...], dict[Path, Source]] = {}
    for source in sources:
        by_flags.setdefault(source.flags, {})[source.path] = source
    groups = [
        [alike[path] for path in group]
        for alike in by_flags.values()
        for group in neighbours.in_groups(alike)
    ]
    return sorted(groups, key=len, reverse=True)


def check_alone(source: Source, build: Path) -> bool:
    result = subprocess.run(
        [TIDY, "--quiet", "-p", str(build), str(source.path)], capture_output=True, text=True
    )
    if result.returncode == 0:
        source.mark.touch()
    else:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def check_together(group: list[Source], build: Path) -> list[Source]:
    """Returns those that are still to be checked."""
    if len(group) < 2:
        return group
    # Some checks look only at the main file, so the texts are joined and not included.
    lines: list[tuple[str, Source]] = []
    for source in group:
        included = {line for line, _ in lines if line.startswith("#include")}
        lines += [("" if line in included else line, source) for line in source.path.read_text().splitlines()]
    first = group[0]
    # The build is inside the checkout, so the configuration at its root is found from there.
    with tempfile.TemporaryDirectory(dir=build) as folder:
        joined = Path(folder) / "joined.cpp"
        joined.write_text("".join(f"{line}\n" for line, _ in lines))
        for configuration in configurations_of(first.path)[:-1]:
            shutil.copy(configuration, folder)
        command = [TIDY, "--quiet", str(joined), "--", *first.flags, f"-I{first.path.parent}", "-Wno-shadow"]
        result = subprocess.run(command, capture_output=True, text=True, cwd=build)
    places = re.findall(r"^(\S+):(\d+):\d+: error:", result.stdout, re.MULTILINE)
    if result.returncode != 0 and (not places or any(file != str(joined) for file, _ in places)):
        return check_together(group[::2], build) + check_together(group[1::2], build)
    blamed = [source for source in group if any(lines[int(line) - 1][1] is source for _, line in places)]
    others = [source for source in group if source not in blamed]
    if "clang-diagnostic-" in result.stdout:
        # They do not compile as one, so nothing is known of the others.
        return check_together(blamed, build) + check_together(others, build) if others else blamed
    for source in others:
        source.mark.touch()
    return blamed


def main() -> int:
    build, cache = Path(sys.argv[1]).resolve(), Path(sys.argv[2])
    cache.mkdir(parents=True, exist_ok=True)
    sources = unchecked_sources(build, cache)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        left = pool.map(lambda group: check_together(group, build), in_groups(sources))
        results = list(
            pool.map(lambda source: check_alone(source, build), [one for group in left for one in group])
        )
    print(
        f"clang-tidy: {len(sources)} files, {len(results)} of them alone, {results.count(False)} with faults"
    )
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
