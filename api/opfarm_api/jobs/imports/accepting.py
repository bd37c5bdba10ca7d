"""Reading a JUnit file, and making its job."""

import hashlib
import shutil
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from opfarm_api.core import tokens
from opfarm_api.core.errors import ConflictError, InvalidRequestError, TooLargeError
from opfarm_api.core.farm import Farm
from opfarm_api.gate import baselines
from opfarm_api.jobs import submission
from opfarm_api.jobs.imports import recording
from opfarm_api.jobs.imports.spool import Spool
from opfarm_api.jobs.suites.classification import Namer
from opfarm_models.database import DuplicateRowError, Session
from opfarm_models.junit import JUnitReader
from opfarm_models.messages.jobs import JobSpec
from opfarm_models.messages.patterns import Source
from opfarm_models.messages.suites import EARLIEST_RUN, ImportSpec, TestReport
from opfarm_models.messages.tokens import Right
from opfarm_models.queries import devices, imports, jobs, projects
from opfarm_models.tables.base import now
from opfarm_models.tables.imports import PendingImport
from opfarm_models.tables.jobs import Job, Phase
from opfarm_models.tables.results import Place
from opfarm_models.tables.tokens import Token
from opfarm_models.text_files import BadFileError
from opfarm_ops.vocabulary import Verdict

# Of the temporary folders of uploads. They are removed by name, so it is unlike an operator's.
UPLOAD_PREFIX = ".import-upload-"
_CLOCK_SKEW = timedelta(minutes=10)
_LONGEST_UPLOAD = timedelta(days=1)


@dataclass(frozen=True)
class Imported:
    job_id: int
    is_new: bool


def admit(token: Token, spec: ImportSpec) -> None:
    """What can be refused before the file is sent."""
    if spec.branch and not spec.pull_request:
        tokens.require_right(token, Right.BRANCHES, "branch")
    # A result from the future would stay the latest, whatever ran after it.
    if spec.ran_at and not EARLIEST_RUN <= spec.ran_at <= now() + _CLOCK_SKEW:
        raise InvalidRequestError(f"must be between the year {EARLIEST_RUN.year} and now", "ran_at")


def take(farm: Farm, token: Token, spec: ImportSpec, path: Path) -> Imported:
    """Returns once the job has ended. `path` is in a folder that may be written in."""
    with farm.reading() as session:
        namer = Namer(farm.catalog, projects.settings_of(session, spec.project).naming)
    with closing(Spool(path.with_suffix(".spool"), namer)) as spool, path.open("rb") as file:
        reader, job = JUnitReader(file), _new_job(token, spec)
        job.import_digest = _read(farm, spec, reader, spool)
        with farm.reading() as session:
            pending = _pending(session, spec, reader)
            _clear_mended_groups(session, job, pending, reader, spool)
        spool.pack()
        imported = _accept(farm, token, job, pending, spool)
    recording.finish(farm, imported.job_id)
    _check_whole(farm, imported.job_id)
    return imported


def remove_lost_uploads(farm: Farm) -> None:
    """Those that a server was reading when it died."""
    for folder in farm.settings.data_dir.glob(f"{UPLOAD_PREFIX}*/"):
        with suppress(FileNotFoundError):
            if folder.stat().st_mtime < (now() - _LONGEST_UPLOAD).timestamp():
                shutil.rmtree(folder)


def _check_whole(farm: Farm, job_id: int) -> None:
    """It may have been cancelled meanwhile, or given up by another process."""
    with farm.reading() as session:
        job = session.get_one(Job, job_id)
        if job.import_digest is None:
            raise ConflictError(f"job {job_id} did not take the whole file: {job.reason}")


def _new_job(token: Token, spec: ImportSpec) -> Job:
    shared = spec.model_dump(include={"project", "branch", "commit", "pull_request"})
    where = {"runtimes": [spec.runtime], "devices": [spec.model or spec.device]}
    job = submission.new_job(JobSpec(**shared, **where), token.name)
    job.source, job.token_id = Source.IMPORT, token.id
    job.phase, job.reason = Phase.RUNNING, "its results are being stored"
    job.notes = [f"imported from {spec.name}"] if spec.name else []
    return job


def _read(farm: Farm, spec: ImportSpec, reader: JUnitReader, spool: Spool) -> str:
    """The digest is of what the file says, so that saving it another way makes no new run."""
    digest = hashlib.sha256(spec.model_dump_json(exclude={"name"}).encode())
    count, limit = 0, farm.settings.max_job_cells
    try:
        for count, test in enumerate(reader, start=1):
            if count > limit:
                raise TooLargeError(f"a file may have {limit:,} tests; split it")
            digest.update(repr((test.name, test.verdict.value, test.seconds)).encode())
            spool.add(test)
    except BadFileError as error:
        raise InvalidRequestError(str(error)) from None
    if not count and reader.cut_short:
        raise InvalidRequestError(
            f"the run was cut short before any test ended: {reader.cut_short}"
        )
    if not count:
        raise InvalidRequestError("the file has no <testcase>, so no test ran")
    digest.update(f"{reader.started_at}{' cut short' if reader.cut_short else ''}".encode())
    return digest.hexdigest()


def _pending(session: Session, spec: ImportSpec, reader: JUnitReader) -> PendingImport:
    kind, model = _kind_and_model(session, spec)
    return PendingImport(
        runtime=spec.runtime,
        environment=spec.environment,
        device_kind=kind,
        device_model=model,
        ran_at=min(spec.ran_at or reader.started_at or now(), now()),
        gap=reader.cut_short and f"the run was cut short: {reader.cut_short}",
    )


def _kind_and_model(session: Session, spec: ImportSpec) -> tuple[str, str]:
    """A kind alone does not tell the model, even if the farm has only one of that kind."""
    kind = spec.device.lower()
    for device in devices.registered(session):
        if kind != device.kind and device.answers_to(kind):
            return device.kind, spec.model or device.model
    return kind, spec.model or kind


def _clear_mended_groups(
    session: Session, job: Job, pending: PendingImport, reader: JUnitReader, spool: Spool
) -> None:
    """A file names a suite only while that fails, so the matrix would show the fault for ever."""
    if job.history_branch is None or reader.cut_short:
        return
    place = Place(pending.device_model, pending.runtime, pending.environment)
    for name in imports.failing_groups(session, job.project, job.history_branch, place):
        if name in reader.groups and not spool.has(name):
            spool.add(TestReport(name=name, verdict=Verdict.PASS))


def _accept(farm: Farm, token: Token, job: Job, pending: PendingImport, spool: Spool) -> Imported:
    digest = job.import_digest
    try:
        with farm.writing() as session:
            if earlier := jobs.find(session, import_digest=digest):
                return Imported(earlier.id, is_new=False)
            submission.limit_rate(farm, session, token)
            baselines.place_in_branch(session, job, pending.ran_at)
            if pending.gap:
                job.add_note(pending.gap)
            session.add(job)
            session.flush()
            pending.job_id = job.id
            imports.add(session, pending, spool.batches())
            return Imported(job.id, is_new=True)
    except DuplicateRowError:  # Another request has just accepted it.
        with farm.reading() as session:
            if earlier := jobs.find(session, import_digest=digest):
                return Imported(earlier.id, is_new=False)
        raise
