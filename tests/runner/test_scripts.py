"""What a script prints of the runner's source. Each runtime's tests show that it runs alike."""

import ast
import sys

import pytest

from opfarm_ops.cases import cases_of
from opfarm_ops.catalog import load_catalog
from opfarm_ops.planning import cells_of
from opfarm_ops.targets import Target
from opfarm_ops.vocabulary import Check, DType, Level
from opfarm_runner.protocol import Call
from opfarm_workers.runners import Launcher, RunnerSpec
from tests.support.scripts import run_script

CHANGING_CALLS = {
    "paddle": [("x.scale_(2)", "eager"), ("paddle.assign(x + x, x)", "legacy")],
    "torch": [("x.mul_(2)", "eager")],
}


@pytest.fixture(scope="module")
def descriptions():
    described = {}
    for runtime in ("paddle", "torch", "onnxruntime"):
        with Launcher(RunnerSpec(sys.executable, runtime)) as launcher:
            described[runtime] = launcher.describe()
    return described


def whole_scripts(description):
    for mode in description.modes:
        yield description.script([Call("x", mode=mode, strided=["x"], wrt=["x"])])


def test_a_script_leaves_out_what_its_calls_do_not_reach(descriptions):
    def script(**fields):
        return descriptions["paddle"].script([Call("x", **fields)])

    assert "paddle.grad(" in script(wrt=["x"])
    assert "def elements(" in script(strided=["x"])
    assert "decompose" in script(mode="prim")
    for absent in ("paddle.grad(", "check_shapes", "elements(", "static"):
        assert absent not in script()
    assert "decompose" not in script(mode="static")


def test_a_script_holds_no_annotation_and_nothing_of_the_farm(descriptions):
    for description in descriptions.values():
        for script in whole_scripts(description):
            assert "opfarm" not in script
            assert "Any" not in script


def test_no_input_of_an_op_hides_a_name_that_a_script_defines(descriptions):
    inputs = {
        name
        for op in load_catalog().ops.values()
        for cell in cells_of(op, "paddle", ["eager"])
        if cell.dtype is DType.FLOAT32 and cell.check is Check.FORWARD
        for case in cases_of(op, cell, Target("paddle", "eager", "3.3.1"), Level.SMOKE)
        for name in case.tensors
    }
    assert {"x", "weight"} <= inputs
    for description in descriptions.values():
        for script in whole_scripts(description):
            defined = set(top_level_names(script))
            assert "run" in defined
            assert not defined & inputs


def top_level_names(script):
    for node in ast.parse(script).body:
        match node:
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                yield name
            case ast.Assign(targets=[ast.Name(id=name)]):
                yield name
            case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
                yield from (alias.asname or alias.name for alias in aliases)


@pytest.mark.parametrize("runtime", CHANGING_CALLS)
def test_a_script_sees_an_input_that_its_call_changed(descriptions, runtime):
    lines = []
    for expression, mode in CHANGING_CALLS[runtime]:
        call = Call(expression, {"x": None}, mode)
        lines += [descriptions[runtime].script([call]), "x = np.ones(2, 'float32')"]
        lines += [call.as_source(), "print(x)"]
    done = run_script("\n".join(lines))
    assert done.stdout.splitlines() == ["[2. 2.]"] * len(CHANGING_CALLS[runtime]), done.stderr
