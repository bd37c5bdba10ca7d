"""Which cells an op has, and about how much work each is. Nothing here makes a case."""

from collections.abc import Collection, Iterable

from opfarm_ops.declaration import Op
from opfarm_ops.dtypes import INEXACT
from opfarm_ops.modes import mode_named
from opfarm_ops.quirks import table_of
from opfarm_ops.vocabulary import CellSpec, Check, DType, Level

_TYPICAL_CASES = {Level.SMOKE: (1, 2), Level.STANDARD: (30, 120), Level.THOROUGH: (300, 300)}
# A compiler takes about two seconds for a case, where a shard has some minutes at most.
_WEIGHT_OF_COMPILING = 50


def cells_of(op: Op, runtime: str, modes: Iterable[str]) -> list[CellSpec]:
    """The cells that may exist. One that turns out to have no cases does not."""
    checks = [
        (dtype, variant, Check.FORWARD) for dtype in op.dtypes for variant in op.variants or [""]
    ]
    if op.differentiable and table_of(runtime).has_gradients:
        checks += [
            (dtype, variant, Check.GRADIENT)
            for dtype, variant, _ in checks
            if dtype in op.gradient_dtypes and variant in ("", *INEXACT)
        ]
    return [
        CellSpec(op.name, str(variant), dtype, mode, check)
        for mode in modes
        if op.spelling(runtime, mode)
        for dtype, variant, check in checks
    ]


def is_asked_for(
    mode: str,
    dtype: str,
    level: Level,
    modes: Collection[str],
    dtypes: Collection[str],
    is_borrowed: bool = False,
) -> bool:
    """Whether a job with these filters takes in such a cell. Costly ones have to be named."""
    if dtypes and dtype not in dtypes:
        return False
    if modes:
        return mode in modes
    traits = mode_named(mode)
    is_sampled = traits.smoke_is_float32 or (is_borrowed and traits.most_borrowed_cases)
    if is_sampled and level is Level.SMOKE and not dtypes:
        return dtype == DType.FLOAT32
    return not traits.compiles


def estimate_cases(cell: CellSpec, level: Level) -> int:
    """A typical count."""
    mode, (costly, cheap) = mode_named(cell.mode), _TYPICAL_CASES[level]
    return mode.most_cases_in(cell.dtype, level) or (costly if mode.builds_programs else cheap)


def weight_of(cell: CellSpec, level: Level) -> int:
    """A cell's work in ordinary cases, for sizing shards."""
    each = _WEIGHT_OF_COMPILING if mode_named(cell.mode).compiles else 1
    return each * estimate_cases(cell, level)
