"""The real torch-npu, over the stand-in for CANN. Nothing here runs on Ascend."""

from dataclasses import replace

import numpy as np
import pytest

from opfarm_runner.protocol import Call, Status
from opfarm_workers.runners import Launcher, env_vars
from tests.runner.calls import PATIENCE, X, bits, outcome_of, outputs_of
from tests.support.cann import VERSION, Cann

CHIP = 5
DOUBLES = X.astype(np.float64)
KEEP_DTYPE = "0"  # a cube math type: neither HF32 nor float16


@pytest.fixture(scope="module")
def shared_cann(tmp_path_factory):
    return Cann(tmp_path_factory.mktemp("cann"))


@pytest.fixture(scope="module")
def shared_runner(shared_cann):
    spec = shared_cann.spec("torch", CHIP, INF_NAN_MODE_FORCE_DISABLE="1")
    with pytest.MonkeyPatch.context() as patch:
        # As in torch-npu 2.9, which can't be told to refuse a fallback.
        patch.setitem(env_vars._ASCEND_FORCED, "TORCH_NPU_FALLBACK_CPU_DISABLE", "0")
        with Launcher(spec) as launcher, launcher.fresh() as runner:
            assert shared_cann.events("start") == [str(CHIP)]
            assert not shared_cann.events("compiler_option")
            yield runner


@pytest.fixture
def cann(shared_cann, shared_runner):
    shared_cann.reset()
    return shared_cann


@pytest.fixture
def runner(shared_runner, cann):
    """The tests share one process, and none of them may cost a new start."""
    yield shared_runner
    cann_starts = cann.events("start")
    cann.reset()
    assert bits(outputs_of(shared_runner, "x + x", x=X)) == bits([X + X])
    assert not cann_starts + cann.events("start")


def test_results_name_the_stand_in_and_the_settings_that_change_answers(runner):
    description = runner.describe()
    assert description.versions["cann"] == VERSION
    assert {
        "npu.matmul.allow_hf32": "False",
        "npu.conv.allow_hf32": "False",
        "inf_nan_mode": "saturation",
        "INF_NAN_MODE_FORCE_DISABLE": "1",
    }.items() <= description.flags.items()


def test_hf32_is_switched_off_only_once_a_convolution_needs_it(runner, cann):
    allowed = "x.new_empty(int(torch.npu.conv.allow_hf32))"
    assert outputs_of(runner, allowed, x=X)[0].size == 1
    for _ in range(2):
        outputs_of(runner, "F.conv2d(x, x)", x=X[None, None])
    discarded, *kept = cann.events("cube_math_type")
    assert discarded != KEEP_DTYPE
    assert set(kept) == {KEEP_DTYPE}
    assert "torch.npu.conv.allow_hf32 = False" in runner.describe().script([Call("x")])


def test_a_gradient_is_computed_on_the_device(runner):
    gradient = outputs_of(runner, "x * y", x=X, y=X + 1, wrt=["x"], upstream=[X])
    assert bits(gradient) == bits([X * (X + 1)])


def test_the_operators_are_named_without_views_and_with_the_one_that_failed(runner, cann):
    fields = {"x": X, "y": X, "unused": X, "wrt": ["x", "unused"], "upstream": [X]}
    outcome = outcome_of(runner, "(x.reshape(2, 3) + y).multiply(y)", **fields)
    assert (outcome.kernels, outcome.dtypes) == (("add", "mul"), ("float32", "float32"))
    assert outcome_of(runner, "(x + x) * int('two')", x=X).kernels == ()
    cann.plant("aclnnMul", 161002)
    assert outcome_of(runner, "(x + x) * x + x", x=X).kernels == ("mul",)


def test_an_unwritten_output_does_not_hold_the_last_answer(runner, cann):
    outputs_of(runner, "x + x", x=X)
    cann.plant("aclnnAdd", 0)
    assert np.isnan(outputs_of(runner, "x + x", x=X)).all()


POOL = "F.adaptive_max_pool3d(x, 1)"
VOLUME = DOUBLES.reshape(1, 1, 2, 3)


