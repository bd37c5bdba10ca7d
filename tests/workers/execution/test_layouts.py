from importlib.metadata import version

import pytest

from benchmarks.local import local_backend, run_cells
from opfarm_models.messages.kernels import WRITES_OUTSIDE_VIEW, Severity
from opfarm_ops.vocabulary import CellSpec, Check, DType, Level, Verdict
from tests.support.scripts import run_script


@pytest.fixture(scope="module", params=["paddle", "torch"])
def backend(request):
    with local_backend(request.param) as backend:
        yield backend


def report_of(backend, op, check=Check.FORWARD, level=Level.STANDARD):
    [report] = run_cells([CellSpec(op, "", DType.FLOAT32, "eager", check)], backend, level)
    return report


@pytest.mark.parametrize("check", Check)
def test_a_right_kernel_passes_in_every_layout_and_in_place(backend, check):
    report = report_of(backend, "subtract", check)
    assert not report.not_passed
    assert any(".strided" in each and ".inplace(x)" in each for each in report.case_ids)


def test_a_form_that_the_framework_lacks_is_no_case_at_all(backend):
    report = report_of(backend, "maximum")
    assert not [each for each in report.case_ids if ".inplace" in each]
    assert [each for each in report.case_ids if ".out(" in each]
    assert Verdict.UNSUPPORTED not in report.counts


@pytest.mark.skipif(version("paddlepaddle") != "3.3.1", reason="a bug of Paddle 3.3.1")
def test_paddle_writes_between_the_elements_of_a_strided_out_and_the_script_shows_it(backend):
    report = report_of(
        backend, "outer" if backend.runtime == "torch" else "bmm", level=Level.THOROUGH
    )
    outside = [each for each in report.failures if each.cause == WRITES_OUTSIDE_VIEW]
    assert len(outside) == (backend.runtime == "paddle")
    for failure in outside:
        assert (failure.severity, failure.confirmed) == (Severity.CRITICAL, True)
        assert "STILL WRONG: the call wrote outside out" in run_script(failure.script).stderr
