"""What an op's author relies on: the imports, derived calls, and the runtimes' tables."""

import importlib
import subprocess
import sys

import numpy as np
import pytest

from opfarm_ops import authoring as ops
from opfarm_ops.catalog import build_catalog, load_catalog
from opfarm_ops.planning import cells_of
from opfarm_ops.quirks import TABLES

RELEASED = {
    "arguments": "values",
    "budgets": "Budget SUMS",
    "declaration": "Claim Convention Op",
    "domains": "index mask normal positive uniform",
    "dtypes": "FORMATS",
    "families.elementwise.family": "unary",
    "gradients": "gathered linear",
    "samples": "OMITTED broad core invalid pairwise smoke thorough",
    "shapes": "LENGTHS",
    "vocabulary": "DType",
}


@pytest.mark.parametrize(("module", "names"), RELEASED.items())
def test_the_released_paths_give_what_authoring_gives(module, names):
    released = importlib.import_module(f"opfarm_ops.{module}")
    for name in names.split():
        assert getattr(released, name) is getattr(ops, name)


def test_authoring_imports_no_family():
    code = "import sys, opfarm_ops.authoring; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "opfarm_ops.builders.elementwise" in loaded
    assert "opfarm_ops.families" not in loaded


def total(**fields):
    return ops.Op("total", lambda x, y, axis=None, to=None: x, tuple, **fields)


def test_an_op_has_no_runtime_that_it_leaves_out():
    assert total().runtimes == ()
    assert ops.unary("twice", lambda x: 2 * x, torch="2 * x").runtimes == ("torch",)


@pytest.mark.parametrize(
    ("fields", "options", "paddle", "torch"),
    [
        ({}, {}, "paddle.total(x, y, axis=axis, dtype=to)", "torch.total(x, y, axis, dtype=to)"),
        (
            {"torch": "torch.special.sum"},
            {"paddle": "F", "torch_keywords": True},
            "F.total(x, y, axis=axis, dtype=to)",
            "torch.special.sum(x, y, dim=axis, dtype=to)",
        ),
        ({"paddle": "x.T", "torch": ops.NO_CALL}, {}, "x.T", None),
    ],
)
def test_calls_follow_the_signature_unless_they_are_stated(fields, options, paddle, torch):
    (op,) = ops.with_calls(total(**fields), **options)
    assert (op.spelling("paddle", "eager"), op.spelling("torch", "eager")) == (paddle, torch)


def test_the_call_of_a_numpy_function_takes_its_inputs():
    derived = ops.with_calls(ops.unary("exp", np.exp), ops.binary("hypot", np.hypot))
    assert [op.paddle for op in derived] == ["paddle.exp(x)", "paddle.hypot(x, y)"]


@pytest.mark.parametrize("table", TABLES.values(), ids=list(TABLES))
def test_a_table_names_only_built_in_ops_and_its_own_runtime(table):
    named = {name for names, _ in table.quirks if isinstance(names, str) for name in names.split()}
    assert set() < named | set(table.older_calls) <= set(load_catalog().ops)
    selectors = [each for _, convention in table.quirks for each in convention.on.split()]
    assert all(each.replace("<", ":").split(":")[0] == table.name for each in selectors)


def test_a_users_op_has_its_own_conventions_and_no_others(tmp_path):
    (tmp_path / "layout.py").write_text(
        "from opfarm_ops.authoring import Convention, Op\n"
        "OPS = [Op('mine', abs, tuple, conventions=[Convention('why', on='paddle')])]\n"
    )
    mine = build_catalog([tmp_path / "layout.py"]).ops["mine"]
    assert [each.reason for each in mine.conventions] == ["why"]


def test_only_the_runtimes_with_gradients_have_gradient_cells():
    op = load_catalog().ops["rsqrt"]
    checks = {name: {cell.check for cell in cells_of(op, name, ["graph"])} for name in TABLES}
    assert {name for name in checks if "gradient" in checks[name]} == {"paddle", "torch"}
