"""Blame goes by these names, so a missing or an invented kernel would blame the wrong code."""

import os
import signal
import sys

import numpy as np
import pytest

from opfarm_runner.protocol import Call, Status
from opfarm_workers.runners import Launcher, RunnerSpec
from tests.runner.calls import PATIENCE, X, bits, outcome_of
from tests.support.pythons import old_paddle_python
from tests.support.standin import KIND, StandIn

DOUBLES = X.astype(np.float64)
GRADIENT = {"wrt": ["x"], "upstream": [X]}
RSQRT_AMONG_ADDS = {
    "eager": "paddle.rsqrt(x + x) + x",
    "static": "paddle.rsqrt(x + x) + x",
    "legacy": "legacy('rsqrt', {'X': x + x}) + x",
}


def named(outcome):
    return {f"{name} {dtype}" for name, dtype in zip(outcome.kernels, outcome.dtypes, strict=True)}


def ran(runner, expression, mode="eager", **fields):
    return named(outcome_of(runner, expression, mode, **fields))


def runner_of(spec):
    with Launcher(spec) as launcher, launcher.fresh() as runner:
        yield runner


@pytest.fixture(scope="module")
def cpu():
    """The variable would silence the log."""
    yield from runner_of(RunnerSpec(sys.executable, "paddle", env={"GLOG_minloglevel": "2"}))


@pytest.fixture(scope="module")
def old_cpu():
    yield from runner_of(RunnerSpec(old_paddle_python(), "paddle"))


@pytest.fixture(scope="module")
def standin(tmp_path_factory):
    return StandIn(tmp_path_factory.mktemp("standin"))


@pytest.fixture(scope="module")
def shared_chip(standin):
    yield from runner_of(RunnerSpec(sys.executable, "paddle", KIND, 0, standin.env))


@pytest.fixture
def chip(shared_chip, standin):
    yield shared_chip
    standin.mend()


@pytest.fixture(scope="module")
def launcher():
    with Launcher(RunnerSpec(sys.executable, "torch")) as launcher:
        yield launcher


@pytest.mark.parametrize("mode", ["eager", "static", "legacy"])
def test_helper_kernels_are_named_each_with_its_own_dtype(cpu, mode):
    expression = "paddle.cast(x, 'float64') * 2 + paddle.full([1], 1, 'float64')"
    helpers = {"scale float64", "full float64", "add float64"}
    for x in (X, X.astype(np.int32)):
        assert ran(cpu, expression, mode, x=x) == {f"cast {x.dtype}", *helpers}


@pytest.mark.parametrize(("mode", "total"), [("eager", "add"), ("legacy", "add_n")])
def test_the_sum_of_two_gradients_is_a_kernel_of_the_device(chip, mode, total):
    kernels = {"multiply float32", "multiply_grad float32", f"{total} float32"}
    assert ran(chip, "x * x", mode, x=X, **GRADIENT) == kernels


def test_an_old_op_is_named_by_the_kernel_that_its_attributes_choose(chip):
    call = "legacy('elementwise_add', {{'X': x, 'Y': x}}, axis={})"
    assert ran(chip, call.format(-1), "legacy", x=X) == {"add float32"}
    assert ran(chip, call.format(0), "legacy", x=X) == {"add_raw float32"}


def test_a_strided_input_adds_its_copy_and_none_of_the_set_up(chip):
    outcome = outcome_of(chip, "paddle.rsqrt(x)", x=DOUBLES, strided=["x"])
    assert (named(outcome), outcome.second) == ({"contiguous float64", "rsqrt float64"}, None)
    assert not outcome.output


def test_a_reshaped_view_names_the_copy_exactly_where_that_runs(chip, standin):
    standin.plant("contiguous", "wrong")
    for x, copies in ((X, True), (X[1], False)):
        outcome = outcome_of(chip, "paddle.reshape(x, [-1, 1])", x=x, strided=["x"])
        assert (outcome.outputs[0][-1, 0] == 1) == copies
        assert outcome.kernels == ("contiguous",) * copies


@pytest.mark.parametrize("mode", ["eager", "static", "legacy"])
def test_a_kernel_on_the_host_has_the_dtype_that_the_device_lacks(chip, mode):
    outcome = outcome_of(chip, "paddle.cast(x * x, 'int32')", mode, x=DOUBLES)
    assert named(outcome) == {"multiply float64", "cast float64"}
    assert outcome.host_kernels == ("cast",)


def test_work_on_the_host_inside_a_kernel_names_only_a_real_kernel(chip, standin):
    standin.plant("rsqrt", "on_host")
    assert outcome_of(chip, "paddle.rsqrt(x)", x=X).host_kernels == ("rsqrt",)
    outcome = outcome_of(chip, "paddle.rsqrt(x + x)", x=X)
    assert (outcome.status, outcome.host_kernels) == (Status.FALLBACK, ())
    assert outcome.message == "part of add or rsqrt would run on the host"


def test_the_registered_dtypes_are_the_devices_own_and_no_views(chip, cpu):
    assert chip.describe().kernel_dtypes["rsqrt"] == ("float16", "float32", "float64")
    on_cpu = cpu.describe()
    assert set(on_cpu.kernels) == set(on_cpu.kernel_dtypes)
    assert "transpose" in on_cpu.kernels
    assert "as_strided" not in on_cpu.kernels


