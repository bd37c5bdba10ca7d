"""Ops that keep, make or fill the diagonals of matrices."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, broad, core, invalid, normal, smoke
from opfarm_ops.families import tiling

_SIDES = ops.LENGTHS[:-1:2]
# Of a 3 x 5 matrix or its transpose: inside, at each corner, and past it.
_OFFSETS = (OMITTED, 1, -1, 2, -2, 4, -4, 5, -5, 9)
# Paddle's attributes have 32 bits, and a sum with these overflows 64.
_FAR = (2**63 - 1, -(2**63))


def _matrices(name: str) -> Samples:
    """Wide and tall matrices, with each offset in the attribute `name`."""
    for at, offset in enumerate(_OFFSETS):
        wide, tall = (core, broad) if at % 3 else (broad, core)
        yield wide(x=normal[3, 5], **{name: offset})
        yield tall(x=normal[5, 3], **{name: offset})
    yield from (core(x=normal[shape]) for shape in ((1, 1), (1, 4), (4, 1), (0, 3), (3, 0)))
    yield from (broad(x=normal[n, n + 1], **{name: n % 3 - 1}) for n in _SIDES)


def _triangles(dtype: DType) -> Samples:
    yield smoke(x=normal[2, 7, 9], diagonal=1)
    yield from _matrices("diagonal")
    yield from (
        core(x=normal[shape], diagonal=-1) for shape in (*ops.HIGH_RANK, (0, 3, 3), ops.EMPTY[1])
    )
    yield from (core(x=normal[3, 3], diagonal=far) for far in (2**31 - 1, 1 - 2**31))
    yield broad(x=normal[2, ops.LONG], diagonal=ops.LONG - 9)
    yield invalid(x=normal[3])
    yield from (tier(x=normal[rows, n], diagonal=1) for tier, rows, n in tiling.tiled_rows(dtype))
    yield tiling.large(dtype)(x=normal[ops.LONG // 2, 2, 2])
    yield from (ops.undefined(x=normal[3, 3], diagonal=far) for far in _FAR)


def _triangle(name: str, keep: Callable[[Array, int], Array]) -> ops.Op:
    def reference(x: Array, diagonal: int = 0) -> Array:
        rows, columns = x.shape[-2:]
        return keep(x, min(max(diagonal, -rows), columns))

    return ops.copying(
        name,
        reference,
        _triangles,
        onnx=f"op.Trilu(x, np.array(diagonal, 'int64'), upper={int(name == 'triu')})",
        aliases=("tril_triu",) if name == "tril" else (),
        kernels=(name, "tril_triu"),
    )


def _eyes(dtype: DType) -> Samples:
    yield smoke(num_rows=7, num_columns=9)
    for rows, columns in itertools.product((0, 1, 4), (OMITTED, 0, 2, 7)):
        yield (core if rows != 1 else broad)(num_rows=rows, num_columns=columns)
    yield from (
        core(num_rows=ops.literal(3, held), num_columns=ops.literal(4, held))
        for held in ops.INDICES
    )
    yield from (broad(num_rows=n) for n in _SIDES)
    yield broad(num_rows=2, num_columns=ops.LONG)
    yield broad(num_rows=ops.LONG, num_columns=2)
    yield invalid(num_rows=-2)
    yield from (tiling.large(dtype)(num_rows=n, num_columns=256) for n in (40, 256))
    yield tiling.huge(dtype)(num_rows=1025)
    if dtype is DType.FLOAT32:
        yield from (ops.undefined(num_rows=n, num_columns=m) for n, m in ((2, -3), (2**40, 2**40)))


def _eye(num_rows: Any, dtype: DType, num_columns: Any = None) -> Array:
    columns = num_rows if num_columns is None else num_columns
    held = (
        ops.NUMPY[dtype]
        if dtype in ops.LIMITS
        else complex
        if ops.NUMPY[dtype].kind == "c"
        else float
    )
    return np.eye(int(num_rows), int(columns), dtype=held)


def _spell_eye(call: str) -> Callable[..., str | None]:
    def spelling(num_rows: Any, num_columns: Any) -> str | None:
        columns = num_rows if num_columns is None else num_columns
        return None if isinstance(num_rows, ops.Tensor) else call.format(num_rows, columns)

    return spelling


def _diags(dtype: DType) -> Samples:
    numbers = ops.float_attributes(dtype)
    yield smoke(x=normal[37], offset=1)
    yield from _matrices("offset")
    for offset, padding in itertools.product((OMITTED, 2, -3), (OMITTED, numbers[0])):
        yield core(x=normal[4], offset=offset, padding_value=padding)
    yield from (core(x=normal[n], offset=offset) for n in (0, 1) for offset in (0, -2))
    yield core(x=normal[3, 3], padding_value=numbers[0])
    yield from (broad(x=normal[2], padding_value=number) for number in numbers)
    yield from (broad(x=normal[n], offset=n % 3 - 1) for n in _SIDES)
    yield invalid(x=normal[2, 2, 2])
    yield from (tiling.large(dtype)(x=normal[shape]) for shape in ((256,), (256, 256)))
    yield tiling.large(dtype)(x=normal[2, ops.LONG], offset=ops.LONG - 2)
    yield tiling.huge(dtype)(x=normal[1025]).forward_only
    yield from (ops.undefined(x=normal[3, 3], offset=far) for far in (*_FAR, -(2**31)))
    yield ops.undefined(x=normal[()])


def _diag(x: Array, offset: int = 0, padding_value: float = 0) -> Array:
    out = np.diag(x, offset)
    if x.ndim == 1:
        out[~np.eye(len(out), k=offset, dtype=bool)] = padding_value
    return out


def _diagflats() -> Samples:
    yield smoke(x=normal[3, 7], offset=1)
    for shape, offset in itertools.product(((), (4,), (2, 1, 3), (0, 3)), (OMITTED, 2, -1)):
        yield core(x=normal[shape], offset=offset)


def _on_diagonal(base: Array, y: Array, offset: int, dim1: int, dim2: int) -> Array:
    """A copy of `base` with `y` on a diagonal."""
    out = base.astype(np.result_type(base, y))
    ops.require(y.shape == np.diagonal(out, offset, dim1, dim2).shape, "y has the diagonal's shape")
    along = np.arange(y.shape[-1])
    matrices = np.moveaxis(out, (dim1, dim2), (-2, -1))
    matrices[..., along + max(-offset, 0), along + max(offset, 0)] = y
    return out


def _embeddings() -> Samples:
    yield smoke(x=normal[3, 17], offset=1)
    yield from (core(x=normal[4], offset=offset) for offset in (OMITTED, 2, -5))
    for at, (first, second) in enumerate(itertools.permutations((0, 1, -2, -1), 2)):
        yield core(x=normal[2, 3, 4], offset=at % 3 - 1, dim1=first, dim2=second)
    yield from (core(x=normal[shape]) for shape in ((1,), (0, 3), (3, 0), ops.HIGH_RANK[0]))
    yield from (broad(x=normal[n], offset=n % 3 - 1) for n in _SIDES)
    yield invalid(x=normal[2, 3], dim1=1, dim2=-2)
    yield from (broad(x=normal[shape]) for shape in ((40, 32), (256,), (ops.LONG, 1)))
    yield from (ops.undefined(x=normal[2, 3], dim1=dim1) for dim1 in (3, -4))
    yield ops.undefined(x=normal[()])


def _diag_embed(x: Array, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Array:
    side = x.shape[-1] + abs(offset)
    zeros = np.moveaxis(np.zeros((*x.shape[:-1], side, side), x.dtype), (-2, -1), (dim1, dim2))
    return _on_diagonal(zeros, x, offset, dim1, dim2)


def _diagonal_fills(dtype: DType) -> Samples:
    numbers = ops.float_attributes(dtype)
    yield smoke(x=normal[7, 9], value=numbers[0])
    for shape, offset in itertools.product(((4, 4), (3, 5), (8, 3)), (OMITTED, 1, -1, 5)):
        for wrap in (OMITTED, True):
            yield core(x=normal[shape], value=numbers[0], offset=offset, wrap=wrap)
    for other in ((1, 1), (5, 1), (0, 3), (3, 3, 3), (2, 2, 2, 2)):
        yield core(x=normal[other], value=numbers[0])
    yield from (core(x=normal[2, 2], value=number) for number in numbers)
    yield from (broad(x=normal[n, n], value=numbers[0]) for n in _SIDES)
    for large in ((256, 256), (2, ops.LONG), (ops.LONG, 2)):
        yield tiling.large(dtype)(x=normal[large], value=numbers[0], wrap=True)
    for unfit in ((), (3,), (2, 3, 4), (3, 0)):
        yield ops.undefined(x=normal[unfit], value=numbers[0], wrap=True)


def _fill_diagonal(x: Array, value: float, offset: int = 0, wrap: bool = False) -> Array:
    """The offset moves the main diagonal's places along their rows, and adds none."""
    main = np.zeros(x.shape, bool)
    np.fill_diagonal(main, True, wrap)
    *leading, columns = np.nonzero(main)
    inside = (columns + offset >= 0) & (columns + offset < x.shape[-1])
    out = x.copy()
    out[*(each[inside] for each in leading), columns[inside] + offset] = value
    return out


