"""An exploration's shards. Each is short, and hands what it learnt on to the next."""

import math
import random
from collections import defaultdict

from opfarm_api.core.farm import Farm
from opfarm_api.jobs.cases import planning
from opfarm_api.jobs.eligibility import IN_SERVICE, suits
from opfarm_api.jobs.placements import shard_like
from opfarm_models.database import Session
from opfarm_models.messages.explorations import CellSearch, Explored
from opfarm_models.messages.formatting import in_environment
from opfarm_models.messages.workers import CaseWork, ExploreWork, Work
from opfarm_models.queries import devices, shards
from opfarm_models.tables.base import now
from opfarm_models.tables.jobs import Job, Shard
from opfarm_ops.vocabulary import CellSpec

# About the longest that another job waits for a device, unless there is a find to look into.
SHARD_SECONDS = 10


def plan(farm: Farm, session: Session, job: Job) -> list[Shard]:
    """The cells of a regular job, in shards of one op. Each device gets one, if it can."""
    regular = planning.plan(farm, session, job)
    found, not_reached = [], dict[str, None]()
    for shard in regular:
        assert isinstance(shard.work, CaseWork)
        by_op: dict[str, list[CellSpec]] = defaultdict(list)
        for cell in shard.work.cells:
            by_op[cell.op].append(cell)
        rivals = sum(other.device_model == shard.device_model for other in regular) * len(by_op)
        parts = math.ceil(_devices_for(session, job, shard) / rivals) or 1
        for op, cells in by_op.items():
            not_reached[subject(op, shard)] = None
            for first in range(min(parts, len(cells))):
                own = [case for case in shard.work.named if case.startswith(f"{op}:")]
                some = shard.work.model_copy(update={"cells": cells[first::parts], "named": own})
                work = ExploreWork(regular=some, searches=[CellSearch() for _ in some.cells])
                found.append(shard_like(job, shard, work))
    job.explored = Explored(not_reached=list(not_reached))
    # Where the time is too short for all, each exploration reaches other ops.
    random.Random(job.id).shuffle(found)
    return found


def subject(op: str, shard: Shard) -> str:
    return f"{op} ({shard.runtime} on {shard.device_model}{in_environment(shard.environment)})"


def successors(
    session: Session, job: Job, shard: Shard, work: ExploreWork, searches: list[CellSearch]
) -> list[Shard]:
    """One, or two while there are more devices than shards."""
    pairs = zip(work.regular.cells, searches, strict=True)
    still_open = {cell: search for cell, search in pairs if not search.is_closed}
    if not still_open or not seconds_left(job):
        return []
    regular = work.regular.model_copy(update={"cells": list(still_open)})
    following = ExploreWork(regular=regular, searches=list(still_open.values()))
    others = sum(
        each.device_model == shard.device_model for each in shards.open_of(session, job.id)
    )
    has_spare_device = others + 1 < _devices_for(session, job, shard)
    is_doubled = has_spare_device and all(search.is_ready for search in following.searches)
    return [shard_like(job, shard, following) for _ in range(1 + is_doubled)]


def as_leased(job: Job, shard: Shard) -> Work:
    """The shard's work, with the time that it has from now."""
    if not isinstance(shard.work, ExploreWork):
        return shard.work
    seconds = min(SHARD_SECONDS, seconds_left(job))
    return shard.work.model_copy(update={"seconds": seconds, "seed": shard.id})


def seconds_left(job: Job) -> float:
    assert job.deadline
    return max((job.deadline - now()).total_seconds(), 0)


def _devices_for(session: Session, job: Job, shard: Shard) -> int:
    anywhere = shard_like(job, shard, shard.work)
    registered = devices.registered(session)
    return sum(each.health in IN_SERVICE and suits(each, job, anywhere) for each in registered)
