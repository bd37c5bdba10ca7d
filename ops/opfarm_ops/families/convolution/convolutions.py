"""conv1d, conv2d and conv3d, and their transposes."""

import math
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import Array
from opfarm_ops.families import layers
from opfarm_ops.families.convolution.samples import Convolutions
from opfarm_ops.families.windows import (
    SAME_LOWER_IS_ONNX_ONLY,
    Slide,
    Windows,
    is_symmetric,
    onnx_pads,
    per_axis,
)


@dataclass(frozen=True)
class _Filters:
    """Grouped weights over windows: a linear map from images to features, channels first."""

    weight: Array
    groups: int
    windows: Windows

    def apply(self, images: Array) -> Array:
        return self.windows.by_images(self._apply, self._channels, images)

    def transpose(self, features: Array) -> Array:
        return self.windows.by_images(self._transpose, self._channels, features)

    def weight_gradient(self, images: Array, features: Array) -> Array:
        parts = self.windows.parts_of(len(images), self._channels)
        return reduce(np.add, (self._weight_gradient(images[at], features[at]) for at in parts))

    @property
    def _channels(self) -> int:
        return int(self.groups * self.weight.shape[1])

    def _apply(self, images: Array) -> Array:
        features = self._matrices() @ self._columns(images)
        return np.asarray(features.reshape(len(images), len(self.weight), *self.windows.counts))

    def _transpose(self, features: Array) -> Array:
        columns = self._matrices().swapaxes(1, 2) @ self._rows(features)
        planes = len(features), self._channels
        return self.windows.scatter(columns.reshape(*planes, *self.windows.positions.shape))

    def _weight_gradient(self, images: Array, features: Array) -> Array:
        products = self._rows(features) @ self._columns(images).swapaxes(2, 3)
        return np.asarray(products.sum(0).reshape(self.weight.shape))

    def _matrices(self) -> Array:
        return self.weight.reshape(self.groups, -1, math.prod(self.weight.shape[1:]))

    def _columns(self, images: Array) -> Array:
        ops.require(images.shape[1] == self._channels, "the input's channels")
        taps, count = self.windows.positions.shape
        shape = len(images), self.groups, self.weight.shape[1] * taps, count
        return self.windows.gather(images).reshape(shape)

    def _rows(self, features: Array) -> Array:
        ops.require(features.shape[1:] == (len(self.weight), *self.windows.counts), "the features")
        rows, count = len(self.weight) // self.groups, math.prod(self.windows.counts)
        return features.reshape(len(features), self.groups, rows, count)


@dataclass(frozen=True)
class _Convolution:
    x: Array
    filters: _Filters
    bias: Array | None
    data_format: str | None
    transposed: bool

    def output(self) -> Array:
        run = self.filters.transpose if self.transposed else self.filters.apply
        out = run(layers.to_first(self.x, self.data_format))
        if self.bias is not None:
            out = out + self.bias.reshape(out.shape[1], *[1] * (out.ndim - 2))
        return layers.from_first(out, self.data_format)

    def gradient(self, wrt: str, dy: Array) -> Array:
        x, dy = layers.to_first(self.x, self.data_format), layers.to_first(dy, self.data_format)
        if wrt == "bias":
            return np.asarray(dy.sum((0, *range(2, dy.ndim))))
        if wrt == "weight":
            return self.filters.weight_gradient(*((dy, x) if self.transposed else (x, dy)))
        run = self.filters.apply if self.transposed else self.filters.transpose
        return layers.from_first(run(dy), self.data_format)


def _convolution(
    x: Array,
    weight: Array,
    bias: Array | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    data_format: str | None = None,
) -> _Convolution:
    extents = layers.extents_of(x.shape, data_format)
    slide = Slide.of(extents, weight.shape[2:], stride, padding, dilation, data_format)
    return _Convolution(x, _Filters(weight, groups, slide.windows()), bias, data_format, False)


def _transposed(
    x: Array,
    weight: Array,
    bias: Array | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    data_format: str | None = None,
    output_padding: Any = 0,
    output_size: int | list[int] | None = None,
) -> _Convolution:
    extents = layers.extents_of(x.shape, data_format)
    slide = Slide.of(extents, weight.shape[2:], stride, padding, dilation, data_format)
    grown = np.add(_least_output(slide), per_axis(output_padding, len(extents))).tolist()
    ops.require(min(grown) > 0, "an output that the padding does not use up")
    sizes = tuple(per_axis(output_size or grown, len(extents)))
    added = np.subtract(sizes, _least_output(slide))
    is_within_a_stride = ((added >= 0) & (added < per_axis(stride, len(extents)))).all()
    ops.require(not output_size or is_within_a_stride, "an output size within one stride")
    # Output padding may leave room for windows that no input element stands for.
    windows = replace(slide, extents=sizes).windows()
    taps = [table[:, :count] for table, count in zip(windows.taps, extents, strict=True)]
    filters = _Filters(weight, groups, replace(windows, taps=taps))
    return _Convolution(x, filters, bias, data_format, True)


