"""The runtime of `toy_framework`. Its `prim` mode decomposes only `multiply`."""

import os
import re
from pathlib import Path

import numpy as np

from opfarm_runner.protocol import Description, Outcome, ScriptPart, Status
from opfarm_runner.runtime import COMMON_SCOPE, Runtime, changed_inputs, evaluate
from opfarm_runner.trail import replace_note
from tests.workers.execution import toy_framework

KNOWN_CALL = re.compile(r"x|paddle\.(add|subtract|multiply|divide|rsqrt|reshape)\(x[^=]*\)")
PRELUDE = """\
import numpy as np
from numpy import inf, nan
from tests.workers.execution import toy_framework as paddle


def run(call, inputs, strided=()):
    return [np.asarray(call(**inputs))]
"""


def _needs_promotion(call):
    return len({x.dtype for x in call.inputs.values()}) > 1


class Toy(Runtime):
    def __init__(self, kind, index):
        super().__init__(kind, index)
        if kind == "cpu" and "TOY_CPU_BUGS" in os.environ:  # the control for a chip
            os.environ["TOY_BUGS"] = os.environ["TOY_CPU_BUGS"]
        toy_framework.open_device()

    def describe(self):
        return Description(["eager", "prim"], {"paddle": "0.0"}, script_parts=[ScriptPart(PRELUDE)])

    def execute(self, call):
        if Path(os.environ["TOY_BUGS"]).with_name("dead").exists():
            os.abort()
        self.spent = Path(os.environ["TOY_BUGS"]).with_name("one_call_each").exists()
        if call.written:
            return Outcome(Status.REFUSED_BY_API, message="TypeError: nothing is written in place")
        known = KNOWN_CALL.fullmatch(call.expression)
        if not known or (known[1] != "reshape" and _needs_promotion(call)):
            return Outcome(Status.REFUSED_BY_API)
        replace_note(((known[1], ""),) if known[1] else ())
        tensors = {name: array.copy() for name, array in call.inputs.items()}
        outputs = evaluate(call, {**COMMON_SCOPE, "paddle": toy_framework}, tensors)
        if call.mode == "prim" and "multiply" not in call.expression:
            return Outcome(Status.NOT_DECOMPOSED)
        changed = changed_inputs(call.inputs, tensors)
        kernels = list(toy_framework.kernels_run)
        return Outcome(Status.OK, list(map(np.asarray, outputs)), changed, kernels)

    def explain(self, error, call):
        statuses = {
            toy_framework.NoKernelError: Status.NO_KERNEL,
            toy_framework.FallbackError: Status.FALLBACK,
            toy_framework.ChipError: Status.DEVICE_FAULT,
        }
        return Outcome(statuses.get(type(error), Status.RAISED), host_kernels=["toy_on_host"])
