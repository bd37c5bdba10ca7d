"""The losses that compare an input with a label of the same shape, element by element."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import scipy

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, broad, core, invalid, normal, smoke
from opfarm_ops.families.layers import layer_ops
from opfarm_ops.families.losses.family import (
    CONSTANT_LABELS,
    LOGS,
    REDUCTIONS,
    Losses,
    Rounded,
    loss,
)
from opfarm_ops.families.odd_calls import odd_calls
from opfarm_ops.families.tiling import few_addends, huge, large

Pair = tuple[ops.Values, ops.Values]


@dataclass(frozen=True)
class _Pairs:
    """The cases of one loss. `ranges` are more values for the input and the label.

    `options` are written for a (4, 6) input. A loss that is not `reduced` takes a column of
    inputs and has no `reduction`. `on_request` names further inputs to differentiate, and `odd`
    gives options that no document settles.
    """

    everyday: Pair
    ranges: Sequence[Pair]
    options: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    broadcasts: bool = False
    reduced: bool = True
    extra: ops.Formula | None = None
    on_request: tuple[str, ...] = ()
    odd: Mapping[str, Any] = field(default_factory=dict)

    def samples(self, dtype: DType) -> Samples:
        yield smoke(**self._call((3, 37)))
        yield from self._shapes()
        yield from self._tiles(dtype)
        for at, values in enumerate(self.ranges):
            yield core(**self._call((131,), values, "none"))
            yield broad(**self._call((3,), values, "none"))
            yield broad(**self._call((5, 7), values, REDUCTIONS[at % 2]))
        options = {"reduction": REDUCTIONS if self.reduced else [OMITTED], **self.options}
        for row in ops.pairwise(options):
            sample = core(**self._call((4, 6)) | row)
            yield sample
            for name in (each for each in self.on_request if each in sample.arguments):
                yield replace(sample, tier=broad).gradient_of("input", name)
            if row["reduction"] == "none" or not self.reduced:
                yield from (broad(**self._call((4, 6), each) | row) for each in self.ranges[:2])
        if self.broadcasts:
            yield from self._broadcasts()
        if self.extra:
            yield from self.extra(dtype)
        empty = self._call((0, 3))["label"]
        yield from odd_calls(dtype, self._call((2, 3)), label=[empty], **self.odd)
        yield invalid(**self._call((2, 3)) | {"label": self._call((2, 4))["label"]})

    def _call(
        self, shape: ops.Shape, values: Pair | None = None, reduction: str = OMITTED
    ) -> dict[str, Any]:
        inputs, labels = values or self.everyday
        if not self.reduced:
            shape, reduction = (math.prod(shape), 1), OMITTED
        return {"input": inputs[shape], "label": labels[shape], "reduction": reduction}

    def _shapes(self) -> Samples:
        for reduction in REDUCTIONS:
            yield from (core(**self._call(shape, None, reduction)) for shape in ((), (0, 3)))
            yield broad(**self._call(ops.HIGH_RANK[0], None, reduction))
            yield broad(**self._call((1,), None, reduction))
        for at, length in enumerate(ops.LENGTHS):
            yield broad(**self._call((length,), None, REDUCTIONS[at % 3]))
        yield broad(**self._call((ops.LONG,)))
        yield broad(**self._call((2500, 2), None, "sum"))
        call = self._call((5, 7), None, "none")
        yield from (core(**call | {name: call[name].strided}) for name in ("input", "label"))

    def _tiles(self, dtype: DType) -> Samples:
        for at, size in enumerate(ops.TILE_MULTIPLES):
            tier = ops.thorough if at % 2 else large(dtype)
            yield tier(**self._call((size,), None, "none"))
            yield tier(**self._call((size,), self._sparse(size, dtype), REDUCTIONS[at // 2 % 2]))
        call = self._call((ops.MILLION,), self._sparse(ops.MILLION, dtype), "sum")
        yield huge(dtype)(**call).forward_only
        yield ops.thorough(**self._call((ops.MILLION,), None, "none"))

    def _sparse(self, size: int, dtype: DType) -> Pair:
        """A loss of a difference can be zero nearly everywhere, so that each term counts."""
        if self.everyday != (normal, normal):
            return self.everyday
        return few_addends(size, dtype), ops.const(0)

    def _broadcasts(self) -> Samples:
        inputs, labels = self.everyday
        for at, shapes in enumerate(ops.BROADCASTS[:4]):
            for left, right in (shapes, shapes[::-1]):
                yield broad(input=inputs[left], label=labels[right], reduction=REDUCTIONS[at % 3])


def _by_difference(values: Array, slopes: Array, reduction: str) -> Losses:
    both = {"input": Rounded(slopes), "label": Rounded(-slopes)}
    return Losses(Rounded(np.asarray(values)), both, reduction)


def _squared(input: Array, label: Array, reduction: str = "mean") -> Losses:
    return _by_difference(np.square(input - label), 2 * (input - label), reduction)


def _absolute(input: Array, label: Array, reduction: str = "mean") -> Losses:
    return _by_difference(np.abs(input - label), np.sign(input - label), reduction)


def _huber(
    input: Array, label: Array, reduction: str = "mean", delta: float = 1.0, is_huber: bool = True
) -> Losses:
    ops.require(input.shape == label.shape, "equal shapes")
    gap, unit = np.abs(input - label), 1 if is_huber else delta
    values = np.where(gap <= delta, gap * gap / 2, delta * (gap - delta / 2))
    return _by_difference(values / unit, np.clip(input - label, -delta, delta) / unit, reduction)


def _weights(weight: Array | None, input: Array, label: Array) -> Array:
    ops.require(input.shape == label.shape, "equal shapes")
    return np.broadcast_to(1.0 if weight is None else weight, input.shape)


def _binary(
    input: Array, label: Array, weight: Array | None = None, reduction: str = "mean"
) -> Losses:
    """Paddle and torch both stop the logarithms at -100, and the slope's divisor at 1e-12."""
    weights = _weights(weight, input, label)
    hit, miss = np.maximum(np.log(input), -100), np.maximum(np.log1p(-input), -100)
    unweighted = -(label * hit + (1 - label) * miss)
    values = weights * unweighted
    divisor = np.maximum(input * (1 - input), 1e-12)
    slopes = weights * (input - label) / divisor

    def slope_error(dtype: DType) -> Array:
        # The slope may be taken as the difference of the two logarithms' slopes.
        sides = np.abs(weights) * (label * (1 - input) + (1 - label) * input) / divisor
        return np.asarray(sides * (2 + (divisor == 1e-12) * ops.single_precision(dtype)))

    each = Rounded(values, lambda _: np.abs(weights) + 2 * np.abs(values))
    by_input = {
        "input": Rounded(slopes, slope_error),
        "label": Rounded(weights * (miss - hit), lambda _: 2 * weights * (1 - hit - miss)),
        "weight": Rounded(unweighted, lambda _: 1),
    }
    return Losses(each, by_input, reduction)


