"""Picks the cases that the catalog-wide tests try, since all of them would take minutes."""

from dataclasses import replace

from opfarm_ops.cases import case_from_id, cases_of
from opfarm_ops.catalog import load_catalog
from opfarm_ops.planning import cells_of
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.targets import Target
from opfarm_ops.vocabulary import CaseClass, Check, DType, Level

EAGER = Target("paddle", "eager")
LEGACY = Target("paddle", "legacy")
TORCH = Target("torch", "eager")
_MOST_PRECISE_FIRST = (DType.FLOAT64, DType.COMPLEX128, DType.FLOAT32, DType.INT64, *DType)


def trial_of(case_id):
    return PreparedCase(case_from_id(case_id, load_catalog()), EAGER)


def main_cell(op, check=Check.FORWARD):
    cells = [cell for cell in cells_of(op, op.runtimes[0], ["eager"]) if cell.check is check]
    return min(cells, key=lambda c: (_MOST_PRECISE_FIRST.index(c.dtype), c.variant != c.dtype))


def main_target(op):
    """Paddle's eager mode, unless the op exists only in its programs, or only in torch."""
    if op.runtimes == ("torch",):
        return TORCH
    return EAGER if cases_of(op, main_cell(op), EAGER, Level.SMOKE) else LEGACY


def everyday_cases(op, check, target, count):
    """Small ordinary cases, as unlike in their attributes as can be."""
    main = main_cell(op, check)
    cells = (main, replace(main, dtype=DType.FLOAT32))  # torch has some ops in no other dtype
    found = (cases_of(op, cell, target, classes=[CaseClass.ORDINARY]) for cell in cells)
    cases = next(filter(None, found), [])
    by_attributes = {}
    for case in cases:
        if case.size <= 1500 and case.has_answer(target) and not case.writes:
            attributes = [item for item in case.arguments.items() if item[0] not in case.tensors]
            by_attributes.setdefault(repr(attributes), []).append(case)
    turns = [(at, case) for alike in by_attributes.values() for at, case in enumerate(alike)]
    return [case for _, case in sorted(turns, key=lambda turn: turn[0])[:count]]
