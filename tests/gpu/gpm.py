"""Prints what NVML answers to a request for a GPM sample of the first GPU."""

import ctypes

nvml = ctypes.CDLL("libnvidia-ml.so.1")
device, sample = ctypes.c_void_p(), ctypes.c_void_p()
# The struct's version, and whether the device has GPM.
support = (ctypes.c_uint * 2)(1, 0)
if hasattr(nvml, "nvmlGpmQueryDeviceSupport"):
    nvml.nvmlInit_v2()
    nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(device))
    nvml.nvmlGpmQueryDeviceSupport(device, support)
if support[1]:
    nvml.nvmlGpmSampleAlloc(ctypes.byref(sample))
    nvml.nvmlErrorString.restype = ctypes.c_char_p
    print(nvml.nvmlErrorString(nvml.nvmlGpmSampleGet(device, sample)).decode())
else:
    print("unsupported")
