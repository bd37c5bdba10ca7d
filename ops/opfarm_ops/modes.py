"""The ways in which a runtime executes a call. A new mode is a row here, and code in a runner."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from opfarm_ops.vocabulary import DType, Level


@dataclass(frozen=True)
class Mode:
    # The built-in runtimes that have it. A device offers those that its release can run.
    runtimes: tuple[str, ...] = ("paddle",)
    # Each call builds a program, at a hundred times the cost of an eager call.
    builds_programs: bool = True
    # Its tensors hold values during the call, so their in-place methods work.
    has_eager_tensors: bool = False
    # Its inputs may be views that are not contiguous.
    takes_views: bool = False
    # A call may change an input in place, and give that input as its result.
    takes_in_place: bool = False
    # It calls Paddle's old operators by their `legacy` spelling, and not the API.
    calls_legacy_ops: bool = False
    # A cell exists only if decomposing into primitives changes its program.
    only_if_decomposed: bool = False
    # It has the conventions of these modes too.
    built_on: tuple[str, ...] = ()
    # At a level, the most cases of a float32 cell, and of any other.
    most_cases: Mapping[Level, tuple[int, int]] = field(default_factory=dict)
    # The same for an op that borrows Paddle's spelling, which then has `smoke_is_float32` too.
    most_borrowed_cases: Mapping[Level, tuple[int, int]] = field(default_factory=dict)
    # At `smoke` it runs only in float32, unless the job names it or names dtypes.
    smoke_is_float32: bool = False
    # Each call starts a compiler, and so the mode runs only in a job that names it.
    compiles: bool = False
    # What a device must have to offer it, for the job that finds no such device.
    needs: str = ""

    def most_cases_in(self, dtype: str, level: Level, is_borrowed: bool = False) -> int | None:
        most = self.most_cases.get(level) or (is_borrowed and self.most_borrowed_cases.get(level))
        return most[dtype != DType.FLOAT32] if most else None


_PADDLE_3 = "Paddle 3 or later"
_FEW_AT_STANDARD = {Level.STANDARD: (6, 1)}
_FEW_CASES = {Level.STANDARD: (6, 2), Level.THOROUGH: (40, 10)}

MODES = {
    "eager": Mode(
        runtimes=("paddle", "torch"),
        builds_programs=False,
        has_eager_tensors=True,
        takes_views=True,
        takes_in_place=True,
    ),
    "graph": Mode(runtimes=("paddle-lite", "onnxruntime"), builds_programs=False),
    "static": Mode(needs=_PADDLE_3),
    "prim": Mode(only_if_decomposed=True, built_on=("static",), needs=_PADDLE_3),
    "legacy": Mode(calls_legacy_ops=True, most_borrowed_cases={Level.STANDARD: (40, 4)}),
    "legacy-prim": Mode(
        calls_legacy_ops=True,
        only_if_decomposed=True,
        built_on=("legacy", "prim"),
        most_cases=_FEW_AT_STANDARD,
        smoke_is_float32=True,
        needs="a Paddle that has `to_prim` for the old IR",
    ),
    "to-static": Mode(
        takes_in_place=True,
        built_on=("static",),
        most_cases=_FEW_AT_STANDARD,
        smoke_is_float32=True,
        needs=_PADDLE_3,
    ),
    "cinn": Mode(
        built_on=("to-static", "prim"),
        most_cases=_FEW_CASES,
        compiles=True,
        needs="a Paddle 3 that was built with CINN, and a device on which Paddle turns CINN on",
    ),
    "compile": Mode(
        runtimes=("torch",),
        takes_in_place=True,
        built_on=("eager",),
        most_cases=_FEW_CASES,
        compiles=True,
        needs="torch 2 or later, with a C++ compiler on the CPU or with Triton on CUDA",
    ),
}


def mode_named(name: str) -> Mode:
    """A plug-in runtime may have modes of its own. They are treated as `static` is."""
    return MODES.get(name) or Mode()


def modes_of(runtime: str) -> list[str]:
    """None for a plug-in runtime, whose modes only its devices know."""
    return [name for name, mode in MODES.items() if runtime in mode.runtimes]


def lineage(name: str) -> frozenset[str]:
    """A mode, and all that it is built on."""
    return frozenset([name]).union(*map(lineage, mode_named(name).built_on))
