"""Cases that a user names by their ids. An id is text from outside, so each part is checked."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from opfarm_ops.arguments import Arguments, tensors_in
from opfarm_ops.binding import Scope, signature_of
from opfarm_ops.case_ids import Case, case_from_id
from opfarm_ops.catalog import Catalog
from opfarm_ops.declaration import Op
from opfarm_ops.dtypes import INEXACT
from opfarm_ops.vocabulary import CellSpec, Check, DType

# An option's name or an einsum equation. A spelling may paste it into its call, where this can
# neither call a function nor reach an attribute.
_PLAIN_TEXT = re.compile(r"(?:[A-Za-z0-9_ ,>-]|\.\.\.)*")


def named_case(text: str, catalog: Catalog) -> Case:
    """Raises ValueError, with the cause, unless the id is of a cell and a call that its op has."""
    try:
        case = case_from_id(text, catalog)
        _check_cell(case)
        _check_arguments(case)
        _check_float_dtypes(case)
        # Either may be too much for a number, and an id may grow when it is spelt out.
        _ = case.case_class, case_from_id(case.id, catalog)
    except (ArithmeticError, MemoryError, RecursionError, TypeError) as error:
        raise ValueError(f"cannot read {text[:200]!r}: {error!r}") from None
    return case


def cell_of(case: Case, mode: str) -> CellSpec:
    check = Check.GRADIENT if case.wrt else Check.FORWARD
    return CellSpec(case.op.name, str(case.variant or ""), case.dtype, mode, check)


def _check_cell(case: Case) -> None:
    op = case.op
    if case.dtype not in op.dtypes:
        raise ValueError(f"{op.name} has no {case.dtype}; it has {', '.join(op.dtypes)}")
    if case.variant not in (op.variants or [None]):
        wanted = f"one of {', '.join(op.variants)} after its" if op.variants else "only one"
        raise ValueError(f"an id of {op.name} has {wanted} dtype")
    has_cell = case.dtype in op.gradient_dtypes and case.variant in (None, *INEXACT)
    for name in case.wrt:
        is_tensor = any(tensors_in({name: case.arguments.get(name)}))
        if not (has_cell and is_tensor and name in op.gradient):
            raise ValueError(f"this call of {op.name} has no gradient for {name}")


def _check_arguments(case: Case) -> None:
    names, required, texts = _vocabulary(case.op, case.dtype, case.variant)
    for name, argument in case.arguments.items():
        if name not in names:
            raise ValueError(f"{case.op.name} has no argument {name}; it has {', '.join(names)}")
        for text in _texts_in(argument):
            if text not in texts and not _PLAIN_TEXT.fullmatch(text):
                raise ValueError(f"{text[:50]!r} is no option of the argument {name}")
    if missing := [name for name in required if name not in case.arguments]:
        raise ValueError(f"{case.op.name} needs the argument {missing[0]}")


def _check_float_dtypes(case: Case) -> None:
    """The right dtype of the result is known only for the mixtures that the op's samples have."""
    others = _other_floats(case.arguments, case.dtype)
    samples = Scope({}, {}, {"dtype": case.dtype, "variant": case.variant})(case.op.samples)
    if others and not any(others <= _other_floats(each.arguments, case.dtype) for each in samples):
        name, dtype = min(others)
        raise ValueError(f"{name} cannot be {dtype} in a {case.dtype} case of {case.op.name}")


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
