"""A farm as it is deployed, on loopback: PostgreSQL, Redis, a server and a worker."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from tests.support.farm import Farm, Part
from tests.support.services import Postgres, Redis, eventually

JOB_SECONDS = 300


@dataclass(frozen=True)
class Deployed:
    farm: Farm
    database_url: str
    server: Part
    worker: Part

    def finish(self, job_id: int, pause: float = 0.02) -> dict[str, Any]:
        """The job, once it has passed. A time is worth nothing for one that has not."""

        def ended() -> dict[str, Any] | None:
            job = self.farm.api.job(job_id)
            return job if job["ended_at"] else None

        job: dict[str, Any] = eventually(ended, JOB_SECONDS, pause)
        if set(job["counts"]) != {"pass"}:
            raise RuntimeError(f"job {job_id} did not only pass: {job['counts']} {job['reason']}")
        return job


@contextmanager
def on_postgres_and_redis(env: Mapping[str, str]) -> Iterator[tuple[Farm, str, str]]:
    """A farm of which nothing runs yet, its database's URL, and its broker's."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres(settings=()) as postgres,
        Redis() as redis,
    ):
        url = postgres.new_database()
        with Farm(folder, database_url=url, broker_url=redis.url, env=env) as farm:
            yield farm, url, redis.url


@contextmanager
def deployed(runtime: str, slots: int, env: Mapping[str, str]) -> Iterator[Deployed]:
    with on_postgres_and_redis({**env, "OPFARM_MAX_JOBS_PER_MINUTE": "10000"}) as (farm, url, _):
        server = farm.server()
        worker = farm.worker("host", "--workers", slots, "--runtime", runtime, "--chips", "none")
        farm.api.wait_for_devices(slots)
        yield Deployed(farm, url, server, worker)
