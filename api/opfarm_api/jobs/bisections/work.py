"""The `WorkKind` of bisections. One shard lists the commits, and each further one tests one."""

from opfarm_api.core.catalogs import catalog_of
from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.core.farm import Farm
from opfarm_api.jobs import builds, phases, placements
from opfarm_api.jobs.bisections.creation import build_of
from opfarm_api.jobs.bisections.evidence import Answer, Evidence, Trial
from opfarm_api.jobs.bisections.repeats import count, obstacle
from opfarm_api.jobs.cases import attempts, planning, retests
from opfarm_api.jobs.cases.work import refuse_other_cells
from opfarm_api.jobs.eligibility import can_be_run
from opfarm_models.database import Session
from opfarm_models.messages.bisections import CommitRange, Mark, Outcome, Runs, Step
from opfarm_models.messages.builds import BuildState
from opfarm_models.messages.jobs import Conclusion, JobSpec
from opfarm_models.messages.workers import CaseWork, CommitsWork, WorkResult
from opfarm_models.queries import builds as stored_builds
from opfarm_models.queries import devices, projects, summaries
from opfarm_models.queries.result_writer import Origin
from opfarm_models.tables.bisections import Bisection
from opfarm_models.tables.jobs import Job, Phase, Purpose, Shard
from opfarm_models.tables.results import Cell

_SHORTEST_ID = 7
_LONGEST_OBSTACLE = 500


def check(farm: Farm, session: Session, spec: JobSpec) -> None:
    """A bisection is checked as it is drafted."""


def plan(farm: Farm, session: Session, job: Job) -> list[Shard]:
    bisection = session.get_one(Bisection, job.id)
    if bisection.listing:  # It has just been approved, and `finish` goes on from here.
        bisection.is_approved = True
        return []
    if not (repository := projects.settings_of(session, job.project).repository):
        raise InvalidRequestError(f"the project {job.project} no longer has a repository")
    fingerprint = _fingerprint(farm, job)
    place, *_ = placements.choose(session, job, job.spec, {fingerprint})
    work = CommitsWork(repository=repository, goods=bisection.target.goods, bad=bisection.bad)
    return [place.shard(job, work, 1, fingerprint)]


def record(
    farm: Farm, session: Session, job: Job, shard: Shard, origin: Origin, found: WorkResult
) -> None:
    bisection = session.get_one(Bisection, job.id)
    if not isinstance(shard.work, CaseWork):
        _record_listing(session, job, bisection, found.commits)
        return
    refuse_other_cells(shard.work, found.cells)
    if origin.chip != bisection.target.chip:
        _move_to_chip(bisection, origin.chip)
    target, step = bisection.target, bisection.steps[-1]
    symptoms = attempts.runs_in(next(iter(found.cells), None), target.case)
    runs, why_not = count(symptoms, target.symptom), obstacle(symptoms, target.symptom)
    _update_step(bisection, runs=step.runs + runs, obstacle=why_not)


def split(job: Job, shard: Shard) -> list[Shard]:
    return []


def abandon(session: Session, job: Job, shard: Shard, origin: Origin, reason: str) -> None:
    bisection = session.get_one(Bisection, job.id)
    if isinstance(shard.work, CommitsWork):
        _end(session, job, bisection, Answer(Outcome.ERROR, f"no commit was listed: {reason}"))
    else:
        _update_step(bisection, obstacle=reason[:_LONGEST_OBSTACLE], is_farms_fault=True)


def skip(session: Session, job: Job, shard: Shard, reason: str) -> bool:
    """The commit that is being tested is itself at fault."""
    if isinstance(shard.work, CommitsWork):
        return False
    _update_step(session.get_one(Bisection, job.id), obstacle=reason[-_LONGEST_OBSTACLE:])
    return True


def finish(farm: Farm, session: Session, job: Job) -> None:
    bisection = session.get_one(Bisection, job.id)
    try:
        while not (job.phase is Phase.HELD or job.state.ended):
            if shard := _take_step(farm, session, job, bisection):
                summaries.add_shards(session, job, [shard])
                return
    except InvalidRequestError as error:  # The project's settings or the catalog have changed.
        _end(session, job, bisection, Answer(Outcome.ERROR, error.message))


def _record_listing(
    session: Session, job: Job, bisection: Bisection, listing: CommitRange | None
) -> None:
    if listing and listing.problem:
        _end(session, job, bisection, Answer(Outcome.REFUSED, listing.problem))
        return
    if not (listing and listing.good and listing.commits):
        raise InvalidRequestError("this shard lists commits", "commits")
    bisection.listing = listing
    bisection.good, bisection.bad = listing.good.commit, listing.commits[-1].commit
    bisection.commits = bisection.suspects = len(listing.commits)
    if not (listing.is_on_a_branch or bisection.is_approved):
        job.phase = Phase.HELD


