"""One import of a framework, from which each of a worker's CPU slots gets its fork server."""

import contextlib
import os
import select
import socket

from opfarm_workers.runners.forkserver import ForkServer, Launch, LaunchError
from opfarm_workers.runners.spec import RunnerSpec


class Template:
    """Starts importing at once, without waiting. Processes forked afterwards may all use it."""

    def __init__(self, spec: RunnerSpec) -> None:
        self._server = ForkServer(spec, load_plugins=False)
        # Datagrams, so that the orders of two slots can't mix.
        self._orders, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs, contextlib.suppress(OSError):  # If it has died, cloning will tell.
            self._server.send("clone_on_order", descriptors=[theirs.fileno()])

    def clone(self, spec: RunnerSpec) -> ForkServer | None:
        """A fork server that has done its import. None if the template could not, or has died."""
        try:
            server = _Clone(spec, self._orders)
            server.answer()
        except LaunchError:
            return None
        return server

    def close(self) -> None:
        self._orders.close()
        self._server.close()


class _Clone(ForkServer):
    """Not this process's child: its socket tells whether it lives, and its lifeline ends it."""

    def __init__(self, spec: RunnerSpec, orders: socket.socket) -> None:
        self._orders = orders
        super().__init__(spec, load_plugins=False)

    @property
    def alive(self) -> bool:
        if self.closed:
            return False
        hang_up = select.poll()
        hang_up.register(self._control, select.POLLHUP)
        return not hang_up.poll(0)

    def _spawn(self, launch: Launch) -> None:
        descriptors = [launch.control, launch.lifeline, launch.output]
        socket.send_fds(self._orders, [os.fsencode(launch.folder)], descriptors)

    def _kill(self) -> None:
        pass

    def _why_it_ended(self) -> LaunchError:
        return LaunchError("the fork server ended", self._output.of_next_call(), host_fault=True)
