from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import select, update

from opfarm_api.jobs import progress
from opfarm_models.tables.base import now
from opfarm_models.tables.devices import Device
from opfarm_models.tables.jobs import Shard
from tests.support.scripted import ONE_CELL

OPS = ["add", "subtract", "multiply", "divide", "rsqrt", "full"]


def test_a_job_goes_from_queued_to_running_to_done(api):
    device = api.device()
    job = api.submit("rsqrt", **ONE_CELL)
    assert api.job(job)["state"] == "queued"

    lease = device.claim()
    assert api.job(job)["state"] == "running"
    assert api.devices()[device.id]["job"] == job

    device.report(lease)
    done = api.job(job)
    assert (done["state"], done["conclusion"], done["progress"]) == ("done", "success", 1)
    (result,) = api.results(job)
    assert result["device"] == {"id": device.id, "kind": "scripted", "model": "Scripted1"}
    assert (result["verdict"], result["cases"]) == ("pass", 3)
    assert result["versions"] == {"paddle": "1.0"}


def test_devices_that_claim_at_once_never_get_the_same_shard(api):
    devices = [api.device(f"host{n}:chip0") for n in range(8)]
    job = api.submit(*OPS, **ONE_CELL)
    with ThreadPoolExecutor(8) as pool:
        leases = list(pool.map(lambda device: device.claim(), devices))
        held = [(device, lease) for device, lease in zip(devices, leases, strict=True) if lease]
        assert len({lease["shard"] for _, lease in held}) == len(held) == len(OPS)
        replies = pool.map(lambda pair: pair[0].report(pair[1]).status_code, held)
        assert set(replies) == {204}
    assert api.job(job)["counts"] == {"pass": len(OPS)}
    assert api.job(job)["state"] == "done"


def test_reporting_twice_changes_nothing(api):
    device = api.device()
    job = api.submit("rsqrt", **ONE_CELL)
    lease = device.claim()
    assert device.report(lease).status_code == 204
    assert device.report(lease, {"a": "fail"}).status_code == 204
    assert [result["verdict"] for result in api.results(job)] == ["pass"]


def test_only_the_holder_of_the_lease_may_report(api):
    silent, other = api.device("a:chip0"), api.device("b:chip0")
    job = api.submit("rsqrt", **ONE_CELL)
    stale = silent.claim()
    api.let_leases_lapse()
    api.sweep()
    fresh = other.claim()

    assert not silent.heartbeat(stale)["lease_held"]
    assert silent.report(stale, {"a": "fail"}).status_code == 409
    assert other.report(fresh).status_code == 204
    assert api.job(job)["counts"] == {"pass": 1}


def test_a_heartbeat_renews_the_lease(api):
    device = api.device()
    api.submit("rsqrt", **ONE_CELL)
    lease = device.claim()
    api.let_leases_lapse()
    assert device.heartbeat(lease)["lease_held"]
    api.sweep()
    assert device.report(lease).status_code == 204


def test_a_shard_that_loses_every_worker_ends_as_an_error(api):
    device = api.device()
    job = api.submit("rsqrt", **ONE_CELL)
    tries = 0
    while device.claim():
        tries += 1
        api.let_leases_lapse()
        api.sweep()
    assert tries == api.farm.settings.shard_tries
    assert api.job(job)["conclusion"] == "error"
    (result,) = api.results(job)
    assert (result["verdict"], result["cases"]) == ("error", 0)
    assert "went silent" in result["reason"]


def test_a_shutdown_does_not_use_up_a_shards_tries(sqlite_api):
    device = sqlite_api.device()
    job = sqlite_api.submit("rsqrt", **ONE_CELL)
    for _ in range(2 * sqlite_api.farm.settings.shard_tries):
        device.hand_back(device.claim(), "shutdown")
    device.work()
    assert sqlite_api.job(job)["conclusion"] == "success"


