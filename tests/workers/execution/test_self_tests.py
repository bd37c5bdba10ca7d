import sys

import pytest

from opfarm_workers.execution import Backend, self_test
from opfarm_workers.runners import Launcher, RunnerSpec

OPS = ("reshape", "add", "multiply", "rsqrt", "subtract", "divide")


@pytest.mark.parametrize(
    "bugs",
    [
        [],
        ["add garbage", "multiply always_crashes", "subtract no_kernel"],
        [f"{op} falls_back" for op in OPS],
        [f"{op} no_kernel" for op in OPS if op != "rsqrt"] + ["rsqrt garbage"],
    ],
    ids=["right", "some ops broken", "no kernels", "its one kernel is wrong"],
)
def test_wrong_or_missing_kernels_do_not_quarantine_a_device(toy, bugs):
    toy.plant(*bugs)
    assert self_test(toy.backend()) is None


def test_garbage_from_every_op_fails_the_self_test(toy):
    toy.plant(*(f"{op} garbage" for op in OPS))
    assert "is 12345" in self_test(toy.backend())


def test_a_device_fault_fails_the_self_test(toy_chip):
    toy_chip.plant("add chip_fault")
    assert "uncorrectable memory" in self_test(toy_chip.backend())


def test_a_runtime_that_does_not_start_fails_the_self_test():
    with Launcher(RunnerSpec(sys.executable, "no_such_module:Runtime")) as launcher:
        assert "no_such_module" in self_test(Backend(launcher, "host/0", "cpu"))
