"""Splitting a C++ file into its top-level definitions, with the names that each gives and uses.

Nothing is compiled. Both branches of an `#if` count, and all that share a name count as one.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from opfarm_api.ci.triggers import kernel_sources

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)', re.MULTILINE)
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(\w*)(.*)", re.MULTILINE)
_TOKEN = re.compile(r"\w+|::|##|\S")
_MACRO = re.compile(r"[A-Z][A-Z0-9]*_\w*|[A-Z]{3,}")
_TYPE_KEYWORDS = {"class", "struct", "union", "enum"}
_KEYWORDS = {
    *_TYPE_KEYWORDS,
    *("__attribute__", "alignas", "decltype", "noexcept", "sizeof", "static_assert", "operator"),
    *("bool", "const", "double", "false", "float", "int", "true", "void", "std"),
}
# A larger file is generated, or would hold up the server.
_MOST_TOKENS = 60_000
_CLOSERS = {"(": ")", "[": "]", "{": "}"}

Tokens = Sequence[str]


@dataclass(frozen=True)
class Definition:
    names: frozenset[str]
    uses: frozenset[str]
    kernels: frozenset[str] = frozenset()
    # Its users can't be found by name, as with an operator, so it stands for its whole file.
    is_opaque: bool = False


@dataclass(frozen=True)
class Outline:
    definitions: tuple[Definition, ...]
    includes: tuple[str, ...]
    # None if a macro hides which they are, or the file is too large.
    kernels: frozenset[str] | None


@dataclass(frozen=True)
class _Macro:
    parameters: Tokens
    # The pieces of each name that it makes with `##`.
    pastes: list[list[str]]


def outline_of(source: str) -> Outline:
    code, includes = kernel_sources.code_of(source), tuple(_INCLUDE.findall(source))
    if len(every_token := _TOKEN.findall(code)) > _MOST_TOKENS:
        return Outline((Definition(frozenset(), _words(every_token)),), includes, None)
    defines = [_TOKEN.findall(rest) for word, rest in _DIRECTIVE.findall(code) if word == "define"]
    macros = {tokens[0]: _macro(tokens[1:]) for tokens in defines if tokens}
    definitions = [Definition(_words(tokens[:1]), _words(tokens[1:])) for tokens in defines]
    tokens = _TOKEN.findall(_DIRECTIVE.sub("", code))
    namespaces = {tokens[at] for at in range(1, len(tokens)) if tokens[at - 1] == "namespace"}
    definitions += filter(None, (_definition(s, macros, namespaces) for s in _statements(tokens)))
    registered = kernel_sources.registered_kernels(source)
    pasted = [each.kernels for each in definitions]
    kernels = None if registered is None else frozenset(registered).union(*pasted)
    return Outline(tuple(definitions), includes, kernels)


def _words(tokens: Tokens) -> frozenset[str]:
    return frozenset(filter(str.isidentifier, tokens))


def _macro(tokens: Tokens) -> _Macro:
    pastes: list[list[str]] = []
    for at in (at for at in range(1, len(tokens) - 1) if tokens[at] == "##"):
        if tokens[at - 2] != "##" or not pastes:
            pastes.append([tokens[at - 1]])
        pastes[-1].append(tokens[at + 1])
    return _Macro(_arguments(tokens, 0), pastes)


def _arguments(tokens: Tokens, start: int) -> list[str]:
    """The last word of each argument, up to the first closing bracket."""
    found = [""]
    for token in tokens[start + 1 : start + 200]:
        if token == ")":
            break
        if token == ",":
            found.append("")
        elif token.isidentifier():
            found[-1] = token
    return found


def _statements(tokens: Tokens) -> Iterator[Tokens]:
    """A namespace's braces are passed over. After an unclosed bracket, the rest is one."""
    start = depth = 0
    for at, token in enumerate(tokens):
        if token == "{" and not depth and _opens_scope(tokens[max(start, at - 10) : at]):
            yield tokens[start:at] if "(" in tokens[start:at] else []  # A macro with no `;`.
            start = at + 1
        elif token in _CLOSERS:
            depth += 1
        elif token in _CLOSERS.values():
            depth = max(0, depth - 1)
        if not depth and (token == ";" or (token == "}" and _is_last(tokens[at + 1 : at + 3]))):
            yield tokens[start : at + 1] if at > start else []
            start = at + 1
    yield tokens[start:]


