"""The two farms that get broken. Each stays up from one fault to the next."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import httpx

from benchmarks.chaos.hosts import Host, is_alive, on_small_disk, scratch_in
from benchmarks.chaos.relay import Relay
from opfarm_models.paths import folder_url
from tests.support.farm import Farm
from tests.support.services import Postgres, Redis, eventually
from tests.support.sleepy import WORKER_FLAGS, Sleepy

LEASE_SECONDS = 3
RUNNER_MEMORY_MB = 200
_WORKERS = ("a", "b", "c")
_EMBEDDED_SLOTS = 2
_KERNEL_SECONDS = 0.03
_SETTINGS = {
    "OPFARM_LEASE_SECONDS": str(LEASE_SECONDS),
    "OPFARM_RUNNER_MEMORY_MB": str(RUNNER_MEMORY_MB),
    "OPFARM_MIN_FREE_MB": "1",
    "OPFARM_RETEST_SECONDS": "0.2",
    # A call that is held for a fault must not look like a hang.
    "OPFARM_KERNEL_TIMEOUT": "600",
    "OPFARM_TRIAGE_BUDGET": "600",
    # Or, where this is set, each of the many restarts would compile the project again.
    "PYTHONDONTWRITEBYTECODE": "",
}


@dataclass
class Deployment:
    """The embedded farm, whose one host is also its server."""

    farm: Farm
    sleepy: Sleepy
    server: Host
    workers: list[Host]
    device_count: int
    broker_url: str

    def host_of(self, runner: int) -> Host:
        [host] = [one for one in self.workers if runner in [p.pid for p in one.processes()]]
        return host

    def server_log(self) -> str:
        return "".join(part.log for part in self.farm.parts if "worker" not in part.log_file.name)

    def restart_stopped_hosts(self) -> None:
        for host in (self.server, *self.workers):
            if not is_alive(host.main):
                host.start()

    def wait_until_idle(self) -> None:
        """Every device has spoken since this was called, is healthy, and is idle."""

        def devices() -> dict[str, dict[str, str]]:
            found: dict[str, dict[str, str]] = {}
            with suppress(httpx.TransportError, AssertionError):  # The server is not back yet.
                found = self.farm.api.devices()
            return found

        def is_idle() -> bool:
            return self.device_count == sum(
                device["health"] == "healthy"
                and device["job"] is None
                and device["last_seen"] != before.get(name, {}).get("last_seen")
                for name, device in devices().items()
            )

        before = eventually(devices, pause=0.2)
        eventually(is_idle, pause=0.2)


@dataclass
class FullDeployment(Deployment):
    """PostgreSQL, Redis, a server, and workers that reach it through a relay."""

    postgres: Postgres
    redis: Redis
    relay: Relay


@contextmanager
def full_deployment() -> Iterator[FullDeployment]:
    with ExitStack() as stack:
        postgres, redis = stack.enter_context(Postgres()), stack.enter_context(Redis())
        farm, sleepy = _farm(stack, database_url=postgres.new_database(), broker_url=redis.url)
        relay = stack.enter_context(closing(Relay(farm.port)))
        stack.callback(farm.stop)  # Workers say goodbye through the relay.

        def worker(name: str) -> Host:
            under, env = on_small_disk(scratch_in(farm.folder / name)), {"OPFARM_URL": relay.url}
            start = partial(farm.worker, name, *WORKER_FLAGS, env=env, under=under)
            return Host(start, farm.folder / name)

        server = Host(farm.server, farm.data_dir)
        workers = [worker(name) for name in _WORKERS]
        yield FullDeployment(
            farm, sleepy, server, workers, len(workers), redis.url, postgres, redis, relay
        )


@contextmanager
def embedded_deployment() -> Iterator[Deployment]:
    with ExitStack() as stack:
        farm, sleepy = _farm(stack)
        flags = ["--workers", _EMBEDDED_SLOTS, "--runtime", "sleepy"]
        under = on_small_disk(scratch_in(farm.data_dir))
        start = partial(farm.up, *flags, env={"OPFARM_CHIPS": "none"}, under=under)
        host = Host(start, farm.data_dir)
        broker_url = folder_url(farm.data_dir / "broker")
        yield Deployment(farm, sleepy, host, [host], _EMBEDDED_SLOTS, broker_url)


def _farm(stack: ExitStack, **urls: str) -> tuple[Farm, Sleepy]:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="opfarm-chaos-")))
    sleepy = Sleepy(folder, _KERNEL_SECONDS)
    return stack.enter_context(Farm(folder, env=_SETTINGS | sleepy.env, **urls)), sleepy
