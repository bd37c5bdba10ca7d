"""What a job is compared with: for each case, the newest commit of the baseline that ran it."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime
from difflib import get_close_matches
from functools import cached_property

from opfarm_api.core.errors import InvalidRequestError
from opfarm_models.database import Session
from opfarm_models.messages.formatting import near_names
from opfarm_models.messages.jobs import Conclusion
from opfarm_models.messages.reports import REMOVED, Symptom
from opfarm_models.queries import baselines, cases, jobs, matrix, projects, timings
from opfarm_models.queries.baselines import BranchResults, JobResults, Selection
from opfarm_models.queries.briefs import Brief
from opfarm_models.tables.jobs import NO_BRANCH, Job
from opfarm_models.tables.results import CellKey, Place, Result
from opfarm_ops.vocabulary import Verdict


def pin(session: Session, job: Job) -> None:
    """Check a new job's baseline, and pin it to what has run so far."""
    baseline = job.spec.baseline
    job.baseline_until = baselines.newest_result_id(session)
    if isinstance(baseline, int):
        _check_job(session, job, baseline)
    elif baseline and baseline not in (branches := _branches(session, job)):
        absent = f"the project {job.project} has no results on the branch {baseline}"
        if baseline != job.history_branch:  # Or it is the first job of that branch.
            _check_project(session, job.project)
            if branches:
                raise InvalidRequestError(f"{absent}; {near_names(baseline, branches)}", "baseline")
        if not job.spec.timing:
            job.add_note(f"{absent} yet, so no failure can be told to be new")


def _branches(session: Session, job: Job) -> list[str]:
    """A timing needs only a build, which another timing has too."""
    timed = timings.branches(session, job.project) if job.spec.timing else []
    return sorted({*matrix.branches(session, job.project), *timed})


def _check_job(session: Session, job: Job, baseline: int) -> None:
    if not (other := session.get(Job, baseline)):
        raise InvalidRequestError(f"there is no job {baseline}", "baseline")
    if other.spec.explore:
        raise InvalidRequestError(f"job {baseline} is an exploration, and no baseline", "baseline")
    if other.spec.timing and not job.spec.timing:
        problem = f"job {baseline} is a timing, and a baseline only for other timings"
        raise InvalidRequestError(problem, "baseline")
    if other.bisects:
        raise InvalidRequestError(f"job {baseline} is a bisection, and no baseline", "baseline")
    if other.project != job.project:
        problem = f"job {baseline} is of the project {other.project}, not {job.project}"
        raise InvalidRequestError(problem, "baseline")


def _check_project(session: Session, project: str) -> None:
    names = projects.names(session)
    if project not in names and get_close_matches(project, names):
        advice = near_names(project, names)
        raise InvalidRequestError(f"there is no project {project}; {advice}", "project")


def place_in_branch(session: Session, job: Job, at: datetime) -> None:
    """A commit keeps the place that it got when it was first tested."""
    if job.rerun_of:
        job.commit_at = session.get_one(Job, job.rerun_of).commit_at
        return
    alike = jobs.of_same_commit(session, job, job.branch) if job.commit else []
    earlier = [each for each in alike if not each.spec.reruns_other_build]
    job.commit_at = earlier[0].commit_at if earlier else min(job.spec.committed_at or at, at)


def unfinished(session: Session, job: Job) -> bool:
    other = session.get(Job, job.spec.baseline) if isinstance(job.spec.baseline, int) else None
    return other is not None and not other.state.ended


