from typing import Annotated

from fastapi import APIRouter, Path, Query

from opfarm_api.admin import kernel_coverage
from opfarm_api.core import case_lists
from opfarm_api.http.access import ADMINS, READERS, FarmDep
from opfarm_api.http.paging import PageQuery, Pager
from opfarm_api.scheduler import device_registry
from opfarm_models.messages.base import Name
from opfarm_models.messages.case_lists import CaseFilter, CaseView
from opfarm_models.messages.inventory import DeviceView, KernelCoverage, OpView
from opfarm_models.messages.pages import Page
from opfarm_models.queries import devices

router = APIRouter(tags=["inventory"])

DeviceId = Annotated[Name, Path()]


@router.get("/ops", dependencies=[READERS])
def list_ops(farm: FarmDep, pager: Pager, wanted: PageQuery) -> Page[OpView]:
    return pager.of_list([OpView.model_validate(op) for op in farm.catalog.ops.values()], wanted)


@router.get("/cases", dependencies=[READERS])
def list_regular_cases(
    farm: FarmDep, pager: Pager, wanted: Annotated[CaseFilter, Query()]
) -> Page[CaseView]:
    """The regular cases of some ops, each once."""
    return pager(case_lists.page(farm.catalog, wanted))


@router.get("/kernels", dependencies=[READERS])
def list_kernel_coverage(farm: FarmDep, pager: Pager, wanted: PageQuery) -> Page[KernelCoverage]:
    """For each device model, the registered kernels that no latest result ran."""
    with farm.reading() as session:
        return pager.of_list(kernel_coverage.by_device_model(session), wanted)


@router.get("/devices", dependencies=[READERS])
def list_devices(farm: FarmDep, pager: Pager, wanted: PageQuery) -> Page[DeviceView]:
    with farm.reading() as session:
        return pager.of_list(devices.views(session), wanted)


@router.post("/devices/{device_id}/drain", dependencies=[ADMINS], status_code=204)
def drain_device(farm: FarmDep, device_id: DeviceId) -> None:
    """It finishes its shard and takes no more."""
    device_registry.set_drained(farm, device_id, drained=True)


@router.post("/devices/{device_id}/resume", dependencies=[ADMINS], status_code=204)
def resume_device(farm: FarmDep, device_id: DeviceId) -> None:
    """Undo a drain. A quarantine ends only when the device passes its test."""
    device_registry.set_drained(farm, device_id, drained=False)


@router.delete("/devices/{device_id}", dependencies=[ADMINS], status_code=204)
def forget_device(farm: FarmDep, device_id: DeviceId) -> None:
    """Take a retired device off the list. Its results stay."""
    device_registry.forget(farm, device_id)
