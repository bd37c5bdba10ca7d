import sys
from dataclasses import replace
from importlib.metadata import version

import pytest

from benchmarks import sweep
from benchmarks.found.known import KNOWN
from benchmarks.found.search import case_that_finds, reproduces
from benchmarks.local import local_backend, run_cells
from benchmarks.planted.bugs import BUGS
from benchmarks.planted.detection import planted_backend, try_bug
from opfarm_ops.catalog import load_catalog
from opfarm_ops.planning import cells_of
from opfarm_ops.vocabulary import DType
from tests.support.scripts import run_broken_then_mended


@pytest.fixture(scope="module")
def planted():
    with planted_backend() as planted:
        yield planted


def test_every_bug_is_looked_for_in_a_cell_of_the_catalog():
    wanted = [("torch", bug.cell) for bug in BUGS.values()]
    wanted += [(bug.release.split()[0], bug.cell) for bug in KNOWN]
    for runtime, cell in wanted:
        assert cell in cells_of(load_catalog().resolve(cell.op), runtime, [cell.mode])


@pytest.mark.parametrize(
    ("name", "is_caught_conventionally"),
    [("strides_are_ignored", False), ("approximation_replaces_the_exact_form", True)],
)
def test_a_planted_bug_is_caught_in_a_cell_that_passes_without_it(
    planted, name, is_caught_conventionally
):
    result = try_bug(BUGS[name], planted)
    assert result.catch.startswith("fail")
    assert result.control_failures == 0
    assert result.is_caught_conventionally == is_caught_conventionally


def test_a_bug_that_is_never_reached_is_missed(planted):
    elsewhere = replace(BUGS["strides_are_ignored"], cell=BUGS["sign_of_zero_is_lost"].cell)
    assert try_bug(elsewhere, planted).catch == ""


def test_the_script_of_a_bfloat16_gradient_fails_only_with_the_bug(planted):
    bug = BUGS["upstream_gradient_is_taken_as_uniform"]
    planted.plant(bug)
    [report] = run_cells([replace(bug.cell, dtype=DType.BFLOAT16)], planted.backend)
    plant = (
        "from benchmarks.planted.runtime import BUGS, Planting\n"
        f"with Planting(BUGS[{bug.name!r}]): print(status())"
    )
    env = {"PYTHONPATH": planted.backend.launcher.spec.env["PYTHONPATH"]}
    broken, mended = run_broken_then_mended(
        report.failures[0].script, plant, "print(status())", env
    )
    assert broken.startswith("STILL WRONG")
    assert mended == "exit 0"


@pytest.mark.skipif(version("onnxruntime") != "1.32.0", reason="a bug of ONNX Runtime 1.32.0")
def test_a_known_bug_counts_as_found_only_by_its_own_sign():
    summing, pooling = (bug for bug in KNOWN if bug.release.startswith("onnxruntime"))
    with local_backend("onnxruntime") as bench:
        assert reproduces(pooling, bench)
        assert not reproduces(replace(pooling, right=[[[3, 4, 3]]]), bench)
        assert "SAME" in case_that_finds(pooling, bench)
        assert case_that_finds(replace(pooling, sign=summing.sign), bench) is None


def test_a_sweep_prints_a_line_for_each_op(monkeypatch, capsys):
    arguments = ["elementwise_add", "--runtime=onnxruntime", "--dtype=FP32", "--level=smoke"]
    monkeypatch.setattr(sys, "argv", ["sweep", *arguments])
    assert sweep.main() == 0
    assert capsys.readouterr().out.startswith("== add on onnxruntime: 1 cells (1 pass)")
