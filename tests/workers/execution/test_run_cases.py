import threading
from dataclasses import replace

import pytest

from opfarm_ops.cases import cases_of
from opfarm_ops.vocabulary import CaseClass, Verdict
from opfarm_workers.execution import (
    DeviceFaultError,
    DeviceMemoryError,
    HostFaultError,
    Limits,
    StoppedError,
    cell_plans,
)

CASE_17 = "rsqrt:float32(x=positive[17])"


def test_a_right_kernel_passes_and_keeps_its_worst_error(toy):
    report = toy.run()
    assert report.verdict is Verdict.PASS
    assert len(report.case_ids) > 50
    assert 0 < report.worst_error < 1
    assert (report.kernels, report.failures, report.reason) == (["rsqrt"], [], "")


def test_a_crash_costs_one_case(toy):
    every_case = toy.run().case_ids
    toy.plant("rsqrt crashes_on_17")
    report = toy.run()
    assert report.case_ids == every_case
    assert report.not_passed == {CASE_17: Verdict.CRASH}
    [failure] = report.failures
    assert failure.confirmed
    assert "SIGSEGV" in failure.summary
    assert "last words" in failure.output


def test_a_hang_costs_one_case_and_is_confirmed_under_a_longer_timer(toy):
    toy.plant("rsqrt hangs_on_17")
    report = toy.run(timeout=0.5, budget=0.001)
    assert report.not_passed == {CASE_17: Verdict.TIMEOUT}
    assert report.failures[0].confirmed
    assert "1.5 s" in report.failures[0].summary


def test_a_kernel_that_was_only_slow_passes_with_a_remark(toy):
    toy.plant("rsqrt slow_once")
    report = toy.run(timeout=0.5)
    assert (report.verdict, report.failures) == (Verdict.PASS, [])
    assert f"{CASE_17} outran its timer once" in report.reason


def test_a_kernel_that_always_hangs_does_not_cost_a_timer_for_every_case(toy):
    toy.plant("rsqrt always_hangs")
    report = toy.run(timeout=0.1, budget=0)
    assert report.verdict is Verdict.TIMEOUT
    assert report.counts == {Verdict.TIMEOUT: 8, Verdict.ERROR: len(report.case_ids) - 8}
    assert report.reason.startswith("not run")


def test_a_dtype_with_no_kernel_lists_every_case_but_runs_few(toy):
    every_case = toy.run().case_ids
    toy.plant("rsqrt no_kernel")
    report = toy.run()
    assert report.counts == {Verdict.UNSUPPORTED: len(every_case)}
    assert report.case_ids == every_case
    assert report.reason.startswith("no_kernel")
    assert (toy.folder / "refused").stat().st_size < len(every_case) / 4


def test_a_missing_kernel_does_not_hide_a_form_of_the_call_that_runs_wrongly(toy):
    toy.plant("rsqrt no_kernel_but_for_scalars")
    assert toy.run().not_passed["rsqrt:float32(x=positive[()])"] is Verdict.FAIL


def test_an_invalid_call_that_raises_is_no_pass_where_nothing_valid_runs(toy):
    toy.plant("reshape no_kernel")
    report = toy.run("reshape")
    assert any(case_id.endswith(".raises") for case_id in report.case_ids)
    assert set(report.counts) == {Verdict.UNSUPPORTED}


def test_an_invalid_call_must_raise(toy):
    assert toy.run("add").verdict is Verdict.PASS
    toy.plant("add accepts_anything")
    failures = {failure.cause: failure for failure in toy.run("add").failures}
    assert failures["accepts an invalid call"].case_id.endswith(".raises")


def test_a_fallback_names_the_kernel(toy):
    toy.plant("rsqrt falls_back")
    report = toy.run()
    assert set(report.counts) == {Verdict.FALLBACK}
    assert "toy_on_host" in report.reason


def test_a_prim_cell_exists_only_where_the_program_was_decomposed(toy):
    [report] = toy.run_all("add", "multiply", mode="prim")
    assert (report.op, report.verdict) == ("multiply", Verdict.PASS)


def test_a_mode_that_the_release_lacks_has_no_cells(toy):
    assert toy.run_all("add", mode="static") == []


