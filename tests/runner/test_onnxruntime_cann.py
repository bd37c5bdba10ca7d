"""The real onnxruntime-cann, over the stand-in for CANN. Nothing here runs on Ascend."""

from dataclasses import replace

import pytest

from opfarm_runner.protocol import Status
from opfarm_workers.runners import Launcher
from tests.runner.calls import X, bits, outcome_of, outputs_of
from tests.support.cann import VERSION, Cann

ADD = "op.Add(x, x)"


@pytest.fixture(scope="module")
def shared_cann(tmp_path_factory):
    return Cann(tmp_path_factory.mktemp("cann"))


@pytest.fixture(autouse=True)
def cann(shared_cann):
    shared_cann.reset()
    return shared_cann


@pytest.fixture(scope="module")
def launcher(shared_cann):
    with Launcher(shared_cann.spec("onnxruntime", 3, INF_NAN_MODE_ENABLE="0")) as launcher:
        yield launcher


def test_results_name_the_stand_in_and_the_settings(runner):
    description = runner.describe()
    assert description.versions["cann"] == VERSION
    wanted = {"precision_mode": "must_keep_origin_dtype", "INF_NAN_MODE_ENABLE": "0"}
    assert wanted.items() <= description.flags.items()


def test_a_cpu_runner_opens_no_chip(cann):
    with Launcher(replace(cann.spec("onnxruntime"), kind="cpu")) as launcher:
        launcher.describe()
        with launcher.fresh() as runner:
            assert bits(outputs_of(runner, ADD, "graph", x=X)) == bits([X + X])
    assert cann.events("start") == []


def test_calls_in_a_row_compile_their_model_once(runner, cann):
    for x in (X, X + 1, X[0]):
        assert bits(outputs_of(runner, ADD, "graph", x=x)) == bits([x + x])
    assert bits(outputs_of(runner, "op.Mul(x, x)", "graph", x=X[0])) == bits([X[0] ** 2])
    assert cann.events("compile") == ["Add", "Add", "Mul"]


def test_the_check_after_a_restart_copies_through_the_chip(runner, cann):
    assert bits(outputs_of(runner, "x", "graph", x=X)) == bits([X])
    assert (cann.events("start"), cann.events("download")) == (["3"], [str(X.nbytes)])
    assert not cann.events("compile")
    cann.plant("aclrtMemcpy", 507054)
    assert outcome_of(runner, "x", "graph", x=X).status is Status.DEVICE_FAULT


def test_errors_are_classed_though_their_codes_are_only_printed(runner, cann):
    def outcome_with(call, code):
        cann.reset()
        cann.plant(call, code)
        outcome = outcome_of(runner, ADD, "graph", x=X)
        return outcome.status, outcome.code, runner.alive

    assert outcome_of(runner, "op.Tan(x)", "graph", x=X).status is Status.NO_KERNEL
    assert outcome_with("aclgrphBuildModel", -1) == (Status.RAISED, "aclgrphBuildModel", True)
    assert outcome_with("aclmdlExecute", 500001) == (Status.RAISED, "500001", True)
    assert outcome_with("aclmdlExecute", 507054) == (Status.DEVICE_FAULT, "507054", False)
