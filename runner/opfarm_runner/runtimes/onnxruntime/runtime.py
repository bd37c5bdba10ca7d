"""The `onnxruntime` runtime: sessions on one provider, and what their errors mean."""

from __future__ import annotations

import ctypes
import math
import re
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort

from opfarm_runner import ascend
from opfarm_runner.inputs import changed_inputs
from opfarm_runner.protocol import Array, Call, Description, Outcome, Status
from opfarm_runner.runtime import HarnessError, Runtime, ran_on_host
from opfarm_runner.runtimes.onnxruntime.model import OPSET, Model, build, element_type
from opfarm_runner.runtimes.onnxruntime.script import script_parts

_PROVIDERS = {"cpu": "CPUExecutionProvider", ascend.KIND: "CANNExecutionProvider"}
# By default CANN computes float32 as float16, and writes each compiled model to disk.
_CANN_OPTIONS = {
    "precision_mode": "must_keep_origin_dtype",
    "op_select_impl_mode": "high_precision",
    "dump_om_model": "0",
}
_CANN_OPSET = 15  # its graph mode takes no node from a newer one

_ON_HOST = "fallback to CPU EP has been explicitly disabled"
_ERRORS = (
    (Status.NO_KERNEL, r"data type is not supported with"),
    (Status.OUT_OF_MEMORY, r"Failed to allocate memory|std::bad_alloc"),
    (
        Status.NO_KERNEL,
        r"Could not find an implementation|is not currently registered or supported",
    ),
    (Status.REFUSED_BY_API, r"Type Error: Type '[^']*' of input parameter .* is invalid"),
    (
        Status.REFUSED_BY_API,
        r"does not match expected type \(tensor\(complex|Type \S+ is unsupported",
    ),
)


class OnnxRuntime(Runtime):
    def __init__(self, kind: str, index: int) -> None:
        super().__init__(kind, index)
        # Asking for a provider that is not there would only warn, and give a CPU session.
        if _PROVIDERS.get(kind) not in ort.get_available_providers():
            raise RuntimeError(
                f"this onnxruntime has no provider for {kind!r} devices;"
                " for Ascend, install onnxruntime-cann in its place"
            )
        on_cpu = kind == "cpu"
        self._provider = _PROVIDERS[kind]
        self._provider_options = {} if on_cpu else {"device_id": str(index), **_CANN_OPTIONS}
        self._opset = OPSET if on_cpu else _CANN_OPSET
        self._options = ort.SessionOptions()
        # Folding and fusing would test other kernels than the call's.
        self._options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        self._options.intra_op_num_threads = 1
        self._options.enable_cpu_mem_arena = False  # so that each output starts out dirty
        if not on_cpu:
            self._options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")

    def describe(self) -> Description:
        versions = {"onnxruntime": ort.__version__, "onnx": onnx.__version__}
        flags = {"provider": self._provider, "opset": str(self._opset), **self._provider_options}
        flags.pop("device_id", None)
        definitions = ort.capi._pybind_state.get_all_opkernel_def()
        kernels = {kernel.op_name for kernel in definitions if kernel.provider == self._provider}
        script = script_parts((self._provider, self._provider_options), self._opset)
        return Description(["graph"], versions, flags, sorted(kernels), script)

    def execute(self, call: Call) -> Outcome:
        if call.wrt:
            raise HarnessError("ONNX Runtime computes no gradients")
        model = build(call, self._opset)
        if self.kind != "cpu" and set(model.op_types) <= {"Constant"}:  # no provider runs these
            return ran_on_host(model.op_types, model.op_types)
        try:
            session = self._session(model)
        except Exception as error:
            if _ON_HOST in str(error):
                return ran_on_host(model.op_types, model.op_types)
            raise
        if session.get_providers()[0] != self._provider:
            return Outcome(Status.UNPLACED, message=f"{self._provider} did not take the session")
        session.disable_fallback()
        feed = {name: array.copy() for name, array in model.feed.items()}
        wrap = ort.OrtValue.ortvalue_from_numpy_with_onnx_type
        values = {name: wrap(array, element_type(array)) for name, array in feed.items()}
        outputs = list(map(_to_host, session.run_with_ort_values(None, values)))
        return Outcome(Status.OK, outputs, changed_inputs(model.feed, feed), model.op_types)

    def explain(self, error: Exception, call: Call) -> Outcome:
        matching = (status for status, pattern in _ERRORS if re.search(pattern, str(error)))
        return Outcome(next(matching, Status.RAISED))

    def _session(self, model: Model) -> Any:
        providers = [(self._provider, self._provider_options)]
        serialized = model.proto.SerializeToString()
        return ort.InferenceSession(serialized, self._options, providers, enable_fallback=0)


def _to_host(value: Any) -> Array:
    if value.element_type() != onnx.TensorProto.BFLOAT16:
        return np.array(value.numpy())
    bits = ctypes.string_at(value.data_ptr(), 2 * math.prod(value.shape()))
    return np.frombuffer(bits, np.uint16).reshape(value.shape())
