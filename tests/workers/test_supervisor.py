"""Real worker processes, Celery and runners, against a scripted server."""

import pytest

from opfarm_models.broker import CLAIM_TASK, celery_app, queue_for
from opfarm_models.messages.workers import CaseWork, Lease
from opfarm_ops.catalog import load_catalog
from opfarm_ops.planning import cells_of
from opfarm_ops.vocabulary import CaseClass, Level
from tests.support.npu_smi import MockNpuSmi
from tests.support.services import eventually, is_alive


def lease(shard, *, long=False):
    ops = ("add", "multiply") if long else ("rsqrt",)
    cells = [
        cell
        for op in ops
        for cell in cells_of(load_catalog().resolve(op), "onnxruntime", ["graph"])
    ]
    work = CaseWork(
        cells=cells if long else [cell for cell in cells if cell.dtype == "float32"],
        level=Level.STANDARD if long else Level.SMOKE,
        seed=0,
        classes=[CaseClass.ORDINARY],
    )
    names = {"runtime": "onnxruntime", "environment": "default", "token": f"lease-{shard}"}
    return 200, Lease(shard=shard, job=7, work=work, **names).model_dump(mode="json")


def all_end(processes):

    return eventually(lambda: not any(map(is_alive, processes)))


def test_a_task_alone_makes_a_slot_run_every_waiting_shard(server, start_worker):
    server.heartbeat["interval"] = 3600
    worker = start_worker()
    [device] = server.expect("register")

    def send_task(*leases):
        server.replies["claim"] += leases
        with celery_app(worker.broker) as celery:
            celery.send_task(CLAIM_TASK, queue=queue_for(device["model"]))

    server.expect("claim")
    send_task(lease(1), lease(2))
    [report] = server.expect("shards/2/report", token="lease-2")
    assert [(cell["op"], cell["not_passed"]) for cell in report["cells"]] == [("rsqrt", {})]
    assert report["versions"] == device["offers"][0]["versions"]
    server.expect("claim", count=4)

    send_task(lease(3))
    server.expect("shards/3/report")
    assert len(server.heard["heartbeat"]) == 1
    assert "lab:cpu0 job=7 shard=1 done" in worker.log
    assert "NotRegistered" not in worker.log
    assert worker.TOKEN not in worker.log


def test_work_goes_on_through_trouble_with_the_server_and_with_no_broker(server, start_worker):
    server.replies["register"] += [(503, None)] * 2
    server.replies["heartbeat"] += [(200, {"not": "a reply"}), (404, None)]
    worker = start_worker(OPFARM_BROKER_URL=f"redis://:hunter2@127.0.0.1:{server.server_port}")
    server.expect("register", count=4)

    server.replies["shards/1/report"] += [(503, None), (429, None), (503, None)]
    server.replies["shards/2/report"] += [(413, {"detail": "too large"})]
    server.replies["shards/3/report"] += [(409, None)]
    server.replies["claim"] += [(500, None), lease(1), lease(2), lease(3), lease(4)]
    server.expect("shards/4/report")
    assert len(server.heard["shards/1/report"]) == 4
    assert "too large" in server.expect("shards/2/return", cause="host_fault")[0]["reason"]
    assert "shard=3 dropped: its lease is lost" in worker.log
    assert "hunter2" not in worker.log
    assert "restarting" not in worker.log


def test_a_hung_shard_is_ended_by_a_lost_lease_a_killed_slot_and_sigterm(server, start_worker):
    worker = start_worker(OPFARM_KERNEL_TIMEOUT="600")

    def hang(shard):
        server.replies["claim"].append(lease(shard, long=True))
        server.expect("heartbeat", lease=f"lease-{shard}")
        return worker.freeze_runner()

    runner = hang(1)
    server.replies["heartbeat"].append((200, server.heartbeat | {"lease_held": False}))
    assert all_end([runner])

    runner = hang(2)
    worker.slots[0].kill()
    assert all_end([runner])
    server.expect("register", count=2, id="lab:cpu0")

    hang(3)
    processes = worker.process.children(recursive=True)
    worker.process.terminate()
    assert worker.process.wait(60) == 0
    assert server.expect("shards/3/return", cause="shutdown")
    assert server.expect("goodbye", device="lab:cpu0")
    assert all_end(processes)
    assert not [route for route in server.heard if route.endswith("/report")]


def test_replicas_take_distinct_ids_and_a_killed_one_leaves_nothing(server, start_worker):
    first = start_worker("--workers", "2")
    server.expect("register", count=2)
    server.replies["claim"].append(lease(1, long=True))
    server.expect("heartbeat", lease="lease-1")
    first.freeze_runner()
    start_worker()
    devices = server.expect("register", count=3)
    assert sorted(device["id"] for device in devices) == ["lab:cpu0", "lab:cpu1", "lab:cpu2"]
    processes = first.process.children(recursive=True)
    first.process.kill()
    assert all_end(processes)
    assert {left["device"] for left in server.heard["goodbye"]} == {"lab:cpu0", "lab:cpu1"}


def test_a_host_with_a_full_disk_takes_no_work_and_says_why(server, start_worker):
    start_worker(OPFARM_MIN_FREE_MB=str(10**12))
    beats = server.expect("heartbeat", count=3, health="quarantined")
    assert "is full" in beats[-1]["reason"]
    assert not server.heard["claim"]


def test_chips_that_are_busy_sick_or_unusable_are_shown_and_get_no_work(
    server, start_worker, tmp_path
):
    smi = MockNpuSmi(tmp_path / "bin", "910b")
    start_worker("--workers", "0", PATH=smi.path, OPFARM_CHIPS="2,4,6")
    reasons = {
        chip: server.expect("heartbeat", device=f"lab:{chip}", health=health)[0]["reason"]
        for chip, health in (
            ("npu2.0", "quarantined"),
            ("npu4.0", "busy"),
            ("npu6.0", "quarantined"),
        )
    }
    assert "self-test failed: onnxruntime in default" in reasons["npu2.0"]
    assert "7001" in reasons["npu4.0"]
    assert "Alarm 80E01801" in reasons["npu6.0"]
    assert [device["offers"] for device in server.heard["register"]] == [[], [], []]
    assert not server.heard["claim"]


def test_a_refused_token_ends_the_worker(server, start_worker):
    server.replies["register"].append((401, {"detail": "revoked"}))
    worker = start_worker()
    assert worker.process.wait(120) == 3
    assert "refused OPFARM_TOKEN" in worker.log


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"OPFARM_TOKEN": ""}, "set OPFARM_TOKEN"),
        ({"OPFARM_RUNTIME": "padle"}, "no environment has a working padle"),
    ],
)
def test_a_worker_that_cannot_work_says_so_at_once(start_worker, variables, cause):
    worker = start_worker(**variables)
    assert worker.process.wait(120) == 2
    assert cause in worker.log
