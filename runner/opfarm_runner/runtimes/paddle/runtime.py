"""Paddle."""

from __future__ import annotations

import numpy as np
import paddle
from paddle.base import core

from opfarm_runner.protocol import Call, Description, Outcome, Status
from opfarm_runner.runtime import COMMON_SCOPE, Runtime, changed_inputs, evaluate

SCOPE = {**COMMON_SCOPE, "paddle": paddle, "F": paddle.nn.functional}


class Paddle(Runtime):
    def describe(self) -> Description:
        return Description(["eager"], {"paddle": paddle.__version__})

    def execute(self, call: Call) -> Outcome:
        place = paddle.CPUPlace()
        tensors = {
            n: core.eager.Tensor(a, place) for n, a in call.inputs.items() if n not in call.host
        }
        for name in call.wrt:
            tensors[name].stop_gradient = False
        outputs = evaluate(call, SCOPE, {**call.inputs, **tensors})
        if call.wrt:
            pairs = [
                (y, core.eager.Tensor(g, place))
                for y, g in zip(outputs, call.upstream)
                if g is not None
            ]
            outputs = paddle.grad(
                [y for y, _ in pairs], [tensors[n] for n in call.wrt], [g for _, g in pairs]
            )
        changed = changed_inputs(call.inputs, {n: t.numpy() for n, t in tensors.items()})
        return Outcome(Status.OK, [np.asarray(y.numpy()) for y in outputs], changed)

    def explain(self, error: Exception, call: Call) -> Outcome:
        return Outcome(Status.NO_KERNEL if "is not registered" in str(error) else Status.RAISED)
