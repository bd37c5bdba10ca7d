"""Laying tiles out as a table of ops by dtypes, for one device or two side by side."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from urllib.parse import quote

from opfarm_models.queries.matrix import MatrixTile, MatrixTiles
from opfarm_ops.vocabulary import Verdict, in_dtype_order


@dataclass(frozen=True)
class Side:
    name: str
    tiles: MatrixTiles
    # The page of a tile, but for its `op` and `dtype`. It ends in `?` or `&`.
    address: str


@dataclass(frozen=True)
class Box:
    verdict: Verdict
    classes: str
    title: str
    href: str


@dataclass(frozen=True)
class Grid:
    sides: Sequence[Side]
    dtypes: list[str]
    # For each op, a box for each dtype and side. None has never run.
    rows: dict[str, list[Box | None]]
    # The cells of each column, by verdict.
    totals: list[Counter[Verdict]]


def lay_out(sides: Sequence[Side], keep: Callable[[str], bool] = lambda op: True) -> Grid:
    keys = {key: None for side in sides for key in side.tiles}
    wanted = {op for side in sides for (op, _), tile in side.tiles.items() if tile.is_wanted}
    ops = sorted(filter(keep, wanted))
    dtypes = in_dtype_order(dtype for _, dtype in keys)
    columns = [(dtype, side) for dtype in dtypes for side in sides]
    totals = [Counter[Verdict]() for _ in columns]
    for total, (dtype, side) in zip(totals, columns, strict=True):
        for op in ops:
            total.update(side.tiles.get((op, dtype), _NEVER_RUN).counts)
    rows = {op: [_box(op, dtype, side) for dtype, side in columns] for op in ops}
    return Grid(sides, dtypes, rows, totals)


def differs(sides: Sequence[Side], op: str, dtypes: Sequence[str]) -> bool:
    def verdicts(side: Side) -> tuple[Verdict | None, ...]:
        tiles = (side.tiles.get((op, dtype)) for dtype in dtypes)
        return tuple(tile.verdict if tile else None for tile in tiles)

    return len(set(map(verdicts, sides))) > 1


_NEVER_RUN = MatrixTile()


def _box(op: str, dtype: str, side: Side) -> Box | None:
    if not (tile := side.tiles.get((op, dtype))):
        return None
    verdict = tile.verdict
    partly = " partly" if verdict is Verdict.PASS and len(tile.counts) > 1 else ""
    counts = ", ".join(f"{tile.counts[v]} {v}" for v in Verdict if v in tile.counts)
    return Box(
        verdict=verdict,
        classes=f"{verdict}{partly}{'' if tile.is_wanted else ' muted'}",
        title=f"{op} {dtype}{side.name and f' on {side.name}'}: {counts}",
        href=f"{side.address}op={quote(op, safe='')}&dtype={dtype}",
    )
