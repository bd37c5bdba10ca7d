"""Catalog ops under the old IR, by their Paddle spellings: in `legacy`, and on Paddle-Lite."""

import sys
import threading
from contextlib import closing

import pytest

from benchmarks.local import local_backend, run_cells
from opfarm_ops.calls import expression_of
from opfarm_ops.cases import case_from_id, cases_of
from opfarm_ops.catalog import build_catalog, load_catalog
from opfarm_ops.planning import cells_of, is_asked_for
from opfarm_ops.quirks import lite, old_ir
from opfarm_ops.targets import Target
from opfarm_ops.vocabulary import CellSpec, Check, DType, Level, Verdict
from opfarm_runner.protocol import Status
from opfarm_workers.execution import Backend
from opfarm_workers.execution.case_runs import CaseRun
from opfarm_workers.execution.sessions import RunnerSession
from opfarm_workers.runners import Launcher, RunnerSpec
from tests.runner.calls import X, outcome_of
from tests.support.pythons import old_paddle_python
from tests.support.standin import KIND, StandIn

CATALOG = load_catalog()
LEGACY, LITE = Target("paddle", "legacy"), Target("paddle-lite", "graph", "2.13rc0")
# An op of each family: its kernel in Paddle, and in Paddle-Lite if that has one.
SAMPLE = {
    "relu": ("relu", "relu"),
    "conv2d": ("conv2d", "conv2d"),
    "tril": ("tril_triu", "tril_triu"),
    "exp": ("exp", "exp"),
    "index_select": ("index_select", "index_select"),
    "concat": ("concat", "concat"),
    "matmul": ("matmul", "matmul_v2"),
    "kl_div": ("kldiv_loss", None),
    "softmax": ("softmax", "softmax"),
    "max_pool2d": ("pool2d", "pool2d"),
    "cumsum": ("cumsum", "cumsum"),
    "pixel_shuffle": ("pixel_shuffle", "pixel_shuffle"),
    "topk": ("topk", "top_k_v2"),
}


@pytest.fixture(scope="module")
def new():
    with local_backend("paddle", quick=True) as backend:
        yield backend


@pytest.fixture(scope="module")
def old():
    with local_backend("paddle", python=str(old_paddle_python()), quick=True) as backend:
        yield backend


@pytest.fixture(scope="module")
def on_lite():
    with local_backend("paddle-lite", python=str(old_paddle_python()), quick=True) as backend:
        yield backend


def smoke(backend, names, mode="legacy", check=Check.FORWARD, dtype=DType.FLOAT32):
    cells = [CellSpec(name, "", dtype, mode, check) for name in names]
    return {report.op: report for report in run_cells(cells, backend, Level.SMOKE)}


@pytest.mark.parametrize("release", ["new", "old"])
@pytest.mark.parametrize(("check", "suffix"), [(Check.FORWARD, ""), (Check.GRADIENT, "_grad")])
def test_an_op_of_each_family_passes_by_its_old_operator(request, release, check, suffix):
    reports = smoke(request.getfixturevalue(release), SAMPLE, check=check)
    for name, (kernel, _) in SAMPLE.items():
        assert reports[name].verdict is Verdict.PASS, name
        assert kernel + suffix in reports[name].kernels


def test_an_op_of_each_family_passes_by_lites_kernel(on_lite):
    kernels = {name: kernel for name, (_, kernel) in SAMPLE.items() if kernel}
    reports = smoke(on_lite, kernels, "graph")
    for name, kernel in kernels.items():
        assert reports[name].verdict is Verdict.PASS, name
        assert kernel in reports[name].kernels


def test_every_operator_that_stands_in_for_a_function_passes(new):
    reports = smoke(new, old_ir.OPERATORS)
    verdicts = {name: report.verdict for name, report in reports.items()}
    # These declare the dtype of their input, and give bool.
    del verdicts["all"], verdicts["any"]
    assert verdicts == dict.fromkeys(old_ir.OPERATORS.keys() - {"all", "any"}, Verdict.PASS)


@pytest.mark.parametrize(
    ("op", "options", "reason"),
    [
        ("nansum", {}, "`isnan` has no path for the old IR"),
        ("hypot", {}, "`sqrt` has no path for the old IR"),
        ("diag", {"check": Check.GRADIENT}, "the old IR gives this call no gradient"),
        ("remainder", {"check": Check.GRADIENT}, "no_kernel"),
        ("mean", {"dtype": DType.FLOAT16}, "no_kernel"),
    ],
)
def test_what_the_old_ir_lacks_is_unsupported(new, op, options, reason):
    report = smoke(new, [op], **options)[op]
    assert report.verdict is Verdict.UNSUPPORTED
    assert reason in report.reason


