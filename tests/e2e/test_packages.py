"""What scripts/package makes, `cmake --install`, and pip, each with the checkout out of sight."""

import os
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from support import BUILD, ROOT, namespaces, need, only, range_counts, run, tool

pytestmark = pytest.mark.packages
PACKAGES = ROOT / "build/packages"
TRIAL = ROOT / "tests/packages"


def package(pattern):
    need(PACKAGES.exists(), "the packages, which scripts/package makes")
    return only(list(PACKAGES.glob(pattern)))


def given(variable, what):
    path = Path(os.environ.get(variable, "/nowhere"))
    need((path / "complete").exists(), f"{what}, which scripts/test installs")
    return path


def without_checkout(*command):
    hide = f'mount -t tmpfs none "{ROOT}" && exec "$@"'
    return run(*namespaces("--mount"), "sh", "-c", hide, "-", *command)


def inside(root, script):
    """As in a container, with a network that has only loopback."""
    mounts = f"mount -t proc proc {root}/proc && mount --rbind /dev {root}/dev && ip link set lo up"
    fresh = "env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin"
    start = namespaces("--mount", "--net", "--pid", "--fork")
    return run(*start, "sh", "-c", f'{mounts} && exec {fresh} chroot {root} /bin/bash -ec "$0"', script)


def assert_it_worked(output):
    assert "nanosleep" in output
    assert "HTTP/1.0 200" in output or "HTTP/1.1 200" in output
    assert "<title>" in output and "viewer ended" in output


@pytest.fixture
def bare_debian():
    shutil.copytree(TRIAL, "root/trial")
    run("tar", "-xf", given("TIMELOOM_TEST_DEBIAN", "a root from debootstrap") / "root.tar", "-C", "root")
    yield Path("root").resolve()
    shutil.rmtree("root")


