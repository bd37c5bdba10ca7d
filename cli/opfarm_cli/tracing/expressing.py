"""Finds the cases of the catalog that make a recorded call, and its backward."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from opfarm_cli.tracing.operands import (
    Usage,
    dtype_named,
    kind_of,
    tensor_for,
    usage_of,
    usual_dtypes,
    view_of,
)
from opfarm_cli.tracing.readings import ABSENT, NotExpressedError, Reading, as_literal, no_such_call
from opfarm_cli.tracing.spellings import Spellings
from opfarm_cli.tracing.validity import check_reference, checked
from opfarm_ops.arguments import text_of
from opfarm_ops.binding import Scope
from opfarm_ops.call_templates import template_for
from opfarm_ops.case_ids import Case
from opfarm_ops.catalog import Catalog
from opfarm_ops.declaration import Op
from opfarm_ops.dtypes import FLOATS, INEXACT, NUMPY
from opfarm_ops.layouts import ALIGNED
from opfarm_ops.targets import Target
from opfarm_ops.vocabulary import DType
from opfarm_runner.tracing.records import (
    Call,
    DTypeName,
    Function,
    Opaque,
    TensorInfo,
    leaves,
    map_leaves,
)

# With these, a case checks further results, which have no gradient.
_FORWARD_ONLY = ("updated",)


@dataclass(frozen=True)
class Expressed:
    """`wrt` names the arguments whose gradients the call's backward computes."""

    case: Case
    wrt: tuple[str, ...]


class Translator:
    def __init__(self, catalog: Catalog, runtime: str, version: str) -> None:
        self._catalog, self._target = catalog, Target(runtime, "eager", version)
        self._spellings = Spellings(catalog, self._target)

    def knows(self, function: Function) -> bool:
        return any(self._spellings.readings_of(function))

    def forward(self, function: Function, call: Call) -> list[Expressed]:
        """The call, after any casts that autocast made for it. Raises `NotExpressedError`."""
        if call.trouble:
            raise NotExpressedError(call.trouble)
        result = call.results[0].dtype if call.results else ""
        if not (call.autocast and result in FLOATS):
            return [self._expressed(function, call)]
        try:
            case = (expressed := self._expressed(function, call)).case
            if case.dtype not in FLOATS or result in (
                case.dtype,
                case.variant,
                case.arguments.get("to"),
            ):
                return [expressed]
        except NotExpressedError:
            pass
        return self._with_casts(function, call, result)

    def _with_casts(self, function: Function, call: Call, dtype: str) -> list[Expressed]:
        """Autocast works below the recorder, so only the result's dtype shows what it did."""
        casts = []

        def cast(leaf: Any) -> Any:
            if not (isinstance(leaf, TensorInfo) and leaf.dtype in FLOATS and leaf.dtype != dtype):
                return leaf
            converted = replace(leaf, dtype=dtype, offset=0)
            conversion = Call([], {}, [converted])
            casts.append(self._case_of(self._catalog.ops["cast"], {"x": leaf}, conversion, False))
            return converted

        kwargs = {name: map_leaves(each, cast) for name, each in call.kwargs.items()}
        converted = replace(call, args=map_leaves(call.args, cast), kwargs=kwargs)
        return [*casts, self._expressed(function, converted)]

    def backward(self, expressed: Expressed) -> Case:
        """Raises `NotExpressedError`."""
        if not expressed.wrt:
            raise NotExpressedError("no argument of the case has the gradient that it computed")
        case = expressed.case
        arguments = {k: v for k, v in case.arguments.items() if k not in _FORWARD_ONLY}
        return checked(
            replace(case, arguments=arguments, wrt=expressed.wrt), self._catalog, self._target
        )

    def _expressed(self, function: Function, call: Call) -> Expressed:
        troubles, fitted = [], []
        for each, in_place in self._spellings.readings_of(function):
            try:
                variables = each.variables(call, function.signatures)
            except NotExpressedError as error:
                troubles.append(error)
                continue
            try:
                return self._read(each, variables, call, in_place)
            except NotExpressedError as error:
                fitted.append(error)
            except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError):
                # A spelling's formula is written for the forms of argument that the op has.
                troubles.append(no_such_call(each.op))
        unknown = NotExpressedError(f"the catalog has no op for {function.names[0]}")
        raise next(iter(fitted + troubles), unknown)

    def _read(
        self, reading: Reading, variables: dict[str, Any], call: Call, in_place: bool
    ) -> Expressed:
        op = self._catalog.ops[reading.op]
        known = {name: None if each is ABSENT else each for name, each in variables.items()}
        scope = Scope(known, {}, {"result": next(iter(call.results), None)})
        if reading.when and not scope(reading.when):
            raise no_such_call(op.name)
        names = usage_of(op, *usual_dtypes(op)).kinds
        arguments = {name: each for name, each in variables.items() if name in names}
        arguments |= {k: scope(v) if callable(v) else v for k, v in reading.computed.items()}
        unread = [k for k, v in known.items() if v is not None and not reading.accounts_for(k)]
        if lacking := sorted({*unread, *arguments} - names.keys()):
            raise NotExpressedError(f"the catalog's {op.name} has no argument {lacking[0]}")
        # An op that exists only in place would run on a copy: one kernel more, and no layout.
        needs_no_copy = ".clone()." in reading.pattern and not op.is_random
        is_written = in_place or needs_no_copy or bool(call.kwargs.get("inplace"))
        expressed = self._case_of(op, arguments, call, is_written)
        spelled = template_for(op, self._target, expressed.case.scope(self._target))
        if reading.is_spelling and spelled != reading.pattern:
            raise no_such_call(op.name)
        size = sum(math.prod(each.shape) for each in call.results)
        check_reference(expressed.case, self._target, size)
        return expressed

    def _case_of(self, op: Op, given: dict[str, Any], call: Call, in_place: bool) -> Expressed:
        usual = usage_of(op, *usual_dtypes(op))
        # A reference that is a numpy function takes its arguments in the samples' order.
        read = {name: _literal(name, given[name], usual) for name in usual.kinds if name in given}
        read = {k: v for k, v in read.items() if not self._is_default(op, k, v)}
        result = next(iter(call.results), None)
        dtype = _dtype_of_cell(op, usual, read, result)
        variant = dtype_named(result.dtype) if op.variants and result else None
        if dtype not in op.dtypes:
            raise NotExpressedError(f"the catalog's {op.name} has no {dtype}")
        usage, known = usage_of(op, dtype, variant), {**read, "dtype": dtype, "result": result}

        def argument(name: str) -> Any:
            kind = kind_of(read[name])
            is_subscript = name == "key" and op.name in ("getitem", "setitem")
            if not (is_subscript or kind in usage.kinds.get(name, set()) | usual.kinds[name]):
                raise NotExpressedError(f"the catalog's {op.name} does not take {kind} as {name}")
            return map_leaves(
                read[name],
                lambda leaf: (
                    tensor_for(leaf, name, op, usage, known)
                    if isinstance(leaf, TensorInfo)
                    else leaf
                ),
            )

        case = Case(op, dtype, variant, {name: argument(name) for name in read})
        if in_place:
            case = replace(case, in_place=next(k for k in case.tensors if k != "condition"))
        if outs := _tensors_in(call.kwargs.get("out")):
            case = replace(case, out=tuple(view_of(each) or ALIGNED for each in outs))
        wrt = (k for k, v in read.items() if any(each.needs_gradient for each in _tensors_in(v)))
        return Expressed(checked(case, self._catalog, self._target), tuple(wrt))

    def _is_default(self, op: Op, name: str, value: Any) -> bool:
        default = op.defaults.get(name, ABSENT)
        if value is ABSENT:
            # The catalog's defaults are Paddle's.
            if default is ABSENT or (default and self._target.runtime != "paddle"):
                raise no_such_call(op.name)
            return True
        is_unset = value is None and default is False
        return is_unset or (type(value) is type(default) and bool(value == default))