@pytest.mark.parametrize("mode", RSQRT_AMONG_ADDS)
def test_an_error_names_the_kernel_that_raised(chip, standin, mode):
    standin.plant("rsqrt", "raise", code=161002)
    outcome = outcome_of(chip, RSQRT_AMONG_ADDS[mode], mode, x=X)
    assert (outcome.status, named(outcome)) == (Status.RAISED, {"rsqrt float32"})


@pytest.mark.parametrize("mode", ["eager", "static", "legacy"])
@pytest.mark.parametrize("expression", ["(x + x) * int('two')", "paddle.concat([x + x, y])"])
def test_an_error_between_kernels_names_none(cpu, expression, mode):
    outcome = outcome_of(cpu, expression, mode, x=X, y=X[0])
    assert (outcome.status, outcome.kernels) == (Status.RAISED, ())


@pytest.mark.parametrize(
    ("fault", "mode", "status", "kernels"),
    [
        ("crash", "eager", Status.CRASHED, {"rsqrt float32"}),
        ("hang", "legacy", Status.TIMED_OUT, {"rsqrt float32"}),
        ("crash", "static", Status.CRASHED, {"rsqrt float32", "add float32"}),
    ],
)
def test_a_runner_that_ends_leaves_a_trail(tmp_path, fault, mode, status, kernels):
    standin = StandIn(tmp_path)
    call = Call(RSQRT_AMONG_ADDS[mode], {"x": X}, mode)
    for runner in runner_of(RunnerSpec(sys.executable, "paddle", KIND, 0, standin.env)):
        runner.run([call], PATIENCE)
        standin.plant("rsqrt", fault)
        [outcome] = runner.run([call], 2 if fault == "hang" else PATIENCE)
    assert (outcome.status, named(outcome)) == (status, kernels)
    assert "kernel key" not in outcome.output


def test_a_crash_in_the_second_run_says_so(tmp_path):
    standin = StandIn(tmp_path)
    standin.plant("rsqrt", "crash")
    has_views = "all(paddle.get_flags('FLAGS_use_stride_kernel').values())"
    for runner in runner_of(RunnerSpec(sys.executable, "paddle", KIND, 0, standin.env)):
        outcome = outcome_of(runner, f"x.T if {has_views} else paddle.rsqrt(x)", x=X)
    assert (outcome.status, named(outcome)) == (Status.CRASHED, {"rsqrt float32"})
    assert outcome.without_views


@pytest.mark.parametrize("paddle", ["cpu", "old_cpu"])
def test_a_view_is_no_kernel_so_the_call_is_made_again_without(request, paddle):
    runner = request.getfixturevalue(paddle)
    for _ in range(2):
        fields = {"x": X, "wrt": ["x"], "upstream": [X.T], "strided": ["x"]}
        outcome = outcome_of(runner, "paddle.transpose(x, [1, 0])", **fields)
        assert not outcome.kernels
        assert named(outcome.second) == {"transpose float32", "transpose_grad float32"}
        assert bits(outcome.outputs) == bits(outcome.second.outputs) == bits([X])


def test_paddle_2_tells_dtypes_too(old_cpu):
    for mode in ("eager", "legacy"):
        assert ran(old_cpu, "paddle.exp(x * 2)", mode, x=DOUBLES) == {
            "scale float64",
            "exp float64",
        }


def test_torch_names_the_operators_of_each_shape_and_no_views(runner):
    for _ in range(2):
        assert ran(runner, "torch.matmul(x, y)", x=X, y=X.T) == {"mm float32"}
        assert ran(runner, "torch.matmul(x, y)", x=X, y=X[0]) == {"mv float32"}
        assert ran(runner, "torch.matmul(x, y)", x=X[0], y=X[0]) == {"dot float32"}
    assert ran(runner, "x.T.double().exp()", x=X) == {"_to_copy float32", "exp float64"}
    assert ran(runner, "torch.ones(2, dtype=torch.int8)") == {"ones int8"}


def test_torch_names_the_sum_of_a_broadcast_gradient_and_not_the_runners_zeros(runner):
    fields = {"x": X, "unused": X, "wrt": ["y", "unused"], "upstream": [X]}
    assert ran(runner, "x + y", y=X, **fields) == {"add float32"}
    assert ran(runner, "x + y", y=X[0], **fields) == {"add float32", "sum float32"}


def test_torch_names_the_operator_that_raised_if_one_did(runner):
    assert ran(runner, "x.exp().index_select(0, i)", x=X, i=np.array([9])) == {
        "index_select float32"
    }
    assert ran(runner, "x.exp() * int('two')", x=X) == set()


def test_a_crash_in_torch_names_its_operator(runner):
    unmapped = "torch._C._construct_storage_from_data_pointer(8, device, 24)"
    outcome = outcome_of(runner, f"x.exp().set_({unmapped}, 0, [6]).sin().cos()", x=X)
    assert (outcome.status, named(outcome)) == (Status.CRASHED, {"sin float32"})


def test_a_death_between_calls_is_not_put_on_the_last_calls_operator(runner):
    assert ran(runner, "x.exp()", x=X) == {"exp float32"}
    os.kill(runner.pid, signal.SIGSEGV)
    outcome = outcome_of(runner, "x.sin()", x=X)
    assert (outcome.status, named(outcome)) == (Status.CRASHED, set())
