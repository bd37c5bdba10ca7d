"""The judge under CANN's standard, and under a table's tolerance."""

from collections import Counter

import numpy as np
import pytest

from opfarm_ops.accuracy import CANN, STRICT, of_table
from opfarm_ops.allowances import allowances_for
from opfarm_ops.cases import case_from_id, cases_of
from opfarm_ops.catalog import load_catalog
from opfarm_ops.dtypes import round_to
from opfarm_ops.expectations import expectations
from opfarm_ops.judge import is_within_cann, judge
from opfarm_ops.planning import cells_of
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.targets import Target
from opfarm_ops.vocabulary import CaseClass, Check, DType, Level

EAGER = Target("paddle", "eager", "3.3.1")
LOOSEST = of_table(0.25, 1)


def prepare(case_id):
    return PreparedCase(case_from_id(case_id, load_catalog()), EAGER)


def changed(prepared, change):
    return [round_to(change(each.right.copy()), each.dtype) for each in expectations(prepared)]


def float32_cases(op, level):
    """The ordinary ones, without their twins that write in place."""
    for cell in cells_of(op, "paddle", ["eager"]):
        if (cell.dtype, cell.check) == (DType.FLOAT32, Check.FORWARD):
            cases = cases_of(op, cell, EAGER, level, classes=[CaseClass.ORDINARY])
            valid = (case for case in cases if case.has_answer(EAGER) and not case.writes)
            yield from (PreparedCase(case, EAGER) for case in valid)


def off_at(count, by):
    def change(right):
        right[:count] += by
        return right

    return change


def exp(x):
    return np.exp(x.astype(np.float64)).astype(np.float32)


def log(x):
    return np.log(x.astype(np.float64)).astype(np.float32)


def tanh(x):
    twice = exp(2 * np.clip(x, -8.8, 8.8))
    return (twice - 1) / (twice + 1)


TEXTBOOK = {
    "tanh": tanh,
    "sinh": lambda x: (exp(x) - exp(-x)) / 2,
    "cosh": lambda x: (exp(x) + exp(-x)) / 2,
    "asinh": lambda x: np.copysign(log(abs(x) + np.sqrt(x * x + 1)), x),
    "acosh": lambda x: log(x + np.sqrt(x * x - 1)),
    "atanh": lambda x: log((1 + x) / (1 - x)) / 2,
}


def test_textbook_formulas_fail_strict_and_pass_cann():
    verdicts = {STRICT: Counter(), CANN: Counter()}
    for name, formula in TEXTBOOK.items():
        for prepared in float32_cases(load_catalog().resolve(name), Level.STANDARD):
            with np.errstate(all="ignore"):
                outputs = [np.asarray(formula(prepared.inputs["x"]), np.float32)]
            for accuracy, counts in verdicts.items():
                verdict = judge(prepared, outputs, accuracy=accuracy)
                counts["not judged" if verdict.is_out_of_scope else verdict.ok] += 1
    assert verdicts[STRICT][False] > verdicts[STRICT].total() / 3
    assert verdicts[CANN][False] == 0
    assert 0 < verdicts[CANN]["not judged"] <= 6


def test_no_op_can_be_a_tenth_off_by_canns_standard():
    unnoticed = []
    for op in load_catalog().ops.values():
        verdicts = [
            judge(prepared, changed(prepared, lambda right: right * 1.1 + 0.1), accuracy=CANN)
            for prepared in float32_cases(op, Level.SMOKE)
            if DType.FLOAT32 in prepared.output_dtypes
        ]
        if verdicts and all(each.ok or each.is_out_of_scope for each in verdicts):
            unnoticed.append(op.name)
    assert unnoticed == []


@pytest.mark.parametrize(
    ("dtype", "rtol", "atol"),
    [("float32", 2**-10, 2**-16), ("float16", 2**-9, 2**-9), ("bfloat16", 2**-6, 2**-6)],
)
@pytest.mark.parametrize("x", [0.0, 1.0])
def test_canns_limits_for_an_element(dtype, rtol, atol, x):
    prepared = prepare(f"sinh:{dtype}(x=const({x})[4])")
    for share, passes in ((0.8, True), (1.2, False)):
        got = changed(prepared, lambda right, share=share: right + share * (atol + rtol * right))
        assert not judge(prepared, got).ok
        assert judge(prepared, got, accuracy=CANN).ok is passes


@pytest.mark.parametrize(
    ("count", "by", "wrong"),
    [(10, 0.009, 0), (11, 0.009, 11), (1, 0.011, 1), (1, np.nan, 1), (1, np.inf, 1)],
)
def test_one_element_in_a_hundred_may_be_off_up_to_the_cap(count, by, wrong):
    prepared = prepare("tanh:float32(x=normal[1000])")
    got = changed(prepared, off_at(count, by))
    mismatch = judge(prepared, got, accuracy=CANN).mismatch
    assert (mismatch.wrong.sum() if mismatch else 0) == wrong
    assert is_within_cann(prepared, got, (), judge(prepared, got).mismatch) == (not wrong)


@pytest.mark.parametrize(("ulps", "passes"), [(30, True), (34, False)])
def test_the_cap_of_a_large_result_is_32_ulp(ulps, passes):
    prepared = prepare("exp:float32(x=const(12)[4])")
    got = changed(prepared, lambda right: right + ulps * 2**-6)
    assert judge(prepared, got, accuracy=CANN).ok is passes


