"""Each group of crashes or hangs has one native stack."""

import threading

import pytest

from opfarm_models.messages.workers import CaseWork
from opfarm_ops.vocabulary import CaseClass, CellSpec, Check, DType, Level
from opfarm_workers.execution import Backend, Limits, run_work
from opfarm_workers.runners import process
from tests.support.standin import StandIn

pytestmark = pytest.mark.usefixtures("with_eu_stack")


@pytest.fixture(scope="module")
def standin(tmp_path_factory):
    return StandIn(tmp_path_factory.mktemp("standin"))


@pytest.fixture(scope="module")
def launcher(standin):
    with standin.launcher() as launcher:
        yield launcher


@pytest.fixture
def stacks_read(monkeypatch):
    read, real = [], process.stack_of_crash
    monkeypatch.setattr(process, "stack_of_crash", lambda *args: read.append(1) or real(*args))
    return read


def run_rsqrt(launcher, places, timeout):
    cells = [CellSpec("rsqrt", "", DType(dtype), mode, Check.FORWARD) for dtype, mode in places]
    work = CaseWork(cells=cells, level=Level.SMOKE, seed=0, classes=[CaseClass.ORDINARY])
    backend = Backend(launcher, "host/0", "standin", limits=Limits(timeout, 0))
    return run_work(work, backend, threading.Event())


def assert_in_rsqrt(failure):
    own = [(frame.library, frame.function) for frame in failure.stack if frame.in_plugin]
    assert own[:2] == [("libstandin.so", f"standin::{name}") for name in ("Fill", "RsqrtKernel")]
    assert any(frame.library == "libpaddle.so" and not frame.in_plugin for frame in failure.stack)
    assert "no native stack" not in failure.output


def test_a_paddle_kernels_crash_has_one_site_in_every_dtype_and_mode(
    launcher, standin, stacks_read
):
    standin.mend()
    standin.plant("rsqrt", "crash")
    places = [("float32", "eager"), ("float16", "static"), ("float64", "legacy")]
    reports = run_rsqrt(launcher, places, timeout=60)
    for report in reports:
        [failure] = report.failures
        assert (failure.verdict, failure.crash_site) == ("crash", "standin::Fill")
        assert_in_rsqrt(failure)
    assert len(stacks_read) == len(reports) == 3 < sum(len(each.case_ids) for each in reports)


def test_a_paddle_kernels_hang_has_its_stack_in_static_mode(launcher, standin):
    standin.mend()
    standin.plant("rsqrt", "hang")
    [report] = run_rsqrt(launcher, [("float16", "static")], timeout=5)
    [failure] = report.failures
    assert failure.verdict == "timeout"
    assert_in_rsqrt(failure)


def test_where_runners_start_slowly_the_first_crash_is_read(toy_chip, stacks_read):
    toy_chip.plant("rsqrt crashes_on_17")
    [failure] = toy_chip.run().failures
    assert len(stacks_read) == len(failure.case_ids)
    assert failure.output.endswith("no native stack: every frame was Python's or the system's")


def test_corrupted_memory_has_no_stack(toy, stacks_read):
    toy.plant("rsqrt corrupts_heap_on_17")
    [failure] = toy.run().failures
    assert (failure.cause, failure.stack, stacks_read) == ("corrupts memory", [], [])
    assert "stack" not in failure.output
