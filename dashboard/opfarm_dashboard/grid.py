"""Laying a table of tiles out as squares."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple
from urllib.parse import urlencode

from opfarm_dashboard.choices import Choice
from opfarm_models.tiles import Evidence, Row, Side, Table, Tile
from opfarm_ops.vocabulary import Verdict

# A page has about a screenful of squares as HTML, and some more as numbers for its script.
_SQUARES_WRITTEN, _SQUARES_SENT = 180, 7200
# What a row's heading takes, in squares.
_HEADING = 3


class Heading(NamedTuple):
    """A side, as a page names it."""

    # What tells it from the other sides.
    name: str
    # What follows the op and the dtype in a square's label.
    label: str
    # The page of a square, but for its `dtype` and `op`.
    address: str


class Box(NamedTuple):
    """How a tile looks."""

    verdict: Verdict
    classes: str
    label: str


@dataclass(frozen=True)
class Grid:
    headings: list[Heading]
    dtypes: list[str]
    # None has never run.
    boxes: list[Box | None]
    rows: list[Row]
    # For each side and dtype, the cells that pass and all cells.
    totals: list[list[tuple[int, int]]]

    @property
    def ops(self) -> set[str]:
        return {row.op for row in self.rows}

    @property
    def rows_written(self) -> int:
        return self._whole_ops(_SQUARES_WRITTEN)

    @property
    def rows_sent(self) -> int:
        return self._whole_ops(_SQUARES_SENT)

    def _whole_ops(self, squares: int) -> int:
        count = min(squares // (len(self.dtypes) + _HEADING), len(self.rows))
        while count < len(self.rows) and self.rows[count].op == self.rows[count - 1].op:
            count += 1
        return count


def lay_out(
    table: Table, choice: Choice, keep: Callable[[str], bool], job_id: int | None = None
) -> Grid:
    boxes = [_box(tile) if tile else None for tile in table.tiles]
    only_differences = choice.differences and len(table.sides) > 1
    rows = []
    for op, group in groupby(table.rows, lambda row: row.op):
        own = list(group)
        if keep(op) and (not only_differences or _differ(own, boxes)):
            rows += own
    return Grid(
        headings=[_heading(side, table.sides, choice, job_id) for side in table.sides],
        dtypes=table.dtypes,
        boxes=boxes,
        rows=rows,
        totals=_totals(table, rows),
    )


def _differ(rows: Sequence[Row], boxes: Sequence[Box | None]) -> bool:
    def verdicts(row: Row) -> tuple[Verdict | None, ...]:
        return tuple(box.verdict if (box := boxes[number]) else None for number in row.tiles)

    return len(set(map(verdicts, rows))) > 1


def _heading(side: Side, sides: Sequence[Side], choice: Choice, job_id: int | None) -> Heading:
    differing = [axis for axis in Side._fields if len({getattr(s, axis) for s in sides}) > 1]
    how = "".join(f" {getattr(side, axis)}" for axis in differing if axis != "device")
    own = {axis: value for axis, value in side._asdict().items() if value}
    if choice.device and not choice.versus and "device" not in differing:
        del own["device"]  # The choice may name one chip of the model.
    query = {"job": job_id, **choice.filters, **own, "versus": None, "op": None, "dtype": None}
    return Heading(
        name=" ".join(getattr(side, axis) for axis in differing),
        label=f"{how} on {side.device}",
        address=f"/cells?{urlencode({name: value for name, value in query.items() if value})}&",
    )


def _totals(table: Table, rows: Sequence[Row]) -> list[list[tuple[int, int]]]:
    passes = [tile.counts.get(Verdict.PASS, 0) if tile else 0 for tile in table.tiles]
    cells = [sum(tile.cells) if tile else 0 for tile in table.tiles]

    def total(side: int, column: int) -> tuple[int, int]:
        times = Counter(row.tiles[column] for row in by_side[side]).items()
        return sum(passes[at] * n for at, n in times), sum(cells[at] * n for at, n in times)

    by_side: list[list[Row]] = [[] for _ in table.sides]
    for row in rows:
        by_side[row.side].append(row)
    return [[total(side, at) for at in range(len(table.dtypes))] for side in range(len(by_side))]


def _box(tile: Tile) -> Box:
    verdict, counts = tile.verdict, tile.counts
    is_pass = verdict is Verdict.PASS
    classes = [
        verdict,
        is_pass and tile.evidence,
        is_pass and len(counts) > 1 and "partly",
        tile.novelty,
        tile.is_frameworks and "framework",
        not tile.is_wanted and "muted",
    ]
    words = [
        ", ".join(f"{count} {each}" for each, count in counts.items()),
        tile.novelty,
        tile.is_frameworks and "the framework's own",
        is_pass and tile.evidence is Evidence.THIN and "thin evidence",
        not tile.is_wanted and "not matched by the filters",
    ]
    return Box(verdict, " ".join(c for c in classes if c), "; ".join(w for w in words if w))
