"""Looking at a host the way a starting worker would, without a farm."""

import os
import pwd
import stat
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, field_validator

from opfarm_models.messages.inventory import CapabilityView
from opfarm_models.messages.workers import Health
from opfarm_runner.ascend import installed_versions
from opfarm_workers.builds.cache import BuildCache
from opfarm_workers.devices.ascend import find_npu_smi
from opfarm_workers.devices.backend_pool import BackendPool, SelfTests
from opfarm_workers.devices.compile_cache import CompileCache
from opfarm_workers.devices.discovery import NO_CHIPS, NPU, HostInventory, LocalDevice, discover
from opfarm_workers.devices.driver_health import HealthState, driver_health
from opfarm_workers.doctor import fixes, loaders
from opfarm_workers.doctor.fixes import Diagnosis
from opfarm_workers.doctor.masking import masked
from opfarm_workers.environments import Framework
from opfarm_workers.runners import LaunchError, RunnerSpec, stack_trouble
from opfarm_workers.scratch import disk_trouble
from opfarm_workers.settings import WorkerSettings

_DEVICES_AT_ONCE = 4


class DeviceReport(BaseModel):
    id: str
    kind: str
    model: str
    index: int
    health: Health
    reason: str
    runtimes: list[CapabilityView]
    problems: list[Diagnosis]

    _mask = field_validator("reason")(masked)


class EnvironmentReport(BaseModel):
    name: str
    python: str
    version: str
    packages: dict[str, str]


class DoctorReport(BaseModel):
    host: str
    devices: list[DeviceReport]
    environments: list[EnvironmentReport]
    problems: list[Diagnosis]

    @property
    def all_problems(self) -> list[Diagnosis]:
        return [*self.problems, *(one for device in self.devices for one in device.problems)]

    @property
    def failed(self) -> bool:
        nothing_runs = not any(device.runtimes for device in self.devices)
        return nothing_runs or any(problem.fatal for problem in self.all_problems)


def examine(settings: WorkerSettings) -> DoctorReport:
    began = time.time()
    host = discover(settings)
    devices = [host.cpu, *host.chips]
    # Read before any self-test starts, which would make its chip look busy.
    states = [driver_health(d.chip, since=began, shared=settings.share_chips) for d in devices]
    with ThreadPoolExecutor(_DEVICES_AT_ONCE) as pool:
        reports = list(pool.map(_examine_device, devices, states, [settings] * len(devices)))
    return DoctorReport(
        host=settings.host_name,
        devices=reports,
        environments=[
            EnvironmentReport.model_validate(environment, from_attributes=True)
            for environment in host.environments
        ],
        problems=[*_host_problems(host, settings), *_compiler_problems(devices, reports, settings)],
    )


def closed_nodes(user: pwd.struct_passwd, folder: Path = Path("/dev")) -> list[Path]:
    """The driver's device nodes that a user may not both read and write."""
    groups = os.getgrouplist(user.pw_name, user.pw_gid)
    if user.pw_uid == os.geteuid():
        groups = [os.getegid(), *os.getgroups()]  # A container may be given more.

    def is_open(node: os.stat_result) -> bool:
        shift = 6 if node.st_uid == user.pw_uid else 3 if node.st_gid in groups else 0
        return user.pw_uid == 0 or stat.S_IMODE(node.st_mode) >> shift & 0o6 == 0o6

    nodes = (node for name in ("davinci*", "devmm_svm", "hisi_hdc") for node in folder.glob(name))
    return sorted(node for node in nodes if not is_open(node.stat()))


def _examine_device(
    device: LocalDevice, state: HealthState, settings: WorkerSettings
) -> DeviceReport:
    tests, problems = SelfTests({}, {}), []
    if state.health is Health.HEALTHY:
        tests = _self_test(device, settings)
        if not tests.capabilities:
            state = HealthState(Health.QUARANTINED, "no runtime passes its self-test")
    else:
        problems.append(fixes.explain(device.name, state.reason))
    problems += [_explain(device, one, cause, settings) for one, cause in tests.refusals.items()]
    return DeviceReport(
        id=device.id_on(settings.host_name),
        kind=device.kind,
        model=device.model,
        index=device.index,
        health=state.health,
        reason=state.reason,
        runtimes=list(map(CapabilityView.model_validate, tests.capabilities.values())),
        problems=problems,
    )


