"""Which cells an op has, and about how much work each is. Nothing here makes a case."""

from collections.abc import Iterable

from opfarm_ops.declaration import Op
from opfarm_ops.dtypes import INEXACT
from opfarm_ops.modes import mode_named
from opfarm_ops.quirks import table_of
from opfarm_ops.vocabulary import CellSpec, Check, Level

_TYPICAL_CASES = {Level.SMOKE: (1, 2), Level.STANDARD: (30, 120), Level.THOROUGH: (300, 300)}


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


def estimate_cases(cell: CellSpec, level: Level) -> int:
    """A typical count, for sizing shards."""
    costly, cheap = _TYPICAL_CASES[level]
    return costly if mode_named(cell.mode).builds_programs else cheap
