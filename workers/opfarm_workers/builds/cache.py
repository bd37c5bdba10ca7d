"""This host's builds and compiler caches. A file lock marks those in use, across processes."""

import hashlib
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from pydantic import ValidationError

from opfarm_models.messages.base import Message
from opfarm_models.messages.builds import InstalledBuild
from opfarm_workers import locks
from opfarm_workers.environments import PLUGIN_PACKAGE, PLUGIN_ROOT, Environment
from opfarm_workers.scratch import size_of

# The name sorts last, so that whatever the build adds to the path comes first.
BASE_PATHS = "zz-opfarm-base.pth"

_RECORD = "ready.json"
_OBJECTS = "objects"
# Parts of the symbols through which a library registers ops with Paddle, and with torch.
_REGISTERS_OPS = (b"OpMetaInfoBuilder", b"5torch7Library")


class BrokenBuildError(Exception):
    """The build is at fault: not the host, a device or a kernel."""


class _Record(Message):
    """Written last: a folder without one is half made. Its time is that of the last use."""

    size: int
    # A compiler cache has neither.
    key: str = ""
    environment: str = ""


@dataclass(frozen=True)
class LocalBuild:
    key: str
    base: Environment
    folder: Path

    @property
    def venv(self) -> Path:
        return self.folder / "venv"

    @property
    def python(self) -> str:
        return str(self.venv / "bin" / "python")

    @property
    def site(self) -> Path:
        major, minor, *_ = self.base.version.split(".")
        return self.venv / "lib" / f"python{major}.{minor}" / "site-packages"

    @property
    def files(self) -> Path:
        """The build's files other than wheels."""
        return self.folder / "files"

    @property
    def own_plugin_root(self) -> Path | None:
        folders = (self.files, self.site / PLUGIN_PACKAGE)
        return next((folder for folder in folders if _has_plugin(folder)), None)

    @property
    def has_base_packages(self) -> bool:
        """Whether its Python imports just what the environment's does."""
        return [each.name for each in self.site.iterdir()] == [BASE_PATHS]

    @property
    def changes_only_chips(self) -> bool:
        """Whether a runner on the CPU, which loads no plug-in, is the same as without it."""
        return self.has_base_packages and all(map(_is_only_a_plugin, self.files.iterdir()))

    def variables(self) -> dict[str, str]:
        """What a process needs in its environment to use this build, and not the base."""
        return {
            "PATH": _in_front(self.venv / "bin", "PATH"),
            # The host's PYTHONPATH, which CANN needs, comes before a virtual environment's own.
            "PYTHONPATH": _in_front(self.site, "PYTHONPATH"),
            "VIRTUAL_ENV": str(self.venv),
            "OPFARM_BUILD": str(self.files),
            # Paddle looks for plug-ins only beside itself, which may be in the base.
            PLUGIN_ROOT: str(self.own_plugin_root or self.base.plugin_root),
        }


def _has_plugin(folder: Path) -> bool:
    """A library of custom ops alone leaves the host's plug-ins in place."""
    return not all(map(_has_only_custom_ops, folder.glob("*.so")))


def _has_only_custom_ops(library: Path) -> bool:
    symbols = library.read_bytes()
    return b"InitPlugin" not in symbols and any(name in symbols for name in _REGISTERS_OPS)


def _is_only_a_plugin(file: Path) -> bool:
    symbols = file.read_bytes() if file.suffix == ".so" else b""
    return b"InitPlugin" in symbols and not any(name in symbols for name in _REGISTERS_OPS)


