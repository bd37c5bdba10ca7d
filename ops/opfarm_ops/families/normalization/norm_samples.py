"""The cases of the norm layers."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from opfarm_ops.arguments import Shape, Tensor, Values
from opfarm_ops.domains import const, nonzero, normal, planted, positive, sprinkled
from opfarm_ops.dtypes import HALVES
from opfarm_ops.families.layers import CHANNELS_FIRST, CHANNELS_LAST, image
from opfarm_ops.samples import OMITTED, Sample, broad, core, invalid, smoke
from opfarm_ops.shapes import LENGTHS, LONG
from opfarm_ops.vocabulary import DType

Call = dict[str, Any]
_WIDTHS = (1, 7, 8, 9, 16, 17, 33, 65)


def _ranges(dtype: DType) -> Iterator[Values]:
    """A large mean with a small spread; none at all; one below epsilon; squares past float16."""
    yield normal({DType.FLOAT32: 3000, DType.FLOAT64: 10**7}.get(dtype, 30), 1)
    yield from (const(0), const(1000.1), normal(0, 0.001), normal(0, 500))
    yield from (planted(normal, number, -1) for number in (1000, math.nan, math.inf))


def _variations(call: Callable[[Values], Call], dtype: DType) -> Iterator[Sample]:
    """One call with each range of values, each parameter left out or zero, and each layout."""
    plain = call(normal)
    for at, values in enumerate(_ranges(dtype)):
        yield (broad if at else core)(**call(values))
    parameters: dict[str, Tensor] = {k: plain[k] for k in ("weight", "bias") if k in plain}
    for count in range(1, len(parameters) + 1):
        for names in itertools.combinations(parameters, count):
            yield core(**plain | dict.fromkeys(names, OMITTED))
    for values in (sprinkled(nonzero, 0), const(0)):
        yield core(**plain | {"weight": values[plain["weight"].shape].of(plain["weight"].dtype)})
    yield core(**call(normal(0, 0.05)), epsilon=2**-10)
    yield broad(**plain, epsilon=0.5)
    yield broad(**call(normal(0, 0.001)), epsilon=2**-24)
    yield core(**plain | {"x": plain["x"].strided})
    yield broad(**plain | {name: tensor.strided for name, tensor in parameters.items()})
    yield invalid(**plain | {"weight": nonzero[plain["weight"].size + 1].of(plain["weight"].dtype)})


def over_last_axes(has_bias: bool, dtype: DType) -> Iterator[Sample]:
    def call(rows: Shape, features: Shape, values: Values = normal) -> Call:
        size = math.prod(features)
        bias = {"bias": normal[size]} if has_bias else {}
        return {
            "x": values[rows + features],
            "last": len(features),
            "weight": nonzero[size],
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
    yield from (broad(**call((3,), (length,))) for length in LENGTHS)
    yield from (broad(**call((rows,), (5,))) for rows in _WIDTHS)
    yield broad(**call((2,), (3,), next(_ranges(dtype))))
    yield broad(**call((1,), (LONG,), positive))
    yield broad(**call((16_000,), (12,)))


def _image_call(
    batch: int,
    channels: int,
    extents: Sequence[int],
    values: Values = normal,
    *,
    last: bool = False,
    parameters: DType | None = None,
) -> Call:
    data_format = (CHANNELS_LAST if last else CHANNELS_FIRST)[len(extents)]
    return {
        "x": values[image(batch, channels, extents, data_format)],
        "weight": nonzero[channels].of(parameters),
        "bias": normal[channels].of(parameters),
        "data_format": OMITTED if data_format == "NCHW" else data_format,
    }


def _images(call: Callable[..., Call], formats: Sequence[bool], dtype: DType) -> Iterator[Sample]:
    """`call` takes the arguments of `_image_call`. The channels here are all even."""
    yield smoke(**call(2, 6, (3, 5)))
    yield from _variations(lambda values: call(2, 6, (3, 7), values), dtype)
    yield core(**call(0, 4, (2, 3)))
    for last in formats:
        for extents in ((5,), (3, 4), (2, 3, 4)):
            yield core(**call(3, 4, extents, last=last))
        yield broad(**call(1, 2, (1, 2), last=last))
        yield broad(**call(2, 4, (3, 7), next(_ranges(dtype)), last=last))
        yield broad(**call(2, 4, (3, 7), last=last) | {"weight": OMITTED, "bias": OMITTED})
        for width in _WIDTHS:
            yield broad(**call(2, 2, (2, width), last=last))
            yield broad(**call(2, 2 * width, (1, 3), last=last))
        yield broad(**call(1, 2, (90, 91), positive, last=last))
    yield broad(**call(2000, 4, (1, 3)))


def groups(dtype: DType) -> Iterator[Sample]:
    def call(*shape: Any, num_groups: int = 2, **more: Any) -> Call:
        return {**_image_call(*shape, **more), "num_groups": num_groups}

    yield from _images(call, (False, True), dtype)
    for num_groups, last in itertools.product((1, 3, 6), (False, True)):
        yield (broad if last else core)(**call(2, 6, (2, 5), num_groups=num_groups, last=last))
    yield core(**call(3, 8, ()) | {"data_format": OMITTED})
    yield broad(**call(3, 4, (1, 1), num_groups=1))
    yield invalid(**call(2, 6, (2, 5), num_groups=4))


def _parameter_dtype(dtype: DType) -> DType | None:
    """Paddle's batch and instance norms take float32 parameters with a 16-bit input."""
    return DType.FLOAT32 if dtype in HALVES else None


def instances(dtype: DType) -> Iterator[Sample]:
    def call(*shape: Any, **more: Any) -> Call:
        return _image_call(*shape, **more, parameters=_parameter_dtype(dtype))

    yield from _images(call, (False,), dtype)
    yield core(**call(2, 1, (3, 3)))


def batches(dtype: DType) -> Iterator[Sample]:
    parameters = _parameter_dtype(dtype)

    def call(batch: int, channels: int, *rest: Any, training: bool = True, **more: Any) -> Call:
        return {
            **_image_call(batch, channels, *rest, **more, parameters=parameters),
            "mean": normal[channels].of(parameters),
            "variance": positive[channels].of(parameters),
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
        yield broad(**frozen, epsilon=0.5)
        yield broad(**frozen | {"weight": OMITTED, "bias": OMITTED})
        yield broad(**frozen | {"weight": sprinkled(nonzero, 0)[17].of(parameters)})
        yield broad(**frozen | {"variance": const(0)[17].of(parameters)})
        yield broad(**frozen | {"x": planted(normal, math.nan, 0)[frozen["x"].shape]})
        yield broad(**frozen | {"training": True, "use_global_stats": True})
    yield broad(**call(2, 3, (4,), training=False), updated=True).forward_only
    yield broad(**call(0, 3, (4,), training=False))
