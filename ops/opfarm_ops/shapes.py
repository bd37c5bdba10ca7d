"""Shapes that every family tries."""

from opfarm_ops.arguments import Shape

# Just under, at and over the widths of vector registers, blocks and tiles.
LENGTHS = (1, 2, 3, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 255, 256, 257, 1025)
# Past a 16-bit count, and with a tail at any vector width.
LONG = 65_536 + 67
SIZES = (*LENGTHS, LONG)
# A kernel splits its work into tiles, and shares them among 20, 24, 32, 40 or 48 cores. Where that
# leaves no remainder, it takes a path of its own.
TILE_MULTIPLES = (512, 1024, 2048, 4096, 8192, 20 * 256, 24 * 256, 15 * 2048, 65_536)
# Past 2^20 elements, and no multiple of any tile.
MILLION = 2**20 + 67
EMPTY: tuple[Shape, ...] = ((0,), (2, 0, 3), (0, 3), (3, 0))
HIGH_RANK: tuple[Shape, ...] = ((2, 1, 3, 2, 2), (2, 3, 1, 2, 2, 3), (2, 1, 2, 1, 2, 3, 1, 2))

BROADCASTS: tuple[tuple[Shape, Shape], ...] = (
    ((2, 3, 4), ()),
    ((2, 3, 100), (100,)),
    ((10, 3, 12), (10, 1, 12)),
    ((5, 1), (1, 7)),
    ((2, 3, 4), (1,)),
    ((2, 3, 4), (1, 1)),
    ((4, 5), (1, 1, 4, 5)),
    ((3, 17), (3, 1)),
    ((4, 4), (4,)),
    ((2, 3, 4, 5), (3, 1, 1)),
    ((2, 3, 4, 5), (2, 1, 4, 1)),
    ((1, 1, 20, 5), (20, 5, 1, 1)),
    ((10, 3, 1, 4), (10, 1, 12, 1)),
    ((2, 1, 3, 1, 2, 1), (3, 1, 2, 1, 2)),
    ((1,), ()),
)
EMPTY_BROADCASTS: tuple[tuple[Shape, Shape], ...] = (
    ((3,), (0, 3)),
    ((1, 3, 4), (0, 3, 4)),
    ((1, 0, 2), (3, 0, 1)),
    ((0,), ()),
)
