"""Poison, stray writes and leaks, on Paddle's plug-in device, on torch-npu and on the CPU."""

import platform
import sys

import numpy as np
import pytest

from opfarm_ops.layouts import View
from opfarm_ops.vocabulary import DType
from opfarm_runner.memory.pools import merged, without
from opfarm_runner.protocol import Call
from opfarm_workers.runners import Launcher, RunnerSpec
from tests.runner.calls import PATIENCE, X, outcome_of, outputs_of
from tests.support.cann import Cann
from tests.support.scripts import run_script
from tests.support.standin import KIND, StandIn

GRADIENT = {"wrt": ["x"], "upstream": [X]}
# These devices' memory is the host's, so an expression can act as a faulty kernel would.
WRITE = "(lambda y: (__import__('ctypes').memset(y.data_ptr() + {}, 0, 4), y)[1])(x + x)"
KEEP = "(lambda y: (vars(np).setdefault('{}', []).append(y), y)[1])(x + x)"

old_glibc = pytest.mark.skipif(
    platform.libc_ver()[1] >= "2.38",
    reason="a later glibc may hand out blocks without filling them",
)


@pytest.fixture(scope="module")
def shared_standin(tmp_path_factory):
    standin = StandIn(tmp_path_factory.mktemp("standin"))
    spec = RunnerSpec(sys.executable, "paddle", KIND, 1, standin.env | {"STANDIN_PADS": "1"})
    with Launcher(spec) as launcher, launcher.fresh() as runner:
        yield standin, runner


@pytest.fixture
def padded(shared_standin):
    yield shared_standin
    shared_standin[0].mend()


@pytest.fixture(scope="module")
def npu(tmp_path_factory):
    cann = Cann(tmp_path_factory.mktemp("cann"))
    with Launcher(cann.spec("torch")) as launcher, launcher.fresh() as runner:
        yield cann, runner


@pytest.fixture(scope="module", params=["paddle", "torch"])
def cpu(request):
    with Launcher(RunnerSpec(sys.executable, request.param)) as launcher, launcher.fresh() as one:
        yield one


def test_ranges_are_joined_and_cut():
    assert merged([(5, 9), (0, 3), (3, 4), (6, 7)]) == [(0, 4), (5, 9)]
    assert without([(0, 10), (20, 30)], [(2, 4), (8, 22), (0, 1)]) == [(1, 2), (4, 8), (22, 30)]


@pytest.mark.parametrize(
    ("mode", "kernel", "options"),
    [("eager", "rsqrt", {}), ("static", "rsqrt", {}), ("eager", "multiply_grad", GRADIENT)],
)
def test_paddles_temporaries_and_gradients_leave_no_answer_behind(padded, mode, kernel, options):
    standin, runner = padded
    outputs_of(runner, "paddle.rsqrt(x) * y", mode, x=X, y=X, **options)
    standin.plant(kernel, "skip_last")
    [y] = outputs_of(runner, "paddle.rsqrt(x) * y", mode, x=X, y=X, **options)
    assert np.isnan(y).ravel().tolist() == [False] * 5 + [True]


def test_poison_shows_in_an_integer(padded):
    standin, runner = padded
    outputs_of(runner, "x + x", x=X.astype("int32"))
    standin.plant("add", "skip_last")
    assert outputs_of(runner, "x + x", x=X.astype("int32"))[0][-1, -1] == -1


@pytest.mark.parametrize("options", [{}, GRADIENT])
def test_torchs_temporaries_and_gradients_leave_no_answer_behind(npu, options):
    cann, runner = npu
    outputs_of(runner, "x * x + x", x=X, **options)
    cann.plant("aclnnMul", 0)
    [y] = outputs_of(runner, "x * x + x", x=X, **options)
    cann.reset()
    assert np.isnan(y).all()


@pytest.mark.parametrize("mode", ["eager", "static"])
@pytest.mark.parametrize(
    ("fault", "past"), [("far_overrun", 100), ("whole_units", 0), ("scratch", 0)]
)
def test_a_kernel_may_write_only_its_tensors_and_their_padding(padded, mode, fault, past):
    standin, runner = padded
    for kernel, options in (("rsqrt", {}), ("rsqrt_grad", GRADIENT)):
        standin.plant(kernel, fault)
        outcome = outcome_of(runner, "paddle.rsqrt(x)", mode, x=X, **options)
        assert (len(outcome.outputs), outcome.overrun) == (1, past)
        # The allocator's log is kept out. The executor greets once, on a runner's first program.
        assert all("pir_interpreter" in line for line in outcome.output.splitlines())
        standin.mend()


def test_memory_that_is_new_to_the_pool_is_no_stray_write(padded, npu):
    large = np.ones(2**22 + 3, "float64")
    for _, runner in (padded, npu):
        outcome = outcome_of(runner, "x", x=large)
        assert (len(outcome.outputs), outcome.overrun, outcome.leak) == (1, 0, 0)


@pytest.mark.parametrize(
    ("expression", "past"),
    [
        (WRITE.format(X.nbytes + 64), 68),
        (WRITE.format(X.nbytes), 0),
        ("(torch.empty(100, device=device).copy_(x[0, 0]), x)[1] + x", 0),
    ],
)
def test_on_torch_npu_too(npu, expression, past):
    outcome = outcome_of(npu[1], expression, x=X)
    assert (len(outcome.outputs), outcome.overrun) == (1, past)


