"""The cases of the norm layers."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, DType, Samples, broad, core, invalid, normal, smoke
from opfarm_ops.families.layers import CHANNELS_FIRST, CHANNELS_LAST, image
from opfarm_ops.families.odd_calls import odd_calls
from opfarm_ops.families.tiling import few_addends, huge, large, tiled_rows

Call = dict[str, Any]
_WIDTHS = (1, 7, 8, 9, 16, 17, 33, 65)


def _ranges(dtype: DType) -> Iterator[ops.Values]:
    """A large mean with a small spread; none at all; one below epsilon; squares past float16."""
    yield normal({DType.FLOAT32: 3000, DType.FLOAT64: 10**7}.get(dtype, 30), 1)
    yield from (ops.const(0), ops.const(1000.1), normal(0, 0.001), normal(0, 500))
    yield from (ops.planted(normal, number, -1) for number in (1000, math.nan, math.inf))


def _tiled(length: int, dtype: DType) -> ops.Values:
    """In a long slice of like values, a dropped tile hardly moves the mean or the variance."""
    return few_addends(length, dtype) if length >= 256 else normal


def _variations(call: Callable[[ops.Values], Call], dtype: DType) -> Samples:
    """One call with each range of values, each parameter left out or zero, and each layout."""
    plain = call(normal)
    for at, values in enumerate(_ranges(dtype)):
        yield (broad if at else core)(**call(values))
    parameters: dict[str, ops.Tensor] = {k: plain[k] for k in ("weight", "bias") if k in plain}
    for count in range(1, len(parameters) + 1):
        for names in itertools.combinations(parameters, count):
            yield core(**plain | dict.fromkeys(names, OMITTED))
    for values in (ops.sprinkled(ops.nonzero, 0), ops.const(0)):
        yield core(**plain | {"weight": values[plain["weight"].shape].of(plain["weight"].dtype)})
    yield core(**call(normal(0, 0.05)), epsilon=2**-10)
    yield broad(**plain, epsilon=0.5)
    yield broad(**call(normal(0, 0.001)), epsilon=2**-24)
    weight = plain["weight"].values[0].of(plain["weight"].dtype)
    yield from odd_calls(dtype, plain, epsilon=[0.0, -1.0, math.nan], weight=[weight])
    yield core(**plain | {"x": plain["x"].strided})
    yield broad(**plain | {name: tensor.strided for name, tensor in parameters.items()})
    yield invalid(
        **plain | {"weight": ops.nonzero[plain["weight"].size + 1].of(plain["weight"].dtype)}
    )


def over_last_axes(has_bias: bool, dtype: DType) -> Samples:
    def call(rows: ops.Shape, features: ops.Shape, values: ops.Values = normal) -> Call:
        size = math.prod(features)
        bias = {"bias": normal[size]} if has_bias else {}
        return {
            "x": values[rows + features],
            "last": len(features),
            "weight": ops.nonzero[size],
            **bias,
        }

    yield smoke(**call((3,), (37,)))
    yield from _variations(lambda values: call((2, 3), (37,), values), dtype)
    shapes = [
        ((), (5,)),
        ((2,), (3, 4)),
        ((), (2, 3, 4)),
        ((4,), (1,)),
        ((0,), (3,)),
        ((2, 1, 3), (2, 5)),
    ]
    yield from (core(**call(*shape)) for shape in shapes)
    yield from (broad(**call((3,), (length,))) for length in ops.LENGTHS)
    yield from (broad(**call((rows,), (5,))) for rows in _WIDTHS)
    yield broad(**call((2,), (3,), next(_ranges(dtype))))
    yield broad(**call((1,), (ops.LONG,), ops.positive))
    yield broad(**call((16_000,), (12,)))
    for tier, rows, length in tiled_rows(dtype):
        yield tier(**call((rows,), (length,), _tiled(length, dtype)))
    yield huge(dtype)(**call((1366,), (768,))).forward_only


def _image_call(
    batch: int,
    channels: int,
    extents: Sequence[int],
    values: ops.Values = normal,
    *,
    last: bool = False,
    parameters: DType | None = None,
) -> Call:
    data_format = (CHANNELS_LAST if last else CHANNELS_FIRST)[len(extents)]
    return {
        "x": values[image(batch, channels, extents, data_format)],
        "weight": ops.nonzero[channels].of(parameters),
        "bias": normal[channels].of(parameters),
        "data_format": OMITTED if data_format == "NCHW" else data_format,
    }


def _images(call: Callable[..., Call], formats: Sequence[bool], dtype: DType) -> Samples:
    """`call` takes the arguments of `_image_call`. The channels here are all even."""
    yield smoke(**call(2, 6, (3, 5)))
    yield from _variations(lambda values: call(2, 6, (3, 7), values), dtype)
    yield core(**call(0, 4, (2, 3)))
    empty = [normal[2, 4, 0, 3], normal[2, 0, 2, 3], normal[4]]
    yield from odd_calls(dtype, call(2, 4, (2, 3)), x=empty, bias=[normal[2]])
    for last in formats:
        for extents in ((5,), (3, 4), (2, 3, 4)):
            yield core(**call(3, 4, extents, last=last))
        yield broad(**call(1, 2, (1, 2), last=last))
        yield broad(**call(2, 4, (3, 7), next(_ranges(dtype)), last=last))
        yield broad(**call(2, 4, (3, 7), last=last) | {"weight": OMITTED, "bias": OMITTED})
        for width in _WIDTHS:
            yield broad(**call(2, 2, (2, width), last=last))
            yield broad(**call(2, 2 * width, (1, 3), last=last))
        yield broad(**call(1, 2, (90, 91), ops.positive, last=last))
        yield large(dtype)(**call(2, 32, (16, 32), _tiled(512, dtype), last=last))
        yield large(dtype)(**call(5, 1024, (2, 2), last=last))
        yield large(dtype)(**call(1, 2, (1, ops.LONG), _tiled(ops.LONG, dtype), last=last))
        yield ops.thorough(**call(2, ops.LONG + 1, (1, 2), last=last))
        yield ops.thorough(**call(4, 64, (64, 65), _tiled(4096, dtype), last=last))
    yield broad(**call(2000, 4, (1, 3)))
    yield ops.thorough(**call(ops.LONG, 2, (1, 3)))
    yield huge(dtype)(**call(4, 64, (64, 65), _tiled(4096, dtype))).forward_only


def groups(dtype: DType) -> Samples:
    def call(*shape: Any, num_groups: int = 2, **more: Any) -> Call:
        return {**_image_call(*shape, **more), "num_groups": num_groups}

    yield from _images(call, (False, True), dtype)
    for num_groups, last in itertools.product((1, 3, 6), (False, True)):
        yield (broad if last else core)(**call(2, 6, (2, 5), num_groups=num_groups, last=last))
    yield core(**call(3, 8, ()) | {"data_format": OMITTED})
    yield broad(**call(3, 4, (1, 1), num_groups=1))
    yield large(dtype)(**call(3, 320, (4, 8), num_groups=32))
    yield from odd_calls(dtype, call(2, 6, (2, 5)), num_groups=[0, -1, 12])
    yield invalid(**call(2, 6, (2, 5), num_groups=4))


def _parameter_dtype(dtype: DType) -> DType | None:
    """Paddle's batch and instance norms take float32 parameters with a 16-bit input."""
    return DType.FLOAT32 if dtype in ops.HALVES else None


