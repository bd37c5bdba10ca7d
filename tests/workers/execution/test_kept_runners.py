"""A device whose runners start slowly gives the verdicts of fresh runners, with few starts."""

import os
import signal
import threading
from dataclasses import replace

import pytest

from opfarm_models.messages.workers import CaseWork
from opfarm_ops.vocabulary import CaseClass, CellSpec, Check, DType, Level, Verdict
from opfarm_workers.execution import backend as backend_module
from opfarm_workers.execution import first_pass, run_work, self_test
from opfarm_workers.execution.case_groups import ALONE, ANOTHER_ALONE

OPS = ("rsqrt", "add", "subtract", "multiply", "divide")
CASE_17 = "rsqrt:float32(x=positive[17])"


def findings(reports):
    return {
        report.op: (
            report.not_passed,
            {
                (each.verdict, each.cause, each.confirmed, *each.depends_on)
                for each in report.failures
            },
        )
        for report in reports
    }


def run_smoke(device, ops, dtypes=(DType.FLOAT32,), **fields):
    cells = [CellSpec(op, "", dtype, "eager", Check.FORWARD) for op in ops for dtype in dtypes]
    work = CaseWork(cells=cells, level=Level.SMOKE, seed=0, classes=list(CaseClass), **fields)
    return run_work(work, device.backend(), threading.Event())


def test_a_self_test_and_shards_that_pass_share_one_runner(toy_chip):
    assert self_test(toy_chip.backend()) is None
    for op in OPS:
        assert toy_chip.run(op).verdict is Verdict.PASS
    assert toy_chip.starts == 1


def test_a_runtime_may_ask_for_a_new_process_after_every_call(toy_chip):
    (toy_chip.folder / "one_call_each").touch()
    [report] = run_smoke(toy_chip, ["rsqrt"])
    assert report.verdict is Verdict.PASS


def test_a_runner_is_replaced_before_its_log_grows_without_bound(toy_chip, monkeypatch):
    monkeypatch.setattr(backend_module, "_MOST_CALLS_IN_A_KEPT_RUNNER", 10)
    toy_chip.run_all("rsqrt", "add")
    assert toy_chip.starts == 2


def test_wrong_kernels_are_confirmed_and_shrunk_in_one_fresh_runner(toy, toy_chip):
    bugs = [f"{op} wrong_tail" for op in OPS]
    toy.plant(*bugs)
    toy_chip.plant(*bugs)
    reports = toy_chip.run_all(*OPS)
    assert toy_chip.starts <= 3  # The last is the successor, started ahead.
    assert findings(reports) == findings(toy.run(op) for op in OPS)
    failure = reports[0].failures[0]
    assert failure.inputs[0].shape == [17]
    assert toy_chip.run_script(failure.script).returncode != 0


@pytest.mark.parametrize(
    "bug",
    [
        "stale_after_17",
        "crashes_on_17",
        "corrupts_heap_on_17",
        "raises_when_empty",
        "overwrites_input",
        "wrong_every_other_time",
    ],
)
def test_each_kind_of_failure_gets_the_verdict_of_fresh_runners(toy, toy_chip, bug):
    toy.plant(f"rsqrt {bug}", "add garbage")
    toy_chip.plant(f"rsqrt {bug}", "add garbage")
    expected = findings(toy.run(op) for op in ("rsqrt", "add"))
    assert findings(toy_chip.run_all("rsqrt", "add")) == expected


@pytest.mark.parametrize("also", [(), ("rsqrt garbage",)], ids=["right itself", "wrong itself"])
@pytest.mark.parametrize("shards", [[OPS[:3]], [OPS[:1], OPS[1:3]]], ids=["one shard", "two"])
def test_failures_that_need_another_ops_case_name_it(toy_chip, shards, also):
    victims = [f"{op} wrong_once_spoilt" for op in OPS[1:3]]
    toy_chip.plant("rsqrt spoils_the_process", *also, *victims)
    reports = [report for ops in shards for report in toy_chip.run_all(*ops)]
    for failure in (each for report in reports[1:] for each in report.failures):
        assert (failure.confirmed, failure.depends_on) == (True, [CASE_17])
    # The runner that confirms a wrong rsqrt has not run the case that spoils.
    is_spoilt = len(shards) == 1 or not also
    assert {report.verdict for report in reports[1:]} == {
        Verdict.FAIL if is_spoilt else Verdict.PASS
    }


def test_a_failure_that_passed_afresh_is_flaky_if_no_time_is_left_to_learn_why(toy_chip):
    toy_chip.plant("rsqrt spoils_the_process", "add wrong_once_spoilt")
    _, add = toy_chip.run_all("rsqrt", "add", budget=1e-9)
    assert {failure.verdict for failure in add.failures} == {Verdict.FLAKY}


def test_a_crash_from_an_earlier_shards_damage_names_the_case_that_did_it(toy_chip):
    toy_chip.plant("rsqrt corrupts_heap_for_the_next_op", "add dies_on_a_corrupt_heap")
    assert toy_chip.run("rsqrt").verdict is Verdict.PASS
    [failure] = toy_chip.run("add").failures
    assert (failure.verdict, set(failure.depends_on)) == (Verdict.CRASH, {CASE_17})
    assert failure.summary.startswith(f"{CASE_17} had corrupted memory")
    assert failure.kernel == "rsqrt"


