"""Pruning what is old and bulky. Every verdict outside pull requests is kept."""

import logging
from contextlib import suppress
from datetime import timedelta
from functools import partial

from opfarm_api.core import long_writes
from opfarm_api.core.farm import Farm
from opfarm_api.core.isolation import for_each
from opfarm_models.database import OUTAGES
from opfarm_models.queries import retention
from opfarm_models.tables.base import now

log = logging.getLogger(__name__)


def prune(farm: Farm) -> None:
    if not farm.settings.retention_days:
        return
    cutoff = now() - timedelta(days=farm.settings.retention_days)
    with farm.reading() as session:
        old = retention.jobs_to_prune(session, cutoff)
    # One at a time, so that reports never wait long. Each logs its own error.
    with suppress(*OUTAGES):
        for_each(farm, "job", old, partial(_prune_job, farm))
    with farm.writing() as session:
        retention.prune_traces(session, cutoff)
        needed = retention.prune_builds(session, cutoff)
        needed |= retention.ops_files_in_use(session, cutoff)
    files = farm.artifacts.remove_older(cutoff, keep=needed)
    if old or files:
        log.info("pruned %d jobs and %d files from before %s", len(old), files, cutoff.date())


def _prune_job(farm: Farm, job_id: int) -> None:
    long_writes.in_steps(farm, lambda session: retention.prune_job(session, job_id))
