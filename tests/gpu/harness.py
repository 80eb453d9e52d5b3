"""What a check works with. It needs only Python's own library, as the GPU's machine may have no more."""

import contextlib
import json
import os
import signal
import subprocess
import time

CHECKS = {}
NOBODY = 65534


def check(function):
    CHECKS[function.__name__] = function
    return function


class Absent(Exception):
    """The machine lacks what the check is about."""


class Trial:
    """One check's folder, programs and findings. An expectation that fails does not end it."""

    def __init__(self, pack, folder, deadline, log):
        self.pack, self.folder, self.deadline, self.log = pack, folder, deadline, log
        self.timeloom = pack / "bin/timeloom"
        self.workload = pack / "programs/cuda_workload"
        self.failures, self.notes = [], []
        self.recordings = 0

    def expect(self, what, found, wanted):
        if found != wanted:
            self.failures.append(f"{what}: found {found!r}, wanted {wanted!r}")

    def expect_between(self, what, found, least, most):
        if found is None or not least <= found <= most:
            self.failures.append(f"{what}: found {found}, wanted {least} to {most}")

    def note(self, finding):
        self.notes.append(finding)

    def time_left(self):
        return max(self.deadline - time.monotonic(), 0)

    def wait_until(self, job, what, is_done):
        while not is_done():
            if self.time_left() == 0 or job.poll() is not None:
                raise TimeoutError(f"waited in vain for {what}. {self.errors()[-600:]}")
            time.sleep(0.05)

    @contextlib.contextmanager
    def started(self, *command, user=None, **variables):
        """In a group of its own, which is gone afterwards. Its output is in files, which cannot fill up."""
        with open(self.folder / "out", "w") as out, open(self.folder / "err", "w") as err:
            process = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.PIPE,
                stdout=out,
                stderr=err,
                cwd=self.folder,
                env={**os.environ, **{name: str(value) for name, value in variables.items()}},
                start_new_session=True,
                **({"user": user, "group": user, "extra_groups": []} if user else {}),
            )
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            # A process that is stuck in the driver outlives a kill.
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(5)
            process.stdin.close()
            self.log.write(f"$ {' '.join(process.args)}\n{self.output()[:4000]}{self.errors()[-4000:]}\n")

    def output(self):
        return (self.folder / "out").read_text(errors="replace")

    def errors(self):
        return (self.folder / "err").read_text(errors="replace")

    def run(self, *command, code=0, **options):
        with self.started(*command, **options) as process:
            process.stdin.close()
            if process.wait(self.time_left()) != code:
                raise RuntimeError(f"exit code {process.returncode}, not {code}: {self.errors()[-600:]}")
        return self.output()

    def next_recording(self):
        """The recording, and the start of the command that makes it."""
        self.recordings += 1
        path = self.folder / f"{self.recordings}.tloom"
        return Recording(self, path), [self.timeloom, "profile", "-o", path]

    def profile(self, *arguments, keep_raw=False, **options):
        recording, command = self.next_recording()
        if keep_raw:
            options["TIMELOOM_CUPTI_DUMP"] = recording.path.with_suffix(".raw")
        recording.output = self.run(*command, *arguments, **options)
        recording.errors = self.errors()
        return recording

    def record(self, scenario, *flags, **options):
        """A scenario of tests/cuda/workload.cpp."""
        options.setdefault("keep_raw", True)
        return self.profile(*flags, self.workload, *scenario.split(), **options)

    def other_cuptis(self):
        return sorted(self.pack.glob("cupti/*"))

    def users(self):
        """Ourselves, and if that is root also one with no privilege."""
        with contextlib.suppress(OSError):
            if os.geteuid() == 0:
                os.chown(self.folder, NOBODY, NOBODY)
                return {"root": None, "a user with no privilege": NOBODY}
        return {"this user": None}


class Recording:
    def __init__(self, trial, path):
        self.trial, self.path = trial, path
        self.output = self.errors = ""

    def table(self, report):
        command = [self.trial.timeloom, "stats", "-r", report, "-f", "json", self.path]
        return json.loads(subprocess.run(command, capture_output=True, check=True, timeout=60).stdout)

    def counts(self, report, key="Name", value="Instances"):
        return {row[key]: row[value] for row in self.table(report)}

    def kernels(self):
        return self.counts("cuda_gpu_kern_sum:base")

    def events(self, source, name=None):
        rows = self.table(f"event_trace:source={source}")
        return [{**row, **json.loads(row["Fields"])} for row in rows if name in (None, row["Name"])]

    def problems(self):
        """Without those of any real run: a driver's threads still wait at the end, and its clock errs."""
        usual = {"unfinished", "gpu_clock_corrected", "cuda_events_not_traced"}
        # These are of the CPU side.
        usual |= {"perf_refused", "python_frames_missed", "samples_lost", "stacks_skipped", "cpu_throttled"}
        return {row["Name"] for row in self.table("diagnostics")} - usual

    def raw_records(self, kind):
        for path in self.path.parent.glob(self.path.stem + ".raw.*"):
            data, at = path.read_bytes(), 0
            while at < len(data):
                size, name_size = (int.from_bytes(data[at + i : at + i + 4], "little") for i in (4, 8))
                if int.from_bytes(data[at + 16 : at + 20], "little") == kind:
                    yield data[at + 16 : at + 16 + size]
                at += 16 + size + name_size
