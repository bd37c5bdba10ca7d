"""Named cases of a model's size: the memory limit, the timers, and large failures."""

import threading

import numpy as np
import psutil
import pytest

from benchmarks.model_sizes import CALLS
from opfarm_models.messages.workers import CaseWork
from opfarm_ops.catalog import load_catalog
from opfarm_ops.named_cases import cell_of, named_case
from opfarm_ops.vocabulary import CaseClass, Level, Verdict
from opfarm_runner.protocol import Call
from opfarm_workers.execution import failure_reports, run_work
from opfarm_workers.execution.limits import timeout_for
from opfarm_workers.runners import process
from opfarm_workers.settings import WorkerSettings

SMALL, LARGE = "rsqrt:float32(x=positive[3])", "rsqrt:float32(x=positive[1025,1025])"


def run(toy, *ids, repeat=False, **limits):
    cell = cell_of(named_case(ids[0], load_catalog()), "eager")
    which = {"repeat": ids} if repeat else {"named": ids, "only_named": True}
    work = CaseWork(cells=[cell], level=Level.SMOKE, seed=0, classes=list(CaseClass), **which)
    [report] = run_work(work, toy.backend(**limits), threading.Event())
    return report


@pytest.mark.parametrize(
    ("case", "needs"),
    [
        ("add:float32(x=normal[32000,4096],y=normal[4096])", "at least 3 GiB"),
        ("add:float32(x=normal[3000,1],y=normal[3000])", "at least 0.5 GiB"),
        ("add:float32(x=normal[30000,1],y=normal[30000])", "more than 0.3 GiB"),
        ("add:float32(x=normal[100000,2].padded(65536),y=normal[2])", "at least 146.5 GiB"),
    ],
    ids=["by its inputs", "by its outputs", "by its reference", "by its gaps"],
)
def test_a_case_past_the_limit_is_not_run_and_the_others_are(toy, case, needs):
    other = "add:float32(x=normal[3],y=normal[3])"
    report = run(toy, case, other, memory=int(0.3 * 2**30))
    assert (report.not_passed, report.failures) == ({case: Verdict.ERROR}, [])
    assert report.symptoms[case][0].reason.startswith(f"not run: needs {needs} of memory")


def test_a_retest_on_a_smaller_worker_keeps_to_its_limit_too(toy):
    assert run(toy, LARGE, repeat=True, memory=2**24).repeats == {LARGE: [Verdict.ERROR] * 3}


def test_a_runner_that_outgrows_the_limit_is_an_error_and_no_crash(toy):
    toy.plant("rsqrt takes_a_gibibyte")
    report = run(toy, SMALL, memory=2**29)
    assert (report.not_passed, report.failures) == ({SMALL: Verdict.ERROR}, [])
    assert report.reason.startswith("out_of_memory")


def test_a_right_answer_may_be_larger_than_any_unexpected_reply(toy, monkeypatch):
    monkeypatch.setattr(process, "MAX_ARRAY_BYTES", 2**20)
    monkeypatch.setattr(process, "MAX_BATCH_OUTPUT_BYTES", 2**20)
    assert run(toy, LARGE).verdict is Verdict.PASS


def test_a_large_failure_is_shrunk_to_one_with_a_script(toy):
    toy.plant("rsqrt wrong_tail")
    [failure] = run(toy, LARGE).failures
    assert named_case(failure.case_id, load_catalog()).size == 1025
    assert (failure.confirmed, LARGE in failure.case_ids) == (True, True)
    assert toy.run_script(failure.script).returncode


def test_a_failure_that_stays_large_says_why_it_has_no_script(toy, monkeypatch):
    monkeypatch.setattr(failure_reports, "_MOST_SCRIPTED_BYTES", 2**20)
    toy.plant("rsqrt wrong_tail")
    [failure] = run(toy, LARGE, budget=0).failures
    assert (failure.script, failure.summary.endswith("its inputs take 4 MiB")) == ("", True)


def test_the_kill_timer_grows_with_a_models_tensors():
    def timer(*shape):
        return timeout_for(Call("x", {"x": np.broadcast_to(0, shape)}), "cpu", 20)

    assert (timer(999, 1000), timer(32000, 4096), timer(10**6, 10**6)) == (20, 544, 1820)


def test_a_hosts_slots_share_half_of_its_memory_unless_the_limit_is_set(monkeypatch):
    share = WorkerSettings().shared_among(4).case_memory_gb
    assert share * 2**30 * 8 == pytest.approx(psutil.virtual_memory().total)
    monkeypatch.setenv("OPFARM_CASE_MEMORY_GB", "2.5")
    assert WorkerSettings().shared_among(4).case_memory_gb == 2.5


@pytest.mark.parametrize("name", CALLS)
def test_the_largest_calls_of_real_models_have_ids(name):
    assert named_case(CALLS[name], load_catalog()).id == CALLS[name]
