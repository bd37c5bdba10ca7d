"""Faults of memory on Paddle's plug-in device, from a case to its report and its script."""

import sys
import threading
from contextlib import closing

import numpy as np
import psutil
import pytest

from benchmarks.local import local_backend, run_cells
from opfarm_models.messages.kernels import Blame, Severity
from opfarm_models.messages.workers import CaseWork
from opfarm_ops import long_cases
from opfarm_ops.cases import case_from_id
from opfarm_ops.catalog import load_catalog
from opfarm_ops.targets import Target
from opfarm_ops.vocabulary import CaseClass, CellSpec, Check, DType, Level, Verdict
from opfarm_runner.protocol import Outcome, Status
from opfarm_workers.execution import Backend, Limits, run_work
from opfarm_workers.execution.case_groups import CaseGroup
from opfarm_workers.execution.case_results import result_of
from opfarm_workers.execution.case_runs import CaseRun
from opfarm_workers.execution.cell_plans import CellPlanner
from opfarm_workers.execution.failure_reports import failure_of
from opfarm_workers.execution.replay import Replayer
from opfarm_workers.execution.sessions import RunnerSession
from opfarm_workers.runners import Launcher, RunnerSpec
from tests.support.scripts import run_broken_then_mended, run_script
from tests.support.standin import KIND, StandIn

RSQRT = CellSpec("rsqrt", "", DType.FLOAT32, "eager", Check.FORWARD)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    standin = StandIn(tmp_path_factory.mktemp("standin"))
    launcher = Launcher(RunnerSpec(sys.executable, "paddle", KIND, 0, standin.env))
    with closing(Backend(launcher, "host/0", KIND)) as backend:
        yield standin, backend


@pytest.fixture(scope="module")
def paddle():
    with local_backend("paddle") as backend:
        yield backend


@pytest.fixture
def device(shared):
    shared[1].limits = Limits(120, triage_budget=0)
    yield shared
    shared[0].mend()


def assert_script_shows(failure, standin, complaint):
    mend = f"open({standin.env['STANDIN_FAULTS']!r}, 'w'); print(status())"
    lines = run_broken_then_mended(failure.script, "print(status())", mend, standin.env)
    assert lines[-2].startswith(f"STILL WRONG: {complaint}")
    assert lines[-1] == "exit 0"


def test_a_write_past_the_end_is_critical_and_confirmed(device):
    standin, backend = device
    standin.plant("rsqrt", "overrun")
    backend.limits = Limits(120, triage_budget=300)
    [report] = run_cells([RSQRT], backend, Level.SMOKE)
    [failure] = report.failures
    assert (failure.verdict, failure.cause) == (Verdict.FAIL, "writes past an output")
    assert (failure.severity, failure.blame) == (Severity.CRITICAL, Blame.DEVICE)
    assert failure.confirmed
    assert_script_shows(failure, standin, "it writes up to 4 bytes past")


def test_a_leak_fails_with_its_bytes(device):
    standin, backend = device
    standin.plant("rsqrt", "leak_raw")
    [report] = run_cells([RSQRT], backend, Level.SMOKE)
    [failure] = report.failures
    assert (failure.verdict, failure.cause) == (Verdict.FAIL, "leaks memory")
    assert "4,096 bytes with each call" in failure.summary
    assert_script_shows(failure, standin, "each call leaks 4096 bytes")


def run_of(case_id, target):
    return CaseRun(case_from_id(case_id, load_catalog()), target)


def result_on(backend, case_id):
    with RunnerSession(backend, threading.Event()) as session:
        return session.run_one(run_of(case_id, backend.target("eager")))


def test_a_bool_that_holds_poison_does_not_pass_for_true():
    run = run_of("isfinite:float32(x=normal[3])", Target("paddle", "eager"))
    causes = [
        result_of(run, run.prepare(), Outcome(Status.OK, [np.uint8(bits).view(bool)]), ()).cause
        for bits in ([1, 1, 1], [1, 1, 255])
    ]
    assert causes == ["", "unwritten bool values"]


def test_one_wrong_repeat_fails_and_answers_that_only_differ_pass(device):
    standin, backend = device
    case_id = "rsqrt:float32(x=positive[1001]).repeated(200)"
    standin.plant("rsqrt", "jitter")
    assert result_on(backend, case_id).verdict is Verdict.PASS
    standin.mend()
    standin.plant("rsqrt", "rare_race")
    result = result_on(backend, case_id)
    assert (result.verdict, result.cause) == (Verdict.FAIL, "wrong in some repeats")
    assert_script_shows(failure_of(CaseGroup.of([result]), backend), standin, "repeat ")


def test_a_large_job_finds_an_index_that_wraps(device, monkeypatch):
    standin, backend = device
    monkeypatch.setattr(long_cases, "LARGE_ELEMENTS", 2**16 + 2**12)
    cell = CellSpec("rsqrt", "", DType.FLOAT16, "eager", Check.FORWARD)
    work = CaseWork(cells=[cell], level=Level.SMOKE, seed=0, classes=list(CaseClass), large=True)
    [report] = run_work(work, backend, threading.Event())
    assert ".tiled(" in report.case_ids[-1]
    assert not report.not_passed
    standin.plant("rsqrt", "wraps")
    [report] = run_work(work, backend, threading.Event())
    [failure] = report.failures
    assert failure.cause == "wrong in part of a large tensor"
    assert failure.case_ids == report.case_ids[-1:]
    assert_script_shows(failure, standin, "got ")


