"""Tells whether a case that was read from a call is one that the farm can run and judge."""

import contextlib
from typing import Any, NoReturn

import numpy as np

from opfarm_cli.tracing.readings import NotExpressedError, no_such_call
from opfarm_ops.arguments import Tensor, map_tensors
from opfarm_ops.case_ids import Case
from opfarm_ops.catalog import Catalog
from opfarm_ops.dtypes import NUMPY
from opfarm_ops.id_errors import CaseIdError
from opfarm_ops.named_cases import named_case
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.targets import Target

# Up to this many elements, in the inputs and in the results, the reference is run in full.
_MOST_COMPUTED_ELEMENTS = 2**12


def checked(case: Case, catalog: Catalog, target: Target) -> Case:
    """The case as its id rebuilds it. Raises `NotExpressedError`."""
    try:
        case = named_case(case.id, catalog)
    except CaseIdError as error:
        raise NotExpressedError(error.problem) from None
    if not case.exists_on(target):
        absent = [each.reason for each in case.conventions(target) if each.absent]
        raise NotExpressedError(absent[0]) if absent else no_such_call(case.op.name)
    return case


def check_reference(case: Case, target: Target, result_size: int) -> None:
    """Raises `NotExpressedError` if the op's reference refuses the arguments."""
    try:
        if case.size + result_size <= _MOST_COMPUTED_ELEMENTS:
            _ = PreparedCase(case, target).output_dtypes
        elif case.tensors and not case.op.is_random:
            _start_reference(case, target)
    except ValueError as error:
        problem = f"the reference of {case.op.name} does not take it: {error}"
        raise NotExpressedError(problem) from None


class _ComputingError(Exception):
    pass


class _ShapeOnly(np.ndarray[Any, Any]):
    """Ends a reference at its first arithmetic. By then it has checked its arguments."""

    def __array_ufunc__(self, *_: Any, **__: Any) -> NoReturn:
        raise _ComputingError

    # These would copy it, at its full size.
    ravel = flatten = reshape = astype = copy = __getitem__ = __array_ufunc__

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function not in (np.shape, np.ndim, np.size):
            raise _ComputingError
        return super().__array_function__(function, types, args, kwargs)


def _start_reference(case: Case, target: Target) -> None:
    def array(name: str, tensor: Tensor) -> Any:
        if tensor.values.name == "given":  # It is a shape or an axis.
            return case.draw(name, tensor)
        one = np.ones((), NUMPY[tensor.dtype or case.dtype])
        return np.broadcast_to(one, tensor.shape).view(_ShapeOnly)

    arguments = {name: map_tensors(name, each, array) for name, each in case.arguments.items()}
    reference = case.op.under(case.conventions(target)).reference
    # An index of 1 need not be in range, and the size is for the farm to refuse.
    with contextlib.suppress(_ComputingError, IndexError, MemoryError), np.errstate(all="ignore"):
        case.scope(target).with_arguments(arguments)(reference)
