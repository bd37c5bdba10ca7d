"""The grammar of keys, odd calls of ops that move elements, and what ties and indices may be."""

import itertools
import zlib

import numpy as np
import pytest

from opfarm_ops.arguments import map_tensors, text_of
from opfarm_ops.cases import cases_of
from opfarm_ops.catalog import load_catalog
from opfarm_ops.domains import normal
from opfarm_ops.expectations import expectations
from opfarm_ops.families.indexing import keys
from opfarm_ops.judge import judge
from opfarm_ops.targets import Target
from opfarm_ops.vocabulary import CellSpec, Check, DType
from tests.ops.sampling import EAGER, trial_of

CATALOG = load_catalog()
ROWS = np.array([2, 0])


def float32_cases(name, target=EAGER):
    op = CATALOG.ops[name]
    cell = CellSpec(name, next(iter(op.variants), ""), DType.FLOAT32, "eager", Check.FORWARD)
    return cases_of(op, cell, target)


@pytest.mark.parametrize(
    ("key", "shape"),
    [
        ((None, ROWS), (1, 2, 4, 5)),
        ((0, slice(None), ROWS), (4, 2)),  # numpy gives (2, 4)
        ((ROWS, 1, ROWS), (2,)),
        ((ROWS, None, ROWS), (2, 1, 5)),
        ((slice(None), ROWS, ..., ROWS), (3, 2)),
        ((..., False), (3, 4, 5, 0)),
    ],
)
def test_integers_and_slices_are_applied_before_lists(key, shape):
    assert keys.places((3, 4, 5), key).shape == shape


def test_a_new_axis_before_an_index_picks_those_rows():
    case = trial_of("getitem:int64(x=given(1,2,3,4,5,6)[3,2],key=(None,given(2,0)[2].int64))")
    assert case.answer.tolist() == [[[5, 6], [1, 2]]]


def test_the_standard_level_has_every_pair_of_parts_but_picks_from_a_reversed_view():
    listed = {case.id for case in float32_cases("getitem")}
    orders = [each for each in keys.orders(2) if not keys.picks_from_a_reversed_view(each)]
    assert len(orders) == 13 * 13 - 1 - 12
    for order in orders:
        each = keys.subscript(order, True)
        call = f"getitem:float32(x={normal[each.shape].text},key={text_of(each.key)})"
        assert call in listed


def test_the_keys_are_the_same_on_every_host():
    made = [keys.subscript(order, True) for order in keys.orders(2)]
    text = "".join(text_of((each.shape, each.key)) for each in made)
    assert zlib.crc32(text.encode()) == 3492531844


def test_no_generated_assignment_names_a_place_twice():
    for order in itertools.chain(keys.orders(2), keys.orders(3)[::5], keys.long_orders(100)):
        if each := keys.subscript(order, False):
            key = map_tensors("key", each.key, lambda name, part: part.draw(DType.INT64, name))
            places = keys.places(each.shape, key)
            assert len(np.unique(places)) == places.size, text_of(each.key)


@pytest.mark.parametrize("family", ["indexing", "layout", "sorting"])
def test_the_inputs_of_undefined_calls_can_be_drawn(family):
    ops = [name for name, op in CATALOG.ops.items() if op.family == family]
    cases = [case for name in ops for case in float32_cases(name) if case.is_undefined]
    assert len(cases) > len(ops)
    for case in cases:
        assert [x.shape for x in case.inputs().values()] == [x.shape for x in case.tensors.values()]


@pytest.mark.parametrize(("device", "is_given"), [("cpu", True), ("npu", False)])
def test_only_the_cpu_is_given_an_index_that_is_out_of_range(device, is_given):
    cases = float32_cases("gather", Target("paddle", "eager", device=device))
    assert any("outside" in case.id for case in cases) is is_given


def test_an_index_of_unique_must_be_in_range():
    case = trial_of("unique:int64(x=given(1,5,5)[3],index=True)")
    values = np.array([1, 5])
    assert judge(case, [values, np.array([0, 2])]).ok
    assert not judge(case, [values, np.array([0, 99])]).ok
    assert not judge(case, [values, np.array([-99, 1])]).ok


def test_the_index_of_a_median_of_nothing_but_nan_must_be_in_range():
    case = trial_of("nanmedian:float32(x=const(nan)[1,3],axis=1,mode='min')")
    values = np.array([np.nan], np.float32)
    assert judge(case, [values, np.array([1])]).ok
    assert not judge(case, [values, np.array([-99])]).ok


@pytest.mark.parametrize(
    "case_id",
    [
        "kthvalue:float32(x=const(1)[2],k=1).grad(x)",
        "put_along_axis:float32(x=const(0)[1],indices=const(0)[2].int64,values=const(1)[2],"
        "axis=0,reduce='amax').grad(values)",
    ],
)
def test_ties_may_share_a_gradient_in_any_way_but_get_no_more(case_id):
    case = trial_of(case_id)
    total = expectations(case)[0].right.sum()

    def passes(*shares):
        return judge(case, [(total * np.array(shares)).astype(np.float32)]).ok

    assert all(passes(*shares) for shares in ((1, 0), (0, 1), (0.5, 0.5)))
    assert not any(passes(*shares) for shares in ((np.nan, 0), (0, 3)))
