"""The gate's promises hold in random histories. A test that fails prints its history."""

import pytest

from tests.api.gate.history import History
from tests.api.gate.truth import Cell, Outcome, newest_outcomes

STEPS = 25
RED = {"fail", "crash", "timeout", "flaky"}


@pytest.mark.parametrize(
    ("database_kind", "seed"),
    [*(("sqlite", n) for n in range(12)), *(("postgresql", n) for n in range(12, 14))],
)
def test_the_gate_keeps_its_promises(api, seed):
    history = History(api, seed)
    for job in history.play(STEPS):
        check_matrix(history)
        check_only_suspects_are_repeated(job, history.known)
        if job.view["state"] == "done":
            check_nothing_is_left_out(job)
            check_no_success_when_broken(job, history.known)
            check_success_when_no_worse(job)
            check_comparison(job, api.results(job.id))
    assert any(job.view["conclusion"] for job in history.jobs.values())


def is_worse(job, case):
    now, before = job.build.outcome(case), job.base.outcome(case)
    return now > before and not (now.is_absent and before.is_absent)


def is_newly_broken(job, case, outcome):
    if not job.base:
        return outcome > Outcome.RACE
    if not outcome.is_absent:
        return outcome.is_fault and is_worse(job, case)
    # Coverage is lost only if the baseline had it. Most absent kernels were never there.
    passed = (each for each, before in newest_outcomes(job.base_runs).items() if not before)
    return is_worse(job, case) and any(each.is_like(case) for each in passed)


def check_no_success_when_broken(job, known):
    broken = {
        case.id: outcome
        for case, outcome in job.ran_with_earlier_jobs.items()
        if is_newly_broken(job, case, outcome)
        and not any(entry.covers(case, outcome) for entry in known)
        # With nothing to compare with, an entry covers its causes in every case.
        and (job.base or not any(entry.has_cause(case, outcome) for entry in known))
    }
    assert job.view["conclusion"] != "success" or not broken, (job.id, broken)


def check_success_when_no_worse(job):
    if job.base and not any(is_worse(job, case) for case in job.ran):
        allowed = {"success"} if Outcome.PASS in job.ran.values() else {"success", "error"}
        assert job.view["conclusion"] in allowed, (job.id, job.view["reason"])


def check_nothing_is_left_out(job):
    assert job.ran_with_earlier_jobs.keys() == job.asked_for, job.id


def check_only_suspects_are_repeated(job, known):
    for case in job.repeated:
        # A cell that has gone is tried with the cases that the baseline had in it.
        if job.build.outcome(case) is Outcome.NO_CELL:
            continue
        outcome = job.ran_with_earlier_jobs[case]
        assert outcome is not Outcome.PASS, (job.id, case.id)
        if outcome.is_fault:
            assert not any(entry.covers(case, outcome) for entry in known), (job.id, case.id)
        if job.base and outcome > Outcome.RACE:
            newest = max(run.commit for run in job.base_runs)
            assert (newest, case, outcome) not in job.base_runs, (job.id, case.id)


def check_comparison(job, results):
    if not job.spec["baseline"]:
        return
    totals = job.view["comparison"]
    ran = {case: outcome for case, outcome in job.ran.items() if outcome is not Outcome.NO_CELL}
    assert min(totals.values()) >= 0, (job.id, totals)
    assert sum(totals.values()) == sum(result["cases"] for result in results), (job.id, totals)
    assert sum(totals.values()) - totals["not_run"] == len(ran), (job.id, totals)
    before = newest_outcomes(run for run in job.base_runs if run.outcome is not Outcome.NO_CELL)
    fixed = [c for c, now in ran.items() if not now and before.get(c, Outcome.PASS).is_fault]
    assert totals["fixed"] <= len(fixed), (job.id, totals)


def check_matrix(history):
    entries = history.api.items("/matrix", branch="main")
    shown = {Cell(entry["op"], entry["dtype"]) for entry in entries if entry["verdict"] in RED}
    ran = [run for run in history.runs if run.outcome is not Outcome.NO_CELL]
    failing = {case for case, outcome in newest_outcomes(ran).items() if outcome.is_fault}
    ran_at = {run.case: run.commit for run in sorted(ran, key=lambda run: run.commit)}
    # A cell that has gone since then ran no case. It may be shown as gone, or as it last ran.
    gone = [run for run in history.runs if run.outcome is Outcome.NO_CELL]
    still_there = {
        case.cell
        for case in failing
        if not any(run.case.cell == case.cell and run.commit >= ran_at[case] for run in gone)
    }
    assert still_there <= shown <= {case.cell for case in failing}
