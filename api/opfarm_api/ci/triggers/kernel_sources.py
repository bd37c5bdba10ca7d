"""What a source file's name and text say about the kernels that it affects."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

_HEADERS = {".cuh", ".h", ".hh", ".hpp", ".inl"}
_CXX = {".c", ".cc", ".cpp", ".cxx", ".cu", ".kps", ".mm", *_HEADERS}
# Without one of these, `complex.h` or `range.py` is more likely a helper than an op's own file.
_MARKS = {"test", "op", "kernel", "compute"}
_SUFFIXES = {
    *_MARKS,
    *("grad", "double", "triple", "impl", "register", "eager", "static", "prim", "api"),
    *("cpu", "gpu", "cuda", "npu", "xpu", "mlu", "gcu", "sdaa", "fp16", "bf16", "v2"),
}
_COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]* | /\*.*?(?:\*/|\Z) | \bR"(\w{0,16})\(.*?(?:\)\1"|\Z)
        | "(?:\\.|[^"\\\n])*+"? | '(?:\\.|[^'\\\n])' """,
    re.DOTALL | re.VERBOSE,
)
_CUSTOM_OP = re.compile(r"PD_BUILD_(?:[A-Z]+_)*OP")
_DEFINITION = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)(.*)", re.MULTILINE)
_CALL = re.compile(r"\b(\w++)\s*+\(\s*+(\w*+)")


def names_in(path: str) -> Iterator[str]:
    """What the file may be named after, longest first: `cast_op`, `cast`."""
    words = _words_of(path)
    if _MARKS.isdisjoint(words):
        return
    if words[0] == "test":
        del words[0]
    while words:
        yield "_".join(words)
        if words.pop() not in _SUFFIXES:
            return


def _words_of(path: str) -> list[str]:
    return PurePosixPath(path).name.lower().partition(".")[0].split("_")


def is_test(path: str) -> bool:
    return "test" in _words_of(path)


def is_header(path: str) -> bool:
    return PurePosixPath(path).suffix.lower() in _HEADERS


def may_register(path: str) -> bool:
    return PurePosixPath(path).suffix.lower() in _CXX


def code_of(source: str) -> str:
    """Without comments and literals, and with each directive on one line."""
    return _COMMENT_OR_LITERAL.sub(" ", re.sub(r"\\\r?\n", " ", source))


def registered_in(tokens: Sequence[str]) -> Iterator[str]:
    calls = (at for at in range(1, len(tokens) - 1) if tokens[at] == "(")
    return (tokens[at + 1] for at in calls if _registers(tokens[at - 1]))


def registered_kernels(source: str) -> set[str] | None:
    """None if a macro of the file's own hides which they are."""
    code = code_of(source)
    for macro, body in _DEFINITION.findall(code):
        if not _registers(macro) and any(_registers(name) for name, _ in _CALL.findall(body)):
            return None
    calls = _CALL.findall(_DEFINITION.sub("", code))
    return {kernel for macro, kernel in calls if _registers(macro) and kernel}


def _registers(macro: str) -> bool:
    """PD_REGISTER_PLUGIN_KERNEL, REGISTER_LITE_KERNEL, PD_BUILD_OP and so on name it first."""
    return "KERNEL" in macro.partition("REGISTER_")[2] or bool(_CUSTOM_OP.fullmatch(macro))


def forward_of(kernel: str) -> str:
    return re.sub(r"(_double|_triple)?_grad$", "", kernel)
