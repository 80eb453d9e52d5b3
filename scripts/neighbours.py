"""Finds source files that can be read as one text, which saves most of the time that standard headers take.

Usage: neighbours.py FOLDER FILE...

The files are in src. Each group becomes a file in FOLDER that includes it. It prints those, as a CMake list.
"""

import functools
import re
import sys
from collections.abc import Iterable
from pathlib import Path

MOST_TOGETHER = 12
SOURCES = Path(__file__).resolve().parents[1] / "src"


@functools.cache
def own_names(path: Path) -> set[str]:
    """Roughly, those that another file may have too."""
    text = path.read_text()
    private = "".join(re.findall(r"^namespace \{$.*?^\}  // namespace$", text, re.MULTILINE | re.DOTALL))
    declared = r"^(?:(?:class|struct|enum(?: class)?) (\w+)|\w[^=({\n]*?[ &*](\w+)(?: =|[({;]))"
    names = {name for pair in re.findall(declared, private, re.MULTILINE) for name in pair if name}
    return names | set(re.findall(r"^(?:#define|int) (main|[A-Z_]+)\b", text, re.MULTILINE))


@functools.cache
def may_join(path: Path) -> bool:
    return path.suffix == ".cpp" and "\nusing enum " not in path.read_text()


def in_groups(paths: Iterable[Path]) -> list[list[Path]]:
    groups: list[list[Path]] = []
    for path in paths:
        for group in groups if may_join(path) else []:
            is_near = group[0].parent == path.parent and may_join(group[0])
            if (
                is_near
                and len(group) < MOST_TOGETHER
                and not any(own_names(path) & own_names(one) for one in group)
            ):
                group.append(path)
                break
        else:
            groups.append([path])
    return groups


def main() -> None:
    files = []
    for group in in_groups(Path(name).resolve() for name in sys.argv[2:]):
        file = Path(sys.argv[1]) / f"with_{group[0].parent.name}_{group[0].name}"
        # With no path of the checkout in it, another one finds it in the compiler's cache.
        text = "".join(f'#include "{path.relative_to(SOURCES)}"\n' for path in group)
        if not file.exists() or file.read_text() != text:
            file.write_text(text)
        files.append(str(file))
    print(";".join(files), end="")


if __name__ == "__main__":
    main()
