"""What a family yields: the arguments of one call, and how often it is worth running."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache
from typing import Any

from opfarm_ops.arguments import Arguments
from opfarm_ops.vocabulary import Check

# An option that leaves the argument out of the call.
OMITTED: Any = object()


class Tier(IntEnum):
    """`BROAD` belongs to the standard level where calls are cheap, and to thorough elsewhere."""

    SMOKE = 0
    CORE = 1
    BROAD = 2
    THOROUGH = 3

    def __call__(self, /, **arguments: Any) -> "Sample":
        return Sample({k: v for k, v in arguments.items() if v is not OMITTED}, self)


smoke, core, broad, thorough = Tier


@dataclass(frozen=True)
class Sample:
    """Serves the forward check, and the gradient check too unless it holds special values."""

    arguments: Arguments
    tier: Tier
    must_raise: bool = False
    check: Check | None = None
    is_undefined: bool = False
    # The inputs to differentiate, if not all that have a gradient.
    wrt: tuple[str, ...] = ()

    @property
    def is_valid(self) -> bool:
        return not (self.must_raise or self.is_undefined)

    @property
    def forward_only(self) -> "Sample":
        return replace(self, check=Check.FORWARD)

    @property
    def gradient_only(self) -> "Sample":
        return replace(self, check=Check.GRADIENT)

    def gradient_of(self, *names: str) -> "Sample":
        return replace(self.gradient_only, wrt=names)


Samples = Iterator[Sample]


def invalid(**arguments: Any) -> Sample:
    """A call that must raise."""
    return replace(core(**arguments), must_raise=True, check=Check.FORWARD)


def undefined(**arguments: Any) -> Sample:
    """A call that no document settles. It may return or raise, but not crash or hang."""
    return replace(core(**arguments), is_undefined=True, check=Check.FORWARD)


def pairwise(options: Mapping[str, Sequence[Any]]) -> Iterator[dict[str, Any]]:
    """A few combinations in which every two options of different arguments meet."""
    for row in _covering_rows(tuple(map(len, options.values()))):
        yield {name: choices[at] for (name, choices), at in zip(options.items(), row, strict=True)}


@cache
def _covering_rows(sizes: tuple[int, ...]) -> list[tuple[int, ...]]:
    if len(sizes) < 3:
        return list(itertools.product(*map(range, sizes)))
    columns = [[(column, at) for at in range(size)] for column, size in enumerate(sizes)]
    unmet = {pair for two in itertools.combinations(columns, 2) for pair in itertools.product(*two)}
    rows = []
    while unmet:
        row = dict(min(unmet))
        for column, cells in enumerate(columns):
            if column not in row:
                gains = [
                    sum((min(cell, set_), max(cell, set_)) in unmet for set_ in row.items())
                    for cell in cells
                ]
                row[column] = gains.index(max(gains))
        unmet -= set(itertools.combinations(sorted(row.items()), 2))
        rows.append(tuple(row[column] for column in range(len(sizes))))
    return rows
