"""When a device may take work: its self-tests, its quarantine, and its way back."""

import logging
import time
from collections.abc import Callable, Iterable, Sequence

from opfarm_models.messages.workers import Capability, Health
from opfarm_workers.devices.backend_pool import SelfTests
from opfarm_workers.devices.driver_health import HealthState
from opfarm_workers.environments import Framework

_MAX_DOUBLINGS = 5

log = logging.getLogger(__name__)


class BackOff:
    """A wait that doubles each time it is started, up to 32 times the first."""

    def __init__(self, first: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._first = first
        self._clock = clock
        self._starts = 0
        self._until = clock()

    @property
    def remaining(self) -> float:
        return max(0.0, self._until - self._clock())

    def start(self) -> None:
        self._until = self._clock() + self._first * 2 ** min(self._starts, _MAX_DOUBLINGS)
        self._starts += 1

    def forget(self) -> None:
        self._starts = 0


class DeviceHealth:
    def __init__(
        self,
        frameworks: Sequence[Framework],
        self_test: Callable[[Iterable[Framework]], SelfTests],
        back_off: BackOff,
    ) -> None:
        self.back_off = back_off
        self._frameworks = frameworks
        self._self_test = self_test
        self._capabilities: dict[Framework, Capability] = {}
        self._refused = ""
        self._tested = False
        self._quarantine = ""

    @property
    def capabilities(self) -> list[Capability]:
        return list(self._capabilities.values())

    def assess(self, external: HealthState) -> HealthState:
        """The device's state, given what its driver and its disk say. Tests it if that is due."""
        if external.alarm and not self._quarantine:
            self.quarantine(external.reason)
        if external.health is not Health.HEALTHY:
            return external
        if not self._tested and not self.back_off.remaining:
            self.test()
        if self._quarantine:
            return HealthState(Health.QUARANTINED, self._quarantine)
        notes = filter(None, [external.reason, self._refused])
        return HealthState(Health.HEALTHY, "; ".join(notes))

    def test(self) -> str | None:
        """Quarantine the device, and give the reason, unless all that it offered still works.

        The first test to find a working framework settles the capabilities. One that fails then is
        missing or broken on this host, which says nothing about the device.
        """
        tests = self._self_test(self._capabilities or self._frameworks)
        if not tests.capabilities or (self._capabilities and tests.refusals):
            self.quarantine(f"self-test failed: {tests.causes or 'no runtime is installed'}")
            return self._quarantine
        if not self._capabilities:
            log.info("offers %s", ", ".join(map(str, tests.capabilities)))
            self._refused = tests.causes and f"refused {tests.causes}"
        self._capabilities, self._tested, self._quarantine = tests.capabilities, True, ""
        return None

    def quarantine(self, reason: str) -> None:
        self._tested, self._quarantine = False, reason
        self.back_off.start()
