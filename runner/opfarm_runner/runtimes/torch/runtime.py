"""The `torch` runtime: its devices, its precision settings, and what its exceptions mean."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import partial
from importlib import import_module

import torch

from opfarm_runner import ascend
from opfarm_runner.memory.checks import Memory
from opfarm_runner.protocol import Call, Description, FoundDevice, Kernel, Outcome, Status
from opfarm_runner.runtime import ModeRunner, Runtime, execute_in_mode, status_of
from opfarm_runner.runtimes.torch import (
    compiled,
    npu,
    operators,
    standalone,
    standalone_compiled,
    timing,
)
from opfarm_runner.runtimes.torch.eager import IMPORTS, execute_eager
from opfarm_runner.runtimes.torch.memory import NpuPool, TorchPool, heap_block
from opfarm_runner.scripts import library_part, script_parts
from opfarm_runner.stopwatch import Repeatable

_MODES = {
    "eager": ModeRunner(execute_eager, [standalone.run_eager]),
    "compile": ModeRunner(compiled.execute_compiled, [standalone_compiled.run_compiled]),
}

# Statements, so that the runner and a stand-alone script set a device up from the same text.
_SET_UP = {
    "cpu": ["torch.set_num_threads({threads})", 'device = torch.device("cpu")'],
    "cuda": [
        'device = torch.device("cuda:{index}")',
        "torch.cuda.set_device(device)",
        "torch.backends.cuda.matmul.allow_tf32 = False",
        "torch.backends.cudnn.allow_tf32 = False",
        "torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False",
        "torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False",
    ],
    ascend.KIND: [
        "import torch_npu",
        'device = torch.device("npu:{index}")',
        "torch.npu.set_device(device)",
        "torch.npu.set_compile_mode(jit_compile=False)",
        *npu.HF32_OFF,
        "torch.npu.config.allow_internal_format = False",
    ],
}
_JOB_FLAGS = (
    "torch.backends.mkldnn.enabled",
    "torch.backends.mkldnn.deterministic",
    "torch.backends.cudnn.enabled",
    "torch.backends.cudnn.benchmark",
    "torch.backends.cudnn.deterministic",
    "torch.backends.cudnn.allow_tf32",
    "torch.backends.cuda.matmul.allow_tf32",
    "torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction",
    "torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction",
)
_SWITCH = re.compile(r"torch\.([\w.]+) = (\w+)|.*\((jit_compile)=(\w+)\)")
_FROM_NPU = re.compile(r"\bERR\d{5}\b|\baclnn|\bACL|NPU function error")

_ERRORS = (
    (Status.DEVICE_FAULT, r"uncorrectable (?:ECC|NVLink) error|device\(s\) is/are busy"),
    (Status.CRASHED, r"CUDA error: (?:an illegal|misaligned address|unspecified launch failure)"),
    (Status.OUT_OF_MEMORY, r"out of memory|can't allocate memory|std::bad_alloc"),
    (Status.NO_KERNEL, r"not implemented for '\w+'|Could not run '.*' with arguments from"),
    (
        Status.REFUSED_BY_API,
        r"(?i)(?:not|n't) (?:yet |currently )?(?:support|implement)\w* (?:for |on )?"
        r"(?:\w+ )?(?:bool|complex|integ|half|bfloat)"
        r"|(?:bool|complex|precision)\w* (?:\w+ )?(?:is |are )?not supported"
        r"|derivative for \S+ is not implemented"
        r"|does not support automatic differentiation for outputs with complex"
        r"|(?:only supports?|expected an?|must be (?:either )?an?) floating[ -]point",
    ),
)


class Torch(Runtime):
    def __init__(self, kind: str, index: int) -> None:
        super().__init__(kind, index)
        if kind not in _SET_UP:
            raise RuntimeError(f"torch runs on {', '.join(_SET_UP)}, not on {kind!r} devices")
        threads = torch.get_num_threads()
        self._set_up = [line.format(index=index, threads=threads) for line in _SET_UP[kind]]
        names = {"torch": torch}
        exec("\n".join(line for line in self._set_up if line not in npu.HF32_OFF), names)
        self._device = names["device"]
        self._modes = _MODES if compiled.can_compile(kind) else {"eager": _MODES["eager"]}
        self._npu = npu.Npu() if kind == ascend.KIND else None
        self._operators = operators.Operators(self._device)
        self.memory = self._open_memory()

    def _open_memory(self) -> Memory:
        if self.kind == "cpu":
            return Memory.of_heap(heap_block)
        try:
            return Memory.of_pool((NpuPool if self._npu else TorchPool)(self._device), "device")
        except LookupError:  # `describe` records it
            return Memory()

    @classmethod
    def devices(cls) -> list[FoundDevice]:
        indices = range(torch.cuda.device_count())
        return [FoundDevice("cuda", index, torch.cuda.get_device_name(index)) for index in indices]

    def set_flags(self, flags: Mapping[str, str]) -> None:
        for name in filter(flags.__contains__, _JOB_FLAGS):
            line = f"{name} = {flags[name].lower() in ('1', 'true')}"
            exec(line, {"torch": torch})
            self._set_up.append(line)

    def register_library(self, path: str) -> None:
        torch.ops.load_library(path)

    def describe(self) -> Description:
        versions = {"torch": str(torch.__version__)}
        switches = filter(None, map(_SWITCH.fullmatch, self._set_up))
        flags = {match[1] or match[3]: match[2] or match[4] for match in switches}
        if self.kind == "cpu":
            flags["cpu_capability"] = torch.backends.cpu.get_cpu_capability()
        elif self.kind == "cuda":
            versions.update(cuda=str(torch.version.cuda), cudnn=str(torch.backends.cudnn.version()))
        elif self._npu:
            versions["plugin"] = import_module("torch_npu").__version__
            flags.update(self._npu.flags())
        if self.kind != "cpu" and not self.memory.pool:
            flags["memory_checks"] = "off"
        script = script_parts(self._modes, "\n".join(self._set_up), IMPORTS)
        script.append(library_part("torch.ops.load_library"))
        known = dict.fromkeys(_JOB_FLAGS, "bool")
        return Description(list(self._modes), versions, flags, script_parts=script, switches=known)

    def execute(self, call: Call) -> Outcome:
        if call.mode != "eager":
            return execute_in_mode(self._modes, call, self._device)
        if self._npu:
            return self._npu.run(call, partial(execute_eager, call, self._device))
        return self._operators.execute(call)

    def repeatable(self, call: Call) -> Repeatable:
        if self._npu:
            self._npu.prepare_for_timing(call)
        return timing.repeatable(call, self._device)

    def explain(self, error: Exception, call: Call) -> Outcome:
        message = str(error)
        if self._npu and (outcome := self._npu.explain(message)):
            return outcome
        # That is how a CUDA kernel refuses a bad index. It also ends the context.
        asserted = "device-side assert" in message
        outcome = Outcome(status_of(message, _ERRORS), spoils_process=asserted)
        is_traced = call.mode == "eager" and not call.turn
        if is_traced and outcome.status in (Status.RAISED, Status.CRASHED):
            outcome.name_kernels(self._raisers(call, message))
        return outcome

    def _raisers(self, call: Call, message: str) -> Sequence[Kernel]:
        """A device that has failed may refuse all work, so the call is not made again there."""
        if self._npu:
            return self._npu.kernels(call)[-1:] if _FROM_NPU.search(message) else []
        if self.kind == "cuda" and "CUDA error" in message:
            return self._operators.likely(call)
        return self._operators.raisers(call)
