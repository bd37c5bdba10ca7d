"""Decides whether a kernel's outputs are right."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opfarm_ops.allowances import FLUSH_SUBNORMALS, Allowance
from opfarm_ops.arguments import text_of
from opfarm_ops.binding import Formula
from opfarm_ops.declaration import Claim
from opfarm_ops.dtypes import FORMATS, NUMPY, Array, dtype_of, round_to, ulp, widen
from opfarm_ops.expectations import Expected, expectations
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.vocabulary import DType

# A miss of at most this many budgets is imprecision, and anything more is a wrong value.
_IMPRECISE = 1000


@dataclass(frozen=True)
class Mismatch:
    """The elements that are `wrong`. `output` is None when `got` was derived from the outputs."""

    output: int | None
    expected: Expected
    got: Array
    wrong: Array

    @property
    def largest_miss(self) -> float:
        """Among the wrong elements that are finite. It measures a result that has no budget."""
        got, right = self.got[self.wrong], self.expected.right[self.wrong]
        with np.errstate(all="ignore"):
            misses = np.abs(got.astype(np.clongdouble) - right.astype(np.clongdouble))
        return float(min(misses[np.isfinite(misses)].max(initial=0), np.finfo(np.float64).max))


@dataclass(frozen=True)
class Judgement:
    """`cause` is empty on a pass. It holds no numbers, so that like failures share it."""

    cause: str = ""
    summary: str = ""
    worst_error: float | None = None
    allowances: tuple[str, ...] = ()
    mismatch: Mismatch | None = None

    @property
    def ok(self) -> bool:
        return not self.cause


def judge(
    prepared: PreparedCase,
    outputs: Sequence[Array],
    allowances: Sequence[Allowance] = (FLUSH_SUBNORMALS,),
) -> Judgement:
    """Judge what a call returned: its outputs, or in a gradient check its gradients."""
    if prepared.case.must_raise:
        return Judgement("accepts an invalid call", "the call is invalid, and did not raise")
    with np.errstate(all="ignore"):
        verdict = _judged(prepared, outputs, allowances)
        if verdict.ok or (verdict.mismatch and verdict.mismatch.output is not None):
            return verdict
        # A shape or a claim cannot be excused element by element: one reading must explain it all.
        for allowance in allowances:
            for reading in _readings(allowance, prepared):
                if (again := _judged(reading, outputs, [allowance], allowance)).ok:
                    return replace(again, allowances=(allowance.name,))
        return verdict


def _judged(
    prepared: PreparedCase,
    outputs: Sequence[Array],
    allowances: Sequence[Allowance],
    claims_read_by: Allowance | None = None,
) -> Judgement:
    wanted = expectations(prepared)
    if misfit := _misfit(wanted, outputs):
        return misfit
    widened = [widen(each) for each in outputs]
    if prepared.op.verify and not prepared.case.wrt:
        return _by_claims(prepared, prepared.op.verify, widened, claims_read_by)
    return _by_values(prepared, wanted, widened, allowances)


def _by_values(
    prepared: PreparedCase,
    wanted: list[Expected],
    outputs: list[Array],
    allowances: Sequence[Allowance],
) -> Judgement:
    worst, used = 0.0, set[str]()
    for at, (expected, got) in enumerate(zip(wanted, outputs, strict=True)):
        wrong, shares = _compare(expected, got)
        if wrong.any():
            for allowance in allowances:
                excused = wrong & _excused(allowance, prepared, at, expected, got)
                if excused.any():
                    used.add(allowance.name)
                    wrong, shares = wrong & ~excused, np.where(excused, 0, shares)
            if wrong.any():
                return _failure(Mismatch(at, expected, got, np.asarray(wrong)), shares)
        worst = max(worst, float(shares.max(initial=0)))
    return Judgement(worst_error=worst, allowances=tuple(sorted(used)))


def _by_claims(
    prepared: PreparedCase, verify: Formula, outputs: list[Array], allowance: Allowance | None
) -> Judgement:
    got = outputs if isinstance(prepared.answer, list | tuple) else outputs[0]
    try:
        claims = list(prepared.scope.with_context(got=got, out=prepared.answer)(verify))
    except (IndexError, np.linalg.LinAlgError) as error:
        return Judgement("unusable outputs", f"the outputs cannot be checked: {error}")
    worst = 0.0
    for claim in claims:
        expected, derived = _claimed(claim, prepared.case.dtype, allowance)
        wrong, shares = _compare(expected, derived)
        if wrong.any():
            return _failure(Mismatch(None, expected, derived, np.asarray(wrong)), shares)
        worst = max(worst, float(shares.max(initial=0)))
    return Judgement(worst_error=worst)


def _misfit(wanted: Sequence[Expected], outputs: Sequence[Array]) -> Judgement | None:
    if len(outputs) != len(wanted):
        return Judgement("wrong number of outputs", f"{len(outputs)} outputs, not {len(wanted)}")
    for expected, got in zip(wanted, outputs, strict=True):
        if got.shape != expected.right.shape:
            summary = f"{expected.name} has shape {got.shape}, not {expected.right.shape}"
            return Judgement("wrong shape", summary)
        if got.dtype != NUMPY[expected.dtype]:
            return Judgement("wrong dtype", f"{expected.name} is {got.dtype}, not {expected.dtype}")
    return None


def _claimed(claim: Claim, dtype: DType, allowance: Allowance | None) -> tuple[Expected, Array]:
    got, right = np.broadcast_arrays(claim.got, claim.right)
    if allowance and right.dtype.kind in "fc":
        # Both sides, since a chip may order numbers as it reads them and still copy their bits.
        got, right = _read(allowance, got, dtype), _read(allowance, right, dtype)
    if claim.scale is None or dtype not in FORMATS:
        return Expected(claim.what, dtype_of(right), widen(right)), got
    tolerance = FORMATS[dtype].eps * np.abs(claim.scale) + FORMATS[dtype].tiny
    return Expected(claim.what, dtype, right * 1.0, np.broadcast_to(tolerance, right.shape)), got


def _compare(expected: Expected, got: Array) -> tuple[Array, Array]:
    """Which elements are wrong, and each one's error as a share of its tolerance."""
    wrong, shares = _against(expected.right, expected, got)
    if not wrong.any():
        return wrong, shares
    accepted = np.False_ if expected.unspecified is None else expected.unspecified
    for other in expected.others:
        accepted = accepted | ~_against(other, expected, got)[0]
    return wrong & ~accepted, np.where(accepted, 0, shares)


