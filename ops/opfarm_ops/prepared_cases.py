"""A case made concrete for one target: its arrays, and what the reference says of them."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from opfarm_ops.arguments import map_tensors
from opfarm_ops.binding import Scope, as_list
from opfarm_ops.case_ids import Case
from opfarm_ops.declaration import require
from opfarm_ops.domains import nonzero
from opfarm_ops.dtypes import COMPLEX, INEXACT, Array, complex_of, dtype_of, real_of, widen
from opfarm_ops.quirks import table_of
from opfarm_ops.targets import Target
from opfarm_ops.vocabulary import DType


class PreparedCase:
    """Holds the case's arrays, so keep it only while the case is being run and judged."""

    def __init__(
        self, case: Case, target: Target, inputs: Mapping[str, Array] | None = None
    ) -> None:
        self.case = case
        self.target = target
        self.inputs = case.inputs() if inputs is None else inputs
        self.conventions = case.conventions(target)
        self.op = case.op.under(self.conventions)
        self.allows_anything = case.allows_anything(target)

    @cached_property
    def scope(self) -> Scope:
        """The arguments as the reference takes them: floats in float64."""
        return self.scope_with(lambda array: array)

    def scope_with(self, change: Callable[[Array], Array]) -> Scope:
        """`scope`, with every float or complex tensor changed."""

        def value(name: str, _: object) -> Array:
            array = self.inputs[name]
            if self.op.promotes and array.dtype.kind in "biu":
                array = array.astype(np.float32)
            return array if array.dtype.kind in "biu" else change(widen(array))

        arguments = {k: map_tensors(k, v, value) for k, v in self.case.arguments.items()}
        return self.case.scope(self.target).with_arguments(arguments)

    @cached_property
    def answer(self) -> Any:
        """What the reference returns."""
        with np.errstate(all="ignore"):
            return self.scope(self.op.reference)

    @cached_property
    def outputs(self) -> list[Array]:
        return [np.asarray(output) for output in as_list(self.answer)]

    @cached_property
    def output_dtypes(self) -> list[DType]:
        rule = self.op.result
        stated: Any = self.case.scope(self.target)(rule) if callable(rule) else rule
        if not isinstance(stated, list | tuple):
            stated = [stated] * len(self.outputs)
        dtypes = [
            dtype or self._natural_dtype(output)
            for dtype, output in zip(stated, self.outputs, strict=True)
        ]
        return self.written_dtypes(self.case, dtypes) if self.case.writes else dtypes

    def written_dtypes(self, case: Case, dtypes: list[DType]) -> list[DType]:
        """For a writing form of this call. Raises ValueError if the outputs do not fit there."""
        if case.in_place:
            return [self._dtype_in_place(case, dtypes)]
        require(len(case.out) == len(dtypes), "`out` has a tensor for each output")
        for view, output, dtype in zip(case.out, self.outputs, dtypes, strict=True):
            require(not view.overlaps, "the elements of `out` lie apart")
            if name := view.shares_with:
                require(case.can_share(name, output.shape, dtype), f"`out` can be {name}")
        return dtypes

    def _dtype_in_place(self, case: Case, dtypes: list[DType]) -> DType:
        """A plain tensor may take another shape or dtype in place. A view must keep both."""
        forms = table_of(self.target.runtime).writing_forms
        tensor, output, dtype = case.tensors[case.in_place], self.outputs[0], dtypes[0]
        if dtype is DType.BOOL and not (forms and forms.changes_dtype):
            dtype = case.dtype
        may_reshape = len(case.tensors) == 1 and not (tensor.view or case.op.elementwise)
        is_reshaped = may_reshape and output.size == tensor.size
        is_retyped = forms and forms.changes_dtype and (dtype is DType.BOOL or case.variant)
        require(len(dtypes) == 1 and (output.shape == tensor.shape or is_reshaped), "it fits")
        require(dtype is case.dtype or (is_retyped and not tensor.view), "it keeps its dtype")
        require(not (tensor.view and tensor.view.overlaps), "its elements lie apart")
        return dtype

    def _natural_dtype(self, output: Array) -> DType:
        dtype = self.case.dtype
        if output.dtype.kind in "biu":
            return dtype_of(output)
        if output.dtype.kind == "c":
            return dtype if dtype in COMPLEX else complex_of(dtype)
        return real_of(dtype) if dtype in INEXACT else DType.FLOAT32

    @cached_property
    def upstream(self) -> tuple[Array | None, ...]:
        """A random gradient for each output that can have one."""
        draw, view = self.case.draw, self.case.dy
        return tuple(
            draw(f"dy{at}", nonzero[output.shape].of(dtype).viewed(view))
            if dtype in INEXACT
            else None
            for at, (output, dtype) in enumerate(zip(self.outputs, self.output_dtypes, strict=True))
        )