def _least_output(slide: Slide) -> list[int]:
    return [
        (extent - 1) * slide.strides[axis]
        + (slide.kernel[axis] - 1) * slide.dilations[axis]
        + 1
        - sum(slide.pads[axis])
        for axis, extent in enumerate(slide.extents)
    ]


def _slide(x: ops.Tensor, weight: ops.Tensor, **given: Any) -> Slide:
    settings = (given[name] for name in ("stride", "padding", "dilation", "data_format"))
    return Slide.of(layers.extents_of(x.shape, given["data_format"]), weight.shape[2:], *settings)


def _extra_output(slide: Slide, **given: Any) -> list[int]:
    if given["output_size"]:
        return list(np.subtract(given["output_size"], _least_output(slide)).tolist())
    return per_axis(given["output_padding"], len(slide.extents))


def _torch(**given: Any) -> str:
    slide = _slide(**given)
    x, padding = "{x}", str([before for before, _ in slide.pads])
    if isinstance(given["padding"], str) and max(slide.strides) == 1:
        padding = repr(given["padding"].lower())
    elif not is_symmetric(slide.pads):
        x, padding = f"F.pad({x}, {[pad for pair in slide.pads[::-1] for pad in pair]})", "0"
    call = f"F.conv{len(slide.extents)}d({x}, weight, bias, stride, {padding}, dilation, groups)"
    return layers.torch_format(call, given["data_format"])


def _torch_transposed(**given: Any) -> str | None:
    slide = _slide(**given)
    if not is_symmetric(slide.pads):
        return None
    pads = f"{[before for before, _ in slide.pads]}, {_extra_output(slide, **given)}"
    function = f"F.conv_transpose{len(slide.extents)}d"
    call = f"{function}({{x}}, weight, bias, stride, {pads}, groups, dilation)"
    return layers.torch_format(call, given["data_format"])


def _onnx(**given: Any) -> str:
    slide, rank = _slide(**given), given["x"].ndim - 2
    # ONNX Runtime refuses automatic padding with dilation.
    if given["padding"] == "SAME" and max(slide.dilations) == 1:
        settings = "auto_pad='SAME_UPPER'"
    elif given["padding"] == "SAME_LOWER":
        settings = "auto_pad='SAME_LOWER'"
    else:
        settings = f"pads={onnx_pads(slide.pads)}"
    settings += f", strides={slide.strides}, dilations={slide.dilations}, group=groups"
    node = "Conv"
    if "output_size" in given:
        node = "ConvTranspose"
        settings += f", output_padding={_extra_output(slide, **given)}"
    call = f"op.{node}({{x}}, weight, bias, {settings})"
    return layers.onnx_format(call, rank + 2, given["data_format"])


def _undilated(dilation: Any, **arguments: Any) -> _Convolution:
    return _convolution(**arguments)


_INPUTS = ("x", "weight", "bias")
_SAME_DROPS_DILATION = ops.Convention(
    "Paddle sets the dilation to 1 under SAME padding, on purpose and for every back end",
    on="paddle",
    when=lambda padding: padding == "SAME",
    reference=layers.reference_of(_undilated),
    gradient=layers.gradients_of(_undilated, _INPUTS),
)


def _op(rank: int, transposed: bool) -> ops.Op:
    model, suffix = (_transposed, "_transpose") if transposed else (_convolution, "")
    # One dimension runs on the kernels of two.
    kernel = f"conv{max(rank, 2)}d{suffix}"
    depthwise = (f"depthwise_{kernel}",) if rank < 3 else ()
    return ops.Op(
        f"conv{rank}d{suffix}",
        layers.reference_of(model),
        partial(Convolutions.samples, Convolutions(rank, transposed)),
        budget=ops.SUMS,
        gradient=layers.gradients_of(model, _INPUTS),
        conventions=[] if transposed else [_SAME_DROPS_DILATION, SAME_LOWER_IS_ONNX_ONLY],
        torch=_torch_transposed if transposed else _torch,
        onnx=_onnx,
        kernels=(kernel, *depthwise),
        aliases=depthwise if rank == 2 else (),
    )


OPS = layers.layer_ops(
    *(_op(rank, transposed) for transposed in (False, True) for rank in (1, 2, 3))
)
