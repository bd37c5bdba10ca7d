"""The `onnxruntime` runtime: sessions on one provider, and what their errors mean."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort

from opfarm_runner import ascend
from opfarm_runner.declarations import misdeclared
from opfarm_runner.protocol import Array, Call, Description, Outcome, Status
from opfarm_runner.runtime import (
    COMMON_SCOPE,
    HarnessError,
    ModeRunner,
    Runtime,
    as_function,
    changed_inputs,
    execute_in_mode,
    ran_on_host,
    status_of,
)
from opfarm_runner.runtimes.onnxruntime import standalone
from opfarm_runner.scripts import script_parts

_SCOPE = {**COMMON_SCOPE, "op": standalone.op}
_PROVIDERS = {"cpu": "CPUExecutionProvider", ascend.KIND: "CANNExecutionProvider"}
# By default CANN computes float32 as float16, and writes each compiled model to disk.
_CANN_OPTIONS = {
    "precision_mode": "must_keep_origin_dtype",
    "op_select_impl_mode": "high_precision",
    "dump_om_model": "0",
}
_CANN_VARIABLES = ("INF_NAN_MODE_ENABLE", "INF_NAN_MODE_FORCE_DISABLE", "ASCEND_CUSTOM_OPP_PATH")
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
        self._opset = standalone.OPSET if on_cpu else _CANN_OPSET
        self._modes = {"graph": ModeRunner(self._execute_graph, [standalone.run_graph])}
        self._model: Any = None
        self._session: Any = None

    def describe(self) -> Description:
        versions = {"onnxruntime": ort.__version__, "onnx": onnx.__version__}
        flags = {"provider": self._provider, "opset": str(self._opset), **self._provider_options}
        flags.pop("device_id", None)
        if self.kind != "cpu":
            flags.update({name: os.environ[name] for name in _CANN_VARIABLES if name in os.environ})
        provider = (self._provider, self._provider_options)
        set_up = f"provider = {provider}\npreferred_opset = {self._opset}"
        script = script_parts(self._modes, set_up)
        return Description(list(self._modes), versions, flags, self._kernels(), script)

    def execute(self, call: Call) -> Outcome:
        return execute_in_mode(self._modes, call, (self._provider, self._provider_options))

    def explain(self, error: Exception, call: Call) -> Outcome:
        return Outcome(status_of(str(error), _ERRORS))

    def _kernels(self) -> list[str]:
        # Listing them starts every provider. CANN's opens chip 0, which may be another's.
        if self.kind == "cpu" and _PROVIDERS[ascend.KIND] in ort.get_available_providers():
            return []
        definitions = ort.capi._pybind_state.get_all_opkernel_def()
        return sorted({one.op_name for one in definitions if one.provider == self._provider})

    def _execute_graph(self, call: Call, provider: tuple[str, Any]) -> Outcome:
        if call.wrt:
            raise HarnessError("ONNX Runtime computes no gradients")
        function = as_function(call, _SCOPE, standalone.Value)
        try:
            model, feed = standalone.build(function, call.inputs, call.host, self._opset)
        except Exception as error:  # no kernel has run yet
            raise HarnessError(f"{call.expression} does not make a model: {error}") from error
        kernels = list(dict.fromkeys(node.op_type for node in model.graph.node))
        if self.kind != "cpu" and not kernels:
            return Outcome(Status.OK, [self._round_trip(feed[y.name]) for y in model.graph.output])
        if self.kind != "cpu" and set(kernels) <= {"Constant"}:  # no provider runs these
            return ran_on_host(kernels, kernels)
        try:
            session = self._session_of(model)
        except Exception as error:
            if _ON_HOST in str(error):
                return ran_on_host(kernels, kernels)
            raise
        if session.get_providers()[0] != self._provider:
            return Outcome(Status.UNPLACED, message=f"{self._provider} did not take the session")
        copies = {name: array.copy() for name, array in feed.items()}
        outputs = standalone.execute(session, copies)
        outcome = Outcome(Status.OK, outputs, changed_inputs(feed, copies), kernels)
        outcome.misdeclared = misdeclared(standalone.declared_by(session, outputs), outputs)
        return outcome

    def _session_of(self, model: Any) -> Any:
        """CANN compiles for seconds in each new session, and cases in a row often share a model."""
        provider = (self._provider, self._provider_options)
        if self.kind == "cpu":
            return standalone.open_session(model, provider)
        if model != self._model:
            self._model = self._session = None  # frees the chip's memory first
            self._model, self._session = model, standalone.open_session(model, provider)
        return self._session

    def _round_trip(self, array: Array) -> Array:
        """A session would hand an input back without touching the chip."""
        # Only a session opens the chip. It compiles nothing until it is run.
        function = as_function(Call("op.Identity(x)"), _SCOPE)
        identity, _ = standalone.build(function, {"x": array}, (), self._opset)
        self._session_of(identity)
        on_chip = ort.OrtValue.ortvalue_from_numpy(array, "cann", self.index)
        return np.array(on_chip.numpy())
