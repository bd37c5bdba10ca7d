import json
import math

import pytest

from opfarm_models.symptoms import is_off_scale
from opfarm_ops.vocabulary import Verdict


def case(size):
    return f"rsqrt:float32(x=positive[{size}])"


def attempts_of(failure):
    return [(attempt.how, attempt.verdict) for attempt in failure.attempts]


def test_a_wrong_tail_is_confirmed_shrunk_and_located(toy):
    toy.plant("rsqrt wrong_tail")
    failure = toy.run().failures[0]
    assert failure.confirmed
    assert attempts_of(failure) == [("in the shard", "fail"), ("alone", "fail"), ("alone", "fail")]
    assert {case(17), case(33), case(65603)} <= set(failure.case_ids)
    assert failure.inputs[0].shape == [17]
    assert "the last of 17 elements" in failure.summary
    assert failure.error_map.tiles == [[0] * 16 + [1]]
    assert ", 7.0]" in failure.got[0].values
    assert failure.call == "paddle.rsqrt(x)"


def test_a_failure_shrinks_to_the_value_that_causes_it(toy):
    toy.plant("rsqrt wrong_near_5")
    [failure] = toy.run().failures
    assert failure.case_id not in failure.case_ids
    assert failure.inputs[0].shape == [1]
    assert 5.01 < json.loads(failure.inputs[0].values)[0] < 5.1


def test_a_failure_of_one_element_keeps_the_errors_of_its_original_case(toy):
    toy.plant("rsqrt wrong_near_5")
    [failure] = toy.run().failures
    original = failure.error_map.original
    assert failure.error_map.tiles == [[1]]
    assert original.case_id in failure.case_ids
    assert 0 < original.wrong < math.prod(original.shape)
    assert f"of {math.prod(original.shape)} elements" in original.region
    assert {bool(share) for row in original.tiles for share in row} == {True, False}


@pytest.mark.parametrize(
    ("bug", "expected"), [("wrong_near_5", False), ("nan_near_5_and_doubled", True)]
)
def test_a_nan_among_numbers_that_are_far_off_is_off_the_scale(toy, bug, expected):
    toy.plant(f"rsqrt {bug}")
    report = toy.run()
    assert {failure.cause for failure in report.failures} == {"wrong values"}
    assert is_off_scale(Verdict.FAIL, report.worst_error, report.failures) is expected


@pytest.mark.parametrize(
    ("bug", "cause"),
    [
        ("flattens", "wrong shape"),
        ("widens", "wrong dtype"),
        ("overwrites_input", "changes an input"),
        ("raises_when_empty", "raises ValueError: size _ is invalid for shape _"),
    ],
)
def test_cases_that_fail_alike_make_one_group(toy, bug, cause):
    toy.plant(f"rsqrt {bug}")
    report = toy.run()
    [failure] = report.failures
    assert (failure.cause, failure.confirmed) == (cause, True)
    assert len(failure.case_ids) > 1
    assert set(failure.case_ids) == set(report.not_passed)


def test_a_failure_that_needs_an_earlier_case_names_only_that_one(toy):
    toy.plant("rsqrt stale_after_17")
    report = toy.run()
    assert report.not_passed == {case(129): Verdict.FAIL}
    [failure] = report.failures
    assert (failure.depends_on, failure.confirmed) == ([case(17)], True)
    assert ("alone", "pass") in attempts_of(failure)
    assert attempts_of(failure)[-1] == ("after its predecessors", "fail")


def test_a_case_that_both_passes_and_fails_is_flaky(toy):
    toy.plant("rsqrt wrong_every_other_time")
    report = toy.run()
    assert report.not_passed == {case(17): Verdict.FLAKY}
    assert [verdict for _, verdict in attempts_of(report.failures[0])] == ["fail", "pass", "fail"]


def test_a_flaky_case_does_not_hide_a_steady_failure_in_its_group(toy):
    toy.plant("rsqrt wrong_once_on_2_and_always_on_129")
    report = toy.run()
    assert report.not_passed == {case(2): Verdict.FLAKY, case(129): Verdict.FAIL}
    steady, flaky = report.failures
    assert (steady.confirmed, flaky.confirmed) == (True, False)
    assert flaky.got


def test_a_corrupt_heap_is_blamed_on_the_case_that_corrupted_it(toy):
    toy.plant("rsqrt corrupts_heap_on_17")
    report = toy.run()
    assert report.not_passed == {case(17): Verdict.CRASH}
    [failure] = report.failures
    assert (failure.cause, failure.depends_on) == ("corrupts memory", [case(17)])


def test_a_real_crash_does_not_condemn_the_victim_of_a_corrupt_heap(toy):
    toy.plant("rsqrt corrupts_heap_on_17", "rsqrt crashes_on_2")
    assert toy.run().not_passed == {case(2): Verdict.CRASH, case(17): Verdict.CRASH}


def test_a_crash_shrinks(toy):
    toy.plant("rsqrt crashes_past_5000")
    [failure] = toy.run().failures
    assert 5000 < math.prod(failure.inputs[0].shape) < 7000


def test_what_the_budget_leaves_is_reported_as_unconfirmed(toy):
    toy.plant("rsqrt wrong_tail")
    report = toy.run(budget=1e-9)
    assert report.verdict is Verdict.FAIL
    assert not any(failure.confirmed for failure in report.failures)
    assert all(failure.script and failure.got for failure in report.failures)
