"""Runs a program under the recorder, and prints how the kernels of each call and its ids differ.

Run as `python -m tests.support.traced_kernels RUNTIME PROGRAM`. Only forward calls are compared.
"""

import importlib
import json
import runpy
import sys
import warnings

import numpy as np

from opfarm_cli.tracing.expressing import Translator, text_of_call
from opfarm_cli.tracing.tallies import tally_of
from opfarm_ops.catalog import load_catalog
from opfarm_ops.named_cases import named_case
from opfarm_ops.targets import Target
from opfarm_runner.runtime import COMMON_SCOPE
from opfarm_runner.tracing.recorder import Recorder
from tests.support.round_trip import MemoryLog

_MEMORY = {"empty", "empty_strided", "as_strided", "view", "resize_"}


def paddle_kernels(run):
    from opfarm_runner.runtimes.paddle import kernel_log

    kernel_log.switch_on()
    with (log := kernel_log.KernelLog(on_cpu=True)):
        result = run()
    kernel_log.switch_off()
    return result, {f"{each.name}/{each.dtype}" for each in log.steps if not each.is_view}


def torch_kernels(run):
    """The outermost operators that each back end has to write for itself."""
    import torch

    def is_kernel(event):
        schemas = torch._C._jit_get_schemas_for_operator(event.name)
        names = [f"{each.name}.{each.overload_name}".rstrip(".") for each in schemas]
        if event.name in ("aten::max", "aten::min") and len(event.input_shapes) == 2:
            return False  # With two operands, it only calls `maximum`.
        return event.name == "aten::copy_" or any(
            torch._C._dispatch_has_kernel(name)
            and torch._C._dispatch_has_kernel_for_dispatch_key(name, "CPU")
            for name in names
        )

    def kernels(event):
        if event.name.startswith("aten::") and is_kernel(event):
            return {event.name.removeprefix("aten::")}
        return set().union(*map(kernels, event.cpu_children))

    with torch.autograd.profiler.profile(record_shapes=True) as profile:
        result = run()
    outermost = [each for each in profile.function_events if each.cpu_parent is None]
    return result, set().union(*map(kernels, outermost)) - _MEMORY


def calls_of(program, runtime, kernels_in):
    """Each outermost call with its kernels. Nothing is recorded afterwards."""
    hooks = importlib.import_module(f"opfarm_runner.tracing.{runtime}_hooks")
    log, made, call = MemoryLog(), [], Recorder.call
    log.count_backward = lambda slot: None

    def watched(recorder, *arguments):
        if recorder._thread.inner is not None or recorder._thread.is_paused:
            return call(recorder, *arguments)
        log.outermost = []
        result, kernels = kernels_in(lambda: call(recorder, *arguments))
        made.append((log.outermost, kernels))
        log.outermost = []
        return result

    hooks.CallLog, Recorder.call = lambda *_: log, watched
    hooks.install("")
    runpy.run_path(program)
    Recorder.call = lambda recorder, callee, run, args, kwargs: run(*args, **kwargs)
    return made


def main(runtime, program):
    warnings.simplefilter("ignore")
    framework = importlib.import_module(runtime)
    kernels_in = paddle_kernels if runtime == "paddle" else torch_kernels
    catalog, target = load_catalog(), Target(runtime, "eager", framework.__version__)
    translator = Translator(catalog, runtime, target.version)
    scope = {**COMMON_SCOPE, runtime: framework, "F": framework.nn.functional, "device": "cpu"}
    upload = framework.to_tensor if runtime == "paddle" else framework.tensor

    def laid_out(array, tensor):
        if tensor.is_host or not (tensor.view and array.ndim):
            return array if tensor.is_host else upload(array)
        strides = tensor.view.strides(array.shape)
        size = 1 + sum(
            (extent - 1) * step for extent, step in zip(array.shape, strides, strict=True)
        )
        return framework.as_strided(upload(np.resize(array, size)), array.shape, strides)

    def kernels_of(case):
        inputs = {
            name: laid_out(array, case.tensors[name]) for name, array in case.inputs().items()
        }
        return kernels_in(lambda: eval(case.call_on(target), scope | inputs))[1]

    found = {}
    for calls, ran in calls_of(program, runtime, kernels_in):
        text = "; ".join(text_of_call(each.function, each.call) for each in calls)
        if text and text in found:
            continue
        tally = tally_of(calls, translator)
        cases = [named_case(each, catalog) for each in tally.cases]
        runs = set().union(*map(kernels_of, cases))
        found[text or str(ran)] = {
            "cases": list(tally.cases),
            "unexpressed": [reason for _, reason in tally.unexpressed],
            "missed": [] if tally.unexpressed else sorted(ran - runs),
            "invented": sorted(runs - ran),
        }
    print(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
