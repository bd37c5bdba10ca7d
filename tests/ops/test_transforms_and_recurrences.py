"""The budgets of `fft` and `recurrent` pass other right methods, and fail typical mistakes."""

import numpy as np
import pytest
import scipy

from opfarm_ops.cases import case_from_id, cases_of
from opfarm_ops.catalog import load_catalog
from opfarm_ops.dtypes import round_to, widen
from opfarm_ops.judge import judge
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.vocabulary import CellSpec, Check, DType, Level
from tests.ops.sampling import EAGER

CATALOG = load_catalog()


def by_dft_matrix(x, angles):
    return x @ np.exp(-1j * angles).astype(np.complex64)


@pytest.mark.parametrize("n", [97, 1009])
def test_a_product_with_the_dft_matrix_passes_unless_its_angles_are_rounded_first(n):
    prepared = PreparedCase(case_from_id(f"fft:complex64(x=normal[2,{n}])", CATALOG), EAGER)
    x, angles = prepared.inputs["x"], np.outer(np.arange(n), np.arange(n)) * (2 * np.pi / n)
    assert judge(prepared, [by_dft_matrix(x, angles)]).ok
    assert not judge(prepared, [by_dft_matrix(x, angles.astype(np.float32))]).ok


def gru(inputs, dtype, resets_first=False):
    """One layer, with every step rounded to the dtype."""

    def held(array):
        return widen(round_to(array, dtype))

    names = ("x", "states_0", "weights_0", "weights_1", "biases_0", "biases_1")
    x, [h], w_x, w_h, b_x, b_h = (widen(inputs[name]) for name in names)
    out = []
    for step in x:
        x_r, x_z, x_n = np.split(held(held(step @ w_x.T) + b_x), 3, -1)
        h_r, h_z, h_n = np.split(held(held(h @ w_h.T) + b_h), 3, -1)
        r, z = (held(scipy.special.expit(held(each))) for each in (x_r + h_r, x_z + h_z))
        reset = np.split((r * h) @ w_h.T + b_h, 3, -1)[2] if resets_first else r * h_n
        n = held(np.tanh(held(x_n + held(reset))))
        out.append(h := held(held(held(1 - z) * n) + held(z * h)))
    return [round_to(np.stack(out), dtype), round_to(h[None], dtype)]


@pytest.mark.parametrize("dtype", [DType.BFLOAT16, DType.FLOAT16, DType.FLOAT32])
def test_a_gru_that_rounds_every_step_passes_and_one_that_resets_too_early_fails(dtype):
    cell = CellSpec("gru", "", dtype, "eager", Check.FORWARD)
    cases = cases_of(CATALOG.ops["gru"], cell, EAGER, Level.STANDARD)
    longest = max(cases, key=lambda case: case.tensors["x"].shape[0])
    for case in (cases[0], longest):
        prepared = PreparedCase(case, EAGER)
        assert judge(prepared, gru(prepared.inputs, dtype)).ok
        assert not judge(prepared, gru(prepared.inputs, dtype, resets_first=True)).ok
