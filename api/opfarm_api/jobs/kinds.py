"""The kinds of work. Each plans, records and concludes its own jobs, so no caller asks which."""

from typing import Protocol

from opfarm_api.core.farm import Farm
from opfarm_api.jobs.bisections import work as bisections
from opfarm_api.jobs.cases import work as cases
from opfarm_api.jobs.explorations import work as explorations
from opfarm_api.jobs.own_ops import work as own_ops
from opfarm_api.jobs.suites import work as suites
from opfarm_api.jobs.timings import work as timings
from opfarm_models.database import Session
from opfarm_models.messages.jobs import JobSpec
from opfarm_models.messages.patterns import Source
from opfarm_models.messages.workers import WorkResult
from opfarm_models.queries.result_writer import Origin
from opfarm_models.tables.jobs import Job, Shard


class WorkKind(Protocol):
    def check(self, farm: Farm, session: Session, spec: JobSpec) -> None:
        """Refuse a job that could never run."""

    def plan(self, farm: Farm, session: Session, job: Job) -> list[Shard]:
        """The job's first shards. Raises `NoDeviceError` if none could run them yet."""

    def record(
        self,
        farm: Farm,
        session: Session,
        job: Job,
        shard: Shard,
        origin: Origin,
        found: WorkResult,
    ) -> None:
        """Store what a worker found."""

    def split(self, job: Job, shard: Shard) -> list[Shard]:
        """Smaller shards that hold the same work, if there are any."""

    def skip(self, session: Session, job: Job, shard: Shard, reason: str) -> bool:
        """Take it as an answer that the shard's code is broken. False if it is no answer."""

    def abandon(
        self, session: Session, job: Job, shard: Shard, origin: Origin, reason: str
    ) -> None:
        """Store that the farm could not run the shard."""

    def finish(self, farm: Farm, session: Session, job: Job) -> None:
        """Once no shard is left, conclude the job or add more."""


_KINDS: dict[Source, WorkKind] = {Source.FARM: cases, Source.SUITE: suites}


def kind_of(job: Job) -> WorkKind:
    if job.bisects:
        return bisections
    if job.spec.timing:
        return timings
    if job.ops_source and job.own_ops is None:
        return own_ops
    return explorations if job.spec.explore else _KINDS[job.source]
