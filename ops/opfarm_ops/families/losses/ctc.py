"""The CTC loss: minus the log of the probability of all alignments of a label sequence."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import log_softmax

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, broad, core, normal, smoke
from opfarm_ops.families.layers import model_op


def _prefixes(logs: Array, symbols: Array) -> Array:
    """(time, state): the log probability of all paths that end there."""
    may_skip = np.append([False, False], symbols[2:] != symbols[:-2])[: len(symbols)]
    table = np.full((len(logs), len(symbols) + 2), -np.inf)
    table[0, 2:4] = logs[0, symbols[:2]]
    for time in range(1, len(logs)):
        last = table[time - 1]
        arrivals = [last[2:], last[1:-1], np.where(may_skip, last[:-2], -np.inf)]
        table[time, 2:] = np.logaddexp.reduce(arrivals) + logs[time, symbols]
    return table[:, 2:]


def _alignment(logits: Array, labels: Array, blank: int) -> tuple[float, Array]:
    """One sequence's loss, and its slope by each logit. With no path, these are inf and NaN."""
    symbols = np.full(2 * len(labels) + 1, blank)
    symbols[1::2] = labels
    logs = log_softmax(logits, axis=1)
    before, after = _prefixes(logs, symbols), _prefixes(logs[::-1], symbols[::-1])[::-1, ::-1]
    total = np.logaddexp.reduce(before[-1, -2:])
    visits = np.exp(before + after - logs[:, symbols] - total)
    return -total, np.exp(logs) - visits @ (symbols[:, None] == np.arange(logits.shape[1]))


@dataclass(frozen=True)
class _Ctc:
    """`logits` is (time, batch, class). Errors are in units of eps."""

    logits: Array
    labels: Array
    input_lengths: Array
    label_lengths: Array
    blank: int = 0
    reduction: str = "mean"
    norm_by_times: bool = False
    zero_infinity: bool = False

    def __post_init__(self) -> None:
        times, batch, classes = self.logits.shape
        lengths = self.input_lengths, self.label_lengths
        ops.require(all(each.shape == (batch,) for each in lengths), "two lengths for a sequence")
        ops.require(self.labels.ndim == 2 and len(self.labels) == batch, "labels for a sequence")
        ops.require(0 < lengths[0].min() <= lengths[0].max() <= times, "steps that are there")
        least = self.reduction == "mean"  # which divides by the number of labels
        ops.require(least <= lengths[1].min(), "a mean needs a label in each sequence")
        ops.require(lengths[1].max() <= self.labels.shape[1], "labels that are there")
        known = set(range(classes))
        ops.require({self.blank} <= known, "a blank that is a class")
        ops.require(set(self.labels.flat) <= known - {self.blank}, "labels of other classes")

    def output(self) -> Array:
        return self._reduced(self._solved[0])

    def error(self, dtype: DType) -> Array:
        return self._reduced(self._log_errors() + len(self.labels) * self._solved[0] / 4)

    def gradient(self, wrt: str, dy: Array) -> Array:
        return np.asarray(self._solved[1] * self._upstream(dy))

    def gradient_error(self, wrt: str, dy: Array, dtype: DType) -> Array:
        """A slope is a difference of two probabilities, and one of them comes from three logs."""
        logs = log_softmax(self.logits, axis=2)
        shares, visits = np.exp(logs), np.abs(np.exp(logs) - self._solved[1])
        sizes = 2 * shares * np.abs(logs) + 2 * self._log_errors()[:, None] * (shares + visits)
        return np.asarray(sizes * np.abs(self._upstream(dy)))

    @cached_property
    def _solved(self) -> tuple[Array, Array]:
        losses, slopes = np.zeros(len(self.labels)), np.zeros(self.logits.shape)
        for at, (steps, count) in enumerate(
            zip(self.input_lengths, self.label_lengths, strict=True)
        ):
            loss, slope = _alignment(self.logits[:steps, at], self.labels[at, :count], self.blank)
            if not (self.zero_infinity and np.isinf(loss)):
                losses[at], slopes[:steps, at] = loss, slope
        return losses, slopes

    def _log_errors(self) -> Array:
        """Each step rounds a log that grows to the size of the loss, and adds a rounded one."""
        return np.asarray(np.sqrt(self.input_lengths) * (self._solved[0] + 8))

    def _weights(self) -> Array:
        is_mean = self.reduction == "mean"
        return 1 / (self.label_lengths * len(self.labels)) if is_mean else np.ones(len(self.labels))

    def _reduced(self, losses: Array) -> Array:
        return losses if self.reduction == "none" else np.asarray(losses @ self._weights())

    def _upstream(self, dy: Array) -> Array:
        steps = self.input_lengths if self.norm_by_times else 1
        return np.asarray(dy * self._weights() / steps)[:, None]


