"""Taking a JUnit file into the history: whole or not at all, and only once."""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path

from opfarm_api.core import tokens
from opfarm_api.core.errors import InvalidRequestError, TooLargeError
from opfarm_api.core.farm import Farm
from opfarm_api.gate import baselines
from opfarm_api.gate.review import Review
from opfarm_api.jobs import phases, submission
from opfarm_api.jobs.suites import cells, labels
from opfarm_api.jobs.suites.classification import Namer
from opfarm_models.database import DuplicateRowError, Session
from opfarm_models.junit import JUnitReader
from opfarm_models.messages.jobs import JobSpec
from opfarm_models.messages.patterns import Source
from opfarm_models.messages.reports import CellReport
from opfarm_models.messages.suites import EARLIEST_RUN, ImportSpec, TestReport
from opfarm_models.messages.tokens import Right
from opfarm_models.queries import devices, jobs, projects, result_writer, results, shards
from opfarm_models.tables.base import now
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.tokens import Token
from opfarm_models.text_files import BadFileError
from opfarm_ops.vocabulary import Verdict

_BATCH = 1000
_CLOCK_SKEW = timedelta(minutes=10)


@dataclass(frozen=True)
class Imported:
    job_id: int
    is_new: bool


class _Spool:
    """A file's tests, each once, on disk. The farm's database is not held while it is read."""

    def __init__(self, path: Path) -> None:
        self._store = sqlite3.connect(path)
        self._store.execute("PRAGMA synchronous = OFF")
        self._store.execute("CREATE TABLE tests (id TEXT PRIMARY KEY, test TEXT, cell TEXT)")

    def add(self, test: TestReport, namer: Namer) -> None:
        test_id = cells.id_of("", test.name)
        query = "SELECT test FROM tests WHERE id = ?"
        if earlier := self._store.execute(query, [test_id]).fetchone():
            test = TestReport.model_validate_json(earlier[0]).merged(test)
        cell = cells.report_of("", test, namer.name("", test.name, test.properties))
        row = (test_id, test.model_dump_json(), cell.model_dump_json())
        self._store.execute("REPLACE INTO tests VALUES (?, ?, ?)", row)

    def batches(self) -> Iterator[list[CellReport]]:
        rows = self._store.execute("SELECT cell FROM tests ORDER BY id")
        while batch := list(islice(rows, _BATCH)):
            yield [CellReport.model_validate_json(cell) for (cell,) in batch]

    def close(self) -> None:
        self._store.close()


def admit(token: Token, spec: ImportSpec) -> None:
    """What can be refused before the file is sent."""
    if spec.branch and not spec.pull_request:
        tokens.require_right(token, Right.BRANCHES, "branch")
    # A result from the future would stay the latest, whatever ran after it.
    if spec.ran_at and not EARLIEST_RUN <= spec.ran_at <= now() + _CLOCK_SKEW:
        raise InvalidRequestError(f"must be between the year {EARLIEST_RUN.year} and now", "ran_at")


def take(farm: Farm, token: Token, spec: ImportSpec, path: Path) -> Imported:
    """`path` is in a folder that may be written in."""
    with closing(_Spool(path.with_suffix(".spool"))) as spool:
        digest, started_at = _read(farm, spec, path, spool)
        try:
            with farm.writing() as session:
                if earlier := _imported_as(session, digest):
                    return earlier
                submission.limit_rate(farm, session, token)
                job = _new_job(session, token, spec, digest)
                _record(session, job, spec, spool, min(spec.ran_at or started_at or now(), now()))
                if farm.database.is_sqlite:
                    _renew_leases(farm, session)
                return Imported(job.id, is_new=True)
        except DuplicateRowError:  # Another request has just imported it.
            with farm.reading() as session:
                if earlier := _imported_as(session, digest):
                    return earlier
            raise


def _read(farm: Farm, spec: ImportSpec, path: Path, spool: _Spool) -> tuple[str, datetime | None]:
    """The digest is of what the file says, so that saving it another way makes no new run."""
    with farm.reading() as session:
        namer = Namer(farm.catalog, projects.settings_of(session, spec.project).naming)
    digest = hashlib.sha256(spec.model_dump_json(exclude={"name"}).encode())
    count, limit = 0, farm.settings.max_job_cells
    with path.open("rb") as file:
        reader = JUnitReader(file)
        try:
            for count, test in enumerate(reader, start=1):
                if count > limit:
                    raise TooLargeError(f"a file may have {limit:,} tests; split it")
                digest.update(repr((test.name, test.verdict.value, test.seconds)).encode())
                spool.add(test, namer)
        except BadFileError as error:
            raise InvalidRequestError(str(error)) from None
    if not count:
        raise InvalidRequestError("the file has no <testcase>, so no test ran")
    digest.update(str(reader.started_at).encode())
    return digest.hexdigest(), reader.started_at


def _imported_as(session: Session, digest: str) -> Imported | None:
    job = jobs.find(session, import_digest=digest)
    return Imported(job.id, is_new=False) if job else None


def _new_job(session: Session, token: Token, spec: ImportSpec, digest: str) -> Job:
    shared = spec.model_dump(include={"project", "branch", "commit", "pull_request"})
    where = {"runtimes": [spec.runtime], "devices": [spec.model or spec.device]}
    job = submission.new_job(JobSpec(**shared, **where), token.name)
    job.source, job.token_id, job.import_digest = Source.IMPORT, token.id, digest
    job.notes = [f"imported from {spec.name}"] if spec.name else []
    session.add(job)
    session.flush()
    return job


def _record(session: Session, job: Job, spec: ImportSpec, spool: _Spool, ran_at: datetime) -> None:
    kind, model = _kind_and_model(session, spec)
    origin = result_writer.Origin(spec.runtime, spec.environment, kind, model, "", "", "")
    baselines.place_in_branch(session, job, ran_at)
    review = Review(session, job)
    for batch in spool.batches():  # No result is kept beyond its batch.
        reports = labels.in_own_cells(session, job, origin, batch, {each.variant for each in batch})
        stored = result_writer.record(session, job, origin, reports, ran_at)
        others = [result.id for result in stored if result.verdict is not Verdict.PASS]
        review.findings.has_evidence |= len(others) < len(stored)
        with session.no_autoflush:
            review.record([review.assess(result) for result in results.rows_by_id(session, others)])
    phases.conclude_by_review(session, job, review)


def _renew_leases(farm: Farm, session: Session) -> None:
    """SQLite has one writer, so no heartbeat got through while the results were stored."""
    shards.renew_leases(session, now() + timedelta(seconds=farm.settings.lease_seconds))


def _kind_and_model(session: Session, spec: ImportSpec) -> tuple[str, str]:
    """A kind alone does not tell the model, even if the farm has only one of that kind."""
    kind = spec.device.lower()
    for device in devices.registered(session):
        if kind != device.kind and device.answers_to(kind):
            return device.kind, spec.model or device.model
    return kind, spec.model or kind
