"""Whose fault it is when a shard goes wrong. The faults are injected; the self-tests are real."""

import sys
import threading
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from opfarm_models.messages.reports import CellReport
from opfarm_models.messages.workers import CaseWork, Health, Lease, ShardReport
from opfarm_ops.vocabulary import Verdict
from opfarm_workers.builds.cache import BuildCache
from opfarm_workers.devices.backend_pool import BackendPool, SelfTests
from opfarm_workers.devices.discovery import LocalDevice
from opfarm_workers.devices.driver_health import HEALTHY, HealthState
from opfarm_workers.environments import Environment, Framework
from opfarm_workers.execution import DeviceFaultError, DeviceMemoryError, HostFaultError
from opfarm_workers.settings import WorkerSettings
from opfarm_workers.slot import executor
from opfarm_workers.slot.health import BackOff, DeviceHealth

BASE = Environment("default", sys.executable, "3.11.0", ("onnxruntime",), {}, (), None)
DEVICE = LocalDevice("cpu", "0", "any", (Framework(BASE, "onnxruntime"),))
WORK = CaseWork(cells=[], level="smoke", seed=0, classes=[], repeat=["case"])
LEASE = Lease(shard=1, job=1, token="t", runtime="onnxruntime", environment="default", work=WORK)
KEY = "a" * 64


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    return WorkerSettings(data_dir=tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="module")
def cache(settings):
    return BuildCache(settings.folder, [BASE])


@pytest.fixture(scope="module")
def backends(settings, cache):
    with closing(BackendPool(DEVICE, settings, cache, {})) as backends:
        yield backends


class Chip:
    def __init__(self, backends, monkeypatch):
        self.state, self.disk, self.dead = HEALTHY, None, False
        self._monkeypatch = monkeypatch

        def self_test(frameworks):
            dead = SelfTests({}, dict.fromkeys(frameworks, "no answer"))
            return dead if self.dead else backends.self_test(frameworks)

        self.device_health = DeviceHealth(DEVICE.frameworks, self_test, BackOff(3600))
        assert self.health is Health.HEALTHY
        device = replace(DEVICE, kind="chip")
        self.executor = executor.Executor(
            device, backends, self.device_health, lambda: self.state, lambda: self.disk
        )

    @property
    def health(self):
        return self.device_health.assess(HEALTHY).health

    def will_give(self, outcome, repeats=()):
        def run_work(*_):
            if isinstance(outcome, Exception):
                raise outcome
            cell = {"op": "add", "dtype": "float32", "mode": "graph", "check": "forward"}
            found = {"not_passed": {"case": outcome}, "repeats": {"case": list(repeats)}}
            return [CellReport(case_ids=["case"], **cell, **found)]

        self._monkeypatch.setattr(executor, "run_work", run_work)

    def run(self, outcome, build=None):
        self.will_give(outcome)
        return self.executor.run(LEASE.model_copy(update={"build": build}), threading.Event())


@pytest.fixture
def chip(backends, monkeypatch):
    return Chip(backends, monkeypatch)


@pytest.mark.parametrize(
    ("error", "cause", "health"),
    [
        (DeviceFaultError("error code is 507053"), "device_fault", Health.QUARANTINED),
        (DeviceMemoryError("NPU out of memory"), "device_fault", Health.HEALTHY),
        (HostFaultError("runners keep being killed"), "host_fault", Health.HEALTHY),
        (ZeroDivisionError("in an op file"), "host_fault", Health.HEALTHY),
    ],
)
def test_only_a_hardware_fault_quarantines_a_chip_that_still_works(chip, error, cause, health):
    returned = chip.run(error)
    assert (returned.cause, chip.health) == (cause, health)
    assert str(error) in returned.reason


def test_a_crash_counts_against_the_kernel_only_if_the_chip_still_works(chip):
    assert isinstance(chip.run(Verdict.CRASH), ShardReport)
    chip.dead = True
    assert (chip.run(Verdict.CRASH).cause, chip.health) == ("device_fault", Health.QUARANTINED)


def test_results_from_a_chip_that_raised_an_alarm_meanwhile_are_dropped(chip):
    chip.state = HealthState(Health.QUARANTINED, "npu-smi reports Critical", alarm=True)
    assert chip.run(Verdict.FAIL).cause == "device_fault"


def test_a_failure_on_a_full_disk_is_the_hosts_fault(chip):
    chip.disk = "the disk is full"
    assert (chip.run(Verdict.FAIL).cause, chip.health) == ("host_fault", Health.HEALTHY)


def test_a_build_that_cannot_start_is_at_fault_and_the_chip_is_not(chip, cache):
    assert chip.run(Verdict.FAIL, build=KEY).cause == "host_fault"
    build = cache.locate(KEY, "default")
    with cache.installing(build, anew=False):
        (build.venv / "bin").mkdir(parents=True)
        (python := build.venv / "bin/python").write_text("#!/bin/sh\necho undefined symbol\n")
        python.chmod(0o755)
    returned = chip.run(Verdict.FAIL, build=KEY)
    assert (returned.cause, chip.health) == ("build_fault", Health.HEALTHY)
    assert "undefined symbol" in returned.reason
    cache.evict(limit=0)
    assert cache.installed()


@pytest.mark.parametrize(
    ("repeats", "passes"), [(["pass"] * 3, True), (["pass", "fail", "pass"], False), ([], False)]
)
def test_a_probe_passes_only_if_its_case_ran_and_passed_every_time(chip, repeats, passes):
    chip.will_give(Verdict.FAIL, repeats)
    assert chip.executor.probe_passes(LEASE, threading.Event()) is passes


def test_a_builds_kept_runner_does_not_fail_the_hosts_self_test(tmp_path, monkeypatch):
    (bugs := tmp_path / "bugs").write_text("device takes_one_process")
    monkeypatch.setenv("TOY_BUGS", str(bugs))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[3]))
    toy = Framework(BASE, "tests.workers.execution.toy_runtime:Toy")
    settings = WorkerSettings(data_dir=tmp_path)
    cache = BuildCache(settings.folder, [BASE])
    with cache.installing(build := cache.locate(KEY, "default"), anew=False):
        (build.venv / "bin").mkdir(parents=True)
        (python := build.venv / "bin/python").write_text(f'#!/bin/sh\nexec {sys.executable} "$@"')
        python.chmod(0o755)
    lease = LEASE.model_copy(update={"runtime": toy.runtime, "build": KEY})
    with closing(BackendPool(LocalDevice("chip", "0", "any", (toy,)), settings, cache, {})) as pool:
        with pool.backend_for(lease) as backend:
            backend.give_back(backend.take_runner())
        assert pool.self_test([toy]).refusals == {}
