"""Which jobs a change calls for."""

from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from opfarm_api.ci.triggers import affected_ops
from opfarm_api.ci.triggers.affected_ops import Changes, KernelsRun, Selection
from opfarm_api.core import op_names
from opfarm_models.messages.jobs import MAX_OPS, JobSpec
from opfarm_models.messages.projects import ProjectSettings
from opfarm_models.messages.suites import Suite
from opfarm_ops.catalog import Catalog
from opfarm_ops.declaration import Op
from opfarm_ops.vocabulary import Check


@dataclass(frozen=True)
class Proposal:
    spec: JobSpec
    # Becomes a note of the job.
    why: str


def propose(
    catalog: Catalog,
    settings: ProjectSettings,
    widest: JobSpec,
    changes: Changes,
    kernels_run: KernelsRun,
) -> list[Proposal]:
    """`widest` is the project's job at this commit. Each proposal narrows it."""
    suites = {name: suite for name, suite in settings.suites.items() if suite.triggered}
    paths = changes.paths or []
    tests = {path for path in paths if any(suite.holds(path) for suite in suites.values())}
    code = replace(changes, paths=changes.paths and [path for path in paths if path not in tests])
    chosen = affected_ops.choose(catalog, settings.forge, code, kernels_run)
    # The server can't tell which kernels a commit's own ops use, so it runs all of them or none.
    runs_own = settings.ops and (chosen.ops or _may_change_declarations(paths, settings.ops))
    own = op_names.own_patterns(catalog, widest.ops) if runs_own else []
    proposals = _for_ops(catalog, widest, chosen, own)
    if widest.commit:
        for name, suite in suites.items():
            proposals += _for_suite(name, suite, widest, chosen, sorted(tests))
    return proposals


def _for_suite(
    name: str, suite: Suite, widest: JobSpec, chosen: Selection, changed_tests: list[str]
) -> list[Proposal]:
    """The files that have changed, and those that test an op that has."""
    if widest.runtimes and suite.runtime not in widest.runtimes:
        return []
    unfiltered = {field: list[str]() for field in ("ops", "dtypes", "modes", "checks", "classes")}
    flags = {
        flag: value for flag, value in widest.flags.items() if not suite.refusal_of({flag: value})
    }
    own = {"suite": name, "accuracy": None, "flags": flags}
    whole = widest.model_copy(update=unfiltered | own)
    files = list(filter(suite.holds, changed_tests))
    if chosen.ops is None or len(files) > MAX_OPS:
        return [Proposal(whole, f"runs every file: {chosen.why}")]
    spec = whole.model_copy(update={"ops": sorted(chosen.ops), "files": files})
    why = ", ".join(filter(None, [*files[:10], chosen.why]))
    return [Proposal(spec, f"runs the files for {why}")] if chosen.ops or files else []


def _may_change_declarations(paths: list[str], declared_in: str) -> bool:
    """A single file of them may import its neighbours."""
    place = PurePosixPath(declared_in)
    folder = place.parent if place.suffix == ".py" else place
    return any(PurePosixPath(path).is_relative_to(folder) for path in paths if path.endswith(".py"))


def _for_ops(
    catalog: Catalog, widest: JobSpec, chosen: Selection, own: list[str]
) -> list[Proposal]:
    if chosen.ops is None:
        return [Proposal(widest, f"runs every op: {chosen.why}")]
    allowed = op_names.expand_known(catalog, widest.ops)
    ops = [op for op in allowed if op in chosen.ops and _has_cells(catalog.ops[op], widest)]
    spec = widest.model_copy(update={"ops": [*ops, *own]})
    what = [f"the ops of {chosen.why}"] * bool(ops) + ["its own ops"] * bool(own)
    return [Proposal(spec, f"runs {', and '.join(what)}")] if what else []


def _has_cells(op: Op, spec: JobSpec) -> bool:
    checks = list(Check) if op.differentiable else [Check.FORWARD]
    pairs = ((spec.dtypes, op.dtypes), (spec.runtimes, op.runtimes), (spec.checks, checks))
    return all(not wanted or set(wanted) & set(offered) for wanted, offered in pairs)
