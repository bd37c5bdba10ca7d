"""Turning a trigger into jobs."""

from functools import cache

from opfarm_api.ci.forges.repository import Head, Repository
from opfarm_api.ci.outbound import retries
from opfarm_api.ci.triggers import baseline_jobs, diffs, job_specs
from opfarm_api.ci.triggers.affected_ops import Changes
from opfarm_api.ci.triggers.context import TriggerContext
from opfarm_api.ci.triggers.diffs import ChangeSet
from opfarm_api.ci.triggers.job_specs import Proposal
from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.jobs import phases, progress, submission
from opfarm_models.database import Session
from opfarm_models.messages.builds import BuildSpec
from opfarm_models.messages.forges import TriggerKind, TriggerState
from opfarm_models.messages.jobs import JobSpec
from opfarm_models.queries import jobs, kernels, triggers
from opfarm_models.tables.jobs import Job, Phase
from opfarm_models.tables.triggers import Trigger, TriggerJob

_NIGHTLY = ChangeSet(None, Changes(None, "it is the nightly run"))


def start(context: TriggerContext, trigger: Trigger) -> None:
    """Raises `CallError`, having changed nothing, if the forge fails."""
    if context.repository:
        _start_from_forge(context, context.repository, trigger)
    elif trigger.kind is TriggerKind.NIGHTLY:
        _begin(context, trigger, None, _NIGHTLY)
    else:
        _close(context, trigger, "the project no longer has a forge")


def _start_from_forge(context: TriggerContext, repository: Repository, trigger: Trigger) -> None:
    head = diffs.head_of(repository, trigger)
    if not head:
        _close(context, trigger, _why_gone(trigger))
    elif trigger.kind is TriggerKind.NIGHTLY:
        _begin(context, trigger, head, _NIGHTLY)
    elif not context.settings.tests(head.branch):
        _close(context, trigger, f"{head.branch} is not among forge.branches")
    elif not trigger.forced and (earlier := _already_testing(context, trigger, head)):
        with context.writing() as session:
            _skip(session, trigger, f"trigger {earlier.id} has tested its head")
    elif trigger.pull_request or trigger.merges_into:
        _begin(context, trigger, head, diffs.of_merge(repository, trigger, head))
    else:
        # Not the push's own `before`: a cancelled job or a lost webhook would leave a gap.
        with context.farm.reading() as session:
            last_tested = triggers.last_tested_commit(session, trigger, other_than=head.commit)
        _begin(context, trigger, head, diffs.of_push(repository, trigger, last_tested, head))


def _why_gone(trigger: Trigger) -> str:
    if trigger.merges_into:
        return "it has left the merge queue"
    return "the pull request was closed" if trigger.pull_request else "the branch was deleted"


def _already_testing(context: TriggerContext, trigger: Trigger, head: Head) -> Trigger | None:
    with context.farm.reading() as session:
        current = triggers.current(session, trigger)
    if current and not current.stopped:
        return current if (current.commit, current.branch) == (head.commit, head.branch) else None
    return None


def _close(context: TriggerContext, trigger: Trigger, why: str) -> None:
    with context.writing() as session:
        if current := triggers.current(session, trigger):
            _stop(session, current, why)
        _skip(session, trigger, why)


def _skip(session: Session, trigger: Trigger, why: str) -> None:
    row = session.get_one(Trigger, trigger.id)
    row.state, row.note, row.problem = TriggerState.SKIPPED, why, ""


def _stop(session: Session, trigger: Trigger, why: str) -> None:
    for job in triggers.judged_jobs(session, trigger):
        if not jobs.locked(session, job.id).state.ended:
            phases.cancel(session, job, why)
            trigger.stopped, trigger.note = True, why


def _begin(
    context: TriggerContext, trigger: Trigger, head: Head | None, change_set: ChangeSet
) -> None:
    @cache
    def kernels_run() -> dict[str, set[str]]:
        with context.farm.reading() as session:
            return kernels.run_by_op(session, trigger.project)

    try:
        widest = _widest_job(context, trigger, head)
        wanted = job_specs.propose(
            context.farm.catalog, context.settings, widest, change_set.changes, kernels_run
        )
        with context.writing() as session:
            row = _make_current(session, trigger, head)
            row.note = "" if wanted else "the changed files affect nothing that is tested"
            held = bool(head and head.from_fork and not context.settings.trusts(head.author))
            for proposal in wanted:
                _submit(context, session, row, proposal, change_set.base, held=held)
    except InvalidRequestError as error:
        with context.writing() as session:
            row = _make_current(session, trigger, head)
            row.stopped, row.note = True, str(error)


