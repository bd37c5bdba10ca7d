"""Telling the forge how a trigger stands."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from opfarm_api.ci.forges.repository import (
    CommitState,
    CommitStatus,
    Repository,
    StatusNotShownError,
)
from opfarm_api.ci.outbound import retries
from opfarm_api.ci.outbound.http_client import CallError
from opfarm_api.ci.triggers.context import TriggerContext
from opfarm_api.jobs import overviews
from opfarm_api.jobs import status as job_status
from opfarm_api.jobs.exports import markdown
from opfarm_models.database import Session
from opfarm_models.messages.forges import TriggerState
from opfarm_models.messages.jobs import Conclusion
from opfarm_models.queries import results, triggers
from opfarm_models.tables.base import now
from opfarm_models.tables.jobs import Job, Phase
from opfarm_models.tables.triggers import Trigger

_MAX_DESCRIPTION_CHARS = 140
_MAX_COMMENT_CHARS = 60_000
_SHORTEST_RESEND_PAUSE = timedelta(seconds=10)
_LONGEST_RESEND_PAUSE = timedelta(minutes=5)
_WORST_FIRST = (
    CommitState.HELD,
    CommitState.RUNNING,
    CommitState.FAILED,
    CommitState.NO_VERDICT,
    CommitState.PASSED,
)
_STATES: dict[Conclusion | None, CommitState] = {
    Conclusion.SUCCESS: CommitState.PASSED,
    Conclusion.FAILURE: CommitState.FAILED,
}
_HEADLINES = {
    CommitState.HELD: "waiting for approval",
    CommitState.RUNNING: "running",
    CommitState.PASSED: "passed",
    CommitState.FAILED: "failed",
    CommitState.NO_VERDICT: "no verdict",
}


@dataclass(frozen=True)
class StatusSummary:
    state: CommitState
    text: str
    job_id: int | None = None


def report(context: TriggerContext, trigger: Trigger) -> None:
    """Raises `CallError` if the forge fails. Doing it again is harmless."""
    public_url = context.farm.settings.public_url
    with context.farm.reading() as session:
        judged = triggers.judged_jobs(session, trigger)
        summary = _summary(trigger, judged)
        current = triggers.current(session, trigger)
        comment = _comment(session, trigger, summary, judged, public_url)
    is_replaced = not trigger.is_current and current and current.commit == trigger.commit
    is_held, is_final = summary.state is CommitState.HELD, summary.state.is_final
    problem, may_be_hidden = "", False
    if context.repository and trigger.commit and not is_replaced:
        status = _status(trigger, trigger.commit, summary, public_url)
        is_news = is_final or trigger.approval_notified != is_held
        has_comment = is_news and (trigger.is_current or not trigger.pull_request)
        problem = _send(context.repository, status, comment if has_comment else None)
        may_be_hidden = bool(problem) or context.repository.HIDES_STATUSES
    with context.writing() as session:
        row = session.get_one(Trigger, trigger.id)
        if is_final and problem and retries.postpone(row, CallError(problem, is_refusal=True)):
            return
        retries.succeed(row)
        row.problem, row.approval_notified, row.resend_at = problem, is_held, None
        if is_final:
            row.state = TriggerState.REPORTED
        elif may_be_hidden:
            age = now() - row.created_at
            row.resend_at = now() + min(max(age, _SHORTEST_RESEND_PAUSE), _LONGEST_RESEND_PAUSE)


def _send(repository: Repository, status: CommitStatus, comment: str | None) -> str:
    """Why the status does not show, if it does not."""
    problem = ""
    try:
        repository.set_status(status)
    except StatusNotShownError as error:
        problem = str(error)
    except CallError as error:
        if comment and error.is_refusal:  # The token may have one right and lack the other.
            repository.set_comment(status, comment)
        raise
    if comment:
        repository.set_comment(status, comment)
    return problem


def _summary(trigger: Trigger, judged: Sequence[Job]) -> StatusSummary:
    if trigger.stopped:
        return StatusSummary(CommitState.NO_VERDICT, trigger.note, judged[0].id if judged else None)
    if not judged:
        return StatusSummary(CommitState.PASSED, f"nothing to run: {trigger.note}")
    return min(map(_of_job, judged), key=lambda s: _WORST_FIRST.index(s.state))


def _of_job(job: Job) -> StatusSummary:
    if job.phase is Phase.HELD:
        advice = f"an admin can run this fork's code with: opfarm job approve {job.id}"
        return StatusSummary(CommitState.HELD, advice, job.id)
    if not job.state.ended:
        return StatusSummary(CommitState.RUNNING, f"job {job.id} is under way", job.id)
    reason = job.reason.partition("\n")[0].removesuffix(":")
    return StatusSummary(_STATES.get(job.conclusion, CommitState.NO_VERDICT), reason, job.id)


def _status(
    trigger: Trigger, commit: str, summary: StatusSummary, public_url: str | None
) -> CommitStatus:
    # A pull request's head may also be a branch's, and a repository may have several projects.
    # A merge queue waits for the same name that its pull requests need.
    suffix = "" if trigger.pull_request or trigger.merges_into else f"/{trigger.kind}"
    has_page = public_url and summary.job_id
    return CommitStatus(
        commit=commit,
        context=f"opfarm/{trigger.project}{suffix}",
        state=summary.state,
        description=_description(summary.text),
        link=f"{(public_url or '').rstrip('/')}/jobs/{summary.job_id}" if has_page else None,
        pull_request=trigger.pull_request,
        branch=None if trigger.pull_request else trigger.subject,
    )


def _description(summary: str) -> str:
    """GitHub refuses a longer one, and one with a character of four bytes."""
    line = "".join(c if c.isprintable() and c <= "\uffff" else "?" for c in summary)
    fits = len(line) <= _MAX_DESCRIPTION_CHARS
    return line if fits else f"{line[: _MAX_DESCRIPTION_CHARS - 1]}…"


def _comment(
    session: Session,
    trigger: Trigger,
    summary: StatusSummary,
    judged: Sequence[Job],
    public_url: str | None,
) -> str:
    commit = markdown.code((trigger.commit or "")[:12])
    text = f"**opfarm: {_HEADLINES[summary.state]}** at {commit}: {markdown.code(summary.text)}\n"
    for job in sorted(judged, key=lambda job: job.id != summary.job_id):
        view = job_status.view(session, job)
        if summary.state.is_final:
            traces = overviews.TRACES.of(session, job.id)
            section = markdown.render(view, results.all_of_job(session, job.id), traces, public_url)
        else:  # Its figures would be out of date at once.
            section = f"{markdown.link(view, public_url)} {markdown.code('; '.join(job.notes))}\n"
        if len(text) + len(section) > _MAX_COMMENT_CHARS:
            section = f"{markdown.link(view, public_url)}: {job.conclusion or job.state}\n"
        text += f"\n{section}"
    return text
