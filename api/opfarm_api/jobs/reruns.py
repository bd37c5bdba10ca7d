"""What a rerun has left to do: all that its earlier jobs failed, or did not get to."""

from collections.abc import Callable, Hashable

from opfarm_api.core.errors import ConflictError, InvalidRequestError
from opfarm_api.gate import fixes
from opfarm_api.jobs import builds
from opfarm_models.database import Session
from opfarm_models.messages.builds import BuildSpec
from opfarm_models.messages.jobs import Conclusion, JobSpec
from opfarm_models.messages.patterns import Source
from opfarm_models.messages.reports import QUIET
from opfarm_models.messages.reruns import RerunRequest, RerunTraits
from opfarm_models.queries import jobs
from opfarm_models.queries.lookup import existing
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.results import Cell, Place

# These would pass the results off as those of the first code. A pull request joins no history.
_OF_THE_FIRST_CODE = ("branch", "committed_at", "callback")


def spec_for(session: Session, job_id: int, wanted: RerunRequest) -> JobSpec:
    job = existing(session, Job, job_id)
    _require_work(session, job, wanted)
    spec = job.spec.model_copy()
    is_other = bool(spec.rerun and spec.rerun.other_build)
    if wanted.build is not None and (build := _build(spec.build, wanted.build)) != spec.build:
        spec = spec.model_copy(update=dict.fromkeys(_OF_THE_FIRST_CODE))
        # The commit stays only as the place of a suite's files and of the project's own ops.
        spec.commit, spec.build, is_other = build.commit or spec.tested_commit, build, True
    traits = RerunTraits(failed_cases=wanted.failed_cases, other_build=is_other)
    spec.rerun = traits if wanted.failed_cases or is_other else None
    return spec


def is_offered(job: Job) -> bool:
    """From its summary alone, so that a list of jobs reads no result."""
    went_wrong = job.summary.blocking or not job.summary.counts.keys() <= QUIET
    return not _obstacle(job) and bool(went_wrong or not _is_whole(job))


def _obstacle(job: Job) -> str | None:
    if not job.state.ended:
        return f"is still {job.state}"
    if job.source is Source.IMPORT:
        return "was imported, so the farm can't run it"
    if job.bisects:
        return f"is a bisection; bisect failure {job.bisects} again"
    if job.spec.explore:
        return "is an exploration; name its finds in `cases`"
    return "is a timing; submit it again, with `cases` for some" if job.spec.timing else None


def _is_whole(job: Job) -> bool:
    return job.is_complete and job.conclusion is not Conclusion.ERROR


def _require_work(session: Session, job: Job, wanted: RerunRequest) -> None:
    if obstacle := _obstacle(job):
        raise ConflictError(f"job {job.id} {obstacle}")
    if wanted.failed_cases and job.spec.suite:
        raise InvalidRequestError("a suite reruns whole files; leave this out", "failed_cases")
    if wanted.failed_cases:
        if not fixes.failing_after(session, job):
            raise ConflictError(f"job {job.id} has no failed case to rerun")
        return
    if _is_whole(job) and not any(is_wanted for _, is_wanted in jobs.cells_to_rerun(session, job)):
        raise ConflictError(f"job {job.id} has no failing cell to rerun")


def _build(earlier: BuildSpec | None, wanted: BuildSpec) -> BuildSpec:
    """The code is replaced whole, so that an old plug-in never lies beside a new one."""
    builds.refuse_if_empty(wanted)
    replaced = wanted.model_fields_set - {"wheels", "commit"}
    replaced |= {"wheels", "commit"} if wanted.wheels or wanted.commit else set()
    return (earlier or wanted).model_copy(update={name: getattr(wanted, name) for name in replaced})


class Scope:
    """`unit_of` gives what is run whole: a cell, or a suite's file. A first job wants all."""

    def __init__(self, session: Session, job: Job, unit_of: Callable[[Cell], Hashable]) -> None:
        self.earlier_cells: list[Cell] = []
        self._earlier: list[tuple[dict[tuple[Place, Hashable], bool], set[Place]]] = []
        self._failed: dict[tuple[Place, Hashable], list[str]] = {}
        self._only_failed = job.spec.only_failed_cases
        before = jobs.before_rerun(session, job)
        for earlier in before:
            wanted: dict[tuple[Place, Hashable], bool] = {}
            for cell, is_wanted in jobs.cells_to_rerun(session, earlier):
                unit = (cell.key.place, unit_of(cell))
                wanted[unit] = is_wanted or wanted.get(unit, False)
                self.earlier_cells.append(cell)
            is_whole = earlier.is_complete and not earlier.spec.only_failed_cases
            self._earlier.append((wanted, {place for place, _ in wanted} if is_whole else set()))
        # A cell that has passed in only some of its cases may still have a failure standing.
        if before and any(each.spec.only_failed_cases for each in (job, *before)):
            failing = fixes.failing_after(session, before[0])
            self._failed = {(c.key.place, unit_of(c)): list(ids) for c, ids in failing.items()}

    def wants(self, place: Place, unit: Hashable) -> bool:
        if (has_failed := (place, unit) in self._failed) or self._only_failed:
            return has_failed
        for wanted, done in self._earlier:
            if (place, unit) in wanted or place in done:
                return wanted.get((place, unit), False)
        return True

    def failed_cases(self, place: Place, unit: Hashable) -> list[str]:
        """In a rerun of only those."""
        return self._failed.get((place, unit), [])
