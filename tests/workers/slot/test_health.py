import pytest

from opfarm_models.messages.workers import Capability, Health
from opfarm_workers.devices.backend_pool import SelfTests
from opfarm_workers.devices.driver_health import HEALTHY, HealthState
from opfarm_workers.slot.health import BackOff, DeviceHealth

ALARM = HealthState(Health.QUARANTINED, "npu-smi reports Alarm", alarm=True)


class Chip:
    """A device whose clock and whose self-tests the test decides."""

    def __init__(self):
        self.now, self.broken, self.tested_at = 0, set(), []
        self.health = DeviceHealth(
            ["paddle", "torch"], self.self_test, BackOff(10, lambda: self.now)
        )

    def self_test(self, names):
        self.tested_at.append(self.now)
        return SelfTests(
            {
                name: Capability(environment="default", runtime=name, modes=[], versions={})
                for name in names
                if name not in self.broken
            },
            {name: "wrong sum" for name in names if name in self.broken},
        )

    def state_at(self, now, external=HEALTHY):
        self.now = now
        return self.health.assess(external)


@pytest.fixture
def chip():
    return Chip()


def test_a_runtime_that_fails_at_first_is_refused_and_the_rest_are_offered(chip):
    chip.broken = {"torch"}
    assert chip.state_at(0) == HealthState(Health.HEALTHY, "refused torch: wrong sum")
    assert [capability.runtime for capability in chip.health.capabilities] == ["paddle"]
    assert chip.health.test() is None


def test_a_runtime_that_stops_working_quarantines_the_device(chip):
    chip.state_at(0)
    chip.broken = {"torch"}
    chip.health.test()
    assert chip.state_at(1) == HealthState(Health.QUARANTINED, "self-test failed: torch: wrong sum")
    chip.broken = set()
    assert chip.state_at(10) == HEALTHY


def test_retests_back_off_to_a_limit(chip):
    chip.broken = {"paddle", "torch"}
    assert {chip.state_at(now).health for now in range(1000)} == {Health.QUARANTINED}
    assert chip.tested_at == [0, 10, 30, 70, 150, 310, 630, 950]


def test_a_chip_whose_alarm_has_cleared_returns_only_after_a_self_test(chip):
    chip.state_at(0)
    assert chip.state_at(1, ALARM) == ALARM
    assert chip.state_at(2).health is Health.QUARANTINED
    assert chip.state_at(11) == HEALTHY
    assert chip.tested_at == [0, 11]


def test_a_busy_chip_is_not_touched_until_it_is_free(chip):
    busy = HealthState(Health.BUSY, "in use by process 7")
    assert chip.state_at(0, busy) == busy
    assert chip.state_at(5) == HEALTHY
    assert chip.tested_at == [5]
