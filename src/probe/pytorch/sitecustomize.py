"""Starts Timeloom's ranges for PyTorch when the program imports torch. --pytorch puts this on PYTHONPATH.

Every Python of the job runs it, so it imports little. It then gives way to the program's sitecustomize.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


def _observe_modules(torch: Any, probe: Any) -> None:
    import threading
    import warnings

    entered = threading.local()
    # A compiled graph must have none of this in it.
    is_compiling = torch.compiler.is_compiling

    def enter(module: Any, _arguments: Any) -> None:
        if not is_compiling():
            entered.__dict__.setdefault("modules", []).append(module)
            probe.timeloom_pytorch_push_(type(module).__name__.encode(errors="replace"))

    def leave(module: Any, _arguments: Any, _result: Any) -> None:
        if not is_compiling() and any(other is module for other in entered.__dict__.get("modules", ())):
            while entered.modules.pop() is not module:
                probe.timeloom_pytorch_pop_()
            probe.timeloom_pytorch_pop_()

    torch.nn.modules.module.register_module_forward_hook(leave, always_call=True)
    torch.nn.modules.module.register_module_forward_pre_hook(enter)
    warnings.filterwarnings("ignore", "Using `torch.compile.module.` when there are global hooks")


def _start(torch: Any, folder: str) -> None:
    import ctypes

    # Unlike a CDLL, it keeps the GIL during a call.
    probe = ctypes.PyDLL(os.path.join(folder, "..", "libtimeloom-pytorch.so"))
    wanted = os.environ.get("TIMELOOM_PROBE_PYTORCH", "").split(",")
    try:
        probe.timeloom_pytorch_start_(None, None)
        if "operators" in wanted:
            library = ctypes.CDLL(torch._C.__file__)
            add = library["_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE"]
            probe.timeloom_pytorch_start_(add, library["_ZNK2at14RecordFunction4nameEv"])
        if "modules" in wanted:
            _observe_modules(torch, probe)
    except (AttributeError, OSError, TypeError):
        probe.timeloom_pytorch_unknown_()


class _TorchFinder:
    def __init__(self, folder: str) -> None:
        self.folder, self.is_searching = folder, False

    def find_spec(self, name: str, _path: Sequence[str] | None, _target: Any = None) -> ModuleSpec | None:
        if name != "torch" or self.is_searching:
            return None
        import contextlib
        import importlib.util

        self.is_searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.is_searching = False
        loader: Any = spec and spec.loader
        if not hasattr(loader, "exec_module"):
            return spec
        run = loader.exec_module

        def run_and_start(module: ModuleType) -> None:
            run(module)
            if module.__name__ == "torch" and self in sys.meta_path:
                sys.meta_path.remove(self)
                with contextlib.suppress(ImportError, OSError):
                    _start(module, self.folder)

        loader.exec_module = run_and_start
        return spec


def _install() -> None:
    folder = os.path.dirname(__file__)
    sys.meta_path.insert(0, _TorchFinder(folder))
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


_install()
