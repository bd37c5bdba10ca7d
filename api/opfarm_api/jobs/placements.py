"""Where a job runs: once for each device model, runtime and environment that it asks for."""

from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass, field

from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.jobs import flags
from opfarm_models.database import Session
from opfarm_models.messages.inventory import CapabilityView
from opfarm_models.messages.jobs import JobSpec
from opfarm_models.messages.workers import Health, Work
from opfarm_models.queries import devices, jobs
from opfarm_models.tables.devices import Device
from opfarm_models.tables.jobs import Job, Shard
from opfarm_models.tables.results import Place
from opfarm_ops.modes import mode_named

DIFFERS = "differs from the server's; install the same opfarm and op files"


class NoDeviceError(InvalidRequestError):
    """No registered device could run the job. One may yet register."""

    @property
    def reason(self) -> str:
        return f"waiting for a device: {self.message}"


@dataclass
class Placement:
    kind: str
    model: str
    runtime: str
    environment: str
    modes: list[str]
    only_devices: list[str] = field(default_factory=list)
    starts_slowly: bool = False

    @property
    def place(self) -> Place:
        return Place(self.model, self.runtime, self.environment)

    def shard(self, job: Job, work: Work, weight: int, fingerprint: str | None = None) -> Shard:
        return Shard(
            job_id=job.id,
            build_id=job.build_id,
            runtime=self.runtime,
            environment=self.environment,
            device_kind=self.kind,
            device_model=self.model,
            only_devices=self.only_devices,
            excluded_chips=[],  # Planning reads it before the column's default is set.
            fingerprint=fingerprint,
            work=work,
            weight=weight,
        )


def shard_like(job: Job, shard: Shard, work: Work, weight: int = 1) -> Shard:
    """Other work for the devices that `shard` is for."""
    place = (shard.device_kind, shard.device_model, shard.runtime, shard.environment)
    placement = Placement(*place, modes=[], only_devices=shard.only_devices)
    return placement.shard(job, work, weight, shard.fingerprint)


@dataclass(frozen=True)
class _Candidate:
    device: Device
    capability: CapabilityView


_NAMES: dict[str, Callable[[_Candidate], Iterable[str]]] = {
    "devices": lambda each: (each.device.kind, each.device.model, each.device.id),
    "runtimes": lambda each: (each.capability.runtime,),
    "environments": lambda each: (each.capability.environment,),
    "modes": lambda each: each.capability.modes,
}


def choose(
    session: Session, job: Job, spec: JobSpec, fingerprints: Set[str] = frozenset()
) -> list[Placement]:
    """A device needs one of `fingerprints`. Each model that is left out gets a note."""
    registered = devices.registered(session)
    obstacles = {device.id: _obstacle(device, job, fingerprints) for device in registered}
    candidates = _able_candidates(spec, registered, obstacles)
    # A host that is gone must not hold up every job, only those that need it.
    chosen = [each for each in candidates if each.device.health is not Health.OFFLINE] or candidates
    for what in _NAMES:
        for name in getattr(spec, what):
            if not _named(chosen, what, [name]):
                chosen = chosen + _having(candidates, what, name)
    models = {each.device.model for each in chosen}
    if job.rerun_of and (first := session.get(Job, job.rerun_of)):
        failed = {
            cell.device_model for cell, wanted in jobs.cells_to_rerun(session, first) if wanted
        }
        if absent := failed - models:
            raise NoDeviceError(f"{min(absent)} had failures, and can't run now", "devices")
    asked_for = (d for d in registered if d.is_among(spec.devices))
    for model, device in {d.model: d for d in asked_for if d.model not in models}.items():
        if why := obstacles[device.id] or _absence(device):
            job.add_note(f"{model} was left out: {why}")
    found = _merge(spec, chosen)
    if spec.flags:
        flags.check(spec, [each.place for each in found], registered)
    return found


def _able_candidates(
    spec: JobSpec, registered: Sequence[Device], obstacles: dict[str, str | None]
) -> list[_Candidate]:
    if not registered:
        raise NoDeviceError("no device has registered; start `opfarm worker`", "devices")
    asked_for = [d for d in registered if any(map(d.answers_to, spec.devices))] or registered
    if all(obstacles[device.id] for device in asked_for):
        first = asked_for[0].id
        raise NoDeviceError(f"{first} can't run it: {obstacles[first]}", "devices")
    candidates = [
        _Candidate(d, capability)
        for d in registered
        if not obstacles[d.id]
        for capability in d.offers
    ]
    for what in _NAMES:
        if names := getattr(spec, what):
            for name in names:
                _having(candidates, what, name)
            candidates = _named(candidates, what, names)
    return candidates


def _obstacle(device: Device, job: Job, fingerprints: Set[str]) -> str | None:
    if not device.offers:
        return f"it offers no runtime ({device.reason or 'see `opfarm doctor` on its host'})"
    if fingerprints and fingerprints.isdisjoint(device.fingerprints):
        return f"its op catalog {DIFFERS}"
    if job.runs_code and not device.allows_builds:
        return "its worker does not allow builds (`opfarm worker --allow-builds`)"
    return None


def _absence(device: Device) -> str | None:
    return "it is offline" if device.health is Health.OFFLINE else None


def _named(candidates: list[_Candidate], what: str, names: list[str]) -> list[_Candidate]:
    wanted = {name.casefold() for name in names}
    return [
        each for each in candidates if wanted & {name.casefold() for name in _NAMES[what](each)}
    ]


def _having(candidates: list[_Candidate], what: str, name: str) -> list[_Candidate]:
    if found := _named(candidates, what, [name]):
        return found
    offered = ", ".join(sorted({other for each in candidates for other in _NAMES[what](each)})[:20])
    needs = mode_named(name).needs if what == "modes" else ""
    lacking = f"{name!r}, which needs {needs}" if needs else repr(name)
    raise NoDeviceError(f"no device for this job has {lacking}; there is {offered}", what)


def _merge(spec: JobSpec, candidates: list[_Candidate]) -> list[Placement]:
    named = {name.casefold() for name in spec.devices}
    placements: dict[tuple[str, str, str], Placement] = {}
    for each in candidates:
        device, capability = each.device, each.capability
        unnamed = [mode for mode in capability.modes if not mode_named(mode).compiles]
        modes = [mode for mode in capability.modes if mode in (spec.modes or unnamed)]
        key = (device.model, capability.runtime, capability.environment)
        placement = placements.setdefault(key, Placement(device.kind, *key, modes))
        # Any device of the model may get the shard, so keep the modes that they all have.
        placement.modes = [mode for mode in placement.modes if mode in modes]
        placement.starts_slowly |= capability.starts_slowly
        if named and named.isdisjoint({device.kind.casefold(), device.model.casefold()}):
            placement.only_devices.append(device.id)
    return list(placements.values())
