"""The cases of a cell."""

import zlib
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache

from opfarm_ops.arguments import CLASS_ORDER, tensors_in
from opfarm_ops.binding import Scope
from opfarm_ops.case_ids import Case, case_from_id
from opfarm_ops.declaration import Op
from opfarm_ops.dtypes import INEXACT
from opfarm_ops.id_syntax import MAX_ID_CHARS
from opfarm_ops.modes import mode_named
from opfarm_ops.samples import Sample, Tier
from opfarm_ops.targets import Target
from opfarm_ops.variations import with_variations
from opfarm_ops.vocabulary import CaseClass, CellSpec, Check, DType, Level

__all__ = ["MAX_ID_CHARS", "Case", "case_from_id", "cases_of"]

# Far enough from a job's seed that the next job's does not repeat them.
_THOROUGH_SEED_OFFSETS = (1_000_003, 2_000_003)


def cases_of(
    op: Op,
    cell: CellSpec,
    target: Target,
    level: Level = Level.STANDARD,
    seed: int = 0,
    classes: Collection[CaseClass] = tuple(CaseClass),
) -> list[Case]:
    """The cases of a cell, in a fixed order: ordinary ones first."""
    cases = _chosen(op, cell, target, level, seed)
    if level is Level.THOROUGH:
        # A choice from more samples need not include the choice from fewer.
        both = {case.id: case for case in cases + _chosen(op, cell, target, Level.STANDARD, seed)}
        cases = _ordinary_first(both.values())
    return [case for case in cases if case.case_class in classes]


def _ordinary_first(cases: Iterable[Case]) -> list[Case]:
    return sorted(cases, key=lambda case: CLASS_ORDER.index(case.case_class))


def _chosen(op: Op, cell: CellSpec, target: Target, level: Level, seed: int) -> list[Case]:
    mode = mode_named(op.caller_on(target).mode)
    costly = mode.builds_programs
    standard = Tier.CORE if costly else Tier.BROAD
    last = {Level.SMOKE: Tier.SMOKE, Level.STANDARD: standard}.get(level, Tier.THOROUGH)
    variant = DType(cell.variant) if cell.variant else None
    planned = _plan(op, cell.dtype, variant, cell.check, last, seed)
    cases = with_variations([case for case in planned if case.exists_on(target)], target, last)
    if level is Level.SMOKE and costly:
        cases = cases[:1]
    is_borrowed = op.borrows_spelling(target.runtime, target.mode)
    most = mode.most_cases_in(cell.dtype, level, is_borrowed)
    return _some_of_each_kind(cases, most) if most else cases


def _some_of_each_kind(cases: list[Case], most: int) -> list[Case]:
    """The first case, and then each kind in turn.

    A hash chooses within a kind, so dtypes share the cases out, and a new case displaces few.
    """
    turns: dict[Case, int] = {}
    taken: Counter[Hashable] = Counter()
    for case in [*cases[:1], *sorted(cases[1:], key=_hash_without_seed)]:
        kind = case.case_class, case.is_valid, case.writes
        turns[case] = taken[kind]
        taken[kind] += 1
    chosen = sorted(turns, key=turns.__getitem__)[:most]
    return [case for case in cases if case in chosen]


def _hash_without_seed(case: Case) -> int:
    return zlib.crc32(replace(case, seed=0).id.encode())


@lru_cache(maxsize=32)
def _samples_of(op: Op, dtype: DType, variant: DType | None) -> list[Sample]:
    return list(Scope({}, {}, {"dtype": dtype, "variant": variant})(op.samples))


@lru_cache(maxsize=64)
def _plan(
    op: Op, dtype: DType, variant: DType | None, check: Check, last: Tier, seed: int
) -> list[Case]:
    cases: dict[str, Case] = {}
    for sample in _samples_of(op, dtype, variant):
        if sample.tier <= last and sample.check in (None, check):
            case = Case(
                op,
                dtype,
                variant,
                sample.arguments,
                (),
                sample.must_raise,
                seed,
                sample.is_undefined,
            )
            for tier, each in _checks(case, sample, check):
                if tier <= last:
                    cases.setdefault(each.id, each)
                if last is Tier.THOROUGH and tier <= Tier.CORE:
                    cases |= {again.id: again for again in _reseeded(each)}
    return _ordinary_first(cases.values())


def _checks(case: Case, sample: Sample, check: Check) -> Iterator[tuple[int, Case]]:
    if check is Check.FORWARD:
        yield sample.tier, case
        return
    wrt = tuple(name for name in sample.wrt or case.op.gradient if _is_differentiable(case, name))
    if not wrt or (case.case_class is CaseClass.SPECIAL and not sample.check):
        return
    yield sample.tier, replace(case, wrt=wrt)
    # Kernels take other paths when only one gradient is wanted.
    if len(wrt) > 1:
        yield from ((sample.tier + 1, replace(case, wrt=(name,))) for name in wrt)


def _is_differentiable(case: Case, name: str) -> bool:
    tensors = [tensor for _, tensor in tensors_in({name: case.arguments.get(name)})]
    return bool(tensors) and all(
        (tensor.dtype or case.dtype) in INEXACT and not tensor.is_host for tensor in tensors
    )


def _reseeded(case: Case) -> list[Case]:
    if not (case.is_valid and (case.size or case.op.is_random)):
        return []
    return [replace(case, seed=case.seed + offset) for offset in _THOROUGH_SEED_OFFSETS]
