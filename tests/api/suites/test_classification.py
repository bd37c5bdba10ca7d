import pytest

from opfarm_api.jobs.suites import cells
from opfarm_api.jobs.suites.classification import Namer
from opfarm_models.messages.patterns import names_test
from opfarm_models.messages.suites import NamingRule, Traits
from opfarm_ops.catalog import load_catalog


def named(test_id, properties=None, rules=(), traits=None):
    file, _, test = test_id.partition("::") if ".py" in test_id else ("", "", test_id)
    namer = Namer(load_catalog(), [NamingRule(**rule) for rule in rules])
    return namer.name(file, test, properties or {}, traits=Traits(**traits or {}))


@pytest.mark.parametrize(
    ("test_id", "expected"),
    [
        ("ut/test_elementwise_add_op_npu.py::TestBF16ElementwiseAddOp::test_out", "add bfloat16"),
        ("ut/test_assign_value_op_npu.py::TestAssignValueNPUOp2::test_out", "assign_value unknown"),
        ("test_elementwise_add_op.py::TestAdd::test_scale_fp16", "add float16"),
        ("test_activation_op.py::TestLog1pFP16_ZeroDim::test_out", "log1p float16"),
        ("test_activation_op.py::TestReLU6Case2::test_out", "relu6 unknown"),
        ("test_conv2d_op.py::TestConv2DNPUInt8::test_out", "conv2d int8"),
        ("test_odd_op_npu.py::TestOdd::test_scale", "odd unknown"),
        ("test_unary.py::TestUnaryNPU::test_rsqrt_npu_float16", "rsqrt float16"),
        ("test_math.py::test_rsqrt[shape0-float64]", "rsqrt float64"),
        ("lite/cast_compute_test.cc.py::Cast::precision", "cast unknown"),
        ("test_rsqrt_npu_float16", "rsqrt float16"),
        ("test_top_k_v2_op_npu_eager", "topk unknown"),
        ("TestBF16ElementwiseAddOp::test_check_output", "add bfloat16"),
        ("ut.test_where_op.TestWhereBool::test_out", "where bool"),
        ("ut.test_cast_op_npu", "cast unknown"),
        ("Small/Scale::fp32/0", "scale float32"),
        # What the names don't tell for sure.
        ("test_cast_op.py::TestCastOpFp16ToFp32::test_out", "cast unknown"),
        ("test_cast_op.py::TestCastUInt16::test_out", "cast unknown"),
        ("test_optimizer.py::TestWarmup::test_scale", "unknown unknown"),
        ("add.test_misc::test_print32_double_grad_half_pixel", "unknown unknown"),
        ("test_fused_matmul_dance.py::TestFused::test_out", "unknown unknown"),
        ("fp16/add/test_梯度.py::test_一", "unknown unknown"),
    ],
)
def test_names_tell_the_op_and_the_dtype_or_leave_them_unknown(test_id, expected):
    naming = named(test_id)
    assert f"{naming.op} {naming.dtype}" == expected


def test_a_gradient_test_is_told_from_its_name():
    tests = ("test_check_grad_ignore_x", "test_check_output", "test_no_grad")
    checks = [named(f"test_abs_op.py::TestAbs::{test}").check for test in tests]
    assert checks == ["gradient", "forward", "forward"]


def test_properties_outrank_rules_which_outrank_names():
    test_id = "test_abs_op.py::TestAbsFP16::test_out"
    rules = [{"test": "TestAbs*", "op": "reduce_sum"}, {"test": "*", "op": "x", "dtype": "double"}]
    ruled = named(test_id, rules=rules)
    assert (ruled.op, ruled.dtype) == ("sum", "float64")
    told = named(
        test_id, {"op": "paddle.Elementwise_Add", "dtype": "float8", "mode": "Static"}, rules
    )
    assert (told.op, told.dtype, told.mode) == ("add", "unknown", "static")


def test_a_name_picks_whole_parts_of_an_id_however_its_harness_spells_it():
    spellings = ("ut/test_abs_op.py::TestAbs::test_a[1]", "ut.test_abs_op.TestAbs::test_a")
    for name in ("test_abs_op", "ut/test_abs_op.py", "TestAbs.test_a", "test_a", "test_*_op"):
        assert all(names_test(name, test_id) for test_id in spellings), name
    for name in ("test_abs", "abs_op", "test_abs_op_eager", "test_a[2]"):
        assert not any(names_test(name, test_id) for test_id in spellings), name


def test_ids_that_are_cut_or_cleaned_stay_apart():
    tests = ["x" * 600 + "1", "x" * 600 + "2", "a\nb", "a\tb", "a b", "a b "]
    ids = {cells.id_of("test_a.py", test) for test in tests}
    assert len(ids) == len(tests)
    assert all(len(one) <= cells.MAX_ID_CHARS and one.isprintable() for one in ids)


@pytest.mark.parametrize(
    ("test_id", "traits", "op"),
    [
        ("test_norm_op_npu.py::TestNorm::test_api", {}, "unit_norm"),
        ("test_sum_op_npu.py::TestSum::test_api", {}, "add_n"),
        ("test_reduce_op.py::TestSumOp::test_api", {}, "sum"),
        ("test_linalg.py::TestNorm::test_api", {}, "norm"),
        ("test_misc.py::T::test_out", {"op": "norm"}, "unit_norm"),
        ("test_misc.py::T::test_out", {"op": "reduce_sum"}, "sum"),
        ("test_misc.py::T::test_out", {"op": "tril_triu", "attrs": {"lower": "False"}}, "triu"),
        ("test_a.py::T::test_a", {"op": "pool2d", "attrs": {"pooling_type": "max"}}, "max_pool2d"),
        ("test_rnn_op.py::T::test_out", {"op": "rnn", "attrs": {"mode": "GRU"}}, "gru"),
        ("test_odd_grad_add_op_npu.py::T::test_out", {}, "odd_grad_add"),
        ("test_zero_dim.py::TestSundry::test_flip", {"calls_its_name": True}, "flip"),
    ],
)
def test_an_operators_name_is_not_taken_for_another_ops(test_id, traits, op):
    assert named(test_id, traits=traits).op == op


def test_inputs_outrank_names_which_outrank_other_attributes():
    def dtype(group, **traits):
        return named(f"test_abs_op.py::{group}::test_out", traits=traits).dtype

    assert dtype("TestFP16", dtype="float64", likely_dtype="float32") == "float64"
    assert dtype("TestFP16", likely_dtype="float32") == "float16"
    assert dtype("TestAbs", likely_dtype="float32") == "float32"
