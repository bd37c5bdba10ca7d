"""The `paddle` runtime: its devices, its modes, and what its exceptions mean."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import metadata
from pathlib import Path

import numpy as np
import paddle
from paddle.base import core

from opfarm_runner import ascend
from opfarm_runner.memory.checks import Memory
from opfarm_runner.protocol import Call, Description, FoundDevice, Outcome, Status
from opfarm_runner.runtime import ModeRunner, Runtime, execute_in_mode, fell_back, status_of
from opfarm_runner.runtimes.paddle import (
    dropped_errors,
    eager,
    jit,
    kernel_log,
    kernels,
    standalone,
    standalone_jit,
    switches,
    timing,
)
from opfarm_runner.runtimes.paddle.errors import ERRORS
from opfarm_runner.runtimes.paddle.graph import IMPORTS, Device
from opfarm_runner.runtimes.paddle.host_copies import CopyLog, computes_on_host
from opfarm_runner.runtimes.paddle.legacy import execute_legacy
from opfarm_runner.runtimes.paddle.legacy_prim import HAS_OLD_PRIM, execute_legacy_prim
from opfarm_runner.runtimes.paddle.memory import PaddlePool, heap_block
from opfarm_runner.runtimes.paddle.pir import execute_prim, execute_static
from opfarm_runner.scripts import library_part, script_parts
from opfarm_runner.stopwatch import Repeatable
from opfarm_runner.trail import only_copies

# A nightly build calls itself 0.0.0.
_HAS_PIR = not paddle.__version__.startswith("2.")
_MODES = {
    "eager": ModeRunner(eager.execute_eager, [standalone.run_eager]),
    "static": ModeRunner(execute_static, [standalone.run_static], _HAS_PIR),
    "prim": ModeRunner(execute_prim, [standalone.run_prim], _HAS_PIR),
    "legacy": ModeRunner(execute_legacy, [standalone.run_legacy, standalone.legacy]),
    "legacy-prim": ModeRunner(
        execute_legacy_prim, [standalone.run_legacy_prim, standalone.legacy], HAS_OLD_PRIM
    ),
    "to-static": ModeRunner(jit.execute_to_static, [standalone_jit.run_to_static], _HAS_PIR),
    "cinn": ModeRunner(jit.execute_cinn, [standalone_jit.run_cinn], _HAS_PIR),
}

# Statements, so that the runner and a stand-alone script set a device up from the same text.
_SET_UP = """\
paddle.disable_signal_handler()  # it prints a C++ stack, but hangs on a corrupt heap
place = paddle.set_device({device!r})
paddle.set_flags({{"FLAGS_enable_api_kernel_fallback": {on_cpu}}})"""

_MISSING_KERNEL = re.compile(
    r"kernel with key \((?P<backend>\w+), .*?, (?P<dtype>\w+)\) of kernel `(?P<name>\w+)` is not"
)
_NO_PRIMITIVE = re.compile(r"could not create a (?:primitive )?descr")

# The starts of the names of variables that change answers.
_SETTINGS = ("FLAGS_", "CUSTOM_DEVICE_BLACK_LIST")
_CANN_SETTINGS = ("INF_NAN_MODE_", "npu_deterministic", "ASCEND_CUSTOM_OPP_PATH")


class Paddle(Runtime):
    def __init__(self, kind: str, index: int) -> None:
        super().__init__(kind, index)
        if kind != "cpu" and kind not in _plugin_types():
            raise RuntimeError(
                f"Paddle has loaded no plug-in for {kind!r} devices; install one, such as"
                " paddle-custom-npu, or name its folder in CUSTOM_DEVICE_ROOT"
            )
        device = "cpu" if kind == "cpu" else f"{kind}:{index}"
        self._set_up = _SET_UP.format(device=device, on_cpu=kind == "cpu")
        exec(self._set_up, names := {"paddle": paddle})
        self._place = names["place"]
        self._modes = {name: mode for name, mode in _MODES.items() if mode.is_available}
        if "cinn" in self._modes and not jit.has_cinn():  # That depends on the device too.
            del self._modes["cinn"]
        kernel_log.switch_on()
        self._log = kernel_log.KernelLog(on_cpu=kind == "cpu")
        self._device = Device(self._place, self._log)
        if _HAS_PIR:  # one op after another, and not on a new pool of threads for each call
            paddle.set_flags({"FLAGS_enable_pir_in_executor_trace_run": True})
        self.memory = self._open_memory()
        self._copy_log = CopyLog.find(self._place) if self.cann else None
        self._job_flags: Mapping[str, str] = {}

    @classmethod
    def devices(cls) -> list[FoundDevice]:
        return [
            FoundDevice(kind, index, kind)
            for kind in _plugin_types()
            if kind != ascend.KIND
            for index in range(core.get_custom_device_count(kind))
        ]

    def set_flags(self, flags: Mapping[str, str]) -> None:
        self._job_flags = flags  # The environment has set them already.

    def register_library(self, path: str) -> None:
        paddle.utils.cpp_extension.load_op_meta_info_and_register_op(path)

    def describe(self) -> Description:
        plugins = [] if self.kind == "cpu" else _plugin_libraries()
        versions = {"paddle": paddle.__version__, "paddle_commit": paddle.version.commit[:12]}
        if self.kind != "cpu":
            versions.update(_plugin_versions(self.kind, plugins))
        registered = kernels.registered_on("CPU" if self.kind == "cpu" else self.kind)
        script = switches.script_parts(self._job_flags)
        script += [*script_parts(self._modes, self._set_up, IMPORTS), eager.NO_VIEWS_PART]
        script.append(library_part("paddle.utils.cpp_extension.load_op_meta_info_and_register_op"))
        if self.cann:
            script = [*script, dropped_errors.SCRIPT_PART]
        return Description(
            modes=list(self._modes),
            versions=versions,
            flags=self._flags(),
            kernels=list(registered),
            script_parts=script,
            kernel_dtypes=registered,
            switches=switches.known(plugins),
        )

    def execute(self, call: Call) -> Outcome:
        if self.kind == "cpu":
            return self._refusal_that_would_abort(call) or self._execute(call)
        outcome = self._execute_on_device(call)
        return self._dropped_error(outcome) or outcome

    def repeatable(self, call: Call) -> Repeatable:
        kernel_log.switch_off()
        return timing.repeatable(call, self._place)

    def explain(self, error: Exception, call: Call) -> Outcome:
        outcome = self._explain(str(error), call)
        if call.mode == "eager" and str(error).startswith("an output has shape "):
            ran = eager.kernels_that_ran(call, self._log)  # That check is of the forward kernels.
            outcome.name_kernels([kernel for kernel in ran if not kernel[0].endswith("_grad")])
        elif outcome.status is Status.RAISED:
            outcome.name_kernels(self._log.raisers(error))
        outcome.made_views = call.mode == "eager" and eager.has_made_views(call, self._log)
        return outcome

    def _open_memory(self) -> Memory:
        if self.kind == "cpu":
            return Memory.of_heap(heap_block)
        try:
            return Memory.of_pool(PaddlePool(self._place), "place")
        except LookupError:  # `_flags` records it
            return Memory()

    def _explain(self, message: str, call: Call) -> Outcome:
        if call.strided and "as_strided" in message and not eager.has_views():
            refusal = "FLAGS_use_stride_kernel is off, so Paddle makes no strided tensor"
            return Outcome(Status.REFUSED_BY_API, message=refusal)
        if not call.views and "FLAGS_use_stride_kernel" in message:
            return Outcome(Status.REFUSED_BY_API)  # this op exists only as a view
        if key := _MISSING_KERNEL.search(message):
            return self._without_kernel(key["name"], key["dtype"], message, call)
        lacks_bfloat16 = self._lacks_bfloat16(message, call)
        return Outcome(Status.NO_KERNEL if lacks_bfloat16 else status_of(message, ERRORS))

    def _without_kernel(self, name: str, dtype: str, message: str, call: Call) -> Outcome:
        if "FLAGS_enable_api_kernel_fallback" in message and kernels.exists(name, "CPU", dtype):
            return fell_back(eager.kernels_that_ran(call, self._log), [(name, dtype)])
        outcome = Outcome(Status.NO_KERNEL, message=f"no kernel `{name}` for {dtype}")
        if not (call.views or self.kind == "cpu" or kernels.is_only_a_view(name)):
            outcome.name_kernels([], [(name, dtype)])  # The case may pass by a view, yet lacks it.
        return outcome

    def _execute(self, call: Call) -> Outcome:
        if call.views:
            return execute_in_mode(self._modes, call, self._device)
        with eager.views_off(self._log):
            return execute_in_mode(self._modes, call, self._device)

    def _refusal_that_would_abort(self, call: Call) -> Outcome | None:
        """Under `to_static`, the error of `_lacks_bfloat16` ends the process."""
        if call.mode == "to-static" and self._lacks_bfloat16("std::exception", call):
            try:
                self._execute(replace(call, mode="static"))
            except Exception as error:
                if self._lacks_bfloat16(str(error), call):
                    return Outcome(Status.NO_KERNEL, message="oneDNN has no bfloat16 on this CPU")
        return None

    def _dropped_error(self, outcome: Outcome) -> Outcome | None:
        """CANN is asked once, after the call, so any of its kernels may have been refused."""
        left = self.cann.take_message() if self.cann else ""
        if not dropped_errors.is_error(left):
            return None
        refusal = replace(outcome, status=Status.ERROR_DROPPED, outputs=(), message=left)
        self.add_cann_errors(refusal)
        return refusal

    def _execute_on_device(self, call: Call) -> Outcome:
        if (log := self._copy_log) is None:
            return self._execute(call)
        with log.recording() as copies:
            outcome = self._execute(call)
        if only_copies(outcome.kernels):
            return outcome
        if outcome.outputs and computes_on_host(copies, call, outcome.outputs, log.block_bytes):
            ran = list(zip(outcome.kernels, outcome.dtypes))
            whole = " or ".join(dict.fromkeys(outcome.kernels)) or "the call"
            return fell_back(ran, ran if len(ran) == 1 else [], f"part of {whole}")
        return outcome

    def _flags(self) -> dict[str, str]:
        starts = _SETTINGS + _CANN_SETTINGS if self.cann else _SETTINGS
        flags = {
            name: value for name, value in sorted(os.environ.items()) if name.startswith(starts)
        }
        if self.kind != "cpu" and not self.memory.pool:
            flags["memory_checks"] = "off"
        if self.cann:
            flags["overflow_mode"] = self.cann.overflow_mode()
        if self.cann or self.kind == ascend.KIND:
            flags["host_copy_check"] = "on" if self._copy_log else "off"
        return flags

    def _lacks_bfloat16(self, message: str, call: Call) -> bool:
        """Static modes hand bfloat16 to oneDNN, which fails thus on a CPU without AVX-512."""
        return (
            self.kind == "cpu"
            and (message == "std::exception" or _NO_PRIMITIVE.search(message) is not None)
            and any(array.dtype == np.uint16 for array in call.inputs.values())
            and not core.supports_bfloat16()
        )


def _plugin_types() -> list[str]:
    return list(paddle.device.get_all_custom_device_type() or ())


def _plugin_libraries() -> list[bytes]:
    folder = Path(os.environ.get("CUSTOM_DEVICE_ROOT", ""))
    return [library.read_bytes() for library in sorted(folder.glob("*.so"))]


def _plugin_versions(kind: str, libraries: Sequence[bytes]) -> dict[str, str]:
    """The plug-in's release if pip installed it, and always the hash of the loaded libraries."""
    versions = {"plugin_sha256": hashlib.sha256(b"".join(libraries)).hexdigest()[:12]}
    with contextlib.suppress(metadata.PackageNotFoundError):
        versions["plugin"] = metadata.version(f"paddle-custom-{kind}")
    return versions
