"""A whole farm on one machine: the server in this process, and a worker as its child."""

import os
import secrets
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from opfarm_cli import local_farms, sockets
from opfarm_cli.client import Client
from opfarm_cli.exits import CommandError, Exit, FolderInUseError
from opfarm_models.paths import default_data_dir, folder_url
from opfarm_models.secret_files import TOKEN_FILE
from opfarm_workers import locks

if TYPE_CHECKING:
    from opfarm_api.core.farm import Farm

_SELF_TEST_SECONDS = 600


@dataclass
class EmbeddedFarm:
    url: str
    token: str
    data_dir: Path
    worker: "_Worker | None"

    def client(self) -> Client:
        return Client(self.url, self.token, self.worker.check if self.worker else lambda: None)

    def serve_forever(self) -> None:
        assert self.worker
        print(f"opfarm is up at {self.url} (Ctrl-C stops it).")
        print(f"The admin token is in {self.data_dir / TOKEN_FILE}.", flush=True)
        raise self.worker.wait_for_failure()


@contextmanager
def embedded_farm(
    data_dir: Path | None,
    *,
    worker_flags: Sequence[str] | None,
    address: tuple[str, int] | None = None,
) -> Iterator[EmbeddedFarm]:
    """With an `address` it is there to stay, and other commands may find it."""
    folder = (data_dir or default_data_dir()).expanduser().absolute()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as stack:
        if worker_flags is not None:
            if not (lock := locks.try_hold(folder / "farm.lock")):
                raise FolderInUseError(f"another farm is using {folder}; see --data-dir")
            stack.enter_context(lock)
        listener = stack.enter_context(sockets.listen(*address or (sockets.DEFAULT_HOST, 0)))
        url, started = sockets.url_of(listener), datetime.now(UTC)
        worker = None if worker_flags is None else _Worker(folder, url, worker_flags)
        if worker:
            stack.callback(worker.stop)

        from opfarm_cli import server_thread

        farm = server_thread.open_farm(folder)
        farm.temporary = address is None
        if worker:
            farm.starting = True
            server_thread.admit_worker(farm, worker.token)
        stack.enter_context(server_thread.serving(farm, listener))
        if address:
            stack.enter_context(local_farms.announced(local_farms.LocalFarm(url, str(folder))))
        if worker:
            stack.callback(worker.stop)  # Before the server, which it has to say goodbye to.
            _await_devices(farm, worker, started)
        yield EmbeddedFarm(url, local_farms.admin_token(folder), folder, worker)


class _Worker:
    def __init__(self, folder: Path, url: str, flags: Sequence[str]) -> None:
        self.token = secrets.token_urlsafe(32)
        self._log = folder / "worker.log"
        variables = {
            "OPFARM_BROKER_URL": folder_url(folder / "broker"),
            "OPFARM_WORKERS": str(min(len(os.sched_getaffinity(0)), 4)),
            "OPFARM_ALLOW_BUILDS": "true",
            **{name: value for name, value in os.environ.items() if value},
            "OPFARM_URL": url,
            "OPFARM_TOKEN": self.token,
            "OPFARM_DATA_DIR": str(folder),
        }
        for secret in ("OPFARM_DATABASE_URL", "OPFARM_SECRET_KEY"):
            variables.pop(secret, None)
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "opfarm_cli", "worker", "--embedded", *flags],
                env=variables,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                start_new_session=True,  # Ctrl-C is for us: we stop it in good order.
            )

    def device_ids(self) -> set[str]:
        assert self.process.stdout
        if ids := self.process.stdout.readline().split():
            return set(ids)
        raise self.wait_for_failure()

    def warnings(self) -> list[str]:
        lines = self._log.read_text(errors="replace").splitlines()
        return [line.partition(" WARNING ")[2] for line in lines if " WARNING " in line]

    def check(self) -> None:
        if self.process.poll() is not None:
            raise self.wait_for_failure()

    def wait_for_failure(self) -> CommandError:
        status = self.process.wait()
        said = "\n".join(self._log.read_text(errors="replace").splitlines()[-20:])
        kind = Exit.USAGE if status == Exit.USAGE else Exit.ERROR
        return CommandError(f"the worker stopped:\n{said}", kind)

    def stop(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()
        self.process.wait()


def _await_devices(farm: "Farm", worker: _Worker, started: datetime) -> None:
    from opfarm_models.queries import devices

    expected = worker.device_ids()
    deadline = time.monotonic() + _SELF_TEST_SECONDS
    while expected and time.monotonic() < deadline:
        worker.check()
        time.sleep(0.05)
        with farm.reading() as session:
            expected -= {d.id for d in devices.registered(session) if d.last_seen > started}
    farm.starting = False
    for warning in worker.warnings():
        print(f"warning: {warning}", file=sys.stderr)
