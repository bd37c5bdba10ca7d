"""The language-model ops through Paddle, on the plug-in's kernels: right ones, and with bugs."""

import pytest

from benchmarks.local import run_cells
from benchmarks.planted.plugin.bugs import KINDS, Bug
from benchmarks.planted.plugin.detection import Bench
from opfarm_ops.catalog import load_catalog
from opfarm_ops.planning import cells_of
from opfarm_ops.vocabulary import DType, Level, Verdict
from tests.support.wide import WidePlugin

# Paddle builds these two from other ops on this device, and the CPU runs them.
COMPOSED = ("scaled_dot_product_attention", "flash_attention")
OPS = [
    op
    for op in load_catalog().ops.values()
    if (op.family == "transformer" and op.name not in COMPOSED) or op.name == "rms_norm"
]

HALVES = (DType.FLOAT16, DType.BFLOAT16)
BUGS = [
    *KINDS["attention"],
    # These two kernels also refuse every head size that they may.
    Bug("variable_length_memory_efficient_attention", "rereads_first_query_tile"),
    Bug("flash_attn", "rereads_first_query_tile"),
    Bug("flash_attn_grad", "causal_is_ignored"),
    *(Bug("weight_quantize", "truncates_levels", "weight_dequantize", (each,)) for each in HALVES),
    Bug("weight_dequantize", "scales_pass_through_bfloat16", dtypes=(DType.FLOAT16,)),
]


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    return WidePlugin(tmp_path_factory.mktemp("faults"), has_optional_kernels=True)


@pytest.fixture(scope="module")
def backend(plugin):
    with plugin.backend() as backend:
        yield backend


@pytest.fixture(scope="module")
def bench(plugin, backend):
    return Bench(plugin, backend, seed=0)


@pytest.mark.parametrize("op", OPS, ids=lambda op: op.name)
def test_the_ops_own_kernel_runs_and_passes(plugin, backend, op):
    plugin.mend()
    cells = [cell for cell in cells_of(op, "paddle", ["eager"]) if cell.dtype is not DType.FLOAT64]
    for cell, report in zip(cells, run_cells(cells, backend, Level.SMOKE), strict=True):
        assert report.verdict is Verdict.PASS, (cell, report.reason, report.failures)
        suffix = "_grad" * (cell.check == "gradient")
        assert op.kernels[0] + suffix in report.kernels


@pytest.mark.parametrize("bug", BUGS, ids=lambda bug: f"{bug.kernel}-{bug.name}")
def test_a_bug_in_a_kernel_is_caught_where_the_right_kernel_passes(bench, bug):
    assert bench.catch_at(bug, Level.STANDARD)
    assert [each.verdict for each in bench.controls[bug.cells, Level.STANDARD]] == [Verdict.PASS]


def test_a_quantizer_may_divide_by_the_scale_as_it_is_stored(plugin, backend):
    plugin.plant_only("weight_quantize", "divides_by_stored_scale")
    cells = cells_of(load_catalog().ops["weight_dequantize"], "paddle", ["eager"])
    assert {each.verdict for each in run_cells(cells, backend, Level.STANDARD)} == {Verdict.PASS}