def test_a_case_that_memory_does_not_allow_is_unsupported(device):
    if psutil.virtual_memory().available > 2**38:
        pytest.skip("this host has room for it")
    result = result_on(device[1], f"rsqrt:float64(x=positive[3]).tiled({2**33 // 3})")
    assert result.verdict is Verdict.UNSUPPORTED
    assert "it needs 320.0 GiB" in result.summary


def test_the_script_for_unwritten_bools_runs_in_a_static_mode_on_the_cpu(paddle):
    run = run_of("isfinite:float32(x=normal[3])", paddle.target("static"))
    outcome = Outcome(Status.OK, [np.uint8([1, 1, 255]).view(bool)])
    failure = failure_of(CaseGroup.of([result_of(run, run.prepare(), outcome, ())]), paddle)
    done = run_script(failure.script)
    assert (done.returncode, done.stdout) == (0, "right\n"), done.stderr


def test_a_stray_write_keeps_its_summary_beside_a_wrong_answer(toy):
    run = run_of("rsqrt:float32(x=positive[3])", Target("paddle", "eager"))
    outcome = Outcome(Status.OK, [np.zeros(3, "float32")], overrun=4)
    failure = failure_of(CaseGroup.of([result_of(run, run.prepare(), outcome, ())]), toy.backend())
    assert failure.summary.startswith("it writes up to 4 bytes past the end of an output; wrong: ")


def test_repeats_that_outlast_the_kernels_timer_are_no_hang(toy):
    run = run_of("rsqrt:float32(x=positive[262144]).repeated(100000)", Target("paddle", "eager"))
    with RunnerSession(toy.backend(timeout=2), threading.Event()) as session:
        assert session.run_one(run).verdict is Verdict.PASS


def test_a_hang_beside_a_tiled_case_has_its_own_timer(toy):
    toy.plant("rsqrt hangs_on_17")
    ids = ["rsqrt:float32(x=positive[17])", "rsqrt:float32(x=positive[3]).tiled(2)"]
    runs = [run_of(each, Target("paddle", "eager")) for each in ids]
    with RunnerSession(toy.backend(timeout=2), threading.Event()) as session:
        hang, tiled = session.run(runs)
    assert (hang.verdict, tiled.verdict) == (Verdict.TIMEOUT, Verdict.PASS)
    assert " 2 s" in hang.summary


def test_a_long_case_is_not_run_many_times_over_to_trace_a_crash(toy):
    run = run_of("rsqrt:float32(x=positive[3]).repeated(5)", Target("paddle", "eager"))
    assert Replayer(toy.backend(), threading.Event()).stress(run) is None
    assert toy.starts == 0


def test_a_named_case_whose_tiles_depend_on_each_other_is_not_blamed_on_the_kernel(toy):
    named = [f"cumsum:float32(x=positive[3,2],axis={axis}).tiled(2)" for axis in (0, 1)]
    cell = CellSpec("cumsum", "", DType.FLOAT32, "eager", Check.FORWARD)
    level = {"level": Level.SMOKE, "seed": 0, "classes": list(CaseClass)}
    work = CaseWork(cells=[cell], named=named, only_named=True, **level)
    runs = CellPlanner(work, toy.backend()).record_for(cell).runs
    with RunnerSession(toy.backend(), threading.Event()) as session:
        results = {each.run.case.id: each for each in session.run(runs)}
    assert results[named[0]].verdict is Verdict.ERROR
    assert ["row by row" in results[case].summary for case in named] == [True, False]


def test_the_script_for_a_hang_times_each_repeat_by_itself(toy):
    run = run_of("rsqrt:float32(x=positive[3]).repeated(5)", Target("paddle", "eager"))
    hang = result_of(run, run.prepare(), Outcome(Status.TIMED_OUT), ())
    script = failure_of(CaseGroup.of([hang]), toy.backend(timeout=2)).script
    assert "\n    faulthandler.dump_traceback_later(12, exit=True)\n" in script
    assert toy.run_script(script).returncode == 0


def test_the_script_for_a_stray_write_may_start_in_another_mode(paddle):
    case_id = "rsqrt:float32(x=positive[3])"
    run = run_of(case_id, paddle.target("eager"))
    outcome = Outcome(Status.OK, [np.zeros(3, "float32")], overrun=4)
    group = CaseGroup.of([result_of(run, run.prepare(), outcome, ())])
    group.prerequisites = [run_of(case_id, paddle.target("static"))]
    done = run_script(failure_of(group, paddle).script)
    assert (done.returncode, done.stdout) == (0, "right\n"), done.stderr


def test_the_script_for_an_undefined_call_fails_while_its_output_is_misdeclared(paddle):
    run = run_of("rsqrt:float32(x=positive[3]).undefined", paddle.target("static"))
    outcome = Outcome(Status.OK, [np.zeros(3, "float32")], misdeclared="the program declares")
    group = CaseGroup.of([result_of(run, run.prepare(), outcome, ())])
    script = failure_of(group, paddle).script.replace("convert_dtype(y.dtype)", '"int8"')
    done = run_script(script)
    assert done.returncode == 1
    assert "the program declares int8[3]" in done.stderr
