from dataclasses import replace

import numpy as np
import pytest

from opfarm_ops.authoring import Convention, normal, undefined
from opfarm_ops.cases import case_from_id, cases_of
from opfarm_ops.catalog import load_catalog
from opfarm_ops.shrinking import smaller
from opfarm_ops.targets import Target, selects
from opfarm_ops.vocabulary import CellSpec, Check, DType, Verdict
from opfarm_runner.protocol import Outcome, Status
from opfarm_workers.execution.case_results import result_of
from opfarm_workers.execution.case_runs import CaseRun
from opfarm_workers.execution.cell_results import CellRecord

EAGER = Target("paddle", "eager", "3.3.1")
CELL = CellSpec("add", "", DType.FLOAT32, "eager", Check.FORWARD)
MISFIT = "add:float32(x=normal[2],y=normal[3])"


def case_with(case_id, *conventions):
    case = case_from_id(case_id, load_catalog())
    return replace(case, op=replace(case.op, conventions=conventions))


def result(case, outcome):
    run = CaseRun(case, EAGER)
    return result_of(run, run.prepare(), outcome, ())


@pytest.mark.parametrize(
    ("outcome", "verdict"),
    [
        (Outcome(Status.RAISED), Verdict.PASS),
        (Outcome(Status.OK, outputs=(np.zeros(7, bool),)), Verdict.PASS),
        (Outcome(Status.OK, changed=("x",)), Verdict.FAIL),
        (Outcome(Status.ERROR_DROPPED), Verdict.FAIL),
        (Outcome(Status.OUT_OF_MEMORY), Verdict.UNSUPPORTED),
        (Outcome(Status.CRASHED), Verdict.CRASH),
        (Outcome(Status.TIMED_OUT), Verdict.TIMEOUT),
    ],
)
def test_an_undefined_call_may_return_or_raise_and_nothing_else(outcome, verdict):
    for case in (
        case_with(f"{MISFIT}.undefined"),
        case_with(MISFIT, Convention("", anything=True)),
    ):
        assert result(case, outcome).verdict is verdict


def test_an_undefined_sample_has_its_own_id_and_no_gradient_check():
    op = replace(case_with(MISFIT).op, samples=lambda: [undefined(x=normal[2], y=normal[3])])
    assert [case.id for case in cases_of(op, CELL, EAGER)] == [f"{MISFIT}.undefined"]
    assert cases_of(op, replace(CELL, check=Check.GRADIENT), EAGER) == []
    with pytest.raises(ValueError, match="has no gradient"):
        case_with(f"{MISFIT}.undefined.grad(x)")


def test_shrinking_neither_leaves_nor_enters_the_undefined():
    valid = "add:float32(x=normal[8],y=normal[8])"
    assert not list(smaller(case_with(f"{valid}.undefined"), EAGER))
    short = Convention("", when=lambda x, y: min(x.size, y.size) < 4, anything=True)
    sizes = {each.size for each in smaller(case_with(valid, short), EAGER)}
    assert min(sizes) == 8


def test_an_undefined_call_is_no_pass_where_nothing_valid_runs():
    results = [
        result(case_with("add:float32(x=normal[2],y=normal[2])"), Outcome(Status.NO_KERNEL)),
        result(case_with(f"{MISFIT}.undefined"), Outcome(Status.OK, kernels=["add"])),
    ]
    record = CellRecord(CELL, [each.run for each in results])
    for each in results:
        record.add(each)
    report = record.report([])
    assert (set(report.counts), report.kernels) == ({Verdict.UNSUPPORTED}, [])


def test_a_selector_may_name_a_kind_of_device():
    old = Target("paddle", "prim", "3.0.0")
    assert selects("paddle:prim<3.1@cpu", old)
    assert not selects("paddle:prim<3.1@cpu", replace(old, device="npu"))
    assert selects("paddle:prim<3.1", replace(old, device="npu"))
