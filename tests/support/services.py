"""A real Redis and a real PostgreSQL, on free loopback ports."""

import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
import psycopg
import pytest
import redis

from tests.support.cache import CACHE


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(condition, seconds=120, pause=0.05):
    """The first true value of `condition()`. The limit is for a hang, not a measure of speed."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting after {seconds} s"
        time.sleep(pause)
    return value


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def program(name):
    """Its path. Without it the test is skipped, except in CI, which must run everything."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    folders = [os.environ["PATH"], *map(str, debian), "/usr/sbin", str(CACHE / "tools" / "bin")]
    if path := shutil.which(name, path=os.pathsep.join(folders)):
        return Path(path)
    reason = f"{name} is not installed; `make tools` installs it where it can"
    return pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)


class Certificate:
    """For `localhost`, from a private CA of its own."""

    def __init__(self, folder):
        self.ca, self.file, self.key = (folder / f"{name}.pem" for name in ("ca", "tls", "key"))
        folder.mkdir(exist_ok=True)
        new = [program("openssl"), "req", "-x509", "-nodes", "-newkey", "ec", "-days", "2"]
        new += ["-pkeyopt", "ec_paramgen_curve:prime256v1"]
        for request in (
            "-subj /CN=tests -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign",
            "-subj /CN=localhost -keyout key.pem -out tls.pem -CA ca.pem -CAkey ca.key"
            " -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE",
        ):
            subprocess.run([*new, *request.split()], cwd=folder, check=True, capture_output=True)


class Redis:
    """With a certificate, it also speaks TLS on `tls_port`."""

    def __init__(self, certificate=None):
        self._program = program("redis-server")
        self._password = secrets.token_hex(8)
        self.port = free_port()
        self.url = f"redis://:{self._password}@127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url, retry=None)
        self._tls = []
        if certificate:
            self.tls_port = free_port()
            self._tls = ["--tls-port", str(self.tls_port), "--tls-auth-clients", "no"]
            self._tls += ["--tls-cert-file", certificate.file, "--tls-key-file", certificate.key]

    def tls_url(self, host="localhost"):
        return f"rediss://:{self._password}@{host}:{self.tls_port}/0"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        address = ["--bind", "127.0.0.1", "--port", str(self.port), *self._tls]
        command = [self._program, *address, "--save", "", "--requirepass", self._password]
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        eventually(self._answers)

    def stop(self):
        self._process.kill()
        self._process.wait()

    def _answers(self):
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False


class Postgres:
    def __init__(self, settings=("fsync=off",)):
        self._bin = program("initdb").resolve().parent
        self._settings = settings
        self.port = free_port()
        # It refuses to run as root, and its user can't enter pytest's folders.
        self._folder = Path(tempfile.mkdtemp(prefix="opfarm-postgres-"))
        self._as_owner = {"cwd": self._folder}
        if os.geteuid() == 0:
            owner = pwd.getpwnam("nobody")
            os.chown(self._folder, owner.pw_uid, owner.pw_gid)
            self._as_owner |= {"user": owner.pw_uid, "group": owner.pw_gid, "extra_groups": []}

    def __enter__(self):
        options = ["-U", "opfarm", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        command = [self._bin / "initdb", "-D", "data", *options]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **self._as_owner)
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        address = ["-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        settings = [f"--{setting}" for setting in self._settings]
        command = [self._bin / "postgres", "-D", "data", *address, *settings]
        self._process = subprocess.Popen(command, stderr=subprocess.DEVNULL, **self._as_owner)
        eventually(self._answers)

    def stop(self):
        self._process.send_signal(signal.SIGINT)
        self._process.wait()

    def new_database(self, copy_of="template1"):
        """The URL of an empty one, or of a copy of the one at the URL `copy_of`."""
        name, template = f"farm_{secrets.token_hex(6)}", copy_of.rpartition("/")[2]
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return self._url(name)

    def _url(self, database):
        return f"postgresql://opfarm@127.0.0.1:{self.port}/{database}"

    def _answers(self):
        try:
            psycopg.connect(self._url("postgres")).close()
        except psycopg.OperationalError:
            return False
        return True


class Nginx:
    """Runs one `server` block."""

    def __init__(self, folder, port, server):
        self._folder, self._port = folder, port
        folder.mkdir()
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        temporary = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
        (folder / "nginx.conf").write_text(
            "daemon off; master_process off; pid nginx.pid; error_log stderr; events {}"
            f"http {{ access_log off; {temporary} {server} }}"
        )

    def __enter__(self):
        command = [program("nginx"), "-e", "stderr", "-p", self._folder, "-c", "nginx.conf"]
        self._process = subprocess.Popen(command)
        eventually(self._listens)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def _listens(self):
        assert self._process.poll() is None, "nginx has stopped"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0
