"""The references against independent sources: torch in float64, finite differences and mpmath."""

import math

import mpmath
import numpy as np
import pytest
import torch

from opfarm_ops.binding import as_list
from opfarm_ops.cases import case_from_id
from opfarm_ops.catalog import load_catalog
from opfarm_ops.domains import normal
from opfarm_ops.dtypes import dtype_of, widen
from opfarm_ops.expectations import expectations
from opfarm_ops.judge import judge
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.vocabulary import Check
from opfarm_workers.execution.case_runs import call_of
from tests.ops.sampling import EAGER, TORCH, everyday_cases, main_target

OPS = load_catalog().ops
# torch's float64 trigamma is good to ten digits only, so mpmath vouches for this one.
TORCH_IS_WRONG = {"polygamma"}
# These are good to about seven, and test_special_functions.py checks them against mpmath.
TORCH_IS_WRONG |= {"airy_ai", "bessel_j0", "bessel_j1", "bessel_y0", "bessel_y1"}
# These ask for something other than the derivative.
NOT_A_DERIVATIVE = ("scale_grad_by_freq", "norm_by_times")
STEP = 2.0**-20


def in_torch(trial):
    call = call_of(trial)
    scope = {"torch": torch, "F": torch.nn.functional, "np": np, "device": "cpu"}
    scope |= {"inf": math.inf, "nan": math.nan}
    scope |= {k: x if k in call.host else torch.tensor(x) for k, x in call.inputs.items()}
    return [
        each.resolve_conj().resolve_neg().numpy() for each in as_list(eval(call.expression, scope))
    ]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "name", sorted({name for name, op in OPS.items() if op.torch} - TORCH_IS_WRONG)
)
def test_the_reference_agrees_with_torch_in_float64(name):
    cases = everyday_cases(OPS[name], Check.FORWARD, TORCH, count=12)
    assert cases
    for case in cases:
        trial = PreparedCase(case, TORCH)
        verdict = judge(trial, in_torch(trial))
        assert verdict.ok, f"{case.id}: {verdict.summary}"


def loss(trial, name, shift):
    """The outputs weighted by the upstream gradients, with one input moved."""
    moved = PreparedCase(
        trial.case, trial.target, {**trial.inputs, name: trial.inputs[name] + shift}
    )
    pairs = zip(trial.upstream, moved.outputs, strict=True)
    return sum(np.vdot(dy, out).real for dy, out in pairs if dy is not None)


@pytest.mark.parametrize("name", [name for name, op in OPS.items() if op.differentiable])
def test_the_gradient_agrees_with_finite_differences(name):
    compared = 0
    target = main_target(OPS[name])
    target = target if everyday_cases(OPS[name], Check.GRADIENT, target, count=1) else TORCH
    for case in everyday_cases(OPS[name], Check.GRADIENT, target, count=6):
        trial = PreparedCase(case, target)
        gradients = expectations(trial)[: -1 if case.op.is_random else None]
        for tensor, expected in zip(call_of(trial).wrt, gradients, strict=True):
            x = widen(trial.inputs[tensor])  # A step would be lost in a narrower dtype.
            # Equal elements move together, so that ties stay ties.
            _, kinds = np.unique(x, return_inverse=True)
            direction = case.draw("way", normal[x.size].of(dtype_of(x)))[kinds].reshape(x.shape)
            before, here, after = (loss(trial, tensor, n * STEP * direction) for n in (-1, 0, 1))
            size = 1 + np.abs(expected.right * direction).sum()
            smooth = abs(after - 2 * here + before) / STEP < 1e-4 * size
            is_known = np.isfinite(expected.right).all() and not np.any(expected.unspecified)
            if smooth and is_known and not any(map(case.arguments.get, NOT_A_DERIVATIVE)):
                compared += 1
                slope = np.vdot(expected.right, direction).real
                assert abs((after - before) / (2 * STEP) - slope) < 1e-4 * size, case.id
    assert compared


def _tanh_gelu(x):
    return x / (1 + mpmath.exp(-mpmath.sqrt(8 / mpmath.pi) * (x + mpmath.mpf(0.044715) * x**3)))


HARD_POINTS = (-700.5, -30.25, -3.0001, -1 + 2**-53, -1e-9, 1e-100, 1e-9, 0.3, 2.5, 40.0, 712.0)
EXACT_FUNCTIONS = {
    "digamma:float64(x=X)": mpmath.digamma,
    "polygamma:float64(x=X,n=1)": lambda x: mpmath.polygamma(1, x),
    "polygamma:float64(x=X,n=2)": lambda x: mpmath.polygamma(2, x),
    "lgamma:float64(x=X)": lambda x: mpmath.log(abs(mpmath.gamma(x))),
    "erf:float64(x=X)": mpmath.erf,
    "i0:float64(x=X)": lambda x: mpmath.besseli(0, x),
    "i1:float64(x=X)": lambda x: mpmath.besseli(1, x),
    "i1e:float64(x=X)": lambda x: mpmath.besseli(1, x) * mpmath.exp(-abs(x)),
    "gelu:float64(x=X)": lambda x: x * mpmath.ncdf(x),
    "gelu:float64(x=X,approximate=True)": _tanh_gelu,
    "log_sigmoid:float64(x=X)": lambda x: -mpmath.log1p(mpmath.exp(-x)),
    "mish:float64(x=X)": lambda x: x * mpmath.tanh(mpmath.log1p(mpmath.exp(x))),
    "silu:float64(x=X)": lambda x: x / (1 + mpmath.exp(-x)),
    "elu:float64(x=X)": lambda x: x if x > 0 else mpmath.expm1(x),
    "sinc:float64(x=X)": mpmath.sincpi,
}


@pytest.mark.parametrize("call", EXACT_FUNCTIONS)
def test_the_reference_is_well_within_its_own_budget_of_mpmath_at_hard_points(call):
    case_id = call.replace("X", f"given{HARD_POINTS}[{len(HARD_POINTS)}]")
    [expected] = expectations(PreparedCase(case_from_id(case_id, load_catalog()), EAGER))
    with mpmath.workdps(60):
        exact = np.array(
            [float(mpmath.re(EXACT_FUNCTIONS[call](mpmath.mpf(x)))) for x in HARD_POINTS]
        )
    assert np.all(np.abs(expected.right - exact) <= expected.tolerance / 2)


def test_a_sigmoid_that_is_exact_where_its_result_is_subnormal_passes():
    case = case_from_id("sigmoid:float64(x=const(-710.0)[1])", load_catalog())
    exact = float(1 / (1 + mpmath.exp(710)))
    assert judge(PreparedCase(case, EAGER), [np.array([exact])]).ok
