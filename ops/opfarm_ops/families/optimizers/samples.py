"""The calls of an optimizer: from mid-training, from its first step, and for many steps."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from opfarm_ops.authoring import (
    HALVES,
    LENGTHS,
    LONG,
    MILLION,
    OMITTED,
    TILE_MULTIPLES,
    DType,
    Samples,
    Shape,
    Tensor,
    Values,
    broad,
    const,
    core,
    integers,
    normal,
    pairwise,
    smoke,
    sprinkled,
    thorough,
    uniform,
)
from opfarm_ops.families.optimizers.optimizer import SCALARS, Optimizer
from opfarm_ops.families.optimizers.paddle_calls import PaddleCalls
from opfarm_ops.families.optimizers.torch_calls import TorchCalls

_SHAPE = (3, 37)
# In a list, these follow the first parameter.
_OTHER_SHAPES = ((7,), (2, 3, 11))
# Kernels take a list in batches. A case's id has no room for a much longer one.
_MANY_PARAMETERS = 17
_STANDARD_LENGTHS = (1, 15, 16, 64, 257, 1025, 4096)
_MANY_STEPS = 12
# With such a rate an update is about as large as its parameter, whose rounding then hides little.
_RATE = 0.375
_MID_TRAINING = {
    "learning_rate": uniform(0.25, 0.5),
    "beta1_pow": uniform(0.2, 0.8),
    "beta2_pow": uniform(0.3, 0.95),
    "step": integers(1, 9),
}
_FIRST_STEP = {"beta1_pow": const(0.9), "beta2_pow": const(0.999), "step": const(0)}
# The size of a gradient at which the default epsilons matter.
_SMALL = 2.0**-20


def _flag(value: bool) -> Tensor:
    return const(value)[1].of(DType.BOOL)


@dataclass(frozen=True)
class Choices:
    """A runtime gets those whose arguments it takes. `Values` stand for a tensor, or a list."""

    in_pairs: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    alone: Sequence[Mapping[str, Any]] = ()


_EVERY_OPTIMIZER = Choices(
    {"maximize": [OMITTED, True], "l2_decay": [OMITTED, 0.25]},
    [
        {"skip_update": _flag(False), "steps": 2},
        {"skip_update": _flag(True)},
        {"skip_update": _flag(True), "grads": sprinkled(normal, np.inf, np.nan)},
    ],
)


@dataclass(frozen=True)
class _Caller:
    """How one runtime passes an optimizer's arguments, in one dtype."""

    optimizer: Optimizer
    dtype: DType
    takes: Collection[str]
    fixed: Mapping[str, Any] = field(default_factory=dict)
    has_float32_moments: bool = False
    other_shapes: Sequence[Shape] = _OTHER_SHAPES

    def arguments(self, shape: Shape = _SHAPE, steps: int = 1, **chosen: Any) -> dict[str, Any]:
        named = {"param": normal, "grads": normal, **_MID_TRAINING, **self.moments}
        named = {k: v for k, v in {**named, **self.fixed, **chosen}.items() if k in self.takes}
        drawn = {name: self._argument(name, each, shape) for name, each in named.items()}
        return drawn | {"grads": [drawn["grads"]] * steps}

    @property
    def moments(self) -> dict[str, Values]:
        """Those that every call has."""
        return {k: v for k, v in self.optimizer.moments.items() if k != "moment2_max"}

    def _argument(self, name: str, values: Any, shape: Shape) -> Any:
        if name == "learning_rate" and isinstance(values, list):
            return [self._tensor(name, each, shape) for each in values]
        if not isinstance(values, Values):
            return values
        has_one_rate = name == "learning_rate" and self.optimizer.has_one_rate
        if has_one_rate or not self.optimizer.is_merged:
            return self._tensor(name, values, shape)
        return [self._tensor(name, values, each) for each in (shape, *self.other_shapes)]

    def _tensor(self, name: str, values: Values, shape: Shape) -> Tensor:
        wide = DType.FLOAT32 if self.dtype in HALVES else None
        if name in SCALARS:
            return values[()].of(DType.FLOAT32) if name == "step" else values[1].of(wide)
        is_moment = name in self.optimizer.moments and self.has_float32_moments
        return values[shape].of(wide if is_moment or name == "master_param" else None)


