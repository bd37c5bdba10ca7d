"""Decides whether a kernel's outputs are right."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from opfarm_ops.accuracy import CANN, STRICT, Accuracy
from opfarm_ops.allowances import FLUSH_SUBNORMALS, Allowance
from opfarm_ops.bias import Bias, bias_of
from opfarm_ops.blocks import in_blocks
from opfarm_ops.chance import Score, deciding_score
from opfarm_ops.declaration import Claim
from opfarm_ops.dtypes import FORMATS, NUMPY, Array, dtype_of, round_to, widen
from opfarm_ops.expectations import Expected, expectations, is_exact
from opfarm_ops.mismatches import Mismatch, bounded
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.vocabulary import DType

WRONG_SHAPE = "wrong shape"
UNUSABLE_OUTPUTS = "unusable outputs"

# Nearly every op has a value for one of these.
_SMALL_INPUTS = (0.5, 2)
# A tolerance for each element, from the right values and their dtype.
_Width = Callable[[Array, DType], Array]


@dataclass(frozen=True)
class Judgement:
    """`cause` is empty on a pass. It holds no numbers, so that like failures share it.

    `worst_error` is a share of the op's budget, whatever the accuracy.
    """

    cause: str = ""
    summary: str = ""
    worst_error: float | None = None
    allowances: tuple[str, ...] = ()
    mismatch: Mismatch | None = None
    # As release 0.1.0 worded it, if there is a `mismatch`.
    former_cause: str = ""
    # Every wrong element depends on an input that the accuracy does not judge.
    is_out_of_scope: bool = False
    # Some element of a pass is not the right value, where another answer is accepted too.
    took_other_answer: bool = False
    # What a random op failed by. It has no `mismatch`.
    score: Score | None = None

    @property
    def ok(self) -> bool:
        return not self.cause


_PASS = Judgement()


def judge(
    prepared: PreparedCase,
    outputs: Sequence[Array],
    allowances: Sequence[Allowance] = (FLUSH_SUBNORMALS,),
    accuracy: Accuracy = STRICT,
) -> Judgement:
    """Judge what a call returned: its outputs, or in a gradient check its gradients."""
    if prepared.allows_anything:
        return _PASS
    if prepared.case.must_raise:
        return Judgement("accepts an invalid call", "the call is invalid, and did not raise")
    with np.errstate(all="ignore"):
        verdict = _judged(prepared, outputs, allowances, accuracy)
        if verdict.ok or (verdict.mismatch and verdict.mismatch.output is not None):
            return verdict
        # A shape or a claim cannot be excused element by element: one reading must explain it all.
        for allowance in allowances:
            for reading in _readings(allowance, prepared):
                if (again := _judged(reading, outputs, [allowance], accuracy, allowance)).ok:
                    names = sorted({allowance.name, *again.allowances})
                    return replace(again, allowances=tuple(names))
        return verdict


def is_within_cann(
    prepared: PreparedCase,
    outputs: Sequence[Array],
    allowances: Sequence[Allowance],
    mismatch: Mismatch,
) -> bool:
    """Whether CANN's standard lets through the outputs that have this mismatch."""
    expected = mismatch.expected
    could_be = expected.tolerance is not None and expected.dtype in CANN.tolerances
    return could_be and judge(prepared, outputs, allowances, replace(CANN, largest_input=np.inf)).ok


@dataclass
class _Output:
    """One output, or one claim about the outputs, whose place `at` is then None."""

    prepared: PreparedCase
    at: int | None
    expected: Expected
    got: Array
    allowances: Sequence[Allowance] = ()

    def compare(self, width: _Width | None = None) -> tuple[Array, Array, set[str]]:
        """The wrong elements, each one's error as a share of its tolerance, and the allowances."""
        wrong, shares = _compare(_widened(self.expected, width), self.got)
        used = set()
        for allowance, readings in self._readings if np.count_nonzero(wrong) else ():
            widened = [_widened(each, width) for each in readings]
            if (excused := wrong & _excused(allowance, widened, self.got)).any():
                used.add(allowance.name)
                wrong, shares = wrong & ~excused, np.where(excused, 0, shares)
        return np.asarray(wrong), shares, used

    @property
    def takes_other_answer(self) -> bool:
        expected = self.expected
        has_others = bool(expected.others) or expected.unspecified is not None
        return has_others and bool(_against(expected.right, expected, self.got)[0].any())

    def bias(self, width: _Width | None = None, judged: Array | None = None) -> Bias | None:
        if self.at is None:
            return None
        accepted = width(self.expected.right, self.expected.dtype) if width else None
        return bias_of(self.at, self.expected, self.got, self._distinct_inputs, accepted, judged)

    def _distinct_inputs(self) -> int:
        floats = [each for each in self.prepared.inputs.values() if dtype_of(each) in FORMATS]
        return max((np.unique(widen(each)).size for each in floats), default=1) or 1

    @cached_property
    def _readings(self) -> list[tuple[Allowance, list[Expected]]]:
        def read(allowance: Allowance) -> Iterator[Expected]:
            yield self.expected
            for each in _readings(allowance, self.prepared)[1:]:
                yield expectations(each)[self.at or 0]

        return [(allowance, list(read(allowance))) for allowance in self.allowances]


