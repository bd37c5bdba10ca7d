"""What CANN has compiled, kept from one runner to the next. A shape takes seconds to compile.

Each build has its own folder, for each CANN and chip model. CANN lets several processes use one at
a time, so a host's slots share it. A file lock marks the folders that are in use.
"""

import hashlib
import json
import logging
import os
import pwd
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from opfarm_runner.ascend import installed_versions
from opfarm_workers import locks
from opfarm_workers.devices.discovery import NPU, LocalDevice
from opfarm_workers.environments import Framework
from opfarm_workers.scratch import size_of
from opfarm_workers.settings import WorkerSettings

# We remove only whole folders that nobody uses. CANN trims those in use, each to this share.
_SHARE_OF_ONE = 1 / 4
# The install's path counts too, since its version can't always be read.
_COMPILER_VARIABLES = ("ASCEND_HOME_PATH", "ASCEND_OPP_PATH", "ASCEND_CUSTOM_OPP_PATH")
_PATH_THAT_CANN_TAKES = re.compile(r"[\w./-]+")
# Left to itself CANN would use ~/atc_data, for every build alike.
_WORKING_FOLDER = Path()

log = logging.getLogger(__name__)


class CompileCache:
    def __init__(self, device: LocalDevice, settings: WorkerSettings) -> None:
        self._device = device
        self._user = settings.run_as
        self._limit = int(settings.compile_cache_gb * 2**30)
        self._root = settings.folder / "compiled"
        self._locks = settings.folder / "locks"

    @contextmanager
    def use(self, framework: Framework, build: str | None = None) -> Iterator[dict[str, str]]:
        """The variables for `RunnerSpec.env`. End the runners before leaving the block."""
        if self._device.kind != NPU:
            yield {}
            return
        with ExitStack() as held:
            held.callback(self._evict)
            folder = self._open(self._root / self._name(framework, build), held)
            self._evict()
            yield self._variables(folder)

    def _name(self, framework: Framework, build: str | None) -> str:
        environment = framework.environment
        identity = [
            [build, framework.runtime, environment.python, dict(environment.packages), self._user],
            [self._device.model, dict(self._device.versions), installed_versions()],
            [os.environ.get(name) for name in _COMPILER_VARIABLES],
        ]
        return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:24]

    def _open(self, folder: Path, held: ExitStack) -> Path:
        if not self._limit:
            return _WORKING_FOLDER
        if not _PATH_THAT_CANN_TAKES.fullmatch(str(folder)):
            log.warning("keeps no compile cache: CANN takes no spaces or signs in %s", self._root)
            return _WORKING_FOLDER
        try:
            held.enter_context(locks.hold(self._lock_of(folder), shared=True))
            self._root.mkdir(exist_ok=True)
            self._root.chmod(0o711)
            folder.mkdir(mode=0o700, exist_ok=True)
            os.utime(folder)
            if self._user:
                account = pwd.getpwnam(self._user)
                os.chown(folder, account.pw_uid, account.pw_gid)
        except OSError as error:
            log.warning("keeps no compile cache: %s", error)
            return _WORKING_FOLDER
        held.callback(_mark_used, folder)
        return folder

    def _variables(self, folder: Path) -> dict[str, str]:
        return {
            # CANN reads this one. Paddle's plug-in and ONNX Runtime set no folder of their own.
            "ASCEND_CACHE_PATH": str(folder),
            "ASCEND_MAX_OP_CACHE_SIZE": str(max(1, int(self._limit * _SHARE_OF_ONE / 2**20))),
            # torch_npu reads these. `force` would empty the folder under the other slots.
            "ACL_OP_COMPILER_CACHE_DIR": str(folder),
            "ACL_OP_COMPILER_CACHE_MODE": "enable",
        }

    def _evict(self) -> None:
        """Remove the least recently used, down to the limit. Another slot may be doing the same."""
        with suppress(OSError):
            sizes = {folder: size_of(folder) for folder in self._root.iterdir()}
            total = sum(sizes.values())
            for folder in sorted(sizes, key=_last_use):
                if total > self._limit and (unused := locks.try_hold(self._lock_of(folder))):
                    with unused:
                        shutil.rmtree(folder, ignore_errors=True)
                    total -= sizes[folder]

    def _lock_of(self, folder: Path) -> Path:
        return self._locks / f"compiled-{folder.name}"


def _mark_used(folder: Path) -> None:
    with suppress(OSError):
        os.utime(folder)


def _last_use(folder: Path) -> float:
    with suppress(OSError):
        return folder.stat().st_mtime
    return 0
