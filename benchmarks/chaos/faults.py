"""The faults. Each happens during a job, and checks that it had an effect on the farm."""

import uuid
from pathlib import Path
from signal import SIGCONT, SIGKILL, SIGSTOP, SIGTERM

from benchmarks.chaos.deployments import RUNNER_MEMORY_MB, FullDeployment
from benchmarks.chaos.hosts import can_mount, send
from benchmarks.chaos.trials import Fault, Trial, wait_until_gone
from opfarm_models.broker import CLAIM_TASK, celery_app, queue_for
from opfarm_models.paths import FILESYSTEM
from tests.support.services import eventually, free_port


def kill_runner(trial: Trial) -> None:
    trial.runner.kill()


def kill_all_runners(trial: Trial) -> None:
    """Those that are kept between shards too, whose death no call sees."""
    runners = trial.deployment.runners()
    assert trial.runner in runners
    send(SIGKILL, runners)


def kill_slots(trial: Trial) -> None:
    _, *slots = trial.host.worker_processes()
    send(SIGKILL, slots)
    wait_until_gone([trial.runner])
    eventually(trial.requeue_reasons)


def kill_worker_main(trial: Trial) -> None:
    """Its slots outlive it, for as long as it takes them to hand their shards back."""
    trial.must_exit += trial.host.processes()
    trial.host.worker_processes()[0].kill()
    wait_until_gone([trial.runner])


def kill_worker(trial: Trial) -> None:
    """All at once, so that none of its processes can tell the server or end a runner."""
    trial.must_exit += trial.host.processes()
    worker = trial.host.worker_processes()
    send(SIGSTOP, worker)
    send(SIGKILL, worker)
    wait_until_gone(trial.must_exit)
    trial.deployment.restart_stopped_hosts()
    eventually(trial.requeue_reasons)


def terminate_worker(trial: Trial) -> None:
    trial.must_exit += trial.host.processes()
    send(SIGTERM, [trial.host.main])
    assert trial.host.part.process.wait(60) == 0
    assert "told to stop" in trial.requeue_reasons(), trial.requeue_reasons()


def freeze_worker(trial: Trial) -> None:
    """Its runner returns meanwhile, so it wakes with outputs for a lease that it has lost."""
    worker = trial.host.worker_processes()
    send(SIGSTOP, worker)
    try:
        trial.release()
        eventually(lambda: "its worker went silent" in trial.requeue_reasons(), pause=0.1)
        if len(trial.deployment.workers) > 1 and trial.rng.random() < 0.5:
            trial.wait_for_jobs()
    finally:
        send(SIGCONT, worker)


def kill_api(trial: Trial) -> None:
    trial.must_exit += trial.deployment.server.processes()
    trial.deployment.server.main.kill()
    trial.wait_out_outage()


def fill_scratch(trial: Trial) -> None:
    with trial.host.disk_full():
        trial.release()
        wait_until_gone([trial.runner])
        api = trial.deployment.farm.api
        eventually(lambda: any(one["health"] == "quarantined" for one in api.devices().values()))


def eat_memory(trial: Trial) -> None:
    """Only the memory limit can end this call. The case behaves on its second try."""
    trial.deployment.sleepy.feed(RUNNER_MEMORY_MB + 1)
    trial.release()
    wait_until_gone([trial.runner])


def repeat_tasks(trial: Trial) -> None:
    _send_task(trial, copies=2 * trial.deployment.device_count)
    trial.release()
    _wait_until_tasks_are_taken(trial)


def repeat_requests(trial: Trial) -> None:
    """Every claim, heartbeat and report arrives twice, as when its answer was lost."""
    relay = _full(trial).relay
    relay.copies = 2
    relay.answered.clear()
    try:
        trial.release()
        trial.wait_for_jobs()
        eventually(lambda: relay.answered[trial.deployment.farm.port, "report"] >= 2)
    finally:
        relay.copies = 1


def restart_redis(trial: Trial) -> None:
    redis = _full(trial).redis
    redis.stop()
    try:
        trial.submit_another()
        trial.wait_out_outage()
    finally:
        redis.start()
    _send_task(trial, copies=1)
    _wait_until_tasks_are_taken(trial)


def empty_redis(trial: Trial) -> None:
    client = _full(trial).redis.client
    trial.submit_another()
    _send_task(trial, copies=trial.deployment.device_count)
    assert client.dbsize()
    client.flushall()
    trial.release()
    _send_task(trial, copies=1)
    _wait_until_tasks_are_taken(trial)


def restart_postgres(trial: Trial) -> None:
    postgres = _full(trial).postgres
    postgres.stop()
    try:
        assert trial.deployment.farm.api.http.get("/healthz").status_code == 503
        trial.wait_out_outage()
    finally:
        postgres.start()


def add_replica(trial: Trial) -> None:
    """Requests alternate between two servers, so a shard is leased by one and ends at the other."""
    farm, relay, port = trial.deployment.farm, _full(trial).relay, free_port()
    replica = farm.server(port=port)
    relay.ports = [farm.port, port]
    try:
        trial.release()
        while not relay.answered[port, "report"]:
            assert len(trial.jobs) < 5, "the replica got no report"
            trial.submit_another()
            trial.wait_for_jobs()
    finally:
        relay.ports = [farm.port]
        replica.stop()


def _full(trial: Trial) -> FullDeployment:
    assert isinstance(trial.deployment, FullDeployment)
    return trial.deployment


def _queue(trial: Trial) -> str:
    [model] = {device["model"] for device in trial.deployment.farm.api.devices().values()}
    return queue_for(model)


def _send_task(trial: Trial, copies: int) -> None:
    queue, task_id = _queue(trial), str(uuid.uuid4())
    with celery_app(trial.deployment.broker_url) as app, app.connection_for_write() as connection:
        for _ in range(copies):
            app.send_task(CLAIM_TASK, queue=queue, task_id=task_id, connection=connection)


def _wait_until_tasks_are_taken(trial: Trial) -> None:
    """Workers also claim at heartbeats, which would hide that they no longer hear the broker."""
    if isinstance(deployment := trial.deployment, FullDeployment):
        queue = _queue(trial)
        eventually(lambda: not deployment.redis.client.llen(queue))
    else:
        messages = Path(deployment.broker_url.removeprefix(FILESYSTEM), "messages")
        eventually(lambda: not any(messages.iterdir()))


ON_ANY_FARM: list[Fault] = [
    kill_runner,
    kill_all_runners,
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


def reason_to_skip(fault: Fault) -> str | None:
    """Why this machine can't cause it."""
    if fault is fill_scratch and not can_mount():
        return "a small disk needs `unshare` and user namespaces"
    return None
