import re
import sys
from pathlib import Path

import pytest

from opfarm_ops.cases import cases_of
from opfarm_ops.catalog import CatalogError, build_catalog, load_catalog
from opfarm_ops.judge import judge
from opfarm_ops.op_files import describe_error
from opfarm_ops.planning import cells_of
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.targets import Target
from opfarm_ops.vocabulary import DType
from opfarm_workers.execution.case_runs import call_of
from opfarm_workers.runners import Launcher, RunnerSpec

GUIDE = Path(__file__).parents[2] / "docs" / "how-to" / "add-an-op.md"
EXAMPLE = re.search(r"```python\n(.*?)```", GUIDE.read_text(), re.DOTALL)[1]


def saved(folder, source, name="my_ops.py", encoding="utf-8"):
    (folder / name).write_text(source, encoding=encoding)
    return folder / name


def test_the_example_in_the_guide_passes_on_paddle(tmp_path):
    catalog, target = build_catalog([saved(tmp_path, EXAMPLE)]), Target("paddle", "eager")
    trials = [
        PreparedCase(case, target)
        for op in (catalog.resolve("squared_relu"), catalog.resolve("sum_of_squares"))
        for cell in cells_of(op, "paddle", ["eager"])
        if cell.dtype is DType.FLOAT32
        for case in cases_of(op, cell, target)
        if case.case_class != "special"
    ]
    spec = RunnerSpec(python=sys.executable, runtime="paddle", kind="cpu", index=0)
    with Launcher(spec) as launcher, launcher.fresh() as runner:
        outcomes = runner.run([call_of(trial) for trial in trials], timeout=60)
    assert len(outcomes) > 200
    for trial, outcome in zip(trials, outcomes, strict=True):
        assert judge(trial, outcome.outputs).summary == "", trial.case.id


def test_opfarm_ops_names_files_as_people_save_them(tmp_path, monkeypatch):
    path = saved(tmp_path, EXAMPLE.replace("\n", "\r\n"), "我的 ops.py", "utf-8-sig")
    monkeypatch.setenv("OPFARM_OPS", f"{path}:")
    assert load_catalog.__wrapped__().ops["squared_relu"].family == "我的 ops"


@pytest.mark.parametrize("source", ["OPS = ['add']", "OPS = 1"])
def test_a_refused_file_does_not_hide_another_ops_error(tmp_path, source):
    with pytest.raises(CatalogError):
        build_catalog([saved(tmp_path, source)])
    assert describe_error(KeyError("x"), load_catalog().ops["rsqrt"]) == "KeyError('x')"


def test_the_fingerprint_follows_the_source_and_not_the_path(tmp_path):
    def fingerprint(source, name):
        return build_catalog([saved(tmp_path, source, name)]).fingerprint

    assert fingerprint(EXAMPLE, "a.py") == fingerprint(EXAMPLE, "b.py")
    assert fingerprint(EXAMPLE, "a.py") != fingerprint(EXAMPLE.replace("0.5", "0.25"), "c.py")


def test_an_installed_package_adds_ops_by_entry_point(tmp_path, monkeypatch):
    saved(tmp_path, EXAMPLE, "acme_kernels.py")
    metadata = tmp_path / "acme-1.dist-info"
    metadata.mkdir()
    saved(metadata, "Name: acme\nVersion: 1\n", "METADATA")
    saved(metadata, "[opfarm.ops]\nacme = acme_kernels\n", "entry_points.txt")
    monkeypatch.syspath_prepend(tmp_path)
    assert "sum_of_squares" in build_catalog().ops


def test_a_file_can_bind_built_in_ops_to_another_runtime(tmp_path):
    catalog = build_catalog([saved(tmp_path, 'SPELLINGS = {"jax": {"exp": "jnp.exp(x)"}}')])
    assert "jax" in catalog.ops["exp"].runtimes
    assert cells_of(catalog.ops["exp"], "jax", ["eager"])
    assert not cells_of(catalog.ops["log"], "jax", ["eager"])


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("OPS = [", "SyntaxError"),
        ("import nonesuch", "nonesuch"),
        ("", "declares nothing"),
        ("OPS = ['add']", "must be a list of Op"),
        (EXAMPLE.replace("squared_relu", "add"), "already an op named 'add'"),
        (EXAMPLE.replace("squared_relu", "My Op"), "a-z, 0-9 and _"),
        (
            EXAMPLE.replace('x * x, axis)"', 'x * x, axis"'),
            "sum_of_squares.*not a Python expression",
        ),
        (EXAMPLE.replace("budget=ops.SUMS", "aliases=('reshape2',)"), "already names another op"),
        ("SPELLINGS = {'jax': {'nonesuch': 'x'}}", "unknown op"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_op_file_is_refused_with_the_cause(tmp_path, source, cause):
    with pytest.raises(CatalogError, match=cause):
        build_catalog([saved(tmp_path, source)])


def test_a_missing_op_file_is_named(tmp_path):
    with pytest.raises(CatalogError, match=r"gone\.py"):
        build_catalog([tmp_path / "gone.py"])


@pytest.mark.parametrize(
    ("source", "line"),
    [
        ("x = 1\nOPS = [\n", 2),
        ("def f():\n    return nonesuch\nOPS = f()", 2),
        ("import sys\n\nsys.exit(0)", 3),
        ("from opfarm_ops.authoring import unary\n\nOPS = [unary('add', abs)]", 3),
    ],
)
def test_a_mistake_is_told_with_its_line(tmp_path, source, line):
    with pytest.raises(CatalogError, match=rf"\.py, line {line}: "):
        build_catalog([saved(tmp_path, source)])


def test_an_op_that_came_after_the_first_release_gives_way_to_a_users(tmp_path):
    source = EXAMPLE.replace("squared_relu", "dropout")
    assert build_catalog([saved(tmp_path, source)]).ops["dropout"].family == "my_ops"
