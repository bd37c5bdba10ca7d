"""A slot's side: fetching the declarations, and starting the process that may run them."""

import os
import pickle
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from opfarm_models.messages.builds import Artifact
from opfarm_models.messages.own_ops import OpsSource, OwnOps
from opfarm_models.messages.workers import OpsListingWork, WorkResult
from opfarm_workers.builds.commands import Commands, TimeLimitError, open_if_plain
from opfarm_workers.client import FarmError
from opfarm_workers.execution import (
    Backend,
    DeviceFaultError,
    HostFaultError,
    JobFaultError,
)
from opfarm_workers.own_ops.exchange import OpsWork, Reply, Task
from opfarm_workers.runners.env_vars import CACHE_FOLDERS
from opfarm_workers.runners.output import describe_exit
from opfarm_workers.suites import checkouts

Download = Callable[[Artifact, Path], None]

LISTING_SECONDS = 300
SHARD_SECONDS = 3600
_MAX_REPLY_BYTES = 2**27
_FAULTS = {"job": JobFaultError, "host": HostFaultError, "device": DeviceFaultError}


def run(
    work: OpsWork, source: OpsSource, backend: Backend, download: Download, stop: threading.Event
) -> WorkResult:
    spec = backend.launcher.spec
    seconds = LISTING_SECONDS if isinstance(work, OpsListingWork) else SHARD_SECONDS
    with tempfile.TemporaryDirectory(
        prefix="ops-", dir=checkouts.scratch_of(backend), ignore_cleanup_errors=True
    ) as name:
        # It stays the worker's, so that no declaration can put a link in place of `scratch`.
        (folder := Path(name)).chmod(0o755)
        root = folder / "source"
        if not (declarations := _fetch(source, root, backend, download, stop)):
            return WorkResult(own_ops=OwnOps())
        commands = Commands(seconds, spec.user, stop)
        commands.lend(root)
        scratch = commands.lend(folder / "tmp")
        # No build's key covers this code, so it gets no build's compile cache.
        caches = {variable: str(scratch) for variable in CACHE_FOLDERS if variable in spec.env}
        task = Task(
            work=work,
            declarations=declarations,
            root=root,
            reply=scratch / "reply.json",
            spec=replace(spec, user=None, scratch=scratch, env={**spec.env, **caches}),
            device_id=backend.device_id,
            model=backend.model,
            limits=backend.limits,
            is_retry=backend.is_retry,
        )
        reply = _ask(task, folder / "task", commands)
    if reply.fault:
        raise _FAULTS[reply.fault](reply.reason)
    return reply.result


def _fetch(
    source: OpsSource, root: Path, backend: Backend, download: Download, stop: threading.Event
) -> Path | None:
    """The file or the folder of declarations. None for a commit that has none."""
    if source.checkout:
        return _copy(checkouts.cached(source.checkout, backend, stop), source.path, root)
    root.mkdir()
    try:
        for file in source.files:
            download(file, root)
    except FarmError as error:
        raise HostFaultError(f"could not download the job's ops: {error}") from None
    return root


def _copy(checkout: Path, path: str, root: Path) -> Path | None:
    original, copy = checkout / path, root / path
    # A link could make the worker copy a file that the project's code may not read.
    if not Path(os.path.realpath(original)).is_relative_to(checkout.resolve()):
        raise JobFaultError(f"{path} is a link that leads out of the repository")
    if not original.exists():
        return None
    # A file's neighbours come too, since it may import them.
    folder = original if original.is_dir() else original.parent
    shutil.copytree(folder, root / folder.relative_to(checkout), symlinks=True)
    return copy


def _ask(task: Task, task_file: Path, commands: Commands) -> Reply:
    task_file.write_bytes(pickle.dumps(task))
    task_file.chmod(0o644)
    argv = [sys.executable, "-B", "-P", "-m", __package__, str(task_file)]
    try:
        status = commands.run(argv, task.root, {"TMPDIR": str(task.reply.parent)})
    except TimeLimitError as error:
        raise JobFaultError(f"its own ops were {error}") from None
    with open_if_plain(task.reply) as file:
        answer = file.read(_MAX_REPLY_BYTES) if file else b""
    try:
        return Reply.model_validate_json(answer)
    except ValidationError:
        printed = commands.log.partition("\n")[2].replace(f"{task.root}/", "")
        ended = f"the process of its own ops {describe_exit(status)}, with no answer"
        raise JobFaultError(f"{printed}\n{ended}".strip()) from None
