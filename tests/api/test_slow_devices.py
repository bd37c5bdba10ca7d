"""Planning for devices whose runners start slowly, and showing how their shards go."""

import pytest

from tests.support.scripted import ONE_CELL


def ops_of(lease):
    return {cell["op"] for cell in lease["work"]["cells"]}


@pytest.mark.parametrize(
    ("starts_slowly", "expected"),
    [(True, [{"add", "rsqrt"}, {"sum"}]), (False, [{"add"}, {"rsqrt"}, {"sum"}])],
)
def test_a_familys_ops_share_a_shard_only_where_a_start_is_costly(
    sqlite_api, starts_slowly, expected
):
    device = sqlite_api.device(starts_slowly=starts_slowly)
    sqlite_api.submit("add", "sum", "rsqrt", **ONE_CELL)
    shards = []
    while lease := device.claim():
        shards.append(ops_of(lease))
        device.report(lease)
    assert sorted(shards, key=sorted) == expected


def test_an_op_that_cannot_be_run_does_not_cost_the_rest_of_its_shard(api):
    device = api.device(starts_slowly=True)
    job = api.submit("add", "rsqrt", **ONE_CELL)
    while lease := device.claim():
        if "rsqrt" in ops_of(lease):
            device.hand_back(lease, "device_fault", "out of memory")
        else:
            device.report(lease)
    assert {each["op"]: each["verdict"] for each in api.results(job)} == {
        "add": "pass",
        "rsqrt": "error",
    }
    assert (api.job(job)["conclusion"], api.job(job)["progress"]) == ("error", 1)


def test_each_op_of_a_shared_shard_is_checked_on_another_chip(sqlite_api):
    first, second = (sqlite_api.device(f"host:chip{n}", starts_slowly=True) for n in range(2))
    job = sqlite_api.submit("add", "rsqrt", **ONE_CELL)
    first.report(first.claim(), {"a": "fail"})
    checked = set()
    while lease := second.claim():
        assert (lease["work"]["shares_runners"], lease["work"]["expects_faults"]) == (True, True)
        checked |= ops_of(lease)
        second.report(lease, {"a": "fail"})
    assert (checked, sqlite_api.job(job)["conclusion"]) == ({"add", "rsqrt"}, "failure")


def test_a_heartbeat_moves_the_jobs_progress_and_says_why_it_is_slow(api):
    device = api.device()
    job = api.submit("add", "rsqrt", **ONE_CELL)
    lease = device.claim()
    device.heartbeat(lease, progress=0.5, delay="add has ended 3 runners")
    view = api.job(job)
    assert (view["progress"], view["reason"]) == (0.25, f"{device.id}: add has ended 3 runners")

    device.hand_back(lease, "shutdown")
    device.claim()
    assert (api.job(job)["progress"], api.job(job)["reason"]) == (0, "")
