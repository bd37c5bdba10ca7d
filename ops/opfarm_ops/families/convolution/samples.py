"""The cases of convolutions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import (
    OMITTED,
    DType,
    Samples,
    broad,
    core,
    invalid,
    normal,
    planted,
    smoke,
)
from opfarm_ops.families.layers import CHANNELS_FIRST, CHANNELS_LAST, image
from opfarm_ops.families.odd_calls import odd_calls
from opfarm_ops.families.tiling import addends, huge, large

# Channels in and out, and groups: plain, grouped, depthwise, and depthwise with a multiplier.
_CHANNELS = ((3, 5, 1), (4, 6, 2), (3, 3, 3), (2, 6, 2))
# Around the blocks of 8 and 16 channels that vector units and cube units work in.
_BLOCKED = ((1, 1, 1), (8, 16, 1), (15, 17, 1), (33, 7, 1), (16, 16, 16), (17, 17, 17), (32, 32, 2))
# Kernel, stride and padding of the layers in well-known networks, which have paths of their own.
_COMMON = ((1, 1, 0), (1, 2, 0), (1, 1, 1), (3, 1, 1), (3, 2, 1), (3, 1, 0), (2, 2, 0), (5, 1, 2))


@dataclass(frozen=True)
class Convolutions:
    rank: int
    transposed: bool

    def samples(self, dtype: DType) -> Samples:
        yield smoke(**self._call(padding=1, stride=2))
        yield from self._attributes()
        yield from self._shapes()
        yield from self._tiles(dtype)
        yield from self._values()
        yield from self._extremes(dtype)
        if self.transposed:
            yield from self._output_sizes()
        call = self._call()
        yield invalid(**call | {"x": self._call(channels=(4, 5, 1))["x"]})
        yield invalid(**call | {"groups": 2})

    def _call(
        self,
        channels: tuple[int, int, int] = _CHANNELS[0],
        kernel: int | Sequence[int] = (2, 3, 3),
        extents: Sequence[int] = (5, 7, 8),
        batch: int = 2,
        x: ops.Values = normal,
        weight: ops.Values = ops.nonzero,
        bias: bool = True,
        **attributes: Any,
    ) -> dict[str, Any]:
        """Sequences are written for three axes, and the last `rank` are used."""
        inputs, outputs, groups = channels
        sizes = [kernel] * self.rank if isinstance(kernel, int) else kernel[-self.rank :]
        filters = (inputs, outputs // groups) if self.transposed else (outputs, inputs // groups)
        return {
            "x": x[image(batch, inputs, extents[-self.rank :], attributes.get("data_format"))],
            "weight": weight[(*filters, *sizes)],
            **({"bias": normal[outputs]} if bias else {}),
            **({"groups": groups} if groups > 1 else {}),
            **attributes,
        }

    def _attributes(self) -> Samples:
        rank, last = self.rank, CHANNELS_LAST[self.rank]
        uneven = [0, 1, 2, 0, 1, 2][-2 * rank :]
        paddings = [OMITTED, 1, [1, 0, 2][-rank:], uneven, "VALID"]
        options: dict[str, Sequence[Any]] = {
            "padding": paddings if self.transposed else [*paddings, "SAME"],
            "channels": _CHANNELS,
            "stride": [OMITTED, 2, [2, 1, 3][-rank:]],
            "dilation": [OMITTED, [1, 1, 2][-rank:], 2],
            "kernel": [(2, 3, 3), 1, (3, 1, 4)],
            "data_format": [OMITTED, last],
            "bias": [True, False],
        }
        for at, row in enumerate(ops.pairwise(options)):
            yield (broad if at % 3 == 2 else core)(**self._call(**row))
        pairs = [[1, 0], [0, 2], [2, 1]][-rank:]
        if rank > 1:
            first = CHANNELS_FIRST[rank]
            yield broad(**self._call(padding=[[0, 0], [0, 0], *pairs], data_format=first))
            yield broad(**self._call(padding=[[0, 0], *pairs, [0, 0]], data_format=last))
        yield broad(**self._call(padding="SAME"))
        yield broad(**self._call(stride=(2, 1, 2)[-rank:], dilation=(1, 2, 2)[-rank:]))
        if not self.transposed:
            for stride in (1, 2):
                yield broad(**self._call(kernel=(2, 3, 4), padding="SAME_LOWER", stride=stride))

    def _shapes(self) -> Samples:
        formats = OMITTED, CHANNELS_LAST[self.rank]
        for at, (kernel, stride, padding) in enumerate(_COMMON):
            for channels in (_CHANNELS[0], _CHANNELS[2], _BLOCKED[at % len(_BLOCKED)]):
                call = self._call(channels, kernel, (3, 5, 9), data_format=formats[at % 2])
                yield broad(**call, stride=stride, padding=padding)
        for width in (15, 16, 17, 33, 65):
            yield broad(**self._call(_CHANNELS[width % 4], 3, (2, 3, width), batch=1, padding=1))
        yield core(**self._call(batch=0))
        yield core(**self._call(kernel=1, extents=(1, 1, 1), batch=1))
        yield broad(**self._call(kernel=(2, 3, 4), extents=(2, 3, 4)))
        yield broad(**self._call(kernel=3, extents=(1, 1, 1), padding=1))
        yield broad(**self._call(kernel=5, extents=(2, 2, 2), padding=2))
        yield broad(**self._call(kernel=2, extents=(5, 5, 6), padding=3, stride=2))
        call = self._call(padding=1)
        yield from (core(**call | {name: call[name].strided}) for name in ("x", "weight"))
        side = math.ceil(33_000 ** (1 / self.rank))
        yield broad(
            **self._call((1, 1, 1), (1, 1, 2), (side,) * 3, x=ops.positive, weight=ops.positive)
        )
        deep = (2500, 2, 1), (1, 1, 2), (1, 1, 3)
        yield broad(**self._call(*deep, batch=1, x=ops.positive, weight=ops.positive))

    def _tiles(self, dtype: DType) -> Samples:
        """Whole blocks of channels and pixels, large kernels, long sums and many planes."""
        tier, last = large(dtype), CHANNELS_LAST[self.rank]
        pixels = {1: (256,), 2: (16, 16), 3: (4, 8, 8)}[self.rank]
        kernel = {1: 67, 2: 11, 3: 5}[self.rank]
        yield tier(**self._call((32, 64, 1), (1, 3, 3), pixels, 1, padding=1))
        yield tier(**self._call((64, 128, 1), 1, pixels, 1, data_format=last))
        yield tier(**self._call((128, 128, 128), (1, 3, 3), (3, 4, 8), 1, padding=1))
        yield tier(
            **self._call(
                (3, 8, 1), kernel, (kernel, kernel + 1, kernel + 4), 1, stride=2, padding=3
            )
        )
        yield tier(**self._call((2, 2, 2), kernel, (3, kernel, kernel), 1, padding=kernel // 2))
        yield tier(**self._call((2, 1024, 1), (1, 1, 2), (1, 2, 3), batch=5))
        yield tier(**self._call((2, 2, 1), (1, 1, 2), (1, 2, 3), batch=960))
        for channels in (4096, ops.LONG):
            x = addends(2 * channels, dtype)
            yield tier(**self._call((channels, 1, 1), (1, 1, 2), (1, 1, 2), 1, x))
        x = addends(ops.LONG, dtype)
        yield tier(**self._call((2, 1, 1), (1, 1, 2), (1, 1, ops.LONG), 1, x))
        yield ops.thorough(**self._call((1, 1, 1), 1, (1, 1, 1), ops.LONG, x))
        side = math.ceil(2 ** (16 / self.rank)) + 1
        call = self._call((1, 16, 1), (1, 1, 2), (side,) * 3, 1, x)
        yield (huge(dtype) if self.rank == 2 else ops.thorough)(**call).forward_only
        yield ops.thorough(**call)
        yield ops.thorough(**self._call((256, 256, 1), (1, 3, 3), pixels, padding=1))

    def _values(self) -> Samples:
        yield core(**self._call(x=ops.TIES, weight=ops.integers(-1, 1), padding=1))
        for channels in (_CHANNELS[0], _CHANNELS[2]):
            yield broad(
                **self._call(channels, x=ops.sprinkled(normal, 0), weight=ops.sprinkled(normal, 0))
            )
            for number, position in ((math.nan, 0), (math.inf, -1)):
                yield broad(**self._call(channels, x=planted(normal, number, position), padding=1))

    def _extremes(self, dtype: DType) -> Samples:
        """Attributes that are larger than the image, and then those that make no sense."""
        small: dict[str, Any] = {
            "channels": (2, 2, 1),
            "extents": (2, 2, 3),
            "kernel": 2,
            "batch": 1,
        }
        yield broad(**self._call(**small, stride=7))
        pointwise: dict[str, Any] = {**small, "kernel": 1}
        yield broad(**self._call(**pointwise, dilation=1000))
        if not self.transposed:
            yield broad(**self._call(**small, padding=5, dilation=4))
            yield large(dtype)(**self._call(**small, stride=ops.INT32_MAX))
        call = self._call()
        x, weight = call["x"].shape, call["weight"].shape
        yield from odd_calls(
            dtype,
            call,
            broad if self.rank == 2 else ops.thorough,
            stride=[0, -1],
            dilation=[0, -1],
            padding=[-1],
            groups=[0, -1],
            x=[normal[(*x[:-1], 0)], normal[(*x[:-1], 1)], normal[(x[0], 0, *x[2:])]],
            weight=[normal[(*weight[:-1], 0)], normal[(0, *weight[1:])]],
            bias=[normal[2]],
            **({"output_padding": [-1, 3]} if self.transposed else {}),
        )

    def _output_sizes(self) -> Samples:
        rank = self.rank
        options: dict[str, Sequence[Any]] = {
            "channels": _CHANNELS[:3],
            "output_padding": [1, [1, 0, 2][-rank:]],
            "padding": [0, 1],
            "dilation": [1, 2],
            "data_format": [OMITTED, CHANNELS_LAST[rank]],
        }
        for at, row in enumerate(ops.pairwise(options)):
            yield (core if at < 2 else broad)(**self._call(extents=(2, 3, 4), stride=3, **row))
        yield broad(**self._call(kernel=3, extents=(3, 3, 3), stride=2, output_size=8))
        for size in ([5, 7, 9], [6, 7, 10]):
            yield core(
                **self._call(kernel=3, extents=(2, 3, 4), stride=2, output_size=size[-rank:])
            )
