"""`opfarm worker`: one process for each of a host's devices, and one to install builds."""

import ctypes
import gc
import itertools
import logging
import multiprocessing
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial

from opfarm_workers import locks
from opfarm_workers.builds.cache import BuildCache
from opfarm_workers.builds.wake_up import BuilderWakeUp
from opfarm_workers.client import FarmClient
from opfarm_workers.devices.discovery import HostInventory, LocalDevice, discover
from opfarm_workers.environments import Framework
from opfarm_workers.errors import SetupError
from opfarm_workers.logs import log_to_stderr
from opfarm_workers.process_group import Service, keep_running
from opfarm_workers.runners import LaunchError, Preloader
from opfarm_workers.settings import WorkerSettings

_PR_SET_DUMPABLE = 4

log = logging.getLogger(__name__)


def serve(settings: WorkerSettings, *, embedded: bool = False) -> bool:
    """Work until SIGTERM or SIGINT. False if the farm refused the token.

    An embedded worker prints its devices' ids for its parent, and ends when its stdin closes.
    """
    if not settings.token:
        raise SetupError("set OPFARM_TOKEN to a worker token of the farm")
    token = settings.token.get_secret_value()
    multiprocessing.current_process().name = "worker"
    log_to_stderr(secrets=[token])
    _keep_memory_private()
    host = _runnable_host(settings)
    if not settings.broker_url:
        log.warning("OPFARM_BROKER_URL is not set, so new work is noticed only at a heartbeat")
    with ExitStack() as held:
        devices = list(_take_devices(host, settings, held))
        if not devices:
            raise SetupError(
                "no device to serve: no chip is free or found, and --workers (OPFARM_WORKERS) is "
                "0. `opfarm doctor` checks the chips and plug-ins"
            )
        log.info("serving %s for %s", ", ".join(device.name for device in devices), settings.url)
        if embedded:
            print(*(device.id_on(settings.host_name) for device in devices), flush=True)
        services = _services(
            host, devices, _start_preloaders(host, settings, held), settings, token
        )
        gc.freeze()  # or each child's first collection would copy the pages that they share
        return keep_running(services, until=[sys.stdin.fileno()] if embedded else [])


def _keep_memory_private() -> None:
    """Or a project's code, run as the same user, could read the token in /proc."""
    if hasattr(libc := ctypes.CDLL(None), "prctl"):
        libc.prctl(_PR_SET_DUMPABLE, *map(ctypes.c_ulong, (0, 0, 0, 0)))


def _services(
    host: HostInventory,
    devices: list[LocalDevice],
    preloaders: dict[Framework, Preloader],
    settings: WorkerSettings,
    token: str,
) -> dict[str, Callable[[], Service]]:
    # These take a second to import, which the preloaders spend on importing their frameworks.
    from opfarm_ops.catalog import load_catalog
    from opfarm_workers.builds.builder import Builder
    from opfarm_workers.slot.slot import Slot

    _ = load_catalog().fingerprint  # Once, for all the slots that are forked from here.
    builds = BuildCache(settings.folder, host.environments)
    wake_up = BuilderWakeUp()

    def slot(device: LocalDevice) -> Slot:
        client = FarmClient(settings.url, token)
        return Slot(
            device, settings.shared_among(len(devices)), client, builds, preloaders, wake_up.send
        )

    def builder() -> Builder:
        return Builder(settings, FarmClient(settings.url, token), builds, wake_up)

    slots = {device.id_on(settings.host_name): partial(slot, device) for device in devices}
    return {**slots, "builder": builder} if settings.allow_builds else {**slots}


def _start_preloaders(
    host: HostInventory, settings: WorkerSettings, held: ExitStack
) -> dict[Framework, Preloader]:
    preloaders = {}
    for framework in host.cpu.frameworks if settings.workers else ():
        with suppress(LaunchError):  # Each slot will meet the same trouble, and report it.
            preloader = Preloader(host.cpu.spec_for(framework, settings, settings.scratch))
            preloaders[framework] = held.enter_context(closing(preloader))
    return preloaders


def _runnable_host(settings: WorkerSettings) -> HostInventory:
    host = discover(settings)
    for problem in host.problems:
        log.warning("%s", problem)
    if not host.cpu.frameworks:
        wanted = " or ".join(settings.runtime) or "runtime"
        raise SetupError(
            f"no environment has a working {wanted}: install one, as in `pip install paddlepaddle`,"
            " or name an interpreter that has it with --python; `opfarm doctor` tells more"
        )
    return host


def _take_devices(
    host: HostInventory, settings: WorkerSettings, held: ExitStack
) -> Iterator[LocalDevice]:
    """Workers that share a data folder, such as replicas of a container, never share a device."""

    def take(device: LocalDevice) -> bool:
        lock = locks.try_hold(settings.folder / "locks" / device.id_on(settings.host_name))
        return bool(lock and held.enter_context(lock))

    slots = (replace(host.cpu, number=str(number)) for number in itertools.count())
    yield from itertools.islice(filter(take, slots), settings.workers)
    for chip in host.chips:
        if take(chip):
            yield chip
        else:
            log.warning("%s is left to another worker on this host, which has it", chip.name)
