"""How many of the kernels that devices have were really run."""

from opfarm_models.database import Session
from opfarm_models.messages.inventory import KernelCoverage
from opfarm_models.queries import devices, kernels
from opfarm_models.tables.results import Place


def by_device_model(session: Session) -> list[KernelCoverage]:
    """A kernel is covered if the latest result of some cell ran it on that model."""
    registered = {
        Place(device.model, offer.runtime, offer.environment): names
        for device in devices.registered(session)
        for offer, names in zip(device.offers, device.kernels, strict=True)
        if names
    }
    return [
        KernelCoverage(
            **place._asdict(),
            registered=len(names),
            uncovered=sorted(set(names) - kernels.latest_names(session, place)),
        )
        for place, names in registered.items()
    ]
