"""Mutants are new, can be rebuilt from their ids, and keep the limits of their op's own cases."""

from random import Random

import numpy as np
import pytest

from opfarm_ops.arguments import Tensor
from opfarm_ops.cases import case_from_id, cases_of
from opfarm_ops.catalog import load_catalog
from opfarm_ops.mutations import MOST_ELEMENTWISE, Mutator
from opfarm_ops.named_cases import named_case
from opfarm_ops.targets import Target
from opfarm_ops.vocabulary import CellSpec, Check, DType

TARGET = Target("paddle", "eager", "3.3.1")


def regular_cases(op, dtype="float32"):
    cell = CellSpec(op, "", DType(dtype), "eager", Check.FORWARD)
    return cases_of(load_catalog().resolve(op), cell, TARGET)


def mutants(op, dtype="float32", tries=150, seed=0):
    parents = [c for c in regular_cases(op, dtype) if c.has_answer(TARGET) and c.size < 3000]
    random = Random(seed)
    mutator = Mutator(parents, TARGET, random)
    made = filter(None, (mutator.mutant_of(random.choice(parents)) for _ in range(tries)))
    known = {case.id for case in parents}
    found = [case for case in made if case.id not in known]
    assert len(found) > tries / 10
    return found


def test_a_seed_gives_the_same_mutants_and_an_id_rebuilds_each():
    found = mutants("softmax", tries=60)
    assert [case.id for case in mutants("softmax", tries=60)] == [case.id for case in found]
    for case in found:
        rebuilt = named_case(case.id, load_catalog())
        assert rebuilt.inputs()["x"].tobytes() == case.inputs()["x"].tobytes()


def test_a_mutant_is_judged_under_the_conventions_that_its_id_has():
    parents = [case for case in regular_cases("argmax") if case.has_answer(TARGET)]
    mutator = Mutator(parents, TARGET, Random(0))
    with_nan = [case for case in parents if "specials" in case.id]
    found = list(filter(None, map(mutator.mutant_of, with_nan * 20)))
    assert found
    for case in found:
        assert case.conventions(TARGET) == named_case(case.id, load_catalog()).conventions(TARGET)


def test_shapes_attributes_values_and_layouts_all_change():
    def seen(cases):
        tensors = [case.tensors["x"] for case in cases]
        slopes = {case.arguments.get("negative_slope") for case in cases}
        return [
            {x.shape for x in tensors},
            {x.values.text for x in tensors},
            {x.view for x in tensors},
            slopes,
        ]

    pairs = zip(
        seen(mutants("leaky_relu", tries=300)), seen(regular_cases("leaky_relu")), strict=True
    )
    assert [bool(new - old) for new, old in pairs] == [True] * 4


def test_an_integer_divisor_is_never_zero():
    assert all(np.all(c.inputs().get("y", c.arguments["y"])) for c in mutants("remainder", "int32"))


def test_indices_stay_in_range_and_writes_stay_apart():
    for case in mutants("scatter"):
        x, index = case.tensors["x"], case.inputs()["index"].ravel()
        assert all(-x.shape[0] <= at < x.shape[0] for at in index)
        if case.arguments.get("overwrite", True) and x.size:
            assert len(set(index % x.shape[0])) == len(index)


def test_a_matrix_stays_positive_definite():
    for case in mutants("cholesky"):
        assert (np.linalg.eigvalsh(case.inputs()["x"]) > 0).all()


def test_digamma_stays_above_the_inputs_at_which_kernels_hang():
    def least(cases):
        inputs = (case.inputs()["x"] for case in cases)
        return min(x[np.isfinite(x)].min(initial=0) for x in inputs)

    assert least(mutants("digamma")) >= 2 * least(regular_cases("digamma"))


def test_output_padding_stays_below_the_stride_though_no_reference_checks_that():
    for case in mutants("conv1d_transpose", tries=300):
        given = {**case.op.defaults, **case.arguments}
        limit = max(np.max(given["stride"]), np.max(given["dilation"]))
        assert np.max(given["output_padding"]) < limit


@pytest.mark.parametrize("op", ["einsum", "getitem", "interpolate", "cast", "concat", "full"])
def test_a_user_may_name_any_regular_case(op):
    catalog = load_catalog()
    variant = next(iter(catalog.resolve(op).variants), "")
    cell = CellSpec(op, variant, DType.FLOAT32, "eager", Check.FORWARD)
    for case in cases_of(catalog.resolve(op), cell, TARGET):
        assert named_case(case.id, catalog).id == case_from_id(case.id, catalog).id


def test_a_step_that_outgrows_the_limit_is_never_drawn(monkeypatch):
    def draw_if_small(tensor, *arguments):
        assert tensor.size <= MOST_ELEMENTWISE
        return draw(tensor, *arguments)

    draw = Tensor.draw
    monkeypatch.setattr(Tensor, "draw", draw_if_small)
    cube = named_case("exp:float32(x=normal[3,3,3])", load_catalog())
    mutator = Mutator([cube], TARGET, Random(0))
    assert list(filter(None, map(mutator.mutant_of, [cube] * 300)))
