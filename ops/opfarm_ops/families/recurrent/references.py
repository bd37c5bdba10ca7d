"""The recurrences. Each function gives its results, and the function that takes their gradients."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from typing import Any, TypeAlias

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import Array, DType
from opfarm_ops.families.recurrent.estimates import Estimate, joined, stacked

# `h`, and an LSTM's `c`.
States: TypeAlias = list[Estimate]
# From the new states' gradients to those of the two projections, and of the old states apart from
# their way through the second projection.
StepBackward: TypeAlias = Callable[[States], tuple[Estimate, Estimate, States]]
# It takes the projections of `x` and of `h`, and the old states.
Step: TypeAlias = Callable[[Estimate, Estimate, States], tuple[States, StepBackward]]


def _through_sigmoid(gradient: Estimate, out: Estimate) -> Estimate:
    return gradient * out * out.complement()


def _through_tanh(gradient: Estimate, out: Estimate) -> Estimate:
    return gradient * (out * out).complement()


def _zeros(like: Estimate) -> Estimate:
    return Estimate.exact(np.zeros(like.value.shape), like.dtype)


def _simple_step(is_relu: bool) -> Step:
    def step(of_x: Estimate, of_h: Estimate, _: States) -> tuple[States, StepBackward]:
        total = of_x + of_h
        h = total.relu() if is_relu else total.tanh()

        def backward(dnew: States) -> tuple[Estimate, Estimate, States]:
            dtotal = dnew[0] * total.is_positive() if is_relu else _through_tanh(dnew[0], h)
            return dtotal, dtotal, [_zeros(h)]

        return [h], backward

    return step


def _lstm_step(of_x: Estimate, of_h: Estimate, old: States) -> tuple[States, StepBackward]:
    i, f, g, o = (of_x + of_h).split(4)
    i, f, g, o = i.sigmoid(), f.sigmoid(), g.tanh(), o.sigmoid()
    c = f * old[1] + i * g
    squashed = c.tanh()

    def backward(dnew: States) -> tuple[Estimate, Estimate, States]:
        dc = dnew[1] + _through_tanh(dnew[0] * o, squashed)
        di, df = _through_sigmoid(dc * g, i), _through_sigmoid(dc * old[1], f)
        dgates = joined([di, df, _through_tanh(dc * i, g), _through_sigmoid(dnew[0] * squashed, o)])
        return dgates, dgates, [_zeros(c), dc * f]

    return [o * squashed, c], backward


def _gru_step(of_x: Estimate, of_h: Estimate, old: States) -> tuple[States, StepBackward]:
    """The reset gate applies after the projection, as in cuDNN."""
    (x_r, x_z, x_n), (h_r, h_z, h_n) = of_x.split(3), of_h.split(3)
    r, z = (x_r + h_r).sigmoid(), (x_z + h_z).sigmoid()
    n = (x_n + r * h_n).tanh()

    def backward(dnew: States) -> tuple[Estimate, Estimate, States]:
        [dh] = dnew
        dn = _through_tanh(dh - dh * z, n)
        dr, dz = _through_sigmoid(dn * h_n, r), _through_sigmoid(dh * old[0] - dh * n, z)
        return joined([dr, dz, dn]), joined([dr, dz, dn * r]), [dh * z]

    # Of the usual forms of this blend, this one has the most roundings.
    return [old[0] * z + (n - n * z)], backward


# By Paddle's name for the mode.
STEPS: dict[str, Step] = {
    "RNN_TANH": _simple_step(is_relu=False),
    "RNN_RELU": _simple_step(is_relu=True),
    "LSTM": _lstm_step,
    "GRU": _gru_step,
}
GATES = {"RNN_TANH": 1, "RNN_RELU": 1, "LSTM": 4, "GRU": 3}


def _total(terms: Sequence[Estimate]) -> Estimate:
    return reduce(operator.add, terms)


class _Direction:
    """One layer, run over the time steps in this order. A row that has ended keeps its states."""

    def __init__(
        self,
        step: Step,
        x: Sequence[Estimate],
        states: States,
        weights: Sequence[Estimate],
        biases: Sequence[Estimate],
        is_running: dict[int, Array],
    ) -> None:
        self.x, self.weights, self.is_running = x, weights, is_running
        self.out: dict[int, Estimate] = {}
        self.steps: dict[int, tuple[Estimate, StepBackward]] = {}
        for time, rows in is_running.items():
            of_x = x[time] @ weights[0].transposed + biases[0]
            new, backward = step(of_x, states[0] @ weights[1].transposed + biases[1], states)
            self.steps[time], self.out[time] = (states[0], backward), new[0].where(rows)
            states = [each.where(rows, old) for each, old in zip(new, states, strict=True)]
        self.states = states

    def backward(self, dout: Sequence[Estimate], dstates: States) -> dict[str, list[Estimate]]:
        dx, terms = {}, []
        for time, rows in reversed(self.is_running.items()):
            h, backward = self.steps[time]
            dnew = [each.where(rows) for each in (dstates[0] + dout[time], *dstates[1:])]
            of_x, of_h, dold = backward(dnew)
            dold[0] += of_h @ self.weights[1]
            dstates = [each.where(rows, kept) for each, kept in zip(dold, dstates, strict=True)]
            dx[time] = of_x @ self.weights[0]
            ones = Estimate.exact(np.ones(len(rows)), h.dtype)
            of_x, of_h = of_x.transposed, of_h.transposed
            terms.append((of_x @ self.x[time], of_h @ h, of_x @ ones, of_h @ ones))
        sums = [_total(each) for each in zip(*terms, strict=True)]
        in_order = [dx[time] for time in sorted(dx)]
        return {"x": in_order, "states": dstates, "weights": sums[:2], "biases": sums[2:]}


@dataclass(frozen=True, eq=False)
class Network:
    """`x` is [time, batch, inputs], and each state [layers x directions, batch, hidden].

    `weights` and `biases` hold, for each layer and direction, the one for `x` and the one for `h`.
    """

    mode: str
    x: Array
    states: Sequence[Array]
    weights: Sequence[Array]
    biases: Sequence[Array] | None
    lengths: Array | None
    directions: int
    dtype: DType
    # The gradients of the outputs.
    dy: Sequence[Array] = ()

    def __hash__(self) -> int:
        return hash(self._contents)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Network) and self._contents == other._contents

    @cached_property
    def _contents(self) -> tuple[Any, ...]:
        lengths = [] if self.lengths is None else [self.lengths]
        arrays = [self.x, *self.states, *self.weights, *(self.biases or ()), *lengths, *self.dy]
        return self.mode, self.directions, self.dtype, *((a.shape, a.tobytes()) for a in arrays)

    def outputs(self) -> list[Estimate]:
        """The last layer's `h` at each time, and then every layer's last states."""
        layers, out = self._run()
        lasts = zip(*(each.states for layer in layers for each in layer), strict=True)
        return [stacked(out), *map(stacked, lasts)]

    def gradients(self) -> dict[str, list[Estimate]]:
        dout, dlast = [self._exact(each) for each in self.dy[0]], self.dy[1:]
        found: dict[int, dict[str, list[Estimate]]] = {}
        for depth, layer in reversed(list(enumerate(self._run()[0]))):
            places = range(depth * self.directions, (depth + 1) * self.directions)
            for side, (at, direction) in enumerate(zip(places, layer, strict=True)):
                own = [each.split(self.directions)[side] for each in dout]
                found[at] = direction.backward(own, [self._exact(each[at]) for each in dlast])
            dout = [_total(each) for each in zip(*(found[at]["x"] for at in places), strict=True)]
        ordered = [found[at] for at in sorted(found)]
        dstates = zip(*(each["states"] for each in ordered), strict=True)
        lists = {k: [one for each in ordered for one in each[k]] for k in ("weights", "biases")}
        return {"x": [stacked(dout)], "states": [stacked(each) for each in dstates], **lists}

    def _run(self) -> tuple[list[list[_Direction]], list[Estimate]]:
        self._check()
        x, layers = [self._exact(each) for each in self.x], []
        for first in range(0, len(self.states[0]), self.directions):
            layers.append([self._direction(x, first + side) for side in range(self.directions)])
            x = [joined([each.out[time] for each in layers[-1]]) for time in range(len(x))]
        return layers, x

    def _direction(self, x: list[Estimate], at: int) -> _Direction:
        pair = slice(2 * at, 2 * at + 2)
        biases = self.biases[pair] if self.biases else [np.zeros(1)] * 2
        lengths = np.full(self.x.shape[1], len(x)) if self.lengths is None else self.lengths
        times = range(len(x))[:: -1 if at % self.directions else 1]
        return _Direction(
            STEPS[self.mode],
            x,
            [self._exact(each[at]) for each in self.states],
            [self._exact(each) for each in self.weights[pair]],
            [self._exact(each) for each in biases],
            {time: time < lengths[:, None] for time in times},
        )

    def _check(self) -> None:
        (time, batch, _), (count, _, hidden) = self.x.shape, self.states[0].shape
        rows = GATES[self.mode] * hidden
        ops.require(time and count and not count % self.directions, "there are steps and layers")
        fits = all(each.shape == (count, batch, hidden) for each in self.states)
        ops.require(fits, "each state has a row for each row of x")
        ops.require([len(w) for w in self.weights] == [rows] * 2 * count, "weights fit the states")
        fits = not self.biases or [b.shape for b in self.biases] == [(rows,)] * 2 * count
        ops.require(fits, "biases fit the states")
        if (lengths := self.lengths) is not None:
            fits = lengths.shape == (batch,) and bool(np.all((lengths > 0) & (lengths <= time)))
            ops.require(fits, "each row has a length, from 1 to the number of steps")

    def _exact(self, value: Any) -> Estimate:
        return Estimate.exact(value, self.dtype)


# The judge asks for the values and the errors of each gradient in turn. One run gives them all.
outputs_of = lru_cache(maxsize=2)(Network.outputs)
gradients_of = lru_cache(maxsize=2)(Network.gradients)
