"""What the catalog covers of the kernels that devices have."""

import re

from opfarm_models.database import Session
from opfarm_models.messages.inventory import KernelCoverage
from opfarm_models.queries import devices, matrix
from opfarm_ops.catalog import Catalog

# Kernels that the op's own calls reach: its first gradient, and its form with more attributes.
_COMPANION = re.compile(r"(?<!double)(?<!triple)(?<!grad)(_raw)?(_grad)?$")


def by_device_model(session: Session, catalog: Catalog) -> list[KernelCoverage]:
    """A kernel is covered if an op declares it, or if a result's calls lowered to it."""
    covered = {kernel for op in catalog.ops.values() for kernel in op.kernels} | matrix.kernels(
        session
    )
    registered = {
        (device.model, offer.environment, offer.runtime): kernels
        for device in devices.registered(session)
        for offer, kernels in zip(device.offers, device.kernels, strict=True)
        if kernels
    }
    return [
        KernelCoverage(
            device_model=model,
            environment=environment,
            runtime=runtime,
            registered=len(kernels),
            uncovered=sorted(k for k in kernels if covered.isdisjoint({k, _COMPANION.sub("", k)})),
        )
        for (model, environment, runtime), kernels in registered.items()
    ]
