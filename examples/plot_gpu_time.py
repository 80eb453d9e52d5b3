"""Plots how busy the GPUs were over a run, and which kernels took the time.

Usage: python3 plot_gpu_time.py TRACE OUT.png
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import timeloom

if len(sys.argv) != 3:
    sys.exit(__doc__)
with timeloom.open(sys.argv[1]) as trace:
    kernels = trace.table("kernels").to_pandas(["start", "end", "pid", "device"])
    top = trace.report("gpu_kern_sum:base").to_pandas().head(8)
if kernels.empty:
    sys.exit(f"{sys.argv[1]} has no GPU kernels.")

figure, (over_time, by_name) = plt.subplots(2, 1, figsize=(9, 6), layout="constrained")
edges = np.linspace(kernels["start"].min(), kernels["end"].max(), 201)
for (pid, device), work in kernels.sort_values("start").groupby(["pid", "device"]):
    # Kernels overlap, so each counts only from where the earlier ones have ended.
    ends = work["end"].cummax().to_numpy()
    starts = np.maximum(work["start"].to_numpy(), np.concatenate([[edges[0]], ends[:-1]]))
    busy = np.cumsum(ends - starts)
    so_far = np.interp(
        edges,
        np.column_stack([starts, ends]).ravel(),
        np.column_stack([busy - (ends - starts), busy]).ravel(),
    )
    over_time.stairs(
        100 * np.diff(so_far) / np.diff(edges), edges / 1e6, label=f"GPU {device} of process {pid}"
    )
over_time.set(xlabel="Time (ms)", ylabel="Running a kernel (%)", ylim=(0, 105))
over_time.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, frameon=False)

by_name.barh(range(len(top)), top["Total Time (ns)"] / 1e6, tick_label=[name[:45] for name in top["Name"]])
by_name.set(xlabel="Total time (ms)")
by_name.invert_yaxis()
figure.savefig(sys.argv[2], dpi=110)
