import pytest

from opfarm_ops.cases import case_from_id, cases_of
from opfarm_ops.catalog import load_catalog
from opfarm_ops.long_cases import long_cases
from opfarm_ops.targets import Target
from opfarm_ops.vocabulary import CellSpec, Check, DType, Level

EAGER = Target("paddle", "eager")


def following(case_id, level=Level.STANDARD, target=EAGER, large=True):
    return long_cases([case_from_id(case_id, load_catalog())], target, level, large=large)


@pytest.mark.parametrize(
    ("case_id", "names"),
    [
        ("add:float16(x=normal[5,3],y=normal[5,3])", ["x", "y"]),
        ("add:float16(x=normal[5,3],y=normal[3])", ["x"]),
        ("sum:float16(x=normal[5,3],axis=1)", ["x"]),
        ("sum:float16(x=normal[5,3],axis=0)", None),
        ("cumsum:float16(x=normal[5,3],axis=0)", None),
        ("flip:float16(x=normal[5,3],axis=[0])", None),
        ("fill_diagonal:float16(x=normal[5,1],value=2.5)", None),
        ("add:float16(x=normal[4,8],y=normal[4,8])", None),
        ("add:float32(x=normal[5,3],y=normal[5,3])", None),
    ],
)
def test_only_a_call_that_works_row_by_row_is_tiled(case_id, names):
    cases = following(case_id)
    assert [case.tiled_names for case in cases] == ([names] if names else [])
    for case in cases:
        assert case.tiles * case.tile_size > 2**31
        assert case_from_id(case.id, load_catalog()).tiles == case.tiles


def test_only_thorough_eager_cells_have_a_repeated_case():
    case_id = "rsqrt:float32(x=positive[5]).grad(x)"
    [case] = following(case_id, Level.THOROUGH, large=False)
    assert case_from_id(case.id, load_catalog()).id == f"{case_id}.repeated(2000)"
    assert not following(case_id, large=False)
    assert not following(case_id, Level.THOROUGH, Target("paddle", "static"))


@pytest.mark.parametrize("op", ["abs", "add", "cast", "concat", "softmax", "max"])
def test_the_common_kinds_of_op_have_a_large_case(op):
    op = load_catalog().resolve(op)
    cell = CellSpec(op.name, next(iter(op.variants), ""), DType.FLOAT16, "eager", Check.FORWARD)
    assert long_cases(cases_of(op, cell, EAGER), EAGER, Level.STANDARD, large=True)


@pytest.mark.parametrize("suffix", [".repeated(100001)", f".tiled({2**32})", ".grad(x).tiled(2)"])
def test_an_id_past_the_limits_is_refused(suffix):
    with pytest.raises(ValueError, match=r"repeats|tile"):
        case_from_id(f"rsqrt:float32(x=positive[5]){suffix}", load_catalog())
