"""Cases that a user names by their ids. An id is text from outside, so each part is checked."""

import inspect
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from opfarm_ops.arguments import Arguments, Tensor, Values, tensors_in
from opfarm_ops.binding import Scope, signature_of
from opfarm_ops.case_ids import Case, case_from_id, case_of
from opfarm_ops.catalog import Catalog
from opfarm_ops.declaration import Op
from opfarm_ops.dtypes import INEXACT
from opfarm_ops.id_errors import advice
from opfarm_ops.id_syntax import ParsedId
from opfarm_ops.vocabulary import CellSpec, Check, DType

# An option's name or an einsum equation. A spelling may paste it into its call, where this can
# neither call a function nor reach an attribute.
_PLAIN_TEXT = re.compile(r"(?:[A-Za-z0-9_ ,>-]|\.\.\.)*")


def named_case(text: str, catalog: Catalog) -> Case:
    """Raises `CaseIdError` unless the id is of a cell and a call that its op has."""
    parsed = ParsedId(text)
    try:
        case = case_of(parsed, catalog)
        _check_cell(case, parsed)
        _check_arguments(case, parsed)
        _check_gradients(case, parsed)
        _check_float_dtypes(case, parsed)
        # Either may be too much for a number, and an id may grow when it is spelt out.
        _ = case.case_class, case.id == parsed.text or case_from_id(case.id, catalog)
    except (ArithmeticError, MemoryError, RecursionError, TypeError) as error:
        raise parsed.error_in("arguments", f"cannot read these arguments: {error!r}") from None
    return case


def cell_of(case: Case, mode: str) -> CellSpec:
    check = Check.GRADIENT if case.wrt else Check.FORWARD
    return CellSpec(case.op.name, str(case.variant or ""), case.dtype, mode, check)


def _check_cell(case: Case, parsed: ParsedId) -> None:
    op = case.op
    if case.dtype not in op.dtypes:
        problem = f"{op.name} has no {case.dtype}; it has {', '.join(op.dtypes)}"
        raise parsed.error_in("dtype", problem)
    if case.variant not in (op.variants or [None]):
        wanted = f"one of {', '.join(op.variants)} after its" if op.variants else "only one"
        problem = f"an id of {op.name} has {wanted} dtype"
        if case.variant:
            raise parsed.error_in("variant", problem)
        raise parsed.error_after("dtype", problem)


def _check_gradients(case: Case, parsed: ParsedId) -> None:
    if not case.wrt:
        return
    op = case.op
    has_cell = case.dtype in op.gradient_dtypes and case.variant in (None, *INEXACT)
    tensors = [name for name in op.gradient if any(tensors_in({name: case.arguments.get(name)}))]
    offered = tensors if has_cell else []
    for name in case.wrt:
        if name not in offered:
            hint = advice(name, offered, f"it has {', '.join(offered) or 'none'}")
            problem = f"this call of {op.name} has no gradient for {name}; {hint}"
            raise parsed.error_in("grad", problem, name)


def _check_arguments(case: Case, parsed: ParsedId) -> None:
    names, required, texts = _vocabulary(case.op, case.dtype, case.variant)
    for name, argument in case.arguments.items():
        if name not in names:
            hint = advice(name, names, f"it has {', '.join(names)}")
            raise parsed.error_in_name(name, f"{case.op.name} has no argument {name}; {hint}")
        for text in _texts_in(argument):
            if text not in texts and not _PLAIN_TEXT.fullmatch(text):
                problem = f"{text[:50]!r} is no option of the argument {name}"
                raise parsed.error_in_value(name, problem)
        for _, tensor in tensors_in({name: argument}):
            if trouble := _trouble_with(tensor, case):
                raise parsed.error_in_value(name, trouble)
    if missing := [name for name in required if name not in case.arguments]:
        problem = f"{case.op.name} needs the argument {missing[0]}"
        raise parsed.error_after("arguments", problem, inside=True)


def _trouble_with(tensor: Tensor, case: Case) -> str:
    other = tensor.view and tensor.view.shares_with
    if other and not case.can_share(other, tensor.shape, tensor.dtype):
        return f"{other} must be another tensor of the call, with this one's shape and dtype"
    return _trouble_with_parameters(tensor.values)


def _trouble_with_parameters(values: Values) -> str:
    signature = _signature(values.generate)
    try:
        signature.bind(None, *values.parameters)
    except TypeError:
        taken = ",".join(list(signature.parameters)[1:])
        return f"write these values as {values.name}{taken and f'({taken})'}"
    return ""


_signature = lru_cache(maxsize=1024)(inspect.signature)


def _check_float_dtypes(case: Case, parsed: ParsedId) -> None:
    """The right dtype of the result is known only for the mixtures that the op's samples have."""
    if not (others := _other_floats(case.arguments, case.dtype)):
        return
    samples = Scope({}, {}, {"dtype": case.dtype, "variant": case.variant})(case.op.samples)
    if not any(others <= _other_floats(each.arguments, case.dtype) for each in samples):
        name, dtype = min(others)
        problem = f"{name} cannot be {dtype} in a {case.dtype} case of {case.op.name}"
        raise parsed.error_in_value(name, problem)


def _other_floats(arguments: Arguments, own: DType) -> set[tuple[str, DType]]:
    return {
        (name, tensor.dtype)
        for name, argument in arguments.items()
        for _, tensor in tensors_in({name: argument})
        if tensor.dtype and tensor.dtype in INEXACT and tensor.dtype is not own
    }


@lru_cache(maxsize=1024)
def _vocabulary(
    op: Op, dtype: DType, variant: DType | None
) -> tuple[list[str], list[str], frozenset[str]]:
    """The op's arguments, those that every call has, and the texts that its samples use."""
    samples = Scope({}, {}, {"dtype": dtype, "variant": variant})(op.samples)
    calls = [sample.arguments for sample in samples]
    signature = signature_of(op.reference)
    optional = signature.defaults if signature else {}
    names = list(dict.fromkeys([*(name for call in calls for name in call), *optional]))
    required = [name for name in names if name not in optional and all(name in c for c in calls)]
    texts = frozenset(text for call in calls for text in _texts_in(list(call.values())))
    return names, required, texts


def _texts_in(argument: Any) -> Iterator[str]:
    if isinstance(argument, slice):
        argument = argument.start, argument.stop, argument.step
    if isinstance(argument, list | tuple):
        for item in argument:
            yield from _texts_in(item)
    elif isinstance(argument, str):
        yield argument
