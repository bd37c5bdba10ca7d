"""Paddle on a plug-in device. Each runner there is a new import, so the tests share one."""

import sys

import numpy as np
import pytest

from opfarm_runner.protocol import Call, FoundDevice, Status
from opfarm_workers.runners import Launcher, LaunchError, RunnerSpec, list_devices
from tests.runner.calls import BFLOAT16, X, assert_script_agrees, bits, outcome_of, outputs_of
from tests.support.standin import KIND, StandIn

PUBLIC = {"add": "add", "subtract": "sub", "divide": "div"}
MODES = ["eager", "static", "legacy", "to-static"]


def spelled(op, mode, x="x"):
    if mode == "legacy":
        return f"legacy('elementwise_{PUBLIC[op]}', {{'X': {x}, 'Y': y}})"
    return f"paddle.{op}({x}, y)"


@pytest.fixture(scope="module")
def standin(tmp_path_factory):
    return StandIn(tmp_path_factory.mktemp("standin"))


@pytest.fixture(scope="module")
def launcher(standin):
    with Launcher(RunnerSpec(sys.executable, "paddle", KIND, 1, standin.env)) as launcher:
        yield launcher


@pytest.fixture(scope="module")
def shared_runner(launcher):
    with launcher.fresh() as runner:
        yield runner


@pytest.fixture
def runner(shared_runner, standin):
    yield shared_runner
    standin.mend()


def test_its_devices_are_listed_under_their_own_type(standin):
    devices = list_devices(sys.executable, "paddle", standin.env)
    assert devices == [FoundDevice(KIND, 0, KIND), FoundDevice(KIND, 1, KIND)]


def test_it_tells_the_plugins_kernels_and_hash(runner):
    description = runner.describe()
    assert "rsqrt" in description.kernels
    assert "subtract" not in description.kernels
    assert len(description.versions["plugin_sha256"]) == 12


@pytest.mark.parametrize("mode", MODES)
def test_a_pass_ran_on_the_chosen_chip(runner, standin, mode):
    standin.plant("add", "wrong", device=0)
    assert bits(outputs_of(runner, spelled("add", mode), mode, x=X, y=X)) == bits([X + X])
    standin.plant("add", "wrong", device=1)
    assert outputs_of(runner, spelled("add", mode), mode, x=X, y=X)[0][-1, -1] == 1


@pytest.mark.parametrize("mode", ["static", "legacy"])
def test_new_tensors_are_made_on_the_chosen_chip_in_and_after_a_program(runner, mode):
    only_there = f"{spelled('add', mode)} if paddle.get_device() == '{KIND}:1' else 1 / 0"
    assert outcome_of(runner, only_there, mode, x=X, y=X).status is Status.OK
    only_there = only_there.replace(spelled("add", mode), "paddle.add(x, y)")
    assert outcome_of(runner, only_there, "eager", x=X, y=X).status is Status.OK


def test_an_op_is_placed_though_an_optional_input_is_left_out(runner):
    outcome = outcome_of(runner, "F.layer_norm(x, x.shape[-1:])", "static", x=X)
    assert (outcome.status, outcome.host_kernels) == (Status.FALLBACK, ("layer_norm",))


@pytest.mark.parametrize("mode", MODES)
def test_a_missing_kernel_is_a_fallback_even_under_one_that_is_there(runner, mode):
    inner = spelled("subtract", mode)
    for expression in (inner, spelled("add", mode, inner)):
        outcome = outcome_of(runner, expression, mode, x=X, y=X)
        assert (outcome.status, outcome.host_kernels) == (Status.FALLBACK, ("subtract",))
        assert not outcome.outputs


@pytest.mark.parametrize("mode", MODES)
def test_a_missing_gradient_kernel_is_a_fallback(runner, mode):
    gradient = {"x": X, "y": X, "wrt": ["x"], "upstream": [X]}
    assert bits(outputs_of(runner, spelled("add", mode), mode, **gradient)) == bits([X])
    assert outputs_of(runner, spelled("divide", mode), mode, x=X, y=X)[0].all()
    assert outcome_of(runner, spelled("divide", mode), mode, **gradient).host_kernels == (
        "divide_grad",
    )


