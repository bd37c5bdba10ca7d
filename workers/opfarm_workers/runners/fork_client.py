"""The worker's side of a fork server: one interpreter, from which runners are forked."""

import contextlib
import json
import os
import pwd
import re
import select
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import opfarm_runner
from opfarm_workers.runners.env_vars import environment_for
from opfarm_workers.runners.output import OutputPipe, describe_exit
from opfarm_workers.runners.spec import RunnerSpec

_ENTRY = Path(opfarm_runner.__file__).with_name("__main__.py")
_MAX_REPLY_BYTES = 2**20
_EXIT_SECONDS = 5
# A Python exception, or the last words of the dynamic loader.
_EXCEPTION_LINE = re.compile(
    r"^[\w.]*(?:Error|Exception)\b.*|(?:symbol lookup error|error while loading shared lib).*",
    re.MULTILINE,
)
_HOST_TROUBLE = re.compile(r"No space left|Disk quota|MemoryError|Cannot allocate memory")


class LaunchError(Exception):
    """No runner could be started. `host_fault` tells a starved host from a broken environment."""

    def __init__(self, cause: str, output: str = "", *, host_fault: bool = False) -> None:
        super().__init__(cause)
        self.output = output
        self.host_fault = host_fault

    @classmethod
    def after(cls, event: str, output: str, *, killed: bool) -> "LaunchError":
        """The error for a process that ended while starting: its last exception, or `event`."""
        exceptions = _EXCEPTION_LINE.findall(output)
        cause = exceptions[-1][:500] if exceptions and not killed else event
        return cls(cause, output, host_fault=killed or bool(_HOST_TROUBLE.search(cause)))


@dataclass(frozen=True)
class Launch:
    """What a new fork server starts with. The numbers are its ends of a socket and two pipes."""

    folder: Path
    variables: dict[str, str]
    identity: dict[str, Any]
    control: int
    parent_pipe: int
    output: int


