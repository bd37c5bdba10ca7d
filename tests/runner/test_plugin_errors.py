"""The faults of Paddle's NPU plug-in, acted out by the stand-in. No Ascend software runs here."""

import sys

import numpy as np
import pytest

from benchmarks.local import run_cells
from opfarm_ops.vocabulary import CellSpec, Check, DType, Level, Verdict
from opfarm_runner.protocol import Status
from opfarm_workers.execution import Backend, Limits, first_pass
from opfarm_workers.execution.errors import DeviceFaultError
from opfarm_workers.runners import Launcher, LaunchError, RunnerSpec
from tests.runner.calls import X, outcome_of
from tests.support.scripts import run_broken_then_mended
from tests.support.standin import KIND, StandIn

RSQRT = {
    "eager": "paddle.rsqrt(x)",
    "static": "paddle.rsqrt(x)",
    "legacy": "legacy('rsqrt', {'X': x})",
}
CALLS = [(mode, {}) for mode in RSQRT]
CALLS += [(mode, {"wrt": ["x"], "upstream": [X]}) for mode in (*RSQRT, "prim")]


def launcher_of(standin, **env):
    spec = RunnerSpec(sys.executable, "paddle", KIND, 1, standin.env | env, fork_safe=True)
    return Launcher(spec)


@pytest.fixture(scope="module")
def standin(tmp_path_factory):
    return StandIn(tmp_path_factory.mktemp("standin"))


@pytest.fixture(scope="module")
def launcher(standin):
    settings = {"FLAGS_use_stride_kernel": "0", "INF_NAN_MODE_ENABLE": "1"}
    with launcher_of(standin, **settings) as launcher:
        yield launcher


@pytest.fixture
def runner(launcher):
    with launcher.fresh() as runner:
        yield runner


@pytest.fixture(autouse=True)
def mended(standin):
    standin.mend()


def rsqrt(runner, mode="eager", x=X, **options):
    return outcome_of(runner, RSQRT.get(mode, RSQRT["static"]), mode, x=x, **options)


def report_of(launcher):
    backend = Backend(launcher, "host/1", KIND, limits=Limits(120, triage_budget=0))
    cell = CellSpec("rsqrt", "", DType.FLOAT32, "eager", Check.FORWARD)
    [report] = run_cells([cell], backend, Level.SMOKE)
    return report


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        ("drop", Status.ERROR_DROPPED),
        ("drop_late", Status.ERROR_DROPPED),
        ("drop_dtype", Status.NO_KERNEL),
        ("raise_dtype", Status.NO_KERNEL),
        ("raise", Status.RAISED),
        ("on_host", Status.FALLBACK),
        ("warn", Status.OK),
    ],
)
def test_a_fault_is_seen_in_every_mode_and_costs_no_restart(runner, standin, fault, status):
    first = runner.pid
    for mode, gradient in CALLS:
        standin.plant("rsqrt", fault, code=500002 if fault == "raise" else None)
        assert rsqrt(runner, mode, **gradient).status is status, mode
        standin.mend()
        assert rsqrt(runner, mode, **gradient).status is Status.OK, mode
    assert runner.pid == first


@pytest.mark.parametrize(
    ("fault", "code", "verdict", "causes"),
    [
        ("drop_dtype", None, Verdict.UNSUPPORTED, set()),
        ("drop", None, Verdict.FAIL, {"drops EZ1001: Axis _ is out of range."}),
        ("raise", 500001, Verdict.FAIL, {"raises 500001"}),
        ("exit", 507015, Verdict.CRASH, {"kills its process"}),
        ("on_host", None, Verdict.FALLBACK, set()),
    ],
)
def test_a_cell_gets_the_verdict_and_one_cause(launcher, standin, fault, code, verdict, causes):
    standin.plant("rsqrt", fault, code=code)
    report = report_of(launcher)
    assert (report.verdict, {failure.cause for failure in report.failures}) == (verdict, causes)
    assert all(str(code or "Axis 7") in failure.summary for failure in report.failures)


