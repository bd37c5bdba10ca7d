"""Finds the cases of the catalog that make a recorded call, and its backward."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from opfarm_cli.tracing import paddle_readings, torch_readings
from opfarm_cli.tracing.operands import Usage, dtype_named, kind_of, tensor_for, usage_of, view_of
from opfarm_cli.tracing.readings import ABSENT, NotExpressedError, Reading, as_literal
from opfarm_ops.arguments import text_of
from opfarm_ops.binding import Scope
from opfarm_ops.call_templates import template_for
from opfarm_ops.case_ids import Case
from opfarm_ops.catalog import Catalog
from opfarm_ops.declaration import Op
from opfarm_ops.dtypes import FLOATS, INEXACT, NUMPY
from opfarm_ops.id_errors import CaseIdError
from opfarm_ops.layouts import ALIGNED
from opfarm_ops.named_cases import named_case
from opfarm_ops.prepared_cases import PreparedCase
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

TABLES = {"paddle": paddle_readings, "torch": torch_readings}
# Where a formula chooses an op's spelling, these many samples are asked for theirs.
_SAMPLES_READ = 30
# Up to this many elements, the reference is asked whether it takes the call.
_MOST_TRIED_ELEMENTS = 2**12
# With these, a case checks further results, which have no gradient.
_FORWARD_ONLY = ("updated",)
# As methods, these do not take their tensor first.
_OTHER_ORDER = ("torch.where", "torch.polygamma")


@dataclass(frozen=True)
class Expressed:
    """`wrt` names the arguments whose gradients the call's backward computes."""

    case: Case
    wrt: tuple[str, ...]


class Translator:
    def __init__(self, catalog: Catalog, runtime: str, version: str) -> None:
        self._catalog, self._table = catalog, TABLES[runtime]
        self._target = Target(runtime, "eager", version)
        self._readings: dict[str, list[Reading]] = defaultdict(list)
        for each in (*self._table.READINGS, *self._spellings()):
            if each.call:
                self._readings[each.call[0]].append(each)

    def _spellings(self) -> Iterator[Reading]:
        for op in self._catalog.ops.values():
            spelling = op.spellings.get(self._target.runtime)
            templates = self._templates(op) if callable(spelling) else [spelling]
            for template in dict.fromkeys(filter(None, templates)):
                yield Reading(template, op.name, is_spelling=True)

    def _templates(self, op: Op) -> Iterator[str | None]:
        dtype, variant = _usual_dtypes(op)
        samples = Scope({}, {}, {"dtype": dtype, "variant": variant})(op.samples)
        for sample in itertools.islice(samples, _SAMPLES_READ):
            case = Case(op, dtype, variant, sample.arguments)
            if sample.is_valid and case.exists_on(self._target):
                yield template_for(op, self._target, case.scope(self._target))

    def knows(self, function: Function) -> bool:
        return any(self._candidates(function))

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
        return self._checked(replace(case, arguments=arguments, wrt=expressed.wrt))

    def _candidates(self, function: Function) -> Iterator[tuple[Reading, bool]]:
        """Each reading that may fit, and whether the function is its form in place."""
        plain = [name[:-1] for name in function.names if name[-1] == "_" != name[-2]]
        for names, in_place in ((function.names, False), (plain, True)):
            found = [each for name in self._alike(names) for each in self._readings.get(name, ())]
            own = [name.rpartition(".")[2] for name in names]
            found.sort(key=lambda each: (each.is_spelling, each.is_spelling and each.op not in own))
            yield from ((each, in_place) for each in found)

    def _alike(self, names: Any) -> list[str]:
        """A method is the function of its name, and some functions have several names."""
        runtime, found = self._target.runtime, []
        for name in names:
            owner, _, last = name.rpartition(".")
            function = f"{runtime}.{last}" if owner == "Tensor" else name
            function = self._table.SYNONYMS.get(function, function)
            found.append(name)
            if function not in _OTHER_ORDER:
                found += [function, function.replace(f"{runtime}.", "Tensor.")]
        return list(dict.fromkeys(found))

    def _expressed(self, function: Function, call: Call) -> Expressed:
        troubles, fitted = [], []
        for each, in_place in self._candidates(function):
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
                troubles.append(_no_such_call(each.op))
        unknown = NotExpressedError(f"the catalog has no op for {function.names[0]}")
        raise next(iter(fitted + troubles), unknown)

    def _read(
        self, reading: Reading, variables: dict[str, Any], call: Call, in_place: bool
    ) -> Expressed:
        op = self._catalog.ops[reading.op]
        known = {name: None if each is ABSENT else each for name, each in variables.items()}
        scope = Scope(known, {}, {"result": next(iter(call.results), None)})
        if reading.when and not scope(reading.when):
            raise _no_such_call(op.name)
        names = usage_of(op, *_usual_dtypes(op)).kinds
        arguments = {name: each for name, each in variables.items() if name in names}
        arguments |= {k: scope(v) if callable(v) else v for k, v in reading.computed.items()}
        changes_view = ".clone()" in reading.pattern and bool(view_of(call.args[0]))
        is_written = in_place or changes_view or bool(call.kwargs.get("inplace"))
        expressed = self._case_of(op, arguments, call, is_written)
        spelled = template_for(op, self._target, expressed.case.scope(self._target))
        if reading.is_spelling and spelled != reading.pattern:
            raise _no_such_call(op.name)
        return expressed

    def _case_of(self, op: Op, given: dict[str, Any], call: Call, in_place: bool) -> Expressed:
        usual = usage_of(op, *_usual_dtypes(op))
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
        return Expressed(self._checked(case), tuple(wrt))

    def _is_default(self, op: Op, name: str, value: Any) -> bool:
        default = op.defaults.get(name, ABSENT)
        if value is ABSENT:
            # The catalog's defaults are Paddle's.
            if default is ABSENT or (default and self._target.runtime != "paddle"):
                raise _no_such_call(op.name)
            return True
        return type(value) is type(default) and bool(value == default)

    def _checked(self, case: Case) -> Case:
        try:
            case = named_case(case.id, self._catalog)
        except CaseIdError as error:
            raise NotExpressedError(error.problem) from None
        if not case.exists_on(self._target):
            absent = [each.reason for each in case.conventions(self._target) if each.absent]
            raise NotExpressedError(absent[0]) if absent else _no_such_call(case.op.name)
        if case.tensors and case.size <= _MOST_TRIED_ELEMENTS and not case.wrt:
            try:
                _ = PreparedCase(case, self._target).output_dtypes
            except ValueError as error:
                problem = f"the reference of {case.op.name} does not take it: {error}"
                raise NotExpressedError(problem) from None
        return case


def _no_such_call(op: str) -> NotExpressedError:
    return NotExpressedError(f"the catalog's {op} is not called with such arguments")


def _usual_dtypes(op: Op) -> tuple[DType, DType | None]:
    dtype = DType.FLOAT32 if DType.FLOAT32 in op.dtypes else op.dtypes[0]
    return dtype, next(iter(op.variants), None)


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
