import pytest

from opfarm_api.jobs.cases.attempts import is_chips_fault
from opfarm_ops.vocabulary import Verdict
from tests.support.scripted import ONE_CELL

PASS, FAIL, CRASH, ERROR = Verdict.PASS, Verdict.FAIL, Verdict.CRASH, Verdict.ERROR


@pytest.mark.parametrize(
    ("first", "second", "found"),
    [
        ([FAIL] * 3, [FAIL] * 3, False),
        ([FAIL, CRASH, FAIL], [PASS] * 3, True),
        ([FAIL] * 3, [PASS, FAIL, PASS], False),
        ([FAIL, PASS, FAIL], [PASS] * 3, False),
        ([FAIL], [PASS] * 3, False),
        ([FAIL] * 3, [PASS, ERROR, PASS], False),
        ([FAIL] * 3, [], False),
    ],
)
def test_a_chip_is_blamed_only_for_three_of_three_on_both_sides(first, second, found):
    assert is_chips_fault(first, second) is found


@pytest.fixture
def chips(api):
    return api.device("a:chip0"), api.device("a:chip1")


def fail_on_first(api, chips, **spec):
    first, second = chips
    job = api.submit("rsqrt", **ONE_CELL, **spec)
    first.work({"a": "fail"})
    assert api.job(job)["state"] == "running"
    lease = second.claim()
    assert lease["work"]["repeat"] == ["a"]
    return job, lease


def test_a_failure_that_repeats_on_another_chip_is_the_kernels(api, chips):
    job, lease = fail_on_first(api, chips)
    chips[1].report(lease, {"a": "fail"}, repeats={"a": ["fail"] * 3})
    (result,) = api.results(job)
    assert (result["verdict"], api.job(job)["conclusion"]) == ("fail", "failure")
    assert len(result["failures"][0]["attempts"]) == 6
    assert {device["health"] for device in api.devices().values()} == {"healthy"}


def test_a_bad_chip_is_quarantined_until_that_case_passes_on_it(api, chips):
    bad, good = chips
    job, lease = fail_on_first(api, chips)
    good.report(lease, repeats={"a": ["pass"] * 3})
    assert bad.claim() is None
    good.work()

    (result,) = api.results(job)
    assert (result["verdict"], result["device"]["id"], result["failures"]) == ("pass", good.id, [])
    assert api.job(job)["conclusion"] == "success"
    assert bad.heartbeat()["probe"]["work"]["repeat"] == ["a"]

    api.post(f"/devices/{bad.id}/resume")
    bad.post("/register", bad.registration)
    assert api.devices()[bad.id]["health"] == "quarantined"
    bad.heartbeat(probe_passed=True)
    assert api.devices()[bad.id]["health"] == "healthy"


def test_any_other_mix_is_flaky_and_listed_with_its_rate(api, chips):
    chips[0].run()
    job, lease = fail_on_first(api, chips)
    chips[1].report(lease, repeats={"a": ["pass", "fail", "pass"]})
    assert api.job(job)["counts"] == {"flaky": 1}
    assert api.devices()[chips[0].id]["health"] == "healthy"
    (cell,) = api.items("/flaky")
    assert (cell["flaky"], cell["runs"], cell["rate"]) == (1, 2, 0.5)


def test_another_chips_pass_does_not_stand_in_for_a_device_named_by_id(api, chips):
    job, lease = fail_on_first(api, chips, devices=[chips[0].id])
    chips[1].report(lease, repeats={"a": ["pass"] * 3})
    assert api.job(job)["conclusion"] == "error"


def test_the_failure_stands_if_the_other_chip_leaves(api, chips):
    job = api.submit("rsqrt", **ONE_CELL)
    chips[0].work({"a": "fail"})
    chips[1].post("/goodbye", {"device": chips[1].id})
    api.sweep()
    assert api.job(job)["conclusion"] == "failure"


def test_the_cpu_slots_of_one_host_are_one_chip(sqlite_api):
    first = sqlite_api.device("a:cpu0", kind="cpu")
    sqlite_api.device("a:cpu1", kind="cpu")
    assert first.run({"a": "fail"})["state"] == "done"
