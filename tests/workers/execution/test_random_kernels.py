"""Random kernels on the plug-in device, through the whole worker: right ones, and planted bugs."""

from dataclasses import replace

import pytest

from benchmarks.local import local_backend, run_cells
from opfarm_ops.vocabulary import CellSpec, Check, DType, Level, Verdict
from opfarm_workers.execution import Limits
from tests.support.scripts import run_broken_then_mended
from tests.support.standin import KIND, fault_line
from tests.support.wide import WidePlugin

WRONG, DEPENDENT = "wrong distribution", "values depend on each other"
UNSEEDED = "the same seed gives other values"
# Each name is that of a bug in wide_plugin/random.cc.
BUGS = [
    ("uniform", "tiles_repeat", "float32", Level.SMOKE, DEPENDENT),
    ("uniform", "core_id_in_5_bits", "float16", Level.SMOKE, DEPENDENT),
    ("uniform", "ignores_global_seed", "float32", Level.SMOKE, UNSEEDED),
    ("uniform", "ignores_own_seed", "float16", Level.STANDARD, UNSEEDED),
    ("uniform", "constant_seed", "float32", Level.SMOKE, "a second call depends on the first"),
    (
        "uniform",
        "calls_overlap",
        "float32",
        Level.SMOKE,
        "a second call depends on the first",
    ),
    ("uniform", "rounds_up_to_max", "bfloat16", Level.SMOKE, "gives the excluded upper bound"),
    ("uniform", "source_of_16_bits", "float32", Level.STANDARD, WRONG),
    ("gaussian", "guards_log_with_epsilon", "float32", Level.STANDARD, WRONG),
    ("gaussian", "sum_of_twelve", "float32", Level.STANDARD, WRONG),
    ("gaussian", "cosine_twice", "bfloat16", Level.SMOKE, DEPENDENT),
    ("dropout", "tiles_repeat", "float16", Level.STANDARD, DEPENDENT),
    ("dropout", "threshold_in_8_bits", "float32", Level.STANDARD, WRONG),
    ("dropout", "tail_is_kept", "float16", Level.STANDARD, WRONG),
    ("dropout", "one_drops_in_inference", "float16", Level.STANDARD, "wrong values"),
    (
        "dropout_grad",
        "fresh_mask",
        "float32",
        Level.SMOKE,
        "the gradient has another mask than the output",
    ),
    ("dropout_grad", "always_upscales", "float16", Level.STANDARD, "wrong values in d/dx"),
    (
        "top_p_sampling",
        "one_past_the_nucleus",
        "float32",
        Level.STANDARD,
        "draws what has no chance",
    ),
]


def cell_of(kernel, dtype, mode="eager"):
    check = Check.GRADIENT if kernel.endswith("_grad") else Check.FORWARD
    return CellSpec(kernel.removesuffix("_grad"), "", DType(dtype), mode, check)


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    return WidePlugin(tmp_path_factory.mktemp("random"), has_optional_kernels=True)


@pytest.fixture(scope="module")
def device(plugin):
    with plugin.backend() as backend:
        yield backend


def run(device, cell, level, *, triages=False):
    device.limits = Limits.of(KIND) if triages else replace(Limits.of(KIND), triage_budget=0)
    [report] = run_cells([cell], device, level)
    return report


@pytest.mark.parametrize(("kernel", "dtype"), dict.fromkeys((bug[0], bug[2]) for bug in BUGS))
def test_the_right_kernel_passes(plugin, device, kernel, dtype):
    plugin.mend()
    report = run(device, cell_of(kernel, dtype), Level.STANDARD)
    assert report.verdict is Verdict.PASS, report.reason or report.failures[0].summary
    assert kernel in report.kernels


@pytest.mark.parametrize(("kernel", "bug", "dtype", "level", "cause"), BUGS)
def test_a_planted_bug_is_caught(plugin, device, kernel, bug, dtype, level, cause):
    plugin.plant_only(kernel, bug)
    assert {each.cause for each in run(device, cell_of(kernel, dtype), level).failures} == {cause}


@pytest.mark.parametrize(
    ("kernel", "bug", "dtype", "mode"),
    [
        ("gaussian", "cosine_twice", "bfloat16", "static"),
        ("uniform", "ignores_global_seed", "float32", "eager"),
        ("dropout_grad", "fresh_mask", "float32", "eager"),
    ],
)
def test_a_failure_is_confirmed_and_blamed_and_its_script_tells_when_it_is_mended(
    plugin, device, kernel, bug, dtype, mode
):
    plugin.plant_only(kernel, bug)
    [failure] = run(device, cell_of(kernel, dtype, mode), Level.SMOKE, triages=True).failures
    assert (failure.confirmed, failure.blame, failure.kernel) == (True, "device", kernel)
    assert failure.case_id in failure.case_ids
    planting = "import os; open(os.environ['STANDIN_FAULTS'], 'w').write({!r}); print(status())"
    steps = planting.format(fault_line(kernel, bug)), planting.format("")
    broken, mended = run_broken_then_mended(failure.script, *steps, plugin.env)[-2:]
    assert broken.startswith(f"STILL WRONG: {failure.cause}")
    assert mended == "exit 0"


def test_dropouts_gradient_passes_on_the_cpu_in_every_mode():
    with local_backend("paddle", quick=True) as backend:
        modes = [mode for mode in backend.describe().modes if mode != "cinn"]
        cells = [cell_of("dropout_grad", "float32", mode) for mode in modes]
        verdicts = {each.mode: each.verdict for each in run_cells(cells, backend, Level.SMOKE)}
    assert verdicts == dict.fromkeys(modes, Verdict.PASS)