def instances(dtype: DType) -> Samples:
    def call(*shape: Any, **more: Any) -> Call:
        return _image_call(*shape, **more, parameters=_parameter_dtype(dtype))

    yield from _images(call, (False,), dtype)
    yield core(**call(2, 1, (3, 3)))


def batches(dtype: DType) -> Samples:
    parameters = _parameter_dtype(dtype)

    def call(batch: int, channels: int, *rest: Any, training: bool = True, **more: Any) -> Call:
        return {
            **_image_call(batch, channels, *rest, **more, parameters=parameters),
            "mean": normal[channels].of(parameters),
            "variance": ops.positive[channels].of(parameters),
            "training": training or OMITTED,
        }

    yield smoke(**call(2, 3, (3, 5), training=False))
    yield from _images(call, (False, True), dtype)
    yield core(**call(5, 3, ()))
    yield broad(**call(5, 1, (1, 1)))
    for last, extents in ((False, ()), (False, (17,)), (True, (3, 4)), (True, (2, 3, 4))):
        yield core(**call(3, 5, extents, training=False, last=last))
        for momentum in (OMITTED, 0.25):
            updating = call(3, 5, extents, last=last) | {"momentum": momentum, "updated": True}
            yield (core if last else broad)(**updating).forward_only
    for last in (False, True):
        frozen = call(2, 17, (2, 9), training=False, last=last)
        yield large(dtype)(**call(5, 64, (8, 16), training=False, last=last))
        yield broad(**frozen, epsilon=0.5)
        yield broad(**frozen | {"weight": OMITTED, "bias": OMITTED})
        yield broad(**frozen | {"weight": ops.sprinkled(ops.nonzero, 0)[17].of(parameters)})
        yield broad(**frozen | {"variance": ops.const(0)[17].of(parameters)})
        yield broad(**frozen | {"x": ops.planted(normal, math.nan, 0)[frozen["x"].shape]})
        yield broad(**frozen | {"training": True, "use_global_stats": True})
    yield broad(**call(2, 3, (4,), training=False), updated=True).forward_only
    yield broad(**call(0, 3, (4,), training=False))
    for momentum in (0.0, 1.0):
        yield broad(**call(3, 5, (4,)), momentum=momentum, updated=True).forward_only
    frozen = call(2, 17, (4,), training=False)
    yield from odd_calls(dtype, frozen, mean=[normal[0]], variance=[ops.positive[2]])
