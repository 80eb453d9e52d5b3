"""An installation in a folder, as `cmake --install` makes it."""

from __future__ import annotations

import subprocess
from pathlib import Path

SUMMARY = "A system-wide profiler that records threads, GPUs and MPI, and says why a program is slow"


class Tree:
    def __init__(self, build: Path, root: Path) -> None:
        subprocess.run(["cmake", "--install", build, "--prefix", root], check=True, stdout=subprocess.DEVNULL)
        self.root = root
        self.version = subprocess.check_output([root / "bin/timeloom", "--version"], text=True).split()[1]

    def files(self) -> list[Path]:
        return sorted(path for path in self.root.rglob("*") if not path.is_dir())

    def binaries(self) -> list[Path]:
        return [
            path for path in self.files() if not path.is_symlink() and path.read_bytes()[:4] == b"\x7fELF"
        ]