def _judged(
    prepared: PreparedCase,
    outputs: Sequence[Array],
    allowances: Sequence[Allowance],
    accuracy: Accuracy,
    claims_read_by: Allowance | None = None,
) -> Judgement:
    wanted = expectations(prepared)
    if misfit := _misfit(wanted, outputs):
        return misfit
    if prepared.op.is_random:
        return _by_score(deciding_score(prepared, outputs))
    widened = [widen(each) for each in outputs]
    if not prepared.op.verify or prepared.case.wrt:
        pairs = enumerate(zip(wanted, widened, strict=True))
        return _by_values(
            [_Output(prepared, at, *pair, allowances) for at, pair in pairs], accuracy
        )
    got = widened if isinstance(prepared.answer, list | tuple) else widened[0]
    try:
        claims = list(prepared.scope.with_context(got=got, out=prepared.answer)(prepared.op.verify))
    except (IndexError, np.linalg.LinAlgError) as error:
        return Judgement(UNUSABLE_OUTPUTS, f"the outputs cannot be checked: {error}")
    claimed = (_claimed(claim, prepared.case.dtype, claims_read_by) for claim in claims)
    return _by_values([_Output(prepared, None, *pair) for pair in claimed], accuracy)


def _by_score(score: Score | None) -> Judgement:
    if score is None or score.ok:
        return Judgement(worst_error=(score and score.share_of_limit) or 0)
    share = score.share_of_limit and bounded(score.share_of_limit)
    return Judgement(score.statistic.cause, score.summary, share, score=score)


def _by_values(outputs: Sequence[_Output], accuracy: Accuracy) -> Judgement:
    """A wrong element in any output says more than a bias in another, so it is looked for first."""
    worst, used, out_of_scope = 0.0, set[str](), None
    for check in (_by_elements, _by_bias):
        for output in outputs:
            found = check(output, accuracy)
            if not (found.ok or found.is_out_of_scope):
                return found
            out_of_scope = out_of_scope or (None if found.ok else found)
            used.update(found.allowances)
            worst = max(worst, found.worst_error or 0)
    return out_of_scope or Judgement(
        worst_error=worst,
        allowances=tuple(sorted(used)),
        took_other_answer=any(output.takes_other_answer for output in outputs),
    )


def _by_elements(output: _Output, accuracy: Accuracy) -> Judgement:
    wrong, shares, names = output.compare()
    if np.count_nonzero(wrong):
        mismatch = Mismatch(output.at, output.expected, output.got, wrong, shares)
        if not _applies(accuracy, output):
            return _failure(mismatch)
        beyond, names = _beyond(accuracy, output, mismatch, judged=np.ones_like(wrong))
        if beyond:
            failing = _beyond(accuracy, output, mismatch, _in_scope(accuracy, output))[0]
            return replace(_failure(failing or beyond), is_out_of_scope=not failing)
    return Judgement(worst_error=bounded(shares.max(initial=0)), allowances=tuple(names))


def _by_bias(output: _Output, accuracy: Accuracy) -> Judgement:
    if not (strict := output.bias()):
        return _PASS
    if not _applies(accuracy, output):
        return _failure(strict)
    close = accuracy.tolerances[output.expected.dtype].close
    if beyond := output.bias(close):
        failing = output.bias(close, _in_scope(accuracy, output))
        return replace(_failure(failing or beyond), is_out_of_scope=not failing)
    return Judgement(worst_error=strict.worst_error, allowances=(accuracy.name,))


