import itertools

import numpy as np
import pytest

from opfarm_ops.calls import expression_of
from opfarm_ops.cases import case_from_id, cases_of
from opfarm_ops.catalog import load_catalog
from opfarm_ops.dtypes import HALVES, widen
from opfarm_ops.judge import judge
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.samples import pairwise
from opfarm_ops.shrinking import smaller
from opfarm_ops.targets import Target
from opfarm_ops.vocabulary import CaseClass, CellSpec, Check, DType, Level
from opfarm_workers.execution.case_runs import call_of

EAGER = Target("paddle", "eager")


def case(case_id):
    return case_from_id(case_id, load_catalog())


def cases(op, dtype=DType.FLOAT32, target=EAGER, **options):
    cell = CellSpec(op, "", dtype, target.mode, Check.FORWARD)
    return cases_of(load_catalog().ops[op], cell, target, **options)


@pytest.mark.parametrize(
    ("case_id", "runtime", "mode", "expression"),
    [
        ("clip:float32(x=normal[3],min=-inf)", "paddle", "eager", "paddle.clip(x, min=-inf)"),
        ("leaky_relu:float32(x=normal[3])", "torch", "eager", "F.leaky_relu(x, 0.01)"),
        ("cast:int8:float16(x=normal[3])", "torch", "eager", "x.to(torch.float16)"),
        ("cast:int8:float16(x=normal[3])", "onnxruntime", "graph", "op.Cast(x, to=10)"),
        ("subtract:float32(x=-1.5,y=normal[3])", "paddle", "static", "-1.5 - y"),
        (
            "reshape:bool(x=normal[6],shape=[given(2)[1].int32,3])",
            "paddle",
            "eager",
            "paddle.reshape(x, [shape_0, 3])",
        ),
        (
            "add:float32(x=normal[2,3],y=normal[2],axis=0)",
            "paddle",
            "legacy",
            "legacy('elementwise_add', {'X': x, 'Y': y}, axis=0)",
        ),
    ],
)
def test_a_case_is_spelled_for_each_runtime(case_id, runtime, mode, expression):
    assert expression_of(case(case_id), Target(runtime, mode)) == expression


def test_a_case_exists_only_where_its_arguments_can_be_spelled():
    assert not any("axis" in each.arguments for each in cases("add"))
    assert any("axis" in each.arguments for each in cases("add", target=Target("paddle", "legacy")))


def test_a_gradient_call_names_its_inputs_and_carries_a_random_upstream():
    call = call_of(
        PreparedCase(case("add:float16(x=normal[2,3].strided,y=normal[3]).grad(y)"), EAGER)
    )
    assert (call.wrt, list(call.strided)) == (("y",), ["x"])
    [upstream] = call.upstream
    assert (upstream.shape, upstream.dtype) == ((2, 3), np.float16)
    assert len(set(upstream.ravel())) == 6


def test_a_job_can_choose_classes():
    ordinary = cases("exp", classes=[CaseClass.ORDINARY])
    assert all(np.isfinite(x).all() and x.size for each in ordinary for x in each.inputs().values())
    special = cases("exp", classes=[CaseClass.SPECIAL])
    assert any(np.isnan(each.inputs()["x"]).any() for each in special)


def test_another_seed_gives_other_ids_and_values():
    first, second = cases("exp")[0], cases("exp", seed=1)[0]
    assert second.id == f"{first.id}.seed(1)"
    assert not np.array_equal(first.inputs()["x"], second.inputs()["x"])


def test_a_change_to_drawn_inputs_does_not_reach_the_next_draw():
    small = case("exp:float32(x=normal[2,3])")
    first = small.inputs()["x"].copy()
    small.inputs()["x"][...] = 0
    assert np.array_equal(small.inputs()["x"], first)


@pytest.mark.parametrize("dtype", HALVES)
def test_thorough_tries_every_half_precision_input(dtype):
    inputs = (
        each.inputs()["x"]
        for each in cases("exp", dtype, level=Level.THOROUGH)
        if each.size == 65_536
    )
    assert any(len(np.unique(x.view(np.uint16))) == 65_536 for x in inputs)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "add",
        "nonesuch:float32()",
        "add:float33()",
        "add:float32(x=nonesuch[3])",
        "add:float32(normal[3])",
        "add:float32(x=open('/dev/null'))",
        "add:float32(x=normal.generate)",
        "add:float32(x=normal[-3])",
        "add:float32(x=normal[1000000,100000])",
        f"add:float32(x={'[' * 1000}{']' * 1000})",
        "exp:float32(x=normal[3],x=normal[4])",
        "exp:float32(x=normal[3])(x=normal[4])",
    ],
)
def test_text_that_is_no_case_id_is_refused(text):
    with pytest.raises(ValueError, match=r"\n +\^+$"):
        case(text)


def test_every_two_options_meet_in_far_fewer_rows_than_their_product():
    options = {"a": range(3), "b": range(4), "c": range(2), "d": range(3), "e": range(3)}
    rows = list(pairwise(options))
    assert len(rows) <= 20
    for one, other in itertools.combinations(options, 2):
        met = {(row[one], row[other]) for row in rows}
        assert met == set(itertools.product(options[one], options[other]))


def shrunk(failing, kernel):
    def verdict(each):
        trial = PreparedCase(each, EAGER)
        with np.errstate(all="ignore"):
            return judge(trial, [np.asarray(kernel(**trial.inputs))])

    while True:
        candidates = smaller(failing, EAGER, verdict(failing).mismatch.wrong)
        if not (better := next((each for each in candidates if not verdict(each).ok), None)):
            return failing
        failing = better


def test_a_bug_on_the_vector_path_shrinks_to_one_value_at_that_width():
    def sqrt(x):
        return x / np.sqrt(x) if x.size >= 16 else np.sqrt(x)

    small = shrunk(case("sqrt:float32(x=sprinkled(positive,inf)[3,259])"), sqrt)
    assert small.id == "sqrt:float32(x=const(inf)[16])"


def test_labels_with_ignored_ones_among_them_shrink_with_their_classes():
    call = "nll_loss:float32(input=normal[12,{0}],label=sprinkled(index({0}),-100)[12].int64)"
    assert call.format(2) in {each.id for each in smaller(case(call.format(37)), EAGER)}


def test_a_bug_in_broadcasting_shrinks_to_small_shapes_that_its_id_rebuilds():
    def add(x, y):
        return x + np.resize(y, np.broadcast_shapes(x.shape, y.shape))

    small = shrunk(case("add:float32(x=normal[10,3,12],y=normal[10,1,12])"), add)
    assert small.size <= 12
    assert all(
        np.array_equal(widen(x), case(small.id).inputs()[k]) for k, x in small.inputs().items()
    )
