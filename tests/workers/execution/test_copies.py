"""A copy that a case asks for is a kernel under test, and no fallback."""

from contextlib import closing

import pytest

from benchmarks.local import run_cells
from opfarm_ops.vocabulary import CellSpec, Check, DType, Level, Verdict
from opfarm_runner.protocol import Status
from opfarm_workers.execution import Backend
from tests.runner.calls import X, outcome_of
from tests.support.standin import KIND, StandIn

TO_HOST = "legacy('memcpy_d2h', {'X': %s}, dst_place_type=0)"


@pytest.fixture(scope="module")
def standin(tmp_path_factory):
    return StandIn(tmp_path_factory.mktemp("standin"))


@pytest.fixture(scope="module")
def launcher(standin):
    with standin.launcher() as launcher:
        yield launcher


@pytest.fixture(scope="module")
def device(launcher):
    with closing(Backend(launcher, f"local/{KIND}", KIND)) as backend:
        yield backend


def smoke(device, op, mode):
    [report] = run_cells(
        [CellSpec(op, "", DType.FLOAT32, mode, Check.FORWARD)], device, Level.SMOKE
    )
    return report


@pytest.mark.parametrize(
    ("op", "mode"),
    [
        ("memcpy", "static"),
        ("memcpy", "legacy"),
        ("memcpy_d2h", "eager"),
        ("memcpy_d2h", "legacy"),
        ("memcpy_h2d", "eager"),
        ("memcpy_h2d", "legacy"),
        ("memcpy_d2h_multi_io", "legacy"),
        ("c_identity", "eager"),
    ],
)
def test_a_copy_passes_on_a_device_and_names_its_kernel(device, op, mode):
    report = smoke(device, op, mode)
    assert report.verdict is Verdict.PASS, report.reason
    assert op in report.kernels


@pytest.mark.parametrize("mode", ["static", "legacy"])
def test_a_copy_that_the_executor_adds_is_not_named(device, mode):
    assert smoke(device, "rsqrt", mode).kernels == ["rsqrt"]


@pytest.mark.parametrize("mode", ["static", "legacy"])
@pytest.mark.parametrize("op", ["slice_array_dense", "assign_array"])
def test_an_array_kernel_that_the_device_lacks_falls_back(device, op, mode):
    """In `legacy`, the host's `assign_array` raises on the device's tensors."""
    report = smoke(device, op, mode)
    assert report.verdict is Verdict.FALLBACK
    assert op in report.reason


@pytest.mark.parametrize(
    ("expression", "mode"),
    [
        ("paddle.rsqrt(paddle._C_ops.memcpy_d2h(x, 0))", "eager"),
        ("paddle._C_ops.memcpy_h2d(paddle._C_ops.memcpy_d2h(x, 0), 6)", "eager"),
        ("paddle.to_tensor(paddle._C_ops.memcpy_d2h(x, 0).numpy() * 2, place='cpu')", "eager"),
        (TO_HOST % "legacy('exp', {'X': x})", "legacy"),
    ],
)
def test_a_copy_does_not_excuse_a_kernel_on_the_host(launcher, expression, mode):
    with launcher.fresh() as runner:
        assert outcome_of(runner, expression, mode, x=X).status is Status.FALLBACK


def test_a_copy_does_not_excuse_a_kernel_that_computes_on_the_host_inside(launcher, standin):
    expression = TO_HOST % "legacy('rsqrt', {'X': x})"
    with launcher.fresh() as runner:
        assert outcome_of(runner, expression, "legacy", x=X).status is Status.OK
        standin.plant("rsqrt", "on_host")
        outcome = outcome_of(runner, expression, "legacy", x=X)
    standin.mend()
    assert outcome.status is Status.FALLBACK
