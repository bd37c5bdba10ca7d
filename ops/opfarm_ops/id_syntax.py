"""Splitting a case id into its parts, each with its place. Nothing in the text is executed.

After its head, an id is a Python expression: a call, and a chain of suffixes.
"""

import ast
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from opfarm_ops.arguments import QUOTING, ArgumentError, parse_argument, parse_view
from opfarm_ops.id_errors import CaseIdError, nearest
from opfarm_ops.layouts import View

MAX_ID_CHARS = 4000

_EXAMPLE = "rsqrt:float32(x=positive[3])"
_HEAD = re.compile(r"(?P<op>\w+)?(?::(?P<dtype>\w+)?(?::(?P<variant>\w+))?)?")
# In their order. Those of one step exclude each other. Each is shown as it is written.
_STEPS = (
    {"raises": ".raises", "undefined": ".undefined"},
    {"inplace": ".inplace(x)"},
    {"out": ".out(view)"},
    {"grad": ".grad(x)"},
    {"dy": ".dy(view)"},
    {"seed": ".seed(n)"},
    {"repeated": ".repeated(n)", "tiled": ".tiled(n)"},
)
_TAKES = {"inplace": "one name", "out": "layouts", "grad": "names", "dy": "one layout"}
_TAKES |= dict.fromkeys(("seed", "repeated", "tiled"), "one number")
_STEP_OF = {name: at for at, step in enumerate(_STEPS) for name in step}
_FORMS = {name: form for step in _STEPS for name, form in step.items()}
_SUFFIXES = "an id's suffixes, in this order: " + ", ".join(" or ".join(s.values()) for s in _STEPS)
_CLOSERS = {"(": ")", "[": "]"}
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|.""", re.DOTALL)
_BARE_EQUATION = re.compile(r"(?<==)[A-Za-z., ]*->[A-Za-z.]*")
# What word processors and Chinese keyboards put in. Unicode's own tables have the full-width forms.
_LOOKALIKES = dict(zip("‘’“”「」【】。、–—−", "''\"\"''[].,---", strict=True))


class ParsedId:
    """Raises `CaseIdError`. A part is `op`, `dtype`, `variant`, `arguments` or a suffix's name."""

    def __init__(self, text: str) -> None:
        self.text = text = text.strip()
        if len(text) > MAX_ID_CHARS:
            self._fail(f"an id has at most {MAX_ID_CHARS:,} characters", MAX_ID_CHARS, len(text))
        head = _HEAD.match(text)
        assert head
        self.op, self.dtype, self.variant = head.groups("")
        self._places = {part: range(*head.span(part)) for part in _HEAD.groupindex if head[part]}
        self._suffixes: dict[str, list[ast.expr]] = {}
        call = self._take_suffixes(self._expression(head.end()))
        self._places["arguments"] = range(head.end(), self._place_of(call).stop)
        self._keywords: dict[str, ast.keyword] = {}
        self.arguments = self._take_arguments(call)

    def has(self, suffix: str) -> bool:
        return suffix in self._suffixes

    def names(self, suffix: str) -> tuple[str, ...]:
        names: list[str] = []
        for node in self._suffixes.get(suffix, []):
            if not isinstance(node, ast.Name):
                raise self._error(f".{suffix} takes an argument's name, with no quotes", node)
            if node.id in names:
                raise self._error(f"{node.id} is named twice", node)
            names.append(node.id)
        return tuple(names)

    def views(self, suffix: str) -> tuple[View, ...]:
        with self._placing():
            return tuple(map(parse_view, self._suffixes.get(suffix, [])))

    def number(self, suffix: str, *, least: int | None = None) -> int:
        """0 if the id lacks the suffix."""
        if not self.has(suffix):
            return 0
        [node] = self._suffixes[suffix]
        with self._placing():
            number = parse_argument(node)
        if type(number) is not int or (least is not None and number < least):
            bound = "" if least is None else f" from {least}"
            raise self._error(f".{suffix} takes a whole number{bound}", node)
        return number

    def error_in(self, part: str, problem: str, name: str = "") -> CaseIdError:
        """`name` narrows the place to one of the names that a suffix holds."""
        for node in self._suffixes.get(part, []):
            if isinstance(node, ast.Name) and node.id == name:
                return self._error(problem, node)
        return CaseIdError(problem, self.text, self._places[part])

    def error_after(self, part: str, problem: str, *, inside: bool = False) -> CaseIdError:
        """For what is missing there, or `inside` its closing bracket."""
        at = self._places[part].stop - inside
        return CaseIdError(problem, self.text, range(at, at))

    def error_in_name(self, argument: str, problem: str) -> CaseIdError:
        start = self._place_of(self._keywords[argument]).start
        return CaseIdError(problem, self.text, range(start, start + len(argument)))

    def error_in_value(self, argument: str, problem: str) -> CaseIdError:
        return self._error(problem, self._keywords[argument].value)

    def _expression(self, start: int) -> ast.expr:
        text = self.text
        if not (self.op and self.dtype and text.startswith("(", start)):
            self._check_characters()
            colon = text.startswith(":", len(self.op))
            wanted = "its arguments in round brackets" if self.dtype else "a dtype"
            wanted = (wanted if colon else "a colon and a dtype") if self.op else "an op's name"
            self._fail(f"this is not a case id, such as {_EXAMPLE}: it needs {wanted} here", start)
        # A name of the head's length, so that each node's offset is its offset in the id.
        source = "f" * len(text[:start].encode()) + text[start:]
        try:
            tree = ast.parse(source, mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            self._check_characters()
            self._check_brackets()
            self._fail_on_syntax(error, len(source) - len(text))
        if (end := self._place_of(tree).stop) < len(text):
            self._fail("an id ends with its arguments or its suffixes", end, len(text))
        return tree

    def _check_characters(self) -> None:
        if self.text.startswith(("'", '"')):
            self._fail("remove the quotes around the id; this shell or file does not take them", 0)
        for token in _TOKEN.finditer(self.text):
            found = token[0]
            if len(found) == 1 and not found.isascii() and not found.isalnum():
                plain = _LOOKALIKES.get(found) or unicodedata.normalize("NFKC", found)
                fix = f"did you mean {plain} in ASCII?" if plain.isascii() else "remove it"
                name = unicodedata.name(found, f"U+{ord(found):04X}").lower()
                fix = "remove it" if plain.isspace() else fix
                self._fail(f"an id has no {name}; {fix}", token.start())
            if found == "\\":
                self._fail("remove the backslash; inside quotes, a shell keeps it", token.start())

    def _check_brackets(self) -> None:
        opened: list[int] = []
        for token in _TOKEN.finditer(self.text):
            found, at = token[0], token.start()
            if found in ("'", '"'):
                self._fail(f"this quote is never closed; add {found} after the text", at)
            if found in _CLOSERS:
                opened.append(at)
            elif found in _CLOSERS.values() and not opened:
                self._fail(f"this {found} closes nothing", at)
            elif (
                found in _CLOSERS.values() and found != _CLOSERS[opener := self.text[opened.pop()]]
            ):
                self._fail(f"a {opener} is still open; did you mean {_CLOSERS[opener]}?", at)
        if opened:
            opener = self.text[opened[-1]]
            self._fail(f"this {opener} is never closed; add {_CLOSERS[opener]}", opened[-1])

    def _fail_on_syntax(self, error: Exception, shift: int) -> NoReturn:
        if bare := _BARE_EQUATION.search(self.text):
            self._fail(f"did you mean '{bare[0]}'? {QUOTING}", *bare.span())
        if not isinstance(error, SyntaxError):
            self._fail("cannot read this id: it is nested too deeply", 0, len(self.text))
        at = min(error.offset - 1 - shift, len(self.text)) if error.offset else len(self.text)
        if error.msg.startswith("positional argument"):  # Python points past it.
            at = self._unnamed_argument() or at
            self._fail("every argument needs a name, as in x=positive[3]", at)
        self._fail(f"cannot read this: {error.msg[0].lower()}{error.msg[1:]}", at)

    def _unnamed_argument(self) -> int | None:
        depth = 0
        for token in _TOKEN.finditer(self.text):
            depth += (token[0] in _CLOSERS) - (token[0] in _CLOSERS.values())
            is_next = token[0] == "," and depth == 1
            if is_next and not re.match(r" *\w+ *=", self.text[token.end() :]):
                return token.end()
        return None

    def _take_suffixes(self, node: ast.expr) -> ast.Call:
        """Returns the call that they follow."""
        found: list[tuple[ast.Attribute, ast.Call | None]] = []
        while not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)):
            match node:
                case ast.Call(ast.Attribute() as suffix):
                    found.append((suffix, node))
                case ast.Attribute() as suffix:
                    found.append((suffix, None))
                case _:
                    first = next(each for each in ast.iter_child_nodes(node) if _is_first(each))
                    problem = f"an id has one list of arguments, and then only {_SUFFIXES}"
                    self._fail(problem, self._place_of(first).stop, self._place_of(node).stop)
            node = suffix.value
        for suffix, call in reversed(found):
            self._add_suffix(suffix, call)
        return node

    def _add_suffix(self, suffix: ast.Attribute, call: ast.Call | None) -> None:
        name, end = suffix.attr, self._place_of(suffix).stop
        place = range(end - len(name), self._place_of(call or suffix).stop)
        if name not in _FORMS:
            near = nearest(name, _FORMS)
            hint = f"did you mean {_FORMS[near]}?" if near else f"these are {_SUFFIXES}"
            self._fail(f"unknown suffix {name}; {hint}", place.start, end)
        for earlier in self._suffixes:
            if _STEP_OF[earlier] >= _STEP_OF[name]:
                is_late = _STEP_OF[earlier] > _STEP_OF[name]
                rule = "must come before" if is_late else "can't be given as well as"
                problem = f".{name} {rule} .{earlier}; these are {_SUFFIXES}"
                self._fail(problem, place.start, place.stop)
        given = call.args if call else []
        is_bare, takes_several = name not in _TAKES, name in ("grad", "out")
        fits = not call if is_bare else len(given) == 1 or (given and takes_several)
        if not fits or (call and call.keywords):
            problem = f"`{name}` takes {_TAKES.get(name, 'nothing')}; write it as {_FORMS[name]}"
            self._fail(problem, place.start, place.stop)
        self._suffixes[name], self._places[name] = given, place

    def _take_arguments(self, call: ast.Call) -> dict[str, Any]:
        for node in (*call.args, *(each for each in call.keywords if not each.arg)):
            raise self._error("every argument needs a name, as in x=positive[3]", node)
        for keyword in call.keywords:
            is_repeated = keyword.arg in self._keywords
            self._keywords[name := str(keyword.arg)] = keyword
            if is_repeated:
                raise self.error_in_name(name, f"the argument {name} is given twice")
        with self._placing():
            return {name: parse_argument(each.value) for name, each in self._keywords.items()}

    @contextmanager
    def _placing(self) -> Iterator[None]:
        try:
            yield
        except ArgumentError as error:
            place = self._place_of(error.node)
            match error.node:  # Of a tensor with a suffix, only the suffix is meant.
                case ast.Attribute(tensor) | ast.Call(ast.Attribute(tensor)):
                    place = range(self._place_of(tensor).stop + 1, place.stop)
            raise CaseIdError(str(error), self.text, place) from None
        except RecursionError:
            self._fail("cannot read this id: it is nested too deeply", 0, len(self.text))

    def _place_of(self, node: ast.AST) -> range:
        """Python counts bytes."""
        assert isinstance(node, ast.expr | ast.keyword)
        encoded, ends = self.text.encode(), (node.col_offset, node.end_col_offset)
        return range(*(len(encoded[:end].decode(errors="ignore")) for end in ends))

    def _error(self, problem: str, node: ast.AST) -> CaseIdError:
        return CaseIdError(problem, self.text, self._place_of(node))

    def _fail(self, problem: str, start: int, stop: int | None = None) -> NoReturn:
        raise CaseIdError(problem, self.text, range(start, stop or start + 1)) from None


def _is_first(node: ast.AST) -> bool:
    return isinstance(node, ast.expr) and node.col_offset == 0
