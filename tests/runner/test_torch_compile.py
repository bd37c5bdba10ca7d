"""`torch.compile`. A runner imports the compiler at its first call, so the tests share one."""

import sys

import numpy as np
import pytest

from opfarm_runner.protocol import Status
from opfarm_workers.runners import Launcher, RunnerSpec
from tests.runner.calls import X, outcome_of


@pytest.fixture(scope="module")
def runner():
    with Launcher(RunnerSpec(sys.executable, "torch")) as launcher, launcher.fresh() as runner:
        yield runner


def test_a_gradient_comes_from_generated_kernels(runner):
    outcome = outcome_of(runner, "x * x", "compile", x=X, wrt=["x"], upstream=[X])
    assert np.array_equal(outcome.outputs[0], 2 * X * X)
    assert outcome.kernels == ("cpp_fused_mul", "cpp_fused_add_mul")


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("x if x.sum() > 0 else -x", "the graph breaks"),
        ("torch.sort(x)", "inductor only falls back to eager's sort"),
        ("x", "torch compiled nothing"),
    ],
)
def test_a_call_that_was_not_compiled_is_no_pass(runner, expression, reason):
    outcome = outcome_of(runner, expression, "compile", x=X)
    assert outcome.status is Status.REFUSED_BY_API
    assert outcome.message.startswith(reason)


def test_an_invalid_call_raises_in_torchs_own_words(runner):
    outcome = outcome_of(runner, "x.reshape(5)", "compile", x=X)
    assert outcome.status is Status.RAISED
    assert outcome.message.startswith("RuntimeError: shape '[5]' is invalid")


def test_a_host_without_a_compiler_does_not_offer_it():
    with Launcher(RunnerSpec(sys.executable, "torch", env={"CXX": "absent++"})) as launcher:
        assert launcher.describe().modes == ("eager",)
