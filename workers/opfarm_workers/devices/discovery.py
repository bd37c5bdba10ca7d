"""What a host has: its environments, its CPU and its chips."""

import os
import platform
import re
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from opfarm_workers.devices import ascend
from opfarm_workers.devices.ascend import NpuSmi
from opfarm_workers.devices.npu_smi import Address, NpuSmiError
from opfarm_workers.environments import (
    BrokenEnvironmentError,
    Environment,
    Framework,
    inspect_environment,
    read_interpreters,
)
from opfarm_workers.error_table import read_error_table
from opfarm_workers.errors import SetupError
from opfarm_workers.runners import LaunchError, RunnerSpec, list_devices
from opfarm_workers.settings import WorkerSettings

CPU = "cpu"
NPU = "npu"
NO_CHIPS = "none"
_NVIDIA_NODES = (Path("/dev/nvidiactl"), Path("/dev/dxg"))


@dataclass(frozen=True)
class AscendChip:
    smi: NpuSmi
    address: Address


@dataclass(frozen=True)
class LocalDevice:
    kind: str
    number: str
    """What tells it from the host's others of its kind. For Ascend, `CARD.CHIP`."""
    model: str
    frameworks: tuple[Framework, ...]
    """Those worth a self-test on it."""
    index: int = 0
    """What a runner selects it by. For Ascend, the logical id."""
    versions: Mapping[str, str] = field(default_factory=dict)
    chip: AscendChip | None = None

    @property
    def name(self) -> str:
        return f"{self.kind}{self.number}"

    def spec_for(self, framework: Framework, settings: WorkerSettings, scratch: Path) -> RunnerSpec:
        return RunnerSpec(
            framework.environment.python,
            framework.runtime,
            self.kind,
            self.index,
            user=settings.run_as,
            scratch=scratch,
            memory_limit=settings.runner_memory_mb and settings.runner_memory_mb * 2**20,
            fork_safe=self.kind in settings.fork_safe,
            error_table=read_error_table(settings.error_table),
        )

    def id_on(self, host_name: str) -> str:
        return f"{host_name}:{self.name}"


@dataclass(frozen=True)
class HostInventory:
    environments: list[Environment]
    cpu: LocalDevice
    chips: list[LocalDevice]
    problems: list[str]
    """What could not be looked at, and why."""


def discover(settings: WorkerSettings) -> HostInventory:
    try:
        settings.folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SetupError(f"--data-dir: can't make {settings.folder}: {error.strerror}") from None
    problems: list[str] = []
    environments = _environments(settings, problems)
    frameworks = tuple(
        Framework(environment, runtime)
        for environment in environments
        for runtime in environment.runtimes
        if not settings.runtime or runtime in settings.runtime
    )
    chips: list[LocalDevice] = []
    if settings.chips != [NO_CHIPS]:
        try:
            chips += _ascend_chips(settings.folder, frameworks, problems)
        except (NpuSmiError, OSError) as error:
            problems.append(str(error))
        chips += _listed_devices(frameworks, settings.run_as, problems)
        chips = choose_chips(chips, settings.chips, problems)
    return HostInventory(
        environments, LocalDevice(CPU, "0", cpu_model(), frameworks), chips, problems
    )


def choose_chips(
    chips: list[LocalDevice], wanted: Sequence[str], problems: list[str]
) -> list[LocalDevice]:
    """Apply `--chips`: a kind (`npu`), a card (`3`, `npu3`), a chip (`3.1`) or a range (`0-3`)."""
    for choice in wanted:
        if not any(_is_chosen(chip, choice) for chip in chips):
            names = ", ".join(chip.name for chip in chips) or "no chips"
            raise SetupError("; ".join([f"--chips: no {choice!r} here, only {names}", *problems]))
    return [chip for chip in chips if not wanted or any(_is_chosen(chip, c) for c in wanted)]