def _call(
    steps: Sequence[int], counts: Sequence[int], classes: int, spread: float = 1, **more: Any
) -> dict[str, Any]:
    first = 0 if more.get("blank") == classes - 1 else 1
    labels = ops.integers(first, first + classes - 2)[len(steps), max(*counts, 1)]
    return {
        "logits": (normal if spread == 1 else normal(0, spread))[max(steps), len(steps), classes],
        "labels": labels.of(DType.INT32),
        "input_lengths": ops.literal(steps, DType.INT64),
        "label_lengths": ops.literal(counts, DType.INT64),
        **more,
    }


def _samples(dtype: DType) -> Samples:
    ragged = [9, 12, 7], [3, 5, 1]
    yield smoke(**_call(*ragged, 6))
    for row in ops.pairwise({"reduction": (OMITTED, "sum", "none"), "blank": (OMITTED, 5)}):
        yield core(**_call(*ragged, 6, **row))
    yield core(**_call(*ragged, 6, reduction="none", norm_by_times=True))
    yield core(**_call([1], [1], 2))
    # With one class beside the blank, each label repeats, and seven steps hold just four.
    yield core(**_call([7, 9], [4, 4], 2, reduction="none"))
    yield core(**_call([5, 4], [0, 2], 4, reduction="none"))
    for zero_infinity in (OMITTED, True):
        yield broad(**_call([6, 9], [4, 4], 2, reduction="none", zero_infinity=zero_infinity))
    yield broad(**_call(*ragged, 6, spread=8, reduction="none"))
    # Some probabilities underflow in float32, though their logs do not.
    yield broad(**_call([20, 20], [4, 2], 5, spread=30, reduction="none"))
    yield from (broad(**_call([8, 6], [3, 2], classes)) for classes in (17, 64, 1025))
    yield broad(**_call([6] * 33, [2] * 33, 5, reduction="none"))
    yield broad(**_call([140, 70], [65, 33], 29, reduction="none"))
    yield ops.thorough(**_call([600, 520], [257, 9], 40, reduction="none"))


OPS = [
    model_op(
        "ctc_loss",
        _Ctc,
        _samples,
        ("logits",),
        "the probabilities of paths are added as logs, one step after another",
        dtypes=ops.WIDE_FLOATS,
        paddle=(
            "F.ctc_loss(logits, labels, input_lengths, label_lengths, blank=blank,"
            " reduction=reduction, norm_by_times=norm_by_times, zero_infinity=zero_infinity)"
        ),
        lite=ops.NO_CALL,
        torch=(
            "F.ctc_loss(F.log_softmax(logits, 2), labels, input_lengths, label_lengths, blank,"
            " reduction, zero_infinity)"
        ),
        conventions=[
            ops.Convention(
                "the losses had no known extent, which the old IR refuses to decompose",
                "paddle:legacy-prim<3",
                may_raise=True,
            ),
            ops.refused(
                "zero_infinity came with Paddle 3.3",
                "paddle<3.3",
                lambda zero_infinity: zero_infinity,
            ),
        ],
        aliases=("warpctc",),
        kernels=("warpctc",),
    )
]
