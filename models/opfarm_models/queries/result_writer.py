"""Writing what a device found into the history."""

import hashlib
import json
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from opfarm_models.database import upsert
from opfarm_models.messages.jobs import Change
from opfarm_models.messages.kernels import Kernel, KernelCount
from opfarm_models.messages.patterns import Source
from opfarm_models.messages.reports import CellReport, Failure, FailureSummary, Symptom
from opfarm_models.queries import cases, latest, results
from opfarm_models.tables.base import now
from opfarm_models.tables.devices import Device
from opfarm_models.tables.jobs import Job, Shard
from opfarm_models.tables.results import (
    Attempts,
    CaseList,
    Cell,
    CellKey,
    FailureGroup,
    Result,
    Setup,
)
from opfarm_ops.vocabulary import CaseClass, Verdict


@dataclass(frozen=True)
class Origin:
    """Where a batch of reports was made."""

    runtime: str
    environment: str
    device_kind: str
    device_model: str
    device_id: str
    chip: str
    host: str
    versions: dict[str, str] = field(default_factory=dict)
    flags: dict[str, str] = field(default_factory=dict)
    kernels: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, shard: Shard, device: Device | None) -> "Origin":
        where = (device.id, device.chip, device.host) if device else ("", "", "")
        return cls(shard.runtime, shard.environment, shard.device_kind, shard.device_model, *where)

    @classmethod
    def of_result(cls, result: Result) -> "Origin":
        cell, setup = result.cell, result.setup
        place = (cell.runtime, cell.environment, cell.device_kind, cell.device_model)
        return cls(*place, setup.device_id, setup.chip, setup.host, setup.versions, setup.flags)

    def key(self, source: Source, report: CellReport) -> CellKey:
        what = (report.op, report.variant, report.dtype, self.runtime, report.mode, report.check)
        return CellKey(source, *what, self.device_model, self.environment)


def record(
    session: Session, job: Job, origin: Origin, reports: Sequence[CellReport], ran_at: datetime
) -> list[Result]:
    """Store a result for each report. The job must not have one for any of their cells yet."""
    if not reports:
        return []
    keys = [origin.key(job.source, report) for report in reports]
    cell_ids = _cell_ids(session, job.project, origin.device_kind, keys)
    on_branch = {"branch": job.history_branch, "commit_at": job.commit_at}
    stored = [
        Result(job_id=job.id, cell_id=cell_ids[key], ran_at=ran_at, **on_branch) for key in keys
    ]
    overwrite(session, origin, list(zip(stored, reports, strict=True)))
    session.add_all(stored)
    session.flush()
    latest.update(session, stored)
    return stored


def overwrite(session: Session, origin: Origin, pairs: Sequence[tuple[Result, CellReport]]) -> None:
    """Make each result say what its report says."""
    setup_id = _setup_id(session, origin)
    lists = _keep_case_lists(session, (report.case_ids for _, report in pairs))
    for (result, report), case_list in zip(pairs, lists, strict=True):
        result.setup_id = setup_id
        result.case_list = case_list
        result.set_first_verdicts([report.not_passed.get(c, Verdict.PASS) for c in report.case_ids])
        result.symptoms = {case: each[0] for case, each in report.symptoms.items() if each} or None
        result.failing_classes = report.failing_classes
        result.reason = report.reason
        result.worst_error = report.worst_error
        result.kernels = report.kernels
        result.kernel_counts = report.kernel_counts or None
        result.set_needed(report.allowances, report.conventions)
        result.seconds = report.seconds
        result.failures = [_failure_group(failure) for failure in report.failures]


def extend(
    session: Session, job: Job, origin: Origin, reports: Sequence[CellReport], change: Change
) -> None:
    """Add each report's cases to the job's result for its cell. Its failures get `change`."""
    ops = {report.op for report in reports}
    known = {result.cell.key: result for result in results.rows_of_job(session, job.id, ops)}
    for report in reports:
        if result := known.get(origin.key(job.source, report)):
            added = _append(session, result, origin, report)
        else:
            [result] = record(session, job, origin, [report], now())
            added = result.failures
        for group in added:
            group.change = change