def test_legacy_prim_does_not_fail_a_function_without_a_path(new):
    assert not smoke(new, ["nansum"], "legacy-prim")


def test_a_call_that_appends_no_operator_does_not_pass():
    with Launcher(RunnerSpec(sys.executable, "paddle")) as launcher, launcher.fresh() as runner:
        assert outcome_of(runner, "x[...]", "legacy", x=X).status is Status.REFUSED_BY_API


def test_a_borrowed_call_that_a_device_lacks_falls_back(tmp_path):
    launcher = Launcher(RunnerSpec(sys.executable, "paddle", KIND, 0, StandIn(tmp_path).env))
    with closing(Backend(launcher, "local/standin", KIND)) as backend:
        reports = smoke(backend, [*SAMPLE, "ones_like"])
    verdicts = {name: report.verdict for name, report in reports.items()}
    assert verdicts == {**dict.fromkeys(SAMPLE, Verdict.FALLBACK), "ones_like": Verdict.PASS}


def test_an_operator_without_a_kernel_in_lite_is_unsupported(on_lite):
    report = smoke(on_lite, ["acos"], "graph")["acos"]
    assert report.verdict is Verdict.UNSUPPORTED
    assert "No kernels found for acos" in report.reason


@pytest.mark.parametrize(("end", "verdict"), [("", Verdict.UNSUPPORTED), (".raises", Verdict.PASS)])
def test_an_error_of_paddles_while_it_writes_the_model_is_not_lites(on_lite, end, verdict):
    case = case_from_id(f"slice:float32(x=normal[7],axes=[0],starts=[3],ends=[1]){end}", CATALOG)
    with RunnerSession(on_lite, threading.Event()) as session:
        assert session.run_one(CaseRun(case, LITE)).verdict is verdict


def test_lite_lacks_the_ops_that_are_not_planned_for_it():
    spec = RunnerSpec(old_paddle_python(), "paddle-lite")
    with Launcher(spec) as launcher, launcher.fresh() as runner:
        for op in map(CATALOG.resolve, sorted(lite.LACKING)[::4]):
            assert not cells_of(op, "paddle-lite", ["graph"])
            cell = CellSpec(op.name, "", DType.FLOAT32, "legacy", Check.FORWARD)
            caller = Target("paddle", "legacy", "2.6")
            (case,) = cases_of(op, cell, caller, Level.SMOKE)
            outcome = outcome_of(runner, expression_of(case, caller), "graph", **case.inputs())
            assert outcome.status is Status.NO_KERNEL, op.name


@pytest.mark.parametrize(
    ("case_id", "target", "call"),
    [
        ("softmax:float32(x=normal[3])", LEGACY, "F.softmax(x)"),
        ("softmax:float32(x=normal[3])", LITE, "F.softmax(x)"),
        ("exp:float32(x=normal[3])", LEGACY, "legacy('exp', {'X': x})"),
        ("exp:float32(x=normal[3])", Target("paddle", "legacy", "2.6.2"), "paddle.exp(x)"),
        ("exp:float32(x=normal[3])", LITE, "paddle.exp(x)"),
        ("zeros_like:float32(x=normal[3])", LITE, "legacy('fill_zeros_like', {'X': x})"),
    ],
)
def test_which_spelling_makes_the_call(case_id, target, call):
    assert expression_of(case_from_id(case_id, CATALOG), target) == call


def test_lite_has_no_argument_that_came_after_paddle_2():
    case = case_from_id("sort:float32(x=normal[3],stable=True)", CATALOG)
    assert case.exists_on(LEGACY)
    assert not case.exists_on(LITE)


def test_only_an_op_that_borrows_its_spelling_has_fewer_cases():
    def count(name):
        cell = CellSpec(name, "", DType.FLOAT64, "legacy", Check.FORWARD)
        return len(cases_of(CATALOG.ops[name], cell, LEGACY))

    assert count("relu") == 4 < count("rsqrt")
    asked = [is_asked_for("legacy", "int32", Level.SMOKE, (), (), b) for b in (False, True)]
    assert asked == [True, False]


def test_a_users_op_gains_these_cells_only_if_it_asks(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from opfarm_ops.authoring import unary\n"
        "OPS = [unary('as_before', abs, paddle='x.abs()'),\n"
        "       unary('everywhere', abs, paddle='x.abs()', old_ir=True)]\n"
    )
    ops = build_catalog([tmp_path / "mine.py"]).ops
    for runtime, mode in (("paddle", "legacy"), ("paddle-lite", "graph")):
        assert not cells_of(ops["as_before"], runtime, [mode])
        assert cells_of(ops["everywhere"], runtime, [mode])
