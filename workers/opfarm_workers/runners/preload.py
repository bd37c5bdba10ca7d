"""One import of a framework, from which each of a worker's CPU slots gets its fork server."""

import contextlib
import os
import select
import socket

from opfarm_workers.runners.fork_client import ForkServerClient, Launch, LaunchError
from opfarm_workers.runners.spec import RunnerSpec


class Preloader:
    """Starts importing at once, without waiting. Processes forked afterwards may all use it."""

    def __init__(self, spec: RunnerSpec) -> None:
        self._server = ForkServerClient(spec, load_plugins=False)
        # Datagrams, so that the requests of two slots can't mix.
        self._requests, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs, contextlib.suppress(OSError):  # If it has died, cloning will tell.
            self._server.send("clone_on_request", descriptors=[theirs.fileno()])

    def clone(self, spec: RunnerSpec) -> ForkServerClient | None:
        """A fork server that has done its import. None if the preloader could not, or has died."""
        try:
            server = _Clone(spec, self._requests)
            server.answer()
        except LaunchError:
            return None
        return server

    def close(self) -> None:
        self._requests.close()
        self._server.close()


class _Clone(ForkServerClient):
    """Not this process's child: its socket tells whether it lives, and a closed pipe ends it."""

    def __init__(self, spec: RunnerSpec, requests: socket.socket) -> None:
        self._requests = requests
        super().__init__(spec, load_plugins=False)

    @property
    def alive(self) -> bool:
        if self.closed:
            return False
        hang_up = select.poll()
        hang_up.register(self._control, select.POLLHUP)
        return not hang_up.poll(0)

    def _spawn(self, launch: Launch) -> None:
        descriptors = [launch.control, launch.parent_pipe, launch.output]
        socket.send_fds(self._requests, [os.fsencode(launch.folder)], descriptors)

    def _kill(self) -> None:
        pass

    def _why_it_ended(self) -> LaunchError:
        return LaunchError("the fork server ended", self._output.of_next_call(), host_fault=True)
