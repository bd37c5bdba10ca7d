"""The cases of the losses over a class axis."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, broad, core, invalid, normal, smoke
from opfarm_ops.families.logits import logit_ranges, peaks
from opfarm_ops.families.losses.family import LOGS, REDUCTIONS
from opfarm_ops.families.odd_calls import odd_calls
from opfarm_ops.families.tiling import huge, large, tiled_rows

Call = dict[str, Any]


@ops.values()
def shares(draw: ops.Draw, axis: int) -> Array:
    """Sixteenths that add up to exactly one along `axis`, in any dtype. Some are zero."""
    rows = np.moveaxis(np.zeros(draw.shape), axis, -1)
    counts = np.zeros((draw.size // rows.shape[-1], rows.shape[-1]))
    picks = draw.integers(0, rows.shape[-1] - 1, 16 * len(counts)).reshape(-1, 16)
    np.add.at(counts, (np.arange(len(counts))[:, None], picks), 1 / 16)
    return np.moveaxis(counts.reshape(rows.shape), -1, axis).ravel()


def _call(
    shape: ops.Shape,
    scores: ops.Values = normal,
    *,
    axis: int = OMITTED,
    labels: str | ops.Values = "flat",
    weighted: bool = False,
    **attributes: Any,
) -> Call:
    """`labels` are "flat", "kept" with an axis of one, "int32", "soft", or these flat values."""
    at = (-1 if axis is OMITTED else axis) % len(shape)
    classes = shape[at]
    rows = (*shape[:at], *[1] * (labels == "kept"), *shape[at + 1 :])
    label = (labels if isinstance(labels, ops.Values) else ops.index(classes))[rows]
    label = label.of(DType.INT32 if labels == "int32" else DType.INT64)
    call = {"input": scores[shape], "label": label, "axis": axis, **attributes}
    if labels == "soft":
        call |= {"label": shares(at)[shape], "soft_label": True}
    return call | ({"weight": ops.sprinkled(ops.positive, 0)[classes]} if weighted else {})


def _sizes(call: Callable[..., Call], dtype: DType, **unreduced: str) -> Samples:
    """Counts of classes and of rows."""
    for at, length in enumerate(ops.LENGTHS):
        yield broad(**call((3, length)))
        if at % 3 == 0:
            yield broad(**call((length, 5)))
    yield broad(**call((1, ops.LONG), normal(0, 0.01)))
    yield broad(**call((5000, 3)))
    for tier, rows, classes in tiled_rows(dtype):
        yield tier(**call((rows, classes), peaks(classes), **unreduced))
    yield large(dtype)(**call((15 * 2048, 4)))
    yield huge(dtype)(**call((33, 32_000), peaks(32_000), **unreduced)).forward_only
    plain = call((5, 7))
    yield core(**plain | {"input": plain["input"].strided, "label": plain["label"].strided})
    yield from odd_calls(dtype, plain, input=[normal[5, 0], normal[()]])
    yield invalid(**plain | {"label": call((4, 7))["label"]})


def _logits(call: Callable[..., Call], dtype: DType) -> Samples:
    for at, scores in enumerate([*logit_ranges(dtype), ops.planted(normal, math.nan, 1)]):
        yield (core if at < 2 else broad)(**call((7, 37), scores))
        yield broad(**call((9, 2), scores))
        if at < 4:
            yield broad(**call((2, 5, 3), scores, axis=1, labels="soft"))
    yield broad(**call((7, 37), ops.sprinkled(normal, -math.inf)))


def _ignoring(call: Callable[..., Call], shape: ops.Shape) -> Samples:
    """The index to ignore is the default, a class, zero, or past the classes; then every label."""
    for weighted in (False, True):
        for ignored in (-100, 2, 0, 255):
            labels = ops.sprinkled(ops.index(5), ignored, ignored)
            settings = {
                "ignore_index": OMITTED if ignored == -100 else ignored,
                "weighted": weighted,
            }
            for reduction in REDUCTIONS:
                tier = core if reduction is OMITTED and ignored in (2, -100) else broad
                yield tier(**call(shape, labels=labels, reduction=reduction, **settings))
        yield broad(**call(shape, ignore_index=ops.INT32_MAX, weighted=weighted))
        yield broad(**call(shape, labels=ops.const(2), ignore_index=2, weighted=weighted))


def cross_entropy(dtype: DType) -> Samples:
    yield smoke(**_call((6, 37)))
    options: dict[str, Any] = {
        "labels": ["flat", "kept", "int32", "soft"],
        "axis": [OMITTED, 0, 1],
        "reduction": REDUCTIONS,
        "weighted": [False, True],
    }
    yield from (core(**_call((3, 4, 5), **row)) for row in ops.pairwise(options))
    for reduction in REDUCTIONS:
        yield core(**_call((0, 3), reduction=reduction))
        yield broad(**_call((5,), reduction=reduction))
        yield broad(**_call((2, 4, 3, 5), axis=1, reduction=reduction, weighted=True))
    for labels in ("flat", "soft"):
        for axis in (OMITTED, 1):
            tier = core if axis is OMITTED else broad
            settings: Call = {"labels": labels, "axis": axis}
            yield tier(**_call((3, 4, 8), **settings, label_smoothing=0.25))
            yield tier(**_call((3, 4, 5), ops.uniform(0.01, 1), **settings, use_softmax=False))
    yield broad(**_call((6, 4), label_smoothing=0.5, weighted=True, reduction="none"))
    yield broad(**_call((9, 4), ops.uniform(0.01, 1), use_softmax=False, ignore_index=1))
    for reduction in REDUCTIONS:
        soft = _call((3, 4, 5), labels="soft", axis=1, reduction=reduction)
        yield broad(**soft).gradient_of("input", "label")
        yield broad(**soft, label_smoothing=0.25).gradient_of("label")
    yield broad(**_call((6, 4), label_smoothing=1.0))
    yield from odd_calls(dtype, _call((6, 4)), axis=[2], label_smoothing=[-0.5, 2.0])
    yield from _ignoring(_call, (12, 5))
    yield broad(**_call((4, 5, 3), axis=1, ignore_index=2, weighted=True))
    yield from _sizes(_call, dtype, reduction="none")
    yield from _logits(lambda *given, **more: _call(*given, reduction="none", **more), dtype)


def fused(dtype: DType) -> Samples:
    def call(*given: Any, labels: str = "kept", **more: Any) -> Call:
        return _call(*given, labels=labels, **more)

    yield smoke(**call((6, 37)))
    for labels in ("kept", "soft"):
        for axis in (OMITTED, 0, 1):
            yield core(**call((3, 4, 5), labels=labels, axis=axis))
            yield core(
                **call((3, 4, 5), labels=labels, axis=axis, return_softmax=True)
            ).forward_only
        yield from (core(**call(shape, labels=labels)) for shape in ((5,), (3, 1), (0, 3)))
    yield from (
        core(**call((6, 37), labels=each, numeric_stable_mode=False)) for each in ("kept", "soft")
    )
    yield from (core(**call((4, 3, 5), ignore_index=1, axis=axis)) for axis in (OMITTED, 1))
    yield from _sizes(call, dtype)
    yield from _logits(call, dtype)


def likelihoods(dtype: DType) -> Samples:
    def call(shape: ops.Shape, scores: ops.Values = LOGS, **more: Any) -> Call:
        return _call(shape, scores, axis=1, **more) | {"axis": OMITTED}

    yield smoke(**call((6, 37)))
    for shape in ((4, 5), (2, 5, 3), (2, 5, 3, 4), (2, 5, 2, 1, 3), (0, 5)):
        for at, reduction in enumerate(REDUCTIONS):
            yield (core if at == 0 else broad)(**call(shape, reduction=reduction))
            yield (core if at == 2 else broad)(**call(shape, reduction=reduction, weighted=True))
    yield from odd_calls(dtype, call((6, 4)), weight=[ops.positive[0], ops.positive[2]])
    yield from _ignoring(call, (12, 5))
    yield from _ignoring(call, (2, 5, 2, 4))
    yield from _sizes(call, dtype, reduction="none")
    for number in (-math.inf, math.nan):
        yield core(**call((9, 5), ops.sprinkled(LOGS, number), reduction="none"))


def smoothings(dtype: DType) -> Samples:
    yield smoke(label=shares(-1)[3, 37])
    for shape in ((5,), (4, 1), (2, 3, 4), (0, 3)):
        for epsilon in (OMITTED, 0.75):
            yield core(label=ops.integers(0, 1)[shape], epsilon=epsilon)
            yield core(
                label=shares(-1)[shape], prior_dist=shares(-1)[1, shape[-1]], epsilon=epsilon
            )
    yield from (core(label=shares(-1)[3, 5], epsilon=epsilon) for epsilon in (0.0, 1.0))
    yield core(label=shares(-1)[5, 7].strided)
    yield from odd_calls(
        dtype,
        {"label": shares(-1)[3, 5]},
        label=[normal[()], normal[3, 0]],
        prior_dist=[normal[0], normal[1, 2]],
    )
    for rows, classes in ((40, 512), (960, 64)):
        prior = shares(-1)[1, classes]
        yield large(dtype)(label=ops.integers(0, 1)[rows, classes], prior_dist=prior)
    yield from (
        broad(label=ops.integers(0, 1)[2, length]) for length in (*ops.LENGTHS, ops.LONG // 2)
    )
