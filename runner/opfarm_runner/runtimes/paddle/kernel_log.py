"""Has Paddle log each kernel that it selects, and reads that log after a call."""

from __future__ import annotations

import ctypes
import os
import re
from pathlib import Path

import paddle

from opfarm_runner import trail
from opfarm_runner.capture import Capture
from opfarm_runner.protocol import Kernel

# glog's own names. `paddle.base.core.set_vlog_level` is new in Paddle 3.2.
_SET_LEVEL = "_ZN6google12SetVLOGLevelEPKci"
_SETTINGS = (
    (ctypes.c_int, "_ZN3fLI17FLAGS_minloglevelE", 0),
    (ctypes.c_bool, "_ZN3fLB16FLAGS_log_prefixE", True),
    (ctypes.c_bool, "_ZN3fLB17FLAGS_logtostderrE", True),
)

_THROWN_AT = re.compile(r"\(at (\S+):\d+\)")
# Checks of arguments and shapes, and the choice of a kernel, all come before the kernel.
_OUTSIDE_KERNELS = re.compile(
    r"/(?:infermeta|pybind|eager|pir|api/lib)/|/kernel_factory\.|/fluid/operators/\w+_op\.cc"
    r"|/kernels/funcs/(?:concat_funcs|common_shape|slice_utils|strided_slice|unsqueeze)\.h"
)
_FAILED_INSTRUCTION = re.compile(r"_op\.(\w+?)_? raises an")


def switch_on() -> None:
    for library in _libraries_that_log():
        for module, level in trail.PADDLE_MODULES.items():
            library[_SET_LEVEL](module.encode(), level)
        for ctype, name, value in _SETTINGS:
            ctype.in_dll(library, name).value = value


def switch_off() -> None:
    for library in _libraries_that_log():
        for module in trail.PADDLE_MODULES:
            library[_SET_LEVEL](module.encode(), 0)


def _libraries_that_log() -> list[ctypes.CDLL]:
    """Each of Paddle's libraries has a glog of its own."""
    root = Path(paddle.__file__).parent
    paths = (*root.glob("base/libpaddle.so"), *root.glob("libs/libphi*.so"))
    libraries = (ctypes.CDLL(str(path)) for path in paths)
    return [library for library in libraries if hasattr(library, _SET_LEVEL)]


class KernelLog:
    """A context around one call. Whatever else the call prints is passed on at its end."""

    def __init__(self, on_cpu: bool) -> None:
        self.on_cpu = on_cpu
        self.steps: tuple[trail.Step, ...] = ()
        self._capture = Capture(2)
        self._program: dict[str, list[Kernel]] | None = None
        self._printed = ""
        self.views = True

    def __enter__(self) -> None:
        self._program = None
        self._capture.__enter__()
        if not self.views:
            trail.note_no_views()

    def __exit__(self, *_: object) -> None:
        self._capture.__exit__()
        entries, self._printed = trail.split(self._capture.text)
        self.steps = trail.steps_in(entries)
        if self._printed:
            os.write(2, self._printed.encode())

    def begin_program(self, kernels_of_op: dict[str, list[Kernel]]) -> None:
        """PIR's executor logs too much to be left on, but says which op raised."""
        self._program = kernels_of_op
        trail.note_kernels(kernel for some in kernels_of_op.values() for kernel in some)

    def raisers(self, error: Exception) -> list[Kernel]:
        """The kernel that was running when the call raised, if one was."""
        if place := _THROWN_AT.search(str(error)):
            if _OUTSIDE_KERNELS.search(place[1]):
                return []
        elif not isinstance(error, OSError) and not _FAILED_INSTRUCTION.search(self._printed):
            return []  # Paddle turns a foreign C++ exception into OSError, so this is Python's.
        if self._program is None:
            return trail.running(self.steps, self.on_cpu)
        ops = _FAILED_INSTRUCTION.findall(self._printed)
        return self._program.get(ops[0], []) if ops else []
