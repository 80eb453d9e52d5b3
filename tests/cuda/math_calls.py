"""Calls the real cuBLAS and cuDNN in ways that need no GPU, one of them with ten arguments."""

import ctypes
import sys
from pathlib import Path

folder = Path(sys.argv[1])
light, blas, dnn = (
    ctypes.CDLL(str(min(folder.glob(f"lib{name}.so.*")))) for name in ("cublasLt", "cublas", "cudnn")
)
handle, layout, tensor = (ctypes.c_void_p() for _ in range(3))
wide = ctypes.c_uint64

print(blas.cublasCreate_v2(ctypes.byref(handle)))
print(light.cublasLtMatrixLayoutCreate(ctypes.byref(layout), 0, wide(4), wide(4), wide(4)))
print(dnn.cudnnCreateTensorDescriptor(ctypes.byref(tensor)))
print(dnn.cudnnSetTensor4dDescriptor(tensor, 0, 0, 2, 3, 4, 5))
values = [ctypes.c_int() for _ in range(9)]
print(dnn.cudnnGetTensor4dDescriptor(tensor, *map(ctypes.byref, values)), *(value.value for value in values))