def _append(
    session: Session, result: Result, origin: Origin, report: CellReport
) -> list[FailureGroup]:
    verdicts = cases.verdicts(session, result)
    added = [_failure_group(each) for each in report.failures if set(each.case_ids) - set(verdicts)]
    for case in report.case_ids:
        verdicts.setdefault(case, report.not_passed.get(case, Verdict.PASS))
    if added:  # A failure is checked on another chip than the one that its result names.
        result.setup_id = _setup_id(session, origin)
    [result.case_list] = _keep_case_lists(session, [list(verdicts)])
    result.set_first_verdicts(list(verdicts.values()))
    symptoms = {case: each[0] for case, each in report.symptoms.items() if each}
    result.symptoms = symptoms | (result.symptoms or {}) or None
    failing = {*result.failing_classes, *report.failing_classes}
    result.failing_classes = [each for each in CaseClass if each in failing]
    result.reason = result.reason or report.reason
    errors = (each for each in (result.worst_error, report.worst_error) if each is not None)
    result.worst_error = max(errors, default=None)
    result.kernels = sorted({*result.kernels, *report.kernels})
    result.kernel_counts = _added_up([*(result.kernel_counts or []), *report.kernel_counts])
    allowances = sorted({*result.allowances, *report.allowances})
    result.set_needed(allowances, sorted({*result.conventions, *report.conventions}))
    result.seconds += report.seconds
    result.failures += added
    return added


def _added_up(counts: Iterable[KernelCount]) -> list[KernelCount] | None:
    totals: dict[Kernel, KernelCount] = {}
    for each in counts:
        total = totals.setdefault(each.kernel, KernelCount(kernel=each.kernel, passed=0, on_host=0))
        total.passed += each.passed
        total.on_host += each.on_host
    return list(totals.values()) or None


def add_attempts(
    session: Session, result: Result, shard: Shard, origin: Origin, runs: dict[str, list[Symptom]]
) -> Attempts:
    counted = {case: list(Counter(symptoms).items()) for case, symptoms in runs.items()}
    attempts = Attempts(
        result_id=result.id, purpose=shard.purpose, build_id=shard.build_id, runs=counted
    )
    attempts.setup_id = _setup_id(session, origin)
    session.add(attempts)
    return attempts


def _failure_group(failure: Failure) -> FailureGroup:
    summary = FailureSummary(
        **{name: getattr(failure, name) for name in FailureSummary.model_fields}
    )
    return FailureGroup(
        summary=summary, error_map=failure.error_map, output=failure.output, script=failure.script
    )


# Rows that other transactions may be inserting too go in sorted, so that no two deadlock.


def _cell_ids(
    session: Session, project: str, device_kind: str, keys: list[CellKey]
) -> dict[CellKey, int]:
    query = select(Cell.id, *(getattr(Cell, name) for name in CellKey._fields)).where(
        Cell.project == project,
        Cell.source == keys[0].source,
        Cell.op.in_({key.op for key in keys}),
        Cell.variant.in_({key.variant for key in keys}),
    )

    def stored() -> dict[CellKey, int]:
        return {CellKey(*key): cell_id for cell_id, *key in session.execute(query)}

    ids = stored()
    missing = sorted(set(keys) - ids.keys())
    if not missing:
        return ids
    rows = [{**key._asdict(), "project": project, "device_kind": device_kind} for key in missing]
    session.execute(upsert(session, Cell).on_conflict_do_nothing(), rows)
    return stored()


def _setup_id(session: Session, origin: Origin) -> int:
    row = {name: value for name, value in vars(origin).items() if hasattr(Setup, name)}
    digest = hashlib.sha256(json.dumps(row, sort_keys=True).encode()).hexdigest()
    query = select(Setup.id).where(Setup.sha256 == digest)
    if found := session.scalar(query):
        return found
    session.execute(upsert(session, Setup).on_conflict_do_nothing(), [{**row, "sha256": digest}])
    return session.scalars(query).one()


def _keep_case_lists(session: Session, lists: Iterable[list[str]]) -> list[str]:
    texts = [json.dumps(case_ids).encode() for case_ids in lists]
    digests = [hashlib.sha256(text).hexdigest() for text in texts]
    kept = set(session.scalars(select(CaseList.sha256).where(CaseList.sha256.in_(set(digests)))))
    rows = [
        {"sha256": digest, "zipped_json": zlib.compress(text)}
        for digest, text in sorted(dict(zip(digests, texts, strict=True)).items())
        if digest not in kept
    ]
    if rows:
        session.execute(upsert(session, CaseList).on_conflict_do_nothing(), rows)
    return digests
