"""The cases of pools."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, DType, Samples, broad, core, invalid, normal, smoke
from opfarm_ops.families.layers import CHANNELS_LAST, image
from opfarm_ops.families.odd_calls import odd_calls
from opfarm_ops.families.tiling import addends, huge, large

# Kernel, stride and padding: windows that tile, overlap, leave gaps, and hang over the edge.
_SLIDES = ((2, 2, 0), (3, 2, 1), (1, 2, 0), (2, 3, 0), (3, 1, 1), (2, 2, 1), (3, 2, 0), (4, 3, 2))


@dataclass(frozen=True)
class Pools:
    rank: int
    is_max: bool

    def sliding(self, dtype: DType) -> Samples:
        yield smoke(**self._call(kernel_size=3, stride=2, padding=1))
        yield from self._attributes()
        yield from self._edges()
        yield from self._shapes(kernel_size=3, stride=2, padding=1)
        yield from self._tiles(dtype, kernel_size=2)
        for extents in self._large_windows():
            call = self._call(extents, 1, 2, self._filling(extents, dtype))
            yield large(dtype)(**call, kernel_size=list(extents[-self.rank :]))
        yield large(dtype)(**self._call(self._cube(700), 1, 2, kernel_size=7, stride=1, padding=3))
        yield from self._values(dtype, kernel_size=2, padding=1)
        whole = self._cube(5000)
        yield broad(**self._call(whole, 1, 2, ops.positive, kernel_size=whole[0]))
        yield core(**self._call(kernel_size=[5, 6, 7][-self.rank :]))
        yield from self._extremes(dtype)
        yield invalid(**self._call(kernel_size=2, stride=0))
        if self.is_max:
            yield from self._dilations()

    def adaptive(self, dtype: DType) -> Samples:
        yield smoke(**self._call(output_size=1))
        # Sizes that divide the image, do not, equal it and exceed it.
        sizes: list[Any] = [1, 2, 3, 7, 11]
        if self.rank > 1:
            sizes += [[2, 4, 5][-self.rank :], [3, None, 4][-self.rank :]]
        for size, option in itertools.product(sizes, ({}, self._adaptive_option())):
            yield core(**self._call((4, 6, 7), output_size=size, **option))
        # Bounds that are worked out in floating point go wrong at some pairs of lengths.
        for extent, size in ((12, 4), (14, 6), (49, 7), (55, 25), (61, 60), (100, 41), (3, 47)):
            yield broad(**self._call((1, 2, extent), output_size=[1, 2, size][-self.rank :]))
        yield from self._shapes(output_size=2)
        yield from self._tiles(dtype, output_size=2)
        for extents in self._large_windows():
            call = self._call(extents, 1, 2, self._filling(extents, dtype))
            yield large(dtype)(**call, output_size=1)
        # Here a window's start, times the output's length, is past 2^31.
        call = self._call((1, 1, ops.LONG), 1, 1, normal)
        yield large(dtype)(**call, output_size=[1, 1, 40_000][-self.rank :])
        yield from self._odd(dtype, self._call(output_size=2), output_size=[0, -1])
        yield from self._values(dtype, output_size=4)
        yield broad(**self._call(self._cube(5000), 1, 2, ops.positive, output_size=1))

    def _call(
        self,
        extents: Sequence[int] = (5, 6, 7),
        batch: int = 2,
        channels: int = 3,
        values: ops.Values | None = None,
        **attributes: Any,
    ) -> dict[str, Any]:
        """`extents` is written for three axes, and the last `rank` are used."""
        shape = image(batch, channels, extents[-self.rank :], attributes.get("data_format"))
        return {"x": (values or (ops.distinct if self.is_max else normal))[shape], **attributes}

    def _cube(self, size: int) -> Sequence[int]:
        return [math.ceil(size ** (1 / self.rank))] * 3

    def _formats(self) -> list[Any]:
        return [OMITTED, CHANNELS_LAST[self.rank]] if self.rank > 1 else [OMITTED]

    def _other_kernel(self) -> dict[str, Any]:
        return {"return_mask": True} if self.is_max else {"exclusive": False}

    def _adaptive_option(self) -> dict[str, Any]:
        return {"return_mask": True} if self.is_max else {"data_format": self._formats()[-1]}

    def _attributes(self) -> Samples:
        rank = self.rank
        uneven = [1, 0, 0, 1, 1, 2][-2 * rank :]
        options: dict[str, Sequence[Any]] = {
            "padding": [OMITTED, [1, 0, 1][-rank:], uneven, "SAME", "VALID"],
            "stride": [OMITTED, 1, [1, 2, 3][-rank:]],
            "kernel_size": [3, [2, 3, 4][-rank:]],
            "data_format": self._formats(),
        }
        for at, row in enumerate(ops.pairwise(options)):
            yield (broad if at % 2 else core)(**self._call(**row))
            # Paddle gives a mask only with the channels first.
            plain: dict[str, Any] = {"data_format": OMITTED} if self.is_max else {}
            yield broad(**self._call(**row | plain | self._other_kernel()))
        if rank > 1:
            nested = [[0, 0], [0, 0], *[[1, 1], [0, 0], [1, 1]][-rank:]]
            yield broad(**self._call(kernel_size=3, padding=nested))
        if rank > 1 and not self.is_max:
            for padding, exclusive in ((0, OMITTED), (1, OMITTED), (1, False)):
                call = self._call(kernel_size=3, padding=padding, exclusive=exclusive)
                yield broad(**call, divisor_override=5)

    def _edges(self) -> Samples:
        """Every way for the last window to meet the end of an axis, odd and even."""
        for at, (kernel, stride, padding) in enumerate(_SLIDES):
            slide: dict[str, Any] = {"kernel_size": kernel, "stride": stride, "padding": padding}
            for option in ({}, self._other_kernel()):
                yield broad(**self._call(**slide, **option))
                for tier, extents in ((broad, (4, 6, 5)), (core if at < 4 else broad, (3, 5, 6))):
                    yield tier(**self._call(extents, **slide, **option, ceil_mode=True))
            yield broad(**self._call(**slide, ceil_mode=True, data_format=self._formats()[-1]))

    def _extremes(self, dtype: DType) -> Samples:
        for stride in (1, 2):
            yield broad(**self._call(kernel_size=4, stride=stride, padding="SAME_LOWER"))
        yield broad(**self._call(kernel_size=(2, 3, 2)[-self.rank :], stride=(1000,) * self.rank))
        yield large(dtype)(**self._call(kernel_size=2, stride=ops.INT32_MAX))
        yield broad(**self._call((3, 3, 3), kernel_size=7, stride=1, padding=3))
        divisors = [-1] if self.rank > 1 and not self.is_max else []
        yield from self._odd(
            dtype,
            self._call(kernel_size=2, stride=1),
            kernel_size=[0, -1, 9, ops.INT32_MAX],
            stride=[-1],
            padding=[-1, 3],
            divisor_override=divisors,
        )

    def _odd(self, dtype: DType, call: dict[str, Any], **odd: Any) -> Samples:
        empty = [self._call((2, 3, 0))["x"], self._call(channels=0)["x"]]
        yield from odd_calls(dtype, call, broad if self.rank == 2 else ops.thorough, x=empty, **odd)

    def _dilations(self) -> Samples:
        options: dict[str, Sequence[Any]] = {
            "padding": [0, 1, "SAME", "VALID"],
            "kernel_size": [2, 3],
            "stride": [1, 2],
            "dilation": [2, [1, 1, 3][-self.rank :]],
        }
        yield from (broad(**self._call(**row)) for row in ops.pairwise(options))
        yield broad(**self._call(kernel_size=2, stride=3, dilation=2, ceil_mode=True))
        yield broad(**self._call(kernel_size=2, stride=1, dilation=2, return_mask=True))

    def _shapes(self, **window: Any) -> Samples:
        formats = self._formats() if "kernel_size" in window or not self.is_max else [OMITTED]
        yield core(**self._call(batch=0, **window))
        yield core(**self._call((1, 1, 1), 1, 1, **window))
        call = self._call(**window)
        yield core(**call | {"x": call["x"].strided})
        for length in (8, 15, 16, 17, 33, 65):
            yield broad(**self._call((2, 3, length), 1, 2, **window))
            yield broad(**self._call((2, 3, 4), 2, length, **window, data_format=formats[-1]))
        mask = {"return_mask": True} if self.is_max else {}
        yield broad(**self._call(self._cube(66_000), 1, 1, normal, **window, **mask))

    def _tiles(self, dtype: DType, **window: Any) -> Samples:
        """Whole blocks of channels and pixels, and more planes or pixels than 16 bits count."""
        tier, pixels = large(dtype), {1: (256,), 2: (16, 16), 3: (4, 8, 8)}[self.rank]
        last = self._formats()[-1] if "kernel_size" in window or not self.is_max else OMITTED
        yield tier(**self._call(pixels, 2, 40, normal, **window))
        yield tier(**self._call((2, 4, 4), 3, 512, normal, **window, data_format=last))
        many = self._call((2, 2, 2), 2, ops.LONG // 2, normal, **window)
        yield from (huge(dtype)(**many).forward_only, ops.thorough(**many))
        yield ops.thorough(**self._call((2, 2, ops.LONG), 1, 2, normal, **window))
        yield ops.thorough(**self._call(self._cube(2**18 + 1), 2, 2, normal, **window))

    def _large_windows(self) -> list[ops.Shape]:
        return [{1: (4096,), 2: (64, 64), 3: (16, 16, 16)}[self.rank], (1, 1, ops.LONG)]

    def _filling(self, extents: ops.Shape, dtype: DType) -> ops.Values:
        if self.is_max:
            return ops.planted(ops.distinct if dtype in ops.WIDE_FLOATS else normal, 30_000, -1)
        return addends(math.prod(extents), dtype)

    def _values(self, dtype: DType, **window: Any) -> Samples:
        ranges = [ops.uniform(-9, -1), ops.integers(0, 1), ops.const(0)]
        ranges += [ops.sprinkled(normal, number) for number in (math.nan, math.inf)]
        if self.is_max:
            yield from self._lowest(dtype, **window)
        elif dtype is DType.FLOAT16:
            ranges += [ops.uniform(40_000, 60_000)]
        for at, values in enumerate(ranges):
            yield (core if at < 2 else broad)(**self._call((3, 4, 18), 1, 2, values, **window))
            if self.is_max:
                yield broad(**self._call((3, 4, 18), 1, 2, values, **window, return_mask=True))

    def _lowest(self, dtype: DType, **window: Any) -> Samples:
        """A running maximum must start from -inf, not from float32's lowest number.

        A kernel that finds no maximum here writes its gradient out of bounds, and may hang until
        the timeout. The forward check shows the same fault for less.
        """
        for values in (ops.edges, ops.const(-ops.FORMATS[dtype].max), ops.const(-math.inf)):
            for return_mask in (OMITTED, True):
                call = self._call((3, 4, 18), 1, 2, values, **window, return_mask=return_mask)
                yield broad(**call).forward_only
                yield ops.thorough(**call)
