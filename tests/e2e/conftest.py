import signal
from pathlib import Path

import pytest

pytest.register_assert_rewrite(
    "support",
    "exports",
    "foreign",
    "cpu",
    "gpu",
    "portable",
    "patching",
    "ranks",
    "rocm",
    "sessions",
    "viewing",
)

import gpu  # noqa: E402

# A job in the background starts with it ignored, and would pass that on to each program.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ["RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"]:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TIMELOOM_SESSIONS", str(tmp_path_factory.mktemp("sessions")))
    # Unlike any exit code of the program's own.
    monkeypatch.setenv("ASAN_OPTIONS", "exitcode=88")
    monkeypatch.setenv("UBSAN_OPTIONS", "exitcode=88")


@pytest.fixture
def on_stand_ins(in_empty_folder, monkeypatch):
    """Any breach of CUPTI's contract fails the test."""
    for name in ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX", "VIRTUAL_ENV", "STAND_IN"]:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{gpu.stand_in('cuda')}:{gpu.stand_in('nvidia-ml')}")
    monkeypatch.setenv("TIMELOOM_CUPTI", str(gpu.stand_in("cupti")))
    monkeypatch.setenv("STAND_IN_CUPTI", str(gpu.real_cupti("13.1")))
    yield
    assert not Path("breaches").exists(), Path("breaches").read_text()
