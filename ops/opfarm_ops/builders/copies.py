"""What the ops that copy elements have in common.

Such an op lists its calls with ordinary values. `copying` derives the rest: the dtype's whole
range, non-contiguous inputs, and attributes handed over as tensors.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from opfarm_ops.arguments import Arguments, Tensor, Values, class_of, map_tensors, tensors_in
from opfarm_ops.binding import Formula, Scope
from opfarm_ops.budgets import EXACT, SAME_VALUE
from opfarm_ops.builders.copy_samples import fill_values, large_samples, whole_range
from opfarm_ops.declaration import Op, refused
from opfarm_ops.domains import literal
from opfarm_ops.dtypes import ALL, INEXACT
from opfarm_ops.gradients import gathered
from opfarm_ops.modes import mode_named
from opfarm_ops.samples import Sample, Tier, undefined
from opfarm_ops.vocabulary import CaseClass, DType

INT32_MAX = 2**31 - 1
# Other dtypes than float32 share the samples out: each gets one in this many.
_SHARE = 6


def copying(
    name: str,
    reference: Formula,
    calls: Formula,
    *,
    source: str = "x",
    tensor_attributes: tuple[str, ...] = (),
    large: Formula | None = None,
    odd: Callable[[Arguments], Iterable[Arguments]] | None = None,
    **more: Any,
) -> Op:
    """An op whose output holds elements of `source`, bit for bit and each at most once.

    One that repeats elements gives a `gradient_budget` that sums. `tensor_attributes` names the
    integer attributes that Paddle also takes as tensors. `large` lists the arguments to try on a
    large matrix `x`, and `odd` turns the first call's arguments into undefined ones.
    """

    def samples(dtype: DType) -> Iterator[Sample]:
        listed = list(Scope({}, {}, {"dtype": dtype})(calls))
        yield from _shared_out(listed, dtype, otherwise=Tier.BROAD)
        derived = [*_tensor_forms(listed, tensor_attributes), *_strided(listed)]
        yield from _shared_out(derived, dtype, otherwise=Tier.THOROUGH)
        yield from (_filled(listed[0], values) for values in whole_range(dtype))
        if large:
            yield from large_samples(large, dtype)
        if odd and dtype is DType.FLOAT32:
            yield from (
                replace(undefined(**each), tier=Tier.BROAD) for each in odd(listed[0].arguments)
            )

    literals_only = refused(
        "only Paddle takes these attributes as tensors",
        "torch onnxruntime",
        lambda **given: any(tensors_in({key: given[key] for key in tensor_attributes})),
    )
    fields: dict[str, Any] = {
        "dtypes": ALL,
        "budget": EXACT,
        "gradient": {source: gathered(source)},
        "gradient_budget": SAME_VALUE,
        "gradient_dtypes": INEXACT,
        **more,
    }
    if tensor_attributes:
        fields["conventions"] = [literals_only, *more.get("conventions", ())]
    return Op(name, reference, samples, **fields)


def float_attributes(dtype: DType) -> list[Any]:
    """The fill values that an attribute documented as a Python float can carry.

    The first is exact in every float dtype, for the cases that are about something else.
    """
    real = [number for number in fill_values(dtype) if not isinstance(number, complex)]
    carried = [number for number in real if isinstance(number, float) or abs(number) < 2**53]
    return [2.5, *carried] if dtype in INEXACT else carried


def eager_only(template: str) -> Formula:
    """The spelling of a call that Paddle has only for eager tensors."""
    return lambda target: template if mode_named(target.mode).has_eager_tensors else None


def _shared_out(samples: list[Sample], dtype: DType, otherwise: Tier) -> Iterator[Sample]:
    """Addressing is the same code for every dtype, so only float32 needs all of it at once."""
    for at, sample in enumerate(samples):
        is_own = dtype is DType.FLOAT32 or at % _SHARE == ALL.index(dtype) % _SHARE
        if sample.is_undefined:
            yield from [sample] * (dtype is DType.FLOAT32)
        elif is_own or sample.tier is Tier.SMOKE or _has_far_number(sample):
            yield sample
        elif sample.is_valid:
            yield replace(sample, tier=max(sample.tier, otherwise))


def _has_far_number(sample: Sample) -> bool:
    """Whether an attribute is huge, tiny or special, which each dtype handles in its own way."""
    numbers = [value for value in sample.arguments.values() if isinstance(value, int | float)]
    return class_of(numbers) is not CaseClass.ORDINARY


def _changed(sample: Sample, tier: Tier, change: Callable[[str, Tensor], Tensor]) -> Sample:
    arguments = {key: map_tensors(key, value, change) for key, value in sample.arguments.items()}
    return replace(sample, arguments=arguments, tier=tier)


def _filled(sample: Sample, values: Values) -> Sample:
    return _changed(sample, Tier.CORE, lambda _, t: t if t.dtype else values[t.shape])


def _plain(samples: list[Sample]) -> list[Sample]:
    return [
        sample
        for sample in samples
        if sample.tier <= Tier.CORE
        and sample.is_valid
        and class_of(list(sample.arguments.values())) is CaseClass.ORDINARY
    ]


def _strided(samples: list[Sample]) -> Iterator[Sample]:
    for sample in _plain(samples):
        yield _changed(sample, Tier.BROAD, lambda _, t: t.strided if t.size > 1 else t)


def _tensor_forms(samples: list[Sample], names: tuple[str, ...]) -> Iterator[Sample]:
    """Every form of the first sample's attributes, then one form each of the others'."""
    for at, sample in enumerate(_plain(samples) if names else ()):
        for form in range(4) if at == 0 else [at % 4]:
            arguments = _with_tensors(sample.arguments, names, form)
            yield replace(sample, arguments=arguments, tier=Tier.BROAD if at else Tier.CORE)


def _with_tensors(arguments: Arguments, names: tuple[str, ...], form: int) -> Arguments:
    dtype = DType.INT64 if form % 2 else DType.INT32

    def convert(value: Any) -> Any:
        if isinstance(value, int):
            return literal(value, dtype)
        if not isinstance(value, list | tuple) or not value:
            return value
        if form < 2:
            return literal(value, dtype)
        count = 1 if form == 2 else len(value)
        return [*(literal(item, dtype) for item in value[:count]), *value[count:]]

    return {key: convert(value) if key in names else value for key, value in arguments.items()}
