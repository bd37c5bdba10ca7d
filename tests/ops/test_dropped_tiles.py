"""A kernel that skips one core's share of a long slice must fail, in every float dtype."""

import numpy as np
import pytest

from opfarm_ops.cases import cases_of
from opfarm_ops.catalog import load_catalog
from opfarm_ops.dtypes import round_to
from opfarm_ops.judge import judge
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.shapes import LONG
from opfarm_ops.vocabulary import CellSpec, Check, DType, Level
from tests.ops.sampling import EAGER

# The input that is summed, and the value of an element that adds nothing.
SUMMED = {
    "sum": ("x", 0),
    "cumsum": ("x", 0),
    "logsumexp": ("x", -np.inf),
    "squared_l2_norm": ("x", 0),
    "matmul": ("x", 0),
    "conv1d": ("x", 0),
    "avg_pool1d": ("x", 0),
    "mse_loss": ("input", 0),
}


@pytest.mark.parametrize("dtype", [DType.FLOAT32, DType.FLOAT16, DType.BFLOAT16])
@pytest.mark.parametrize("name", SUMMED)
def test_a_dropped_eighth_of_the_long_sums_fails(name, dtype):
    summed, nothing = SUMMED[name]
    cell = CellSpec(name, "", dtype, "eager", Check.FORWARD)
    level = Level.THOROUGH if dtype is DType.BFLOAT16 else Level.STANDARD

    def passes(case):
        trial = PreparedCase(case, EAGER)
        x = trial.inputs[summed].copy()
        x.ravel()[x.size // 2 : x.size * 5 // 8] = nothing
        dropped = PreparedCase(case, EAGER, {**trial.inputs, summed: x})
        return judge(trial, [round_to(dropped.answer, dtype)]).ok

    cases = [
        case
        for case in cases_of(load_catalog().ops[name], cell, EAGER, level)
        if case.tensors[summed].values.name == "spikes"
        and max(case.tensors[summed].shape) in (2**16, LONG)
    ]
    assert not all(map(passes, cases))
