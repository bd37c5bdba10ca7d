"""Writing what a device found into the history."""

import hashlib
import json
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import bindparam, insert, select
from sqlalchemy.orm import Session

from opfarm_models.database import upsert
from opfarm_models.messages.jobs import Change
from opfarm_models.messages.kernels import Kernel, KernelCount
from opfarm_models.messages.patterns import Source
from opfarm_models.messages.reports import CellReport, Failure, FailureSummary, Symptom
from opfarm_models.queries import cases, latest, results, summaries
from opfarm_models.queries.lookup import NotFoundError
from opfarm_models.tables.base import now
from opfarm_models.tables.devices import Device
from opfarm_models.tables.jobs import Job, Shard
from opfarm_models.tables.results import (
    Attempts,
    CaseList,
    Cell,
    CellKey,
    FailureGroup,
    KernelRegistry,
    Result,
    Setup,
    needed,
    spell,
)
from opfarm_ops.vocabulary import CaseClass, Verdict

# Every report runs these, and building a statement costs more than running it.
_CELLS = select(Cell.id, *(getattr(Cell, name) for name in CellKey._fields)).where(
    Cell.project == bindparam("project"),
    Cell.source == bindparam("source"),
    Cell.op.in_(bindparam("ops")),
    Cell.variant.in_(bindparam("variants")),
)
_SETUP_ID = select(Setup.id).where(Setup.sha256 == bindparam("digest"))
_KEPT_LISTS = select(CaseList.sha256).where(CaseList.sha256.in_(bindparam("digests")))
# With `render_nulls`, rows that have nulls in different columns still go in one statement.
_INSERT_RESULTS = (
    insert(Result).returning(Result.cell_id, Result.id).execution_options(render_nulls=True)
)
_INSERT_FAILURES = insert(FailureGroup).execution_options(render_nulls=True)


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
    kernel_registry: str | None = None
    # What `kernel_registry` is the hash of. A worker leaves it out until it is asked for.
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


class Stored(NamedTuple):
    """A result that has just been written."""

    id: int
    verdict: Verdict


def record(
    session: Session, job: Job, origin: Origin, reports: Sequence[CellReport], ran_at: datetime
) -> list[Stored]:
    """Store a result for each report. The job must not have one for any of their cells yet."""
    if not reports:
        return []
    keys = [origin.key(job.source, report) for report in reports]
    cell_ids = _cell_ids(session, job.project, origin.device_kind, keys)
    setup_id = _setup_id(session, origin)
    lists = _keep_case_lists(session, (report.case_ids for report in reports))
    shared = {
        "job_id": job.id,
        "setup_id": setup_id,
        "branch": job.history_branch,
        "commit_at": job.commit_at,
        "ran_at": ran_at,
    }
    rows = [
        {**shared, **_columns(report), "cell_id": cell_ids[key], "case_list": case_list}
        for report, key, case_list in zip(reports, keys, lists, strict=True)
    ]
    ids = dict(session.execute(_INSERT_RESULTS, rows).all())
    stored = [Stored(ids[row["cell_id"]], row["verdict"]) for row in rows]
    failures = [
        {**_failure_columns(failure), "result_id": result.id}
        for result, report in zip(stored, reports, strict=True)
        for failure in report.failures
    ]
    if failures:
        session.execute(_INSERT_FAILURES, failures)
    if job.history_branch is not None:
        latest.add(session, [result.id for result in stored])
    cases_run = sum(len(report.case_ids) for report in reports)
    summaries.count_results(job, (result.verdict for result in stored), cases_run)
    return stored


def overwrite(session: Session, origin: Origin, result: Result, report: CellReport) -> None:
    """Make the result say what the report says."""
    result.setup_id = _setup_id(session, origin)
    [result.case_list] = _keep_case_lists(session, [report.case_ids])
    _set(result, _columns(report))
    result.failures = [FailureGroup(**_failure_columns(each)) for each in report.failures]


def _columns(report: CellReport) -> dict[str, Any]:
    verdicts = [report.not_passed.get(case, Verdict.PASS) for case in report.case_ids]
    return {
        **_first_verdicts(verdicts),
        "symptoms": {case: each[0] for case, each in report.symptoms.items() if each} or None,
        "failing_classes": report.failing_classes,
        "reason": report.reason,
        "worst_error": report.worst_error,
        "kernels": report.kernels,
        "kernel_counts": report.kernel_counts or None,
        "needed": needed(report.allowances, report.conventions),
        "seconds": report.seconds,
    }


