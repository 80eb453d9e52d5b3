"""Calls the real NCCL with no communicator. Each call fails, after it has described itself through NVTX."""

import ctypes
import os
import sys

os.environ["NCCL_SOCKET_IFNAME"] = "=lo"
nccl = ctypes.CDLL(sys.argv[1])
HALF, FLOAT, DOUBLE = 6, 7, 8
SUM, MAX = 0, 2
size = ctypes.c_size_t

# This is where NCCL registers the names of its reductions.
nccl.ncclGetUniqueId(ctypes.create_string_buffer(128))
results = [
    nccl.ncclAllReduce(None, None, size(1000), FLOAT, MAX, None, None),
    nccl.ncclAllGather(None, None, size(100), HALF, None, None),
    nccl.ncclReduceScatter(None, None, size(300), DOUBLE, SUM, None, None),
    nccl.ncclBroadcast(None, None, size(7), FLOAT, 2, None, None),
    nccl.ncclReduce(None, None, size(9), FLOAT, SUM, 3, None, None),
    nccl.ncclGroupStart(),
    nccl.ncclSend(None, size(11), FLOAT, 5, None, None),
    nccl.ncclRecv(None, size(13), FLOAT, 6, None, None),
    nccl.ncclGroupEnd(),
]
print(results)
