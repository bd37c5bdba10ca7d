"""The faults. Each strikes a job under way, and makes sure that the farm felt it."""

import uuid
from pathlib import Path
from signal import SIGCONT, SIGKILL, SIGSTOP, SIGTERM

from benchmarks.chaos.hosts import can_mount, send
from benchmarks.chaos.sites import RUNNER_MEMORY_MB, FullSite
from benchmarks.chaos.trials import Fault, Scene, wait_until_gone
from opfarm_models.broker import CLAIM_TASK, celery_app, queue_for
from opfarm_models.paths import FILESYSTEM
from tests.support.services import eventually, free_port


def kill_runner(scene: Scene) -> None:
    scene.runner.kill()


def kill_slots(scene: Scene) -> None:
    _, *slots = scene.host.worker_processes()
    send(SIGKILL, slots)
    wait_until_gone([scene.runner])
    eventually(scene.losses)


def kill_worker_main(scene: Scene) -> None:
    """Its slots outlive it, for as long as it takes them to hand their shards back."""
    scene.doomed += scene.host.processes()
    scene.host.worker_processes()[0].kill()
    wait_until_gone([scene.runner])


def kill_worker(scene: Scene) -> None:
    """All at once, so that none of its processes can tell the server or end a runner."""
    scene.doomed += scene.host.processes()
    worker = scene.host.worker_processes()
    send(SIGSTOP, worker)
    send(SIGKILL, worker)
    wait_until_gone(scene.doomed)
    scene.site.restart_the_dead()
    eventually(scene.losses)


def terminate_worker(scene: Scene) -> None:
    scene.doomed += scene.host.processes()
    send(SIGTERM, [scene.host.main])
    assert scene.host.part.process.wait(60) == 0
    assert "told to stop" in scene.losses(), scene.losses()


def freeze_worker(scene: Scene) -> None:
    """Its runner returns meanwhile, so it wakes with outputs for a lease that it has lost."""
    worker = scene.host.worker_processes()
    send(SIGSTOP, worker)
    try:
        scene.release()
        eventually(lambda: "its worker went silent" in scene.losses(), pause=0.1)
        if len(scene.site.workers) > 1 and scene.chance.random() < 0.5:
            scene.wait_for_jobs()
    finally:
        send(SIGCONT, worker)


def kill_api(scene: Scene) -> None:
    scene.doomed += scene.site.server.processes()
    scene.site.server.main.kill()
    scene.wait_out_outage()


def fill_scratch(scene: Scene) -> None:
    with scene.host.disk_full():
        scene.release()
        wait_until_gone([scene.runner])
        devices = scene.site.farm.api.devices
        eventually(lambda: any(one["health"] == "quarantined" for one in devices().values()))


def eat_memory(scene: Scene) -> None:
    """Only the memory limit can end this call. The case behaves on its second try."""
    scene.site.sleepy.feed(RUNNER_MEMORY_MB + 1)
    scene.release()
    wait_until_gone([scene.runner])


def repeat_tasks(scene: Scene) -> None:
    _send_task(scene, copies=2 * scene.site.device_count)
    scene.release()
    _wait_until_tasks_are_taken(scene)


def repeat_requests(scene: Scene) -> None:
    """Every claim, heartbeat and report arrives twice, as when its answer was lost."""
    relay = _full(scene).relay
    relay.copies = 2
    relay.answered.clear()
    try:
        scene.release()
        scene.wait_for_jobs()
        eventually(lambda: relay.answered[scene.site.farm.port, "report"] >= 2)
    finally:
        relay.copies = 1


def restart_redis(scene: Scene) -> None:
    redis = _full(scene).redis
    redis.stop()
    try:
        scene.submit_another()
        scene.wait_out_outage()
    finally:
        redis.start()
    _send_task(scene, copies=1)
    _wait_until_tasks_are_taken(scene)


def empty_redis(scene: Scene) -> None:
    client = _full(scene).redis.client
    scene.submit_another()
    _send_task(scene, copies=scene.site.device_count)
    assert client.dbsize()
    client.flushall()
    scene.release()
    _send_task(scene, copies=1)
    _wait_until_tasks_are_taken(scene)


def restart_postgres(scene: Scene) -> None:
    postgres = _full(scene).postgres
    postgres.stop()
    try:
        assert scene.site.farm.api.http.get("/healthz").status_code == 503
        scene.wait_out_outage()
    finally:
        postgres.start()


def add_replica(scene: Scene) -> None:
    """Requests alternate between two servers, so a shard is leased by one and ends at the other."""
    farm, relay, port = scene.site.farm, _full(scene).relay, free_port()
    replica = farm.server(port=port)
    relay.ports = [farm.port, port]
    try:
        scene.release()
        while not relay.answered[port, "report"]:
            assert len(scene.jobs) < 5, "the replica got no report"
            scene.submit_another()
            scene.wait_for_jobs()
    finally:
        relay.ports = [farm.port]
        replica.stop()


def _full(scene: Scene) -> FullSite:
    assert isinstance(scene.site, FullSite)
    return scene.site


def _queue(scene: Scene) -> str:
    [model] = {device["model"] for device in scene.site.farm.api.devices().values()}
    return queue_for(model)


def _send_task(scene: Scene, copies: int) -> None:
    queue, task_id = _queue(scene), str(uuid.uuid4())
    with celery_app(scene.site.broker_url) as app, app.connection_for_write() as connection:
        for _ in range(copies):
            app.send_task(CLAIM_TASK, queue=queue, task_id=task_id, connection=connection)


def _wait_until_tasks_are_taken(scene: Scene) -> None:
    """Workers also claim at heartbeats, which would hide that they no longer hear the broker."""
    if isinstance(site := scene.site, FullSite):
        queue = _queue(scene)
        eventually(lambda: not site.redis.client.llen(queue))
    else:
        messages = Path(site.broker_url.removeprefix(FILESYSTEM), "messages")
        eventually(lambda: not any(messages.iterdir()))


ON_ANY_FARM: list[Fault] = [
    kill_runner,
    kill_slots,
    kill_worker_main,
    kill_worker,
    terminate_worker,
    freeze_worker,
    kill_api,
    fill_scratch,
    eat_memory,
    repeat_tasks,
]
ON_A_FULL_FARM: list[Fault] = [
    *ON_ANY_FARM,
    repeat_requests,
    restart_redis,
    empty_redis,
    restart_postgres,
    add_replica,
]


def obstacle_to(fault: Fault) -> str | None:
    """Why this machine can't stage it."""
    if fault is fill_scratch and not can_mount():
        return "a small disk needs `unshare` and user namespaces"
    return None