def _against(right: Array, expected: Expected, got: Array) -> tuple[Array, Array]:
    if expected.tolerance is None:
        return ~_same(right, got, expected.signed_zeros), np.zeros(())
    tolerance = expected.tolerance
    error = np.abs(got - right)
    close = error <= tolerance
    if close.all():
        return ~close, np.where(error > 0, error / tolerance, 0)
    shares = np.where(np.isfinite(error) & (error > 0), error / tolerance, 0)
    return ~(close | _same_beyond_range(right, tolerance, got, expected.dtype)), shares


def _same(right: Array, got: Array, signed_zeros: bool) -> Array:
    if right.dtype.kind == "c":
        return _same(right.real, got.real, signed_zeros) & _same(right.imag, got.imag, signed_zeros)
    same = right == got
    if right.dtype.kind != "f":
        return np.asarray(same)
    if signed_zeros:
        same &= np.signbit(right) == np.signbit(got)
    return np.asarray(same | (np.isnan(right) & np.isnan(got)))


def _same_beyond_range(right: Array, tolerance: Array, got: Array, dtype: DType) -> Array:
    """NaN for NaN, and infinity for a value that overflows within its tolerance."""
    if right.dtype.kind == "c" or got.dtype.kind == "c":
        # C, numpy and the frameworks disagree on which part of a complex infinity is NaN.
        overflows = ~(np.abs(right) + tolerance <= FORMATS[dtype].max)
        return np.asarray(overflows & ~np.isfinite(got))
    farthest = widen(round_to(right + np.copysign(tolerance, right), dtype))
    return np.asarray(~np.isfinite(got) & _same(farthest, got, signed_zeros=False))


