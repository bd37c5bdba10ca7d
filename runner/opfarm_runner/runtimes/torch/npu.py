"""torch_npu falls back to the host, or to float32, with no more than a line on stderr."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable

import numpy as np

from opfarm_runner.capture import Capture
from opfarm_runner.protocol import Call, Outcome, Status
from opfarm_runner.runtime import ran_on_host

_FALLBACK = re.compile(r"fall ?back to (?:run on the )?CPU|CPU fallback is disabled")
_OPERATOR = re.compile(r"aten::(\w+)")
_NO_DOUBLE = "not support double dtype now"


class Watch:
    """Each warning is printed once in a process, so what it said has to be remembered."""

    def __init__(self) -> None:
        self._on_host: set[str] = set()
        self._narrows_float64 = False

    def run(
        self, call: Call, execute: Callable[[], Outcome], operators: Callable[[], list[str]]
    ) -> Outcome:
        if self._on_host:
            # Any other operator might call the one that is now silent: only a new process can tell.
            known = sorted(self._on_host.intersection(operators()))
            return ran_on_host(operators(), known) if known else Outcome(Status.SPENT)
        printed = Capture(2)
        try:
            with printed:
                outcome = execute()
        except Exception as error:
            if on_host := self._read(printed.text) or _fell_back(str(error)):
                return ran_on_host(on_host, on_host)
            raise
        if on_host := self._read(printed.text):
            return ran_on_host(outcome.kernels, on_host)
        if self._narrows_float64 and _lost_float64(call, outcome):
            return Outcome(Status.NO_KERNEL, message="the device computes float64 as float32")
        return outcome

    def _read(self, printed: str) -> list[str]:
        sys.stderr.write(printed)
        self._narrows_float64 |= _NO_DOUBLE in printed
        on_host = _fell_back(printed)
        self._on_host.update(on_host)
        return on_host


def _fell_back(text: str) -> list[str]:
    lines = [line for line in text.splitlines() if _FALLBACK.search(line)]
    names = [(_OPERATOR.findall(line) or ["an unnamed operator"])[0] for line in lines]
    return list(dict.fromkeys(names))


def _lost_float64(call: Call, outcome: Outcome) -> bool:
    given = any(array.dtype == np.float64 for array in call.inputs.values())
    asked = "float64" in call.expression or (given and "float32" not in call.expression)
    return asked and any(array.dtype == np.float32 for array in outcome.outputs)