def test_failures_come_ordinary_first(toy):
    toy.plant("rsqrt drops_nan", "rsqrt wrong_tail")
    report = toy.run()
    assert report.failures[0].case_class is CaseClass.ORDINARY
    assert report.failures[0].cause == "wrong values"
    assert report.failing_classes == list(CaseClass)


def test_repeated_cases_run_three_times_in_the_cell_that_they_belong_to(toy):
    toy.plant("rsqrt wrong_tail")
    shrunk, right = "rsqrt:float32(x=const(2.0)[19])", "rsqrt:float32(x=positive[2])"
    [rsqrt] = toy.run_all("rsqrt", "add", repeat=[shrunk, right, "nonsense"], budget=0)
    assert rsqrt.repeats == {shrunk: [Verdict.FAIL] * 3, right: [Verdict.PASS] * 3}
    assert rsqrt.case_ids == [shrunk, right]


def test_a_runner_killed_from_outside_changes_no_verdict(toy):
    toy.plant("rsqrt killed_once")
    assert toy.run().not_passed == {}


def test_a_host_that_keeps_killing_runners_hands_the_shard_back(toy):
    toy.plant("rsqrt always_killed")
    with pytest.raises(HostFaultError, match="keeps ending runners"):
        toy.run()


@pytest.mark.parametrize("bug", ["finds_the_disk_full", "aborts_on_a_full_disk"])
def test_a_disk_that_was_full_only_during_the_call_blames_no_kernel(toy, bug):
    toy.plant(f"rsqrt {bug}")
    with pytest.raises(HostFaultError, match="No space left"):
        toy.run()


def test_lack_of_host_memory_is_an_error_of_one_case(toy):
    toy.plant("rsqrt exhausts_memory_on_17")
    report = toy.run()
    assert (report.not_passed, report.failures) == ({CASE_17: Verdict.ERROR}, [])
    assert report.reason.startswith("out_of_memory")


def test_a_case_that_exhausts_a_second_chip_too_costs_only_itself(toy_chip, monkeypatch):
    toy_chip.plant("rsqrt exhausts_memory_on_17")
    monkeypatch.setattr(toy_chip.backend(), "is_retry", True)
    assert toy_chip.run().not_passed == {CASE_17: Verdict.ERROR}


@pytest.mark.parametrize(
    ("bug", "error"),
    [
        ("exhausts_memory_on_17", DeviceMemoryError),
        ("chip_fault", DeviceFaultError),
        ("kills_the_chip", DeviceFaultError),
    ],
)
def test_a_chips_trouble_moves_the_shard_and_blames_no_kernel(toy_chip, bug, error):
    toy_chip.plant(f"rsqrt {bug}")
    with pytest.raises(DeviceFaultError) as raised:
        toy_chip.run()
    assert raised.type is error


def test_stopping_interrupts_a_hung_kernel(toy):
    toy.plant("rsqrt always_hangs")
    stop = threading.Event()
    threading.Timer(0.2, stop.set).start()
    with pytest.raises(StoppedError):
        toy.run(stop=stop, timeout=500)


def test_an_op_whose_reference_raises_is_an_error_and_spoils_no_other(toy, monkeypatch):
    def cases_with_a_broken_rsqrt(op, *arguments):
        broken = replace(op, reference=lambda x: 1 / 0) if op.name == "rsqrt" else op
        return cases_of(broken, *arguments)

    monkeypatch.setattr(cell_plans, "cases_of", cases_with_a_broken_rsqrt)
    unknown, rsqrt, add = toy.run_all("rsqrt", "no_such_op", "add")
    assert set(rsqrt.counts) == set(unknown.counts) == {Verdict.ERROR}
    assert "ZeroDivisionError" in rsqrt.reason
    assert add.verdict is Verdict.PASS


def test_timers_depend_on_the_kind_of_device_unless_set(monkeypatch):
    monkeypatch.delenv("OPFARM_KERNEL_TIMEOUT", raising=False)
    assert Limits.of("npu").kernel_timeout > 60 > Limits.of("cpu").kernel_timeout
    monkeypatch.setenv("OPFARM_KERNEL_TIMEOUT", "2.5")
    assert Limits.of("npu").kernel_timeout == 2.5