def abandon(session: Session, trigger: Trigger) -> None:
    """The forge would not say what to test. It may still take a status that says so."""
    current = triggers.current(session, trigger)
    is_covered = current and (current.id > trigger.id or current.commit == trigger.commit)
    if is_covered or not trigger.commit:
        trigger.state = TriggerState.ABANDONED
        return
    trigger.stopped, trigger.note = True, trigger.problem
    _make_current(session, trigger, None)


def _make_current(session: Session, trigger: Trigger, head: Head | None) -> Trigger:
    if older := triggers.current(session, trigger):
        _stop(session, older, f"superseded by {head.commit[:12] if head else 'a newer run'}")
        older.is_current = False
    row = session.get_one(Trigger, trigger.id)
    row.state, row.is_current, row.fleet = TriggerState.STARTED, True, baseline_jobs.fleet(session)
    retries.succeed(row)
    if head:
        row.commit, row.branch = head.commit, head.branch
    return row


def _widest_job(context: TriggerContext, trigger: Trigger, head: Head | None) -> JobSpec:
    nightly = context.settings.nightly if trigger.kind is TriggerKind.NIGHTLY else None
    spec = JobSpec(
        **dict((nightly and nightly.job) or context.settings.job),
        project=trigger.project,
        branch=head.branch if head else trigger.subject,
        # This keeps a queue's commit, which may never be merged, out of the branch's history.
        pull_request=trigger.pull_request or trigger.queued_pull_request,
    )
    spec.accuracy = spec.accuracy or context.settings.accuracy
    return baseline_jobs.at_commit(spec, head.commit) if head else _with_latest_code(context, spec)


def _with_latest_code(context: TriggerContext, spec: JobSpec) -> JobSpec:
    """With no forge to ask, a branch's code is what CI last sent for it."""
    with context.farm.reading() as session:
        latest = jobs.latest_of_branch(session, spec.project, spec.branch)
    if not latest:
        return spec
    code = latest.spec.build or BuildSpec()
    build = spec.build and spec.build.model_copy(
        update={"wheels": code.wheels, "commit": code.commit}
    )
    return spec.model_copy(update={"commit": latest.commit, "build": build or latest.spec.build})


def _submit(
    context: TriggerContext,
    session: Session,
    trigger: Trigger,
    proposal: Proposal,
    base: str | None,
    *,
    held: bool,
) -> None:
    def enqueue(spec: JobSpec, note: str, *, baseline_only: bool) -> Job:
        job = submission.new_job(
            spec, "nightly" if trigger.kind is TriggerKind.NIGHTLY else "webhook"
        )
        job.notes, job.baseline_only = [note], baseline_only
        if held:  # The baseline waits too, or a stranger could keep the farm busy.
            job.phase = Phase.HELD
        submission.enqueue(context.farm, session, job)
        session.add(TriggerJob(job_id=job.id, trigger_id=trigger.id))
        return job

    branch = proposal.spec.branch or ""
    baseline: int | str | None = None if branch.isdecimal() else branch  # Digits would name a job.
    if base:
        spec = baseline_jobs.spec_for(proposal.spec, base)
        found = baseline_jobs.reusable(context.farm, session, trigger, spec)
        why = f"the baseline for commit {proposal.spec.commit}; it joins no branch's history"
        baseline = (found or enqueue(spec, why, baseline_only=True)).id
    spec = proposal.spec.model_copy(update={"baseline": baseline})
    enqueue(spec, proposal.why, baseline_only=False)


def spread_approval(context: TriggerContext, trigger: Trigger) -> None:
    """Approving one job of a push approves its others, and their baselines."""
    with context.writing() as session:
        for held in triggers.jobs_of(session, trigger):
            job = jobs.locked(session, held.id)
            if job.phase is Phase.HELD:
                progress.plan_when_possible(context.farm, session, job)
