"""`released_example`, with the optional parts that the same manual offers."""

from dataclasses import replace

from released_example import Numpy

from opfarm_runner.protocol import FoundDevice, Outcome, ScriptPart, Status

RUN = """\
import numpy as np


def run(call, inputs, host=(), strided=(), wrt=(), upstream=()):
    return [np.asarray(call(**inputs))]
"""


class Scripted(Numpy):
    @classmethod
    def devices(cls):
        return [FoundDevice("abacus", 0, "oak")]

    def describe(self):
        parts = [ScriptPart(RUN), ScriptPart("raise SystemExit(1)\n", ["gradient"])]
        return replace(super().describe(), script_parts=parts)

    def explain(self, error, call):
        self.spent = True
        return Outcome(Status.NO_KERNEL)