def test_a_device_fault_moves_the_shard_to_another_chip_while_there_is_one(api):
    faulty, other = api.device("a:chip0"), api.device("a:chip1")
    api.submit("rsqrt", **ONE_CELL)
    faulty.hand_back(faulty.claim(), "device_fault", "507053")
    assert faulty.claim() is None

    other.post("/goodbye", {"device": other.id})
    api.sweep()
    assert faulty.claim()


def test_higher_priority_goes_first_and_equals_take_turns(api):
    device = api.device()
    nightly = api.submit(*OPS, **ONE_CELL)
    device.report(device.claim())
    small = api.submit("add", "rsqrt", **ONE_CELL)
    urgent = api.submit("add", "rsqrt", priority=1, **ONE_CELL)

    order = []
    for _ in range(5):
        lease = device.claim()
        order.append(lease["job"])
        device.report(lease)
    assert order == [urgent, urgent, small, nightly, small]


def test_each_cell_runs_once_for_each_device_model(api):
    devices = [api.device("a:chip0"), api.device("a:chip1"), api.device("b:x", model="Scripted2")]
    job = api.submit("rsqrt", **ONE_CELL)
    for device in devices:
        device.work()
    assert [r["device"]["model"] for r in api.results(job)] == ["Scripted1", "Scripted2"]


def test_a_job_that_names_one_device_runs_only_there(api):
    other, named = api.device("a:chip0"), api.device("a:chip1")
    api.submit("rsqrt", devices=[named.id], **ONE_CELL)
    assert other.claim() is None
    assert named.claim()


def test_a_worker_with_another_catalog_takes_none_of_a_job(sqlite_api):
    sqlite_api.device("a:chip0")
    sqlite_api.submit("rsqrt", **ONE_CELL)
    assert sqlite_api.device("b:chip0", catalog="older").claim() is None


def test_cancelling_stops_the_running_shard_and_keeps_what_was_found(api):
    device = api.device()
    job = api.submit(*OPS, **ONE_CELL)
    device.report(device.claim())
    lease = device.claim()

    assert api.post(f"/jobs/{job}/cancel")["state"] == "cancelled"
    assert not device.heartbeat(lease)["lease_held"]
    assert device.report(lease).status_code == 409
    assert device.claim() is None
    assert len(api.results(job)) == 1


def test_a_drained_device_takes_no_work_even_after_a_restart(api):
    device = api.device()
    job = api.submit("rsqrt", **ONE_CELL)
    api.post(f"/devices/{device.id}/drain")
    device.post("/register", device.registration)
    assert device.claim() is None
    assert f"{device.id} is drained" in api.job(job)["reason"]

    api.post(f"/devices/{device.id}/resume")
    assert device.claim()


def test_a_queued_job_names_the_quarantine_that_holds_it_up(sqlite_api):
    device = sqlite_api.device()
    job = sqlite_api.submit("rsqrt", **ONE_CELL)
    device.heartbeat(health="quarantined", reason="npu-smi says Alarm")
    assert device.claim() is None
    assert "quarantined (npu-smi says Alarm)" in sqlite_api.job(job)["reason"]


def test_a_silent_host_is_offline_and_holds_up_only_jobs_that_name_it(api):
    gone = api.device("gone:chip0", model="Scripted2")
    with api.farm.writing() as session:
        session.execute(update(Device).values(online_until=now()))
    live = api.device("live:chip0")
    assert api.devices()[gone.id]["health"] == "offline"

    job = live.run()
    assert (job["state"], job["notes"]) == ("done", ["Scripted2 was left out: it is offline"])
    assert f"{gone.id} is offline" in live.run(devices=["Scripted1", "Scripted2"])["reason"]


def test_a_report_on_cells_of_another_shard_is_refused(sqlite_api):
    device = sqlite_api.device()
    job = sqlite_api.submit("rsqrt", **ONE_CELL)
    lease = device.claim()
    assert device.report(lease, op="add").status_code == 422
    assert sqlite_api.results(job) == []


