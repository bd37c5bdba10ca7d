"""One `opfarm` command of the farm under test, and the processes below it."""

import errno
import subprocess
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import psutil

from tests.support.farm import Part

_SCRATCH_BYTES = 4 * 2**20
# The mount is seen by this command alone, and goes when it ends, however that happens.
_OWN_MOUNTS = ["unshare", "--user", "--map-root-user", "--mount"]
_MOUNT = f'mount -t tmpfs -o size={_SCRATCH_BYTES} scratch "$0" && exec "$@"'


@cache
def can_mount() -> bool:
    try:
        tried = subprocess.run([*_OWN_MOUNTS, "sh", "-c", _MOUNT, "/tmp", "true"], check=False)
    except FileNotFoundError:
        return False
    return tried.returncode == 0


def on_small_disk(scratch: Path) -> list[str]:
    """What to put before a command, to give it a few megabytes at `scratch`."""
    scratch.mkdir(parents=True, exist_ok=True)
    return [*_OWN_MOUNTS, "sh", "-c", _MOUNT, str(scratch)] if can_mount() else []


def send(number: int, processes: Iterable[psutil.Process]) -> None:
    """psutil makes sure that an id has not passed to another process."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


class Host:
    def __init__(self, start: Callable[[], Part], data_dir: Path) -> None:
        self.scratch = scratch_in(data_dir)
        self._start = start
        self.start()

    def start(self) -> None:
        self.part = self._start()
        self.main = psutil.Process(self.part.process.pid)

    def processes(self) -> list[psutil.Process]:
        try:
            return [self.main, *self.main.children(recursive=True)]
        except psutil.NoSuchProcess:
            return []

    def worker_processes(self) -> list[psutil.Process]:
        """The worker's main process and then its forks, the slots. No runner is among them."""
        found = []
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                if "worker" in process.cmdline():
                    found.append(process)
        return found

    @contextmanager
    def disk_full(self) -> Iterator[None]:
        filler = Path(f"/proc/{self.main.pid}/root{self.scratch}/filler")
        try:
            try:
                filler.write_bytes(bytes(_SCRATCH_BYTES + 1))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
            else:
                raise AssertionError("the scratch disk did not fill")
            yield
        finally:
            filler.unlink(missing_ok=True)


def scratch_in(data_dir: Path) -> Path:
    return data_dir / "worker" / "scratch"
