"""How much memory a case that is named by its id may take, in the worker and the runner together.

An estimate turns away what would not fit. It knows nothing of an op's intermediate results, so the
worker's own allocations and the runner's growth are limited too.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from opfarm_models.messages.reports import NOT_RUN
from opfarm_ops.arguments import tensors_in
from opfarm_ops.cases import Case
from opfarm_ops.dtypes import NUMPY
from opfarm_ops.expectations import expectations
from opfarm_ops.long_cases import works_row_by_row
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_workers.execution.case_runs import CaseRun
from opfarm_workers.execution.memory_limit import memory_limit, taken_by_shard

GIB = 2**30
# Each tensor has copies in the worker, in the pipe's two ends and in the runner. The reference
# holds an input in float64, and an output's right value, tolerance and error.
_INPUT_COPIES, _INPUT_BYTES = 4, 8
_OUTPUT_COPIES, _OUTPUT_BYTES = 4, 32
_MOST_GAP = 2**27


class TooLargeError(Exception):
    """The message is the case's reason."""

    def __init__(self, limit: int, needed: int | None = None) -> None:
        needs = f"at least {_in_gib(needed)}" if needed else f"more than {_in_gib(limit)}"
        super().__init__(
            f"{NOT_RUN}: needs {needs} of memory, and its worker gives a case {_in_gib(limit)}"
            " (OPFARM_CASE_MEMORY_GB)"
        )


class InvalidCallError(Exception):
    """The reference refuses it. A kernel that does so too must not be blamed."""


def checked(run: CaseRun, limit: int) -> PreparedCase:
    """With its right answer worked out. Raises one of the two errors above."""
    case = run.case
    _require_room(least_bytes(case), limit)
    try:
        with within(limit):
            prepared = run.prepare()
            if case.has_answer(run.target):
                _require_room(least_bytes(case, prepared), limit)
                prepared.keep_expected(expectations(prepared))
            if case.tiles and not works_row_by_row(case, run.target):
                raise ValueError("only a call that works row by row, on two or more, can be tiled")
            _check_gaps(prepared)
    except TooLargeError:
        raise
    except Exception as error:  # an op may come from a user's file
        raise InvalidCallError(f"{case.id} is no valid call: {error!r}") from None
    return prepared


def least_bytes(case: Case, prepared: PreparedCase | None = None) -> int:
    """The sizes of the outputs are known only once it is `prepared`."""
    width = NUMPY[case.dtype].itemsize
    inputs = sum(
        max(each.size, each.view.span(each.shape) if each.view else 0)
        * (_INPUT_COPIES * NUMPY[each.dtype or case.dtype].itemsize + _INPUT_BYTES)
        for each in case.tensors.values()
    )
    outputs = sum(each.size for each in prepared.outputs) if prepared else 0
    if case.wrt:  # The upstream gradients are further inputs, and the gradients are the outputs.
        inputs += outputs * (_INPUT_COPIES * width + 2 * _INPUT_BYTES)
        outputs = sum(each.size for _, each in tensors_in({n: case.arguments[n] for n in case.wrt}))
    return inputs + outputs * (_OUTPUT_COPIES * width + _OUTPUT_BYTES)


@contextmanager
def within(limit: int) -> Iterator[None]:
    """Raises `TooLargeError` once the worker would hold more than this for its shard."""
    try:
        with memory_limit(room_within(limit)):
            yield
    except MemoryError:
        raise TooLargeError(limit) from None


def room_within(limit: int) -> int:
    return max(limit - taken_by_shard(), 0)


def _require_room(needed: int, limit: int) -> None:
    if needed > limit:
        raise TooLargeError(limit, needed)


def _check_gaps(prepared: PreparedCase) -> None:
    case = prepared.case
    for view in filter(None, (*case.out, case.dy)):
        if any(view.span(y.shape) > max(_MOST_GAP, 2 * y.size) for y in prepared.outputs):
            raise ValueError(f"{view.text} would span more than {_MOST_GAP:,} elements")


def _in_gib(nbytes: int) -> str:
    return f"{math.ceil(round(10 * nbytes / GIB, 6)) / 10:g} GiB"