def _excused(
    allowance: Allowance, prepared: PreparedCase, at: int, expected: Expected, got: Array
) -> Array:
    """Elements that are right if the inputs, the result, or both are read the hardware's way."""
    readings = [expected, *(expectations(each)[at] for each in _readings(allowance, prepared)[1:])]
    excused = np.zeros(got.shape, bool)
    for each in readings:
        if each.right.shape == got.shape:
            result = _read(allowance, each.right, each.dtype)
            # The zero that stands for a subnormal or a NaN has either sign.
            lenient = replace(each, right=result, signed_zeros=False)
            changed = ~_same(result, each.right, signed_zeros=False)
            excused |= ~_compare(each, got)[0] | (changed & ~_compare(lenient, got)[0])
    return excused


def _readings(allowance: Allowance, prepared: PreparedCase) -> list[PreparedCase]:
    """The case, then the one whose inputs are read the hardware's way. Empty if they are alike."""
    inputs = {
        name: round_to(_read(allowance, widen(array), dtype_of(array)), dtype_of(array))
        for name, array in prepared.inputs.items()
    }
    if all(inputs[name].tobytes() == array.tobytes() for name, array in prepared.inputs.items()):
        return []
    return [prepared, PreparedCase(prepared.case, prepared.target, inputs)]


def _read(allowance: Allowance, values: Array, dtype: DType) -> Array:
    if dtype not in FORMATS:
        return values
    if values.dtype.kind != "c":
        return allowance.reading(values, FORMATS[dtype])
    read = np.empty_like(values)
    read.real, read.imag = (_read(allowance, part, dtype) for part in (values.real, values.imag))
    return read


def _failure(mismatch: Mismatch, shares: Array) -> Judgement:
    expected, wrong = mismatch.expected, mismatch.wrong
    right, got = expected.right[wrong], mismatch.got[wrong]
    shares = np.broadcast_to(shares, wrong.shape)[wrong]
    numeric = np.isfinite(right) & np.isfinite(got)
    shown = int(np.argmax(np.where(numeric, shares + (right != got), -1)))
    cause = _cause(right[shown], got[shown], shares[shown])
    if mismatch.output is None:
        cause = f"{expected.name} does not hold"
    position = text_of(np.argwhere(wrong)[shown].tolist(), ", ") if wrong.ndim else ""
    summary = (
        f"{expected.name}{position} is {_number(got[shown], expected.dtype)}, "
        f"not {_number(right[shown], expected.dtype)}"
    )
    if shares[shown]:
        ulps = abs(got[shown] - right[shown]) / ulp(np.asarray(right[shown]), expected.dtype)
        summary += f" ({ulps:.3g} ULP, {shares[shown]:.3g} times the budget)"
    summary += f"; {len(got):,} of {wrong.size:,} wrong"
    worst = float(np.minimum(shares.max(), np.finfo(np.float32).max))
    return Judgement(cause, summary, worst or None, mismatch=mismatch)


def _cause(right: Any, got: Any, share: float) -> str:
    if np.isnan(got) != np.isnan(right):
        return "NaN where a number is right" if np.isnan(got) else "a number where NaN is right"
    if np.isinf(got) and not np.isinf(right):
        return "infinity where a finite value is right"
    if np.isinf(right) and not np.isinf(got):
        return "a finite value where infinity is right"
    if got == right:
        return "wrong sign of zero"
    return "imprecise values" if 0 < share <= _IMPRECISE else "wrong values"


def _number(value: Any, dtype: DType) -> str:
    digits = 17 if dtype in (DType.FLOAT64, DType.COMPLEX128) else 9
    return f"{value:.{digits}g}" if value.dtype.kind in "fc" else str(value)