def _with_logits(
    input: Array,
    label: Array,
    weight: Array | None = None,
    reduction: str = "mean",
    pos_weight: Array | None = None,
) -> Losses:
    weights = _weights(weight, input, label)
    gains = _weights(pos_weight, input, label)
    hits, misses = label * gains, 1 - label
    hit, miss = np.logaddexp(0, -input), np.logaddexp(0, input)
    unweighted = hits * hit + misses * miss
    values = weights * unweighted
    slopes = weights * (misses * scipy.special.expit(input) - hits * scipy.special.expit(-input))
    sizes = 2 * np.abs(weights) * (1 + hits)
    each = Rounded(values, lambda _: sizes * (1 + np.abs(input)))
    by_input = {
        "input": Rounded(slopes, lambda _: sizes),
        "label": Rounded(
            weights * (gains * hit - miss),
            lambda _: 2 * weights * (1 + gains) * (1 + np.abs(input)),
        ),
        "weight": Rounded(unweighted, lambda _: 2 * (1 + hits) * (1 + np.abs(input))),
    }
    return Losses(each, by_input, reduction)


def _divergence(
    input: Array, label: Array, reduction: str = "mean", log_target: bool = False
) -> Losses:
    ops.require(input.shape == label.shape, "equal shapes")
    ops.require(log_target or not (label < 0).any(), "shares that are not negative")
    shares, logs = (np.exp(label), label) if log_target else (label, np.log(label))
    values = np.where(shares == 0, 0 * input, shares * (logs - input))
    sizes = np.where(shares == 0, 0, 3 * shares * (np.abs(logs) + np.abs(input)))
    unit = shares if log_target else 1
    by_label = Rounded(
        unit * (logs - input + 1), lambda _: 3 * unit * (np.abs(logs) + np.abs(input) + 1)
    )
    slopes = {"input": Rounded(-shares), "label": by_label}
    return Losses(Rounded(values, lambda _: sizes), slopes, reduction)


