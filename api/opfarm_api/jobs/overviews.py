"""What readers want added up from all of a job's results.

For a large job that takes seconds. So it is done once, after the job has ended and outside the
transaction that ends it. Until then, each reader adds up what there is.

An ended job's results never change. Their cells' labels and our own code may, so an overview
is read only while both are as they were.
"""

import hashlib
import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter

import opfarm_api
import opfarm_models
import opfarm_ops
from opfarm_api.core.farm import Farm
from opfarm_api.gate import kernel_verdicts, trace_reports
from opfarm_models.causes import by_cause
from opfarm_models.database import OUTAGES, Session
from opfarm_models.messages.outlines import CauseOutline, Origin
from opfarm_models.messages.results import KernelVerdict, ModeGap, ResultView
from opfarm_models.messages.trace_reports import TraceReport
from opfarm_models.queries import origins, overviews, results, tiles
from opfarm_models.tiles import Table

log = logging.getLogger(__name__)

Content = TypeVar("Content")


@dataclass(frozen=True)
class Part(Generic[Content]):
    name: str
    shape: TypeAdapter[Content]
    add_up: Callable[[Session, int], Content]

    def of(self, session: Session, job_id: int) -> Content:
        kept = self.kept(session, job_id)
        return self.add_up(session, job_id) if kept is None else kept

    def kept(self, session: Session, job_id: int) -> Content | None:
        json = overviews.part(session, job_id, self.name, code_hash())
        return self.shape.validate_json(json) if json else None

    def to_keep(self, session: Session, job_id: int) -> str:
        return self.shape.dump_json(self.add_up(session, job_id)).decode()


def _causes(session: Session, job_id: int) -> list[CauseOutline]:
    return [cause.outline() for cause in by_cause(results.notable_of_job(session, job_id))]


def _origins(session: Session, job_id: int) -> dict[int, Origin]:
    examples = {cause.first.failure for cause in _causes(session, job_id) if cause.first.failure}
    return origins.of_failures(session, examples)


CAUSES = Part("causes", TypeAdapter(list[CauseOutline]), _causes)
ORIGINS = Part("origins", TypeAdapter(dict[int, Origin]), _origins)
TILES = Part("tiles", TypeAdapter(Table), tiles.of_job)
SETUPS = Part("setups", TypeAdapter(list[ResultView]), results.one_for_each_setup)
KERNELS = Part("kernels", TypeAdapter(list[KernelVerdict]), kernel_verdicts.of_job)
GAPS = Part("gaps", TypeAdapter(list[ModeGap]), results.mode_gaps)
TRACES = Part("traces", TypeAdapter(list[TraceReport]), trace_reports.of_job)
_PARTS: tuple[Part[Any], ...] = (CAUSES, ORIGINS, TILES, SETUPS, KERNELS, GAPS, TRACES)


def make_next(farm: Farm) -> None:
    """For the newest of the jobs that have just ended."""
    with farm.reading() as session:
        job_id = overviews.newest_request(session)
    if job_id:
        _make(farm, job_id)


class Backlog:
    """Older jobs, newest first. It goes through them at the start, and after a relabeling."""

    def __init__(self, farm: Farm) -> None:
        self._farm = farm
        self._reached: int | None = None
        self._relabelings = 0

    def make_next(self) -> None:
        with self._farm.reading() as session:
            if (relabelings := overviews.all_relabelings(session)) != self._relabelings:
                self._reached, self._relabelings = None, relabelings
            job_id = overviews.newest_without(session, code_hash(), before=self._reached)
        if job_id:
            _make(self._farm, job_id)
        self._reached = job_id or 1


def _make(farm: Farm, job_id: int) -> None:
    with farm.reading() as session:
        # Counted first, so that one in the meantime puts this overview out of date.
        relabelings = overviews.relabelings_of_job(session, job_id)
        try:
            parts = {part.name: part.to_keep(session, job_id) for part in _PARTS}
        except OUTAGES:
            raise
        except Exception:
            log.exception("job=%d gets no overview", job_id)
            parts = {}
    with farm.writing() as session:
        overviews.keep(session, job_id, parts, code=code_hash(), relabelings=relabelings)


@cache
def code_hash() -> str:
    """It covers the rules that add results up, and the migrations that may rewrite them."""
    digest = hashlib.sha256()
    for package in (opfarm_api, opfarm_models, opfarm_ops):
        for file in sorted(Path(package.__path__[0]).rglob("*.py")):
            digest.update(file.read_bytes())
    return digest.hexdigest()