@old_glibc
def test_on_the_cpu_the_bytes_that_malloc_adds_show_a_stray_write(cpu):
    x = np.ones(2003, "float32")
    assert outcome_of(cpu, "x + x", x=x).overrun == 0
    assert outcome_of(cpu, WRITE.format(x.nbytes), x=x).overrun == 4


@pytest.mark.parametrize(("fault", "leak"), [("leak", 512), ("leak_raw", 4096), ("cache", 0)])
def test_a_leak_is_measured_and_a_cache_is_none(padded, fault, leak):
    standin, runner = padded
    standin.plant("rsqrt", fault)
    assert outcome_of(runner, "paddle.rsqrt(x)", x=X).leak == leak
    assert outcome_of(runner, "x + x", x=X).leak == 0


def test_a_static_call_gives_its_inputs_back(padded):
    count = "paddle.base.core.device_memory_stat_current_value('Allocated', 1)"
    in_use = f"paddle.full([1], (__import__('gc').collect(), {count})[1], 'int64')"
    before = outputs_of(padded[1], in_use)
    outputs_of(padded[1], "x + x", "static", x=X)
    assert outputs_of(padded[1], in_use) == before


def test_a_leak_on_torch_npu(npu):
    assert outcome_of(npu[1], KEEP.format("kept"), x=X).leak == 512


def test_a_leak_on_the_cpu(cpu):
    x = np.ones(10_000, "float32")
    assert x.nbytes <= outcome_of(cpu, KEEP.format("kept"), x=x).leak < 1.1 * x.nbytes
    assert outcome_of(cpu, "x + x", x=x).leak == 0


def test_a_call_that_returns_a_view_is_not_made_again_to_look_for_a_leak(cpu):
    x = np.ones((2, 3), "float32")
    layout = vars(View("padded", 2**14).layout("x", x.shape, DType.FLOAT32, is_written=False))
    call = Call("(print('made', flush=True), x)[1]", {"x": x}, strided={"x": layout})
    last = cpu.run([call] * 4, PATIENCE)[-1]  # The first ones fill caches.
    assert last.output.count("made") == 1


def _findings_of_script(runner, overrun, env=None):
    x, description = np.ones(2003, "float32"), runner.describe()
    lines = [description.script([Call("x")]), "x = np.ones(2003, np.float32)"]
    for need, function, expression in (
        ("overrun", "overrun_of", WRITE.format(x.nbytes + overrun)),
        ("leak", "bytes_leaked_by", KEEP.format("kept")),
    ):
        lines += [part.text for part in description.script_parts if need in part.needs]
        for each in (expression, "x + x"):
            lines.append(f"print({function}(lambda: {Call(each, {'x': x}).as_source()}) > 0)")
    done = run_script("\n".join(lines), env)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_a_script_makes_the_same_checks_on_torch_npu(npu):
    env = npu[0].env("torch")
    assert _findings_of_script(npu[1], 64, env) == ["True", "False"] * 2


@old_glibc
def test_a_script_makes_the_same_checks_on_the_cpu(cpu):
    assert _findings_of_script(cpu, 0) == ["True", "False"] * 2


def test_only_repeats_that_differ_are_sent_the_furthest_first(cpu):
    count = "vars(np).setdefault('count', __import__('itertools').count())"
    drifting = f"x + {{20: 1e-3, 30: 1.0}}.get(next({count}), 0.0)"
    assert not outcome_of(cpu, "x + x", x=X, repeats=50).differing
    outcome = outcome_of(cpu, drifting, x=X, repeats=50)
    assert [round(float(each.outputs[0][0, 0]), 3) for each in outcome.differing] == [2, 1.001]


def test_every_tile_is_compared_with_the_first(cpu):
    one_off = "(x + (x.cumsum(0) == 7001).to(x.dtype)).to(x.dtype)"
    fields = {"x": np.ones((3, 1), "int32"), "tiles": 3000, "tiled": ["x"]}
    [odd] = outcome_of(cpu, one_off, **fields).differing
    assert (odd.nth, odd.outputs[0].ravel().tolist()) == (2333, [1, 2, 1])
    assert not outcome_of(cpu, "x + x", **fields).differing


@old_glibc
def test_a_stray_write_in_a_later_repeat_stands_for_the_call(cpu):
    x = np.ones(2003, "float32")
    count = "vars(np).setdefault('writes', __import__('itertools').count())"
    rarely = f"{WRITE.format(x.nbytes)} if next({count}) == 20 else x + x"
    assert outcome_of(cpu, rarely, x=x, repeats=50).overrun == 4


def test_an_upstream_view_goes_to_its_own_output_after_one_that_has_no_gradient(cpu):
    fields = {"x": X, "c": X, "dy0": X, "dy1": 3 * X, "strided": ["dy0", "dy1"]}
    outcome = outcome_of(cpu, "[c + c, x + x]", wrt=["x"], upstream=[X, 3 * X], **fields)
    assert outcome.outputs[0].tolist() == (6 * X).tolist()


def test_torch_runs_without_memory_checks_where_its_allocator_keeps_no_history(npu):
    script = """
import numpy as np, torch, torch_npu
from opfarm_runner.protocol import Call
from opfarm_runner.runtimes.torch.runtime import Torch

del torch.npu.memory._record_memory_history
runtime = Torch("npu", 0)
outcome = runtime.memory.checked(Call("x + x", {"x": np.ones(2, "float32")}), runtime.execute)
print(runtime.describe().flags["memory_checks"], outcome.outputs[0].tolist())
"""
    done = run_script(script, npu[0].env("torch"))
    assert done.stdout.endswith("off [2.0, 2.0]\n"), done.stderr
