"""The ops that move pixels between channels and space."""

from functools import partial

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import (
    OMITTED,
    Array,
    DType,
    Samples,
    broad,
    core,
    invalid,
    normal,
    smoke,
    wide,
)
from opfarm_ops.families import layers
from opfarm_ops.families.odd_calls import odd_calls
from opfarm_ops.families.tiling import huge, large


def _pixel_shuffle(x: Array, factor: int, data_format: str = "NCHW") -> Array:
    n, c, h, w = (x := layers.to_first(x, data_format)).shape
    blocks = x.reshape(n, c // factor**2, factor, factor, h, w).transpose(0, 1, 4, 2, 5, 3)
    return layers.from_first(blocks.reshape(n, c // factor**2, h * factor, w * factor), data_format)


def _pixel_unshuffle(x: Array, factor: int, data_format: str = "NCHW") -> Array:
    n, c, h, w = (x := layers.to_first(x, data_format)).shape
    blocks = x.reshape(n, c, h // factor, factor, w // factor, factor).transpose(0, 1, 3, 5, 2, 4)
    return layers.from_first(
        blocks.reshape(n, c * factor**2, h // factor, w // factor), data_format
    )


def _channel_shuffle(x: Array, factor: int, data_format: str = "NCHW") -> Array:
    n, c, h, w = (x := layers.to_first(x, data_format)).shape
    return layers.from_first(
        x.reshape(n, factor, c // factor, h, w).swapaxes(1, 2).reshape(x.shape), data_format
    )


def _samples(channel_power: int, extent_power: int, dtype: DType) -> Samples:
    """The channels and the extents must be multiples of these powers of the factor."""

    def shape(factor: int, n: int, c: int, h: int, w: int, data_format: str = OMITTED) -> ops.Shape:
        side = factor**extent_power
        return layers.image(n, c * factor**channel_power, (h * side, w * side), data_format)

    yield smoke(x=normal[shape(2, 2, 3, 4, 5)], factor=2)
    for data_format in (OMITTED, "NHWC"):
        for factor in (1, 2, 3):
            x = normal[shape(factor, 2, 2, 3, 5, data_format)]
            yield core(x=x, factor=factor, data_format=data_format)
        for sizes in ((1, 1, 1, 1), (0, 2, 3, 3), (1, 17, 2, 1), (3, 1, 2, 33), (1, 3, 75, 74)):
            yield broad(x=normal[shape(2, *sizes, data_format)], factor=2, data_format=data_format)
        for sizes in ((2, 16, 16, 16), (1, 1, 1, ops.LONG)):
            x = normal[shape(2, *sizes, data_format)]
            yield large(dtype)(x=x, factor=2, data_format=data_format).forward_only
            yield ops.thorough(x=x, factor=2, data_format=data_format)
    yield large(dtype)(x=normal[shape(8, 5, 1, 4, 8)], factor=8)
    yield huge(dtype)(x=normal[shape(4, 2, 8, 64, 65)], factor=4).forward_only
    yield from (core(x=values[shape(2, 1, 3, 2, 5)], factor=2) for values in (wide, ops.specials))
    yield core(x=normal[shape(2, 2, 3, 4, 5)].strided, factor=2)
    # The square of the last factor is zero in 32 bits.
    call = {"x": normal[1, 4, 2, 2], "factor": 2}
    yield from odd_calls(dtype, call, x=[normal[1, 0, 2, 2]], factor=[0, 2**16])
    # A hang costs a whole timeout.
    yield from odd_calls(dtype, call, ops.thorough, factor=[-2])
    yield invalid(x=normal[1, 7, 5, 5], factor=2)


def _shuffle(
    name: str, reference: ops.Formula, powers: tuple[int, int], onnx: ops.Formula | None = None
) -> ops.Op:
    return ops.Op(
        name,
        reference,
        partial(_samples, *powers),
        budget=ops.EXACT,
        gradient={"x": ops.gathered("x")},
        torch=lambda data_format: layers.torch_format(f"F.{name}({{x}}, factor)", data_format),
        onnx=onnx,
    )


OPS = layers.layer_ops(
    _shuffle(
        "pixel_shuffle",
        _pixel_shuffle,
        (2, 0),
        partial(layers.onnx_format, "op.DepthToSpace({x}, blocksize=factor, mode='CRD')", 4),
    ),
    _shuffle("pixel_unshuffle", _pixel_unshuffle, (0, 1)),
    _shuffle("channel_shuffle", _channel_shuffle, (1, 0)),
)