def test_the_deb_installs_works_and_goes_again_in_a_bare_debian(bare_debian):
    shutil.copy(package("timeloom.deb"), bare_debian)
    result = inside(bare_debian, "dpkg -i timeloom.deb && bash trial/use.sh timeloom")
    assert_it_worked(result.stdout)
    assert "warning" not in result.stderr
    for path in [
        "man/man1/timeloom.1.gz",
        "bash-completion/completions/timeloom",
        "zsh/vendor-completions/_timeloom",
    ]:
        assert (bare_debian / "usr/share" / path).stat().st_size > 1000
    Path("read.py").write_text(READ)
    environment = {
        **os.environ,
        "PYTHONPATH": str(bare_debian / "usr/lib/python3/dist-packages"),
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    assert "nanosleep" in run(sys.executable, "read.py", bare_debian / "run.tloom", env=environment).stdout
    inside(bare_debian, "dpkg --purge timeloom")
    assert not list(bare_debian.glob("usr/**/*timeloom*"))


def test_the_tarball_works_from_any_folder_of_a_bare_debian(bare_debian):
    (bare_debian / "opt/some where").mkdir(parents=True)
    run("tar", "-xf", package("*.tar.gz"), "--strip-components=1", "-C", bare_debian / "opt/some where")
    assert_it_worked(inside(bare_debian, "bash trial/use.sh '/opt/some where/bin/timeloom'").stdout)


def test_the_tarball_runs_on_glibc_2_28():
    """The root has that glibc and nothing else, so the program is ours and needs no shell."""
    sysroot = given("TIMELOOM_TEST_SYSROOT", "conda-forge's glibc 2.28") / "x86_64-conda-linux-gnu/sysroot"
    shutil.copytree(
        sysroot / "lib64",
        "root/lib64",
        symlinks=True,
        ignore=shutil.ignore_patterns("*.a", "gconv", "locale"),
    )
    for folder in ["proc", "dev", "tmp", "opt"]:
        Path("root", folder).mkdir()
    run("tar", "-xf", package("*.tar.gz"), "--strip-components=1", "-C", "root/opt")
    old = [f"--sysroot={sysroot}", f"-B{sysroot}/usr/lib64", f"-L{sysroot}/usr/lib64"]
    run("cc", *old, "-g", "-Iroot/opt/include", TRIAL / "annotated.c", "-o", "root/annotated", "-lpthread")

    def timeloom(*words, **options):
        mounts = 'mount -t proc proc root/proc && mount --rbind /dev root/dev && exec chroot root "$@"'
        return run(
            *namespaces("--mount", "--pid", "--fork"),
            "sh",
            "-c",
            mounts,
            "-",
            "/opt/bin/timeloom",
            *words,
            **options,
        )

    every = "cuda,cublas,nvtx,osrt,hip,hsa,roctx,vulkan,opengl,dx12,opencl,mpi,ucx,openmp,kokkos"
    for flags in [["-t", every, "--instrument", "^work$"], ["--sampling-method=timer"]]:
        result = timeloom("profile", "-f", "-o", "run", "--stats=true", *flags, "/annotated")
        assert result.stdout.startswith("glibc 2.28\n") and "warning" not in result.stderr
        assert "pthread_cond_wait" in result.stdout and "pthread_join" in result.stdout
        assert range_counts("root/run.tloom") == {":step": 10, ":in a child": 1}
        assert "work" in timeloom("stats", "-r", "cpu_sample_sum", "run.tloom").stdout
    assert "Gain" in timeloom("whatif", "run.tloom", "--speedup", "step=2").stdout
    assert "nowhere" in timeloom("stats", "nowhere", code=1).stderr
    for library in sorted(Path("root/opt/lib/timeloom").glob("*.so")):
        loaded = run(
            *namespaces("--mount"),
            "chroot",
            "root",
            "/lib64/ld-linux-x86-64.so.2",
            "--library-path",
            "/opt/lib/timeloom",
            "--list",
            f"/opt/lib/timeloom/{library.name}",
        )
        assert "not found" not in loaded.stdout + loaded.stderr


READ = """import sys, timeloom
print(list(timeloom.open(sys.argv[1]).query("SELECT DISTINCT name FROM events")))
"""


def use_with_pip(requirement, **options):
    run(tool("/usr/bin/python3"), "-m", "venv", "venv")
    run("venv/bin/pip", "install", "--no-index", "--no-cache-dir", requirement, **options)
    shutil.copy(TRIAL / "use.sh", ".")
    Path("read.py").write_text(READ)
    assert_it_worked(without_checkout("bash", "use.sh", "venv/bin/timeloom").stdout)
    assert "nanosleep" in without_checkout("venv/bin/python", "read.py", "run.tloom").stdout
    run("venv/bin/pip", "uninstall", "--yes", "timeloom")
    assert not [path for path in Path("venv").rglob("*timeloom*") if path.is_file()]


def test_the_wheel_has_the_program_every_probe_and_the_python_package():
    wheel = package("*manylinux_2_28*.whl")
    carried = {Path(name).name for name in zipfile.ZipFile(wheel).namelist()}
    assert {path.name for path in (BUILD / "lib").glob("*timeloom-*.so")} <= carried
    use_with_pip(wheel)


def test_pip_installs_from_a_git_url():
    """With the options of the tests' own build, the compiler's cache has nearly all."""
    need((ROOT / ".git").exists(), "a git checkout")
    git = [
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@localhost",
        f"--work-tree={ROOT}",
        "--git-dir=source.git",
    ]
    run("git", "init", "--bare", "source.git")
    run(*git, "add", "--all")
    run(*git, "commit", "--message", "all")
    options = f"-DTIMELOOM_WERROR=ON -DCUDA_ROOT={os.environ.get('TIMELOOM_TEST_CUDA')}/13.1"
    use_with_pip(
        f"git+file://{Path('source.git').resolve()}", env={**os.environ, "CMAKE_ARGS": options}, timeout=1800
    )


def test_an_installation_can_be_moved_and_built_against():
    run("cmake", "--install", BUILD, "--prefix", "first")
    os.rename("first", "moved")
    shutil.copytree(TRIAL, "project")
    prefix = Path("moved").resolve()
    assert_it_worked(without_checkout("bash", "project/use.sh", prefix / "bin/timeloom").stdout)
    without_checkout("cmake", "-S", "project", "-B", "built", f"-DCMAKE_PREFIX_PATH={prefix}")
    without_checkout("cmake", "--build", "built")
    flags = run(
        tool("pkg-config"),
        "--cflags",
        "--libs",
        "timeloom",
        env={**os.environ, "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"},
    )
    without_checkout("cc", "project/counter.c", "-o", "counter", *flags.stdout.split())
    for counter in ["built/counter", "./counter"]:
        assert without_checkout(counter, "built/recorded.tloom").stdout == "11\n"


def test_the_packaging_refuses_a_build_for_a_newer_glibc():
    need(tuple(map(int, os.confstr("CS_GNU_LIBC_VERSION").split()[1].split("."))) >= (2, 34), "glibc 2.34")
    result = run(sys.executable, ROOT / "scripts/packaging/make.py", BUILD, "out", code=1)
    assert "timeloom needs GLIBC_2.34" in result.stderr
    assert not Path("out").exists()
