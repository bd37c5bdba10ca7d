"""The ways in which a runtime executes a call. A new mode is a row here, and code in a runner."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Mode:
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


MODES = {
    "eager": Mode(
        builds_programs=False, has_eager_tensors=True, takes_views=True, takes_in_place=True
    ),
    "graph": Mode(builds_programs=False),
    "static": Mode(),
    "prim": Mode(only_if_decomposed=True),
    "legacy": Mode(calls_legacy_ops=True),
}


def mode_named(name: str) -> Mode:
    """A plug-in runtime may have modes of its own. They are treated as `static` is."""
    return MODES.get(name, Mode())