class ForkServerClient:
    """Not thread-safe. Any request that fails closes it, and raises `LaunchError`."""

    def __init__(self, spec: RunnerSpec, *, load_plugins: bool) -> None:
        self._spec = spec
        self.closed = False
        with contextlib.ExitStack() as resources:
            try:
                self._start(resources, environment_for(spec, load_plugins=load_plugins))
            except OSError as error:
                broken = isinstance(error, FileNotFoundError | PermissionError)
                as_user = f" as {spec.user}" if spec.user else ""
                cause = f"can't start {spec.python}{as_user}: {error.strerror}"
                raise LaunchError(cause, host_fault=not broken) from None
            self._resources = resources.pop_all()

    @property
    def alive(self) -> bool:
        return not self.closed and self._process.poll() is None

    def ask(
        self, action: str, descriptors: Sequence[int] = (), timeout: float = 0, **fields: object
    ) -> Any:
        """Call a method of `opfarm_runner.fork_server.ForkServer`."""
        with contextlib.suppress(OSError):  # If it has ended, the answer tells why.
            self.send(action, descriptors, **fields)
        return self.answer(timeout)

    def send(self, action: str, descriptors: Sequence[int] = (), **fields: object) -> None:
        request = json.dumps({"action": action, **fields})
        socket.send_fds(self._control, [request.encode()], descriptors)

    def answer(self, timeout: float = 0) -> Any:
        timeout = timeout or self._spec.start_timeout
        try:
            return json.loads(self._read_line(time.monotonic() + timeout))
        except TimeoutError:
            error = LaunchError(
                f"{self._spec.runtime} gave no answer in {timeout:g} s", self._output.of_next_call()
            )
        except (OSError, ValueError, RecursionError):
            error = self._why_it_ended()
        self.close()
        raise error

    def close(self) -> None:
        self.closed = True
        self._resources.close()

    def _start(self, resources: contextlib.ExitStack, variables: dict[str, str]) -> None:
        spec = self._spec
        folder = _make_folder(spec.scratch)
        resources.callback(shutil.rmtree, folder, ignore_errors=True)
        identity = _hand_over(folder, spec.user, variables) if spec.user else {}
        self._control, theirs = socket.socketpair()
        resources.enter_context(self._control)
        with theirs, contextlib.ExitStack() as inherited:
            output, their_output = pipe(resources, inherited)
            their_parent_pipe, _ = pipe(inherited, resources)
            self._spawn(
                Launch(
                    folder, variables, identity, theirs.fileno(), their_parent_pipe, their_output
                )
            )
        self._output = OutputPipe(output)
        resources.callback(self._kill)

    def _spawn(self, launch: Launch) -> None:
        spec = self._spec
        settings = {
            "control": launch.control,
            "parent_pipe": launch.parent_pipe,
            "runtime": spec.runtime,
            "kind": spec.kind,
            "index": spec.visible_index,
            "flags": dict(spec.flags),
        }
        self._process = subprocess.Popen(
            [_absolute(spec.python), _ENTRY, json.dumps(settings)],
            stdin=subprocess.DEVNULL,
            stdout=launch.output,
            stderr=launch.output,
            pass_fds=(launch.control, launch.parent_pipe),
            cwd=launch.folder,
            env=launch.variables,
            start_new_session=True,
            **launch.identity,
        )

    def _kill(self) -> None:
        self._process.kill()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS)

    def _read_line(self, deadline: float) -> bytes:
        poller = select.poll()
        poller.register(self._control, select.POLLIN)
        poller.register(self._output.descriptor, select.POLLIN)
        line = b""
        while not line.endswith(b"\n"):
            ready = dict(poller.poll(max(0, deadline - time.monotonic()) * 1000))
            if self._output.descriptor in ready and not self._output.drain():
                poller.unregister(self._output.descriptor)
            if self._control.fileno() in ready:
                received = self._control.recv(65536)
                line += received
                if not received or len(line) > _MAX_REPLY_BYTES:
                    raise ConnectionError
            elif time.monotonic() > deadline:
                raise TimeoutError
        return line

    def _why_it_ended(self) -> LaunchError:
        try:
            status = self._process.wait(_EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            return LaunchError(f"{self._spec.python} does not behave as a Python interpreter")
        event = f"{self._spec.python} {describe_exit(status)} before it answered"
        killed = status in (-signal.SIGKILL, -signal.SIGTERM)
        return LaunchError.after(event, self._output.of_next_call(), killed=killed)


def pipe(reader: contextlib.ExitStack, writer: contextlib.ExitStack) -> tuple[int, int]:
    """A pipe whose two ends are closed by these two stacks."""
    reading, writing = os.pipe()
    reader.callback(os.close, reading)
    writer.callback(os.close, writing)
    return reading, writing


def _absolute(python: str | Path) -> Path:
    # Not `resolve`: a virtual environment's python is a link, and following it leaves the venv.
    return Path(shutil.which(python) or python).absolute()


def _make_folder(scratch: Path | None) -> Path:
    try:
        if scratch:
            scratch.mkdir(parents=True, exist_ok=True)
        return Path(tempfile.mkdtemp(prefix="opfarm-", dir=scratch)).absolute()
    except OSError as error:
        raise LaunchError(f"can't make a scratch folder: {error}", host_fault=True) from None


def _hand_over(folder: Path, user: str, variables: dict[str, str]) -> dict[str, Any]:
    """Make the folder `user`'s home, and give the arguments that start a process as them."""
    if identity := identity_of(user):
        os.chown(folder, identity["user"], identity["group"])
        variables.update(HOME=str(folder), USER=user, LOGNAME=user)
    return identity


def identity_of(user: str | None) -> dict[str, Any]:
    """The arguments of `Popen` that start a process as `user`."""
    if not user:
        return {}
    try:
        account = pwd.getpwnam(user)
    except KeyError:
        raise LaunchError(f"this host has no user called {user!r}") from None
    if account.pw_uid == os.getuid():
        return {}
    # Their other groups too: that is how a user may open /dev/davinci*.
    groups = os.getgrouplist(user, account.pw_gid)
    return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": groups}