def test_the_script_of_a_dropped_error_fails_until_it_is_mended(launcher, standin):
    standin.plant("rsqrt", "drop_late")
    script = report_of(launcher).failures[0].script
    mend = f"open({standin.env['STANDIN_FAULTS']!r}, 'w'); print(status())"
    lines = run_broken_then_mended(script, "print(status())", mend, standin.env)
    assert lines[0].startswith("STILL WRONG: CANN refused the call: EZ1001")
    assert lines[-1] == "exit 0"


def test_an_exit_with_a_code_of_the_hardware_is_the_devices_fault(launcher, standin):
    standin.plant("rsqrt", "exit", code=507054)
    with pytest.raises(DeviceFaultError, match=r"(?s)status 255.*507054"):
        report_of(launcher)


@pytest.mark.parametrize(("code", "status"), [(345678, Status.RAISED), (507015, Status.CRASHED)])
def test_a_stream_that_stopped_ends_the_runner_and_its_code_is_read(runner, standin, code, status):
    standin.plant("rsqrt", "stop_stream", code=code)
    outcome = rsqrt(runner)
    assert (outcome.status, outcome.spoils_process, runner.alive) == (status, True, False)


def test_restarts_for_a_stopped_stream_are_bounded(standin, monkeypatch):
    monkeypatch.setattr(Backend, "restarts_cheaply", False)
    monkeypatch.setattr(first_pass, "_MOST_SLOW_RESTARTS", 1)
    with launcher_of(standin) as launcher:
        assert report_of(launcher).counts == {Verdict.PASS: 2}
        standin.plant("rsqrt", "stop_stream", code=345678)
        assert report_of(launcher).counts == {Verdict.FAIL: 1, Verdict.ERROR: 1}  # one is not run


def test_a_message_left_between_calls_is_not_the_next_calls(runner, standin):
    standin.plant("rsqrt", "drop_dtype")
    late = "[setattr(paddle, 'kept', type('', (), {'__del__': lambda _, x=x: paddle.rsqrt(x)})())"
    # The frames of a failed call, and what they hold, are freed after its error has been read.
    held = f"(lambda held: 1 / 0)({late}, paddle.__dict__.pop('kept')])"
    assert outcome_of(runner, held, x=X).status is Status.RAISED
    assert outcome_of(runner, "paddle.add(x, x)", x=X).status is Status.OK


@pytest.mark.parametrize(
    ("expression", "n"),
    [
        ("paddle.reshape(x, n)", np.array([3, 2])),
        ("paddle.reshape(x, [n.item(), -1])", np.array(3)),
    ],
)
def test_reading_a_shape_or_a_scalar_is_no_work_on_the_host(runner, expression, n):
    gradient = {"wrt": ["x"], "upstream": [X.reshape(3, 2)]}
    assert outcome_of(runner, expression, x=X, n=n, **gradient).status is Status.OK


@pytest.mark.parametrize(
    ("size", "status"), [(2, Status.OK), (3, Status.FALLBACK), (128, Status.FALLBACK)]
)
def test_more_than_eight_bytes_computed_on_the_host_are_a_fallback(runner, standin, size, status):
    standin.plant("rsqrt", "on_host")
    outcome = rsqrt(runner, x=np.ones(size, np.float32))
    assert (outcome.status, outcome.output) == (status, "")


def test_a_silenced_log_of_copies_is_refused(standin):
    with (
        launcher_of(standin, GLOG_minloglevel="2") as launcher,
        pytest.raises(LaunchError, match="unset GLOG_minloglevel"),
    ):
        launcher.fresh()


def test_without_stride_kernels_a_strided_case_is_unsupported_and_the_cell_passes(launcher, runner):
    assert rsqrt(runner, strided=["x"]).status is Status.REFUSED_BY_API
    assert report_of(launcher).verdict is Verdict.PASS


def test_the_settings_that_change_answers_are_recorded(runner):
    assert runner.describe().flags == {
        "FLAGS_use_stride_kernel": "0",
        "INF_NAN_MODE_ENABLE": "1",
        "overflow_mode": "inf_nan",
        "host_copy_check": "on",
    }
