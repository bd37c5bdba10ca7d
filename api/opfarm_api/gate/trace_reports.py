"""What a job's results say of its traces."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from opfarm_api.core import op_names
from opfarm_api.gate.conclusion import Findings
from opfarm_api.gate.traces import USUAL_MODES, JobTrace, JobTraces
from opfarm_models.database import Session
from opfarm_models.messages.formatting import counted
from opfarm_models.messages.reports import NOT_JUDGED, REMOVED, Symptom
from opfarm_models.messages.trace_reports import (
    MAX_WORST_CALLS,
    Answer,
    CallOutcome,
    CallReport,
    TraceReport,
    answer_of,
    shares_of,
)
from opfarm_models.messages.traces import TracedCall
from opfarm_models.queries import cases, results, shards
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.results import Place, Result
from opfarm_ops.vocabulary import Verdict

_Where = tuple[Place, str]  # and in which mode
_Seen = Mapping[str, tuple[Result, Symptom]]

_OUTCOMES = {
    Verdict.PASS: CallOutcome.PASS,
    Verdict.FALLBACK: CallOutcome.FALLBACK,
    Verdict.UNSUPPORTED: CallOutcome.UNSUPPORTED,
    Verdict.ERROR: CallOutcome.NOT_RUN,
}
_LEFT_OUT = "the job's ops and filters leave it out, or this runtime and mode have no such call"
_NOT_REACHED = "the job has no result for it"


def of_job(session: Session, job_id: int) -> list[TraceReport]:
    """One for each trace and each place and mode that it ran in."""
    job = session.get_one(Job, job_id)
    if job.spec.timing or not (traces := JobTraces(session, job).all):
        return []
    ops = {op_names.of_case(call.case) for each in traces for call in each.trace.calls}
    seen = _cases_by_place(session, results.rows_of_ops(session, job, ops), traces)
    planned = shards.places_of(session, job.id)
    why_absent = _LEFT_OUT if job.is_complete and not job.rerun_of else _NOT_REACHED
    return [
        _report(each, where, seen.get(where, {}), why_absent)
        for each in traces
        for where in _places_of(each, seen, planned)
    ]


def add_findings(session: Session, job: Job, findings: Findings) -> None:
    """A model that was asked about must have run whole, and any other answer than yes is told."""
    for report in of_job(session, job.id):
        if report.counts[CallOutcome.NOT_RUN] and not (report.kept or job.rerun_of):
            findings.gaps = [*findings.gaps, _gap(report)]
        if report.answer is Answer.NO or not (report.answer is Answer.YES or report.kept):
            findings.models.append(f"{report.label} is {report.answer}, with {report.totals}")


def _gap(report: TraceReport) -> str:
    """Worse calls may fill the report's list, and leave no example."""
    calls = counted(report.counts[CallOutcome.NOT_RUN], "call")
    first = next((call for call in report.worst if call.outcome is CallOutcome.NOT_RUN), None)
    example = f", such as {first.case}: {first.reason}" if first else ""
    return f"{calls} of {report.label} did not run{example}"


def _cases_by_place(
    session: Session, found: Iterable[Result], traces: Sequence[JobTrace]
) -> dict[_Where, dict[str, tuple[Result, Symptom]]]:
    wanted = [
        result
        for result in found
        if result.reason != REMOVED
        if any(each.runs_in(result.cell.runtime, result.cell.mode) for each in traces)
    ]
    cases.load_lists(session, wanted)
    seen: dict[_Where, dict[str, tuple[Result, Symptom]]] = defaultdict(dict)
    for result in wanted:
        symptoms = cases.symptoms(session, result).items()
        seen[result.cell.key.place, result.cell.mode] |= {c: (result, s) for c, s in symptoms}
    return seen


def _places_of(
    each: JobTrace, seen: Mapping[_Where, _Seen], planned: Iterable[Place]
) -> Iterator[_Where]:
    """What was asked for is listed even if nothing ran there."""
    ran = {(place, mode) for place, mode in seen if each.runs_in(place.runtime, mode)}
    if each.kept:
        ids = {call.case for call in each.trace.calls}
        yield from sorted(where for where in ran if not ids.isdisjoint(seen[where]))
        return
    places = {*planned, *(place for place, _ in ran)}
    for runtime in dict.fromkeys(each.runtimes):
        of_runtime = sorted(place for place in places if place.runtime == runtime)
        for place in of_runtime or [Place("", runtime, "")]:
            usual = [mode for mode in USUAL_MODES if (place, mode) in ran] or USUAL_MODES[:1]
            yield from ((place, mode) for mode in dict.fromkeys(each.named_modes or usual))


def _report(each: JobTrace, where: _Where, seen: _Seen, why_absent: str) -> TraceReport:
    trace, (place, mode) = each.trace, where
    calls = [_call(call, seen, why_absent) for call in trace.calls]
    counts = dict.fromkeys(CallOutcome, 0)
    counts[CallOutcome.UNEXPRESSED] = sum(call.count for call in trace.unexpressed)
    for call in calls:
        counts[call.outcome] += call.count
    worst = sorted((call for call in calls if call.outcome is not CallOutcome.PASS), key=_badness)
    return TraceReport(
        name=trace.name,
        kept=each.kept,
        traced_from=f"{trace.runtime} {trace.version}".strip(),
        **place._asdict(),
        mode=mode,
        answer=answer_of(counts),
        calls=trace.total,
        counts=counts,
        shares=shares_of(counts),
        worst=worst[:MAX_WORST_CALLS],
        more=len(worst[MAX_WORST_CALLS:]),
        unexpressed=sorted(trace.unexpressed, key=lambda call: -call.count),
    )


def _badness(call: CallReport) -> tuple[int, int, int]:
    verdict = list(Verdict).index(call.verdict) if call.verdict else len(Verdict)
    return list(CallOutcome).index(call.outcome), verdict, -call.count


def _call(call: TracedCall, seen: _Seen, why_absent: str) -> CallReport:
    if call.case not in seen:
        outcome = CallOutcome.NOT_RUN
        return CallReport(**dict(call), outcome=outcome, verdict=None, reason=why_absent)
    result, symptom = seen[call.case]
    group = next((each for each in result.failures if call.case in each.summary.case_ids), None)
    return CallReport(
        **dict(call),
        outcome=_outcome_of(symptom),
        verdict=symptom.verdict,
        reason=symptom.reason or symptom.cause,
        kernel=group.summary.kernel if group else None,
        failure=group.id if group else None,
    )


def _outcome_of(symptom: Symptom) -> CallOutcome:
    if symptom.cause == NOT_JUDGED:
        return CallOutcome.NOT_RUN
    # Its op is `unsupported` if only the copies around it run on the host. The call still does.
    if symptom.reason.startswith(f"{Verdict.FALLBACK}:"):
        return CallOutcome.FALLBACK
    return _OUTCOMES.get(symptom.verdict, CallOutcome.FAIL)
