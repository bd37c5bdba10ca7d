import pytest

from opfarm_ops.cases import cases_of
from opfarm_ops.catalog import load_catalog
from opfarm_ops.targets import Target, selects
from opfarm_ops.vocabulary import CaseClass, CellSpec, Check, DType, Level


def cases(mode, level, dtype=DType.FLOAT32, seed=0):
    cell = CellSpec("add", "", dtype, mode, Check.FORWARD)
    return cases_of(load_catalog().ops["add"], cell, Target("paddle", mode), level, seed)


@pytest.mark.parametrize(
    ("mode", "reached"),
    [
        ("static", {"static", "prim", "legacy-prim", "to-static", "cinn"}),
        ("prim", {"prim", "legacy-prim", "cinn"}),
        ("to-static", {"to-static", "cinn"}),
    ],
)
def test_a_convention_reaches_the_modes_that_are_built_on_its_own(mode, reached):
    every = ("eager", "static", "prim", "legacy", "legacy-prim", "to-static", "cinn")
    assert {each for each in every if selects(f"paddle:{mode}", Target("paddle", each))} == reached


def test_a_costly_mode_takes_a_few_cases_of_every_class():
    few = cases("to-static", Level.STANDARD)
    assert len(few) == 6
    assert {case.case_class for case in few} == set(CaseClass)
    assert any(case.in_place for case in few)
    assert cases("to-static", Level.SMOKE)[0].id == few[0].id
    assert len(cases("to-static", Level.STANDARD, DType.INT64)) == 1


def test_a_seed_does_not_change_which_cases_it_takes():
    first, second = (cases("to-static", Level.STANDARD, seed=seed) for seed in (0, 7))
    assert [f"{case.id}.seed(7)" for case in first] == [case.id for case in second]
