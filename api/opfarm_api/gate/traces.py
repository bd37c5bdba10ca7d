"""A job's traces: those that were sent with it, or those that its project kept at the time."""

from collections import Counter
from collections.abc import Container
from dataclasses import dataclass

from opfarm_api.core import case_ids
from opfarm_api.core.errors import InvalidRequestError
from opfarm_models.database import Session
from opfarm_models.messages.jobs import JobSpec
from opfarm_models.messages.traces import MAX_CALL_COUNT, Trace, TracedCall
from opfarm_models.queries import kept_traces
from opfarm_models.tables.jobs import Job
from opfarm_ops.catalog import Catalog

# A runtime that has no eager mode runs one-op models.
USUAL_MODES = ("eager", "graph")


@dataclass(frozen=True)
class JobTrace:
    """A trace, and where the job wants it to run."""

    trace: Trace
    kept: bool
    runtimes: list[str]
    named_modes: list[str]

    def runs_in(self, runtime: str, mode: str) -> bool:
        return runtime in self.runtimes and mode in (self.named_modes or USUAL_MODES)


class JobTraces:
    def __init__(self, session: Session, job: Job) -> None:
        spec = job.spec
        self.all = [
            JobTrace(trace, False, spec.runtimes or [trace.runtime], spec.modes)
            for trace in spec.traces
        ]
        # A job that names more runtimes and modes must not multiply the project's models.
        self.all += [
            JobTrace(row.trace, True, [row.trace.runtime], [])
            for row in kept_traces.by_id(session, job.kept_traces or [])
        ]
        self._named = set(spec.cases)
        self._ids: dict[tuple[str, str], dict[str, None]] = {}

    def ids_in(self, runtime: str, mode: str) -> dict[str, None]:
        """In order. A rerun may name only some of a trace's cases."""
        if (runtime, mode) not in self._ids:
            self._ids[runtime, mode] = {
                call.case: None
                for each in self.all
                if each.runs_in(runtime, mode)
                for call in each.trace.calls
                if each.kept or call.case in self._named
            }
        return self._ids[runtime, mode]


def pin_kept(session: Session, job: Job) -> None:
    """The job goes on with these, though the project may replace them."""
    if not job.spec.cases:
        job.kept_traces = [row.id for row in kept_traces.in_force(session, job.project)] or None


def untraced(spec: JobSpec) -> list[str]:
    """Those of its cases that run in every runtime and mode."""
    traced = {call.case for trace in spec.traces for call in trace.calls}
    return [case for case in spec.cases if case not in traced]


def spelt_out(catalog: Catalog, trace: Trace, field: str, but: Container[str] = ()) -> Trace:
    """With each id once, as the farm writes it. A refusal names the id's place in `field`."""
    if not trace.calls:
        raise InvalidRequestError("it has no call that the farm could run", f"{field}.calls")
    counts = Counter[str]()
    for at, call in enumerate(trace.calls):
        try:
            found = case_ids.read(catalog, [call.case], but)
        except InvalidRequestError as error:
            error.field = f"{field}.calls.{at}.case"
            raise
        counts[found[0].id if found else call.case] += call.count
    calls = [TracedCall(case=case, count=min(n, MAX_CALL_COUNT)) for case, n in counts.items()]
    return trace.model_copy(update={"calls": calls})