class BuildCache:
    def __init__(self, folder: Path, environments: Sequence[Environment]) -> None:
        self._builds = folder.resolve() / "builds"  # ccache compares paths as text.
        self._locks = folder / "locks"
        self._environments = {environment.name: environment for environment in environments}

    def locate(self, key: str, environment: str) -> LocalBuild | None:
        """Where a build is, or would be. A new Python under the old name needs it built anew."""
        if not (base := self._environments.get(environment)):
            return None
        identity = "\0".join([key, base.name, base.python, base.version])
        return LocalBuild(
            key, base, self._builds / hashlib.sha256(identity.encode()).hexdigest()[:24]
        )

    def installed(self) -> list[InstalledBuild]:
        return [
            InstalledBuild(key=record.key, environment=record.environment)
            for folder, record in self._records().items()
            if (build := self.locate(record.key, record.environment)) and build.folder == folder
        ]

    def use(self, build: LocalBuild) -> BinaryIO | None:
        """Keep a build from eviction until the file that is returned is closed. None if gone."""
        lock = locks.try_hold(self._lock_of(build.folder), shared=True)
        if lock is None:
            return None
        try:
            os.utime(build.folder / _RECORD)
        except FileNotFoundError:
            lock.close()
            return None
        return lock

    @contextmanager
    def installing(self, build: LocalBuild, *, anew: bool) -> Iterator[bool]:
        """Tells whether the build's folder needs filling. If that fails, nothing is left."""
        if not anew and (in_use := self.use(build)):
            with in_use:
                yield False
            return
        with locks.hold(self._lock_of(build.folder)):
            _remove(build.folder)
            build.folder.mkdir(parents=True)
            try:
                yield True
                record = _Record(
                    key=build.key, environment=build.base.name, size=size_of(build.folder)
                )
                (build.folder / _RECORD).write_text(record.model_dump_json())
            except BaseException:
                _remove(build.folder)
                raise

    def copy_objects(self, scope: str, to: Path) -> None:
        """Give a build a copy of a compiler cache, if the host has one."""
        folder = self._compiler_cache(scope)
        with locks.hold(self._lock_of(folder), shared=True):
            if _read_record(folder):
                os.utime(folder / _RECORD)
                shutil.copytree(folder / _OBJECTS, to, symlinks=True)

    def take_objects(self, scope: str, to: Path) -> None:
        """Give a build the cache itself. If the worker is killed, it is lost with that build."""
        folder = self._compiler_cache(scope)
        with locks.hold(self._lock_of(folder)):
            if _read_record(folder):
                (folder / _RECORD).unlink()
                (folder / _OBJECTS).rename(to)

    def keep_objects(self, scope: str, objects: Path) -> None:
        folder = self._compiler_cache(scope)
        with locks.hold(self._lock_of(folder)):
            _remove(folder)
            folder.mkdir(mode=0o700)
            objects.rename(folder / _OBJECTS)
            (folder / _RECORD).write_text(_Record(size=size_of(folder)).model_dump_json())

    def drop_objects(self, scope: str) -> None:
        folder = self._compiler_cache(scope)
        with locks.hold(self._lock_of(folder)):
            _remove(folder)

    def evict(self, limit: int, keep: LocalBuild | None = None) -> None:
        """Remove what is half made, then the least recently used, down to `limit` bytes."""
        records = self._records()
        for folder in set(self._builds.glob("*")) - records.keys():
            self._remove_if_unused(folder, unless_ready=True)
        total = sum(record.size for record in records.values())
        for folder in sorted(records, key=_last_use):
            if total > limit and not (keep and keep.folder == folder):
                total -= records[folder].size * self._remove_if_unused(folder)

    def _remove_if_unused(self, folder: Path, *, unless_ready: bool = False) -> bool:
        if not (lock := locks.try_hold(self._lock_of(folder))):
            return False
        with lock:
            if unless_ready and _read_record(folder):
                return False
            _remove(folder)
            return True

    def _records(self) -> dict[Path, _Record]:
        return {f: record for f in sorted(self._builds.glob("*")) if (record := _read_record(f))}

    def _compiler_cache(self, scope: str) -> Path:
        return self._builds / f"ccache-{scope}"

    def _lock_of(self, folder: Path) -> Path:
        return self._locks / f"build-{folder.name}"


def _read_record(folder: Path) -> _Record | None:
    with suppress(OSError, ValidationError):
        return _Record.model_validate_json((folder / _RECORD).read_bytes())
    return None


def _last_use(folder: Path) -> float:
    with suppress(OSError):
        return (folder / _RECORD).stat().st_mtime
    return 0


def _remove(folder: Path) -> None:
    # The record goes first, so that a build that is partly removed is never taken for whole.
    (folder / _RECORD).unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)


def _in_front(folder: Path, variable: str) -> str:
    return os.pathsep.join(filter(None, [str(folder), os.environ.get(variable)]))
