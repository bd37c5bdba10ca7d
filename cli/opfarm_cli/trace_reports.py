"""Showing whether traced models will run rightly, and keeping them."""

from collections.abc import Iterable
from urllib.parse import quote

from opfarm_cli.client import Client
from opfarm_cli.terminal import say
from opfarm_cli.verdicts import style_of
from opfarm_models.messages.formatting import counted
from opfarm_models.messages.jobs import JobView
from opfarm_models.messages.trace_reports import Answer, CallOutcome, CallReport, TraceReport
from opfarm_models.messages.traces import KeptTraceView, Trace, TraceToKeep
from opfarm_ops.vocabulary import Verdict

_MOST_SHOWN = 10
_STYLES = {Answer.YES: "bold green", Answer.NO: "bold red", Answer.UNKNOWN: "bold yellow"}


def of_job(client: Client, job: JobView) -> list[TraceReport]:
    return list(client.items(TraceReport, f"/jobs/{job.id}/traces")) if job.has_traces else []


def show(reports: Iterable[TraceReport]) -> None:
    for report in reports:
        say(f"Will {report.label} run rightly? {report.answer.title()}.", _STYLES[report.answer])
        say(f"Of its {counted(report.calls, 'call')}: {report.totals}.")
        # A job of a few ops leaves out most calls of the project's models.
        worst = [call for call in report.worst if call.verdict or not report.kept]
        for call in worst[:_MOST_SHOWN]:
            _show_call(call)
        unexpressed = [] if report.kept else report.unexpressed
        for other in unexpressed[:_MOST_SHOWN]:
            say(f"  {other.count:,} x {CallOutcome.UNEXPRESSED.words}: {other.call}", "yellow")
            say(f"      {other.reason}")
        if more := len(worst[_MOST_SHOWN:]) + len(unexpressed[_MOST_SHOWN:]):
            say(f"  And {more + report.more:,} more, which --json lists.", "dim")
        say()


def _show_call(call: CallReport) -> None:
    what = call.verdict if call.outcome is CallOutcome.FAIL else call.outcome.words
    say(f"  {call.count:,} x {what}: {call.case}", style_of(call.verdict or Verdict.ERROR))
    kernel = call.kernel and f"kernel {call.kernel}"
    script = call.failure and f"opfarm repro {call.failure}"
    say(f"      {'; '.join(str(part) for part in (call.reason, kernel, script) if part)}")


def keep(client: Client, project: str, trace: Trace, reason: str) -> str:
    """Returns a sentence on what was kept."""
    path = path_of_traces(project)
    had_it = any(each.name == trace.name for each in client.items(KeptTraceView, path))
    body = TraceToKeep(trace=trace, reason=reason).model_dump(mode="json")
    reply = client.request("POST", path, json=body, repeatable=True)
    kept = KeptTraceView.model_validate_json(reply.content)
    what = f"{counted(kept.cases, 'case')} on {kept.runtime}"
    lacking = f"{kept.not_expressed:,} of its {kept.total:,} calls are not expressed"
    return (
        f"The project {project} keeps the trace {kept.name}, with {what}"
        f"{', in place of the one before' * had_it}.{f' {lacking}.' * bool(kept.not_expressed)}"
    )


def path_of_traces(project: str) -> str:
    return f"/projects/{quote(project, safe='')}/traces"