def test_a_kernel_that_always_crashes_costs_a_start_for_each_case_and_few_more(toy_chip):
    toy_chip.plant("rsqrt always_crashes")
    add, *rsqrt = run_smoke(toy_chip, ["add"]) + run_smoke(
        toy_chip, ["rsqrt"], [DType.FLOAT32, DType.FLOAT64]
    )
    assert add.verdict is Verdict.PASS
    assert toy_chip.starts <= sum(len(report.case_ids) for report in rsqrt) + 3
    for report in rsqrt:
        [failure] = report.failures
        assert (set(report.counts), failure.confirmed) == ({Verdict.CRASH}, True)
        assert [each.verdict for each in failure.attempts] == [Verdict.CRASH] * 3


def test_a_crash_that_was_repeated_alone_is_evidence_for_the_ops_other_cells(toy_chip):
    toy_chip.plant("rsqrt crashes_on_17")
    cells = [
        CellSpec("rsqrt", "", d, "eager", Check.FORWARD) for d in (DType.FLOAT32, DType.FLOAT16)
    ]
    work = CaseWork(cells=cells, level=Level.STANDARD, seed=0, classes=list(CaseClass))
    reports = run_work(work, toy_chip.backend(), threading.Event())
    ways = [[each.how for each in report.failures[0].attempts[1:]] for report in reports]
    assert ways == [[ALONE, ALONE], [ALONE, ANOTHER_ALONE]]


def test_an_ops_restarts_are_bounded_and_each_cell_keeps_its_verdict(toy_chip, monkeypatch):
    monkeypatch.setattr(first_pass, "_MOST_SLOW_RESTARTS", 3)
    monkeypatch.setattr(first_pass, "_MOST_SLOW_RESTARTS_IN_AN_OP", 4)
    toy_chip.plant("rsqrt always_crashes")
    dtypes = (DType.FLOAT16, DType.FLOAT32, DType.FLOAT64)
    cells = [CellSpec("rsqrt", "", dtype, "eager", Check.FORWARD) for dtype in dtypes]
    work = CaseWork(cells=cells, level=Level.STANDARD, seed=0, classes=list(CaseClass))
    reports = run_work(work, toy_chip.backend(budget=0), threading.Event())
    assert [report.counts[Verdict.CRASH] for report in reports] == [3, 1, 1]


def test_progress_moves_and_says_why_while_a_kernel_keeps_crashing(toy_chip, monkeypatch):
    toy_chip.plant("rsqrt always_crashes")
    backend, seen = toy_chip.backend(), []
    start = backend.fresh_runner
    monkeypatch.setattr(
        backend, "fresh_runner", lambda: seen.append(replace(backend.progress)) or start()
    )
    run_smoke(toy_chip, ["rsqrt"], [DType.FLOAT32, DType.FLOAT64])
    shares = [each.share for each in seen[:4]]
    assert shares == sorted(set(shares))
    assert seen[2].delay.startswith("rsqrt has ended 2 runners")


def test_a_kept_runner_that_died_while_it_waited_costs_no_case(toy_chip):
    toy_chip.run()
    backend = toy_chip.backend()
    kept = backend.take_runner()
    backend.give_back(kept)
    os.kill(kept.runner.pid, signal.SIGSEGV)
    assert toy_chip.run().not_passed == {}


def test_a_device_that_takes_one_process_gets_no_second(toy_chip, monkeypatch):
    monkeypatch.setattr(toy_chip.launcher, "_device_takes_two", True)
    toy_chip.plant("device takes_one_process", "rsqrt crashes_on_17", "add garbage")
    reports = toy_chip.run_all("rsqrt", "add")
    assert [report.verdict for report in reports] == [Verdict.CRASH, Verdict.FAIL]
    assert all(each.confirmed for report in reports for each in report.failures)


def test_a_spoilt_runner_does_not_fail_the_devices_self_test(toy_chip):
    toy_chip.plant("rsqrt spoils_the_process", *(f"{op} wrong_once_spoilt" for op in OPS[1:]))
    toy_chip.run("rsqrt")
    (toy_chip.folder / "bugs").write_text(
        "\n".join(f"{op} wrong_once_spoilt" for op in (*OPS, "reshape"))
    )
    assert self_test(toy_chip.backend()) is None


def test_a_check_on_another_chip_needs_no_fresh_runner(toy_chip):
    toy_chip.plant("rsqrt wrong_tail")
    cases = [CASE_17, "rsqrt:float32(x=positive[33])"]
    [report] = run_smoke(toy_chip, ["rsqrt"], repeat=cases, shares_runners=True)
    assert report.repeats == {case: [Verdict.FAIL] * 3 for case in cases}
    assert toy_chip.starts == 1


def test_a_case_is_not_shrunk_to_one_that_fails_only_in_a_spoilt_runner(toy_chip):
    toy_chip.plant(
        *("add wrong_tail", "add wrong_once_spoilt"),
        *("rsqrt wrong_tail", "rsqrt spoils_the_process"),
    )
    add, _ = toy_chip.run_all("add", "rsqrt")
    assert add.failures
    for failure in add.failures:
        assert failure.confirmed
        assert toy_chip.run_script(failure.script).returncode != 0


@pytest.mark.parametrize("shares_runners", [False, True], ids=["retest", "on another chip"])
def test_a_failure_is_not_excused_by_a_pass_in_a_used_runner(toy_chip, shares_runners):
    toy_chip.plant("add sets_up_the_process", "rsqrt wrong_unless_set_up")
    toy_chip.run("add")
    [report] = run_smoke(
        toy_chip, ["rsqrt"], repeat=[CASE_17], shares_runners=shares_runners, expects_faults=True
    )
    assert report.repeats == {CASE_17: [Verdict.FAIL] * 3}