@pytest.mark.parametrize("accuracy", [CANN, of_table(1e-3, 0)])
@pytest.mark.parametrize("suffix", ["", ".grad(x)"])
def test_a_pass_names_its_allowance_and_keeps_its_error(accuracy, suffix):
    prepared = prepare(f"exp:float32(x=const(1)[8]){suffix}")
    got = changed(prepared, lambda right: right * 1.0001)
    verdict = judge(prepared, got, accuracy=accuracy)
    assert (verdict.ok, verdict.allowances) == (True, (accuracy.name,))
    assert verdict.worst_error == judge(prepared, got).worst_error > 50
    assert judge(prepared, changed(prepared, lambda x: x), accuracy=accuracy).allowances == ()


@pytest.mark.parametrize(
    "case_id",
    [
        "add:float32(x=normal[8],y=normal[8])",
        "add:float32(x=normal[8],y=normal[8]).grad(x)",
        "abs:float32(x=const(1e+30)[8])",
        "cast:float32:float16(x=normal[8])",
        "sort:float32(x=normal[8])",
    ],
)
@pytest.mark.parametrize("accuracy", [CANN, LOOSEST])
def test_exact_ops_stay_exact(case_id, accuracy):
    prepared = prepare(case_id)
    got = changed(prepared, lambda right: right * (1.0009 if right.dtype.kind == "f" else 1))
    verdict = judge(prepared, got, accuracy=accuracy)
    assert (verdict.ok, verdict.is_out_of_scope) == (False, False)
    assert not is_within_cann(prepared, got, (), verdict.mismatch)


@pytest.mark.parametrize("dtype", ["float64", "complex64"])
def test_cann_is_strict_where_it_has_no_column_and_a_table_is_not(dtype):
    prepared = prepare(f"exp:{dtype}(x=normal[8])")
    got = changed(prepared, lambda right: right * 1.00001)
    assert not judge(prepared, got, accuracy=CANN).ok
    assert judge(prepared, got, accuracy=of_table(1e-4, 0)).ok


@pytest.mark.parametrize("accuracy", [CANN, LOOSEST])
@pytest.mark.parametrize("x", ["inf", "nan"])
def test_no_tolerance_reaches_from_infinity_or_nan_to_a_number(accuracy, x):
    verdict = judge(prepare(f"exp:float32(x=const({x})[1])"), [np.float32([3e38])], (), accuracy)
    assert (verdict.ok, verdict.is_out_of_scope) == (False, False)


def test_only_what_depends_on_a_huge_input_is_out_of_canns_scope():
    prepared = prepare("tanh:float32(x=given(1e+30,nan,0)[3])")

    def verdict(*got):
        found = judge(prepared, [np.float32(got)], accuracy=CANN)
        return found.cause, found.is_out_of_scope

    assert verdict(1, np.nan, 0) == ("", False)
    assert verdict(7, np.nan, 0) == ("wrong values", True)
    assert verdict(7, 1, 0) == ("a number where NaN is right", False)
    assert verdict(7, np.nan, 7) == ("wrong values", False)
    assert verdict(7, np.nan) == ("wrong shape", False)
    assert not judge(prepared, [np.float32([7, np.nan, 0])], accuracy=LOOSEST).is_out_of_scope


def test_a_wrong_gradient_is_not_hidden_by_a_tolerated_one():
    prepared = prepare("divide:float32(x=normal[8],y=const(2)[8]).grad(x,y)")
    dx, dy = changed(prepared, lambda right: right * 1.0001)
    assert judge(prepared, [dx, dy], accuracy=CANN).ok
    assert judge(prepared, [dx, -dy], accuracy=CANN).mismatch.expected.name == "d/dy"


def test_the_accuracy_holds_beside_a_chips_allowance():
    prepared = prepare("log:float32(x=const(inf)[2])")
    got = [np.float32([88.7228 * 1.00005] * 2)]
    verdict = judge(prepared, got, allowances_for("Ascend910A"), CANN)
    assert (verdict.ok, verdict.allowances) == (True, ("cann", "saturate-inf-nan"))


def test_the_accuracy_holds_for_claims():
    prepared = prepare("qr:float32(x=normal[3,3])")
    got = changed(prepared, lambda right: right * 1.0001)
    assert judge(prepared, got).cause.endswith("does not hold")
    assert judge(prepared, got, accuracy=CANN).allowances == ("cann",)
    assert not judge(prepared, changed(prepared, lambda right: right * 1.01), accuracy=CANN).ok


@pytest.mark.parametrize(
    ("x", "got", "cause", "former"),
    [
        ("0,0", [1.01, 1], "imprecise values", "imprecise values"),
        ("0,0", [1.12, 1], "wrong values", "imprecise values"),
        ("0,0", [1.01, np.nan], "NaN where a number is right", "imprecise values"),
        ("0,11.25", [1, 65504], "a finite value where infinity is right", "imprecise values"),
    ],
)
def test_a_cause_is_true_of_the_worst_element(x, got, cause, former):
    verdict = judge(prepare(f"exp:float16(x=given({x})[2])"), [np.float16(got)])
    assert (verdict.cause, verdict.former_cause) == (cause, former)
