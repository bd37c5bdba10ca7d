"""A plug-in runtime that was written against the release keeps working."""

import sys

import numpy as np

from opfarm_runner.protocol import Call, FoundDevice, Status
from opfarm_workers.runners import Launcher, RunnerSpec, list_devices
from tests.runner.calls import TOYS, X, assert_script_agrees, bits, outcome_of, outputs_of, strided

SCRIPTED = "scripted_example:Scripted"


def test_the_released_example_makes_calls():
    spec = RunnerSpec(sys.executable, "released_example:Numpy", env=TOYS)
    with Launcher(spec) as launcher, launcher.fresh() as runner:
        assert runner.describe().modes == ("eager",)
        assert bits(outputs_of(runner, "1 / np.sqrt(x)", x=X)) == bits([1 / np.sqrt(X)])


def test_a_plug_ins_script_parts_make_its_script():
    with Launcher(RunnerSpec(sys.executable, SCRIPTED, env=TOYS)) as launcher:
        assert_script_agrees(launcher, [Call("np.sqrt(x)", {"x": X}, strided=strided(x=X))])


def test_a_plug_in_lists_devices_explains_errors_and_asks_for_a_new_process():
    assert list_devices(sys.executable, SCRIPTED, TOYS) == [FoundDevice("abacus", 0, "oak")]
    spec = RunnerSpec(sys.executable, SCRIPTED, env=TOYS)
    with Launcher(spec) as launcher, launcher.fresh() as runner:
        assert outputs_of(runner, "1") == (1,)
        assert outcome_of(runner, "1 / 0").status is Status.NO_KERNEL
        assert not runner.alive
