"""Keeping a project's traced models, whose calls join its regular jobs."""

from opfarm_api.core import case_ids
from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.core.farm import Farm
from opfarm_api.gate import traces, valid_calls
from opfarm_models.database import Session
from opfarm_models.messages.formatting import near_names
from opfarm_models.messages.traces import MAX_TRACES, KeptTraceView, TraceToKeep
from opfarm_models.queries import kept_traces
from opfarm_models.queries.lookup import NotFoundError
from opfarm_models.tables.projects import KeptTrace
from opfarm_models.tables.tokens import Token


def of_project(session: Session, project: str) -> list[KeptTraceView]:
    return [_view(row) for row in kept_traces.in_force(session, project)]


def keep(farm: Farm, token: Token, project: str, wanted: TraceToKeep) -> KeptTraceView:
    """In place of any that has its name."""
    trace = traces.spelt_out(farm.catalog, wanted.trace, "trace")
    valid_calls.require_valid(case_ids.read(farm.catalog, [call.case for call in trace.calls]))
    with farm.writing() as session:
        kept_traces.remove(session, project, trace.name)
        if len(kept_traces.in_force(session, project)) >= MAX_TRACES:
            raise InvalidRequestError(f"a project may keep {MAX_TRACES} traces", "trace")
        row = KeptTrace(
            project=project, name=trace.name, trace=trace, reason=wanted.reason, author=token.name
        )
        session.add(row)
        session.flush()
        return _view(row)


def remove(session: Session, project: str, name: str) -> None:
    if not kept_traces.remove(session, project, name):
        names = [row.name for row in kept_traces.in_force(session, project)]
        advice = f"; {near_names(name, names)}" if names else ""
        raise NotFoundError(f"the project {project} keeps no trace {name}{advice}")


def _view(row: KeptTrace) -> KeptTraceView:
    trace = row.trace
    return KeptTraceView(
        name=row.name,
        runtime=trace.runtime,
        version=trace.version,
        total=trace.total,
        cases=len(trace.calls),
        not_expressed=sum(call.count for call in trace.unexpressed),
        reason=row.reason,
        author=row.author,
        created_at=row.created_at,
    )
