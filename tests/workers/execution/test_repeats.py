import threading
from unittest.mock import patch

import pytest

from opfarm_models.messages.workers import CaseWork
from opfarm_ops.vocabulary import CaseClass, CellSpec, Check, DType, Level, Verdict
from opfarm_workers.execution import Backend, StoppedError, run_work

CASE_2, CASE_17, CASE_129 = (f"rsqrt:float32(x=positive[{size}])" for size in (2, 17, 129))
PASS, FAIL, CRASH, TIMEOUT = Verdict.PASS, Verdict.FAIL, Verdict.CRASH, Verdict.TIMEOUT


def cell(op="rsqrt", mode="eager"):
    return CellSpec(op, "", DType("float32"), mode, Check.FORWARD)


def repeat(toy, *case_ids, times, after=None, cells=None, stop=None, **limits):
    work = CaseWork(
        cells=cells or [cell()],
        level=Level.STANDARD,
        seed=0,
        classes=list(CaseClass),
        repeat=list(case_ids),
        times=times,
        after=after or {},
    )
    return run_work(work, toy.backend(**limits), stop or threading.Event())


@pytest.fixture(params=[True, False], ids=["cheap runners", "costly runners"])
def restarts_cheaply(request, monkeypatch):
    monkeypatch.setattr(Backend, "restarts_cheaply", request.param)
    return request.param


@pytest.mark.usefixtures("restarts_cheaply")
@pytest.mark.parametrize("times", [1, 3, 21])
def test_each_named_case_runs_as_often_as_asked(toy, times):
    toy.plant("rsqrt wrong_tail")
    [report] = repeat(toy, CASE_2, CASE_17, CASE_17, times=times)
    assert report.case_ids == [CASE_2, CASE_17]
    assert report.repeats == {CASE_2: [PASS] * times, CASE_17: [FAIL] * times}
    assert (report.not_passed, report.failures) == ({CASE_17: FAIL}, [])
    assert report.symptoms[CASE_2] == []
    assert [symptom.wrong for symptom in report.symptoms[CASE_17]] == [1] * times


def test_an_unsteady_case_has_every_run_reported(toy):
    toy.plant("rsqrt wrong_every_other_time")
    [report] = repeat(toy, CASE_17, times=10)
    assert report.repeats == {CASE_17: [FAIL, PASS] * 5}
    assert report.not_passed == {CASE_17: Verdict.FLAKY}
    assert len(report.symptoms[CASE_17]) == 5


def test_runs_are_spread_over_runners_only_where_those_are_cheap(toy, restarts_cheaply):
    with patch.object(toy.launcher, "fresh", wraps=toy.launcher.fresh) as fresh:
        repeat(toy, CASE_17, times=40)
    assert fresh.call_count == (8 if restarts_cheaply else 1)


def test_cases_cells_and_modes_that_the_build_lacks_are_left_out(toy):
    cells = [cell(), cell("add"), cell(mode="static")]
    [report] = repeat(toy, "no_such_op:float32(x=positive[2])", CASE_2, times=1, cells=cells)
    assert (report.op, report.mode, report.case_ids) == ("rsqrt", "eager", [CASE_2])


@pytest.mark.usefixtures("restarts_cheaply")
def test_predecessors_run_first_and_are_not_counted(toy):
    toy.plant("rsqrt stale_after_17")
    [alone] = repeat(toy, CASE_129, times=4)
    [report] = repeat(toy, CASE_129, times=4, after={CASE_129: [CASE_17]})
    assert alone.repeats == {CASE_129: [PASS] * 4}
    assert report.repeats == {CASE_129: [FAIL] * 4}


@pytest.mark.usefixtures("restarts_cheaply")
def test_what_one_case_leaves_behind_does_not_fail_the_next(toy):
    toy.plant("rsqrt stale_after_17")
    [report] = repeat(toy, CASE_17, CASE_129, times=4)
    assert report.not_passed == {}


def test_a_runner_that_dies_in_a_predecessor_fails_the_attempt(toy):
    toy.plant("rsqrt crashes_on_17")
    [report] = repeat(toy, CASE_129, times=2, after={CASE_129: [CASE_17]})
    assert report.repeats == {CASE_129: [CRASH] * 2}


def test_a_case_that_corrupts_memory_is_called_until_that_shows(toy):
    toy.plant("rsqrt corrupts_heap_on_17")
    [alone] = repeat(toy, CASE_17, times=2)
    [report] = repeat(toy, CASE_17, times=2, after={CASE_17: [CASE_17]})
    assert alone.repeats == {CASE_17: [PASS] * 2}
    assert report.repeats == {CASE_17: [CRASH] * 2}


@pytest.mark.usefixtures("restarts_cheaply")
def test_a_case_stops_after_three_crashes_and_the_next_runs_in_full(toy):
    toy.plant("rsqrt crashes_on_17")
    [report] = repeat(toy, CASE_17, CASE_2, times=40)
    assert report.repeats == {CASE_17: [CRASH] * 3, CASE_2: [PASS] * 40}


def test_a_case_stops_after_one_hang(toy):
    toy.plant("rsqrt hangs_on_17")
    [report] = repeat(toy, CASE_17, CASE_2, times=40, timeout=0.3)
    assert report.repeats == {CASE_17: [TIMEOUT], CASE_2: [PASS] * 40}


@pytest.mark.usefixtures("restarts_cheaply")
def test_a_case_that_is_out_of_time_stops_after_three_runs_and_leaves_none_to_the_next(toy):
    toy.plant("rsqrt wrong_tail")
    [report] = repeat(toy, CASE_17, CASE_2, times=40, budget=0)
    assert report.repeats == {CASE_17: [FAIL] * 3, CASE_2: [PASS] * 3}


def test_a_stopped_shard_reports_nothing(toy):
    stop = threading.Event()
    stop.set()
    with pytest.raises(StoppedError):
        repeat(toy, CASE_17, times=40, stop=stop)
