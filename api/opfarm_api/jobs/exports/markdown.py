"""A job as Markdown, for a pull request."""

import re
from collections.abc import Iterable, Sequence

from opfarm_models.causes import TOP, Cause, by_urgency, rest_of
from opfarm_models.messages.jobs import JobView
from opfarm_models.messages.results import ResultView
from opfarm_models.messages.timings import Speed, TimingView, duration
from opfarm_models.messages.trace_reports import Answer, CallOutcome, TraceReport
from opfarm_ops.vocabulary import WRONG

# With these, the text stays under the 65,535 characters of a forge's comment.
_MAX_SETUPS = 10
_MAX_CHARS = 300
_MAX_MODELS = 10
_MAX_CALLS = 5
_MAX_TIMES = 20

_CAUSE_HEADER = ("kernel", "whose", "how bad", "cell", "verdict", "detail")
_TIME_HEADER = ("case", "where", "time", "rate", "vs CPU", "remark")


def code(text: str, limit: int = _MAX_CHARS) -> str:
    """Users' text as a code span, where no link, mention, HTML or table cell can start."""
    line = " ".join(text.split()).replace("|", "¦")
    line = line if len(line) <= limit else f"{line[:limit]}…"
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    padding = " " if "`" in line else ""
    return f"{fence}{padding}{line}{padding}{fence}" if line else ""


def link(job: JobView, public_url: str | None) -> str:
    title = f"opfarm job {job.id}"
    return f"[{title}]({public_url.rstrip('/')}/jobs/{job.id})" if public_url else title


def render(
    job: JobView,
    results: Iterable[ResultView],
    traces: Sequence[TraceReport],
    public_url: str | None,
    timings: Sequence[TimingView] = (),
) -> str:
    setups: dict[str, None] = {}
    notable = []
    for result in results:
        if result.versions:
            setups[_setup_row(result)] = None
        if result.is_notable:
            notable.append(result)
    causes = by_urgency(notable)
    sections = [
        f"### {link(job, public_url)}: {job.conclusion or job.state}",
        _reason(job.reason),
        *_models(traces),
        _table(_CAUSE_HEADER, map(_cause_row, causes[:TOP]), TOP),
        rest_of(causes),
        _table(_TIME_HEADER, map(_time_row, sorted(timings, key=_urgency)), _MAX_TIMES),
        _totals(job),
        "\n".join(f"- {code(note)}" for note in job.notes[:_MAX_SETUPS]),
        _table(("host", "device", "runtime", "versions and flags"), setups, _MAX_SETUPS),
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def _reason(reason: str) -> str:
    """A build's log has many lines. Indented, they are a code block that nothing can close."""
    lines = reason.splitlines()
    return code(reason) if len(lines) <= 1 else "\n".join(f"    {line}" for line in lines)


def _models(traces: Sequence[TraceReport]) -> list[str]:
    """Their answers, their worst calls, and the calls that have no id."""
    by_answer = sorted(traces, key=lambda each: each.answer is not Answer.NO)
    answers = (_row(code(each.label), f"**{each.answer}**", each.totals) for each in by_answer)
    calls = [
        (call.outcome, call.count, each.label, call.case, call.kernel or "", call.reason)
        for each in traces
        for call in each.worst
        if call.verdict or not each.kept
    ]
    calls.sort(key=lambda call: list(CallOutcome).index(call[0]))
    worst = (_row(how.words, f"{n:,}", *map(code, texts)) for how, n, *texts in calls)
    unexpressed = {
        _row(f"{call.count:,}", code(each.name), code(call.call), code(call.reason)): None
        for each in traces
        for call in each.unexpressed
    }
    return [
        _table(("model", "will it run rightly?", "its calls"), answers, _MAX_MODELS),
        _table(("outcome", "calls", "model", "case", "kernel", "why"), worst, _MAX_CALLS),
        _table(("calls", "model", "not expressed", "why"), unexpressed, _MAX_CALLS),
    ]


def _totals(job: JobView) -> str:
    at = f" Commit {code(job.commit[:12])}." if job.commit else ""
    against = f" Baseline {code(str(job.spec.baseline))}." if job.spec.baseline else ""
    return f"{job.totals}{at}{against}"


def _cause_row(cause: Cause) -> str:
    first, result = cause.first, cause.first.result
    more = f" and {cause.extent.cells - 1:,} more" if cause.extent.cells > 1 else ""
    verdict = f"**{first.verdict}**" if result.blocking else first.verdict
    remarks = [verdict, first.change, "known" if result.is_known else None, result.fixes]
    return _row(
        code(cause.subject),
        cause.blame or "",
        cause.extent.severity or "",
        code(result.label) + more,
        ", ".join(filter(None, remarks)),
        code(first.summary),
    )


def _urgency(timing: TimingView) -> tuple[bool, ...]:
    """The table is cut short, so what decides the job comes first."""
    speed = timing.comparison and timing.comparison.speed
    is_timed = timing.seconds is not None
    return (
        timing.verdict not in WRONG,
        speed is not Speed.SLOWER,
        speed is not Speed.UNKNOWN,
        is_timed,
    )


def _time_row(timing: TimingView) -> str:
    figures = duration(timing.seconds), timing.rate, timing.versus_cpu
    return _row(code(timing.subject), code(timing.place), *figures, code(timing.remark))


def _setup_row(result: ResultView) -> str:
    facts = ", ".join(f"{k} {v}" for k, v in (result.versions | result.flags).items())
    runtime = f"{result.runtime} ({result.environment})"
    return _row(code(result.host), code(result.device.model), code(runtime), code(facts, 1000))


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def _table(header: tuple[str, ...], rows: Iterable[str], limit: int) -> str:
    if not (body := list(rows)):
        return ""
    more = ["", f"And {len(body) - limit:,} more."] if len(body) > limit else []
    return "\n".join([_row(*header), _row(*["---"] * len(header)), *body[:limit], *more])
