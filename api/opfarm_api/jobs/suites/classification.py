"""Telling a test's op and dtype: by its properties, the project's rules, its traits and names."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePosixPath

from opfarm_api.core import operator_names
from opfarm_models.messages.patterns import dtype_name, names_test
from opfarm_models.messages.reports import UNKNOWN
from opfarm_models.messages.suites import PROPERTIES, NamingRule, Traits
from opfarm_ops.catalog import Catalog
from opfarm_ops.vocabulary import Check

_DEVICES = ("npu", "gpu", "cpu", "xpu", "mlu", "gcu", "cuda", "ascend")
_KINDS = {"op", "ops", "kernel", "compute"}
_FILLERS = {"test", "tests", "api", "eager", "static", "grad", *_KINDS, *_DEVICES}
_GRADIENTS = {"grad", "gradient", "gradients", "gradcheck", "backward"}

# Set apart first, or the U of TestNPUInt8 would make it uint8.
_DEVICE = re.compile("|".join(device.upper() for device in _DEVICES))
# `half` and `double` are left out: `half_pixel` and `double_grad` name no dtype.
_DTYPE = re.compile(
    r"(?:(?<![A-Za-z])|(?=[A-Z]))"
    r"(?i:(?:b?float|bf|fp|u?int|complex)(?:8|16|32|64|128)(?!\d)|bool(?-i:(?![a-z])))"
)
_WORD = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[^\W_A-Z]+")
_VARIATION = re.compile(r"(?<=.)(?:(?:case|zerodim)\d*|v\d)+$")
_PLAIN_NAME = re.compile(r"[\w.:-]{1,200}")
_NO_TRAITS = Traits()


@dataclass(frozen=True)
class Naming:
    op: str
    dtype: str
    mode: str
    check: Check


@dataclass(frozen=True)
class _Part:
    """The name of a file, a class or a function, taken apart."""

    words: tuple[str, ...]
    dtypes: frozenset[str]

    @property
    def says_op(self) -> bool:
        return not _KINDS.isdisjoint(self.words[1:])

    @property
    def is_marked(self) -> bool:
        return self.says_op or bool(self.dtypes) or any(word in _DEVICES for word in self.words)

    @property
    def subject(self) -> str:
        """`test_elementwise_add_op_npu` and `TestElementwiseAddOp_broadcast` are about one op."""
        words = self.words[: self.words.index("op")] if "op" in self.words[2:] else self.words
        return "_".join(word for word in words if word not in _FILLERS)

    @property
    def full_subject(self) -> str:
        """Up to `op`, a filler may be part of the name: `test_npu_identity_op`."""
        words = self.words[: self.words.index("op")] if "op" in self.words[2:] else ()
        return "_".join(words).removeprefix("test_")


class Namer:
    def __init__(self, catalog: Catalog, rules: Sequence[NamingRule]) -> None:
        names = {**catalog.aliases, **{name: name for name in catalog.ops}}
        self._ops = {name.replace("_", ""): op for name, op in names.items()}
        self._rules = rules

    def name(
        self,
        file: str,
        test: str,
        properties: Mapping[str, str],
        mode: str = UNKNOWN,
        traits: Traits = _NO_TRAITS,
    ) -> Naming:
        """`file` is empty for an imported test, whose name holds its module's."""
        told = {**self._by_rules(f"{file}::{test}"), **properties}
        scopes, _, parameters = test.partition("[")
        module, group, function = map(_part, _scopes(file, scopes))
        dtypes = next(
            (p.dtypes for p in (_part(parameters), function, group, module) if p.dtypes), ()
        )
        if "op" in told:
            op = self.op_called(told["op"])
        elif traits.op:
            op = self.op_called(operator_names.op_of(traits.op, traits.attrs))
        else:
            op = self._op(module, group, function, traits.calls_its_name)
        named = min(dtypes) if len(dtypes) == 1 else ""
        return Naming(
            op=op,
            dtype=_dtype(told.get("dtype") or traits.dtype or named or traits.likely_dtype),
            mode=_plain(told.get("mode", mode)),
            check=_check(told.get("check", ""), [*group.words, *function.words]),
        )

    def op_called(self, text: str) -> str:
        """The catalog's name for it. An op that the catalog lacks keeps its own."""
        name = re.split(r"\.|::", text.strip())[-1].lower()
        return self._ops.get(re.sub(r"[\s_-]", "", name)) or _plain(name)

    def _by_rules(self, test_id: str) -> dict[str, str]:
        rules = [rule for rule in reversed(self._rules) if names_test(rule.test, test_id)]
        return {name: value for r in rules for name in PROPERTIES if (value := getattr(r, name))}

    def _op(self, module: _Part, group: _Part, function: _Part, calls_its_name: bool) -> str:
        """A function's bare name counts for least: `test_scale` may test any op's `scale`."""
        marked = [function] if function.is_marked else []
        if module.says_op:  # It is named after an operator.
            first = [module.full_subject, module.subject]
            subjects = [*map(operator_names.op_of, first), *(p.subject for p in (group, *marked))]
        else:
            bare = [function] if calls_its_name or not group.words else []
            subjects = [part.subject for part in (*marked, module, group, *bare)]
        for name in (name for subject in subjects for name in _spellings(subject)):
            if name in self._ops:
                return self._ops[name]
        if "op" not in module.words:
            return UNKNOWN
        return _plain(operator_names.op_of(module.full_subject or module.subject))


def _scopes(file: str, test: str) -> tuple[str, str, str]:
    """The names of the module, the class and the function. Each may be empty."""
    *groups, function = test.split("::")
    if file:
        return PurePosixPath(file).stem, groups[-1] if groups else "", function
    if not groups:  # ctest's name for a file, or pytest's for one that it could not import.
        return function.removesuffix(".py").rpartition(".")[2], "", ""
    *modules, last = groups[0].removesuffix(".py").split(".")
    if last.islower():
        return last, "", function
    return modules[-1] if modules else "", last, function


@lru_cache(maxsize=4096)
def _part(name: str) -> _Part:
    # gtest numbers its instances, and pytest names folders: `Small/Scale`, `bias/0`.
    name = next((piece for piece in reversed(name[:500].split("/")) if not piece.isdigit()), "")
    name = _DEVICE.sub(lambda device: f"_{device[0]}_", name)
    words = tuple(word.lower() for word in _WORD.findall(_DTYPE.sub("_", name)))
    return _Part(words, frozenset(map(_dtype, _DTYPE.findall(name))))


def _spellings(subject: str) -> Iterator[str]:
    joined = subject.replace("_", "")
    yield joined
    yield _VARIATION.sub("", joined)


def _plain(text: str) -> str:
    return text.lower() if _PLAIN_NAME.fullmatch(text) else UNKNOWN


def _dtype(text: str) -> str:
    with suppress(ValueError):
        return dtype_name(text)
    return UNKNOWN


def _check(told: str, words: list[str]) -> Check:
    with suppress(ValueError):
        return Check(told.lower())
    denied = not {"no", "stop", "without"}.isdisjoint(words) and "check" not in words
    return Check.FORWARD if denied or _GRADIENTS.isdisjoint(words) else Check.GRADIENT