@pytest.mark.parametrize(
    ("call", "operator"),
    [
        (Call(POOL, {"x": VOLUME}), "adaptive_max_pool3d"),
        (Call(POOL, {"x": VOLUME[..., :1, :1]}), "adaptive_max_pool3d"),
        (Call("torch.special.i0e(x) + x", {"x": X}), "special_i0e"),
        (Call("torch.special.i0e(x)", {"x": X[0, :1]}), "special_i0e"),
        (Call("torch._efficientzerotensor([4], device=device)"), "_efficientzerotensor"),
    ],
)
def test_work_on_the_host_is_a_fallback_every_time(runner, call, operator):
    for outcome in runner.run([call] * 3, PATIENCE):
        assert (outcome.status, outcome.host_kernels) == (Status.FALLBACK, (operator,))


def test_work_on_the_host_is_seen_in_a_gradient(runner):
    outcome = outcome_of(runner, POOL, x=VOLUME, wrt=["x"], upstream=[np.ones((1, 1, 1, 1))])
    assert "adaptive_max_pool3d_backward" in outcome.host_kernels


def test_an_error_of_the_hosts_kernel_is_not_the_devices(runner):
    outcome = outcome_of(runner, "F.adaptive_max_pool3d(x, 1)", x=DOUBLES)
    assert outcome.status is Status.FALLBACK


def test_an_op_that_used_the_host_for_one_dtype_is_not_blamed_for_another(runner):
    assert outcome_of(runner, POOL, x=VOLUME).status is Status.FALLBACK
    assert outcome_of(runner, POOL, x=VOLUME.astype(np.float32)).status is Status.OK


def test_reading_a_scalar_is_no_fallback(runner, cann):
    assert outcome_of(runner, "x * x[0, 1].item() * x[0, 1].cpu()", x=X).status is Status.OK
    assert "4" in cann.events("download")


def test_float64_that_the_plugin_refuses_or_narrows_is_unsupported_every_time(runner):
    layer_norm = Call("F.layer_norm(x, [3], w)", {"x": DOUBLES, "w": DOUBLES[0]})
    calls = [
        Call("torch.sort(x, stable=True)", {"x": DOUBLES}),
        Call("x.to(torch.float64)", {"x": X}),
        replace(layer_norm, wrt=["x", "w"], upstream=[DOUBLES]),
    ]
    outcomes = runner.run(calls * 2, PATIENCE)
    assert [outcome.status for outcome in outcomes] == [Status.NO_KERNEL] * 6
    assert outcomes[0].code == "ERR01002"


@pytest.mark.parametrize(
    ("call", "code", "text", "status"),
    [
        (
            "aclnnSinGetWorkspaceSize",
            161002,
            "EZ1001: x is not in the dtype support list",
            "no_kernel",
        ),
        ("aclnnSinGetWorkspaceSize", 161002, "EZ1001: the shapes differ", "raised"),
        ("aclnnSinGetWorkspaceSize", 561103, "", "raised"),
        ("aclnnSin", 500001, "", "raised"),
    ],
)
def test_an_error_of_one_op_is_classed_and_keeps_the_process(
    runner, cann, call, code, text, status
):
    cann.plant(call, code, text)
    outcome = outcome_of(runner, "torch.sin(x)", x=X)
    assert outcome.status is Status(status)
    assert str(code) in outcome.message


def test_only_an_error_that_spoils_the_process_costs_a_start(tmp_path):
    cann = Cann(tmp_path)
    with Launcher(cann.spec("torch")) as launcher, launcher.fresh() as runner:
        assert runner.describe().flags["inf_nan_mode"] == "ieee"
        refused = outcome_of(runner, "torch.special.i0e(x)", x=X)
        assert (refused.status, refused.host_kernels) == (Status.FALLBACK, ("special_i0e",))
        cann.plant("aclnnSin", 507035)
        assert outcome_of(runner, "torch.sin(x)", x=X).status is Status.CRASHED
        assert not runner.alive
    assert len(cann.events("start")) == 1
