"""The references that torch cannot vouch for, or only at everyday points, against mpmath."""

import mpmath as mp
import numpy as np
import pytest

from opfarm_ops.cases import case_from_id
from opfarm_ops.catalog import load_catalog
from opfarm_ops.expectations import expectations
from opfarm_ops.prepared_cases import PreparedCase
from tests.ops.sampling import TORCH

POSITIVE = (1e-100, 1e-9, 0.3, 0.8935769662791675, 1.9999, 2.404825557695773, 5.125, 26.5, 700.5)
REAL = (-26.5, -5.125, -2.338107410459767, -2.096, -1e-9, *POSITIVE)
SHARES = (1e-100, 1e-9, 0.135, 0.3, 0.5 + 2**-30, 0.9, 1 - 2**-53)
INSIDE = (-1.0, -1 + 2**-30, -0.3, 1e-9, 0.7, 1.0, 2.5)
EXACT_FUNCTIONS = {
    "erfc(x=X)": (mp.erfc, REAL),
    "erfcx(x=X)": (lambda x: mp.exp(x * x) * mp.erfc(x), REAL),
    "ndtr(x=X)": (mp.ncdf, REAL),
    "log_ndtr(x=X)": (lambda x: mp.log1p(-mp.ncdf(-x)) if x > 0 else mp.log(mp.ncdf(x)), REAL),
    "ndtri(x=X)": (lambda x: mp.sqrt(2) * mp.erfinv(2 * x - 1), SHARES),
    "entr(x=X)": (lambda x: -x * mp.log(x), POSITIVE),
    "exp2(x=X)": (lambda x: 2**x, REAL),
    "xlogy(x=const(3)[1],y=X)": (lambda y: 3 * mp.log(y), POSITIVE),
    "xlog1py(x=const(3)[1],y=X)": (lambda y: 3 * mp.log1p(y), POSITIVE),
    "logaddexp2(x=X,y=const(-1)[1])": (lambda x: mp.log(2**x + 0.5, 2), REAL),
    "zeta(x=const(1.0625)[1],y=X)": (lambda y: mp.zeta(1.0625, y), POSITIVE),
    "bessel_j0(x=X)": (lambda x: mp.besselj(0, x), REAL),
    "bessel_j1(x=X)": (lambda x: mp.besselj(1, x), REAL),
    "bessel_y0(x=X)": (lambda x: mp.bessely(0, x), POSITIVE),
    "bessel_y1(x=X)": (lambda x: mp.bessely(1, x), POSITIVE),
    "modified_bessel_k0(x=X)": (lambda x: mp.besselk(0, x), POSITIVE),
    "modified_bessel_k1(x=X)": (lambda x: mp.besselk(1, x), POSITIVE),
    "scaled_modified_bessel_k0(x=X)": (lambda x: mp.besselk(0, x) * mp.exp(x), POSITIVE),
    "scaled_modified_bessel_k1(x=X)": (lambda x: mp.besselk(1, x) * mp.exp(x), POSITIVE),
    "spherical_bessel_j0(x=X)": (mp.sinc, REAL),
    "airy_ai(x=X)": (mp.airyai, REAL[:-1]),
    "chebyshev_polynomial_t(x=X,n=16)": (lambda x: mp.chebyt(16, x), INSIDE),
    "shifted_chebyshev_polynomial_u(x=X,n=16)": (lambda x: mp.chebyu(16, 2 * x - 1), INSIDE),
    "hermite_polynomial_h(x=X,n=16)": (lambda x: mp.hermite(16, x), INSIDE),
    "laguerre_polynomial_l(x=X,n=16)": (lambda x: mp.laguerre(16, 0, x), INSIDE),
    "legendre_polynomial_p(x=X,n=16)": (lambda x: mp.legendre(16, x), INSIDE),
}


def expected_of(case_id):
    [expected] = expectations(PreparedCase(case_from_id(case_id, load_catalog()), TORCH))
    return expected


@pytest.mark.parametrize("call", EXACT_FUNCTIONS)
def test_the_reference_is_well_within_its_own_budget_of_mpmath_at_hard_points(call):
    function, points = EXACT_FUNCTIONS[call]
    case_id = call.replace("(", ":float64(", 1).replace("X", f"given{points}[{len(points)}]")
    expected = expected_of(case_id)
    with mp.workdps(130):
        exact = np.array([float(mp.re(function(mp.mpf(x)))) for x in points])
    assert np.all(np.abs(expected.right - exact) <= expected.tolerance / 2)


def test_the_matrix_exponential_is_well_within_its_own_budget_of_mpmath():
    rows = [[10.5, -3.0, 0.25], [0.125, 1.0, 7.0], [-2.0, -6.0, -9.0]]
    expected = expected_of(f"matrix_exp:float64(x=given{tuple(np.ravel(rows).tolist())}[3,3])")
    with mp.workdps(60):
        exact = np.array(mp.expm(mp.matrix(rows)).tolist(), float)
    assert np.all(np.abs(expected.right - exact) <= expected.tolerance / 50)
