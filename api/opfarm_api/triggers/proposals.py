"""Which jobs a change calls for."""

from dataclasses import dataclass

from opfarm_api.jobs.planning import op_names
from opfarm_api.triggers import selection
from opfarm_api.triggers.selection import Changes
from opfarm_models.messages.jobs import JobSpec
from opfarm_models.messages.projects import ProjectSettings
from opfarm_ops.catalog import Catalog
from opfarm_ops.declaration import Op
from opfarm_ops.vocabulary import Check


@dataclass(frozen=True)
class Proposal:
    spec: JobSpec
    # Becomes a note of the job.
    why: str


def propose(
    catalog: Catalog, settings: ProjectSettings, widest: JobSpec, changes: Changes
) -> list[Proposal]:
    """`widest` is the project's job at this commit. Each proposal narrows it."""
    return _for_ops(catalog, settings, widest, changes)


def _for_ops(
    catalog: Catalog, settings: ProjectSettings, widest: JobSpec, changes: Changes
) -> list[Proposal]:
    chosen = selection.choose(catalog, settings.forge, changes)
    if chosen.ops is None:
        return [Proposal(widest, f"runs every op: {chosen.why}")]
    allowed = op_names(catalog, widest.ops, "job.ops")
    ops = [op for op in allowed if op in chosen.ops and _has_cells(catalog.ops[op], widest)]
    spec = widest.model_copy(update={"ops": ops})
    return [Proposal(spec, f"runs the ops of {chosen.why}")] if ops else []


def _has_cells(op: Op, spec: JobSpec) -> bool:
    checks = list(Check) if op.differentiable else [Check.FORWARD]
    pairs = ((spec.dtypes, op.dtypes), (spec.runtimes, op.runtimes), (spec.checks, checks))
    return all(not wanted or set(wanted) & set(offered) for wanted, offered in pairs)