def _log_loss(input: Array, label: Array, epsilon: float = 1e-4) -> Losses:
    ops.require(input.shape == label.shape and input.shape[1:] == (1,), "two columns")
    hit, miss = input + epsilon, 1 - input + epsilon
    values = -label * np.log(hit) - (1 - label) * np.log(miss)
    up, down = (1 - label) / miss, label / hit

    def error(dtype: DType) -> Array:
        """Relative, of `hit` and `miss`. `epsilon` is a float32 attribute."""
        return np.asarray(2 + ops.single_precision(dtype) * epsilon / np.minimum(hit, miss))

    slopes = Rounded(up - down, lambda dtype: (up + down) * error(dtype))
    return Losses(Rounded(values, error), {"input": slopes}, "none")


def _near_the_ends(dtype: DType) -> Samples:
    form = ops.FORMATS[dtype]
    inputs = ops.among(form.tiny, form.eps, 1 - form.eps, 1 - form.eps / 2)
    yield core(input=inputs[35], label=ops.among(0, 0.25, 1)[35], reduction="none")


def _log_targets(dtype: DType) -> Samples:
    for reduction in (*REDUCTIONS, "batchmean"):
        sample = core(input=LOGS[4, 17], label=LOGS[4, 17], reduction=reduction, log_target=True)
        yield from (sample, sample.gradient_of("label"))
    for shape in ((), (5,), (2, 3, 4)):
        yield broad(input=LOGS[shape], label=_SHARES[shape], reduction="batchmean")


def _samples(*fields: Any, **more: Any) -> ops.Formula:
    return partial(_Pairs.samples, _Pairs(*fields, **more))


_SHARES, _HARD = ops.uniform(0.02, 0.98), ops.integers(0, 1)
_NAN, _INF = (ops.planted(normal, number, -1) for number in (math.nan, math.inf))
# Ties and the knee of the Huber loss; near-equal numbers; many magnitudes.
_DIFFERENCES: list[Pair] = [
    (ops.steps(0.25, 3), ops.steps(0.5, 1)),
    (normal(1000, 1), normal(1000, 1)),
    (ops.magnitudes(-12, 5), ops.magnitudes(-12, 5)),
    (_NAN, normal),
    (normal, _INF),
]
_WEIGHTS: list[ops.Tensor] = [
    OMITTED,
    ops.sprinkled(ops.positive, 0)[4, 6],
    ops.positive[6],
    ops.positive[4, 1],
]
_LABEL_AND_WEIGHT = ("label", "weight")
_CONSTANT_WEIGHTS = ops.refused(
    "torch has no derivative for the weight", "torch", lambda wrt: "weight" in wrt
)