def test_prim_mode_goes_by_the_primitives(runner):
    gradient = {"x": X, "y": X, "wrt": ["y"], "upstream": [X]}
    assert outcome_of(runner, "paddle.divide(x, y)", "prim", **gradient).host_kernels == ("scale",)
    [dy] = outputs_of(runner, "paddle.rsqrt(y)", "prim", **gradient)
    assert np.array_equal(dy, -0.5 * X**-0.5)


@pytest.mark.parametrize("mode", ["eager", "static"])
def test_a_kernel_that_lacks_only_the_dtype_is_a_fallback(runner, mode):
    x = X.astype("int16")
    assert outcome_of(runner, "paddle.add(x, x)", mode, x=x).host_kernels == ("add",)


@pytest.mark.parametrize("mode", MODES)
def test_a_kernel_that_the_host_lacks_too_is_unsupported(runner, mode):
    x = X.astype(BFLOAT16)
    status = outcome_of(runner, spelled("add", mode), mode, x=x, y=x).status
    assert status is Status.NO_KERNEL


@pytest.mark.parametrize("mode", ["eager", "static"])
@pytest.mark.parametrize(
    ("expression", "kernel"),
    [
        ("paddle.zeros_like(x)", "full_like"),
        ("paddle.reshape(x, [-1])", "reshape"),
        ("paddle.reshape(x, [n, 2])", "reshape"),
    ],
)
def test_attributes_on_the_host_and_generic_kernels_are_no_fallback(
    runner, expression, kernel, mode
):
    outcome = outcome_of(runner, expression, mode, x=X, n=np.array(3))
    outcome = outcome.second or outcome  # eager mode first makes a view
    assert (outcome.status, outcome.kernels) == (Status.OK, (kernel,))


@pytest.mark.parametrize("mode", ["eager", "static"])
def test_a_result_made_on_the_host_is_a_fallback(runner, mode):
    outcome = outcome_of(runner, "paddle.full([2], 1.0, device=paddle.CPUPlace())", mode)
    assert (outcome.status, outcome.host_kernels) == (Status.FALLBACK, ("full",))


def test_a_strided_input_goes_through_the_devices_contiguous_kernel(runner, standin):
    assert bits(outputs_of(runner, "paddle.rsqrt(x)", x=X, strided=["x"])) == bits([X**-0.5])
    standin.plant("contiguous", "wrong")
    assert outputs_of(runner, "paddle.rsqrt(x)", x=X, strided=["x"])[0][-1, -1] == 1


def test_an_unwritten_element_shows_though_the_same_call_just_wrote_it(runner, standin):
    outputs_of(runner, "paddle.rsqrt(x)", x=X)
    standin.plant("rsqrt", "skip_last")
    assert np.isnan(outputs_of(runner, "paddle.rsqrt(x)", x=X)[0][-1, -1])


def test_a_stand_alone_script_runs_on_the_same_chip(launcher, standin, runner):
    standin.plant("rsqrt", "wrong", device=1)
    calls = [Call("paddle.rsqrt(x)", {"x": X}, mode) for mode in ("eager", "static")]
    assert_script_agrees(launcher, calls)


def test_a_cpu_runner_loads_no_plugin(standin):
    spec = RunnerSpec(sys.executable, "paddle", env=standin.env)
    with Launcher(spec) as launcher, launcher.fresh() as runner:
        count = "paddle.to_tensor(len(paddle.device.get_all_custom_device_type() or []))"
        assert outputs_of(runner, count) == (0,)


def test_a_missing_plugin_is_refused_with_the_cause():
    spec = RunnerSpec(sys.executable, "paddle", "npu")
    with (
        Launcher(spec) as launcher,
        pytest.raises(LaunchError, match=r"no plug-in for 'npu'.*paddle-custom-npu"),
    ):
        launcher.fresh()


def test_a_program_with_a_loop_is_placed(runner):
    x = np.array([4, 6], "int32")
    [outcome] = runner.run([Call("paddle.gcd(x, y)", {"x": x, "y": x}, "static")], 60)
    assert outcome.status is Status.FALLBACK
    assert "remainder" in outcome.host_kernels
