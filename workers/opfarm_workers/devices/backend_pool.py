"""A device's backends: one for each framework, and a few for the last builds and flags."""

import time
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

from opfarm_models.messages.workers import Assignment, Capability
from opfarm_workers.builds.cache import BuildCache
from opfarm_workers.devices.compile_cache import CompileCache
from opfarm_workers.devices.discovery import CPU, LocalDevice
from opfarm_workers.environments import Framework
from opfarm_workers.execution import Backend, HostFaultError, Limits, Progress, self_test
from opfarm_workers.runners import Launcher, LaunchError, Preloader, RunnerSpec
from opfarm_workers.settings import WorkerSettings

_WARM_BUILDS = 2  # a pull request's and its baseline's
_WARM_SECONDS = 60


@dataclass(frozen=True)
class SelfTests:
    capabilities: dict[Framework, Capability]
    refusals: dict[Framework, str]

    @property
    def causes(self) -> str:
        return "; ".join(f"{framework}: {cause}" for framework, cause in self.refusals.items())


class _Variant(NamedTuple):
    """A framework as a job has changed it."""

    framework: Framework
    build: str | None
    flags: tuple[tuple[str, str], ...]


@dataclass
class _Warm:
    backend: Backend
    in_use: ExitStack
    last_use: float = 0


class BackendPool:
    def __init__(
        self,
        device: LocalDevice,
        settings: WorkerSettings,
        builds: BuildCache,
        preloaders: Mapping[Framework, Preloader],
    ) -> None:
        self.left_at = 0.0
        """When the last runner left the device, by `time.time()`."""
        self.scratch = settings.scratch / f"{settings.host_name}-{device.name}"
        self.progress = Progress()
        self._used_at = time.monotonic()
        self._device = device
        self._case_memory = int((settings.case_memory_gb or 0) * 2**30)
        self._device_id = device.id_on(settings.host_name)
        self._builds = builds
        self._preloaders = preloaders
        self._compiled = CompileCache(device, settings)
        self._in_use = ExitStack()
        self._base: dict[Framework, Backend] = {}
        for one in device.frameworks:
            cache = self._in_use.enter_context(self._compiled.use(one))
            spec = device.spec_for(one, settings, self.scratch)
            spec = replace(spec, env={**spec.env, **cache})
            self._base[one] = self._backend(spec, preloaders.get(one))
        self._warm: dict[_Variant, _Warm] = {}

    @property
    def idle_runners(self) -> int:
        return sum(backend.idle_runners for backend in self._all())

    def self_test(self, frameworks: Iterable[Framework]) -> SelfTests:
        """Always in the host's own environments, never in a job's build."""
        frameworks = list(frameworks)
        for warm in self._warm.values():  # A build's kept runner could hold the whole device.
            warm.backend.release()
        with ThreadPoolExecutor() as pool:
            found = dict(zip(frameworks, pool.map(self._test_one, frameworks), strict=True))
        self._note_use()
        return SelfTests(
            {one: result for one, result in found.items() if isinstance(result, Capability)},
            refusals={one: cause for one, cause in found.items() if isinstance(cause, str)},
        )

    @contextmanager
    def backend_for(self, assignment: Assignment) -> Iterator[Backend]:
        try:
            backend = self._choose(assignment)
            self.leave_device(but=backend)
            yield backend
        finally:
            self._note_use()

    def beside(self, assignment: Assignment, build: str | None) -> Backend:
        """Within `backend_for`: the same with another build, which may share the device."""
        return self._choose(assignment.model_copy(update={"build": build}))

    def versions(self, backend: Backend) -> dict[str, str]:
        return {**self._device.versions, **backend.launcher.describe().versions}

    def leave_device(self, but: Backend | None = None) -> None:
        """End the runners that are kept, since each holds some of the device's memory."""
        for backend in self._all():
            if backend is not but and backend.idle_runners:
                backend.release()
                self.left_at = time.time()

    def release_idle(self) -> None:
        """Free the device and the builds' memory, and let the cache evict those builds."""
        if time.monotonic() - self._used_at > _WARM_SECONDS:
            self.leave_device()
        for key, warm in list(self._warm.items()):
            if time.monotonic() - warm.last_use > _WARM_SECONDS:
                self._release(key)

    def close(self) -> None:
        for key in list(self._warm):
            self._release(key)
        for backend in self._base.values():
            backend.close()
        self._in_use.close()

    def _all(self) -> list[Backend]:
        return [*self._base.values(), *(warm.backend for warm in self._warm.values())]

    def _note_use(self) -> None:
        self.left_at, self._used_at = time.time(), time.monotonic()

    def _choose(self, assignment: Assignment) -> Backend:
        wanted = (assignment.runtime, assignment.environment)
        framework = next((f for f in self._base if (f.runtime, f.environment.name) == wanted), None)
        if framework is None:
            raise HostFaultError("this device has no {} in {}".format(*wanted))
        if not (assignment.build or assignment.flags):
            return self._base[framework]
        key = _Variant(framework, assignment.build, tuple(assignment.flags.items()))
        warm = self._warm.pop(key) if key in self._warm else self._warm_up(key)
        self._warm[key] = warm  # last, as the most recent
        warm.last_use = time.monotonic()
        for oldest in list(self._warm)[:-_WARM_BUILDS]:
            self._release(oldest)
        return warm.backend

    def _test_one(self, framework: Framework) -> Capability | str:
        backend = self._base[framework]
        try:
            if not (cause := self_test(backend)):
                description = backend.launcher.describe()
                return Capability(
                    environment=framework.environment.name,
                    runtime=framework.runtime,
                    modes=list(description.modes),
                    versions=self.versions(backend),
                    flags=dict(description.flags),
                    kernels=list(description.kernels),
                    switches=description.switches,
                    starts_slowly=not backend.restarts_cheaply,
                )
        except LaunchError as error:
            cause = str(error)
        backend.close()
        return cause

    def _warm_up(self, variant: _Variant) -> _Warm:
        framework, key, flags = variant
        spec, held = replace(self._base[framework].launcher.spec, flags=dict(flags)), ExitStack()
        preloader = None if flags else self._preloaders.get(framework)
        if key:
            build = self._builds.locate(key, framework.environment.name)
            if not build or not (in_use := self._builds.use(build)):
                raise HostFaultError(f"build {key[:12]} is no longer installed on this host")
            held.enter_context(in_use)
            spec = replace(spec, python=build.python, env={**spec.env, **build.variables()})
            preloader = preloader if preloader and build.changes_only_chips else None
        # A flag may change what is compiled, as a build may.
        cache = held.enter_context(
            self._compiled.use(framework, f"{key} {flags}" if flags else key)
        )
        return _Warm(self._backend(replace(spec, env={**spec.env, **cache}), preloader), held)

    def _release(self, key: _Variant) -> None:
        warm = self._warm.pop(key)
        warm.backend.close()
        self.left_at = time.time()
        warm.in_use.close()

    def _backend(self, spec: RunnerSpec, preloader: Preloader | None) -> Backend:
        """`preloader` has the framework as the CPU runs it, so a chip uses it only for controls."""
        launcher = Launcher(spec, preloader if spec.kind == CPU else None)
        model, progress = self._device.model, self.progress
        limits = Limits.of(spec.kind, self._case_memory)
        return Backend(
            launcher,
            self._device_id,
            model,
            limits=limits,
            progress=progress,
            cpu_preloader=preloader,
        )
