"""The optimizers on real kernels: Paddle's, torch's, and the plug-in's Adam with planted bugs."""

import sys

import pytest

from benchmarks.local import local_backend, run_cells
from opfarm_ops.catalog import load_catalog
from opfarm_ops.planning import cells_of
from opfarm_ops.vocabulary import CellSpec, Check, DType, Level, Verdict
from tests.support.pythons import old_paddle_python
from tests.support.wide import WidePlugin

OPS = [op for op in load_catalog().ops.values() if op.family == "optimizers"]
# Each is a bug of tests/support/wide_plugin/adam.cc, with a dtype that it strikes.
BUGS = {
    "bias_of_next_step": DType.FLOAT32,
    "epsilon_inside_root": DType.FLOAT32,
    "powers_stand_still": DType.FLOAT32,
    "skipped_step_is_counted": DType.FLOAT32,
    "maximum_is_unused": DType.FLOAT32,
    "master_is_unwritten": DType.FLOAT16,
    "master_is_rounded": DType.FLOAT16,
}


def report_of(backend, op, dtype, mode="eager"):
    [report] = run_cells([CellSpec(op, "", dtype, mode, Check.FORWARD)], backend)
    return report


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    return WidePlugin(tmp_path_factory.mktemp("adam"), has_optional_kernels=True)


@pytest.fixture(scope="module")
def device(plugin):
    with plugin.backend(quick=True) as backend:
        yield backend


@pytest.mark.parametrize("mode", ["eager", "static", "legacy"])
@pytest.mark.parametrize("dtype", [DType.FLOAT16, DType.FLOAT32])
def test_a_right_adam_passes_on_the_device(plugin, device, dtype, mode):
    plugin.mend()
    report = report_of(device, "adam", dtype, mode)
    assert (report.verdict, report.failures) == (Verdict.PASS, [])
    assert "adam" in report.kernels


@pytest.mark.parametrize("bug", BUGS)
def test_a_bug_in_adam_is_caught_and_blamed_on_that_kernel(plugin, device, bug):
    plugin.plant_only("adam", bug)
    report = report_of(device, "adam", BUGS[bug])
    assert report.verdict is Verdict.FAIL
    assert {failure.kernel for failure in report.failures} == {"adam"}


@pytest.mark.parametrize("mode", ["eager", "static", "legacy"])
def test_an_optimizer_that_the_device_lacks_does_not_pass_by_its_copies(device, mode):
    assert report_of(device, "adagrad", DType.FLOAT32, mode).verdict is Verdict.FALLBACK


@pytest.mark.parametrize(
    ("python", "modes"),
    [
        (lambda: sys.executable, ["eager", "static", "legacy"]),
        (old_paddle_python, ["eager", "legacy"]),
    ],
    ids=["new", "old"],
)
def test_each_op_passes_by_its_own_kernel_in_paddle(python, modes):
    cells = [c for op in OPS for c in cells_of(op, "paddle", modes) if c.dtype is DType.FLOAT32]
    with local_backend("paddle", python=str(python()), quick=True) as backend:
        reports = run_cells(cells, backend, Level.SMOKE)
    assert {each.op for each in reports} == {op.name for op in OPS}
    assert [e.op for e in reports if e.verdict is not Verdict.PASS or e.op not in e.kernels] == []


def test_torchs_fused_sgd_is_found_to_skip_whole_vectors_of_bfloat16():
    with local_backend("torch", quick=True) as backend:
        failures = report_of(backend, "sgd", DType.BFLOAT16).failures
    failing = [case for failure in failures for case in failure.case_ids]
    assert any("(param=normal[64],grads=[normal[64]]," in case for case in failing)
    assert all("implementation='fused'" in case for case in failing)