def _failure(mismatch: Mismatch) -> Judgement:
    cause, former, summary = mismatch.describe()
    return Judgement(cause, summary, mismatch.worst_error, mismatch=mismatch, former_cause=former)


def _applies(accuracy: Accuracy, output: _Output) -> bool:
    expected = output.expected
    has_tolerance = expected.dtype in accuracy.tolerances and expected.tolerance is not None
    return has_tolerance and not is_exact(output.prepared)


def _beyond(
    accuracy: Accuracy, output: _Output, strict: Mismatch, judged: Array
) -> tuple[Mismatch | None, set[str]]:
    """What is wrong even by the accuracy, and the allowances that the rest needs."""
    expected = output.expected
    tolerance = accuracy.tolerances[expected.dtype]
    wrong, _, names = output.compare(tolerance.close)
    wrong, spare = np.asarray(wrong & judged), int(tolerance.outliers * judged.sum())
    capped = _widened(expected, tolerance.most)
    if wrong.sum() > spare:
        close = _widened(expected, tolerance.close)
        return replace(
            strict, expected=close, wrong=wrong, spare=spare, cap=capped.tolerance
        ), names
    if wrong.any() and (wrong := np.asarray(wrong & output.compare(tolerance.most)[0])).any():
        return replace(strict, expected=capped, wrong=wrong), names
    return None, {accuracy.name, *names}


def _widened(expected: Expected, width: _Width | None) -> Expected:
    """No accuracy is narrower than the budget."""
    if width is None or expected.tolerance is None:
        return expected
    wider = np.maximum(expected.tolerance, width(expected.right, expected.dtype))
    return replace(expected, tolerance=np.asarray(wider))


def _in_scope(accuracy: Accuracy, output: _Output) -> Array:
    """The elements whose right value stays the same when inputs that are too large are changed."""
    prepared, right = output.prepared, output.expected.right
    judged = np.ones(right.shape, bool)
    large = {
        name: mask
        for name, array in prepared.inputs.items()
        if dtype_of(array) in FORMATS and (mask := accuracy.leaves_out(widen(array))).any()
    }
    if large and output.at is None:
        return ~judged
    for small in _SMALL_INPUTS if large else ():
        inputs = dict(prepared.inputs)
        for name, mask in large.items():
            changed = np.where(mask, small, widen(inputs[name]))
            inputs[name] = round_to(changed, dtype_of(inputs[name]))
        try:
            other = expectations(PreparedCase(prepared.case, prepared.target, inputs))[
                output.at or 0
            ]
        except np.linalg.LinAlgError:  # The changed matrix is singular, so all depends on them.
            return np.zeros_like(judged)
        judged &= other.right.shape == right.shape and _same(right, other.right, signed_zeros=False)
    return judged


def _misfit(wanted: Sequence[Expected], outputs: Sequence[Array]) -> Judgement | None:
    if len(outputs) != len(wanted):
        return Judgement("wrong number of outputs", f"{len(outputs)} outputs, not {len(wanted)}")
    for expected, got in zip(wanted, outputs, strict=True):
        if got.shape != expected.right.shape:
            summary = f"{expected.name} has shape {got.shape}, not {expected.right.shape}"
            return Judgement(WRONG_SHAPE, summary)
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
    if not np.count_nonzero(wrong):  # On a small array, `any` takes three times as long.
        return wrong, shares
    accepted = np.False_ if expected.unspecified is None else expected.unspecified
    for other in expected.others:
        accepted = accepted | ~_against(other, expected, got)[0]
    return wrong & ~accepted, np.where(accepted, 0, shares)


def _against(right: Array, expected: Expected, got: Array) -> tuple[Array, Array]:
    if expected.tolerance is None:
        return ~_same(right, got, expected.signed_zeros), np.zeros(())
    wrong, shares = in_blocks(partial(_misses, expected.dtype), got, right, expected.tolerance)
    return wrong, shares


def _misses(dtype: DType, got: Array, right: Array, tolerance: Array) -> tuple[Array, Array]:
    error = np.abs(got - right)
    close = error <= tolerance
    if close.all():
        return ~close, np.where(error > 0, error / tolerance, 0)
    shares = np.where(np.isfinite(error) & (error > 0), error / tolerance, 0)
    return ~(close | _same_beyond_range(right, tolerance, got, dtype)), shares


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


def _excused(allowance: Allowance, readings: Sequence[Expected], got: Array) -> Array:
    """Elements that are right if the inputs, the result, or both are read the hardware's way."""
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
