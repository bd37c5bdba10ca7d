"""What is excused in a correlation matrix."""

import numpy as np
import pytest

from opfarm_ops.cases import cases_of
from opfarm_ops.catalog import load_catalog
from opfarm_ops.judge import judge
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.vocabulary import CellSpec, Check, DType
from tests.ops.sampling import EAGER


@pytest.mark.parametrize("at", list(np.ndindex(3, 3)), ids=str)
def test_a_constant_variable_excuses_only_its_own_row_and_column(at):
    cell = CellSpec("corrcoef", "", DType.FLOAT64, "eager", Check.FORWARD)
    cases = cases_of(load_catalog().ops["corrcoef"], cell, EAGER)
    prepared = PreparedCase(next(case for case in cases if "5,5,5,5" in case.id), EAGER)
    answer = prepared.outputs[0].copy()
    answer[at] = 0.125
    assert judge(prepared, [answer]).ok is (1 in at)
