"""What a source file's name and text say about the kernels that it affects."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

_CXX = {".c", ".cc", ".cpp", ".cxx", ".cu", ".cuh", ".h", ".hpp", ".kps", ".mm"}
# Without one of these, `complex.h` or `range.py` is more likely a helper than an op's own file.
_MARKS = {"test", "op", "kernel", "compute"}
_SUFFIXES = {
    *_MARKS,
    *("grad", "double", "triple", "impl", "register", "eager", "static", "prim", "api"),
    *("cpu", "gpu", "cuda", "npu", "xpu", "mlu", "gcu", "sdaa", "fp16", "bf16", "v2"),
}
_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_DEFINITION = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)(.*)", re.MULTILINE)
_CALL = re.compile(r"\b(\w++)\s*+\(\s*+(\w*+)")


def names_in(path: str) -> Iterator[str]:
    """What the file may be named after, longest first: `cast_op`, `cast`."""
    words = PurePosixPath(path).name.lower().partition(".")[0].split("_")
    if _MARKS.isdisjoint(words):
        return
    if words[0] == "test":
        del words[0]
    while words:
        yield "_".join(words)
        if words.pop() not in _SUFFIXES:
            return


def may_register(path: str) -> bool:
    return PurePosixPath(path).suffix.lower() in _CXX


def registered_kernels(source: str) -> set[str] | None:
    """None if a macro of the file's own hides which they are."""
    code = _COMMENT.sub(" ", re.sub(r"\\\r?\n", " ", source))
    for macro, body in _DEFINITION.findall(code):
        if not _registers(macro) and any(_registers(name) for name, _ in _CALL.findall(body)):
            return None
    calls = _CALL.findall(_DEFINITION.sub("", code))
    return {kernel for macro, kernel in calls if _registers(macro) and kernel}


def _registers(macro: str) -> bool:
    """PD_REGISTER_PLUGIN_KERNEL, REGISTER_LITE_KERNEL and their like name the kernel first."""
    return "KERNEL" in macro.partition("REGISTER_")[2]


def forward_of(kernel: str) -> str:
    return re.sub(r"(_double|_triple)?_grad$", "", kernel)
