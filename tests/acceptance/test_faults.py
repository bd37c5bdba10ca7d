"""One fault of each kind. `make chaos` strikes a hundred times, with the same code."""

import random

import pytest

from benchmarks.chaos.faults import ON_A_FULL_FARM, ON_ANY_FARM, kill_worker, obstacle_to
from benchmarks.chaos.sites import RUNNER_MEMORY_MB, embedded_site, full_site
from benchmarks.chaos.trials import record_of, run_calmly, set_scene, try_fault
from tests.support.services import eventually

ABS = "np.abs(x)"


def each(faults):
    return pytest.mark.parametrize("fault", faults, ids=lambda fault: fault.__name__)


def assert_harmless(fault, site, calm):
    if obstacle := obstacle_to(fault):
        pytest.skip(obstacle)
    try_fault(site, calm, fault, random.Random(fault.__name__))


def assert_only_abs_is_an_error(scene, calm, reason):
    [job] = scene.jobs
    assert record_of(scene.site, job).cells[1:] == calm.record.cells[1:]
    [result] = scene.site.farm.api.results(job, op="abs")
    assert (result["verdict"], result["failures"]) == ("error", [])
    assert reason in result["reason"]


@pytest.fixture(scope="class")
def calm(site):
    return run_calmly(site)


class TestOnPostgresAndRedis:
    @pytest.fixture(scope="class")
    @classmethod
    def site(cls):
        with full_site() as site:
            yield site

    @each(ON_A_FULL_FARM)
    def test_a_fault_changes_no_result(self, fault, site, calm):
        assert_harmless(fault, site, calm)

    def test_a_shard_that_kills_every_worker_ends_as_an_error(self, site, calm):
        scene = set_scene(site, random.Random(0), ABS)
        eventually(lambda: sum(bool(one["job"]) for one in site.farm.api.devices().values()) == 1)
        killed = set()
        for _ in range(5):
            [runner] = eventually(lambda: set(site.sleepy.held()) - killed)
            killed.add(runner)
            scene.host = site.host_of(runner)
            kill_worker(scene)
        assert_only_abs_is_an_error(scene, calm, "given up after 5 tries")


class TestOnTheEmbeddedFarm:
    @pytest.fixture(scope="class")
    @classmethod
    def site(cls):
        with embedded_site() as site:
            yield site

    @each(ON_ANY_FARM)
    def test_a_fault_changes_no_result(self, fault, site, calm):
        assert_harmless(fault, site, calm)

    def test_a_kernel_that_always_eats_memory_is_an_error_and_spoils_no_other(self, site, calm):
        scene = set_scene(site, random.Random(0), ABS)
        site.sleepy.feed(RUNNER_MEMORY_MB + 1)
        eventually(lambda: scene.release() or site.farm.api.job(*scene.jobs)["ended_at"])
        assert_only_abs_is_an_error(scene, calm, f"limit of {RUNNER_MEMORY_MB} MiB")
