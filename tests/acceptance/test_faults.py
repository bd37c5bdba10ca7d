"""One fault of each kind. `make chaos` tries hundreds, with the same code."""

import random

import pytest

from benchmarks.chaos.deployments import RUNNER_MEMORY_MB, embedded_deployment, full_deployment
from benchmarks.chaos.faults import (
    ON_A_FULL_FARM,
    ON_ANY_FARM,
    fill_scratch,
    freeze_worker,
    kill_all_runners,
    kill_runner,
    kill_worker,
    reason_to_skip,
)
from benchmarks.chaos.trials import results_of, run_without_fault, start_trial, try_fault
from tests.support.services import eventually
from tests.support.sleepy import Stage

ABS = "np.abs(x)"


def each(faults):
    return pytest.mark.parametrize("fault", faults, ids=lambda fault: fault.__name__)


def assert_harmless(fault, deployment, reference, stage=Stage.FIRST_RUN):
    if skip_reason := reason_to_skip(fault):
        pytest.skip(skip_reason)
    try_fault(deployment, reference, fault, stage, random.Random(fault.__name__))


def assert_only_abs_is_an_error(trial, reference, reason):
    [job] = trial.jobs
    assert results_of(trial.deployment, job).cells[1:] == reference.results.cells[1:]
    [result] = trial.deployment.farm.api.results(job, op="abs")
    assert (result["verdict"], result["failures"]) == ("error", [])
    assert reason in result["reason"]


@pytest.fixture(scope="class")
def reference(deployment):
    return run_without_fault(deployment)


class TestOnPostgresAndRedis:
    @pytest.fixture(scope="class")
    @classmethod
    def deployment(cls):
        with full_deployment() as deployment:
            yield deployment

    @each(ON_A_FULL_FARM)
    def test_a_fault_changes_no_result(self, fault, deployment, reference):
        assert_harmless(fault, deployment, reference)

    def test_a_shard_that_kills_every_worker_ends_as_an_error(self, deployment, reference):
        trial = start_trial(deployment, random.Random(0), ABS)
        eventually(
            lambda: sum(bool(one["job"]) for one in deployment.farm.api.devices().values()) == 1
        )
        killed = set()
        for _ in range(5):
            [runner] = eventually(lambda: set(deployment.sleepy.held()) - killed)
            killed.add(runner)
            trial.host = deployment.host_of(runner)
            kill_worker(trial)
        assert_only_abs_is_an_error(trial, reference, "given up after 5 tries")


class TestOnChips:
    @pytest.fixture(scope="class")
    @classmethod
    def deployment(cls):
        with full_deployment(with_chips=True) as deployment:
            yield deployment

    def test_the_job_blocks_on_the_new_failure_alone(self, reference):
        found = {
            cell["op"]: (cell["change"], cell["blocking"], cell["failures"][0]["blame"])
            for cell in reference.results.cells
            if cell["failures"]
        }
        old = ("still", False, "framework")
        assert found == {"cos": ("new", True, "device"), "ceil": old, "sign": old}

    @pytest.mark.parametrize(
        ("stage", "fault"),
        [
            (Stage.KEPT_RUNNER, kill_all_runners),
            (Stage.CPU_CONTROL, fill_scratch),
            (Stage.CHIP_CHECK, kill_worker),
            (Stage.RETEST, freeze_worker),
            (Stage.CONTROL, kill_runner),
        ],
    )
    def test_a_fault_changes_no_result(self, stage, fault, deployment, reference):
        assert_harmless(fault, deployment, reference, stage)


class TestOnTheEmbeddedFarm:
    @pytest.fixture(scope="class")
    @classmethod
    def deployment(cls):
        with embedded_deployment() as deployment:
            yield deployment

    @each(ON_ANY_FARM)
    def test_a_fault_changes_no_result(self, fault, deployment, reference):
        assert_harmless(fault, deployment, reference)

    def test_a_kernel_that_always_eats_memory_is_an_error_and_spoils_no_other(
        self, deployment, reference
    ):
        trial = start_trial(deployment, random.Random(0), ABS)
        deployment.sleepy.feed(RUNNER_MEMORY_MB + 1)
        eventually(lambda: trial.release() or deployment.farm.api.job(*trial.jobs)["ended_at"])
        assert_only_abs_is_an_error(trial, reference, f"limit of {RUNNER_MEMORY_MB} MiB")
