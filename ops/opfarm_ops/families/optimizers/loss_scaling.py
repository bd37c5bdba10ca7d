"""Mixed precision: gradients are unscaled and checked, and the scale follows what was found."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from opfarm_ops.authoring import (
    FORMATS,
    HALVES,
    LENGTHS,
    LONG,
    MILLION,
    NO_CALL,
    OMITTED,
    TILE_MULTIPLES,
    Array,
    Budget,
    Convention,
    DType,
    Op,
    Samples,
    Tensor,
    broad,
    const,
    core,
    edges,
    normal,
    planted,
    require,
    single_precision,
    smoke,
    specials,
    thorough,
)
from opfarm_ops.families.optimizers.expressions import appended, copy_of, ending_in
from opfarm_ops.families.optimizers.optimizer import scalar_dtype

_SHAPES = ((3, 37), (7,), (2, 3, 11))
# Kernels take a list in batches, of up to 256 tensors.
_MANY_TENSORS = 259


def _scale(number: float, dtype: DType) -> Tensor:
    return const(number)[1].of(DType.FLOAT32 if dtype in HALVES else None)


def _unscaled(x: list[Array], scale: Array) -> list[Array]:
    require(scale.size == 1, "the scale has one element")
    is_found = not all(np.isfinite(each).all() for each in x)
    return [*(each / scale.item() for each in x), np.array([is_found])]


def _unscale_samples(dtype: DType) -> Samples:
    scaled, scale = normal(0, 1024), _scale(1024.0, dtype)
    finite = [scaled[shape] for shape in _SHAPES]
    yield smoke(x=finite, scale=scale)
    yield smoke(x=[*finite, planted(scaled, np.inf, -1)[37]], scale=scale)
    # float16 cannot hold the usual first scale, 2^16.
    yield from (broad(x=finite, scale=_scale(n, dtype)) for n in (1.0, 0.5, 1000.0, 65_536.0))
    for at, number in enumerate((np.nan, -np.inf, np.inf)):
        spoiled = planted(scaled, number, at)[_SHAPES[at]]
        yield core(x=[*finite[:at], spoiled, *finite[at + 1 :]], scale=scale)
    # A kernel that looks at a sum would take these for infinite.
    yield broad(x=[const(FORMATS[dtype].max)[37]], scale=_scale(2.0, dtype))
    yield broad(x=[edges[64]], scale=_scale(2.0, dtype))
    yield from (broad(x=[scaled[shape], *finite], scale=scale) for shape in ((), (0, 3)))
    for length in (*LENGTHS, *TILE_MULTIPLES, LONG, MILLION):
        tier = broad if length in (1, 16, 33, 257, 4096, LONG) else thorough
        yield tier(x=[scaled[length]], scale=scale)
        yield tier(x=[planted(scaled, np.nan, -1)[length]], scale=scale)
    for last in (edges[2], const(np.inf)[2]):
        yield broad(x=[normal[2]] * (_MANY_TENSORS - 1) + [last], scale=_scale(4.0, dtype))


def _paddle_unscale(x: list[Tensor]) -> str:
    call = f"new := paddle._C_ops.check_finite_and_unscale_({copy_of('x', x)}, scale)"
    return ending_in([call], {"new[0]": x, "new[1]": None})


def _legacy_unscale(x: list[Tensor]) -> str:
    found = "found := paddle.static.default_main_program().global_block().create_var(dtype='bool')"
    inputs, outputs = {"X": "new", "Scale": "scale"}, {"Out": "new", "FoundInfinite": "found"}
    call = appended("check_finite_and_unscale", inputs, outputs, {})
    return ending_in([f"new := {copy_of('x', x)}", found, call], {"new": x, "found": None})


def _torch_unscale(x: list[Tensor]) -> str:
    call = "torch._amp_foreach_non_finite_check_and_unscale_(new, found, (1 / scale).float())"
    steps = [f"new := {copy_of('x', x)}", "found := torch.zeros(1, device=device)", call]
    return ending_in(steps, {"new": x, "found.bool()": None})


def _updated_scale(
    found_infinite: list[Array],
    prev_loss_scaling: Array,
    in_good_steps: Array,
    dtype: DType,
    in_bad_steps: Array | None = None,
    x: Sequence[Array] = (),
    incr_every_n_steps: int = 1000,
    decr_every_n_nan_or_inf: int = 1,
    incr_ratio: float = 2.0,
    decr_ratio: float = 0.5,
    stop_update: bool = False,
    *,
    least: float,
) -> list[Array]:
    """One step for each of `found_infinite`. The gradients `x` are zeroed if any is true."""
    scale, good = prev_loss_scaling.item(), in_good_steps.item()
    bad = 0 if in_bad_steps is None else in_bad_steps.item()
    require(good < incr_every_n_steps and bad < decr_every_n_nan_or_inf, "no count is due yet")
    found = [each.item() for each in found_infinite]
    for is_found in () if stop_update else found:
        good, bad = (0, bad + 1) if is_found else (good + 1, 0)
        if bad == decr_every_n_nan_or_inf:
            scale, bad = max(scale * decr_ratio, least), 0
        if good == incr_every_n_steps:
            is_finite = scale * incr_ratio <= FORMATS[scalar_dtype(dtype)].max
            scale, good = scale * incr_ratio if is_finite else scale, 0
    counts = [good] if in_bad_steps is None else [good, bad]
    grads = [np.zeros_like(each) if any(found) else each for each in x]
    return [*grads, np.array([scale]), *(np.array([count], np.int32) for count in counts)]


def _scale_samples(dtype: DType) -> Samples:
    """Each letter of `found` is a step, and `x` marks one whose gradients were not finite."""

    def count(number: int) -> Tensor:
        return const(number)[1].of(DType.INT32)

    def call(found: str, scale: Any = 1024.0, good: Any = 1, **others: Any) -> dict[str, Any]:
        return {
            "found_infinite": [const(step == "x")[1].of(DType.BOOL) for step in found],
            "prev_loss_scaling": _scale(scale, dtype),
            "in_good_steps": count(good),
            "incr_every_n_steps": 3,
            **others,
        }

    grads = [normal[shape] for shape in _SHAPES]
    paddles: dict[str, Any] = {"x": grads, "in_bad_steps": count(1), "decr_every_n_nan_or_inf": 2}
    largest = FORMATS[scalar_dtype(dtype)].max * 0.75
    # torch has no count of bad steps, takes no gradients, and keeps its scale in float32.
    for own in (paddles, {}) if dtype is DType.FLOAT32 else (paddles,):
        yield smoke(**call("..", **own))
        yield core(**call("x.x...xx.", **own))
        yield from (broad(**call(found, **own)) for found in (".", "x", "xxx"))
        yield core(**call("....xx", incr_ratio=1.5, decr_ratio=0.8, **own))
        yield broad(**call("xxxx", 1.5, **own))
        yield broad(**call(".", largest, good=2, **own))
        yield broad(**call("..", good=998, incr_every_n_steps=OMITTED, **own))
    yield from (core(**call(found, good=2, stop_update=True, **paddles)) for found in ".x")
    yield core(**call("x", **paddles | {"x": [specials[37], *grads]}))
    yield from (broad(**call(found, **paddles | {"in_bad_steps": count(0)})) for found in ".x")
    for shape in ((), (0, 3), (1,), (33,), (4096,), (LONG,)):
        yield broad(**call("x", **paddles | {"x": [normal[shape], normal[5]]}))


_SCALE_STATE = {
    "x": ("X", "Out"),
    "prev_loss_scaling": ("PrevLossScaling", "LossScaling"),
    "in_good_steps": ("InGoodSteps", "OutGoodSteps"),
    "in_bad_steps": ("InBadSteps", "OutBadSteps"),
}
_SCALE_ATTRIBUTES = "incr_every_n_steps decr_every_n_nan_or_inf incr_ratio decr_ratio stop_update"


def _paddle_scale(found_infinite: list[Tensor], **arguments: Any) -> str | None:
    if not (arguments["x"] and arguments["in_bad_steps"]):
        return None
    results = {f"new[{at}]": arguments[name] for at, name in enumerate(_SCALE_STATE)}
    grads, *state = (copy_of(name, arguments[name]) for name in _SCALE_STATE)
    steps = []
    for at in range(len(found_infinite)):
        listed = ", ".join([grads, f"found_infinite_{at}", *state, *_SCALE_ATTRIBUTES.split()])
        steps.append(f"new := paddle._C_ops.update_loss_scaling_({listed})")
        grads, *state = results
    return ending_in(steps, results)


def _legacy_scale(found_infinite: list[Tensor], **arguments: Any) -> str | None:
    if not (arguments["x"] and arguments["in_bad_steps"]):
        return None
    inputs = {slot: f"new_{name}" for name, (slot, _) in _SCALE_STATE.items()}
    outputs = {slot: f"new_{name}" for name, (_, slot) in _SCALE_STATE.items()}
    attributes = {name: name for name in _SCALE_ATTRIBUTES.split()}
    steps = [f"new_{name} := {copy_of(name, arguments[name])}" for name in _SCALE_STATE]
    for at in range(len(found_infinite)):
        inputs["FoundInfinite"] = f"found_infinite_{at}"
        steps.append(appended("update_loss_scaling", inputs, outputs, attributes))
    return ending_in(steps, {f"new_{name}": arguments[name] for name in _SCALE_STATE})


def _torch_scale(found_infinite: list[Tensor]) -> str:
    steps = ["new := prev_loss_scaling.clone()", "good := in_good_steps.clone()"]
    steps += [
        f"torch._amp_update_scale_(new, good, found_infinite_{at}.float(),"
        " incr_ratio, decr_ratio, incr_every_n_steps)"
        for at in range(len(found_infinite))
    ]
    return ending_in(steps, {"new": None, "good": None})


def _scale_dtypes(dtype: DType, x: Sequence[Tensor], in_bad_steps: Any) -> list[DType]:
    return [*[dtype] * len(x), scalar_dtype(dtype), *[DType.INT32] * (2 if in_bad_steps else 1)]


def _scale_error(
    dtype: DType, out: list[Array], x: Sequence[Array], found_infinite: list[Array]
) -> list[Any]:
    roundings = len(found_infinite) * single_precision(scalar_dtype(dtype))
    return [roundings * each if at == len(x) else 0 for at, each in enumerate(out)]


OPS = [
    Op(
        "check_finite_and_unscale",
        _unscaled,
        _unscale_samples,
        conventions=[
            Convention(
                "Paddle documents no value for the gradients once one is not finite",
                on="paddle",
                unspecified=lambda x, out: [*[out[-1].item()] * len(x), False],
            ),
            Convention(
                "torch takes the scale's reciprocal in float32",
                on="torch",
                when=lambda dtype: dtype is DType.FLOAT64,
                budget=Budget(
                    scale=lambda dtype, out: [single_precision(dtype) * each for each in out],
                    reason="the reciprocal is rounded to float32",
                ),
            ),
        ],
        paddle=_paddle_unscale,
        legacy=_legacy_unscale,
        lite=NO_CALL,
        torch=_torch_unscale,
    ),
    Op(
        "update_loss_scaling",
        partial(_updated_scale, least=1.0),
        _scale_samples,
        result=_scale_dtypes,
        budget=Budget(
            ulps=0,
            half_ulps=0,
            scale=_scale_error,
            reason="a ratio is a float32, and each step may round the scale",
        ),
        conventions=[
            Convention(
                "torch's scale may fall below 1",
                on="torch",
                reference=partial(_updated_scale, least=0.0),
            )
        ],
        paddle=_paddle_scale,
        legacy=_legacy_scale,
        lite=NO_CALL,
        torch=_torch_scale,
    ),
]
