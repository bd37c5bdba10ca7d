"""Listing the regular cases of ops. It needs the catalog, and no device."""

from collections.abc import Iterator, Sequence

from opfarm_api.core import op_names
from opfarm_api.core.errors import InvalidRequestError
from opfarm_models.messages.case_lists import CaseFilter, CaseView
from opfarm_models.messages.formatting import near_names
from opfarm_models.queries.paging import Slice, cursor_numbers
from opfarm_ops.cases import Case, cases_of
from opfarm_ops.catalog import Catalog
from opfarm_ops.declaration import Op
from opfarm_ops.long_cases import long_cases
from opfarm_ops.modes import MODES, modes_of
from opfarm_ops.planning import cells_of, is_asked_for
from opfarm_ops.targets import Target
from opfarm_ops.vocabulary import CaseClass, CellSpec, Check, DType

# Pairs of an op and a dtype. With filters that few cases fit, a full page could take minutes.
MOST_GROUPS_IN_A_PAGE = 25


def listed(catalog: Catalog, wanted: CaseFilter) -> Iterator[CaseView]:
    return (view for group in _groups(catalog, wanted) for view in _views(*group, wanted))


def page(catalog: Catalog, wanted: CaseFilter) -> Slice[CaseView]:
    """The catalog has too many cases to make them all, so a cursor names where to go on."""
    first, skipped = cursor_numbers(wanted)
    found: list[CaseView] = []
    for number, group in enumerate(_groups(catalog, wanted)[first:], first):
        if number - first == MOST_GROUPS_IN_A_PAGE:
            return Slice(found, f"{number}-0")
        views, end = _views(*group, wanted), skipped + wanted.limit - len(found)
        found += views[skipped:end]
        if end < len(views):
            return Slice(found, f"{number}-{end}")
        skipped = 0
    return Slice(found, None)


def _groups(catalog: Catalog, wanted: CaseFilter) -> list[tuple[Op, DType]]:
    ops = [catalog.ops[name] for name in op_names.expand(catalog, wanted.op, "op")]
    _check_names(catalog, wanted)
    return [(op, dtype) for op in ops for dtype in op.dtypes if dtype in (wanted.dtype or DType)]


def _check_names(catalog: Catalog, wanted: CaseFilter) -> None:
    runtimes = {runtime for op in catalog.ops.values() for runtime in op.runtimes}
    for runtime in set(wanted.runtime) - runtimes:
        problem = f"no op has the runtime {runtime}; {near_names(runtime, runtimes)}"
        raise InvalidRequestError(problem, "runtime")
    if all(map(modes_of, wanted.runtime)):  # A plug-in runtime may have modes of its own.
        for mode in set(wanted.mode) - MODES.keys():
            raise InvalidRequestError(f"unknown mode {mode}; {near_names(mode, MODES)}", "mode")


def _views(op: Op, dtype: DType, wanted: CaseFilter) -> Sequence[CaseView]:
    """Each id once, though several runtimes and modes have it."""
    found: dict[str, CaseView] = {}
    for runtime in dict.fromkeys(wanted.runtime or op.runtimes):
        for cell in _cells(op, dtype, runtime, wanted):
            for case in _cases(op, cell, Target(runtime, cell.mode), wanted):
                if case.id not in found:
                    traits = {"check": cell.check, "case_class": case.case_class, "modes": {}}
                    found[case.id] = CaseView(id=case.id, op=op.name, dtype=dtype, **traits)
                found[case.id].modes.setdefault(runtime, []).append(cell.mode)
    return list(found.values())


def _cells(op: Op, dtype: DType, runtime: str, wanted: CaseFilter) -> Iterator[CellSpec]:
    for cell in cells_of(op, runtime, modes_of(runtime) or wanted.mode or ["eager"]):
        filters = wanted.level, wanted.mode, wanted.dtype, op.borrows_spelling(runtime, cell.mode)
        is_wanted = cell.dtype is dtype and cell.check in (wanted.check or Check)
        if is_wanted and is_asked_for(cell.mode, dtype, *filters):
            yield cell


def _cases(op: Op, cell: CellSpec, target: Target, wanted: CaseFilter) -> list[Case]:
    classes = wanted.case_class or list(CaseClass)
    cases = cases_of(op, cell, target, wanted.level, wanted.seed, classes)
    return cases + long_cases(cases, target, wanted.level, large=False)
