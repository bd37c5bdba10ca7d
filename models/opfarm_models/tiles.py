"""The matrix as a table: a row for each op and side, and a tile for each dtype."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from opfarm_models.messages.patterns import Source
from opfarm_models.messages.reports import QUIET
from opfarm_models.messages.results import Novelty
from opfarm_ops.vocabulary import KERNEL_FAULTS, Verdict, in_dtype_order

# In passed cases. A `smoke` run leaves a tile under the first.
SOME_EVIDENCE, AMPLE_EVIDENCE = 50, 500
# The number of the tile that has never run.
NEVER_RUN = 0
_ERRORS = list(Verdict).index(Verdict.ERROR)


class Evidence(StrEnum):
    THIN = "thin"
    SOME = "some"
    AMPLE = "ample"


class Side(NamedTuple):
    """Cells that differ in any of these never share a tile."""

    device: str
    runtime: str
    environment: str
    source: Source
    # None if a tile has all of its modes.
    mode: str | None


class Tile(NamedTuple):
    """The cells of one op, dtype and side. A large table has thousands, but few that differ."""

    # How many have each verdict, in the order of `Verdict`.
    cells: tuple[int, ...]
    # Whether any of them has the outcome that was asked for.
    is_wanted: bool
    evidence: Evidence
    novelty: Novelty | None = None
    is_frameworks: bool = False

    @property
    def counts(self) -> dict[Verdict, int]:
        return {verdict: n for verdict, n in zip(Verdict, self.cells, strict=True) if n}

    @property
    def verdict(self) -> Verdict:
        worst = Verdict.of_cell(self.counts)
        has_lost_kernel = worst is Verdict.PASS and self.novelty is Novelty.NEW
        return Verdict.UNSUPPORTED if has_lost_kernel else worst

    @property
    def urgency(self) -> tuple[bool, ...]:
        """What to look at first is least."""
        verdict = self.verdict
        if self.novelty is Novelty.NEW or verdict not in QUIET:
            is_new, is_known = (self.novelty is each for each in (Novelty.NEW, Novelty.KNOWN))
            return False, not is_new, is_known, self.is_frameworks, verdict not in KERNEL_FAULTS
        return (True,)


class Row(NamedTuple):
    op: str
    # An index into the table's `sides`.
    side: int
    # For each dtype, an index into the table's `tiles`, and the cases that passed.
    tiles: list[int]
    passed: list[int]


@dataclass(frozen=True)
class Table:
    sides: list[Side]
    dtypes: list[str]
    tiles: list[Tile | None]
    # Only ops with a wanted tile. The most urgent come first, and then all by name.
    rows: list[Row]

    @property
    def places(self) -> list[dict[str, str | None]]:
        """Its sides, with the names that `matrix.places` gives them."""
        return [side._asdict() | {"device_model": side.device} for side in self.sides]


class Mark(NamedTuple):
    """What is known of a failing cell."""

    novelty: Novelty | None
    is_frameworks: bool


class Sum(NamedTuple):
    """The cells of one tile, added up."""

    op: str
    dtype: str
    side: Side
    passed: int
    is_wanted: bool
    cells: tuple[int, ...]


# By op, dtype and side.
Marks = Mapping[tuple[str, str, Side], Sequence[Mark]]


def table(sums: Sequence[Sum], marks: Marks) -> Table:
    sides = sorted({each.side for each in sums})
    dtypes = in_dtype_order({each.dtype for each in sums})
    columns = {dtype: at for at, dtype in enumerate(dtypes)}
    numbers: dict[Tile | None, int] = {None: NEVER_RUN}
    by_op: dict[str, dict[Side, Row]] = defaultdict(dict)

    def row_of(op: str, side: Side) -> Row:
        if side not in (rows := by_op[op]):
            rows[side] = Row(op, sides.index(side), [NEVER_RUN] * len(dtypes), [0] * len(dtypes))
        return rows[side]

    for op, dtype, side, passed, is_wanted, cells in sums:
        tile = Tile(cells, is_wanted, _evidence(passed))
        if own := marks.get((op, dtype, side)):
            tile = _marked(tile, own)
        row, at = row_of(op, side), columns[dtype]
        row.tiles[at], row.passed[at] = numbers.setdefault(tile, len(numbers)), passed

    # An op that a device has not run has a gap to show. One that lacks a mode has none.
    always = {side for side in sides if side.mode is None}
    ops = _by_urgency(list(numbers), {op: rows.values() for op, rows in by_op.items()})
    rows = [row_of(op, side) for op in ops for side in sorted(always.union(by_op[op]))]
    return Table(sides, dtypes, list(numbers), rows)


def _evidence(passed: int) -> Evidence:
    if passed < SOME_EVIDENCE:
        return Evidence.THIN
    return Evidence.SOME if passed < AMPLE_EVIDENCE else Evidence.AMPLE


def _marked(tile: Tile, marks: Sequence[Mark]) -> Tile:
    """New if any failure is. Known, or the framework's own, only if that leaves nothing to fix."""
    unknown = [mark for mark in marks if mark.novelty is not Novelty.KNOWN]
    is_new = any(mark.novelty is Novelty.NEW for mark in marks)
    is_known = not unknown and not tile.cells[_ERRORS]
    return tile._replace(
        novelty=Novelty.NEW if is_new else Novelty.KNOWN if is_known else None,
        is_frameworks=all(mark.is_frameworks for mark in unknown or marks),
    )


def _by_urgency(tiles: Sequence[Tile | None], by_op: Mapping[str, Iterable[Row]]) -> list[str]:
    urgency = {at: tile.urgency for at, tile in enumerate(tiles) if tile and tile.is_wanted}
    ranked = []
    for op, rows in by_op.items():
        if wanted := urgency.keys() & {number for row in rows for number in row.tiles}:
            ranked.append((min(map(urgency.__getitem__, wanted)), op))
    return [op for _, op in sorted(ranked)]
