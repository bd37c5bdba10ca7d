"""A job's flags: refusing them before anything runs, and giving each shard its own."""

from collections.abc import Sequence

from opfarm_api.core.errors import InvalidRequestError
from opfarm_models.messages.flags import Flags, Switches, for_runtime, refusal, runtime_of
from opfarm_models.messages.jobs import JobSpec
from opfarm_models.messages.workers import CommitsWork, FileWork, OpsListingWork
from opfarm_models.tables.devices import Device
from opfarm_models.tables.jobs import Job, Shard
from opfarm_models.tables.results import Place


def check(spec: JobSpec, places: Sequence[Place], registered: Sequence[Device]) -> None:
    """A build may bring flags of its own, so there it is the worker that refuses one."""
    runtimes = {place.runtime for place in places}
    for name in spec.flags:
        if runtime_of(name) not in runtimes:
            problem = f"{name} is a flag of {runtime_of(name)}, on which this job runs nothing"
            raise InvalidRequestError(problem, "flags")
    if not spec.build:
        _check_names(spec.flags, places, registered)


def _check_names(flags: Flags, places: Sequence[Place], registered: Sequence[Device]) -> None:
    refusals = {
        place: refusal(own, _switches(place, registered))
        for place in places
        if (own := for_runtime(flags, place.runtime))
    }
    taker = next((place.device_model for place in refusals if not refusals[place]), None)
    advice = f"name a device that takes these flags, such as {taker}: " if taker else ""
    for place, problem in refusals.items():
        if problem:
            raise InvalidRequestError(f"{advice}on {place.device_model}, {problem}", "flags")


def of_shard(job: Job, shard: Shard) -> dict[str, str]:
    """Ops and commits are listed without the job's build, which its flags may need."""
    if isinstance(shard.work, FileWork):
        return shard.work.suite.flags_of(shard.work.file, job.spec.flags)
    is_listing = job.spec.flags and isinstance(shard.work, OpsListingWork | CommitsWork)
    return {} if is_listing else for_runtime(job.spec.flags, shard.runtime)


def _switches(place: Place, registered: Sequence[Device]) -> Switches:
    return {
        name: kind
        for device in registered
        for offer, switches in zip(device.offers, device.switches or (), strict=False)
        if Place(device.model, offer.runtime, offer.environment) == place
        for name, kind in switches.items()
    }