def _first_verdicts(verdicts: Sequence[Verdict]) -> dict[str, Any]:
    return {
        "verdict": Verdict.of_cell(verdicts),
        "cases": len(verdicts),
        "outcomes": spell(verdicts),
        "revised_outcomes": None,
    }


def _set(result: Result, columns: dict[str, Any]) -> None:
    for name, value in columns.items():
        setattr(result, name, value)


def extend(
    session: Session, job: Job, origin: Origin, reports: Sequence[CellReport], change: Change
) -> None:
    """Add each report's cases to the job's result for its cell. Its failures get `change`."""
    ops = {report.op for report in reports}
    known = {result.cell.key: result for result in results.rows_of_ops(session, job, ops)}
    added, firsts = [], []
    with summaries.changing_results(job, list(known.values())):
        for report in reports:
            if result := known.get(origin.key(job.source, report)):
                added += _append(session, result, origin, report)
            else:
                firsts.append(report)
    if ids := [each.id for each in record(session, job, origin, firsts, now())]:
        added += [group for each in results.rows_by_id(session, ids) for group in each.failures]
    for group in added:
        group.change = change


def _append(
    session: Session, result: Result, origin: Origin, report: CellReport
) -> list[FailureGroup]:
    verdicts = cases.verdicts(session, result)
    unseen = (each for each in report.failures if set(each.case_ids) - set(verdicts))
    added = [FailureGroup(**_failure_columns(each)) for each in unseen]
    for case in report.case_ids:
        verdicts.setdefault(case, report.not_passed.get(case, Verdict.PASS))
    if added:  # A failure is checked on another chip than the one that its result names.
        result.setup_id = _setup_id(session, origin)
    [result.case_list] = _keep_case_lists(session, [list(verdicts)])
    _set(result, _first_verdicts(list(verdicts.values())))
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
    result.needed = needed(allowances, sorted({*result.conventions, *report.conventions}))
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


def _failure_columns(failure: Failure) -> dict[str, Any]:
    summary = {name: getattr(failure, name) for name in FailureSummary.model_fields}
    beside = ("severity", "blame", "error_map", "output", "script")
    return {"summary": FailureSummary(**summary)} | {n: getattr(failure, n) for n in beside}


# Other transactions may be inserting these rows too. So that no two deadlock, the rows go in
# sorted, and their tables in this order.


def _cell_ids(
    session: Session, project: str, device_kind: str, keys: list[CellKey]
) -> dict[CellKey, int]:
    wanted = {
        "project": project,
        "source": keys[0].source,
        "ops": list({key.op for key in keys}),
        "variants": list({key.variant for key in keys}),
    }

    def stored() -> dict[CellKey, int]:
        return {CellKey(*key): cell_id for cell_id, *key in session.execute(_CELLS, wanted)}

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
    if found := session.scalar(_SETUP_ID, {"digest": digest}):
        return found
    if origin.kernel_registry:
        _keep_registry(session, origin.kernel_registry, origin.kernels)
    session.execute(upsert(session, Setup).on_conflict_do_nothing(), [{**row, "sha256": digest}])
    return session.scalars(_SETUP_ID, {"digest": digest}).one()


def _keep_registry(session: Session, digest: str, kernels: dict[str, list[str]]) -> None:
    if kernels:
        row = {"sha256": digest, "kernels": kernels}
        session.execute(upsert(session, KernelRegistry).on_conflict_do_nothing(), [row])
    elif not session.scalar(select(KernelRegistry.sha256).filter_by(sha256=digest)):
        raise NotFoundError("no kernels have this `kernels_sha256`; send the report with `kernels`")


def _keep_case_lists(session: Session, lists: Iterable[list[str]]) -> list[str]:
    texts = [json.dumps(case_ids).encode() for case_ids in lists]
    digests = [hashlib.sha256(text).hexdigest() for text in texts]
    kept = set(session.scalars(_KEPT_LISTS, {"digests": list(set(digests))}))
    rows = [
        {"sha256": digest, "zipped_json": zlib.compress(text)}
        for digest, text in sorted(dict(zip(digests, texts, strict=True)).items())
        if digest not in kept
    ]
    if rows:
        session.execute(upsert(session, CaseList).on_conflict_do_nothing(), rows)
    return digests
