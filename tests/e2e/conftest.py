import pytest

pytest.register_assert_rewrite("support", "exports")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ["RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"]:
        monkeypatch.delenv(name, raising=False)
    # Unlike any exit code of the program's own.
    monkeypatch.setenv("ASAN_OPTIONS", "exitcode=88")
    monkeypatch.setenv("UBSAN_OPTIONS", "exitcode=88")
