"""Reads a recorded call backwards, from a spelling such as `F.gelu(x, approximate=approximate)`.

An op whose spelling is one call of its arguments needs no more than that spelling. To express other
calls, add a `Reading` to paddle_readings.py or torch_readings.py. This then compares the kernels of
each forward call with those of its ids:

    python -m tests.support.traced_kernels RUNTIME PROGRAM
"""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from opfarm_ops.binding import Formula, signature_of
from opfarm_runner.tracing.records import Call, DTypeName, Opaque, Parameter, TensorInfo, words

# The value of a variable that the call left out, where its default is not known.
ABSENT: Any = object()
# These change neither the kernel nor its result.
_IGNORED = words(
    "name device place requires_grad stop_gradient pin_memory non_blocking blocking generator"
    " force_cpu _stacklevel inplace out"
)
_USUAL = (Opaque("torch.strided"), Opaque("torch.preserve_format"))
_MODULES = ("paddle", "torch", "F")
# By the start of a type in torch's schemas, what Python may pass for it.
_FITTING: dict[str, tuple[type, ...]] = {
    "Tensor": (TensorInfo,),
    "bool": (bool,),
    "int": (int, TensorInfo),
    "float": (int, float, TensorInfo),
    "number": (bool, int, float, complex, TensorInfo),
    "str": (str,),
    "List": (list, tuple, int),
    "ScalarType": (DTypeName, Opaque),
}


class NotExpressedError(Exception):
    """Its message says why no case stands for the call."""


def no_such_call(op: str) -> NotExpressedError:
    return NotExpressedError(f"the catalog's {op} is not called with such arguments")


@dataclass(frozen=True)
class Reading:
    """A call that fits `pattern` is a case of `op`, if `when` holds.

    The pattern's variables that the op has are its arguments, and `computed` gives the others.
    Formulas may ask for any variable, and for `result`.
    """

    pattern: str
    op: str
    when: Formula | None = None
    computed: Mapping[str, Any] = field(default_factory=dict)
    # It comes from the op's own spelling, which must then choose it for the case.
    is_spelling: bool = False

    @cached_property
    def call(self) -> tuple[str, list[ast.expr], dict[str, ast.expr]] | None:
        """The function, as the recorder names it, and its arguments. None unless it is one call."""
        node = ast.parse(self.pattern, mode="eval").body
        if isinstance(node, ast.Subscript) and isinstance(node.value, ast.Call):
            node = node.value  # The case checks some of the call's results.
        if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)):
            return None
        keywords = {str(each.arg): each.value for each in node.keywords}
        path = ast.unparse(node.func)
        if path.partition(".")[0] in _MODULES:
            return path.replace("paddle.Tensor.", "Tensor."), node.args, keywords
        return f"Tensor.{node.func.attr}", [node.func.value, *node.args], keywords

    @property
    def function(self) -> str:
        return self.call[0] if self.call else ""

    def accounts_for(self, variable: str) -> bool:
        """Whether a formula reads it, the result shows it, or its `_` says that it is idle."""
        formulas = filter(callable, (self.when, *self.computed.values()))
        signatures = filter(None, map(signature_of, formulas))
        is_read = any(each.takes_all or variable in each.names for each in signatures)
        return is_read or variable in ("dtype", "variant", "device") or variable[0] == "_"

    def variables(self, call: Call, signatures: Sequence[Sequence[Parameter]]) -> dict[str, Any]:
        """Raises `NotExpressedError` if the call does not fit."""
        assert self.call
        _, terms, keywords = self.call
        trouble = no_such_call(self.op)
        for signature in signatures or [_positions(max(len(terms), len(call.args)))]:
            args = _gathered(call.args, signature, terms)
            given = _bound(signature, args, call.kwargs)
            wanted = _bound(signature, terms, keywords)
            if given is None or wanted is None:
                continue
            known = {each.name: each for each in signature}
            if signatures and not _fits(given, wanted, known):
                continue
            try:
                return dict(self._unified(given, wanted, known))
            except NotExpressedError as error:
                trouble = error
        raise trouble

    def _unified(
        self, given: dict[str, Any], wanted: dict[str, ast.expr], known: dict[str, Parameter]
    ) -> Iterator[tuple[str, Any]]:
        for name in {**wanted, **given}:
            parameter = known.get(name)
            default = parameter.default if parameter and parameter.has_default else ABSENT
            value = given.get(name, default)
            if name in wanted and (variable := _variable_in(wanted[name])):
                yield variable, value
            elif name in wanted:
                if not _is_same(value, _constant(wanted[name])):
                    only = f"{name}={ast.unparse(wanted[name])}"
                    raise NotExpressedError(f"the catalog's {self.op} is called only with {only}")
            elif not (name in _IGNORED or value in _USUAL or _is_same(value, default)):
                raise NotExpressedError(f"the catalog's {self.op} has no argument {name}")


def reading(pattern: str, op: str, when: Formula | None = None, **computed: Any) -> Reading:
    return Reading(pattern, op, when, computed)


def _positions(count: int) -> list[Parameter]:
    return [Parameter(f"number {at + 1}") for at in range(count)]


def _gathered(args: list[Any], signature: Sequence[Parameter], terms: list[ast.expr]) -> list[Any]:
    """`x.view(2, 3)` is `x.view([2, 3])`, and a pattern may end in `*operands`."""
    if terms and isinstance(terms[-1], ast.Starred):
        head, rest = args[: len(terms) - 1], args[len(terms) - 1 :]
        return [*head, rest[0] if len(rest) == 1 and isinstance(rest[0], list | tuple) else rest]
    positional = [each for each in signature if each.is_positional]
    last = len(positional) - 1
    takes_list = [each.type for each in positional] in (["List[int]"], ["Tensor", "List[int]"])
    if takes_list and len(args) > last and not isinstance(args[last], list | tuple):
        return [*args[:last], args[last:]]
    return args


def _bound(
    signature: Sequence[Parameter], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> dict[str, Any] | None:
    names = [each.name for each in signature if each.is_positional][: len(args)]
    if len(names) < len(args) or kwargs.keys() & names:
        return None
    return dict(zip(names, args, strict=True)) | dict(kwargs)


def _fits(given: dict[str, Any], wanted: dict[str, Any], known: dict[str, Parameter]) -> bool:
    """Whether this is the signature that the call used, and the pattern uses."""
    if (given.keys() | wanted.keys()) - known.keys() - {*_IGNORED} or given.get("name") is not None:
        return False
    return all(_has_type(value, known[name].type) for name, value in given.items() if name in known)


def _has_type(value: Any, stated: str) -> bool:
    if value is None:
        return not stated or stated.startswith("Optional")
    fitting = _FITTING.get(stated.removeprefix("Optional[").partition("[")[0].rstrip("]"))
    return fitting is None or type(value) in fitting


def _variable_in(term: ast.expr) -> str | None:
    """A spelling may copy an argument that the call changes, or widen an index."""
    match term:
        case ast.Name(name) | ast.Starred(ast.Name(name)):
            return name
        case ast.Call(ast.Attribute(ast.Name(name), "clone" | "long"), [], []):
            return name
    return None


def _constant(term: ast.expr) -> Any:
    try:
        return ast.literal_eval(term)
    except ValueError:
        return Opaque(ast.unparse(term))


def _is_same(value: Any, other: Any) -> bool:
    return bool(as_literal(value) == as_literal(other))


def as_literal(value: Any) -> Any:
    """The frameworks take a tuple and a list alike, except in a subscript."""
    return [as_literal(each) for each in value] if isinstance(value, list | tuple) else value