def cpu_model(cpuinfo: Path = Path("/proc/cpuinfo")) -> str:
    with suppress(OSError):
        if named := re.search(r"^model name\s*: *(\S.*)$", cpuinfo.read_text(), re.MULTILINE):
            return " ".join(re.sub(r"\((R|TM)\)| CPU\b| Processor\b|@.*", "", named[1]).split())
    return platform.machine()


def _is_chosen(chip: LocalDevice, choice: str) -> bool:
    number = choice.lower().removeprefix(chip.kind.lower()).lstrip(": ")
    card = chip.number.partition(".")[0]
    if span := re.fullmatch(r"(\d{1,9}) ?- ?(\d{1,9})", number):
        return int(span[1]) <= int(card) <= int(span[2])
    return number in ("", card, chip.number)


def _environments(settings: WorkerSettings, problems: list[str]) -> list[Environment]:
    with ThreadPoolExecutor() as pool:
        inspections = {
            name: pool.submit(inspect_environment, name, python, settings.run_as)
            for name, python in read_interpreters(settings.python).items()
        }
    environments = []
    for name, inspection in inspections.items():
        try:
            environments.append(inspection.result())
        except BrokenEnvironmentError as error:
            problems.append(f"environment {name} is refused: {error}")
    return environments


def _ascend_chips(
    folder: Path, frameworks: tuple[Framework, ...], problems: list[str]
) -> list[LocalDevice]:
    if not (program := ascend.find_npu_smi()):
        return []
    smi = NpuSmi(program, folder)
    status = smi.status(since=time.time())
    ids = _logical_ids(smi, list(status.chips), problems)
    # A runner's pin replaces this variable, so a limit that the operator set with it applies here.
    visible = os.environ.get("ASCEND_RT_VISIBLE_DEVICES")
    return [
        LocalDevice(
            kind=NPU,
            number="{}.{}".format(*address),
            model=smi.model(address, listed.name),
            frameworks=frameworks,
            index=ids[address],
            versions={"driver": status.driver} if status.driver else {},
            chip=AscendChip(smi, address),
        )
        for address, listed in status.chips.items()
        if visible is None or str(ids[address]) in re.findall(r"\d+", visible)
    ]


def _logical_ids(smi: NpuSmi, chips: list[Address], problems: list[str]) -> dict[Address, int]:
    ids = smi.logical_ids()
    if ids.keys() >= set(chips):
        return ids
    problems.append(
        "`npu-smi info -m` does not list every chip, so their logical ids are taken to be "
        "0, 1, ... in the order of `npu-smi info`"
    )
    return {address: logical for logical, address in enumerate(chips)}


def _listed_devices(
    frameworks: Sequence[Framework], user: str | None, problems: list[str]
) -> list[LocalDevice]:
    """The devices that a framework finds by itself: Paddle's plug-ins, and CUDA."""
    with ThreadPoolExecutor() as pool:
        listings = {
            framework: pool.submit(
                list_devices, framework.environment.python, framework.runtime, user=user
            )
            for framework in frameworks
            if _may_list_devices(framework)
        }
    devices: dict[tuple[str, int], LocalDevice] = {}
    for framework, listing in listings.items():
        try:
            listed = listing.result()
        except LaunchError as error:
            problems.append(f"{framework} can't list its devices: {error}")
            continue
        for one in listed:
            new = LocalDevice(one.kind, str(one.index), one.model, frameworks=(), index=one.index)
            device = devices.get((one.kind, one.index), new)
            devices[one.kind, one.index] = replace(
                device, frameworks=(*device.frameworks, framework)
            )
    return list(devices.values())


def _may_list_devices(framework: Framework) -> bool:
    """Asking costs an import of the framework, which a plain CPU host should not wait for."""
    match framework.runtime:
        case "paddle":
            return bool(framework.environment.plugin_root)
        case "torch":
            return any(node.exists() for node in _NVIDIA_NODES)
        case "onnxruntime" | "paddle-lite":
            return False
    return True
