"""Takes recordings of itself, and then waits in a function that a test looks for."""

import sys

import timeloom


def wait_for_requests():
    print("ready", flush=True)
    sys.stdin.read()


with timeloom.range("before"):
    pass
with timeloom.recording("own") as has_started, timeloom.range("inside"):
    print(has_started, timeloom.start_recording(), timeloom.save_recording())
print(timeloom.stop_recording())
wait_for_requests()
