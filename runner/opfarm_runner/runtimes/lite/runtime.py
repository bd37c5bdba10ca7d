"""The `paddle-lite` runtime. Lite reports any error by aborting, so each call gets a child."""

from __future__ import annotations

import os
import re
import signal
import sys
from importlib import metadata
from pathlib import Path

import numpy as np
import paddle
from paddlelite import lite

from opfarm_runner import ascend
from opfarm_runner.capture import Capture
from opfarm_runner.protocol import Call, Codec, Description, FrameReader, Outcome, Status
from opfarm_runner.runtime import HarnessError, ModeRunner, Runtime, execute_in_mode, status_of
from opfarm_runner.runtimes.lite import standalone
from opfarm_runner.runtimes.lite.predictor import ExportError, predict
from opfarm_runner.runtimes.paddle.errors import ERRORS
from opfarm_runner.runtimes.paddle.graph import IMPORTS
from opfarm_runner.runtimes.paddle.standalone import legacy
from opfarm_runner.scripts import script_parts

_MODES = {"graph": ModeRunner(predict, [standalone.run_graph, legacy])}
_CODEC = Codec(bfloat16=np.uint16)
_PRECISION = {
    "HUAWEI_ASCEND_NPU_PRECISION_MODE": "must_keep_origin_dtype",
    "HUAWEI_ASCEND_NPU_OP_SELECT_IMPL_MODE": "high_precision",
}
_FATAL = re.compile(r"^\[F [^\]]*\] *(.*)", re.MULTILINE)
_ABORTS = (
    (
        Status.NO_KERNEL,
        r"no Op found for|Can't find a '\w+' kernel|not been implemented transform"
        r"|No kernels? found|Unknown var type|does not implement for the input type"
        r"|(?i:(?:not |un)support\w* (?:the )?(?:\w+ )?(?:dtype|data ?type|precision))",
    ),
    (
        Status.REFUSED_BY_API,
        r"(?i:\b(?:not |un|only )support)|at most \d+ are supported"
        r"|Unknown attribute type|no type registered for kernel",  # a tensor for an attribute
    ),
)


class PaddleLite(Runtime):
    def __init__(self, kind: str, index: int) -> None:
        super().__init__(kind, index)
        if kind not in ("cpu", ascend.KIND):
            raise RuntimeError(f"Paddle-Lite runs on cpu and npu, not on {kind!r} devices")
        if kind == ascend.KIND and not _has_ascend_driver():
            raise RuntimeError(
                "this Paddle-Lite has no NNAdapter driver for Ascend; build it from source with"
                " --nnadapter_with_huawei_ascend_npu=ON"
            )
        paddle.disable_signal_handler()  # it would print a page for each of Lite's refusals
        self._nnadapter = ""
        if not np.__version__.startswith("1."):
            self._check_numpy()
        if kind == ascend.KIND:
            properties = {"HUAWEI_ASCEND_NPU_SELECTED_DEVICE_IDS": str(index), **_PRECISION}
            self._nnadapter = ";".join(f"{name}={value}" for name, value in properties.items())

    def describe(self) -> Description:
        versions = {"paddle-lite": metadata.version("paddlelite"), "paddle": paddle.__version__}
        flags = _PRECISION if self._nnadapter else {}
        script = script_parts(_MODES, f"nnadapter = {self._nnadapter!r}", IMPORTS)
        return Description(list(_MODES), versions, flags, script_parts=script)

    def execute(self, call: Call) -> Outcome:
        if call.wrt:
            raise HarnessError("Paddle-Lite computes no gradients")
        reading, writing = os.pipe()
        with Capture(2) as printed, os.fdopen(reading, "rb") as replies:
            if (child := os.fork()) == 0:
                self._answer(call, writing)
            os.close(writing)
            reply = replies.read()
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        sys.stderr.write(printed.text)
        for frame in FrameReader().feed(reply):
            return _CODEC.unpack_outcome(frame)
        return self._after_death(status, printed.text)

    def explain(self, error: Exception, call: Call) -> Outcome:
        status = status_of(str(error), ERRORS)
        if isinstance(error, ExportError) and status is Status.RAISED:
            return Outcome(Status.NOT_EXPORTED)
        return Outcome(status)

    def _answer(self, call: Call, writing: int) -> None:
        try:
            try:
                outcome = execute_in_mode(_MODES, call, self._nnadapter)
            except Exception as error:
                outcome = self.outcome_of_error(error, call)
            with os.fdopen(writing, "wb") as replies:
                replies.write(_CODEC.pack_outcome(outcome))
        finally:
            os._exit(1)

    def _after_death(self, status: int, printed: str) -> Outcome:
        fatal = _FATAL.search(printed)
        if status == -signal.SIGABRT and fatal:
            return Outcome(status_of(fatal[1], _ABORTS), message=fatal[1])
        if status < 0:  # die the same death, for the worker to judge
            os.kill(os.getpid(), -status)
        raise HarnessError(f"Paddle-Lite's process exited with status {status}, and no result")

    def _check_numpy(self) -> None:
        x = np.arange(4, dtype=np.float32)
        outputs = self.execute(Call("paddle.reshape(x, [4])", {"x": x}, "graph")).outputs
        if not np.array_equal(outputs, [x]):
            raise RuntimeError(
                f"this Paddle-Lite returns garbage under numpy {np.__version__}; install 'numpy<2'"
            )


def _has_ascend_driver() -> bool:
    """Lite loads the driver by name, and without it would quietly use the CPU for everything."""
    searched = os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    folders = [Path(lite.__file__).with_name("libs"), *map(Path, filter(None, searched))]
    return any((folder / "libhuawei_ascend_npu.so").exists() for folder in folders)
