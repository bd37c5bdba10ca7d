"""The lines on stderr that tell which kernels a call runs: Paddle's log, and the runner's own.

The runner reads them after a call. The worker reads them if the runner ends during one.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import NamedTuple

from opfarm_runner.capture import leave_in_spool
from opfarm_runner.protocol import Kernel, Outcome

# The source files of Paddle that log a kernel, and the level at which they do.
PADDLE_MODULES = {
    **dict.fromkeys(("api", "api_custom_impl", "dygraph_api", "backward_api*"), 6),
    **dict.fromkeys(("fused_api", "fused_backward_api*", "operator"), 6),
    "data_transform": 3,
}
CONTIGUOUS = "contiguous"
# Executors add these on their own, so they count only in a call that asks for them.
COPIES_TO_HOST = frozenset({"memcpy", "memcpy_d2h", "memcpy_d2h_multi_io"})
COPIES = COPIES_TO_HOST | {"memcpy_h2d"}

# Its log names each block of a device's pool. A line gives a thread, and what that did.
POOL_MODULE = "auto_growth_best_fit_allocator"
POOL_LINE = re.compile(rf"I\d+ [\d:.]+ +(\d+) {POOL_MODULE}\.cc:\d+\] (.*)\n")

_FILES = "|".join(PADDLE_MODULES).replace("*", r"\w*")
# An entry goes on over the lines that list a kernel's arguments.
_ENTRY = re.compile(
    rf'(?:I\d+ [\d:.]+ +\d+ (?:{_FILES})\.cc:\d+\] |\[opfarm\] )(.*\n(?:[\t"\]].*\n)*)'
)
_STEP = re.compile(
    r"API kernel key: \[(?P<backend>\w+), .*, (?P<dtype>\w+)\]\n"
    r'(?:.*\n)??(?P<name>\w+) (?:API )?kernel: (?P<arguments>.*\n(?:[\t"\]].*\n)*)'
    r"|Kernel Signature - name: (?P<old_name>\w+);.*\n(?:.*\n)*?"
    r"op type:(?P<op>\w+), expected_kernel_key:\{data_type\[(?P<ctype>[^\]]*)\].*place\[(?P<at>.*)"
    r"\n(?P<lacking>.*` not found)?"
    r"|(?P<copy>Trans2Contiguous)"
)
_NOTE = re.compile(r"^kernels:(.*)", re.MULTILINE)
_NOTE_CHARS = 2000
_NO_VIEWS = "without views\n"
_CTYPES = {
    **{"float": "float32", "double": "float64", "int": "int32"},
    **{"complex<float>": "complex64", "complex<double>": "complex128"},
}


class Step(NamedTuple):
    """One launch. Paddle does not log the dtype of `contiguous`, so that is empty."""

    name: str
    dtype: str
    on_host: bool = False
    is_view: bool = False
    op: str = ""  # in the old static graph

    @property
    def kernel(self) -> Kernel:
        return self.name, self.dtype


def note_kernels(kernels: Iterable[Kernel]) -> None:
    """Say that one of these runs from now on, while stderr is captured."""
    os.write(2, f"{_note(kernels)}\n".encode())


def replace_note(kernels: tuple[Kernel, ...]) -> None:
    """The same for a runtime that never captures stderr. Each note overwrites the last."""
    leave_in_spool(_padded_note(kernels))


@lru_cache(maxsize=1024)
def _padded_note(kernels: tuple[Kernel, ...]) -> bytes:
    return f"{_note(kernels)[:_NOTE_CHARS]:{_NOTE_CHARS}}\n".encode()


def _note(kernels: Iterable[Kernel]) -> str:
    return "[opfarm] kernels:" + "".join([f" {name}/{dtype}" for name, dtype in kernels])


def note_no_views() -> None:
    os.write(2, f"[opfarm] {_NO_VIEWS}".encode())


def split(printed: str) -> tuple[str, str]:
    """The trail, without its times and process ids, and all else that was printed."""
    parts = _ENTRY.split(printed)
    return "".join(parts[1::2]), "".join(parts[::2])


@lru_cache(maxsize=1024)
def steps_in(trail: str) -> tuple[Step, ...]:
    return tuple(map(_step, _STEP.finditer(trail)))


def _step(entry: re.Match[str]) -> Step:
    if entry["copy"]:
        return Step(CONTIGUOUS, "")
    if entry["name"]:
        on_host = entry["backend"] in ("CPU", "ONEDNN")
        return Step(entry["name"], entry["dtype"], on_host, "STRIDED" in entry["arguments"])
    ctype = entry["ctype"].rpartition("::")[2].removesuffix("_t")
    on_host = bool(entry["lacking"]) or entry["at"].startswith("Place(cpu)")
    return Step(entry["old_name"], _CTYPES.get(ctype, ctype), on_host, op=entry["op"])


# Paddle's views are no device's kernels, but these call some, and do not log that.
_SCATTERS = (
    *("slice_grad", "strided_slice_grad", "diagonal_grad", "as_strided_grad"),
    *("index_select_strided_grad", "tensor_unfold_grad", "real_grad", "imag_grad"),
)
_PARTS = {"complex64": "float32", "complex128": "float64"}
_MOVES = ("feed", "fetch", "memcpy")


def only_copies(kernels: Iterable[str]) -> bool:
    """Whether moving data between host and device is all that a call with these kernels does."""
    names = set(kernels) - {CONTIGUOUS}
    return bool(names) and names <= COPIES


def kernels_of(step: Step, on_cpu: bool, own_ops: Collection[str] = ()) -> list[Kernel]:
    """The device's kernels that a step is sure to run. `own_ops` are the program's operators."""
    is_added = step.op.startswith(_MOVES) and step.op not in COPIES.intersection(own_ops)
    if (step.on_host and not on_cpu) or is_added:
        return []
    if not step.is_view:
        return [step.kernel]
    if step.name not in _SCATTERS:
        return []
    part = _PARTS.get(step.dtype) if step.name in ("real_grad", "imag_grad") else None
    return [("fill", step.dtype), ("strided_copy", part or step.dtype)]


def running(steps: tuple[Step, ...], on_cpu: bool) -> list[Kernel]:
    """Nothing is logged between the copy of a strided input and the kernel that it is for."""
    launches = [step for step in steps if step.dtype]
    found = kernels_of(launches[-1], on_cpu) if launches else []
    if steps and not steps[-1].dtype:
        found.append((CONTIGUOUS, launches[-1].dtype if launches else ""))
    return found


def read_into(outcome: Outcome, printed: str, on_cpu: bool) -> str:
    """Name the kernel in which a runner ended. Gives what else the call had printed."""
    trail, rest = split(printed)
    notes = _NOTE.findall(trail)
    noted = [(name, dtype) for name, dtype in re.findall(r"(\w+)/(\w*)", "".join(notes[-1:]))]
    outcome.name_kernels(noted if notes else running(steps_in(trail), on_cpu))
    outcome.without_views = trail.startswith(_NO_VIEWS)
    return POOL_LINE.sub("", rest)
