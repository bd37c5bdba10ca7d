from dataclasses import replace

import pytest

from benchmarks.coverage import kernels_listed_in, reach
from benchmarks.local import local_backend
from opfarm_ops.catalog import load_catalog

OPS = load_catalog().ops
# Kernels that only the old IR selects, by the op that reaches them.
OLD_KERNELS = {
    "batch_norm": {"batch_norm_infer"},
    "prod": {"prod_infer"},
    "maximum_raw": {"maximum_raw"},
    "strided_slice_array": {"strided_slice_array", "strided_slice_array_grad"},
}


@pytest.fixture(scope="module")
def cpu():
    with local_backend("paddle", quick=True) as backend:
        yield backend


def test_kernels_are_read_from_a_list_or_from_sources(tmp_path):
    (tmp_path / "list.txt").write_text("# a heading\nabs\n\nabs_grad  # a remark\n")
    assert kernels_listed_in(tmp_path / "list.txt") == {"abs", "abs_grad"}
    with pytest.raises(ValueError, match="names no kernel"):
        kernels_listed_in(tmp_path)
    (tmp_path / "exp.cc").write_text("PD_REGISTER_PLUGIN_KERNEL(exp, npu, ALL_LAYOUT, Exp) {}")
    assert kernels_listed_in(tmp_path) == {"exp"}


def test_a_kernel_that_only_the_old_ir_selects_is_reached(cpu):
    wanted = set().union(*OLD_KERNELS.values())
    found = reach(wanted, [OPS[name] for name in OLD_KERNELS], cpu)
    assert {name: cell.mode for name, cell in found.items()} == dict.fromkeys(wanted, "legacy")


def test_a_kernel_that_is_only_declared_or_that_refuses_is_not_reached(cpu):
    ops = [replace(OPS["is_empty"], kernels=("is_empty", "einsum_infer")), OPS["c_identity"]]
    assert reach({"is_empty", "einsum_infer", "c_identity"}, ops, cpu).keys() == {"is_empty"}
