"""Arithmetic with a Python number that the dtype can't hold, as models do with 1 / sqrt(32)."""

import operator

import numpy as np
import pytest

from opfarm_ops.catalog import load_catalog
from opfarm_ops.expectations import expectations
from opfarm_ops.judge import judge
from opfarm_ops.named_cases import named_case
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.targets import Target

OPS = {"add": operator.add, "subtract": operator.sub, "multiply": operator.mul}
NUMBER = 32**-0.5


def prepared(op, dtype, number):
    case = named_case(f"{op}:{dtype}(x=normal[4096],y={number})", load_catalog())
    return PreparedCase(case, Target("paddle", "eager"))


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_the_number_may_be_rounded_first_and_three_ulp_more_still_fail(op, dtype):
    case = prepared(op, dtype, NUMBER)
    x = case.inputs["x"]
    right = OPS[op](x, x.dtype.type(NUMBER))
    assert judge(case, [right]).ok
    assert judge(case, [OPS[op](x.astype(np.float32), np.float32(NUMBER)).astype(dtype)]).ok
    assert not judge(case, [right + 3 * np.spacing(right)]).ok


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize(("dtype", "number"), [("float32", 0.375), ("float64", NUMBER)])
def test_a_number_that_the_dtype_holds_leaves_no_room(op, dtype, number):
    [expected] = expectations(prepared(op, dtype, number))
    assert expected.tolerance is None