def test_a_job_ends_once_no_worker_has_the_catalog_that_it_was_planned_with(sqlite_api):
    device = sqlite_api.device()
    job = sqlite_api.submit("rsqrt", **ONE_CELL)
    with sqlite_api.farm.writing() as session:
        session.scalars(select(Shard)).one().fingerprint = "before the upgrade"
    device.post("/register", {**device.registration, "catalog": "before the upgrade"})
    sqlite_api.sweep()
    assert sqlite_api.job(job)["state"] == "queued"

    device.post("/register", device.registration)
    sqlite_api.sweep()
    assert sqlite_api.job(job)["conclusion"] == "error"


def with_another_linalg(api, device_id="a:chip0"):
    families = api.farm.catalog.fingerprints | {"linalg": "edited"}
    return api.device(device_id, catalog="edited", families=families)


def test_a_worker_with_one_other_family_runs_all_the_rest(sqlite_api):
    device = with_another_linalg(sqlite_api)
    assert device.run()["conclusion"] == "success"

    job = device.run(ops=["rsqrt", "matmul"])
    verdicts = {result["op"]: result["verdict"] for result in sqlite_api.results(job["id"])}
    assert (job["conclusion"], verdicts) == ("error", {"rsqrt": "pass", "matmul": "error"})
    assert "the op family linalg differs from the server's" in job["reason"]
    assert sqlite_api.call("POST", "/jobs", {"ops": ["matmul"]}).status_code == 422


def test_a_family_goes_to_the_worker_that_has_it(sqlite_api):
    outdated, current = with_another_linalg(sqlite_api), sqlite_api.device("b:chip0")
    job = outdated.run(ops=["rsqrt", "matmul"])
    assert (job["state"], job["counts"]) == ("running", {"pass": 1})
    current.work()
    assert sqlite_api.job(job["id"])["counts"] == {"pass": 2}


def test_an_upgrade_of_one_family_ends_only_that_familys_shards(api):
    device = api.device()
    job = api.submit("rsqrt", "matmul", **ONE_CELL)
    with api.farm.writing() as session:
        linalg = api.farm.catalog.fingerprints["linalg"]
        session.scalars(select(Shard).filter_by(fingerprint=linalg)).one().fingerprint = "older"
    api.sweep()
    device.work()
    assert api.job(job)["counts"] == {"error": 1, "pass": 1}


def test_a_job_that_raises_in_the_sweeper_holds_up_no_other(sqlite_api, monkeypatch):
    broken, sound = (sqlite_api.submit("rsqrt", wait=True, **ONE_CELL) for _ in range(2))
    device = sqlite_api.device()
    plan = progress.plan
    monkeypatch.setattr(progress, "plan", lambda f, s, job: plan(f, s, job.id != broken and job))
    sqlite_api.sweep()
    assert device.claim()["job"] == sound


def test_a_named_device_that_lacks_a_family_does_not_hold_up_its_job(sqlite_api):
    outdated = with_another_linalg(sqlite_api)
    sqlite_api.device("b:chip0")
    job = outdated.run(ops=["rsqrt", "matmul"], devices=[outdated.id])
    assert (job["state"], job["counts"]) == ("done", {"error": 1, "pass": 1})


def test_an_expired_lease_that_raises_holds_up_no_other_job(sqlite_api, monkeypatch):
    sqlite_api.farm.settings.shard_tries = 1
    device = sqlite_api.device()
    sqlite_api.submit("rsqrt", **ONE_CELL)
    device.claim()
    waiting = sqlite_api.submit("rsqrt", wait=True, devices=["Other"], **ONE_CELL)
    other = sqlite_api.device("b:chip0", model="Other")
    sqlite_api.let_leases_lapse()
    monkeypatch.setattr(progress, "abandon", lambda *_: 1 / 0)
    sqlite_api.sweep()
    assert other.claim()["job"] == waiting
