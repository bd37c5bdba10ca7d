"""A failure says which kernels it ran, whose it is and how bad. `toy` is the chip's CPU."""

import pytest

from opfarm_ops.vocabulary import Verdict
from opfarm_workers.execution import HostFaultError


def test_a_case_that_is_right_on_the_cpu_is_the_devices(toy_chip):
    toy_chip.plant("rsqrt wrong_tail")
    assert {each.blame for each in toy_chip.run().failures} == {"device"}


@pytest.mark.parametrize("bug", ["wrong_tail", "crashes_on_17", "stale_after_17", "widens"])
def test_a_case_that_the_cpu_fails_alike_is_the_frameworks(toy, toy_chip, bug):
    toy.plant(f"rsqrt {bug}")
    toy_chip.plant(f"rsqrt {bug}")
    assert {each.blame for each in toy_chip.run().failures} == {"framework"}


def test_another_wrong_value_in_the_elements_that_the_cpu_misses_is_the_frameworks(toy, toy_chip):
    toy.plant("rsqrt nan_near_5")
    toy_chip.plant("rsqrt infinite_near_5")
    assert {each.blame for each in toy_chip.run().failures} == {"framework"}


def test_corrupted_memory_is_controlled_with_as_many_calls_as_it_needs(toy, toy_chip):
    toy.plant("rsqrt corrupts_heap_on_17")
    toy_chip.plant("rsqrt corrupts_heap_on_17")
    [failure] = toy_chip.run().failures
    assert (failure.cause, failure.blame, failure.kernel) == (
        "corrupts memory",
        "framework",
        "rsqrt",
    )


def test_the_frameworks_bug_does_not_hide_the_devices_in_the_same_cell(toy, toy_chip):
    toy.plant("rsqrt wrong_near_5")
    toy_chip.plant("rsqrt wrong_near_5", "rsqrt wrong_tail")
    inherited = set(toy.run().not_passed)
    failures = toy_chip.run().failures
    own = {case for each in failures if each.blame == "device" for case in each.case_ids}
    assert inherited
    assert own == {case for each in failures for case in each.case_ids} - inherited


@pytest.mark.parametrize("on_cpu", ["rsqrt no_kernel", "rsqrt slightly_off", "rsqrt widens"])
def test_a_cpu_that_lacks_the_kernel_or_fails_otherwise_tells_nothing(toy, toy_chip, on_cpu):
    toy.plant(on_cpu)
    toy_chip.plant("rsqrt garbage")
    failures = toy_chip.run().failures
    assert max(failures, key=lambda each: len(each.case_ids)).blame is None


def test_a_disk_that_is_full_during_the_control_hands_the_shard_back(toy, toy_chip):
    toy.plant("rsqrt finds_the_disk_full")
    toy_chip.plant("rsqrt wrong_tail")
    with pytest.raises(HostFaultError, match="No space left"):
        toy_chip.run()


def test_a_smaller_case_that_shows_the_frameworks_bug_does_not_excuse_the_devices(toy, toy_chip):
    toy.plant("rsqrt first_is_off")
    toy_chip.plant("rsqrt first_is_off", "rsqrt off_where_long")
    assert {each.blame for each in toy_chip.run().failures} >= {"framework", None}


def test_the_control_changes_no_verdict_and_starts_nothing_while_all_is_right(toy, toy_chip):
    toy.plant("rsqrt always_crashes")
    assert toy_chip.run().verdict is Verdict.PASS
    assert toy.starts == 0


def test_failures_in_different_kernels_of_one_cell_are_told_apart(toy):
    toy.plant("expand garbage")
    report = toy.run("add")
    assert {frozenset(k.name for k in each.kernels) for each in report.failures} == {
        frozenset({"add", "expand"})
    }
    passed = {count.kernel.name: count.passed for count in report.kernel_counts}
    assert passed["add"] > 10 * passed.get("expand", 0)


@pytest.mark.parametrize(
    ("bug", "severity"),
    [("crashes_on_17", "critical"), ("garbage", "major"), ("drops_nan", "minor")],
)
def test_severity(toy, bug, severity):
    toy.plant(f"rsqrt {bug}")
    assert toy.run().failures[0].severity == severity
