"""Runtimes for testing the supervision itself. A runner finds them on its PYTHONPATH."""

import ctypes
import os
import signal
import subprocess
import sys
import time

import numpy as np

from opfarm_runner.protocol import Description, Outcome, Status
from opfarm_runner.runtime import COMMON_SCOPE, Runtime, evaluate

IMPORTED_BY = os.getpid()


def throw(error):
    raise error


def send(data):
    """Write on the pipe that carries outcomes, as a kernel with a stray descriptor might."""
    frame = sys._getframe()
    while "replies" not in frame.f_locals:
        frame = frame.f_back
    os.write(frame.f_locals["replies"].fileno(), data)


def hoard():
    blocks = []
    while len(blocks) < 1000:
        blocks.append(b"x" * 2**20)
        time.sleep(0.002)


class Numpy(Runtime):
    """Evaluates any Python, and gives what is not None as arrays."""

    def describe(self):
        return Description(["eager"], {"toy": "1"})

    def execute(self, call):
        tools = {"os": os, "sys": sys, "time": time, "signal": signal, "subprocess": subprocess}
        scope = {**COMMON_SCOPE, **tools, **globals(), "ctypes": ctypes, "self": self}
        call.expression = f"[value for value in [{call.expression}] if value is not None]"
        outputs = evaluate(call, {**scope, **call.inputs}, {})
        return Outcome(Status.OK, [np.asarray(output) for output in outputs])


class Broken(Numpy):
    def __init__(self, kind, index):
        raise OSError("libascendcl.so: cannot open shared object file")


class Stuck(Numpy):
    def __init__(self, kind, index):
        time.sleep(600)


class SpoiltByErrors(Numpy):
    def explain(self, error, call):
        return Outcome(Status.NO_KERNEL, spoils_process=True)


class Garbled(Numpy):
    def describe(self):
        return Description([7], {})
