"""Ops on boxes, which are rows of (left, top, right, bottom): nms, box_coder and prior_box."""

import math
from collections.abc import Iterator, Sequence
from functools import wraps
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, Tensor, broad, core, normal, smoke

_DECODE = "decode_center_size"


@ops.values()
def corners(draw: ops.Draw, low: int, high: int, longest: int) -> Array:
    """Boxes in eighths of a pixel. Each starts from `low` to `high`, and no side is empty."""
    count = -(-draw.size // 4)
    starts = draw.integers(8 * low, 8 * high, 2 * count).reshape(count, 2)
    sides = draw.integers(1, 8 * longest, 2 * count).reshape(count, 2)
    return np.asarray(np.hstack([starts, starts + sides]).ravel()[: draw.size] / 8)


def sides_of(boxes: Array) -> Array:
    """Widths and heights."""
    ops.require(boxes.ndim == 2 and boxes.shape[1] == 4, "four numbers for each box")
    sides = boxes[:, 2:] - boxes[:, :2]
    ops.require((sides > 0).all(), "boxes with an area")
    return np.asarray(sides)


def _nms(
    boxes: Array,
    iou_threshold: float = 0.3,
    scores: Array | None = None,
    category_idxs: Array | None = None,
    categories: Sequence[int] | None = None,
    top_k: int | None = None,
) -> Array:
    areas = sides_of(boxes).prod(1)
    ranks = np.arange(len(boxes)) if scores is None else -scores
    groups = np.zeros(len(boxes)) if category_idxs is None else category_idxs
    ops.require(ranks.shape == groups.shape == np.unique(ranks).shape == areas.shape, "one order")
    ops.require(category_idxs is None or {*groups} <= {*(categories or ())}, "listed categories")
    kept: list[int] = []
    for at in np.argsort(ranks):
        common = np.minimum(boxes[kept, 2:], boxes[at, 2:]) - np.maximum(
            boxes[kept, :2], boxes[at, :2]
        )
        shared = np.maximum(common, 0).prod(1)
        overlaps = shared / (areas[kept] + areas[at] - shared) > iou_threshold
        if not (overlaps & (groups[kept] == groups[at])).any():
            kept.append(at)
    return np.array(kept[:top_k], np.int64)


def _nms_samples() -> Samples:
    crowded = corners(0, 4, 8)
    yield smoke(boxes=crowded[37, 4], scores=ops.distinct[37])
    for threshold in (OMITTED, 0.0, 0.5, 1.0):
        yield core(boxes=crowded[20, 4], iou_threshold=threshold)
        yield broad(boxes=crowded[20, 4], iou_threshold=threshold, scores=ops.distinct[20])
    # An overlap of just the threshold suppresses nothing.
    yield core(boxes=ops.literal([[0, 0, 2, 2], [0, 0, 2, 1], [0, 0, 2, 2]]), iou_threshold=0.5)
    scored = {"boxes": crowded[40, 4], "scores": ops.distinct[40]}
    for top_k in (OMITTED, 3):
        yield broad(**scored, category_idxs=ops.index(3)[40], categories=[0, 1, 2], top_k=top_k)
    yield broad(**scored, top_k=3)
    # Kernels keep one bit for each box, in words of 64.
    yield from (broad(boxes=corners(0, 12, 10)[n, 4]) for n in (0, 1, 63, 64, 65, 129, 1025))


def _onnx_nms(scores: Tensor | None, top_k: int | None) -> str | None:
    inputs = "op.Unsqueeze(boxes, np.array([0])), op.Unsqueeze(scores, np.array([0, 1]))"
    limits = f"np.array([{top_k or ops.INT32_MAX}]), np.array([iou_threshold], 'float32')"
    call = f"op.Gather(op.NonMaxSuppression({inputs}, {limits}), np.array(2), axis=1)"
    return call if scores else None


def _coded(
    prior_box: Array,
    prior_box_var: Any,
    target_box: Array,
    code_type: str = "encode_center_size",
    box_normalized: bool = True,
    axis: int = 0,
) -> tuple[Array, Array]:
    """The output, and the size of the terms that it is made of."""
    pixel = 0 if box_normalized else 1
    sides = sides_of(prior_box) + pixel
    centres = prior_box[:, :2] + sides / 2
    is_own = isinstance(prior_box_var, np.ndarray)
    ops.require(not is_own or prior_box_var.shape == prior_box.shape, "variances for each prior")
    spreads = np.broadcast_to(1.0 if prior_box_var is None else prior_box_var, prior_box.shape)
    if code_type != _DECODE:
        middles = (target_box[:, None, :2] + target_box[:, None, 2:]) / 2
        logs = np.log((sides_of(target_box)[:, None] + pixel) / sides)
        coded = np.concatenate([(middles - centres) / sides, logs], 2)
        sizes = np.concatenate([(np.abs(middles) + np.abs(centres)) / sides, 1 + np.abs(logs)], 2)
        return coded / spreads, 2 * sizes / spreads
    fits = target_box.ndim == 3 and target_box.shape[1 - axis :: 1 + axis] == prior_box.shape
    ops.require(fits, "a prior box for each place along the axis")
    sides, centres, spreads = (np.expand_dims(each, axis) for each in (sides, centres, spreads))
    shifts, logs = np.split(spreads * target_box, 2, axis=2)
    middles, halves = centres + shifts * sides, np.exp(logs) * sides / 2
    sizes = np.abs(centres) + np.abs(shifts) * sides + halves * (2 + np.abs(logs)) + pixel
    return np.concatenate([middles - halves, middles + halves - pixel], 2), 2 * np.tile(sizes, 2)


def _coder_samples(dtype: DType) -> Samples:
    boxes, listed = corners(-4, 4, 8), [0.125, 0.25, 0.5, 0.75]

    def call(rows: int, priors: int, spread: Any, axis: Any = None, **more: Any) -> dict[str, Any]:
        spread = ops.uniform(0.1, 1)[priors, 4] if spread is OMITTED else spread
        given = {"prior_box": boxes[priors, 4], "prior_box_var": spread}
        if axis is None:
            return given | {"target_box": boxes[rows, 4], **more}
        target = normal[priors, rows, 4] if axis == 1 else normal[rows, priors, 4]
        return given | {"target_box": target, "code_type": _DECODE, "axis": axis, **more}

    yield smoke(**call(5, 7, OMITTED))
    for axis in (None, OMITTED, 1):
        for spread in (OMITTED, listed):
            yield from (
                core(**call(3, 5, spread, axis, box_normalized=n)) for n in (OMITTED, False)
            )
        yield from (broad(**call(*counts, OMITTED, axis)) for counts in ((1, 1), (4, 4), (17, 257)))
    if dtype is DType.FLOAT32:
        yield broad(**call(3, 5, None))
    yield broad(**call(0, 5, listed))


def _prior_sides(
    min_sizes: Any, max_sizes: Any, aspect_ratios: Any, flip: bool, largest_second: bool
) -> Iterator[tuple[float, float]]:
    given = np.ravel(aspect_ratios).tolist()
    ratios = dict.fromkeys([1, *(r for each in given for r in (each, 1 / each)[: 1 + flip])])
    least = np.ravel(min_sizes)
    for size, most in zip(least, max_sizes or [None] * len(least), strict=True):
        sides = [(size * math.sqrt(ratio), size / math.sqrt(ratio)) for ratio in ratios]
        if most:
            sides.insert(1 if largest_second else len(sides), (math.sqrt(size * most),) * 2)
        yield from sides


def _prior_box(
    input: Array,
    image: Array,
    min_sizes: Any,
    max_sizes: Any = None,
    aspect_ratios: Any = (1.0,),
    variance: Any = (0.1, 0.1, 0.2, 0.2),
    flip: bool = False,
    clip: bool = False,
    steps: Any = (0.0, 0.0),
    offset: float = 0.5,
    min_max_aspect_ratios_order: bool = False,
) -> list[Array]:
    ops.require(input.ndim == image.ndim == 4 and input.size and image.size, "two images")
    cells, pixels = np.array(input.shape[:1:-1]), np.array(image.shape[:1:-1])
    places = np.stack(np.meshgrid(*map(np.arange, cells)), axis=-1)[:, :, None]
    centres = (places + offset) * (steps if all(steps) else pixels / cells)
    sizes = min_sizes, max_sizes, aspect_ratios, flip, min_max_aspect_ratios_order
    halves = np.array(list(_prior_sides(*sizes))) / 2
    boxes = np.concatenate([(centres - halves) / pixels, (centres + halves) / pixels], axis=3)
    return [np.clip(boxes, 0, 1) if clip else boxes, np.broadcast_to(variance, boxes.shape)]


def _prior_samples() -> Samples:
    images = {"input": normal[1, 2, 3, 5], "image": normal[1, 1, 24, 35]}
    yield smoke(**images, min_sizes=[4.0, 9.0], aspect_ratios=[2.0])
    options: dict[str, list[Any]] = {
        "max_sizes": [OMITTED, [7.0, 30.0]],
        "aspect_ratios": [OMITTED, [2.0, 3.0], [0.5, 1.0, 2.0]],
        "flip": [OMITTED, True],
        "clip": [OMITTED, True],
        "steps": [OMITTED, [6.0, 7.5], [0.0, 4.0]],
        "min_max_aspect_ratios_order": [OMITTED, True],
    }
    yield from (core(**images, min_sizes=[4.0, 9.0], **row) for row in ops.pairwise(options))
    yield core(**images, min_sizes=6.0, offset=0.25, variance=[0.5, 0.25, 1.0, 2.0])
    for cells in ((1, 1), (38, 33)):
        yield broad(input=normal[2, 1, *cells], image=normal[2, 1, 40, 60], min_sizes=[8.0])


def _prior_error(out: list[Array], dtype: DType) -> list[Any]:
    rounding = max(1, ops.single_precision(dtype))
    return [2 * rounding * max(1, np.abs(out[0]).max()), rounding * out[1]]


_WITH_FLOAT16 = (DType.FLOAT16, *ops.WIDE_FLOATS)
OPS = ops.with_calls(
    ops.Op(
        "nms",
        _nms,
        _nms_samples,
        dtypes=ops.WIDE_FLOATS,
        budget=ops.EXACT,
        conventions=[
            ops.Convention(
                "the kept indices have no known number, which the old IR refuses to decompose",
                "paddle:legacy-prim",
                lambda scores: scores is not None,
                may_raise=True,
            )
        ],
        lite=ops.NO_CALL,
        torch=ops.NO_CALL,
        onnx=_onnx_nms,
    ),
    ops.Op(
        "box_coder",
        wraps(_coded)(lambda **given: _coded(**given)[0]),
        _coder_samples,
        dtypes=_WITH_FLOAT16,
        budget=ops.Budget(
            scale=lambda **given: _coded(**given)[1], reason="centres and sides cancel"
        ),
        torch=ops.NO_CALL,
    ),
    ops.Op(
        "prior_box",
        _prior_box,
        _prior_samples,
        dtypes=_WITH_FLOAT16,
        budget=ops.Budget(
            scale=_prior_error,
            reason="a centre and a side cancel, and the attributes are float32 in any dtype",
        ),
        torch=ops.NO_CALL,
    ),
    paddle="paddle.vision.ops",
)
