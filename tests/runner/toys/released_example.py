"""The plug-in runtime of release 0.1.0's manual. It must keep working, so never edit it."""

import numpy as np

from opfarm_runner.protocol import Description, Outcome, Status
from opfarm_runner.runtime import COMMON_SCOPE, Runtime, evaluate


class Numpy(Runtime):
    def describe(self):
        return Description(modes=["eager"], versions={"numpy": np.__version__})

    def execute(self, call):
        outputs = evaluate(call, COMMON_SCOPE, call.inputs)
        return Outcome(Status.OK, [np.asarray(output) for output in outputs])
