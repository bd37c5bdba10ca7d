"""Where a job runs: once for each device model, runtime and environment that it asks for."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from opfarm_api.core.errors import InvalidRequestError
from opfarm_models.messages.inventory import CapabilityView
from opfarm_models.messages.jobs import JobSpec
from opfarm_models.messages.workers import Health
from opfarm_models.tables.devices import Device


class NoDeviceError(InvalidRequestError):
    """No registered device could run the job. One may yet register."""


@dataclass
class Placement:
    kind: str
    model: str
    runtime: str
    environment: str
    modes: list[str]
    only_devices: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Candidate:
    device: Device
    offer: CapabilityView


_NAMES: dict[str, Callable[[_Candidate], Iterable[str]]] = {
    "devices": lambda seat: (seat.device.kind, seat.device.model, seat.device.id),
    "runtimes": lambda seat: (seat.offer.runtime,),
    "environments": lambda seat: (seat.offer.environment,),
    "modes": lambda seat: seat.offer.modes,
}


def choose(
    spec: JobSpec, devices: Sequence[Device], catalog: str, *, runs_code: bool
) -> tuple[list[Placement], list[str]]:
    """The targets, and a note for each device model that was left out."""
    seats = _able_seats(spec, devices, catalog, runs_code)
    # A host that is gone must not hold up every job, only those that need it.
    chosen = [seat for seat in seats if seat.device.health is not Health.OFFLINE] or seats
    for what in _NAMES:
        for name in getattr(spec, what):
            if not _named(chosen, what, [name]):
                chosen = chosen + _having(seats, what, name)
    asked_for = (d for d in devices if not spec.devices or any(map(d.answers_to, spec.devices)))
    skipped = {d.model: d for d in asked_for if all(s.device.model != d.model for s in chosen)}
    notes = [
        f"{model} was left out: {why}"
        for model, device in skipped.items()
        if (why := _obstacle(device, catalog, runs_code) or _absence(device))
    ]
    return _merge(spec, chosen), notes


def _able_seats(
    spec: JobSpec, devices: Sequence[Device], catalog: str, runs_code: bool
) -> list[_Candidate]:
    if not devices:
        raise NoDeviceError("no device has registered; start `opfarm worker`", "devices")
    obstacles = {device.id: _obstacle(device, catalog, runs_code) for device in devices}
    asked_for = [d for d in devices if any(map(d.answers_to, spec.devices))] or devices
    if all(obstacles[device.id] for device in asked_for):
        first = asked_for[0].id
        raise NoDeviceError(f"{first} can't run it: {obstacles[first]}", "devices")
    seats = [_Candidate(d, offer) for d in devices if not obstacles[d.id] for offer in d.offers]
    for what in _NAMES:
        if names := getattr(spec, what):
            for name in names:
                _having(seats, what, name)
            seats = _named(seats, what, names)
    return seats


def _obstacle(device: Device, catalog: str, runs_code: bool) -> str | None:
    if not device.offers:
        return f"it offers no runtime ({device.reason or 'see `opfarm doctor` on its host'})"
    if device.catalog != catalog:
        return "its op catalog differs from the server's; install the same opfarm and op files"
    if runs_code and not device.allows_builds:
        return "its worker does not allow builds (`opfarm worker --allow-builds`)"
    return None


def _absence(device: Device) -> str | None:
    return "it is offline" if device.health is Health.OFFLINE else None


def _named(seats: list[_Candidate], what: str, names: list[str]) -> list[_Candidate]:
    wanted = {name.casefold() for name in names}
    return [seat for seat in seats if wanted & {name.casefold() for name in _NAMES[what](seat)}]


def _having(seats: list[_Candidate], what: str, name: str) -> list[_Candidate]:
    if found := _named(seats, what, [name]):
        return found
    offered = ", ".join(sorted({other for seat in seats for other in _NAMES[what](seat)})[:20])
    raise NoDeviceError(f"no device for this job has {name!r}; there is {offered}", what)


def _merge(spec: JobSpec, seats: list[_Candidate]) -> list[Placement]:
    named = {name.casefold() for name in spec.devices}
    targets: dict[tuple[str, str, str], Placement] = {}
    for seat in seats:
        device, offer = seat.device, seat.offer
        modes = [mode for mode in offer.modes if not spec.modes or mode in spec.modes]
        key = (device.model, offer.runtime, offer.environment)
        target = targets.setdefault(key, Placement(device.kind, *key, modes))
        # Any device of the model may get the shard, so keep the modes that they all have.
        target.modes = [mode for mode in target.modes if mode in modes]
        if named and named.isdisjoint({device.kind.casefold(), device.model.casefold()}):
            target.only_devices.append(device.id)
    return list(targets.values())
