import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opfarm_ops.calls import expression_of, operands_of
from opfarm_ops.cases import case_from_id, cases_of
from opfarm_ops.catalog import load_catalog
from opfarm_ops.layouts import GUARD, View
from opfarm_ops.named_cases import named_case
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.shrinking import smaller
from opfarm_ops.targets import Target
from opfarm_ops.vocabulary import CellSpec, Check, DType, Level
from opfarm_runner.standalone import elements, upload, written_beside

PADDLE, TORCH = Target("paddle", "eager"), Target("torch", "eager")
VIEWS = [
    *map(View, ("strided", "transposed", "channels_last", "overlapped")),
    *(View("offset", 1), View("padded", 3), View("expanded", 0), View("expanded", -1)),
]


def case(case_id):
    return case_from_id(case_id, load_catalog())


def ids_of(op, target=TORCH, check=Check.FORWARD, level=Level.STANDARD):
    cell = CellSpec(op, "", DType.FLOAT32, target.mode, check)
    return [each.id for each in cases_of(load_catalog().resolve(op), cell, target, level)]


def uploaded(case_id, target=TORCH):
    """With numpy for a framework."""
    operands = operands_of(PreparedCase(case(case_id), target))
    strided = {name: vars(layout) for name, layout in operands.layouts.items()}

    def as_strided(buffer, shape, strides, offset):
        return elements(buffer, shape, {"strides": strides, "offset": offset})

    return operands, strided, *upload(operands.arrays, (), strided, np.copy, as_strided)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.sampled_from(VIEWS), st.lists(st.integers(1, 4), max_size=4))
def test_a_view_holds_the_values_that_the_reference_sees(view, shape):
    extents = ",".join(map(str, shape)) or "()"
    operands, _, tensors, _, _ = uploaded(f"abs:float32(x=normal[{extents}].{view.text})")
    assert tensors["x"].tolist() == operands.arrays["x"].tolist()


@pytest.mark.parametrize(
    ("view", "strides"),
    [
        ("strided", (2, 4, 12)),
        ("transposed", (1, 2, 6)),
        ("channels_last", (12, 1, 3)),
        ("padded(3)", (21, 7, 1)),
        ("expanded(0)", (0, 4, 1)),
        ("expanded(-1)", (3, 1, 0)),
        ("overlapped", (1, 1, 1)),
        ("offset(1)", (12, 4, 1)),
    ],
)
def test_each_view_has_the_strides_that_its_name_says(view, strides):
    operands, *_ = uploaded(f"abs:float32(x=normal[2,3,4].{view})")
    assert operands.layouts["x"].strides == strides


def test_a_strided_id_of_the_first_release_has_ones_in_its_gaps_and_no_guards():
    operands, _, _, sent, _ = uploaded("abs:float32(x=given(5,6,7,8,9,10)[2,3].strided)")
    assert sent["x"].tolist() == [5, 1, 8, 1, 6, 1, 9, 1, 7, 1, 10, 1]
    assert not operands.written


def test_an_input_lies_unaligned_between_bands_of_nan_and_infinities():
    _, _, _, sent, _ = uploaded("abs:float16(x=given(5,6)[2].offset(1))")
    assert np.flatnonzero(np.isfinite(sent["x"])).tolist() == [GUARD + 1, GUARD + 2]
    assert sorted(map(str, sent["x"][GUARD + 3 :][:3])) == ["-inf", "inf", "nan"]
    assert sent["x"].size == 2 * GUARD + 3


def test_two_arguments_can_be_one_tensor():
    operands, _, tensors, sent, _ = uploaded("add:float32(x=normal[3],y=normal[3].same_as('x'))")
    assert list(sent) == ["x"]
    assert np.shares_memory(tensors["x"], tensors["y"])
    assert operands.arrays["x"].tolist() == operands.arrays["y"].tolist()


@pytest.mark.parametrize("step", [-1, 1, 6])
def test_a_write_before_between_or_after_the_elements_is_seen(step):
    operands, strided, tensors, sent, after = uploaded(
        "abs:float32(x=normal[3].strided).inplace(x)"
    )
    tensors["x"][...] = 99
    assert not written_beside(operands.arrays, strided, sent, after)
    after["x"][GUARD + step] = 99
    assert written_beside(operands.arrays, strided, sent, after) == ["x"]


@pytest.mark.parametrize(
    ("case_id", "target", "expression"),
    [
        ("rsqrt:float32(x=positive[3]).inplace(x)", PADDLE, "[x.rsqrt_(), x][1]"),
        ("rsqrt:float32(x=positive[3].strided).inplace(x)", TORCH, "[x.rsqrt_(), x_after][1]"),
        ("relu:float32(x=normal[3]).inplace(x)", PADDLE, "[F.relu_(x), x][1]"),
        ("relu:float32(x=normal[3]).inplace(x)", TORCH, "[F.relu(x, inplace=True), x][1]"),
        ("exp:float32(x=normal[3]).out(offset(1))", TORCH, "[torch.exp(x, out=out), out_after][1]"),
        (
            "exp:float32(x=normal[3]).inplace(x).grad(x)",
            TORCH,
            "(lambda x: [x.exp_(), x][1])(x.clone())",
        ),
    ],
)
def test_a_writing_call_gives_the_tensor_that_it_wrote(case_id, target, expression):
    assert case(case_id).id == case_id
    assert expression_of(case(case_id), target) == expression


