"""The farms that get broken. Each stays up from one fault to the next."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar

import httpx
import psutil

from benchmarks.chaos.hosts import Host, on_small_disk, scratch_in
from benchmarks.chaos.relay import Relay
from opfarm_models.messages.workers import CaseWork, Lease
from opfarm_models.paths import folder_url
from tests.support.farm import Farm
from tests.support.services import Postgres, Redis, eventually, is_alive
from tests.support.sleepy import (
    CHIP_WORKER_FLAGS,
    CRASHING_OP,
    RIGHT_OPS,
    WORKER_FLAGS,
    WRONG_OP,
    Sleepy,
    Stage,
)

LEASE_SECONDS = 3
RUNNER_MEMORY_MB = 200
_WORKERS = ("a", "b", "c")
_EMBEDDED_SLOTS = 2
_KERNEL_SECONDS = 0.03
_CHIP_SECONDS = 0.002  # Retests and controls make many calls.
_VERDICTS = {**dict.fromkeys(RIGHT_OPS[:4], "pass"), WRONG_OP: "fail", CRASHING_OP: "crash"}
_CELLS = {"level": "smoke", "dtypes": ["float32"], "checks": ["forward"]}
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

    stages: ClassVar[list[Stage]] = [Stage.FIRST_RUN]
    runners_kept: ClassVar[int] = 0
    """By each host, between jobs."""
    verdicts: ClassVar[dict[str, str]] = _VERDICTS
    """Those of its job's ops."""

    farm: Farm
    sleepy: Sleepy
    server: Host
    workers: list[Host]
    device_count: int
    broker_url: str

    def submit(self, **fields: Any) -> int:
        job_id: int = self.farm.api.submit(*self.verdicts, **_CELLS, **fields)
        return job_id

    def prepare(self) -> None:
        """Before each trial."""
        self.sleepy.reset()

    def host_of(self, runner: int) -> Host:
        [host] = [one for one in self.workers if runner in [p.pid for p in one.processes()]]
        return host

    def runners(self) -> list[psutil.Process]:
        """Those that have called a kernel since `prepare`, and are alive."""
        callers = set(self.sleepy.callers())
        return [one for one in psutil.process_iter() if one.pid in callers and is_alive(one)]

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


class ChipDeployment(FullDeployment):
    """Each worker has a chip. The job is a pull request whose build breaks `cos` there."""

    stages = list(Stage)
    runners_kept = 1
    verdicts = _VERDICTS | {"cos": "fail"}

    def submit(self, **fields: Any) -> int:
        # With another seed, the baseline's old failures need controls too.
        gate = {"pull_request": 1, "baseline": self._baseline, "seed": 1}
        return super().submit(build=self._broken_build, **gate, **fields)

    def prepare(self) -> None:
        """Leave each chip with a kept runner of the job's build."""
        api = self.farm.api
        self.sleepy.reset()
        api.wait(self._baseline)  # It has another build, so it would replace those runners.
        for job in [
            api.submit(RIGHT_OPS[0], **_CELLS, devices=[device], build=self._broken_build)
            for device in api.devices()
        ]:
            api.wait(job)
        super().prepare()

    @cached_property
    def _baseline(self) -> int:
        return super().submit(build=self._upload(self.sleepy.build()), branch="main")

    @cached_property
    def _broken_build(self) -> dict[str, Any]:
        return self._upload(self.sleepy.build("np.cos(x)"))

    def _upload(self, wheel: Path) -> dict[str, Any]:
        return {"wheels": [self.farm.api.upload(wheel.read_bytes()) | {"name": wheel.name}]}


@contextmanager
def full_deployment(with_chips: bool = False) -> Iterator[FullDeployment]:
    with ExitStack() as stack:
        postgres, redis = stack.enter_context(Postgres()), stack.enter_context(Redis())
        urls = {"database_url": postgres.new_database(), "broker_url": redis.url}
        farm, sleepy = _farm(stack, _CHIP_SECONDS if with_chips else _KERNEL_SECONDS, **urls)
        relay = stack.enter_context(closing(Relay(farm.port, partial(_announce, sleepy))))
        stack.callback(farm.stop)  # Workers say goodbye through the relay.

        def worker(name: str) -> Host:
            flags = CHIP_WORKER_FLAGS if with_chips else WORKER_FLAGS
            env = {"OPFARM_URL": relay.url} | (sleepy.chip_of(name) if with_chips else {})
            under = on_small_disk(scratch_in(farm.folder / name))
            start = partial(farm.worker, name, *flags, env=env, under=under)
            return Host(start, farm.folder / name)

        server = Host(farm.server, farm.data_dir)
        workers = [worker(name) for name in _WORKERS]
        kind = ChipDeployment if with_chips else FullDeployment
        yield kind(farm, sleepy, server, workers, len(workers), redis.url, postgres, redis, relay)


def _announce(sleepy: Sleepy, device: str, lease: Lease) -> None:
    work = lease.work
    assert isinstance(work, CaseWork)
    if not work.repeat:
        stage = Stage.FIRST_RUN
    elif work.shares_runners:
        stage = Stage.CHIP_CHECK
    else:
        stage = Stage.RETEST if work.expects_faults else Stage.CONTROL
    sleepy.announce(device.partition(":")[0], lease.shard, stage)


@contextmanager
def embedded_deployment() -> Iterator[Deployment]:
    with ExitStack() as stack:
        farm, sleepy = _farm(stack, _KERNEL_SECONDS)
        flags = ["--workers", _EMBEDDED_SLOTS, "--runtime", "sleepy"]
        under = on_small_disk(scratch_in(farm.data_dir))
        start = partial(farm.up, *flags, env={"OPFARM_CHIPS": "none"}, under=under)
        host = Host(start, farm.data_dir)
        broker_url = folder_url(farm.data_dir / "broker")
        yield Deployment(farm, sleepy, host, [host], _EMBEDDED_SLOTS, broker_url)


def _farm(stack: ExitStack, kernel_seconds: float, **urls: str) -> tuple[Farm, Sleepy]:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="opfarm-chaos-")))
    sleepy = Sleepy(folder, kernel_seconds)
    return stack.enter_context(Farm(folder, env=_SETTINGS | sleepy.env, **urls)), sleepy