class Baseline:
    """With `ops`, only their cells are read."""

    def __init__(self, session: Session, job: Job, ops: Collection[str] | None = None) -> None:
        self.session = session
        self.job = job
        self._ops = ops
        self._newest_jobs: dict[Place, Job | None] = {}
        self._versions: dict[tuple[int, Place], Sequence[dict[str, str]]] = {}

    @cached_property
    def cells(self) -> dict[CellKey, Result]:
        """The newest result of each. A job with no baseline gets those of its own branch."""
        return baselines.newest_of_cells(self.session, self._selection, self.job, self._ops)

    def cells_in_brief(self) -> list[Brief]:
        """Newest first."""
        return baselines.newest_in_brief(self.session, self._selection, self.job)

    def history_of(self, newest: Result) -> Sequence[Result]:
        """The results of its cell, newest first."""
        return baselines.of_cell(self.session, self._selection, newest.cell_id)

    def cases_of(self, newest: Result, like: Result) -> dict[str, tuple[Symptom, Result]]:
        """What is known of each case, and from which result. One with the same flags wins."""
        is_all = newest.case_list == like.case_list and not newest.has_errors
        history = [newest] if is_all and self.has_same_flags(newest) else self.history_of(newest)
        return {
            case: (symptom, result)
            for result in sorted(history, key=lambda old: (self.has_same_flags(old), old.order))
            for case, symptom in cases.symptoms(self.session, result).items()
            if symptom.verdict is not Verdict.ERROR
        }

    def has_same_flags(self, old: Result) -> bool:
        return self.job.spec.has_flags_of(old.job.spec, old.cell.runtime)

    @property
    def named_job(self) -> Job | None:
        """None if the baseline is a branch."""
        baseline = self.job.spec.baseline
        return self.session.get(Job, baseline) if isinstance(baseline, int) else None

    def newest_job(self, place: Place) -> Job | None:
        """Of the newest commit that ran there. Controls run on its build."""
        if place not in self._newest_jobs:
            found = baselines.newest_job(self.session, self._selection, self.job, place)
            self._newest_jobs[place] = found
        return self._newest_jobs[place]

    def is_newest_code(self, result: Result) -> bool:
        """Whether a result ran the same build and packages as that commit did."""
        place = result.cell.key.place
        if not (newest := self.newest_job(place)) or newest.build_id != result.job.build_id:
            return False
        if result.reason != REMOVED:
            return result.setup.versions in self._versions_at(newest.id, place)
        # No device ran it, so its packages are those of its job's other results.
        own = self._versions_at(result.job_id, place)
        return all(each in self._versions_at(newest.id, place) for each in own if each)

    def _versions_at(self, job_id: int, place: Place) -> Sequence[dict[str, str]]:
        if (job_id, place) not in self._versions:
            self._versions[job_id, place] = baselines.versions_at(self.session, job_id, place)
        return self._versions[job_id, place]

    @cached_property
    def _selection(self) -> Selection:
        job, baseline = self._first_job(), self.job.spec.baseline
        if isinstance(baseline, int):
            return JobResults(baseline)
        branch = baseline or job.history_branch or NO_BRANCH
        # A retry of an old commit is compared with those before it.
        until_commit = job.commit_at if branch == job.history_branch else None
        whole = BranchResults(branch, job.baseline_until, (), until_commit)
        if not baseline:
            return whole
        others = replace(whole, without_jobs=self._jobs_under_test(job, branch))
        # A pull request of the branch's only commit has nothing else to differ from.
        is_alone = job.pull_request and not baselines.newest_job(self.session, others, job)
        return whole if is_alone else others

    def _first_job(self) -> Job:
        """A rerun on another build has no branch, and is compared with what its first job was."""
        chain = [self.job, *jobs.before_rerun(self.session, self.job)]
        return next((each for each in chain if not each.spec.reruns_other_build), self.job)

    def _jobs_under_test(self, job: Job, branch: str) -> list[int]:
        """The branch's jobs of the job's own code, whose failures would pass for old ones."""
        if not job.commit and branch != job.history_branch:
            return []
        alike = jobs.of_same_commit(self.session, job, branch)
        if job.commit or job.build_id:
            return [other.id for other in alike]
        # Nothing names the code, so all that can be left out is a run that the gate has stopped.
        return [o.id for o in alike if o.spec.baseline and o.conclusion is not Conclusion.SUCCESS]
