"""A quotient's slope may be past float64's range while its product with `dy` is not."""

from fractions import Fraction

import numpy as np

from opfarm_ops.cases import case_from_id
from opfarm_ops.catalog import load_catalog
from opfarm_ops.judge import judge
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.targets import Target

CASE = "divide:float64(x=const(1.5)[64],y=const(7.458340731200207e-155)[64]).grad(y)"


def test_a_finite_gradient_behind_an_infinite_slope_is_right_and_half_of_it_is_wrong():
    prepared = PreparedCase(case_from_id(CASE, load_catalog()), Target("paddle", "eager"))
    slope = -Fraction(1.5) / Fraction(prepared.inputs["y"][0]) ** 2
    exact = [Fraction(dy) * slope for dy in prepared.upstream[0]]
    largest = np.finfo(np.float64).max
    right = np.array([float(each) if abs(each) <= largest else np.inf for each in exact])

    assert np.isfinite(right).any()
    assert judge(prepared, [right]).ok
    assert not judge(prepared, [right / 2]).ok
