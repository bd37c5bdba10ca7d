"""What stands between the workers and the API: a load balancer that can also repeat itself."""

import itertools
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from opfarm_models.messages.workers import ClaimRequest, Lease


class Relay(ThreadingHTTPServer):
    """Sends each request `copies` times, to `ports` in turn. With no answer it hangs up."""

    def __init__(self, port: int, on_lease: Callable[[str, Lease], None]) -> None:
        """`on_lease` gets the device's id and its lease, before the device does."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.ports = [port]
        self.copies = 1
        self.answered: Counter[tuple[int, str]] = Counter()
        """By port and by the last word of the path."""
        self._on_lease = on_lease
        self._turns = itertools.count()
        self._http = httpx.Client(timeout=120, trust_env=False)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()
        self._http.close()

    def forward(
        self, method: str, path: str, headers: dict[str, str], body: bytes
    ) -> httpx.Response:
        ports = self.ports
        port = ports[next(self._turns) % len(ports)]
        for _ in range(self.copies):
            url = f"http://127.0.0.1:{port}{path}"
            reply = self._http.request(method, url, headers=headers, content=body)
            self.answered[port, path.rpartition("/")[2]] += 1
        if path.endswith("/worker/claim") and reply.status_code == httpx.codes.OK:
            device = ClaimRequest.model_validate_json(body).device
            self._on_lease(device, Lease.model_validate_json(reply.content))
        return reply


class _Handler(BaseHTTPRequestHandler):
    server: Relay

    def do_POST(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        with suppress(httpx.TransportError, ConnectionError):
            if len(body) == length:  # Or its sender was killed.
                reply = self.server.forward(self.command, self.path, dict(self.headers), body)
                self.send_response(reply.status_code)
                self.send_header("Content-Length", str(len(reply.content)))
                self.end_headers()
                self.wfile.write(reply.content)

    def do_GET(self) -> None:
        self.do_POST()

    def log_message(self, *_: object) -> None:
        pass
