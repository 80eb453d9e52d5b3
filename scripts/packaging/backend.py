"""The hooks by which pip builds Timeloom from its source (PEP 517). CMAKE_ARGS adds options for CMake."""

from __future__ import annotations

import os
import platform
import re
import shlex
import subprocess
import tempfile
from pathlib import Path

from tree import Tree
from wheel_file import write_wheel

ADVICE = """Timeloom could not be built. It needs a C++20 compiler, CMake, Ninja and the libraries that
scripts/build lists, which that script also installs. docs/install.md has other ways."""


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    # pip is no occasion for installing the system's packages.
    environment = {**os.environ, "TIMELOOM_INSTALL_PACKAGES": "no"}
    options = shlex.split(os.environ.get("CMAKE_ARGS", ""))
    if (
        subprocess.run(["scripts/build", "release", *options, "--", "product"], env=environment).returncode
        != 0
    ):
        raise SystemExit(ADVICE)
    with tempfile.TemporaryDirectory() as folder:
        tree = Tree(Path("build/release"), Path(folder))
        return write_wheel(tree, Path(wheel_directory), f"linux_{platform.machine()}").name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    version = re.findall(r"project\(timeloom VERSION (\S+)", Path("CMakeLists.txt").read_text())[0]
    path = Path(sdist_directory).resolve() / f"timeloom-{version}.tar.gz"
    subprocess.run(["git", "archive", f"--prefix=timeloom-{version}/", "-o", path, "HEAD"], check=True)
    return path.name