def paddle_samples(
    calls: PaddleCalls, choices: Choices, dtype: DType, needs_master: bool
) -> Samples:
    caller = _Caller(calls.optimizer, dtype, calls.names, {}, "beta2_pow" in calls.names)
    if dtype not in HALVES:
        yield from _combinations(caller, choices)
    else:
        without = caller
        # The master is drawn apart from the parameter, so a kernel that reads the wrong one fails.
        caller = replace(caller, fixed={"master_param": normal}, has_float32_moments=True)
        yield from _combinations(caller, choices)
        yield from () if needs_master else _combinations(without, choices)
    yield from _training(caller, usual_rate=const(0.001))
    yield from _sizes(caller)
    yield from _list_lengths(caller)


def torch_samples(calls: TorchCalls, choices: Choices, dtype: DType) -> Samples:
    """The last implementation has the most code of its own, so it gets the sizes."""
    for implementation in calls.implementations:
        fixed = {"learning_rate": _RATE, "implementation": implementation}
        caller = _Caller(calls.optimizer, dtype, calls.names(implementation), fixed)
        yield from _combinations(caller, choices)
        yield from _training(caller, usual_rate=0.001)
    yield from _sizes(caller)
    yield from _list_lengths(caller)


def _combinations(caller: _Caller, choices: Choices) -> Samples:
    yield smoke(**caller.arguments())
    options = {**choices.in_pairs, **_EVERY_OPTIMIZER.in_pairs}
    taken = {name: each for name, each in options.items() if name in caller.takes}
    alone = (*choices.alone, *_EVERY_OPTIMIZER.alone)
    alone = tuple(each for each in alone if each.keys() <= {"steps", *caller.takes})
    for rows in (pairwise({"steps": [1, 3], **taken}), alone):
        # The modes that build programs call the same kernel, so they get one row in four.
        for at, chosen in enumerate(rows):
            yield (core if at % 4 == 1 else broad)(**caller.arguments(**chosen))


def _training(caller: _Caller, usual_rate: Values | float) -> Samples:
    yield broad(**caller.arguments(steps=3, learning_rate=usual_rate))
    yield broad(**caller.arguments(steps=_MANY_STEPS))
    if not caller.optimizer.may_skip_nan:
        yield broad(**caller.arguments(grads=sprinkled(normal, np.nan)))
    # In float16 the default epsilons are zero, and so are the squares of small gradients.
    if caller.dtype is DType.FLOAT16 and not caller.has_float32_moments:
        return
    start: dict[str, Any] = dict.fromkeys(caller.moments, const(0)) | _FIRST_STEP
    yield broad(**caller.arguments(steps=2, grads=sprinkled(normal, 0), **start))
    yield broad(**caller.arguments(grads=normal(0, _SMALL), **start))


def _list_lengths(caller: _Caller) -> Samples:
    if caller.optimizer.is_merged:
        yield core(**replace(caller, other_shapes=()).arguments())
        tiny = [(1 + at % 5,) for at in range(1, _MANY_PARAMETERS)]
        yield broad(**replace(caller, other_shapes=tiny).arguments((1,)))


def _sizes(caller: _Caller) -> Samples:
    yield from (broad(**caller.arguments(shape)) for shape in ((), (0, 3), (2, 3, 2, 2, 3)))
    for length in (*LENGTHS, *TILE_MULTIPLES):
        yield (broad if length in _STANDARD_LENGTHS else thorough)(**caller.arguments((length,)))
    is_common = caller.dtype is DType.FLOAT32 or "master_param" in caller.fixed
    yield (broad if is_common else thorough)(**caller.arguments((LONG,)))
    if is_common:
        yield thorough(**caller.arguments((MILLION,)))
