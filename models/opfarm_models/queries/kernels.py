"""What results say of kernels."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator

from sqlalchemy import ColumnElement, Select, Text, cast, func, or_, select
from sqlalchemy.orm import Session

from opfarm_models.messages.kernels import Kernel, KernelCount
from opfarm_models.messages.patterns import Source
from opfarm_models.messages.results import DeviceRef
from opfarm_models.queries import projects, results
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.results import (
    Cell,
    FailureGroup,
    KernelRegistry,
    Latest,
    Place,
    Result,
    Setup,
)
from opfarm_ops.vocabulary import Verdict

_PLACE = (Cell.device_model, Cell.runtime, Cell.environment)

# A condition that picks results.
Picked = ColumnElement[bool]


def of_job(job_id: int) -> Picked:
    return Result.job_id == job_id


def with_ids(failure_ids: Iterable[int]) -> Picked:
    """Only for `failures`."""
    return results.among(FailureGroup.id, list(failure_ids))


def failures(session: Session, picked: Picked) -> list[tuple[Cell, FailureGroup]]:
    query = select(Cell, FailureGroup).select_from(FailureGroup).join(Result).join(Cell)
    rows = session.execute(query.where(picked).order_by(FailureGroup.id))
    return [(cell, group) for cell, group in rows]


def counts(session: Session, picked: Picked) -> Iterator[tuple[str, Place, KernelCount]]:
    """Each with the op that ran the kernel."""
    query = select(Result.kernel_counts, Cell.op, *_PLACE).join(Cell).where(picked)
    for found, op, *place in session.execute(query):
        yield from ((op, Place(*place), count) for count in found or ())


def ops_that_call(session: Session, picked: Picked, kernel: str) -> set[str]:
    """Only the counts name the kernels of a call that fell back."""
    columns = (Result.kernels, Result.kernel_counts)
    names_it = (cast(each, Text).contains(json.dumps(kernel), autoescape=True) for each in columns)
    query = select(Cell.op).join(Result).where(picked, or_(*names_it))
    return set(session.scalars(query.distinct()))


def most_passed(session: Session, result_id: int) -> list[Kernel]:
    """The kernels that most of a result's right cases ran."""
    found = session.scalar(select(Result.kernel_counts).where(Result.id == result_id)) or []
    most = max((count.passed for count in found), default=0)
    return [count.kernel for count in found if most and count.passed == most]


def registries(
    session: Session, picked: Picked
) -> Iterator[tuple[Place, DeviceRef, dict[str, list[str]]]]:
    """Each place, with each registry of kernels there, and the first device to have it."""
    columns = select(Setup.id, Setup.device_id, Setup.kernel_registry, Cell.device_kind, *_PLACE)
    query = columns.select_from(Result).join(Cell).join(Setup).where(picked)
    seen = set()
    for _, device, digest, kind, *place in session.execute(
        query.distinct().order_by(Setup.id)
    ).all():
        if (digest, *place) not in seen:
            seen.add((digest, *place))
            kernels = session.get_one(KernelRegistry, digest).kernels if digest else {}
            yield Place(*place), DeviceRef(id=device, kind=kind, model=place[0]), kernels


def latest_names(session: Session, place: Place) -> set[str]:
    """The kernels that any cell's latest result ran there."""
    there = (column == value for column, value in zip(_PLACE, place, strict=True))
    query = select(Result.kernels).join(Latest).join(Cell, Cell.id == Result.cell_id).where(*there)
    return set[str]().union(*session.scalars(query))


def run_by_op(session: Session, project: str) -> dict[str, set[str]]:
    """The kernels that each op ran in the main line's latest results, on a device or its host.

    A project that tests only pull requests has no such results, so its baselines stand in.
    """
    own = (Cell.project == project, Cell.source == Source.FARM)
    on_main = Latest.branch.in_(projects.branches(session, project, None))
    found = _run_in(session, select(Latest.result_id).join(Cell).where(*own, on_main))
    of_baselines = select(func.max(Result.id)).join(Cell).join(Job).group_by(Result.cell_id)
    others = of_baselines.where(*own, Job.baseline_only, Cell.op.not_in(found))
    return found | _run_in(session, others)


def _run_in(session: Session, result_ids: Select[int]) -> dict[str, set[str]]:
    query = select(Cell.op).join(Result).where(Result.id.in_(result_ids.correlate(None)))
    found: dict[str, set[str]] = defaultdict(set)
    for op, names in session.execute(query.add_columns(Result.kernels)):
        found[op].update(names)
    # Only the counts name the kernels of a call that fell back.
    fell_back = query.add_columns(Result.kernel_counts).where(Result.verdict != Verdict.PASS)
    for op, counted in session.execute(fell_back):
        found[op].update(count.kernel.name for count in counted or ())
    return found
