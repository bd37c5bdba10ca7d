"""Eager `transpose` is a view, so only a second run with views off reaches the device's kernel."""

import sys

import pytest

from benchmarks.local import run_cells
from opfarm_ops.vocabulary import CellSpec, Check, DType, Level, Verdict
from opfarm_workers.execution import Backend
from opfarm_workers.runners import Launcher, RunnerSpec
from tests.support.scripts import run_broken_then_mended
from tests.support.standin import KIND
from tests.support.wide import WidePlugin


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    return WidePlugin(tmp_path_factory.mktemp("wide"))


@pytest.fixture(scope="module")
def shared_backend(wide):
    launcher = Launcher(RunnerSpec(sys.executable, "paddle", KIND, 0, wide.env))
    backend = Backend(launcher, "host/0", KIND)
    yield backend
    backend.close()


@pytest.fixture
def backend(shared_backend, wide):
    yield shared_backend
    wide.mend()


def transposed(backend, dtype=DType.FLOAT32, level=Level.SMOKE):
    [report] = run_cells([CellSpec("transpose", "", dtype, "eager", Check.FORWARD)], backend, level)
    return report


def counts(report):
    return {each.kernel.name: (each.passed, each.on_host) for each in report.kernel_counts}


def test_a_pass_is_evidence_for_the_devices_own_kernel(backend):
    report = transposed(backend)
    assert report.verdict is Verdict.PASS
    assert counts(report) == {"transpose": (len(report.case_ids), 0)}


def test_a_view_passes_where_the_device_has_no_kernel_which_is_then_on_the_host(backend):
    report = transposed(backend, DType.INT32)
    assert (report.verdict, report.kernels) == (Verdict.PASS, [])
    assert counts(report) == {"transpose": (0, len(report.case_ids))}


def test_a_bug_behind_a_view_is_found_shrunk_and_scripted(backend, wide):
    wide.plant_bugs("transpose")
    failures = transposed(backend, level=Level.STANDARD).failures
    assert {(each.kernel, each.blame, each.confirmed) for each in failures} == {
        ("transpose", "device", True)
    }
    failure = max(failures, key=lambda each: len(each.case_ids))
    assert failure.case_id not in failure.case_ids
    assert failure.call.endswith("with views off")
    mend = f"open({wide.env['STANDIN_FAULTS']!r}, 'w'); print(status())"
    broken, mended = run_broken_then_mended(failure.script, "print(status())", mend, wide.env)[-2:]
    assert broken.startswith("STILL WRONG")
    assert mended == "exit 0"