def _explain(
    device: LocalDevice, framework: Framework, cause: str, settings: WorkerSettings
) -> Diagnosis:
    packages, on_ascend = framework.environment.packages, device.kind == NPU
    # onnxruntime-cann loads CANN's libraries for the CPU too.
    uses_plugin = on_ascend or framework.runtime == "onnxruntime"
    if not (uses_plugin and loaders.has_plugin(framework)):
        return fixes.explain_refusal(
            str(framework), cause, framework.runtime, packages, on_ascend=on_ascend
        )
    with _spec_for(device, framework, settings) as spec:
        details = loaders.start_output(spec)  # A self-test keeps only one line of the error.
    diagnosis = fixes.explain_load(str(framework), cause, details, packages)
    return fixes.with_canns_code(diagnosis, spec.error_table)


def _compiler_problems(
    devices: list[LocalDevice], reports: list[DeviceReport], settings: WorkerSettings
) -> Iterator[Diagnosis]:
    """Once for each framework, on the first Ascend chip where it passed its self-test."""
    chips: dict[Framework, LocalDevice] = {}
    for device, report in zip(devices, reports, strict=True):
        offered = {(found.environment, found.runtime) for found in report.runtimes}
        for one in device.frameworks:
            if device.kind == NPU and (one.environment.name, one.runtime) in offered:
                chips.setdefault(one, device)
    for framework, chip in chips.items():
        with _spec_for(chip, framework, settings) as spec:
            if failure := loaders.compiler_failure(spec):
                subject = f"CANN's compiler under {framework}"
                yield fixes.explain_compiled_call(subject, *failure, framework.environment.packages)


@contextmanager
def _spec_for(
    device: LocalDevice, framework: Framework, settings: WorkerSettings
) -> Iterator[RunnerSpec]:
    spec = device.spec_for(framework, settings, settings.scratch)
    with CompileCache(device, settings).use(framework) as cache:
        yield replace(spec, env={**spec.env, **cache})


def _self_test(device: LocalDevice, settings: WorkerSettings) -> SelfTests:
    with closing(BackendPool(device, settings, BuildCache(settings.folder, []), {})) as backends:
        return backends.self_test(device.frameworks)


def _host_problems(host: HostInventory, settings: WorkerSettings) -> Iterator[Diagnosis]:
    troubles = [*host.problems, disk_trouble(settings.folder, settings.min_free_mb)]
    if settings.chips != [NO_CHIPS]:
        for failure in loaders.load_failures(host.cpu.frameworks, settings.run_as):
            yield failure
            # Discovery has met the same error.
            troubles = [one for one in troubles if one and failure.cause not in one]
        installed = {name for one in host.environments for name in one.packages}
        if installed & set(fixes.ASCEND_PACKAGES.values()) and not find_npu_smi():
            yield fixes.no_npu_smi()
    yield from (fixes.explain("this host", trouble) for trouble in troubles if trouble)
    if any(chip.kind == NPU for chip in host.chips) and not os.environ.get("ASCEND_HOME_PATH"):
        yield fixes.cann_not_set_up()
    user = _runners_user(settings)
    if user and (nodes := closed_nodes(user)):
        yield fixes.no_permission(", ".join(map(str, nodes)), user.pw_name)
    cann = installed_versions().get("cann")
    for environment in host.environments:
        subject = f"environment {environment.name}"
        if not environment.runtimes:
            yield fixes.no_runtime(subject, environment.python)
        yield from fixes.unpaired(subject, environment.packages, cann)
    yield from _stack_problems(host, settings)


def _stack_problems(host: HostInventory, settings: WorkerSettings) -> Iterator[Diagnosis]:
    for framework in host.cpu.frameworks[:1]:
        with suppress(LaunchError):  # The self-test has met the same error.
            if trouble := stack_trouble(host.cpu.spec_for(framework, settings, settings.scratch)):
                yield fixes.no_stacks(trouble)


def _runners_user(settings: WorkerSettings) -> pwd.struct_passwd | None:
    try:
        return pwd.getpwnam(settings.run_as) if settings.run_as else pwd.getpwuid(os.geteuid())
    except KeyError:  # A container may run under an id that has no account.
        return None
