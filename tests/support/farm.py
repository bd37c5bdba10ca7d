"""A farm of real processes, started with the commands that users type."""

import os
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

from opfarm_models.paths import folder_url
from tests.support.api import ADMIN_TOKEN, WORKER_TOKEN, Api
from tests.support.services import eventually, free_port

OPFARM = [sys.executable, "-m", "opfarm_cli"]


@dataclass
class Part:
    process: subprocess.Popen
    log_file: Path

    @property
    def log(self):
        return self.log_file.read_text(errors="replace")

    @property
    def peak_megabytes(self):
        """Its highest resident size so far."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 2**10

    def stop(self):
        """As a service manager would. Returns the exit status."""
        self.process.terminate()
        try:
            return self.process.wait(timeout=60)
        finally:
            self.process.kill()


class Farm:
    """With no URLs it uses SQLite and the folder broker. `env` is given to every process."""

    def __init__(self, folder, *, database_url=None, broker_url=None, env=None):
        self.folder = Path(folder)
        self.data_dir = self.folder / "data"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.api = Api(httpx.Client(base_url=self.url, timeout=120, trust_env=False))
        self.parts = []
        self._database_url = database_url or ""
        self._env = {
            **os.environ,
            "OPFARM_URL": self.url,
            "OPFARM_TOKEN": ADMIN_TOKEN,
            "OPFARM_BROKER_URL": broker_url or folder_url(self.data_dir / "broker"),
            **(env or {}),
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        self.api.http.close()

    def up(self, *flags, env=None, under=()):
        """`opfarm up`, once its devices have registered. `under` is a command that runs it."""
        return self._serve("up", self.port, flags, env, under)

    def server(self, *, port=None, env=None):
        """`opfarm server`. Another port makes it a replica."""
        return self._serve("server", port or self.port, (), env)

    def worker(self, host, *flags, env=None, under=()):
        """`opfarm worker`. Follow it with `api.wait_for_devices`."""
        place = ["--host-name", host, "--data-dir", self.folder / host]
        return self._start(
            ["worker", *place, *flags], {"OPFARM_TOKEN": WORKER_TOKEN, **(env or {})}, under
        )

    def cli(self, *arguments, env=None, **options):
        return opfarm(*arguments, env=self._env | (env or {}), **options)

    def stop(self):
        for part in reversed(self.parts):
            part.stop()

    def _serve(self, command, port, flags, env, under=()):
        secrets = {"OPFARM_DATABASE_URL": self._database_url, "OPFARM_WORKER_TOKEN": WORKER_TOKEN}
        place = ["--port", port, "--data-dir", self.data_dir]
        part = self._start([command, *place, *flags], secrets | (env or {}), under)

        def is_ready():
            assert part.process.poll() is None, part.log
            with suppress(httpx.TransportError):
                return self.api.http.get(f"http://127.0.0.1:{port}/healthz").is_success

        eventually(is_ready, seconds=300, pause=0.2)
        return part

    def _start(self, arguments, env, under):
        self.folder.mkdir(parents=True, exist_ok=True)
        log_file = self.folder / f"{len(self.parts)}-{arguments[0]}.log"
        with log_file.open("wb") as log:
            command = [*under, *OPFARM, *map(str, arguments)]
            process = subprocess.Popen(command, env=self._env | env, stdout=log, stderr=log)
        self.parts.append(Part(process, log_file))
        return self.parts[-1]


def opfarm(*arguments, **options):
    command = [*OPFARM, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