_symmetric_loss = partial(loss, inputs=("input", "label"))
OPS = layer_ops(
    _symmetric_loss(
        "mse_loss",
        _squared,
        _samples((normal, normal), _DIFFERENCES, broadcasts=True),
        kernels=("subtract", "square", "mean"),
        aliases=("square_error_cost",),
    ),
    _symmetric_loss(
        "l1_loss",
        _absolute,
        _samples((normal, normal), _DIFFERENCES, broadcasts=True),
        kernels=("subtract", "abs", "mean_all"),
    ),
    _symmetric_loss(
        "smooth_l1_loss",
        _huber,
        _samples(
            (normal, normal),
            _DIFFERENCES,
            {"delta": [OMITTED, 0.25, 2.5], "is_huber": [OMITTED, False]},
            odd={"delta": [0.0, -1.0, math.inf]},
        ),
        paddle="F.smooth_l1_loss(input, label, reduction, delta=delta, is_huber=is_huber)",
        torch=lambda is_huber: (
            "F.huber_loss(input, label, reduction, delta)"
            if is_huber
            else "F.smooth_l1_loss(input, label, reduction=reduction, beta=delta)"
        ),
        kernels=("huber_loss",),
        aliases=("huber_loss",),
    ),
    loss(
        "binary_cross_entropy",
        _binary,
        _samples(
            (_SHARES, _SHARES),
            [(_SHARES, _HARD), (ops.among(0, 0.5, 1), ops.among(0, 0.5, 1))],
            {"weight": _WEIGHTS},
            extra=_near_the_ends,
            on_request=_LABEL_AND_WEIGHT,
            odd={"input": [normal(0, 3)[2, 3], _NAN[2, 3]], "weight": [ops.positive[5]]},
        ),
        on_request=_LABEL_AND_WEIGHT,
        conventions=[
            CONSTANT_LABELS,
            _CONSTANT_WEIGHTS,
            ops.Convention(
                "at 0 and 1 there is no derivative; float16 and prim lack the 1e-12 guard",
                when=lambda dtype, target: (
                    dtype is DType.FLOAT16 or ops.mode_named(target.mode).only_if_decomposed
                ),
                unspecified_gradient=lambda input: input * (1 - input) <= 1e-12,
            ),
        ],
        torch="F.binary_cross_entropy(input, label, weight, reduction=reduction)",
        kernels=("bce_loss",),
        aliases=("bce_loss",),
    ),
    loss(
        "binary_cross_entropy_with_logits",
        _with_logits,
        _samples(
            (normal(0, 2), _SHARES),
            [
                (ops.uniform(-120, 120), _HARD),
                (ops.integers(-1, 1), ops.among(0, 0.5, 1)),
                (ops.uniform(-1000, 1000), _SHARES),
                (_NAN, _SHARES),
            ],
            {"weight": _WEIGHTS[:3], "pos_weight": [OMITTED, ops.positive[6], ops.positive[4, 6]]},
            on_request=_LABEL_AND_WEIGHT,
            odd={"pos_weight": [ops.positive[0], ops.positive[5]]},
        ),
        on_request=_LABEL_AND_WEIGHT,
        conventions=[CONSTANT_LABELS, _CONSTANT_WEIGHTS],
        torch=(
            "F.binary_cross_entropy_with_logits(input, label, weight, reduction=reduction, "
            "pos_weight=pos_weight)"
        ),
        kernels=("sigmoid_cross_entropy_with_logits",),
        aliases=("sigmoid_cross_entropy_with_logits",),
    ),
    loss(
        "kl_div",
        _divergence,
        _samples(
            (LOGS, _SHARES),
            [
                (LOGS, ops.sprinkled(_SHARES, 0, 1)),
                (ops.uniform(-200, 0), ops.uniform(0, 0.001)),
                (_NAN, _SHARES),
                (LOGS, ops.planted(_SHARES, math.nan, 0)),
            ],
            extra=_log_targets,
            on_request=("label",),
        ),
        on_request=("label",),
        conventions=[CONSTANT_LABELS],
        kernels=("kldiv_loss",),
        aliases=("kldiv_loss",),
    ),
    loss(
        "log_loss",
        _log_loss,
        _samples(
            (_SHARES, _HARD),
            [(ops.among(0, 0.5, 1), ops.among(0, 0.5, 1)), (_SHARES, _SHARES)],
            {"epsilon": [OMITTED, 0.125]},
            reduced=False,
        ),
        torch=ops.NO_CALL,
    ),
    torch_keywords=True,
)
