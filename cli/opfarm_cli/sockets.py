"""Opening the server's port, and waiting to be told to close it."""

import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from opfarm_cli.exits import CommandError, Exit

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8700


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        problem = f"can't listen on {host} port {port}: {error.strerror}; see --host and --port"
        raise CommandError(problem, Exit.ERROR) from None
    # Connections inherit it. Without it a reply's body waits 40 ms for its header's ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    reachable = {"0.0.0.0": DEFAULT_HOST, "::": "::1"}.get(host, host)
    return f"http://{f'[{reachable}]' if ':' in reachable else reachable}:{port}"


def interrupt_on_sigterm() -> None:
    """A service manager or a CI system stops us as Ctrl-C does."""
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.default_int_handler)


@contextmanager
def until_stopped() -> Iterator[None]:
    interrupt_on_sigterm()
    with suppress(KeyboardInterrupt):
        yield
