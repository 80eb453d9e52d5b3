"""Drives tests/programs/puppet.c under a session."""

import contextlib
import json
import select
from pathlib import Path

from support import PATIENCE, TIMELOOM, program, started, timeloom


class Puppet:
    def __init__(self, process):
        self.process = process
        self.pid = self("hello")

    def __call__(self, *lines):
        """Gives the answer to the last."""
        for line in lines:
            self.process.stdin.write(line + "\n")
            self.process.stdin.flush()
            assert select.select([self.process.stdout], [], [], PATIENCE)[0], line
            answer = int(self.process.stdout.readline())
        return answer

    def finish(self, code=0):
        """Gives what the recorder has said."""
        self.process.stdin.close()
        assert self.process.wait(PATIENCE) == code
        return Path("said").read_text()


@contextlib.contextmanager
def puppet(*start):
    with open("said", "a") as said, started(*start, program("puppet"), stderr=said) as process:
        yield Puppet(process)


def launched(*flags, name="web", start=()):
    return puppet(*start, TIMELOOM, "launch", "--session-new", name, *flags)


def listed():
    return json.loads(timeloom("sessions", "list", "-f", "json").stdout)


def where(*arguments):
    return json.loads(timeloom("where", "-f", "json", *arguments).stdout)


def places(rows):
    """For each thread, its names by kind."""
    threads = {}
    for row in rows:
        threads.setdefault((row["Rank"], row["TID"]), {}).setdefault(row["Kind"], []).append(row["Name"])
    return threads
