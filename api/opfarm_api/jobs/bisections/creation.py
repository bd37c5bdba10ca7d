"""Making a bisection of a failure, with the ends that are given or that history shows."""

from dataclasses import dataclass
from itertools import takewhile
from typing import Self

from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.core.farm import Farm
from opfarm_api.jobs import builds
from opfarm_models.database import Session
from opfarm_models.messages.bisections import BisectionRequest, Mark, Runs, Target
from opfarm_models.messages.builds import BuildSpec
from opfarm_models.messages.flags import for_runtime
from opfarm_models.messages.jobs import JobSpec
from opfarm_models.messages.kernels import RACES
from opfarm_models.messages.patterns import Source
from opfarm_models.messages.projects import ProjectSettings
from opfarm_models.messages.reports import FailureSummary, Symptom
from opfarm_models.queries import bisections, projects, results
from opfarm_models.queries.bisections import Sighting
from opfarm_models.queries.lookup import existing
from opfarm_models.tables.bisections import Bisection
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.results import FailureGroup, Result
from opfarm_ops.vocabulary import Verdict

# A branch may have moved on since a pull request left it, so several good ends are offered.
_GOOD_ENDS = 50


@dataclass(frozen=True)
class Subject:
    """A failure, with its result and that result's job and cell."""

    id: int
    failure: FailureSummary
    result: Result

    @classmethod
    def of(cls, session: Session, failure_id: int) -> Self:
        group = existing(session, FailureGroup, failure_id)
        return cls(failure_id, group.summary, *results.rows_by_id(session, [group.result_id]))


@dataclass(frozen=True)
class Draft:
    """A bisection that is not stored yet."""

    job: Job
    bisection: Bisection

    def store(self, session: Session) -> None:
        session.add(self.job)
        session.flush()
        self.bisection.job_id = self.job.id
        session.add(self.bisection)
        session.flush()


def draft(farm: Farm, session: Session, subject: Subject, asked: BisectionRequest) -> Draft:
    """Raises `InvalidRequestError` if the failure can't be bisected."""
    result, failure, first = subject.result, subject.failure, subject.result.job
    settings = projects.settings_of(session, first.project)
    _check(subject, settings)
    seen = [each for each in _history(session, subject) if each.job.commit]
    own_bad = _first_bad(first, seen)
    if not (bad := asked.bad or own_bad):
        raise InvalidRequestError(f"job {first.id} names no commit; give the bad end", "bad")
    passed = (each.job.commit for each in seen if each.mark is Mark.GOOD)
    goods = [asked.good] if asked.good else list(dict.fromkeys(filter(None, passed)))[:_GOOD_ENDS]
    if not goods:
        problem = "history has no earlier commit at which this case passed; give the good end"
        raise InvalidRequestError(problem, "good")
    target = Target(
        case=failure.case_id,
        after=failure.depends_on,
        symptom=_symptom(failure),
        runs=_runs(failure),
        chip=result.setup.chip,
        goods=goods,
        bad=bad,
    )
    job = _job(subject, asked.priority)
    builds.check(farm, first.project, settings, build_of(job, bad))
    hints = {each.job.commit: each.mark for each in seen} | {first.commit: Mark.BAD}
    bisection = Bisection(
        result_id=result.id,
        cell_id=result.cell_id,
        target=target,
        is_approved=False,
        follows_history=is_same_commit(bad, own_bad) or is_same_commit(bad, first.commit),
        bad=bad,
        hints={commit: mark for commit, mark in hints.items() if commit}
        | _found_before(session, subject),
    )
    return Draft(job, bisection)


def build_of(job: Job, commit: str) -> BuildSpec:
    """A bisection's own `build` holds what each commit is built with."""
    assert job.spec.build
    return job.spec.build.model_copy(update={"commit": commit})


def is_same_commit(one: str | None, other: str | None) -> bool:
    """Either may be abbreviated."""
    return bool(one and other and (one.startswith(other) or other.startswith(one)))


def _check(subject: Subject, settings: ProjectSettings) -> None:
    job = subject.result.job
    if job.source is not Source.FARM:
        kind = "was imported" if job.source is Source.IMPORT else "is of a suite's test"
        raise InvalidRequestError(f"failure {subject.id} {kind}, and only a case can be bisected")
    if not settings.build_command:
        problem = f"the project {job.project} has no build_command, so its commits can't be built"
        raise InvalidRequestError(f"{problem}; see `opfarm project set`")


def _history(session: Session, subject: Subject) -> list[Sighting]:
    """What came before the failure on its branch, or else all that its baseline has."""
    result, failure, job = subject.result, subject.failure, subject.result.job
    if result.branch:
        return list(bisections.sightings(session, result, failure, result.branch, until=result))
    baseline, seen = job.spec.baseline, []
    if isinstance(baseline, int) and (other := session.get(Job, baseline)):
        for old in results.rows_of_ops(session, other, [result.cell.op]):
            if old.cell_id == result.cell_id and (
                mark := bisections.mark_in(session, old, failure)
            ):
                seen.append(Sighting(other, old, mark))
    named = baseline if isinstance(baseline, str) else job.branch
    for branch in projects.branches(session, job.project, named):
        until = result if branch == result.branch else None
        seen += bisections.sightings(session, result, failure, branch, until=until)
    return seen


def _first_bad(job: Job, seen: list[Sighting]) -> str | None:
    """Only on its own branch is an older failure known to lead to this one."""
    failing = takewhile(lambda each: each.mark is Mark.BAD, seen if job.history_branch else [])
    return [job, *(each.job for each in failing)][-1].commit


def _found_before(session: Session, subject: Subject) -> dict[str, Mark]:
    return {
        step.commit: step.mark
        for earlier, _ in reversed(bisections.of_cell(session, subject.result.cell_id))
        if earlier.target.case == subject.failure.case_id
        for step in earlier.steps
        if step.mark is Mark.GOOD or step.mark is Mark.BAD
    }


def _symptom(failure: FailureSummary) -> Symptom:
    verdict = Verdict.FLAKY if failure.cause == RACES else failure.verdict
    return Symptom(verdict=verdict, cause=failure.cause)


def _runs(failure: FailureSummary) -> Runs:
    """A case that needs others passes alone, and that says nothing of its rate."""
    if failure.verdict is not Verdict.FLAKY:
        return Runs(failures=3 if failure.confirmed else 1)
    passes = sum(each.times for each in failure.attempts if each.verdict is Verdict.PASS)
    return Runs(passes=max(passes, 1), failures=1)


def _other_packages(job: Job) -> BuildSpec:
    """Wheels that came with no commit to build were made from the commit, and so are left out."""
    build = job.spec.build or BuildSpec()
    return build.model_copy(update={"commit": None} if build.commit else {"wheels": []})


def _job(subject: Subject, priority: int) -> Job:
    first, cell = subject.result.job, subject.result.cell
    same = ("project", "pull_request", "level", "seed", "large", "accuracy")
    spec = JobSpec(
        **{name: getattr(first.spec, name) for name in same},
        ops=[cell.op],
        runtimes=[cell.runtime],
        environments=[cell.environment],
        devices=[cell.device_model],
        modes=[cell.mode],
        flags=for_runtime(first.spec.flags, cell.runtime),
        priority=priority,
        build=_other_packages(first),
    )
    job = Job(project=spec.project, pull_request=spec.pull_request, priority=priority, spec=spec)
    job.bisects, job.notes = subject.id, []
    if first.declares(cell.op):  # The same declarations judge every commit.
        job.ops_source, job.own_ops = first.ops_source, first.own_ops
    return job
