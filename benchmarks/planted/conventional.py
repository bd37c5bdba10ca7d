"""The usual operator test: a few small shapes, inputs in 0.1..1, and `allclose`.

It is given the farm's own reference, attributes and random upstream gradient, which flatters it.
"""

from dataclasses import replace

import numpy as np

from opfarm_ops.arguments import Tensor, map_tensors
from opfarm_ops.cases import Case, cases_of
from opfarm_ops.catalog import load_catalog
from opfarm_ops.domains import integers, uniform
from opfarm_ops.dtypes import INEXACT, widen
from opfarm_ops.expectations import expectations
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.vocabulary import CaseClass, CellSpec, DType
from opfarm_runner.protocol import Outcome, Status
from opfarm_workers.execution import Backend
from opfarm_workers.execution.case_runs import call_of

_CASES = 5
_MOST_ELEMENTS = 2000
# Half types can't meet 1e-5, so they get the figures of Paddle's OpTest.
_RTOL = {DType.FLOAT16: 1e-3, DType.BFLOAT16: 1e-2}


def failing_cases(cell: CellSpec, backend: Backend) -> set[str]:
    target = backend.target(cell.mode)
    cases = cases_of(load_catalog().resolve(cell.op), cell, target, classes=[CaseClass.ORDINARY])
    prepared_cases = [PreparedCase(_tamed(case), target) for case in filter(_is_everyday, cases)][
        :_CASES
    ]
    with backend.fresh_runner() as runner:
        outcomes = runner.run([call_of(prepared) for prepared in prepared_cases], timeout=60)
    pairs = zip(prepared_cases, outcomes, strict=False)
    return {prepared.case.id for prepared, outcome in pairs if not _is_close(prepared, outcome)}


def _is_everyday(case: Case) -> bool:
    tensors = case.tensors.values()
    has_views = case.writes or case.dy or any(tensor.view for tensor in tensors)
    is_plain = all(tensor.ndim for tensor in tensors) and not has_views
    return is_plain and case.is_valid and not case.seed and case.size <= _MOST_ELEMENTS


def _tamed(case: Case) -> Case:
    def tame(_: str, tensor: Tensor) -> Tensor:
        if tensor.dtype or case.dtype is DType.BOOL:  # an index, a label or a mask
            return tensor
        return replace(tensor, values=uniform(0.1, 1) if case.dtype in INEXACT else integers(1, 10))

    return replace(case, arguments={k: map_tensors(k, v, tame) for k, v in case.arguments.items()})


def _is_close(prepared: PreparedCase, outcome: Outcome) -> bool:
    rtol = _RTOL.get(prepared.case.dtype, 1e-5)
    return outcome.status is Status.OK and all(
        got.shape == expected.right.shape
        and np.allclose(widen(got), expected.right, rtol=rtol, equal_nan=True)
        for got, expected in zip(outcome.outputs, expectations(prepared), strict=True)
    )
