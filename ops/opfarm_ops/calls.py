"""A case's call: a Python expression in the words of one runtime, and the tensors that it names."""

from dataclasses import dataclass

import numpy as np

from opfarm_ops.case_ids import Case
from opfarm_ops.dtypes import Array, dtype_of
from opfarm_ops.layouts import ALIGNED, STRIDED, Layout, View, poison
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.quirks import table_of
from opfarm_ops.seeded_calls import seeded_expression
from opfarm_ops.targets import Target
from opfarm_ops.writing_calls import as_tuple


@dataclass(frozen=True)
class Operands:
    arrays: dict[str, Array]
    layouts: dict[str, Layout]  # of those that are views
    written: list[str]  # those that the call is meant to change


def expression_of(case: Case, target: Target) -> str:
    """A call that writes into a tensor gives that tensor, whatever the framework returns."""
    if (call := case.call_on(target)) is None:
        raise ValueError(f"{target.runtime} has no {target.mode} call for {case.id}")
    if case.op.is_random:
        return seeded_expression(case, target)
    if not case.writes:
        return call
    observed = _second_views(case, target)
    call = f"[{call}, {as_tuple([observed.get(name, name) for name in _written(case)])}][1]"
    if not (case.in_place and case.wrt):
        return call
    # Autograd lets no call change the input that it differentiates for.
    name = case.in_place
    on_view = f"{target.runtime}.stack([{name}, {name}], -1)[..., 1]"
    return f"(lambda {name}: {call})({on_view if case.tensors[name].view else f'{name}.clone()'})"


def operands_of(prepared: PreparedCase) -> Operands:
    """The inputs, the tensors for `out=`, upstream views, and second views of written memory."""
    case, arrays = prepared.case, dict(prepared.inputs)
    views = {name: each.view for name, each in case.tensors.items() if not each.is_host}
    if case.writes:
        dtypes = prepared.output_dtypes  # This raises if the result does not fit.
        for at, (name, view) in enumerate(zip(case.out_names, case.out, strict=True)):
            unwritten = np.resize(poison(dtypes[at]), prepared.outputs[at].shape)
            arrays[name], views[name] = arrays.get(view.shares_with or "", unwritten), view
    if case.dy:
        for at, upstream in enumerate(each for each in prepared.upstream if each is not None):
            arrays[f"dy{at}"], views[f"dy{at}"] = upstream, case.dy
    for name, other in _second_views(case, prepared.target).items():
        arrays[other], views[other] = arrays[name], View("same_as", name)
    written = {_buffer_of(name, views) for name in _written(case)}
    names = [name for name in arrays if _buffer_of(name, views) in written]
    return Operands(arrays, _layouts(arrays, views, written), names)


def _written(case: Case) -> list[str]:
    return [case.in_place] if case.in_place else case.out_names


def _second_views(case: Case, target: Target) -> dict[str, str]:
    """A view is read through a second view of its memory, since a call may give it new memory."""
    forms = table_of(target.runtime).writing_forms
    is_view = case.tensors[case.in_place].view if case.in_place else forms and forms.out_is_memory
    return {name: f"{name}_after" for name in _written(case) if is_view and not case.wrt}


def _buffer_of(name: str, views: dict[str, View | None]) -> str:
    view = views.get(name)
    return _buffer_of(view.shares_with, views) if view and view.shares_with else name


def _layouts(
    arrays: dict[str, Array], views: dict[str, View | None], written: set[str]
) -> dict[str, Layout]:
    shared = {view.shares_with for view in views.values() if view}
    layouts = {}
    for name, view in views.items():
        array, buffer = arrays[name], _buffer_of(name, views)
        own = views[buffer] or ALIGNED
        least = 2 if own == STRIDED and buffer not in shared else 1  # One element has no gaps.
        if (view or name in shared) and array.size >= least:
            layouts[name] = own.layout(buffer, array.shape, dtype_of(array), buffer in written)
    return layouts
