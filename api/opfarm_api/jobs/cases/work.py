"""The `WorkKind` of cases."""

from opfarm_api.core import op_names
from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.core.farm import Farm
from opfarm_api.gate import conclusion
from opfarm_api.jobs import phases
from opfarm_api.jobs.cases import planning, retests
from opfarm_models.database import Session
from opfarm_models.messages.jobs import JobSpec
from opfarm_models.messages.reports import CellReport
from opfarm_models.messages.workers import CaseWork, WorkResult
from opfarm_models.queries import jobs, result_writer
from opfarm_models.queries.result_writer import Origin
from opfarm_models.tables.base import now
from opfarm_models.tables.jobs import Job, Phase, Shard
from opfarm_ops.vocabulary import CellSpec

plan = planning.plan


def check(farm: Farm, session: Session, spec: JobSpec) -> None:
    if spec.files:
        raise InvalidRequestError("only a suite has files; name one", "files")
    if not op_names.expand(farm.catalog, spec.ops):
        raise InvalidRequestError("name at least 1 op, or a suite", "ops")


def record(
    farm: Farm, session: Session, job: Job, shard: Shard, origin: Origin, found: WorkResult
) -> None:
    _refuse_other_cells(shard, found.cells)
    if shard.is_retest:
        retests.settle(session, job, origin, found.cells)
    else:
        results = result_writer.record(session, job, origin, found.cells, now())
        retests.ask_another_chip(session, job, shard, origin.chip, results)


def abandon(session: Session, job: Job, shard: Shard, origin: Origin, reason: str) -> None:
    if not shard.is_retest:
        reports = [
            CellReport.model_construct(**vars(cell), case_ids=[], reason=reason)
            for cell in _cells(shard)
        ]
        result_writer.record(session, job, origin, reports, now())


def finish(session: Session, job: Job) -> None:
    review = conclusion.review(session, job)
    if not review.unconfirmed or job.phase is Phase.CONFIRMING:
        phases.conclude(session, job, review.conclusion, review.reason)
        return
    job.phase = Phase.CONFIRMING
    retests.ask_again(session, job, review.unconfirmed)
    job.summary = jobs.summarize(session, job.id)


def _cells(shard: Shard) -> list[CellSpec]:
    return shard.work.cells if isinstance(shard.work, CaseWork) else []


def _refuse_other_cells(shard: Shard, reports: list[CellReport]) -> None:
    expected = {(c.op, c.variant, c.dtype.value, c.mode, c.check) for c in _cells(shard)}
    for report in reports:
        cell = (report.op, report.variant, report.dtype, report.mode, report.check)
        if cell not in expected:
            raise InvalidRequestError(
                f"{' '.join(cell)} is repeated, or is not of this shard", "cells"
            )
        expected.remove(cell)
