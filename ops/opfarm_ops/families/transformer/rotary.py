"""Rotary position embedding: each pair of features is turned by an angle for its position."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, Tensor, broad, core, normal, smoke
from opfarm_ops.families.layers import model_op
from opfarm_ops.families.transformer.family import INCUBATE, KERNEL_FLOATS, without_lite

_OPERANDS = ("q", "k", "v")


def _partners(width: int, adjacent: bool) -> Array:
    """For each feature, the other one of its pair."""
    return np.arange(width) ^ 1 if adjacent else np.roll(np.arange(width), width // 2)


@dataclass(frozen=True)
class _Rotation:
    """`angles` are those that the kernel works out itself, in float32. Given tables have none."""

    operands: dict[str, Array]
    sin: Array
    cos: Array
    partners: Array
    angles: Array

    def output(self) -> list[Array]:
        return [self._turned(x, 1) for x in self.operands.values()]

    def error(self, dtype: DType) -> list[Array]:
        return [self._error(x, dtype) for x in self.operands.values()]

    def gradient(self, wrt: str, dy: list[Array]) -> Array:
        return self._turned(dy[list(self.operands).index(wrt)], -1)

    def gradient_error(self, wrt: str, dy: list[Array], dtype: DType) -> Array:
        return self._error(dy[list(self.operands).index(wrt)], dtype)

    def _turned(self, x: Array, direction: int) -> Array:
        signs = direction * np.sign(np.arange(x.shape[-1]) - self.partners)
        return np.asarray(x * self.cos + signs * x[..., self.partners] * self.sin)

    def _error(self, x: Array, dtype: DType) -> Array:
        own, other = np.abs(x), np.abs(x[..., self.partners])
        from_angles = (own + other) * 4 * self.angles * ops.single_precision(dtype)
        return np.asarray(own * np.abs(self.cos) + other * np.abs(self.sin) + from_angles)


def _rotation(
    q: Array,
    k: Array | None = None,
    v: Array | None = None,
    sin: Array | None = None,
    cos: Array | None = None,
    position_ids: Array | None = None,
    use_neox_rotary_style: bool = True,
    time_major: bool = False,
    rotary_emb_base: float = 10000.0,
) -> _Rotation:
    """In Paddle's words, the neox style pairs adjacent features, and the other the two halves."""
    operands = {name: x for name, x in zip(_OPERANDS, (q, k, v), strict=True) if x is not None}
    outer, inner, heads, width = q.shape
    for x in operands.values():
        ops.require(x.shape == (outer, inner, x.shape[2], width), "the same tokens and head size")
        ops.require(heads % x.shape[2] == 0, "whole groups of heads")
    ops.require(k is None or v is None or k.shape == v.shape, "a value for each key")
    ops.require(width % 2 == 0, "an even head size")
    batch, steps = (inner, outer) if time_major else (outer, inner)
    partners = _partners(width, use_neox_rotary_style)
    positions = np.arange(steps)[None] if position_ids is None else position_ids
    ops.require(position_ids is None or positions.shape == (batch, steps), "each token's position")
    positions = (positions.T if time_major else positions)[..., None]
    if sin is None or cos is None:
        ops.require(sin is cos is position_ids and use_neox_rotary_style, "tables")
        angles = positions[..., None] * rotary_emb_base ** (np.arange(width) // 2 * -2 / width)
        return _Rotation(operands, np.sin(angles), np.cos(angles), partners, angles)
    rows = sin.size // width
    ops.require(sin.shape == cos.shape in ((rows, width), (1, rows, 1, width)), "two like tables")
    ops.require(rows == steps if position_ids is None else rows >= steps, "a row for each step")
    tables = np.stack([sin, cos]).reshape(2, rows, width)
    ops.require(np.array_equal(tables, tables[..., partners]), "one angle for each pair")
    return _Rotation(operands, tables[0][positions], tables[1][positions], partners, np.zeros(()))


@ops.values()
def paired(draw: ops.Draw, adjacent: bool) -> Array:
    """From -1 to 1, and equal within each pair along the last axis."""
    width = draw.shape[-1]
    firsts = np.minimum(np.arange(width), _partners(width, adjacent)) % width
    return draw.between(-1, 1).reshape(draw.shape)[..., firsts]


def _tables(shape: ops.Shape, adjacent: bool) -> dict[str, Any]:
    table = paired(adjacent)[shape]
    return {"sin": table, "cos": table, "use_neox_rotary_style": OMITTED if adjacent else False}


def _samples() -> Samples:
    q = normal[2, 5, 4, 8]
    yield smoke(q=q, **_tables((5, 8), True))
    options: dict[str, list[Any]] = {
        "adjacent": [True, False],
        "others": ["", "k", "kv"],
        "ids": [0, 1],
        "major": [0, 1],
    }
    for row in ops.pairwise(options):
        tokens, rows = (5, 2) if row["major"] else (2, 5), 11 if row["ids"] else 5
        yield core(
            q=normal[(*tokens, 4, 8)],
            **dict.fromkeys(row["others"], normal[(*tokens, 2, 8)]),
            **_tables((1, rows, 1, 8), row["adjacent"]),
            position_ids=ops.index(rows)[2, 5] if row["ids"] else OMITTED,
            time_major=True if row["major"] else OMITTED,
        )
    yield core(q=q, v=q, **_tables((5, 8), False))
    yield core(q=q, k=q)
    yield broad(q=normal[300, 1, 1, 16], time_major=True, rotary_emb_base=500_000.0)
    for at, (steps, heads, width) in enumerate(((1, 1, 2), (3, 17, 6), (33, 2, 80), (9, 3, 128))):
        yield broad(q=normal[2, steps, heads, width], **_tables((steps, width), at % 2 == 0))
    yield ops.thorough(q=normal[1, 2048, 4, 128], **_tables((2048, 128), False))
    yield ops.thorough(q=normal[1, ops.LONG, 1, 2], **_tables((ops.LONG, 2), True))
    yield ops.invalid(q=normal[2, 5, 4, 7])


def _paddle(k: Tensor | None, v: Tensor | None) -> str:
    """The call gives three results, of which those for a missing operand hold nothing."""
    call = (
        f"{INCUBATE}.fused_rotary_position_embedding(q, k=k, v=v, sin=sin, cos=cos, "
        "position_ids=position_ids, use_neox_rotary_style=use_neox_rotary_style, "
        "time_major=time_major, rotary_emb_base=rotary_emb_base)"
    )
    return call + ("" if k and v else "[:2]" if k else "[::2]" if v else "[:1]")


def _onnx(
    q: Tensor,
    k: Tensor | None,
    v: Tensor | None,
    sin: Tensor | None,
    cos: Tensor | None,
    position_ids: Tensor | None,
    use_neox_rotary_style: bool,
    time_major: bool,
) -> str | None:
    """ONNX takes the heads before the steps, and tables with one column for each pair."""
    if sin is None:
        return None
    width = q.shape[-1]
    steps, batch = q.shape[:2] if time_major else q.shape[1::-1]
    columns = f"np.arange(0, {width}, 2)" if use_neox_rotary_style else f"np.arange({width // 2})"
    tables = [
        f"op.Gather(op.Reshape({name}, np.array([-1, {width}])), {columns}, axis=1)"
        for name in ("cos", "sin")
    ]
    positions = "position_ids" if position_ids else f"np.tile(np.arange({steps}), ({batch}, 1))"
    there, back = ([1, 2, 0, 3], [2, 0, 1, 3]) if time_major else ([0, 2, 1, 3], [0, 2, 1, 3])
    calls = [
        f"op.Transpose(op.RotaryEmbedding(op.Transpose({name}, perm={there}), {', '.join(tables)}, "
        f"{positions}, interleaved={int(use_neox_rotary_style)}), perm={back})"
        for name, x in zip(_OPERANDS, (q, k, v), strict=True)
        if x
    ]
    return f"[{', '.join(calls)}]"


OPS = without_lite(
    model_op(
        "fused_rotary_position_embedding",
        _rotation,
        _samples,
        _OPERANDS,
        "two products may cancel, and an angle is worked out in float32",
        dtypes=KERNEL_FLOATS,
        paddle=_paddle,
        onnx=_onnx,
        aliases=("fused_rope", "rotary_embedding"),
    )
)
