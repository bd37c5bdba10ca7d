"""Callbacks that have yet to be delivered."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from opfarm_models.messages.jobs import JobSpec
from opfarm_models.queries import jobs
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.outbound import Callback


def of_ended_jobs(session: Session) -> Sequence[tuple[Callback, JobSpec]]:
    query = select(Callback, Job.spec).join(Job).where(~jobs.IS_ACTIVE)
    return session.execute(query.order_by(Job.id)).all()
