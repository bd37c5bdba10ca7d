"""Timing on the real runtimes. No test here compares two measured times."""

import threading

import numpy as np
import pytest

from benchmarks.local import local_backend
from opfarm_models.messages.timings import Speed
from opfarm_models.messages.workers import CaseWork, TimingWork
from opfarm_ops.catalog import load_catalog
from opfarm_ops.named_cases import cell_of, named_case
from opfarm_ops.vocabulary import CaseClass, Level, Verdict
from opfarm_runner.protocol import Call, Turn
from opfarm_workers.execution import limits
from opfarm_workers.runners import Runner
from opfarm_workers.timing.shards import time_work
from tests.support.standin import StandIn

RSQRT = "rsqrt:float32(x=positive[8,8])"
ADD = "add:float32(x=normal[8,8],y=normal[8,8])"


def timed(backend, *ids, mode="eager", baseline=""):
    cells = dict.fromkeys(cell_of(named_case(each, load_catalog()), mode) for each in ids)
    named = {"named": ids, "only_named": True, "classes": list(CaseClass)}
    cases = CaseWork(cells=list(cells), level=Level.STANDARD, seed=0, **named)
    work = TimingWork(cases=cases, threshold=1.2, comparisons=len(ids))
    reports = {each.case: each for each in time_work(work, backend, baseline, threading.Event())}
    return [reports[each] for each in ids]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    plugin = StandIn(tmp_path_factory.mktemp("plugin"))
    with plugin.backend() as backend:
        yield plugin, backend


@pytest.fixture
def plugin(shared):
    shared[0].mend()
    return shared[0]


@pytest.fixture
def backend(shared, plugin):
    return shared[1]


def test_work_that_the_device_has_only_queued_is_timed(plugin, backend):
    plugin.plant("rsqrt", "queued")
    [report] = timed(backend, RSQRT)
    assert report.seconds >= 0.005
    assert (report.bytes, report.operations) == (2 * 64 * 4, None)


def test_a_gradient_is_timed_without_its_forward_kernel(plugin, backend):
    x = np.ones(4, np.float32)
    call = Call("paddle.rsqrt(x)", {"x": x}, wrt=["x"], upstream=[x], turn=Turn())
    with backend.fresh_runner() as runner:
        runner.run([call], 120)
        plugin.plant("rsqrt", "crash")
        plugin.plant("rsqrt_grad", "queued")
        [outcome] = runner.run([Call("", turn=Turn(calls=2))], 120)
    assert outcome.nanoseconds >= 10**7
    assert not outcome.output, "the log of kernels is still on"


def test_only_a_right_answer_from_the_device_is_timed(plugin, backend):
    plugin.plant("rsqrt", "wrong")
    reports = timed(backend, RSQRT, ADD.replace("add", "subtract"), f"{ADD}.inplace(x)", ADD)
    assert [(each.verdict, bool(each.seconds)) for each in reports] == [
        (Verdict.FAIL, False),
        (Verdict.FALLBACK, False),
        (Verdict.PASS, False),
        (Verdict.PASS, True),
    ]
    assert "overwrites its input" in reports[2].reason


def test_a_models_call_has_as_long_to_be_timed_as_to_be_judged(backend, monkeypatch):
    timeouts, run = [], Runner.run

    def noting_timeout(runner, calls, timeout, *more):
        timeouts.append(timeout)
        return run(runner, calls, timeout, *more)

    monkeypatch.setattr(Runner, "run", noting_timeout)
    monkeypatch.setattr(limits, "_SECONDS_PER_MILLION_ELEMENTS", 1000)
    [report] = timed(backend, "rsqrt:float32(x=positive[1000,1000])")
    assert report.seconds
    assert min(timeouts) > 1000


def test_another_mode_says_why_it_has_no_time(backend):
    [report] = timed(backend, RSQRT, mode="static", baseline=backend)
    assert (report.verdict, report.seconds, report.comparison) == (Verdict.PASS, None, None)
    assert "only eager" in report.reason


def test_a_baseline_that_is_wrong_or_missing_leaves_the_speed_unknown(backend, tmp_path):
    (broken := StandIn(tmp_path)).plant("rsqrt", "wrong")
    with broken.backend() as baseline:
        [beside_wrong] = timed(backend, RSQRT, baseline=baseline)
    [alone] = timed(backend, RSQRT, baseline="it is gone")
    for report, why in (
        (beside_wrong, "on the baseline's build it is fail"),
        (alone, "it is gone"),
    ):
        assert report.seconds
        assert (report.comparison.speed, report.comparison.ratio) == (Speed.UNKNOWN, None)
        assert report.comparison.reason.startswith(why)


def test_a_call_that_a_build_refuses_is_tried_on_the_baselines(plugin, backend, tmp_path):
    plugin.plant("rsqrt", "raise_dtype")
    with StandIn(tmp_path).backend() as baseline:
        [report] = timed(backend, RSQRT, baseline=baseline)
    assert (report.verdict, report.baseline_verdict) == (Verdict.UNSUPPORTED, Verdict.PASS)


def test_torch_times_a_product_and_its_gradients():
    forward = "matmul:float32(x=normal[4,8],y=normal[8,16])"
    with local_backend("torch") as backend:
        reports = timed(backend, forward, f"{forward}.grad(x,y)")
    assert all(0 < each.seconds <= each.median_seconds for each in reports)
    assert [each.operations for each in reports] == [1024, 2048]
