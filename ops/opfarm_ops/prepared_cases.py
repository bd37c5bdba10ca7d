"""A case made concrete for one target: its arrays, and what the reference says of them."""

from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from opfarm_ops.arguments import Shape, Tensor, map_tensors
from opfarm_ops.binding import Scope, as_list
from opfarm_ops.case_ids import Case
from opfarm_ops.declaration import Trial, require
from opfarm_ops.domains import nonzero
from opfarm_ops.dtypes import COMPLEX, INEXACT, Array, complex_of, dtype_of, real_of, widen
from opfarm_ops.layouts import View
from opfarm_ops.quirks import table_of
from opfarm_ops.seeded_calls import seeded_calls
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
        self.expected: list[Any] | None = None

    def keep_expected(self, expected: list[Any]) -> None:
        """`expectations` gives these from now on, so the float64 inputs are seldom needed."""
        self.expected = expected
        vars(self).pop("scope", None)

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
            return self._drawn() if self.op.is_random else self.scope(self.op.reference)

    def _drawn(self) -> Any:
        """What a right kernel could give in each of the case's calls."""
        outputs, generator = [], None
        for call in seeded_calls(self.case, self.target):
            if call.trial is not Trial.SECOND:
                generator = np.random.default_rng(call.seed)
            outputs += as_list(self.scope.with_context(rng=generator)(self.op.reference))
        return outputs if len(outputs) > 1 else outputs[0]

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
            dtypes = [self._dtype_in_place(case, dtypes)]
        else:
            require(len(case.out) == len(dtypes), "`out` needs one view for each output")
            for view, output, dtype in zip(case.out, self.outputs, dtypes, strict=True):
                if name := view.shares_with:
                    rule = f"`out` can be {name} only if that is a tensor of its shape and dtype"
                    require(case.can_share(name, output.shape, dtype), rule)
        _require_one_answer(case)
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
        fits = len(dtypes) == 1 and (output.shape == tensor.shape or is_reshaped)
        require(fits, f"in place, there must be one result, with the shape of {case.in_place}")
        keeps_dtype = dtype is case.dtype or (is_retyped and not tensor.view)
        require(keeps_dtype, f"in place, the result must have the dtype of {case.in_place}")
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
            draw(f"dy{at}", _upstream(output.shape, dtype, view)) if dtype in INEXACT else None
            for at, (output, dtype) in enumerate(zip(self.outputs, self.output_dtypes, strict=True))
        )


@lru_cache(maxsize=256)
def _upstream(shape: Shape, dtype: DType, view: View | None) -> Tensor:
    """The same tensor each time, so that its values are drawn once."""
    return nonzero[shape].of(dtype).viewed(view)


def _require_one_answer(case: Case) -> None:
    """Refuses a writing call whose result would depend on the order of a kernel's steps."""
    views = {name: tensor.view for name, tensor in case.tensors.items()}
    inputs = [(view and view.shares_with) or name for name, view in views.items()]
    views |= dict(zip(case.out_names, case.out, strict=True))
    given = {name: views[name] for name in ([case.in_place] if case.in_place else case.out_names)}
    written = [(view and view.shares_with) or name for name, view in given.items()]
    require(len(set(written)) == len(written), "two outputs may not be one tensor")
    for name in written:
        view = views[name]
        require(not (view and view.overlaps), f"{name} is written, so its elements may not overlap")
        is_also_read = inputs.count(name) > bool(case.in_place)
        rule = f"only an elementwise op may write {name} while it reads it as another argument"
        require(case.op.elementwise or not is_also_read, rule)
