"""The cases of a cell that take seconds: one repeated for races, and one past 2^31 elements."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from opfarm_ops.case_ids import Case
from opfarm_ops.dtypes import NUMPY, Array
from opfarm_ops.modes import mode_named
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.targets import Target
from opfarm_ops.vocabulary import DType, Level

REPEATS = 2000
# Far enough past 2^31 that a kernel's main loop gets there, and not only its tail.
LARGE_ELEMENTS = 2**31 + 2**22

_MAIN_DTYPES = (DType.FLOAT32, DType.FLOAT16)
_MOST_REPEATED_ELEMENTS = 2**18
_MOST_TILE_ELEMENTS = 2**16
_MOST_ELEMENT_BYTES = 2
# Each try costs two runs of the reference.
_MOST_TRIES = 24
_WHOLE_NUMBER = re.compile(r"(?<![\w.])\d+(?![\w.])")


def long_cases(cases: Sequence[Case], target: Target, level: Level, *, large: bool) -> list[Case]:
    """Those that follow from a cell's own."""
    mode = mode_named(target.mode)
    is_eager = mode.has_eager_tensors and not mode.builds_programs
    if not (is_eager and (large or level is Level.THOROUGH)):
        return []
    plain = sorted((each for each in cases if each.is_plain(target)), key=lambda c: -c.size)
    found = _repeated(plain) if level is Level.THOROUGH else []
    return found + (_tiled(plain, target) if large else [])


def _repeated(plain: list[Case]) -> list[Case]:
    fitting = [case for case in plain if case.size <= _MOST_REPEATED_ELEMENTS]
    return [replace(case, repeats=REPEATS) for case in fitting[:1] if case.dtype in _MAIN_DTYPES]


def _tiled(plain: list[Case], target: Target) -> list[Case]:
    for case in [case for case in plain if _may_be_a_tile(case)][:_MOST_TRIES]:
        if works_row_by_row(case, target):
            return [replace(case, tiles=LARGE_ELEMENTS // case.tile_size + 1)]
    return []


def _may_be_a_tile(case: Case) -> bool:
    """An index that wraps at 2^32 would land on equal values if the size were a power of two."""
    is_narrow = np.dtype(NUMPY[case.dtype]).itemsize <= _MOST_ELEMENT_BYTES
    size = case.tile_size
    return is_narrow and not case.wrt and size <= _MOST_TILE_ELEMENTS and size.bit_count() > 1


def works_row_by_row(case: Case, target: Target) -> bool:
    """Whether more rows, in another order, give the same rows of the answer in that order."""
    if case.op.is_random:
        return False
    names, call = case.tiled_names, case.call_on(target) or ""
    rows = case.tensors[names[0]].shape[0]
    order = [*reversed(range(rows)), *range(rows), 0]
    longer = case.with_tensors(
        lambda name, x: replace(x, shape=(len(order), *x.shape[1:])) if name in names else x
    )
    # A number that is larger than the test's rows, such as a slice's end, may be a bound on them.
    if rows < 2 or any(int(number) >= len(order) for number in _WHOLE_NUMBER.findall(call)):
        return False
    try:  # A reference raises, in whatever way numpy does, on arguments that do not fit together.
        block = PreparedCase(case, target)
        inputs = {name: x[order] if name in names else x for name, x in block.inputs.items()}
        pairs = zip(PreparedCase(longer, target, inputs).outputs, block.outputs, strict=True)
        is_same_call = longer.exists_on(target) and longer.call_on(target) == call
        return is_same_call and all(len(y) == rows and _agree(z, y[order]) for z, y in pairs)
    except Exception:
        return False


def _agree(one: Array, other: Array) -> bool:
    return one.shape == other.shape and np.allclose(one, other, 1e-12, 0, equal_nan=True)
