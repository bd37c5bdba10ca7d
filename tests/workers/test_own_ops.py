"""Listing a job's own ops, and loading their libraries."""

import sys

import pytest

from opfarm_ops.catalog import CatalogError, load_catalog
from opfarm_runner.libraries import load_library
from opfarm_workers.own_ops import listing

HEAD = "from opfarm_ops import authoring as ops\n"
TWICE = "ops.unary({!r}, lambda x: 2 * x, paddle='x + x', {})"


@pytest.fixture
def list_ops(tmp_path, monkeypatch):
    monkeypatch.setenv("OPFARM_OPS", "")
    monkeypatch.setattr(sys, "path", list(sys.path))

    def listed(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        load_catalog.cache_clear()
        return listing.list_ops(tmp_path, listing.load(tmp_path), [])

    yield listed
    load_catalog.cache_clear()


def declaring(op):
    return f"{HEAD}OPS = [{op}]"


@pytest.mark.parametrize(
    ("op", "complaint"),
    [
        ("ops.Op('a', lambda x: x, lambda: [], paddle='x')", "a has no case on paddle"),
        (
            "ops.unary('a', lambda x, k=1: k * x, attributes={'k': [2]}, paddle='x')",
            "a has no case on paddle",
        ),
        ("ops.unary('a', lambda x: x)", "a has no call"),
        (TWICE.format("a", "libraries='liba.so'"), "give `libraries` by runtime"),
    ],
)
def test_an_op_that_could_test_nothing_is_refused(list_ops, op, complaint):
    with pytest.raises(CatalogError, match=f"mine.py, line 2: {complaint}"):
        list_ops({"mine.py": declaring(op)})


def test_two_folders_may_each_have_a_file_of_one_name(list_ops):
    files = {f"{name}/ops.py": declaring(TWICE.format(name, "")) for name in ("one", "two")}
    assert [op.name for op in list_ops(files).ops] == ["one", "two"]


def test_a_changed_helper_changes_the_digest(list_ops):
    files = {"mine.py": declaring(TWICE.format("a", "")), "helper.py": "x = 1"}
    assert list_ops(files).digest != list_ops(files | {"helper.py": "x = 2"}).digest


def test_a_python_library_is_found_beside_its_declaration(list_ops, capsys):
    op = TWICE.format("a", "libraries={'paddle': 'registering'}")
    list_ops({"mine.py": declaring(op), "registering.py": "print('registered')"})
    load_library(load_catalog().ops["a"].libraries["paddle"], register=pytest.fail)
    assert capsys.readouterr().out == "registered\n"
