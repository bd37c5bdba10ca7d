"""torch has the vision ops only in torchvision, so ONNX Runtime vouches for their references."""

import pytest

from benchmarks.local import local_backend, run_cells
from opfarm_ops.vocabulary import CaseClass, CellSpec, Check, DType, Verdict


@pytest.fixture(scope="module")
def backend():
    with local_backend("onnxruntime", quick=True) as backend:
        yield backend


@pytest.mark.parametrize("name", ["roi_align", "roi_pool", "nms", "deform_conv2d"])
def test_the_reference_agrees_with_onnx_runtime(backend, name):
    cell = CellSpec(name, "", DType.FLOAT32, "graph", Check.FORWARD)
    [report] = run_cells([cell], backend, classes=[CaseClass.ORDINARY])
    assert report.counts.keys() == {Verdict.PASS}
