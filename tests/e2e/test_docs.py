"""The docs, the help, the manual page and the completions all say what the program does."""

import functools
import os
import re
import shlex
import shutil
from pathlib import Path

import cpu
import portable
import pytest
import ranks
from support import BUILD, PATIENCE, ROOT, TIMELOOM, program, run, started, timeloom, tool

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
GUIDES = [
    "README.md",
    *(f"docs/{name}.md" for name in ["first-steps", "guide", "long-lived", "from-nsys", "from-rocprof-sys"]),
]
# Of other programs, of the scripts and the examples, or made up for an example.
FOREIGN_FLAGS = {"--c", "--cap-add", "--cflags", "--libs", "--default-stream", "--fix", "--fixed", "--flag"}
FOREIGN_FLAGS |= {"--install", "--prefix", "--list-avail", "--no-python", "--pack", "--quick", "--call-graph"}
FOREIGN_FLAGS |= {"--keep"}


@functools.cache
def commands():
    return re.findall(
        r"^  ([a-z]+)  +[A-Z]", timeloom("--help").stdout.replace("instrument ", "instrument  "), re.M
    )


@functools.cache
def flags_of(command):
    return set(re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", timeloom(command, "--help").stdout, re.M))


def test_the_reference_is_what_the_help_says():
    reference = timeloom("manual", "markdown").stdout
    assert (ROOT / "docs/commands.md").read_text() == reference, "timeloom manual markdown > docs/commands.md"
    assert len(commands()) >= 20
    for command in commands():
        assert f"\n## {command}\n" in reference
        assert all(flag in reference for flag in flags_of(command) - {"--help"})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_command_and_flag_of_a_page_exists(page):
    text = page.read_text()
    known = set().union(*map(flags_of, commands()))
    assert set(re.findall(r"(?<![\w-])--[a-z][\w-]*", text)) - known - FOREIGN_FLAGS == set()
    for command, rest in re.findall(r"(?:^ *|`|-n \d+ )timeloom ([a-z]+)\b([^`\n#|&]*)", text, re.M):
        assert command in commands()
        assert set(re.findall(r"(?<= )--[a-z][\w-]*", rest)) - FOREIGN_FLAGS <= flags_of(command), (
            command,
            rest,
        )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_of_a_page_leads_somewhere(page):
    for path, anchor in re.findall(
        r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", re.sub(r"```.*?```", "", page.read_text(), flags=re.S)
    ):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else []
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings
        ], (path, anchor)


@pytest.mark.parametrize("page", GUIDES)
def test_the_commands_of_a_guide_run(page, on_stand_ins):
    Path("bin").mkdir()
    Path("bin/timeloom").symlink_to(ROOT / "tests/docs/timeloom")
    for name, words in [
        ("bin/mpirun", [*ranks.launcher("mpich")[:-2]]),
        ("bin/python3", [cpu.python("torch")]),
        ("server", [program("server"), "ticking", 100000]),
    ]:
        Path(name).write_text(
            f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"{" >/dev/null" * (name == "server")}\n'
        )
        Path(name).chmod(0o755)
    Path("app").symlink_to(program("docs_app"))
    shutil.copy(ROOT / "tests/docs/train.py", ".")
    blocks = re.findall(r"^```sh\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    # These are what runs this test.
    script = re.sub(r"^scripts/(\w+).*", rf"test -x {ROOT}/scripts/\1", "".join(blocks), flags=re.M)
    assert "timeloom " in script
    environment = portable.on_the_cpu(
        PATH=f"{os.getcwd()}/bin:{os.environ['PATH']}", REAL_TIMELOOM=str(TIMELOOM), UCX_TLS="self,sm"
    )
    with (
        portable.display() as display,
        open("output", "w") as output,
        started(
            "bash", "-ex", "-c", script, env={**environment, "DISPLAY": display}, stdout=output, stderr=output
        ) as shell,
    ):
        assert shell.wait(3 * PATIENCE) == 0, Path("output").read_text()[-3000:]
    if "--pytorch" in script:
        assert "data_loader" in Path("output").read_text()


def test_the_table_of_ordeals_says_which_are_run_for_each_source():
    rows = re.findall(
        r"^\| (\d+) \|.*\| (.*?) \| (.*?) \|$", (ROOT / "docs/reliability.md").read_text(), re.M
    )
    assert [int(number) for number, _, _ in rows] == list(range(1, 31))
    names = re.findall(r"^def test_([\d_]+)", (ROOT / "tests/e2e/test_ordeals.py").read_text(), re.M)
    run_for_each = {int(number) for number in re.findall(r"\d+", " ".join(names))}
    assert {int(number) for number, sources, _ in rows if sources.startswith("Each")} == run_for_each
    for _, _, tests in rows:
        assert all((ROOT / f"tests/e2e/test_{name}.py").exists() for name in re.findall(r"`(\w+)`", tests))


def test_the_manual_page_renders_with_every_flag():
    page = run(
        tool("man"),
        "--warnings",
        "-l",
        BUILD / "share/man/man1/timeloom.1",
        env={**os.environ, "MANWIDTH": "200", "LC_ALL": "C"},
    )
    assert page.stderr == ""
    assert all(flag in page.stdout for command in commands() for flag in flags_of(command))


def test_bash_completes_commands_and_flags():
    def complete(*words):
        script = 'source "$0"; COMP_WORDS=(timeloom "$@"); COMP_CWORD=$#; _timeloom; echo ${COMPREPLY[@]}'
        return run(
            "bash", "-c", script, BUILD / "share/bash-completion/completions/timeloom", *words
        ).stdout.split()

    assert complete("") == commands()
    assert complete("st") == ["start", "stop", "stats", "status"]
    assert set(complete("where", "--")) == flags_of("where")
    assert complete("stats", "run") == []


@pytest.mark.parametrize(
    ("typed", "completed"),
    [("sessi", "sessions"), ("profile --keep-l", "--keep-last"), ("stats --timeu", "--timeunit")],
)
def test_zsh_completes_commands_and_flags(typed, completed):
    result = run(
        tool("zsh"),
        "-f",
        ROOT / "tests/docs/complete.zsh",
        BUILD / "share/zsh/site-functions",
        f"timeloom {typed}",
    )
    assert completed in result.stdout and "_arguments" not in result.stdout


def test_each_folder_includes_only_what_the_architecture_lets_it():
    table = re.findall(r"^\| `(\w+)` \|.*\| *(.*?) *\|$", (ROOT / "docs/architecture.md").read_text(), re.M)
    uses = {folder: set(re.findall(r"`([a-z]+)`", cell)) for folder, cell in table}
    uses["cli"] = set(uses) - {"probe", "cli"}

    def reach(folder):
        return {folder}.union(*map(reach, uses[folder]))

    assert set(uses) == {path.name for path in (ROOT / "src").iterdir()}
    for path in [*ROOT.glob("src/**/*.h"), *ROOT.glob("src/**/*.cpp")]:
        included = set(re.findall(r'^#include "(\w+)/(?!mpi_abi|reader.h)', path.read_text(), re.M))
        assert included <= reach(path.relative_to(ROOT / "src").parts[0]), path
