"""Cutting a suite's job into shards: one lists the files at the commit, and then each has one."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.core.farm import Farm
from opfarm_api.jobs import flags, phases, placements, reruns
from opfarm_api.jobs.placements import Placement
from opfarm_api.jobs.suites import cells
from opfarm_api.jobs.suites.classification import Namer
from opfarm_models.database import Session
from opfarm_models.messages.builds import Checkout
from opfarm_models.messages.flags import MAX_FLAGS
from opfarm_models.messages.jobs import Conclusion, JobSpec
from opfarm_models.messages.patterns import glob_matches, is_glob, path_matches
from opfarm_models.messages.suites import MAX_SUITE_FILES, Suite
from opfarm_models.messages.workers import FileWork, ListingWork
from opfarm_models.queries import devices, projects, suites, summaries
from opfarm_models.tables.jobs import Job, Shard
from opfarm_models.tables.results import Place


def listing_for(session: Session, spec: JobSpec) -> ListingWork:
    """The job's first work, which fixes the suite's settings for the rest of it."""
    settings = projects.settings_of(session, spec.project)
    suite = settings.suites.get(spec.suite or "")
    if not (suite and settings.repository):
        has = ", ".join(settings.suites) or "none; see `opfarm project set`"
        raise InvalidRequestError(
            f"the project {spec.project} has no such suite; it has {has}", "suite"
        )
    if not (commit := spec.commit or (spec.build and spec.build.commit)):
        raise InvalidRequestError("a suite needs the commit to take its files from", "commit")
    for name in ("dtypes", "modes", "checks", "classes"):
        if getattr(spec, name):
            raise InvalidRequestError(
                "a suite runs whole files; narrow it by `ops` or `files`", name
            )
    if spec.runtimes and suite.runtime not in spec.runtimes:
        raise InvalidRequestError(f"this suite runs on {suite.runtime}", "runtimes")
    if refusal := suite.refusal_of(spec.flags):
        raise InvalidRequestError(refusal, "flags")
    checkout = Checkout(repository=settings.repository, commit=commit)
    return ListingWork(checkout=checkout, suite=suite)


def plan(farm: Farm, session: Session, job: Job) -> list[Shard]:
    listing = listing_for(session, job.spec)
    spec = job.spec.model_copy(update={"runtimes": [listing.suite.runtime]})
    chosen = placements.choose(session, job, spec)
    _check_file_flags(session, spec, listing.suite, [each.place for each in chosen])
    return [place.shard(job, listing, weight=1) for place in chosen]


def _check_file_flags(session: Session, spec: JobSpec, suite: Suite, places: list[Place]) -> None:
    registered = devices.registered(session)
    try:
        for entry in suite.file_flags:
            flags.check(spec.model_copy(update={"flags": entry.flags}), places, registered)
    except InvalidRequestError as error:
        raise InvalidRequestError(f"in its file_flags, {error}", "suite") from None
    if len({*spec.flags, *(name for e in suite.file_flags for name in e.flags)}) > MAX_FLAGS:
        raise InvalidRequestError(f"a job and its suite may name {MAX_FLAGS} flags", "flags")


def rerun_scope(session: Session, job: Job) -> reruns.Scope:
    return reruns.Scope(session, job, lambda cell: suites.file_of(cell.variant))


@dataclass
class _FileHistory:
    """What the project's main line knows of each file."""

    ops: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    milliseconds: Counter[str] = field(default_factory=Counter)

    def weight(self, file: str) -> int | None:
        # ctest names a test after its file, so an import can order a suite's first run.
        return self.milliseconds.get(file) or self.milliseconds.get(PurePosixPath(file).stem)


def add_files(
    farm: Farm, session: Session, job: Job, shard: Shard, work: ListingWork, files: list[str]
) -> None:
    """Follow a listing with a shard for each file that the job asks for."""
    if not 0 < len(files) <= MAX_SUITE_FILES:
        count = f"over {MAX_SUITE_FILES:,} files" if files else "no file"
        reason = f"the suite has {count} at {work.checkout.commit[:12]}; check its `files`"
        phases.conclude(session, job, Conclusion.ERROR, reason)
        return
    for glob in (glob for entry in work.suite.file_flags for glob in entry.files):
        if not any(path_matches(file, [glob]) for file in files):
            job.add_note(f"`file_flags` names {glob}, which is no file of the suite")
    history = _file_history(session, job, shard, files)
    chosen = _chosen(farm, session, job, shard, list(dict.fromkeys(files)), history)
    # A file that has never run may be the longest.
    longest = max((history.weight(file) or 1 for file in files), default=1)
    place = (shard.device_kind, shard.device_model, shard.runtime, shard.environment)
    placement = Placement(*place, modes=[], only_devices=shard.only_devices)
    shards = []
    for file in chosen:
        one = FileWork(checkout=work.checkout, suite=work.suite, file=file)
        shards.append(placement.shard(job, one, weight=history.weight(file) or longest + 1))
    summaries.add_shards(session, job, shards)


def known_files(
    farm: Farm, session: Session, job: Job, shard: Shard, work: ListingWork
) -> dict[str, float | None]:
    """Of the files that the main line has run, those that the job asks for, with their seconds."""
    history, suite = _file_history(session, job, shard, []), work.suite
    files = [file for file in sorted(history.ops) if path_matches(file, suite.files)]
    files = [file for file in files if not path_matches(file, suite.exclude)]
    weights = {
        file: history.weight(file) for file in _chosen(farm, session, job, shard, files, history)
    }
    return {file: weight and weight / 1000 for file, weight in weights.items()}


def _chosen(
    farm: Farm, session: Session, job: Job, shard: Shard, files: list[str], history: _FileHistory
) -> list[str]:
    scope = rerun_scope(session, job)
    place = Place(shard.device_model, shard.runtime, shard.environment)
    files = [file for file in files if scope.wants(place, cells.id_of(file))]
    if not (job.spec.ops or job.spec.files):
        return files
    namer = Namer(farm.catalog, projects.settings_of(session, job.project).naming)
    asked = [text if is_glob(text) else namer.op_called(text) for text in job.spec.ops]

    def has_op(file: str) -> bool:
        named = namer.name(file, "", {}).op
        if named not in farm.catalog.ops and file not in history.ops:
            return bool(asked)  # Until it has run, it may hold the tests of any op.
        # Nothing tells which kernels a test of an op outside the catalog runs.
        may_be_a_webhooks = not job.token_id or job.rerun_of
        if asked and may_be_a_webhooks and not history.ops[file] <= farm.catalog.ops.keys():
            return True
        return any(glob_matches(glob, op) for glob in asked for op in {named, *history.ops[file]})

    return [file for file in files if path_matches(file, job.spec.files) or has_op(file)]


def _file_history(session: Session, job: Job, shard: Shard, files: list[str]) -> _FileHistory:
    stems = {PurePosixPath(file).stem for file in files}
    history = _FileHistory()
    for test_id, op, kind, seconds in suites.latest_on_main(session, job.project, stems):
        history.ops[suites.file_of(test_id)].add(op)
        if kind == shard.device_kind:
            history.milliseconds[suites.file_of(test_id)] += math.ceil(1000 * seconds)
    return history
