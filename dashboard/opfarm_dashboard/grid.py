"""Laying tiles out as a table of ops by dtypes, for one device or two side by side."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from opfarm_models.queries.matrix import MatrixTile, MatrixTiles, total_of
from opfarm_ops.vocabulary import Verdict, in_dtype_order

# A page has about a screenful of squares as HTML. Its script builds the rest from `Grid.rows`.
_SQUARES_WRITTEN = 240


@dataclass(frozen=True)
class Side:
    name: str
    tiles: MatrixTiles
    # The page of a tile, but for its `op` and `dtype`. It ends in `?` or `&`.
    address: str


class Column(NamedTuple):
    name: str
    # The page of a square, but for the op's name at its end.
    address: str


@dataclass(frozen=True)
class Box:
    """How a square looks. A large grid has thousands of squares, and few of these."""

    verdict: Verdict
    classes: str
    counts: str


@dataclass(frozen=True)
class Grid:
    sides: Sequence[Side]
    dtypes: list[str]
    columns: list[Column]
    # None has never run.
    boxes: list[Box | None]
    # Each op, with an index into `boxes` for each column.
    rows: list[tuple[str, list[int]]]
    # The cells of each column, by verdict.
    totals: list[Counter[Verdict]]

    @property
    def rows_written(self) -> int:
        return max(_SQUARES_WRITTEN // len(self.columns), 1)


def lay_out(sides: Sequence[Side], keep: Callable[[str], bool] = lambda op: True) -> Grid:
    wanted = {op for side in sides for (op, _), tile in side.tiles.items() if tile.is_wanted}
    ops = sorted(filter(keep, wanted))
    dtypes = in_dtype_order({dtype for side in sides for _, dtype in side.tiles})
    places = [(dtype, side) for dtype in dtypes for side in sides]
    by_column = [[side.tiles.get((op, dtype)) for op in ops] for dtype, side in places]
    distinct = dict.fromkeys(tile for tiles in by_column for tile in tiles)
    numbers = {tile: number for number, tile in enumerate(distinct)}
    return Grid(
        sides=sides,
        dtypes=dtypes,
        columns=[_column(dtype, side) for dtype, side in places],
        boxes=[_box(tile) if tile else None for tile in distinct],
        rows=[(op, [numbers[tiles[at]] for tiles in by_column]) for at, op in enumerate(ops)],
        totals=[total_of(filter(None, tiles)) for tiles in by_column],
    )


def differs(sides: Sequence[Side], op: str, dtypes: Sequence[str]) -> bool:
    def verdicts(side: Side) -> tuple[Verdict | None, ...]:
        tiles = (side.tiles.get((op, dtype)) for dtype in dtypes)
        return tuple(tile.verdict if tile else None for tile in tiles)

    return len(set(map(verdicts, sides))) > 1


def _column(dtype: str, side: Side) -> Column:
    name = f"{dtype} on {side.name}" if side.name else dtype
    return Column(name, f"{side.address}dtype={dtype}&op=")


def _box(tile: MatrixTile) -> Box:
    verdict, counts = tile.verdict, tile.counts
    partly = " partly" if verdict is Verdict.PASS and len(counts) > 1 else ""
    return Box(
        verdict=verdict,
        classes=f"{verdict}{partly}{'' if tile.is_wanted else ' muted'}",
        counts=", ".join(f"{count} {each}" for each, count in counts.items()),
    )
