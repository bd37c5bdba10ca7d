"""A device's last few checkouts. Tests get a copy, so that none can change what another sees."""

import hashlib
import os
import shutil
import tempfile
import threading
from pathlib import Path

from opfarm_models.messages.builds import Checkout
from opfarm_models.messages.suites import MAX_SUITE_FILES
from opfarm_models.messages.workers import ListingWork
from opfarm_workers.builds.checkout import check_out
from opfarm_workers.builds.commands import Commands, TimeLimitError
from opfarm_workers.execution import Backend, HostFaultError

_KEPT = 4
_FETCH_SECONDS = 1800


def scratch_of(backend: Backend) -> Path:
    assert backend.launcher.spec.scratch, "a slot gives each of its backends a folder"
    backend.launcher.spec.scratch.mkdir(parents=True, exist_ok=True)
    return backend.launcher.spec.scratch


def cached(checkout: Checkout, backend: Backend, stop: threading.Event) -> Path:
    kept = scratch_of(backend) / "checkouts"
    kept.mkdir(mode=0o700, exist_ok=True)
    folder = kept / hashlib.sha256(checkout.model_dump_json().encode()).hexdigest()[:16]
    if not folder.is_dir():
        by_last_use = sorted(kept.iterdir(), key=lambda other: other.stat().st_mtime)
        for old in by_last_use[: 1 - _KEPT]:
            shutil.rmtree(old)
        _fetch(checkout, folder, stop)
    folder.touch()
    return folder


def _fetch(checkout: Checkout, folder: Path, stop: threading.Event) -> None:
    commands = Commands(_FETCH_SECONDS, None, stop)
    with tempfile.TemporaryDirectory(dir=folder.parent) as partial:
        source = Path(partial) / "source"
        try:
            check_out(checkout, source, commands)
        except (HostFaultError, TimeLimitError) as error:
            raise HostFaultError(f"{error}\n{commands.log[-1000:]}") from None
        shutil.rmtree(source / ".git")
        source.rename(folder)


def list_files(work: ListingWork, backend: Backend, stop: threading.Event) -> list[str]:
    """The suite's files; one more than the limit, if there are too many."""
    root = cached(work.checkout, backend, stop)
    paths = (Path(folder, name) for folder, _, names in os.walk(root) for name in names)
    names = (path.relative_to(root).as_posix() for path in paths)
    return sorted(filter(work.suite.holds, names))[: MAX_SUITE_FILES + 1]
