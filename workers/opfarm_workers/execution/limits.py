"""How long a kernel may run, how much memory a case may take, and a shard's time for failures."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

import psutil
from pydantic import Field, PositiveFloat
from pydantic_settings import BaseSettings, SettingsConfigDict

from opfarm_ops.modes import mode_named
from opfarm_runner.long_calls import seconds_to_repeat
from opfarm_runner.protocol import Call

# An NPU can spend 30 s compiling one new shape. A plug-in of another type may compile too.
_KERNEL_SECONDS = {"cpu": 20.0, "cuda": 60.0}
_COMPILING_KERNEL_SECONDS = 120.0
_TRIAGE_SECONDS = {"cpu": 30.0, "cuda": 60.0}
_SLOW_START_TRIAGE_SECONDS = 300.0
_REPLAY_TIMEOUT_FACTOR = 3
# A first call imports the compiler and builds its headers, which takes half a minute on one core.
_COMPILING_SECONDS = 180.0
_TILED_TIMEOUT_FACTOR = 15
# Enough for a product of two large matrices at 2 GFLOP/s, as in a half type on a CPU.
_SECONDS_PER_MILLION_ELEMENTS = 4
_MOST_SECONDS_FOR_SIZE = 1800


class LimitSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="OPFARM_", env_ignore_empty=True)

    kernel_timeout: PositiveFloat | None = Field(
        default=None,
        description="Seconds for one kernel call. A timeout is confirmed with three times this. "
        "Default: 20 on a CPU, 60 on CUDA, else 120",
    )
    triage_budget: PositiveFloat | None = Field(
        default=None,
        description="Seconds in which a shard confirms and shrinks its failures. Default: 30 on a "
        "CPU, 60 on CUDA, else 300",
    )


def _half_of_memory() -> int:
    return int(psutil.virtual_memory().total) // 2


@dataclass(frozen=True)
class Limits:
    """In seconds. With a `triage_budget` of 0, failures are neither confirmed nor shrunk."""

    kernel_timeout: float
    triage_budget: float
    case_memory: int = field(default_factory=_half_of_memory)  # bytes

    @classmethod
    def of(cls, kind: str, case_memory: int | None = None) -> Self:
        """For a kind of device, unless `OPFARM_KERNEL_TIMEOUT` or `OPFARM_TRIAGE_BUDGET` is set."""
        settings = LimitSettings()
        return cls(
            settings.kernel_timeout or _KERNEL_SECONDS.get(kind, _COMPILING_KERNEL_SECONDS),
            settings.triage_budget or _TRIAGE_SECONDS.get(kind, _SLOW_START_TRIAGE_SECONDS),
            case_memory or _half_of_memory(),
        )

    @property
    def confirming_timeout(self) -> float:
        return _REPLAY_TIMEOUT_FACTOR * self.kernel_timeout


def timeout_for(call: Call, kind: str, timeout: float) -> float:
    """A plain call's `timeout`, with room for what else this one has to do on such a device."""
    arrays = (*call.inputs.values(), *call.upstream)
    elements = sum(each.size for each in arrays if each is not None) + call.output_bytes // 8
    timeout += compiling_seconds([call.mode]) + seconds_for_size(elements)
    if call.tiles:
        return timeout * _TILED_TIMEOUT_FACTOR
    # A call that makes a view is repeated again without.
    return timeout + 2 * seconds_to_repeat(kind) if call.repeats else timeout


def seconds_for_size(elements: int) -> float:
    """What each limit grows by for a model's tensors."""
    return min(elements // 10**6 * _SECONDS_PER_MILLION_ELEMENTS, _MOST_SECONDS_FOR_SIZE)


def compiling_seconds(modes: Iterable[str]) -> float:
    """What each limit grows by if one of these modes starts a compiler."""
    return _COMPILING_SECONDS * any(mode_named(mode).compiles for mode in set(modes))
