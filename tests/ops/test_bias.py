import numpy as np
import pytest

from opfarm_ops.accuracy import CANN, of_table
from opfarm_ops.budgets import Budget
from opfarm_ops.declaration import Convention, Op
from opfarm_ops.domains import const, positive, uniform
from opfarm_ops.dtypes import round_to, widen
from opfarm_ops.expectations import expectations
from opfarm_ops.judge import is_within_cann, judge
from opfarm_ops.vocabulary import DType
from tests.ops.test_judge import trial_named, trial_of

BF16 = DType.BFLOAT16
GELU = "gelu:bfloat16(x=normal(0,2)[2051]).grad(x)"


def loose(*conventions, **budget):
    wide = Budget(half_ulps=16, reason="many steps", **budget)
    return Op("loose", lambda x: x / 3, list, budget=wide, conventions=conventions)


def scaled(trial, factor):
    return [round_to(each.right * factor, each.dtype) for each in expectations(trial)]


@pytest.mark.parametrize(("factor", "word"), [(1.05, "too large"), (0.95, "too small")])
def test_errors_within_their_budgets_fail_if_they_fall_one_way(factor, word):
    trial = trial_named(GELU)
    verdict = judge(trial, scaled(trial, factor))
    assert verdict.cause == "biased values"
    assert f"% {word} on average" in verdict.summary
    assert verdict.worst_error > 1


@pytest.mark.parametrize("length", [1, 5, 30, 2051])
def test_errors_that_use_the_whole_budget_pass_if_they_fall_both_ways(length):
    trial = trial_of(loose(), BF16, x=positive[length])
    [expected] = expectations(trial)
    for seed in range(50):
        errors = np.random.default_rng(seed).uniform(-0.9, 0.9, length) * expected.tolerance
        assert judge(trial, [round_to(expected.right + errors, BF16)]).ok


def test_a_formula_that_truncates_at_every_step_passes():
    def cut(values):
        return widen((values.astype(np.float32).view(np.uint32) & 0xFFFF0000).view(np.float32))

    trial = trial_of(loose(), BF16, x=positive[2051])
    steps = cut(cut(cut(cut(widen(trial.inputs["x"]) / 5) * 7) * 5) / 21)
    assert judge(trial, [round_to(steps, BF16)]).ok


@pytest.mark.parametrize(
    ("op", "values"),
    [
        (loose(), const(1.25)),
        (loose(one_sided=True), positive),
        (loose(Convention("free", unspecified=lambda: True)), positive),
    ],
)
def test_some_errors_have_a_reason_to_fall_one_way(op, values):
    trial, plain = trial_of(op, BF16, x=values[500]), trial_of(loose(), BF16, x=positive[500])
    assert judge(trial, scaled(trial, 1.05)).ok
    assert not judge(plain, scaled(plain, 1.05)).ok


def test_an_accuracy_lets_through_a_bias_that_is_within_its_tolerance():
    trial = trial_named(GELU)
    outputs = scaled(trial, 1.05)
    assert judge(trial, outputs, accuracy=of_table(0.06, 0)).allowances == ("accuracy-table",)
    assert judge(trial, outputs, accuracy=of_table(0.04, 0)).cause == "biased values"
    assert not is_within_cann(trial, outputs, (), judge(trial, outputs).mismatch)


def test_a_bias_in_large_inputs_alone_is_outside_canns_standard():
    large = trial_of(loose(), BF16, x=uniform(20, 90)[2051])
    assert judge(large, scaled(large, 1.05), accuracy=CANN).is_out_of_scope
