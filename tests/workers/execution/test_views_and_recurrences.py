"""Strided views and the `rnn` kernel, on Paddle's CPU."""

import pytest

from benchmarks.local import local_backend, run_cells
from opfarm_ops.vocabulary import CellSpec, Check, DType, Level, Verdict


@pytest.fixture(scope="module")
def paddle_cpu():
    with local_backend("paddle", quick=True) as backend:
        yield backend


def smoke(backend, name, mode, check):
    [report] = run_cells([CellSpec(name, "", DType.FLOAT32, mode, check)], backend, Level.SMOKE)
    return report


def test_smoke_finds_that_paddle_does_not_add_up_the_gradients_of_overlapping_windows(paddle_cpu):
    assert smoke(paddle_cpu, "tensor_unfold", "eager", Check.FORWARD).verdict is Verdict.PASS
    report = smoke(paddle_cpu, "tensor_unfold", "eager", Check.GRADIENT)
    assert [failure.cause for failure in report.failures] == ["wrong values in d/dx"]


@pytest.mark.parametrize("mode", ["eager", "static", "legacy"])
@pytest.mark.parametrize(
    ("check", "kernel"), [(Check.FORWARD, "rnn"), (Check.GRADIENT, "rnn_grad")]
)
def test_each_kind_of_layer_passes_by_the_rnn_kernel(paddle_cpu, mode, check, kernel):
    for name in ("simple_rnn", "lstm", "gru"):
        report = smoke(paddle_cpu, name, mode, check)
        assert report.verdict is Verdict.PASS, name
        assert kernel in report.kernels
