"""Reads Timeloom's recordings, and all that it imports, and marks ranges in a program that it records.

import timeloom

with timeloom.range("load"):
    ...

trace = timeloom.open("run.tloom")
kernels = trace.table("kernels").to_pandas()
"""

from timeloom._annotate import (
    Range,
    counter,
    mark,
    range,
    recording,
    save_recording,
    start_recording,
    stop_recording,
)
from timeloom._dask import to_dask
from timeloom._library import Error
from timeloom._reader import Table, Trace, TraceWarning, open

__all__ = [
    "Error",
    "Range",
    "Table",
    "Trace",
    "TraceWarning",
    "counter",
    "mark",
    "open",
    "range",
    "recording",
    "save_recording",
    "start_recording",
    "stop_recording",
    "to_dask",
]