def _is_last(after: Tokens) -> bool:
    """More may follow a brace: `A::A() : a{1}, b{2} {}`, or `struct {} a;`."""
    is_declarator = len(after) == 2 and after[0].isidentifier() and after[1] == ";"
    return not (is_declarator or (after and after[0] in (",", "{")))


def _opens_scope(before: Tokens) -> bool:
    return "namespace" in before or list(before[-1:]) == ["extern"]


def _definition(
    tokens: Tokens, macros: Mapping[str, _Macro], namespaces: set[str]
) -> Definition | None:
    """None for a declaration of a function, which stands for nothing but its definition."""
    head = _head(tokens)
    if not head or (head[0] == "using" and "=" not in tokens):
        return None
    called = [head[at - 1] for at in range(1, len(head)) if head[at] == "("]
    invoked = {name for name in called if name in macros or _MACRO.fullmatch(name)}
    pasted = frozenset(_pasted(tokens, macros))
    uses = _words(tokens) | pasted
    kernels = frozenset(kernel_sources.registered_in(tokens))
    if kernels and set(called) <= invoked:
        return Definition(frozenset(), uses, kernels | pasted)
    if invoked:  # A macro may define anything that it is given, and a function may follow it.
        starts = (at + 1 for at, token in enumerate(tokens[:-1]) if token in invoked)
        given = {each for at in starts for each in _arguments(tokens, at) if each}
        names = (given | pasted | set(called)) - invoked - _KEYWORDS
        return Definition(frozenset(names), uses, kernels, is_opaque=True)
    if called and "{" not in tokens and "=" not in tokens and _has_parameters(tokens):
        return None
    names = _names(head) - _KEYWORDS - namespaces
    if list(tokens[-3:-2]) == ["}"]:
        names |= _words(tokens[-2:])
    if head[0] == "enum":
        names |= _words(tokens[len(head) :])
    return Definition(frozenset(names), uses, kernels, is_opaque=not names or "operator" in head)


def _has_parameters(tokens: Tokens) -> bool:
    """`Cache cache(size)` is an object, where `void Run(int size)` is a declaration."""
    inside = tokens[tokens.index("(") + 1 :]
    after = (inside[at - 1] for at in range(1, len(inside)) if inside[at].isidentifier())
    return ")" in inside[:1] or any(each.isidentifier() or each in "&*>" for each in after)


def _head(tokens: Tokens) -> list[str]:
    """What comes before the body or the value, less all that is in round or angle brackets."""
    head: list[str] = []
    rounds = angles = 0
    for token in tokens:
        if not (rounds or angles):
            if token in ("{", "=", ";", "[") or (token == ":" and "(" in head):
                break
            head.append(token)
        rounds = max(0, rounds + (token == "(") - (token == ")"))
        if not rounds and "operator" not in head[-3:]:
            angles = max(0, angles + (token == "<") - (token == ">"))
    return [token for token in head if token != "<"]


def _names(head: Tokens) -> set[str]:
    """A method's definition gives its class's name too."""
    names = set()
    for at, token in enumerate(head):
        if token == "(" and at:
            names |= {head[at - 1], *(head[at - 3 : at - 2] if head[at - 2] == "::" else [])}
        elif head[at - 1] in _TYPE_KEYWORDS and at:
            names.add(token)
    return set(_words(list(names) or head[-1:]))


def _pasted(tokens: Tokens, macros: Mapping[str, _Macro]) -> Iterator[str]:
    for at, token in enumerate(tokens):
        if (macro := macros.get(token)) and macro.pastes:
            given = dict(zip(macro.parameters, _arguments(tokens, at + 1), strict=False))
            yield from ("".join(given.get(p, p) for p in pieces) for pieces in macro.pastes[:50])
