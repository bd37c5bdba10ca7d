import numpy as np
import pytest

from opfarm_ops.cases import case_from_id
from opfarm_ops.catalog import load_catalog
from opfarm_ops.targets import Target
from opfarm_ops.vocabulary import Verdict
from opfarm_runner.protocol import Outcome, Status
from opfarm_workers.execution.case_results import result_of
from opfarm_workers.execution.case_runs import CaseRun

ZEROS = np.zeros((2, 3), np.float32)


@pytest.mark.parametrize(
    ("release", "outcome", "verdict"),
    [
        ("2.6.2", Outcome(Status.RAISED), Verdict.UNSUPPORTED),
        ("3.3.1", Outcome(Status.RAISED), Verdict.FAIL),
        ("2.6.2", Outcome(Status.OK, outputs=(ZEROS,)), Verdict.PASS),
        ("2.6.2", Outcome(Status.OK, outputs=(ZEROS + 1,)), Verdict.FAIL),
        ("2.6.2", Outcome(Status.CRASHED), Verdict.CRASH),
    ],
)
def test_a_release_that_may_refuse_a_call_may_not_get_it_wrong(release, outcome, verdict):
    case = case_from_id("matmul:float32(x=normal[2,0],y=normal[0,3])", load_catalog())
    run = CaseRun(case, Target("paddle", "eager", release))
    prepared = run.prepare()
    assert result_of(run, prepared, outcome, ()).verdict is verdict


@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_a_result_that_must_be_exact_says_how_far_off_it_is(dtype):
    case = case_from_id(f"abs:{dtype}(x=const(3)[2])", load_catalog())
    run = CaseRun(case, Target("paddle", "eager", "3.3.1"))
    outcome = Outcome(Status.OK, outputs=(np.array([4, 1003], dtype),))
    symptom = result_of(run, run.prepare(), outcome, ()).symptom
    assert (symptom.error, symptom.wrong) == (1000, 2)


@pytest.mark.parametrize("status", [Status.RAISED, Status.CRASHED, Status.NO_KERNEL])
def test_a_long_error_is_cut_without_losing_canns_reason(status):
    case = case_from_id("abs:float32(x=const(3)[2])", load_catalog())
    run = CaseRun(case, Target("torch", "eager", "2.13.0"))
    message = f"call aclnnAbs failed\n{'stock phrase ' * 40}\nEZ1001: dim is too large"
    outcome = Outcome(status, message=message, code="161002 EZ1001", reason="dim is too large")
    summary = result_of(run, run.prepare(), outcome, ()).summary
    assert "call aclnnAbs failed" in summary
    assert summary.endswith("161002 EZ1001: dim is too large")
    assert len(summary) < len(message)


@pytest.mark.parametrize(
    ("message", "cause", "released"),
    [
        (
            "ValueError: an output has shape (9, 17), not (5, 9)",
            "wrong shape",
            "raises ValueError: an output has shape _, not _",
        ),
        (
            "RuntimeError: the program left an output without memory",
            "unusable outputs",
            "raises RuntimeError: the program left an output without memory",
        ),
        ("ValueError: axis 3 (at /a.cc:7)", *["raises ValueError: axis _"] * 2),
    ],
)
def test_an_error_about_an_output_is_not_called_the_kernels(message, cause, released):
    case = case_from_id("exp:float32(x=const(3)[2]).grad(x)", load_catalog())
    run = CaseRun(case, Target("paddle", "eager", "3.3.1"))
    symptom = result_of(run, run.prepare(), Outcome(Status.RAISED, message=message), ()).symptom
    assert (symptom.cause, symptom.former_cause) == (cause, released)


def test_the_former_cause_of_a_cann_error_is_the_exceptions_own_text():
    case = case_from_id("abs:float32(x=const(3)[2])", load_catalog())
    run = CaseRun(case, Target("torch", "eager", "2.13.0"))
    exception = "RuntimeError: call aclnnAbs failed, error code is 161002"
    named = {"code": "161002 EZ1001", "reason": "dim 9 is too large", "exception": exception}
    outcome = Outcome(Status.RAISED, message=f"{exception}\nEZ1001: dim 9 is too large", **named)
    symptom = result_of(run, run.prepare(), outcome, ()).symptom
    assert symptom.cause == "raises 161002 EZ1001: dim _ is too large"
    assert symptom.former_cause == "raises RuntimeError: call aclnnAbs failed, error code is _"
