import numpy as np
import pytest

from opfarm_ops.judge import judge
from tests.ops.test_judge import right_outputs, trial_named


def passes(call, value):
    trial = trial_named(f"{call}.grad(x)")
    return judge(trial, [np.full_like(right_outputs(trial)[0], value)]).ok


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 0])
@pytest.mark.parametrize(
    "call",
    [
        "relu:float16(x=const(0.0005)[1])",
        "abs:float16(x=const(0.0001)[1])",
        "add:float16(x=const(5000)[1],y=const(1)[1])",
        "add:float16(x=const(60000)[1],y=const(60000)[1])",
        "multiply:float16(x=const(3000)[1],y=const(3000)[1])",
        "log:float16(x=const(0.0005)[1])",
    ],
)
def test_a_gradient_is_judged_where_no_step_leaves_the_range(call, value):
    assert not passes(call, value)


def test_a_slope_that_overflows_may_give_infinity_and_nothing_else():
    call = "reciprocal:float16(x=const(0.0075)[1])"
    [[right]] = right_outputs(trial_named(f"{call}.grad(x)"))
    assert np.isfinite(right)
    assert passes(call, right)
    assert passes(call, right * np.inf)
    assert not any(passes(call, value) for value in (right * -np.inf, np.nan, right / 2))


def test_a_slope_past_float64s_range_comes_back_with_a_small_upstream_gradient():
    trial = trial_named("square:float64(x=const(1.5e308)[67]).grad(x)")
    [right] = right_outputs(trial)
    assert 0 < np.isfinite(right).sum() < right.size


def test_a_declared_step_is_excused_only_where_it_overflows():
    assert passes("hypot:float16(x=const(65504)[1],y=const(65504)[1])", np.nan)
    assert not passes("hypot:float16(x=const(5000)[1],y=const(5000)[1])", np.nan)


def test_a_pole_of_a_declared_step_is_no_overflow():
    call = "pow:float32(x=const(0)[1],y=0)"
    assert passes(call, 0)
    assert not any(passes(call, value) for value in (np.nan, np.inf, 1))


def test_an_infinite_slope_is_no_number():
    call = "sqrt:float32(x=const(0)[1])"
    assert all(passes(call, value) for value in (np.inf, -np.inf, np.nan))
    assert not any(passes(call, value) for value in (0, 1e30))
    assert passes("sqrt:float32(x=const(-1)[1])", 0)
