"""Packs a build as a .deb, a tarball and a wheel. Usage: make.py BUILD OUTPUT-FOLDER"""

from __future__ import annotations

import gzip
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from checks import OLDEST_GLIBC, faults_of
from tree import SUMMARY, Tree
from wheel_file import PACKAGE, write_wheel

SOURCE = Path(__file__).resolve().parents[2]


def write_tarball(tree: Tree, folder: Path) -> Path:
    name = f"timeloom-{tree.version}"
    path = folder / f"{name}-linux-{platform.machine()}.tar.gz"
    flags = ["--owner=0", "--group=0", "--sort=name", f"--transform=s,^\\.,{name},S"]
    subprocess.run(["tar", *flags, "-czf", path, "-C", tree.root, "."], check=True)
    return path


def write_deb(tree: Tree, folder: Path) -> Path:
    root = tree.root.with_name("deb")
    usr = Path(shutil.copytree(tree.root, root / "usr", symlinks=True))
    # These are where Debian differs.
    (usr / "share/zsh/site-functions").rename(usr / "share/zsh/vendor-completions")
    (usr / "lib/python3/dist-packages").mkdir(parents=True)
    (usr / PACKAGE / "timeloom").rename(usr / "lib/python3/dist-packages/timeloom")
    (usr / PACKAGE).rmdir()
    page = usr / "share/man/man1/timeloom.1"
    page.with_suffix(".1.gz").write_bytes(gzip.compress(page.read_bytes(), mtime=0))
    page.unlink()
    fields = {
        "Package": "timeloom",
        "Version": tree.version,
        "Architecture": subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip(),
        "Maintainer": "The Timeloom project",
        "Section": "devel",
        "Priority": "optional",
        "Depends": "libc6 (>= {}.{})".format(*OLDEST_GLIBC),
        "Installed-Size": sum(path.lstat().st_size for path in tree.files()) // 1024,
        "Description": SUMMARY,
    }
    (root / "DEBIAN").mkdir()
    (root / "DEBIAN/control").write_text("".join(f"{key}: {value}\n" for key, value in fields.items()))
    path = folder / "timeloom.deb"
    # Older versions of dpkg do not read zstd.
    subprocess.run(
        ["dpkg-deb", "--root-owner-group", "-Zgzip", "--build", root, path],
        check=True,
        stdout=subprocess.DEVNULL,
    )
    return path


def add_licences(tree: Tree) -> None:
    """Of the libraries that are linked in or carried along."""
    folder = tree.root / "share/doc/timeloom/licences"
    folder.mkdir()
    for package in os.environ.get("TIMELOOM_LIBRARIES", "").split():
        if (notice := Path("/usr/share/doc", package, "copyright")).exists():
            shutil.copy(notice, folder / package)


def main(build: Path, folder: Path) -> None:
    os.umask(0o022)
    with tempfile.TemporaryDirectory() as scratch:
        tree = Tree(build, Path(scratch, "tree"))
        if faults := list(faults_of(tree, SOURCE, build)):
            raise SystemExit("Nothing is packed, because:\n  " + "\n  ".join(faults))
        add_licences(tree)
        folder.mkdir(parents=True, exist_ok=True)
        print(write_tarball(tree, folder))
        print(write_wheel(tree, folder, "manylinux_{}_{}_{}".format(*OLDEST_GLIBC, platform.machine())))
        print(
            write_deb(tree, folder) if shutil.which("dpkg-deb") else "There is no dpkg-deb, and so no .deb."
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