@pytest.mark.parametrize(
    "case_id",
    [
        "add:float32(x=normal[3],y=normal[2,3]).inplace(x)",
        "add:float32(x=normal[2,3].expanded(0),y=normal[3]).inplace(x)",
        "rsqrt:int32(x=positive[3]).inplace(x)",
        "exp:float32(x=normal[2,3]).out(overlapped)",
        "exp:float32(x=normal[3]).out(offset(0),offset(0))",
        "add:float32(x=normal[3],y=normal[2,3].same_as('x'))",
        "add:float32(x=normal[3].same_as('y'),y=normal[3].same_as('x'))",
        "add:float32(x=normal[2,3].expanded(0),y=normal[2,3]).out(same_as('x'))",
        "add:float32(x=normal[2,3].same_as('y'),y=normal[2,3].expanded(0)).inplace(x)",
        "matmul:float32(x=normal[3,3],y=normal[3,3]).out(same_as('x'))",
        "index_add:float32(x=normal[3],index=index(3)[3],value=normal[3].same_as('x'),axis=0)"
        ".inplace(x)",
    ],
)
def test_a_result_that_cannot_lie_where_the_id_says_is_refused(case_id):
    with pytest.raises(ValueError, match="do not fit"):
        operands_of(PreparedCase(case(case_id), TORCH))


@pytest.mark.parametrize(
    "suffix",
    [".offset(-1))", ".padded(1000000))", ".offset)", ".folded(2))", ").out(flat)", ").inplace(y)"],
)
def test_an_id_with_no_such_layout_is_refused(suffix):
    with pytest.raises(ValueError, match=r"layout|gap|argument"):
        case(f"exp:float32(x=normal[3]{suffix}")


@pytest.mark.parametrize("views", ["same_as('x')", "same_as('dy0')", "strided,strided"])
def test_the_upstream_gradient_has_one_layout_in_memory_of_its_own(views):
    with pytest.raises(ValueError, match="`dy` takes one layout"):
        case(f"exp:float32(x=normal[3]).grad(x).dy({views})")


def test_an_id_may_not_ask_for_a_huge_buffer():
    with pytest.raises(ValueError, match="elements"):
        case("exp:float32(x=normal[10000000,2].padded(65536))")


@pytest.mark.parametrize(
    "call",
    [
        "where:float32(condition=mask[3],x=0.5,y=normal[3])",
        "logical_and:float32(x=normal[3].int32,y=normal[3])",
    ],
)
def test_a_later_operand_is_never_changed_in_place(call):
    assert not case(f"{call}.inplace(y)").exists_on(PADDLE)


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("normal[5].offset(1).transposed)", "one layout"),
        ("normal[5].expanded(3))", "no axis 3"),
        ("normal[5].transpose)", "transposed"),
        ("norml[5])", "did you mean normal"),
        ("normal[5].same_as(x))", "needs quotes"),
        ("normal(5,7))", "square brackets"),
        ("normal[5]).repeat(10)", r"\.repeated\(n\)"),
        ("normal[5]).out(strided).inplace(x)", "in this order"),
    ],
)
def test_a_mistyped_id_is_refused_with_the_cause(ending, message):
    with pytest.raises(ValueError, match=message):
        case(f"abs:float32(x={ending}")


def test_a_named_tensor_has_another_float_dtype_only_where_the_op_promotes_it():
    assert named_case("add:float32(x=normal[5],y=const(3)[()].float64)", load_catalog())
    with pytest.raises(ValueError, match="x cannot be float64"):
        named_case("exp:float32(x=normal[5].float64)", load_catalog())


def test_an_id_may_name_its_dtype_by_an_alias():
    assert case("abs:fp32(x=normal[5])").id == "abs:float32(x=normal[5])"


def test_a_product_of_matrices_gets_one_square_as_both_operands():
    assert "matmul:float32(x=normal[19,19],y=normal[19,19].same_as('x'))" in ids_of("matmul")


def test_empty_views_do_not_make_up_for_a_huge_buffer():
    empty = ",normal[0,1].padded(131072)" * 9
    with pytest.raises(ValueError, match="elements"):
        case(f"concat:float32(x=[normal[1048580,1].padded(131072){empty}])")


def test_a_cell_has_every_layout_and_writing_form_that_suits_its_op():
    ids = "\n".join(ids_of("add"))
    for form in ("offset(1)", "padded(65536)", "expanded(0)", "overlapped", "same_as('x')"):
        assert form in ids
    for form in (".inplace(x)", ".out(strided)", ".out(same_as('y'))"):
        assert form in ids
    assert ".dy(expanded(0))" in "\n".join(ids_of("add", check=Check.GRADIENT))


def test_only_modes_and_runtimes_with_views_get_layouts():
    for target in (Target("paddle", "static"), Target("onnxruntime", "graph")):
        ids = ids_of("add", target, level=Level.THOROUGH)
        assert not [each for each in ids if "offset" in each or "inplace" in each]


def test_a_shape_comes_again_at_once_with_another_attribute():
    cases = [case(each) for each in ids_of("cumsum")]
    pairs = itertools.pairwise(cases)
    alike = [(a, b) for a, b in pairs if a.arguments["x"].text == b.arguments["x"].text]
    assert any(a.arguments.get("axis") != b.arguments.get("axis") for a, b in alike)


def test_shrinking_tries_the_plain_call_first():
    failing = case("exp:float32(x=normal[3,5].transposed).inplace(x)")
    first, second, *_ = (each.id for each in smaller(failing, TORCH))
    assert first == "exp:float32(x=normal[3,5].transposed)"
    assert second == "exp:float32(x=normal[3,5]).inplace(x)"