def _with_diagonal(shape: ops.Shape, **attributes: int) -> dict[str, Any]:
    place = {"offset": 0, "dim1": 0, "dim2": 1} | attributes
    diagonal = np.diagonal(np.broadcast_to(0, shape), *place.values())
    return {"x": normal[shape], "y": normal[diagonal.shape], **attributes}


def _diagonal_tensor_fills() -> Samples:
    yield smoke(**_with_diagonal((9, 11), offset=1))
    for shape, offset in itertools.product(((3, 5), (5, 3)), (0, 2, -2)):
        yield core(**_with_diagonal(shape, offset=offset))
    for at, (first, second) in enumerate(itertools.permutations((0, 1, -2, -1), 2)):
        tier = core if at % 2 else broad
        yield tier(**_with_diagonal((2, 3, 4, 5), offset=at % 3 - 1, dim1=first, dim2=second))
    yield from (core(**_with_diagonal(each)) for each in ((1, 1), (3, 3, 0), (4, 3, 2)))
    yield from (broad(**_with_diagonal(each, dim1=2, dim2=4)) for each in ops.HIGH_RANK)
    yield from (broad(**_with_diagonal((n, n))) for n in _SIDES)
    yield invalid(x=normal[3, 3], y=normal[2])
    yield from (broad(**_with_diagonal(each)) for each in ((256, 256), (2, 2, ops.LONG // 2)))
    for unfit in ({"dim1": 1}, {"dim2": 2}, {"dim1": -3}, {"offset": 2**31 - 1}):
        yield ops.undefined(x=normal[3, 3], y=normal[3], **unfit)


OPS = ops.with_calls(
    _triangle("tril", np.tril),
    _triangle("triu", np.triu),
    ops.Op(
        "eye",
        _eye,
        _eyes,
        dtypes=ops.ALL,
        budget=ops.EXACT,
        paddle="paddle.eye(num_rows, num_columns=num_columns, dtype=dtype)",
        torch=_spell_eye("torch.eye({}, {}, dtype=dtype, device=device)"),
        onnx=_spell_eye("op.EyeLike(op.ConstantOfShape(np.array([{}, {}], 'int64')), dtype=dtype)"),
    ),
    ops.copying("diag", _diag, _diags, torch="torch.diag(x, offset)", aliases=("diag_v2",)),
    ops.copying(
        "diagflat",
        lambda x, offset=0: np.diagflat(x, offset),
        _diagflats,
        kernels=("diag",),
    ),
    ops.copying("diag_embed", _diag_embed, _embeddings, gradient={}),
    ops.copying(
        "fill_diagonal",
        _fill_diagonal,
        _diagonal_fills,
        paddle=ops.eager_only("x.clone().fill_diagonal_(value, offset=offset, wrap=wrap)"),
        torch="x.clone().fill_diagonal_(value, wrap)",
    ),
    ops.copying(
        "fill_diagonal_tensor",
        lambda x, y, offset=0, dim1=0, dim2=1: _on_diagonal(x, y, offset, dim1, dim2),
        _diagonal_tensor_fills,
        gradient={"x": ops.gathered("x"), "y": ops.gathered("y")},
        paddle="paddle.Tensor.fill_diagonal_tensor",
        torch="torch.diagonal_scatter",
        aliases=("diagonal_scatter",),
    ),
)