def _move_to_chip(bisection: Bisection, chip: str) -> None:
    """Failures on one chip and passes on another would put a chip's fault down to a commit."""
    bisection.target = bisection.target.model_copy(update={"chip": chip})
    bisection.steps = [step.model_copy(update={"runs": Runs()}) for step in bisection.steps]


def _take_step(farm: Farm, session: Session, job: Job, bisection: Bisection) -> Shard | None:
    """None if the bisection has ended, or the commit is already known not to build."""
    assert bisection.listing
    evidence = Evidence(bisection.listing, bisection.steps, bisection.target.runs)
    bisection.suspects = len(evidence.suspects)
    earlier = _earlier_builds(session, job, bisection)
    hints = {name[:_SHORTEST_ID]: mark for name, mark in bisection.hints.items()}
    trial = evidence.decide({commit: hints.get(commit[:_SHORTEST_ID]) for commit in earlier})
    if isinstance(trial, Answer):
        _end(session, job, bisection, trial)
        return None
    commit = trial.commit.commit
    if not (step := next((each for each in bisection.steps if each.commit == commit), None)):
        build_id, state = earlier.get(commit) or (None, None)
        build_id = (
            build_id or builds.build_for(farm, session, job.project, build_of(job, commit)).id
        )
        why_not = phases.broken_build(build_id) if state is BuildState.FAILED else ""
        step = Step(**dict(trial.commit), build=build_id, is_new_build=not state, obstacle=why_not)
    bisection.steps = [*(each for each in bisection.steps if each.commit != commit), step]
    return None if step.mark is Mark.SKIPPED else _shard(farm, session, job, bisection, trial)


def _earlier_builds(
    session: Session, job: Job, bisection: Bisection
) -> dict[str, tuple[int, BuildState]]:
    """The id and the state of each commit's build. A job may have named it by its first digits."""
    assert bisection.listing
    assert bisection.good
    commits = [bisection.good, *(each.commit for each in bisection.listing.commits)]
    by_start = {commit[:_SHORTEST_ID]: commit for commit in commits}
    names = {
        name: commit
        for name in bisection.hints
        if (commit := by_start.get(name[:_SHORTEST_ID], "")).startswith(name)
    } | {commit: commit for commit in commits}
    settings = projects.settings_of(session, job.project)
    keys = {builds.key_of(job.project, settings, build_of(job, n)): c for n, c in names.items()}
    environment = job.spec.environments[0]
    return {
        keys[key]: (build_id, state)
        for key, build_id, state in stored_builds.ended(session, keys, environment)
    }


def _shard(farm: Farm, session: Session, job: Job, bisection: Bisection, trial: Trial) -> Shard:
    cell, target = session.get_one(Cell, bisection.cell_id), bisection.target
    work = planning.work_on([planning.spec_of(cell)], job)
    work.repeat, work.times, work.expects_faults = [target.case], trial.runs, True
    work.after = {target.case: target.after} if target.after else {}
    shard = retests.shard_at(job, cell, work, Purpose.BISECTION, _fingerprint(farm, job))
    shard.build_id = bisection.steps[-1].build
    # A fault that only one chip shows would otherwise be put down to a commit.
    alike = list(devices.of_model(session, cell.device_model))
    shard.excluded_chips = sorted({device.chip for device in alike} - {target.chip})
    if not can_be_run(alike, job, shard):
        shard.excluded_chips = []
    return shard


def _fingerprint(farm: Farm, job: Job) -> str:
    catalog, (op,) = catalog_of(farm, job), job.spec.ops
    if op not in catalog.ops:
        raise InvalidRequestError(f"the op catalog no longer has {op}")
    return catalog.fingerprints[catalog.ops[op].family]


def _update_step(bisection: Bisection, **changes: object) -> None:
    *earlier, step = bisection.steps
    bisection.steps = [*earlier, step.model_copy(update=changes)]


def _end(session: Session, job: Job, bisection: Bisection, answer: Answer) -> None:
    bisection.outcome, bisection.answer = answer.outcome, list(answer.commits)
    is_found = answer.outcome is Outcome.FOUND
    phases.conclude(
        session, job, Conclusion.SUCCESS if is_found else Conclusion.ERROR, answer.reason
    )