def _tensors_in(argument: Any) -> list[TensorInfo]:
    return [each for each in leaves(argument) if isinstance(each, TensorInfo)]


def _literal(name: str, value: Any, usage: Usage) -> Any:
    """As an id holds it, except for tensors."""

    def literal(leaf: Any) -> Any:
        if isinstance(leaf, Opaque):
            raise NotExpressedError(f"a case cannot hold its {name}, a {leaf.text}")
        if isinstance(leaf, DTypeName) or (name == "to" and isinstance(leaf, str)):
            return dtype_named(getattr(leaf, "name", str(leaf)))
        if not (isinstance(leaf, TensorInfo) and leaf.numbers is not None):
            return leaf
        if leaf is value and "a tensor" in usage.kinds[name]:
            return leaf
        return list(leaf.numbers) if leaf.shape and leaf is value else leaf.numbers[0]

    return map_leaves(value if name == "key" else as_literal(value), literal)


def _dtype_of_cell(
    op: Op, usage: Usage, arguments: Mapping[str, Any], result: TensorInfo | None
) -> DType:
    """Operands of two dtypes belong to the cell of the one that they are promoted to."""
    own = [
        dtype_named(each.dtype)
        for name, argument in arguments.items()
        for each in _tensors_in(argument)
        if usage.has_cells_dtype(name) and each.numbers is None
    ]
    if result is None:
        return own[0]
    has_fraction = op.elementwise and any(type(each) is float for each in arguments.values())
    if len(set(own)) == 1 and (own[0] in INEXACT or not has_fraction or result.dtype == "bool"):
        return own[0]
    if own and result.dtype == "bool":
        return max(own, key=lambda dtype: (dtype in INEXACT, NUMPY[dtype].itemsize))
    return dtype_named(result.dtype)


def text_of_call(function: Function, call: Call) -> str:
    """For people, as in `paddle.foo(float32[2,3],axis=1)`."""

    def text(argument: Any) -> str:
        if isinstance(argument, TensorInfo):
            return f"{argument.dtype}[{','.join(map(str, argument.shape))}]"
        if isinstance(argument, list | tuple):
            more = [f"...{len(argument) - 6} more"] * (len(argument) > 6)
            return f"[{','.join([*map(text, argument[:6]), *more])}]"
        if isinstance(argument, Opaque | DTypeName):
            return argument.text if isinstance(argument, Opaque) else argument.name
        return repr(argument) if isinstance(argument, slice) else text_of(argument)

    keywords = [f"{name}={text(each)}" for name, each in call.kwargs.items() if each is not None]
    return f"{function.names[0]}({','.join([*map(text, call.args), *keywords])})"
