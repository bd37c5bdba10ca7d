"""The place where one file runs: a copy of the checkout, and variables that pin one chip."""

import os
import shlex
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from opfarm_models.junit import without_colours
from opfarm_models.messages.suites import MAX_OUTPUT_CHARS
from opfarm_models.messages.workers import FileWork
from opfarm_runner import journal, traits
from opfarm_workers.builds.commands import Commands, TimeLimitError, open_if_plain
from opfarm_workers.execution import Backend
from opfarm_workers.runners import RunnerSpec
from opfarm_workers.runners.env_vars import CACHE_FOLDERS, environment_for
from opfarm_workers.suites import checkouts

JOURNAL_MODULE = "opfarm_journal"
# Runners need these to tell where a kernel ran. They would fail tests that pass elsewhere.
_FOR_RUNNERS_ONLY = ("TORCH_DEVICE_BACKEND_AUTOLOAD", "TORCH_NPU_FALLBACK_CPU_DISABLE")


@dataclass(frozen=True)
class ProcessExit:
    """`status` is the exit status, minus the signal, or None at the time limit."""

    status: int | None
    log: str
    seconds: float


class Workspace:
    def __init__(self, work: FileWork, spec: RunnerSpec, root: Path, stop: threading.Event) -> None:
        self.work = work
        self.source, self.reports = root / "source", root / "reports"
        self.journal = root / "tools" / f"{JOURNAL_MODULE}.py"
        self._spec, self._root, self._stop = spec, root, stop

    @property
    def stem(self) -> str:
        return PurePosixPath(self.work.file).stem

    @property
    def flags(self) -> Mapping[str, str]:
        """The job's and the file's, which the slot has checked."""
        return self._spec.flags

    @property
    def file_variables(self) -> dict[str, str]:
        """What a command may read, in place of having it pasted in."""
        return {
            "OPFARM_FILE": self.work.file,
            "OPFARM_STEM": self.stem,
            "OPFARM_COMMIT": self.work.checkout.commit,
            "OPFARM_DEVICE_KIND": self._spec.kind,
            "OPFARM_DEVICE_INDEX": str(self._spec.visible_index),
        }

    def fill(self, checkout: Path) -> None:
        # The root stays the worker's, so that no test can put a link in place of `reports`.
        self._root.chmod(0o755)
        shutil.copytree(checkout, self.source, symlinks=True)
        self._commands().lend(self.source)
        self._commands().lend(self._root / "tmp")
        self.journal.parent.mkdir()
        shutil.copyfile(journal.__file__, self.journal)
        shutil.copyfile(traits.__file__, self.journal.with_name("opfarm_traits.py"))
        python = self.journal.with_name("python")
        python.write_text(f'#!/bin/sh\nexec {shlex.quote(str(self._spec.python))} "$@"\n')
        python.chmod(0o755)

    def run(
        self, line: str, arguments: Sequence[str], given: Mapping[str, str] = {}
    ) -> ProcessExit:
        """Run a shell line, with a `reports` folder that holds only the `given` files."""
        shutil.rmtree(self.reports, ignore_errors=True)
        self.reports.mkdir()
        for name, text in given.items():
            (self.reports / name).write_text(text)
        commands, began = self._commands(), time.monotonic()
        commands.lend(self.reports)
        argv = ["/bin/sh", "-ec", f'{line} "$@"', "sh", *arguments]
        try:
            status: int | None = commands.run(argv, self.source, self._variables())
        except TimeLimitError:
            status = None
        printed = without_colours(commands.log.partition("\n")[2])  # The first line is `argv`.
        return ProcessExit(status, printed[-MAX_OUTPUT_CHARS:], time.monotonic() - began)

    def report(self, name: str) -> AbstractContextManager[BinaryIO | None]:
        return open_if_plain(self.reports / name)

    def _commands(self) -> Commands:
        return Commands(self.work.suite.time_limit, self._spec.user, self._stop)

    def _variables(self) -> dict[str, str]:
        variables = environment_for(self._spec, load_plugins=self._spec.loads_plugins)
        for name in (*_FOR_RUNNERS_ONLY, "HOME", "USER", "LOGNAME"):  # `Commands` sets the rest.
            variables.pop(name, None)
        tools, python = str(self.journal.parent), str(Path(self._spec.python).parent)
        for name, first in {"PATH": [tools, python], "PYTHONPATH": [tools]}.items():
            variables[name] = os.pathsep.join(filter(None, [*first, variables.get(name)]))
        folders = {journal.FOLDER_VARIABLE: str(self.reports), "TMPDIR": str(self._root / "tmp")}
        # A suite is code that no build's key covers, so it gets no build's compile cache.
        folders |= {name: folders["TMPDIR"] for name in CACHE_FOLDERS if name in self._spec.env}
        variables |= self.flags  # Even those that a runner's verdict would rest on.
        return variables | self.file_variables | _pinning(self._spec, variables) | folders


def _pinning(spec: RunnerSpec, variables: Mapping[str, str]) -> dict[str, str]:
    """An Ascend chip is already the only one in sight. Paddle has a flag for any plug-in's."""
    if spec.kind == "cpu":
        return {"CUDA_VISIBLE_DEVICES": ""}
    if spec.kind == "cuda":
        visible = variables.get("CUDA_VISIBLE_DEVICES")
        chosen = visible.split(",")[spec.index] if visible else str(spec.index)
        return {"CUDA_VISIBLE_DEVICES": chosen, "OPFARM_DEVICE_INDEX": "0"}
    return {f"FLAGS_selected_{spec.kind}s": str(spec.visible_index)}


@contextmanager
def workspace_for(work: FileWork, backend: Backend, stop: threading.Event) -> Iterator[Workspace]:
    checkout, scratch = (
        checkouts.cached(work.checkout, backend, stop),
        checkouts.scratch_of(backend),
    )
    with tempfile.TemporaryDirectory(
        prefix="suite-", dir=scratch, ignore_cleanup_errors=True
    ) as root:
        workspace = Workspace(work, backend.launcher.spec, Path(root), stop)
        workspace.fill(checkout)
        yield workspace
